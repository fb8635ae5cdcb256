//! Writes the fields (a sample's named arrays) that are large enough to get Zarr arrays of their own. Images and labels
//! become OME-Zarr pyramids, with an array for each level of resolution.

use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_dataset::labels::ValueRule;
use patchlens_dataset::statistics::Statistics;
use patchlens_dataset::store::format::Placement;
use patchlens_dataset::{Field, Geometry, LabelEncoding, Level, Role};
use patchlens_formats::Array;

use super::array_copy::{ArrayCopy, Measure};
use super::context::PackContext;
use super::facts::{self, MomentsRule};
use super::levels::{self, HalvedArray, Reduction};
use super::ome;
use super::packed_field::PackedField;
use super::segment_folder::SegmentFolder;
use crate::error::Result;
use crate::tiling;

/// One field of a sample of the source.
pub(super) struct NamedField<'a> {
    pub(super) name: &'a str,
    pub(super) field: Arc<Field>,
}

/// Writes a sample's `fields` under its `group`. Labels go under the image that they belong to, as OME-Zarr requires.
pub(super) fn write_fields(
    context: &PackContext,
    folder: &mut SegmentFolder,
    fields: &[NamedField],
    group: &str,
) -> Result<IndexMap<String, PackedField>> {
    let mut packed_fields = IndexMap::new();
    let mut labels_by_image: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for &NamedField { name, ref field } in fields {
        let labelled_image = fields.iter().find(|image| is_label_image_of(field, &image.field));
        let path = match labelled_image {
            Some(image) => {
                labels_by_image.entry(image.name).or_default().push(name);
                format!("{group}/{}/labels/{name}", image.name)
            }
            None => format!("{group}/{name}"),
        };
        if !field.meaning.role.is_spatial() {
            packed_fields.insert(name.to_owned(), write_plain_array(context, folder, field, path)?);
            continue;
        }
        let packed = write_pyramid(context, folder, field, path)?;
        let Placement { path, geometry, levels, .. } = &packed.placement;
        let mut attributes = ome::image_attributes(name, geometry, Reduction::of(field), levels);
        if labelled_image.is_some() {
            ome::mark_as_label_image(&mut attributes);
        }
        folder.add_group(path, attributes)?;
        packed_fields.insert(name.to_owned(), packed);
    }
    for (image, names) in labels_by_image {
        folder.add_group(&format!("{group}/{image}/labels"), ome::labels_attributes(&names))?;
    }
    Ok(packed_fields)
}

/// Whether OME-Zarr takes `labels` as the labels of `image`, which it does only for integers on the same grid.
fn is_label_image_of(labels: &Field, image: &Field) -> bool {
    let spatial_axes = |field: &Field| field.geometry.axes.matches(Geometry::is_space).collect::<String>();
    labels.meaning.role == Role::Labels
        && image.meaning.role == Role::Image
        && matches!(labels.info().dtype.kind(), 'u' | 'i')
        && !matches!(labels.encoding(), Some(LabelEncoding::Packed | LabelEncoding::Colours))
        && spatial_axes(labels) == spatial_axes(image)
        && labels.shares_grid(image)
}

/// Decides how to chunk, order and measure `source`, which is a field's own array or one of its coarser levels.
pub(super) fn plan_copy<'a>(context: &PackContext<'a>, field: &'a Field, source: &'a dyn Array) -> ArrayCopy<'a> {
    let geometry = &field.geometry;
    let role = field.meaning.role;
    let mut copy = ArrayCopy::plain(source, context.options.codec);
    copy.axis_names = Some(&geometry.axes);
    copy.wave_bytes = context.options.wave_bytes();
    copy.progress = context.progress;
    copy.measure = match role {
        // A chunk has only one channel, so labels that need whole pixels are counted once they are written.
        Role::Labels if field.meaning.packed || field.needs_whole_pixels() => Measure::Nothing,
        Role::Labels => Measure::Classes { one_hot_axis: field.one_hot_axis(), rule: ValueRule::of(field) },
        Role::Image | Role::Depth | Role::Array => Measure::Values { invalid: field.invalid() },
    };
    if role.is_spatial() {
        copy.chunk_shape = tiling::spatial_chunk_shape(source.info(), geometry, role);
        copy.axis_order = ome::stored_axis_order(geometry);
    }
    copy
}

/// Writes a field that is not spatial as one array at `path`.
fn write_plain_array(
    context: &PackContext,
    folder: &mut SegmentFolder,
    field: &Field,
    path: String,
) -> Result<PackedField> {
    let written = plan_copy(context, field, field.array()).write(folder, &path)?;
    PackedField::new(Placement::new(path, field), field, written.tally.finish(), field.info().size_bytes())
}

/// Writes a spatial field's levels as `path/0`, `path/1` and so on. Each is computed from the one just written.
fn write_pyramid(
    context: &PackContext,
    folder: &mut SegmentFolder,
    field: &Field,
    path: String,
) -> Result<PackedField> {
    let mut placement = Placement::new(path, field);
    placement.levels = levels::factors(&field.info().shape, &field.geometry);
    let mut stored_levels = Vec::<Level>::new();
    let mut statistics = Statistics::default();
    for (number, factors) in placement.levels.iter().enumerate() {
        let level_path = format!("{}/{number}", placement.path);
        let array = match stored_levels.last() {
            Some(finer) => write_coarser_level(context, folder, field, finer, factors, &level_path)?,
            None => {
                let copy = ArrayCopy { moments: MomentsRule::of(field), ..plan_copy(context, field, field.array()) };
                let written = copy.write(folder, &level_path)?;
                placement.facts = facts::of_image(field, &written.moments);
                statistics = written.tally.finish();
                written.array
            }
        };
        stored_levels.push(Level::reduced(array, factors));
    }
    // The thumbnail is made from the stored levels, so that it reads only a coarse one.
    let stored_field = Field { levels: stored_levels, picture: None, ..field.clone() };
    if field.needs_whole_pixels() {
        statistics = Statistics::of_labels(&stored_field)?;
    }
    if field.meaning.role == Role::Labels {
        placement.facts = facts::write_label_counts(folder, &stored_field, statistics.flaws, &placement.path)?;
    }
    PackedField::new(placement, &stored_field, statistics, field.info().size_bytes())
}

fn write_coarser_level(
    context: &PackContext,
    folder: &mut SegmentFolder,
    field: &Field,
    finer: &Level,
    factors: &[u64],
    path: &str,
) -> Result<Arc<dyn Array>> {
    let is_halved = finer.factors.iter().zip(factors).map(|(&finer, &coarser)| finer != coarser as f64).collect();
    let halved = HalvedArray::new(finer.array.clone(), is_halved, field);
    let mut copy = plan_copy(context, field, &halved);
    // Progress and statistics are those of the full level. Labels keep their `measure`, because that also makes the
    // copy store the chunks of all classes at one position together.
    copy.progress = &();
    if field.meaning.role != Role::Labels {
        copy.measure = Measure::Nothing;
    }
    Ok(copy.write(folder, path)?.array)
}
