//! Sorting the pages of a TIFF file into series. A series is one image: a page, or a stack of pages along some axes.
//!
//! tifffile, OME and ImageJ each describe the series in the tag `ImageDescription`, and the submodules read those
//! descriptions. Without one, pages of the same size and type are a stack.

mod imagej;
mod ome;
mod shaped;

use std::mem::discriminant;
use std::sync::Arc;

use indexmap::IndexMap;

use super::axes::{self, Axis, Dimension};
use super::directories::Directories;
use super::page::{self, Page, PageFormat, Purpose};
use super::voxel_size::StatedScales;
use crate::ChannelSettings;
use crate::picture::decoder::DecodeResult;

#[derive(Clone)]
pub(super) struct Series {
    pub(super) axes: Vec<Axis>,
    /// The pages in the order of `axes`. There is at least one, and all have the same format.
    pub(super) pages: Vec<Arc<Page>>,
    /// If only the first page has a directory, the distance from each page's pixels to the next one's.
    pub(super) page_stride_bytes: Option<u64>,
    /// The same image at lower resolutions, from fine to coarse.
    pub(super) levels: Vec<Series>,
    /// The size of a voxel, as far as the description gives it.
    pub(super) scales: StatedScales,
    pub(super) channel_settings: Vec<ChannelSettings>,
}

/// The series that a description gives, and the pages that it leaves out.
struct Described {
    series: Vec<Series>,
    other_pages: Vec<Arc<Page>>,
}

impl Described {
    fn with_levels(self) -> Vec<Series> {
        with_levels(self.series, plain_stacks(self.other_pages, Likeness::Format))
    }
}

impl Series {
    /// Fails unless `pages` are alike, and as many as `axes` need.
    fn new(axes: Vec<Axis>, pages: Vec<Arc<Page>>) -> DecodeResult<Self> {
        let described_count = axes::page_count(&axes);
        if described_count != pages.len() as u64 {
            return Err(wrong_page_count(pages.len(), described_count).into());
        }
        if pages.iter().any(|page| page.format != pages[0].format) {
            return Err("the pages of one stack differ in size or type".into());
        }
        Ok(Self::of_pages(axes, pages))
    }

    fn of_pages(axes: Vec<Axis>, pages: Vec<Arc<Page>>) -> Self {
        Self {
            axes,
            pages,
            page_stride_bytes: None,
            levels: Vec::new(),
            scales: StatedScales::default(),
            channel_settings: Vec::new(),
        }
    }

    /// Pages of one format, along an axis that has no name.
    fn plain_stack(pages: Vec<Arc<Page>>) -> Self {
        let axes = axes::of_stack([Axis::of_pages(None, pages.len() as u64)], &pages[0].format);
        Self::of_pages(axes, pages)
    }

    /// A stack whose other pages have no directories, and follow the uncompressed pixels of `first`.
    fn behind_one_directory(axes: Vec<Axis>, first: &Arc<Page>, file_bytes: u64) -> DecodeResult<Self> {
        let count = axes::page_count(&axes);
        let Some(range) = first.storage()?.plain_range() else { return Err(wrong_page_count(1, count).into()) };
        let stride = range.end - range.start;
        let end = range.start.saturating_add(stride.saturating_mul(count));
        // A page that was cut out of a stack may keep the stack's description, and have its directory behind it.
        if end > file_bytes || (range.start..end).contains(&first.directory_offset) {
            return Err(format!("it is truncated: it does not hold the {count} pages that it describes").into());
        }
        Ok(Self { page_stride_bytes: Some(stride), ..Self::of_pages(axes, vec![first.clone()]) })
    }

    pub(super) fn first_page(&self) -> &Page {
        &self.pages[0]
    }

    pub(super) fn format(&self) -> &PageFormat {
        &self.first_page().format
    }

    /// Whether `other` has this series' proportions, allowing for rounding, at no more than half its size.
    fn is_scaled_down_in(&self, other: &Self) -> bool {
        let large = self.format();
        let small = other.format();
        let is_half_or_less = small.rows <= large.rows.div_ceil(2) && small.columns <= large.columns.div_ceil(2);
        is_half_or_less
            && large.rows * small.columns.saturating_sub(1) <= large.columns * (small.rows + 1)
            && large.columns * small.rows.saturating_sub(1) <= large.rows * (small.columns + 1)
    }

    /// Makes a level of `reduced` if it can be one. Otherwise it is a thumbnail, and is dropped.
    fn add_level(&mut self, reduced: Self) {
        let coarsest = self.levels.last().unwrap_or(self);
        let is_level = coarsest.is_scaled_down_in(&reduced)
            && reduced.format().has_pixels_of(self.format())
            && axes::page_count(&reduced.axes) == axes::page_count(&self.axes);
        if !is_level {
            return;
        }
        let mut axes = self.axes.clone();
        for axis in &mut axes {
            match axis.dimension {
                Dimension::Rows => axis.len = reduced.format().rows,
                Dimension::Columns => axis.len = reduced.format().columns,
                _ => {}
            }
        }
        self.levels.push(Self { axes, ..reduced });
    }
}

fn wrong_page_count(count: usize, described_count: u64) -> String {
    format!("it describes {described_count} pages, but has {count}")
}

/// Whether the first directory alone shows that the file has only one series.
pub(super) fn is_described_as_single(file: &mut Directories) -> DecodeResult<bool> {
    let descriptions = file.descriptions(file.header.first_directory)?;
    if descriptions.iter().any(|text| shaped::is_description(text)) {
        return Ok(false);
    }
    match descriptions.iter().find_map(|text| ome::image_count(text)) {
        Some(count) => Ok(count == 1),
        None => Ok(descriptions.iter().any(|text| imagej::is_description(text))),
    }
}

/// The series of the file at `location`, in its own order. There is at least one.
pub(super) fn read_all(file: &mut Directories, location: &str) -> DecodeResult<Vec<Series>> {
    let pages = page::read_all(file)?;
    let file_bytes = file.header.file_bytes;
    let descriptions = file.descriptions(pages[0].directory_offset)?;

    if descriptions.iter().any(|text| shaped::is_description(text))
        && let Some(described) = shaped::read(file, &pages)?
    {
        return Ok(described.with_levels());
    }
    let mut described = None;
    if let Some(xml) = descriptions.iter().find(|text| ome::is_description(text)) {
        described = ome::read(xml, &pages, location)?;
    }
    if described.is_none()
        && let Some(text) = descriptions.iter().find(|text| imagej::is_description(text))
    {
        described = Some(imagej::read(file, text, &pages)?);
    }
    if let Some(described) = described {
        let described_count = described.series.len();
        let series = described.with_levels();
        if series.len() != described_count {
            return Err("it has more pages than it describes".into());
        }
        return Ok(series);
    }

    if let [page] = &pages[..]
        && let Some(planes @ 2..) = page.stk_planes
    {
        let axes = axes::of_stack([Axis::of_pages(None, planes)], &page.format);
        return Ok(vec![Series::behind_one_directory(axes, page, file_bytes)?]);
    }
    // A file whose pages can be one stack is one, however each page is stored.
    let series = with_levels(Vec::new(), plain_stacks(pages.clone(), Likeness::Format));
    Ok(if series.len() == 1 {
        series
    } else {
        with_levels(Vec::new(), plain_stacks(pages, Likeness::FormatAndStorage))
    })
}

/// What pages must share, besides their purpose, to be stacked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Likeness {
    Format,
    /// This is tifffile's rule.
    FormatAndStorage,
}

/// Like pages as stacks, in the order of their first pages.
fn plain_stacks(pages: impl IntoIterator<Item = Arc<Page>>, likeness: Likeness) -> Vec<Series> {
    let mut stacks: IndexMap<_, Vec<Arc<Page>>> = IndexMap::new();
    for page in pages {
        if page.format.rows > 0 && page.format.columns > 0 {
            let storage = page.storage.as_ref().ok().filter(|_| likeness == Likeness::FormatAndStorage);
            let scheme =
                storage.map(|storage| (storage.chunk_shape, discriminant(&storage.codec), storage.coding.predictor));
            stacks.entry((page.format, page.purpose, scheme)).or_default().push(page);
        }
    }
    stacks.into_values().map(Series::plain_stack).collect()
}

/// A stack that may turn out to be a series, a level of the series before it, or a thumbnail.
struct Candidate {
    stack: Series,
    /// Whether a description calls it a series.
    is_described: bool,
}

/// Sorts a file's stacks, and those of their sub-pages, into series and their levels. Thumbnails and transparency masks
/// are left out.
fn with_levels(described: Vec<Series>, undescribed: Vec<Series>) -> Vec<Series> {
    let described_count = described.len();
    let mut candidates = Vec::new();
    for (number, stack) in described.into_iter().chain(undescribed).enumerate() {
        let sub_stacks = plain_stacks(stack.pages.iter().flat_map(|page| page.sub_pages.clone()), Likeness::Format);
        candidates.push(Candidate { stack, is_described: number < described_count });
        candidates.extend(sub_stacks.into_iter().map(|stack| Candidate { stack, is_described: false }));
    }
    // If no page says that it is an image, the first is taken for one.
    let has_image = candidates.iter().any(|candidate| candidate.stack.first_page().purpose == Purpose::Image);

    let mut all_series: Vec<Series> = Vec::new();
    for Candidate { stack, is_described } in candidates {
        match (stack.first_page().purpose, all_series.last_mut()) {
            (Purpose::Reduced | Purpose::Mask, None) if has_image => {}
            (_, None) => all_series.push(stack),
            (Purpose::Mask, Some(_)) => {}
            (Purpose::Reduced, Some(last)) => last.add_level(stack),
            (Purpose::Image, Some(last)) => {
                if !is_described && looks_reduced(&stack, last) {
                    last.add_level(stack);
                } else {
                    all_series.push(stack);
                }
            }
        }
    }
    all_series
}

/// Whether `stack` is probably a level or a thumbnail of `series`. Many writers do not mark those.
fn looks_reduced(stack: &Series, series: &Series) -> bool {
    let page_count = stack.pages.len();
    let may_be_level = stack.format().has_pixels_of(series.format());
    let may_be_thumbnail = stack.format().bits_per_sample == 8;
    series.is_scaled_down_in(stack)
        && (page_count == 1 || page_count == series.pages.len())
        && (may_be_level || may_be_thumbnail)
}
