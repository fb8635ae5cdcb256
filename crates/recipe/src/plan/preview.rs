//! Pictures of an example for the viewer. They are planned as more kernels of the example's graph, so that they are
//! made on whichever device computes it.

use std::cmp::Reverse;

use patchlens_compute::{Groups, Op, Slot, ValueId};
use patchlens_dataset::stereo::pair_side;
use patchlens_dataset::{LabelEncoding, Role, Schema};
use patchlens_formats::Fold;
use patchlens_world::WorldMap;

use super::emit::{Emitter, NO_STEP};
use super::value::Value;
use super::value_error::ValueResult;

/// A side of a picture that is longer than this is subsampled.
const MAX_SIDE: usize = 640;

/// The most values from which a histogram is made.
const MAX_HISTOGRAM_VALUES: usize = 1 << 16;

/// If a field that has not been read has more elements than this, only the picture's slice is read for its histogram.
const MAX_ELEMENTS_TO_READ: usize = 1 << 25;

/// The roles of the outputs that best represent an example, in order of preference.
const PREFERRED_ROLES: [Role; 3] = [Role::Image, Role::Depth, Role::Labels];

/// The planes in which a volume may be shown, from the most preferred.
const SPATIAL_PLANES: [Plane; 3] =
    [Plane { columns: 'x', rows: 'y' }, Plane { columns: 'x', rows: 'z' }, Plane { columns: 'z', rows: 'y' }];

/// Letters for the axes that are added to a scalar or a list, so that it has a plane.
const ADDED_AXES: [char; 2] = ['?', '!'];

/// The nodes that hold the middle slice of an image and of its labels, as rows of float32.
pub struct Preview {
    /// The image's slice, scaled from 0 at its least finite value to 1 at its greatest.
    pub picture: ValueId,
    /// Whether the picture has red, green and blue for each pixel.
    pub is_colour: bool,
    /// The label id at each pixel.
    pub overlay: Option<ValueId>,
    /// Whether the overlay only tells foreground from background.
    pub overlay_is_binary: bool,
    /// Evenly spaced values of the whole image, for a histogram.
    pub values: ValueId,
    /// The picture's width and height in pixels.
    pub size: [usize; 2],
    /// The slice's width over its height before it was subsampled. Its elements count as squares, as they do to a model.
    pub aspect: f64,
    /// From a pixel's column and row to the world, if the picture is a plane in space.
    pub world: Option<WorldMap>,
    /// The index of the output that is shown, if the recipe neither draws at random nor cuts a patch.
    pub output: Option<usize>,
}

/// The letters of the two axes that a picture shows.
#[derive(Clone, Copy)]
struct Plane {
    columns: char,
    rows: char,
}

impl Plane {
    fn has_axis(self, letter: char) -> bool {
        letter == self.columns || letter == self.rows
    }

    fn lies_in(self, value: &Value) -> bool {
        value.geometry.axis(self.columns).is_some() && value.geometry.axis(self.rows).is_some()
    }

    /// A value's number of columns over its number of rows.
    fn aspect_in(self, value: &Value) -> f64 {
        let len = |letter: char| value.geometry.axis(letter).map_or(1, |axis| value.geometry.len_of(axis)) as f64;
        len(self.columns) / len(self.rows)
    }
}

/// What a slice does with an axis of several channels.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Channels {
    All,
    First,
}

/// An output to show, and the labels to lay over it.
pub(super) struct ChosenOutput<'a> {
    pub(super) output: usize,
    pub(super) labels: Option<&'a Value>,
}

/// The output that best represents an example if `rank` is 0, the next best if it is 1, and so on. For a `rank` above
/// 0, the output must have at least two axes, and has an overlay only if it is itself labels.
pub(super) fn choose_output<'a>(outputs: &'a [Value], rank: u64, schema: &Schema) -> Option<ChosenOutput<'a>> {
    let has_plane = |value: &Value| value.geometry.spatial_axes().len() >= 2;
    let mut ranking: Vec<usize> = (0..outputs.len()).collect();
    // Images, depth and labels with a spatial plane are ranked by their role. The others follow, from the largest.
    ranking.sort_by_key(|&output| {
        let value = &outputs[output];
        match PREFERRED_ROLES.iter().position(|role| *role == value.meaning.role) {
            Some(preference) if has_plane(value) => (preference, Reverse(0)),
            _ => (PREFERRED_ROLES.len(), Reverse(value.geometry.element_count())),
        }
    });
    let output = *ranking.get(usize::try_from(rank).ok()?)?;
    let value = &outputs[output];
    if rank > 0 && value.geometry.rank() < 2 {
        return None;
    }
    let labels = if value.is_labels() {
        Some(value)
    } else if rank == 0 {
        // The labels of one view of a stereo pair do not line up with the other.
        let side = pair_side(schema, &value.source_field);
        let is_of_this_view = |labels: &Value| side.is_none() || pair_side(schema, &labels.source_field) == side;
        outputs.iter().find(|other| other.is_labels() && has_plane(other) && is_of_this_view(other))
    } else {
        None
    };
    Some(ChosenOutput { output, labels })
}

/// Plans the pictures of one tile of `image`. There are none if it has no elements.
///
/// If the values' geometry has been emitted, the slices are cut from the very arrays that the outputs are made from. A
/// value without two spatial axes is shown as a heat map of its last two axes.
pub(super) fn plan(
    emitter: &mut Emitter,
    image: &Value,
    labels: Option<&Value>,
    tile: u64,
) -> ValueResult<Option<Preview>> {
    emitter.step = NO_STEP;
    if image.shape().contains(&0) {
        return Ok(None);
    }
    let mut image = image.clone();
    for letter in ADDED_AXES.into_iter().skip(image.geometry.rank()) {
        image.geometry.broadcast(letter, 1);
    }
    let spatial_plane = spatial_plane(&image, labels);
    let plane = spatial_plane.unwrap_or_else(|| last_two_axes(&image));
    let has_three_channels = image.geometry.axis('c').is_some_and(|axis| image.geometry.len_of(axis) == 3);
    let is_colour = spatial_plane.is_some() && image.meaning.role == Role::Image && has_three_channels;

    let mut picture = middle_slice(&image, plane, if is_colour { Channels::All } else { Channels::First }, tile);
    emitter.change_role(&mut picture, Role::Array)?;
    let rows = picture.geometry.axes[0].clone();
    let columns = picture.geometry.axes[1].clone();
    let aspect = plane.aspect_in(&image);
    let world = spatial_plane.and_then(|_| picture.geometry.world_along(&[1, 0]).ok());

    let is_too_large =
        (image.is_unread() || image.is_large_and_lazy()) && image.geometry.element_count() > MAX_ELEMENTS_TO_READ;
    let mut histogram_values = evenly_spaced_values(emitter, if is_too_large { picture.clone() } else { image })?;
    let range = finite_range(emitter, &mut picture)?;
    emitter.apply(&mut picture, Op::Rescale(range, Groups::ONE))?;

    let mut overlay = None;
    let mut overlay_is_binary = false;
    if let Some(labels) = labels
        && plane.lies_in(labels)
    {
        let mut labels = labels.clone();
        labels.drop_alpha();
        let encoding = labels.channel_encoding();
        // Colours without names have no ids, so all that is not black is shown as one class.
        labels.labels.is_binary |= encoding == Some(LabelEncoding::Colours);
        let needs_all_channels = matches!(encoding, Some(LabelEncoding::Channels | LabelEncoding::Colours));
        let ids = middle_slice(&labels, plane, if needs_all_channels { Channels::All } else { Channels::First }, tile);
        if ids.shape()[..2] == [rows.len, columns.len] {
            overlay_is_binary = ids.labels.is_binary;
            overlay = Some(emit_overlay(emitter, ids)?);
        }
    }

    Ok(Some(Preview {
        picture: emitter.emit(&mut picture)?,
        is_colour,
        overlay,
        overlay_is_binary,
        values: emitter.emit(&mut histogram_values)?,
        size: [columns.len, rows.len],
        aspect: if spatial_plane.is_some() { aspect } else { 1.0 },
        world,
        output: None,
    }))
}

/// Measures a picture without its infinities, which would make every other value look alike.
fn finite_range(emitter: &mut Emitter, picture: &mut Value) -> ValueResult<Slot> {
    // With the geometry emitted first, the picture and its copy share one read.
    emitter.emit_geometry(picture)?;
    let mut finite = picture.clone();
    let pairs = vec![[f32::NEG_INFINITY, f32::NAN], [f32::INFINITY, f32::NAN]];
    emitter.apply(&mut finite, Op::Remap { pairs, nan: f32::NAN, other: None })?;
    emitter.measure(&mut finite, Groups::ONE)
}

/// Subsamples a value until it is small enough for a histogram, and makes it float32.
pub(super) fn evenly_spaced_values(emitter: &mut Emitter, mut value: Value) -> ValueResult<Value> {
    let geometry = &mut value.geometry;
    while geometry.element_count() > MAX_HISTOGRAM_VALUES {
        let longest = (0..geometry.rank()).max_by_key(|&axis| geometry.len_of(axis)).unwrap_or(0);
        geometry.subsample(longest, 2);
    }
    emitter.change_role(&mut value, Role::Array)?;
    emitter.make_float(&mut value)?;
    Ok(value)
}

/// The plane in space in which to show an image. Where its labels are a single slice, that is their plane.
fn spatial_plane(image: &Value, labels: Option<&Value>) -> Option<Plane> {
    let mut planes = SPATIAL_PLANES.into_iter().filter(|plane| plane.lies_in(image));
    let shared = labels.and_then(|labels| planes.clone().find(|plane| plane.lies_in(labels)));
    shared.or_else(|| planes.next())
}

/// The plane in which to show a value that lacks two spatial axes. The value must have two axes or more.
fn last_two_axes(value: &Value) -> Plane {
    let axes = &value.geometry.axes;
    Plane { columns: axes[axes.len() - 1].letter, rows: axes[axes.len() - 2].letter }
}

/// The slice through the middle of one tile of a value. Its axes are rows, columns, and channels if it keeps them.
fn middle_slice(value: &Value, plane: Plane, channels: Channels, tile: u64) -> Value {
    let mut slice = value.clone();
    let geometry = &mut slice.geometry;
    for axis in (0..geometry.rank()).rev() {
        let len = geometry.len_of(axis);
        match geometry.axes[axis].letter {
            letter if plane.has_axis(letter) => geometry.subsample(axis, len.div_ceil(MAX_SIDE)),
            'c' if len > 1 && channels == Channels::All => {}
            'x' | 'y' | 'z' => geometry.select(axis, (len - 1) / 2),
            'n' => geometry.select(axis, tile as usize % len),
            _ => geometry.select(axis, 0),
        }
    }
    // `false` sorts first, so the order is rows, columns, and then any channels.
    geometry.axes.sort_by_key(|axis| (!plane.has_axis(axis.letter), axis.letter == plane.columns));
    slice
}

/// Emits a slice of labels as one float32 id for each pixel.
fn emit_overlay(emitter: &mut Emitter, mut ids: Value) -> ValueResult<ValueId> {
    const CHANNEL_AXIS: usize = 2;
    let has_lost_background = ids.labels.has_stored_background && ids.labels.first_class == 1 && !ids.labels.is_binary;
    if ids.geometry.rank() == CHANNEL_AXIS + 1 {
        // A channel that a step has made for the background would give each class the colour of the next.
        if ids.labels.first_class == 0 && !ids.labels.has_stored_background {
            emitter.emit(&mut ids)?;
            ids.drop_background();
        }
        let fold = if ids.channel_encoding() == Some(LabelEncoding::Colours) { Fold::Any } else { Fold::FirstSet };
        emitter.fold(&mut ids, CHANNEL_AXIS, fold)?;
    }
    // The ids only pick colours here, so they need no guard against being rounded.
    emitter.change_role(&mut ids, Role::Array)?;
    emitter.make_float(&mut ids)?;
    if has_lost_background {
        // The legend colours the stored channels in order, and so has class 1 in the second colour.
        emitter.apply_to_all(&mut ids, Op::Linear { factor: 1.0, offset: 1.0 })?;
        emitter.apply_to_all(&mut ids, Op::Remap { pairs: vec![[1.0, 0.0]], nan: f32::NAN, other: None })?;
    }
    emitter.emit(&mut ids)
}
