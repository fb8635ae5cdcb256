//! TIFF files, with one page (a 2D image) or a stack of them. Each page has a directory (an IFD), which lists its tags
//! and says where its pixels are.
//!
//! The `tiff` crate decodes signed and float samples, any number of bands, palettes and stacks. A file in any other
//! colour model, such as CMYK, goes through the `image` crate, which converts it.
//!
//! A stack may be far larger than memory, so a read takes two passes. [`byte_ranges`] finds which parts of the file
//! some pages need, and [`pixels`] decodes the pages from just those parts.

mod file;
mod page;
mod pixels;
mod ranges;
mod stack;

use std::ops::Range;

pub(super) use file::Excerpts;
use file::{RecordingFile, TiffFile};
use image::ImageDecoder;
use page::Pages;
use tiff::tags::Tag;

use super::Encoding;
use super::decoder::{self, DecodeResult, MAX_IMAGE_BYTES};
use super::structure::{ImageStructure, PixelValues};
use crate::Array;

/// Compression can enlarge pixels, and tiles are padded. Beyond this size, a directory is taken to be damaged.
const MAX_ENCODED_BYTES: u64 = 3 * MAX_IMAGE_BYTES;

/// Some consecutive pages of a file, and how to decode them.
pub(super) struct PageRange<'a> {
    /// The pages' numbers, from 0.
    pub(super) numbers: Range<u64>,
    /// Where the directory of each page of the file starts, from the second page on.
    pub(super) later_page_offsets: &'a [u64],
    pub(super) values: PixelValues,
}

impl PageRange<'_> {
    /// Calls `visit` for each page of the range, with `pages` moved to that page. On entry, `pages` must be at the
    /// file's first page.
    fn for_each(&self, pages: &mut Pages, mut visit: impl FnMut(&mut Pages) -> DecodeResult<()>) -> DecodeResult<()> {
        for number in self.numbers.clone() {
            if number > 0 {
                let offset = self.later_page_offsets.get(number as usize - 1).ok_or("it has too few pages")?;
                pages.go_to(*offset)?;
            }
            visit(pages)?;
        }
        Ok(())
    }
}

/// Reads every page's directory. Pages with the same shape and type as the first make a stack. A narrower page starts a
/// pyramid or is a thumbnail, and ends the stack.
pub(super) fn read_structure(bytes: &dyn Array, values: PixelValues) -> DecodeResult<ImageStructure> {
    let mut pages = Pages::open(&bytes, values)?;
    let Some(first) = pages.format()? else {
        if pages.decoder.more_images() {
            return Err("it is a stack that is neither grey nor RGB".into());
        }
        return Ok(ImageStructure::of_decoder(&decoder::open(Encoding::Tiff, bytes.reader())?));
    };
    let description = pages.decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
    let mut later_page_offsets = Vec::new();
    while pages.decoder.more_images() {
        pages.decoder.next_image()?;
        if pages.format()? == Some(first) {
            later_page_offsets.push(page::directory_offset(&mut pages.decoder)?);
            continue;
        }
        let (width, _) = pages.decoder.dimensions()?;
        if u64::from(width) < first.shape.columns {
            break;
        }
        return Err("its pages differ in size or type".into());
    }
    let page_count = 1 + later_page_offsets.len() as u64;
    let stack = stack::axes(&description, page_count, first.shape.channels)?;
    let mut page = first.shape;
    if pages.palette.is_some() {
        page.channels = 3;
    }
    Ok(ImageStructure { page, dtype: first.dtype, stack, later_page_offsets })
}

/// The parts of a file that [`pixels`] needs for some pages, in order: their directories, and their strips or tiles.
pub(super) fn byte_ranges(bytes: &dyn Array, wanted: &PageRange) -> DecodeResult<Vec<Range<u64>>> {
    // Open the pages exactly as `pixels` will, to record which metadata it is going to read.
    let file = RecordingFile::new(bytes);
    let mut ranges = Vec::new();
    let mut pages = Pages::open(&file, wanted.values)?;
    if pages.format()?.is_none() {
        decoder::open(Encoding::Tiff, file.reader())?;
    }
    wanted.for_each(&mut pages, |pages| {
        ranges.extend(ranges::of_chunks(&mut pages.decoder)?);
        Ok(())
    })?;
    ranges.extend(file.ranges_read());

    let ranges = ranges::merged(ranges, bytes.info().size_bytes());
    if ranges.iter().map(|range| range.end - range.start).sum::<u64>() > MAX_ENCODED_BYTES {
        return Err(format!("it is past the limit of {MAX_ENCODED_BYTES} bytes").into());
    }
    Ok(ranges)
}

/// Decodes some pages, end to end, from the parts of their file that [`byte_ranges`] named.
pub(super) fn pixels(file: &Excerpts, wanted: &PageRange) -> DecodeResult<Vec<u8>> {
    let mut pages = Pages::open(file, wanted.values)?;
    let Some(format) = pages.format()? else {
        let image = decoder::open(Encoding::Tiff, file.reader())?;
        let size_bytes = image.total_bytes();
        return decoder::read_all(image, size_bytes);
    };
    let mut pages = pages.without_limits();
    let mut all_pixels = Vec::new();
    wanted.for_each(&mut pages, |pages| {
        let page_pixels = pixels::read_page(pages, &format)?;
        if all_pixels.is_empty() {
            all_pixels = page_pixels;
        } else {
            all_pixels.extend(page_pixels);
        }
        Ok(())
    })?;
    Ok(all_pixels)
}
