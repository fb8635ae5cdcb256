//! Writing one sample's fields, with their levels.

use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_dataset::statistics::Statistics;
use patchlens_dataset::store::format::Placement;
use patchlens_dataset::{Field, Geometry, Level, Role};
use patchlens_display::Thumbnail;
use patchlens_formats::Array;

use super::copy::{ArrayCopy, Measure};
use super::folder::ZarrFolder;
use super::held::Row;
use super::levels::{self, Halved};
use super::ome;
use super::segment::Job;
use crate::{Result, tiling};

/// A field that is stored in no more than this serves as its own thumbnail.
const MAX_OWN_THUMBNAIL_BYTES: u64 = 16 << 10;

/// A field as it is in the store.
#[derive(Clone)]
pub(super) struct Packed {
    pub(super) placement: Placement,
    pub(super) statistics: Statistics,
    /// Empty if there is nothing to show.
    pub(super) thumbnail: Vec<u8>,
}

impl Packed {
    pub(super) fn new(placement: Placement, field: &Field, statistics: Statistics, stored_bytes: u64) -> Result<Self> {
        let has_thumbnail = field.meaning.role.is_spatial() && stored_bytes > MAX_OWN_THUMBNAIL_BYTES;
        Ok(Self {
            placement,
            thumbnail: if has_thumbnail { Thumbnail::encoded(field)? } else { Vec::new() },
            statistics,
        })
    }

    /// As another segment has it.
    pub(super) fn held(row: &Row, field: &str) -> Result<Option<Self>> {
        let (Some(placement), segment) = (row.placement(field)?, &row.held.segment) else { return Ok(None) };
        let thumbnail = segment.thumbnail(row.number, field)?;
        Ok(Some(Self { placement, statistics: segment.statistics(row.number, field)?, thumbnail }))
    }

    pub(super) fn unmeasured(placement: Placement) -> Self {
        Self { placement, statistics: Statistics::default(), thumbnail: Vec::new() }
    }
}

/// Writes a sample's `fields` as arrays of their own, under the group `path`.
pub(super) fn write(
    job: &Job,
    folder: &mut ZarrFolder,
    fields: &[(&str, Arc<Field>)],
    path: &str,
) -> Result<IndexMap<String, Packed>> {
    let mut packed = IndexMap::new();
    let mut labels: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for (name, field) in fields {
        let image = fields.iter().find(|(_, image)| is_label_image_of(field, image));
        let path = match image {
            Some((image_name, _)) => {
                labels.entry(image_name).or_default().push(name);
                format!("{path}/{image_name}/labels/{name}")
            }
            None => format!("{path}/{name}"),
        };
        let written = write_field(job, folder, field, path)?;
        if field.meaning.role.is_spatial() {
            let Placement { path, geometry, levels, .. } = &written.placement;
            folder.group(path, ome::multiscales(name, geometry, &field.meaning, levels, image.is_some()))?;
        }
        packed.insert((*name).to_owned(), written);
    }
    for (image, names) in labels {
        folder.group(&format!("{path}/{image}/labels"), ome::labels(&names))?;
    }
    Ok(packed)
}

/// OME-Zarr takes as an image's labels only integers on the same grid.
fn is_label_image_of(labels: &Field, image: &Field) -> bool {
    let space = |field: &Field| field.geometry.axes.matches(Geometry::is_space).collect::<String>();
    (labels.meaning.role, image.meaning.role) == (Role::Labels, Role::Image)
        && matches!(labels.info().dtype.kind(), 'u' | 'i')
        && !labels.meaning.packed
        && space(labels) == space(image)
        && labels.shares_grid(image)
}

/// How a field, or a coarser level of it, is stored.
pub(super) fn copy<'a>(job: &Job<'a>, field: &'a Field, source: &'a dyn Array) -> ArrayCopy<'a> {
    let (geometry, role) = (&field.geometry, field.meaning.role);
    let plain = ArrayCopy::plain(source, job.options.codec);
    let plain =
        ArrayCopy { axes: Some(&geometry.axes), wave_bytes: job.options.wave_bytes(), progress: job.progress, ..plain };
    if !role.is_spatial() {
        return ArrayCopy { measure: Measure::Image(field.invalid()), ..plain };
    }
    let measure = match role {
        Role::Labels if field.meaning.packed => Measure::Nothing,
        Role::Labels => Measure::Labels(geometry.axis('c').filter(|_| field.is_one_hot())),
        _ => Measure::Image(field.invalid()),
    };
    let chunk_shape = tiling::spatial_chunks(source.info(), geometry, role);
    ArrayCopy { chunk_shape, order: ome::stored_order(geometry), measure, ..plain }
}

fn write_field(job: &Job, folder: &mut ZarrFolder, field: &Field, path: String) -> Result<Packed> {
    let (geometry, role) = (&field.geometry, field.meaning.role);
    let mut placement = Placement::new(path, field);
    if !role.is_spatial() {
        let (_, tally) = copy(job, field, field.array()).write(folder, &placement.path)?;
        return Packed::new(placement, field, tally.finish(), 0);
    }

    placement.levels = levels::factors(&field.info().shape, geometry);
    let (mut written, mut statistics) = (Vec::<Level>::new(), Statistics::default());
    for (number, factors) in placement.levels.iter().enumerate() {
        let halved = written.last().map(|finer| {
            Halved::new(
                finer.array.clone(),
                finer.factors.iter().zip(factors).map(|(finer, own)| *finer != *own as f64).collect(),
                geometry,
                &field.meaning,
            )
        });
        let source = halved.as_ref().map_or(field.array(), |halved| halved);
        let mut copy = copy(job, field, source);
        if number > 0 {
            // Labels stay measured, as that keeps their classes together.
            (copy.progress, copy.measure) = (&(), if role == Role::Labels { copy.measure } else { Measure::Nothing });
        }
        let (array, tally) = copy.write(folder, &format!("{}/{number}", placement.path))?;
        if number == 0 {
            statistics = tally.finish();
        }
        written.push(Level::reduced(array, factors));
    }
    Packed::new(
        placement,
        &Field { levels: written, picture: None, ..field.clone() },
        statistics,
        field.info().size_bytes(),
    )
}
