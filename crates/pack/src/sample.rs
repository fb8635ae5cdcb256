//! Writing one sample's fields, with their levels.

use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_dataset::statistics::{Statistics, Tally};
use patchlens_dataset::store::format::{Placement, THUMBNAIL_SIDE};
use patchlens_dataset::{Field, Geometry, Level, Role, thumbnail};
use patchlens_formats::{Array, Transposed};

use crate::array::{ArrayCopy, Measure};
use crate::folder::ZarrFolder;
use crate::levels::{self, Halved};
use crate::{Job, Result, ome, tiling};

/// A field as it is in the store.
#[derive(Clone)]
pub(crate) struct Packed {
    pub(crate) placement: Placement,
    pub(crate) statistics: Statistics,
    /// Empty if there is nothing to show.
    pub(crate) thumbnail: Vec<u8>,
}

impl Packed {
    pub(crate) fn new(placement: Placement, field: &Field, statistics: Statistics) -> Result<Self> {
        Ok(Self { placement, thumbnail: thumbnail(field, statistics.window, THUMBNAIL_SIDE)?, statistics })
    }

    pub(crate) fn unmeasured(placement: Placement) -> Self {
        Self { placement, statistics: Statistics::default(), thumbnail: Vec::new() }
    }
}

/// Writes a sample's `fields` as arrays of their own, under the group `path`.
pub(crate) fn write(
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

fn write_field(job: &Job, folder: &mut ZarrFolder, field: &Field, path: String) -> Result<Packed> {
    let (geometry, role) = (&field.geometry, field.meaning.role);
    let mut placement = Placement::new(path, field);
    if !role.is_spatial() {
        let copy = ArrayCopy {
            axes: Some(&geometry.axes),
            progress: job.progress,
            ..ArrayCopy::plain(field.array(), job.codec)
        };
        write_array(folder, &placement.path, &copy)?;
        return Ok(Packed::unmeasured(placement));
    }

    placement.levels = levels::factors(&field.info().shape, geometry);
    let (mut written, mut statistics) = (Vec::<Level>::new(), Statistics::default());
    for (number, factors) in placement.levels.iter().enumerate() {
        let halved = written.last().map(|finer| {
            Halved::new(
                finer.array.clone(),
                finer.factors.iter().zip(factors).map(|(finer, own)| finer != own).collect(),
                geometry,
                &field.meaning,
            )
        });
        let source = halved.as_ref().map_or(field.array(), |halved| halved);
        let copy = ArrayCopy {
            source,
            chunk_shape: tiling::spatial_chunks(source.info(), geometry, role),
            order: ome::stored_order(geometry),
            axes: Some(&geometry.axes),
            codec: job.codec,
            measure: match role {
                Role::Labels if field.meaning.packed => Measure::Nothing,
                Role::Labels => Measure::Labels(geometry.axis('c').filter(|_| field.is_one_hot())),
                _ if number == 0 => Measure::Image(field.invalid()),
                _ => Measure::Nothing,
            },
            progress: if number == 0 { job.progress } else { &|_| {} },
        };
        let (array, tally) = write_array(folder, &format!("{}/{number}", placement.path), &copy)?;
        if number == 0 {
            statistics = tally.finish();
        }
        written.push(Level { array, factors: factors.clone() });
    }
    Packed::new(placement, &Field { levels: written, ..field.clone() }, statistics)
}

/// Writes an array, and opens what was written in the source's axis order.
pub(crate) fn write_array(folder: &mut ZarrFolder, path: &str, copy: &ArrayCopy) -> Result<(Arc<dyn Array>, Tally)> {
    let (spec, manifest, tally) = copy.run(&folder.create(path)?)?;
    let mut back: Vec<usize> = (0..copy.order.len()).collect();
    back.sort_by_key(|&axis| copy.order[axis]);
    Ok((Transposed::wrap(folder.array(path, spec, manifest)?, &back), tally))
}
