//! Writes the fields (a sample's named arrays) that are large enough to get Zarr arrays of their own. Images and labels
//! become OME-Zarr pyramids, with an array for each level of resolution.

use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_dataset::labels::ValueRule;
use patchlens_dataset::statistics::Statistics;
use patchlens_dataset::store::format::{MovedCopy, Placement};
use patchlens_dataset::{Field, Geometry, LabelEncoding, Level, Role};
use patchlens_formats::Array;

use super::array_copy::{ArrayCopy, Measure};
use super::context::PackContext;
use super::facts::{self, MomentsRule};
use super::levels::{self, HalvedArray, Reduction};
use super::moved::NamedField;
use super::ome;
use super::packed_field::PackedField;
use super::segment_folder::SegmentFolder;
use crate::error::Result;
use crate::tiling;

/// The levels of a field that have been written.
struct Pyramid {
    placement: Placement,
    /// The field as it is read from those levels.
    stored: Field,
    statistics: Statistics,
}

/// Writes a sample's `fields` under its `group`. Labels go under the image that they belong to, as OME-Zarr requires.
///
/// Every field is kept on its own grid. If labels have to be moved onto their image, it is a moved copy that goes there.
pub(super) fn write_fields(
    context: &PackContext,
    folder: &mut SegmentFolder,
    fields: &[NamedField],
    group: &str,
) -> Result<IndexMap<String, PackedField>> {
    let mut packed_fields = IndexMap::new();
    let mut labels_by_image: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for field in fields {
        let name = field.name;
        let is_its_image = |image: &&NamedField| !image.is_moved() && is_label_image_of(&field.aligned, &image.aligned);
        let image = fields.iter().find(is_its_image).map(|image| image.name);
        if let Some(image) = image {
            labels_by_image.entry(image).or_default().push(name);
        }
        let mut packed = if !field.own.meaning.role.is_spatial() {
            write_plain_array(context, folder, &field.own, field_path(group, name, None))?
        } else if field.is_moved() {
            write_moved_field(context, folder, field, group, image)?
        } else {
            let kind = if image.is_some() { GroupKind::LabelImage } else { GroupKind::Image };
            let path = field_path(group, name, image);
            let mut pyramid = write_pyramid(context, folder, name, &field.aligned, path, kind)?;
            pyramid.placement.geometry = field.own.geometry.clone();
            PackedField::new(pyramid.placement, &pyramid.stored, pyramid.statistics, field.own.info().size_bytes())?
        };
        field.record_exif(&mut packed.placement)?;
        packed_fields.insert(name.to_owned(), packed);
    }
    for (image, names) in labels_by_image {
        folder.add_group(&format!("{group}/{image}/labels"), ome::labels_attributes(&names))?;
    }
    Ok(packed_fields)
}

/// The path of a field within its sample's `group`, or among the labels of `image`.
fn field_path(group: &str, name: &str, image: Option<&str>) -> String {
    match image {
        Some(image) => format!("{group}/{image}/labels/{name}"),
        None => format!("{group}/{name}"),
    }
}

/// Writes a field on its own grid and, if it is the labels of an `image`, a copy on that image's grid.
fn write_moved_field(
    context: &PackContext,
    folder: &mut SegmentFolder,
    field: &NamedField,
    group: &str,
    image: Option<&str>,
) -> Result<PackedField> {
    let own_path = field_path(group, field.name, None);
    let placed = Field { geometry: field.geometry_beside_image(), ..Field::clone(&field.own) };
    let mut own = write_pyramid(context, folder, field.name, &placed, own_path, GroupKind::Image)?;
    own.placement.geometry = field.own.geometry.clone();
    let Some(image) = image else { return field.index_as_moved(own.placement, &own.statistics) };

    // Progress is counted in the source's bytes, which the copy is not among.
    let uncounted = PackContext { progress: &(), ..*context };
    let path = field_path(group, field.name, Some(image));
    let copy = write_pyramid(&uncounted, folder, field.name, &field.aligned, path, GroupKind::LabelImage)?;
    let moved_copy =
        Some(MovedCopy { image: image.into(), levels: copy.placement.levels, facts: copy.placement.facts });
    let placement = Placement { moved: field.own_from_image, moved_copy, ..own.placement };
    PackedField::new(placement, &copy.stored, copy.statistics, field.aligned.info().size_bytes())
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

/// What a group of levels is to OME-Zarr.
#[derive(Clone, Copy, PartialEq, Eq)]
enum GroupKind {
    Image,
    LabelImage,
}

/// Writes a spatial field as an OME-Zarr group with the levels `path/0`, `path/1` and so on. Each is computed from the
/// one just written.
fn write_pyramid(
    context: &PackContext,
    folder: &mut SegmentFolder,
    name: &str,
    field: &Field,
    path: String,
    kind: GroupKind,
) -> Result<Pyramid> {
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
    let mut attributes = ome::image_attributes(name, &field.geometry, Reduction::of(field), &placement.levels);
    ome::add_channel_settings(&mut attributes, &field.channel_settings);
    if kind == GroupKind::LabelImage {
        ome::mark_as_label_image(&mut attributes);
    }
    folder.add_group(&placement.path, attributes)?;

    // The thumbnail is made from the stored levels, so that it reads only a coarse one.
    let stored = Field { levels: stored_levels, picture: None, ..field.clone() };
    if field.needs_whole_pixels() {
        statistics = Statistics::of_labels(&stored)?;
    }
    if field.meaning.role == Role::Labels {
        placement.facts = facts::write_label_counts(folder, &stored, statistics.flaws, &placement.path)?;
    }
    Ok(Pyramid { placement, stored, statistics })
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
