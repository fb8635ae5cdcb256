//! Mixup and cutmix, which mix each row of a batch with the row before it, and the first with the last.
//!
//! Each example has an output called [`MIX_KEY`], which is a hash of its address. The batch's draw is seeded by those
//! keys alone. So it is the same wherever the examples are collated, even after they have been plain arrays in Python.

use std::ops::Range;

use indexmap::IndexMap;
use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{Buffers, DType, Element, Fresh, Tensor, convert, unit_uniform, with_element};
use patchlens_formats::shape_text;
use rand_chacha::ChaCha8Rng;
use rand_core::SeedableRng;
use xxhash_rust::xxh3::xxh3_128;

use super::batch::{Batch, RowWarning};
use super::beta::symmetric_beta;
use crate::{Error, Result};

/// The output of an example from which its batch's mixing is drawn. A batch does not have it. The Python package has
/// the same name.
pub(crate) const MIX_KEY: &str = "_mix_key";

/// A box is whole along an axis that is shorter than this, as its half-length there would mostly be truncated to 0.
const MIN_CUT_LEN: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MixMethod {
    /// A weighted sum of the two rows.
    Mixup,
    /// A box of one row pasted into the other.
    Cutmix,
}

/// One `mixup` or `cutmix` rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct MixRule {
    pub(crate) method: MixMethod,
    pub(crate) alpha: f64,
    pub(crate) probability: f64,
}

/// How a recipe's batches are mixed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Mixing {
    /// One of these is chosen for each batch.
    pub(crate) rules: Vec<MixRule>,
    /// The outputs that are mixed and that every example has.
    pub(crate) required: Vec<String>,
}

/// An axis of one example's output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MixedAxis {
    /// The axis x, y or z.
    Spatial(char),
    /// Any other axis, with its length.
    Other(usize),
}

/// The part that an output has in mixing. All of them are stacked first.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum MixRole {
    /// The output [`MIX_KEY`].
    Key(Mixing),
    /// An array that is blended or cut.
    Field(Vec<MixedAxis>),
    /// A class's number, or a weight for each class.
    Class { count: usize },
}

/// The indices along one spatial axis that a row takes from its neighbour.
struct Cut {
    letter: char,
    indices: Range<usize>,
}

/// What is done to one batch.
struct MixDraw {
    /// How much of each row is its own.
    own_share: f64,
    /// The box, if the method is cutmix.
    cuts: Option<Vec<Cut>>,
}

impl MixDraw {
    const UNMIXED: Self = Self { own_share: 1.0, cuts: None };
}

/// Mixes a batch whose outputs have been stacked, if `roles` has any.
pub(super) fn mix(batch: &mut Batch, roles: &IndexMap<String, MixRole>, buffers: &dyn Buffers) -> Result<()> {
    if roles.is_empty() {
        return Ok(());
    }
    let (Some(MixRole::Key(mixing)), Some(keys)) = (roles.get(MIX_KEY), batch.tensors.shift_remove(MIX_KEY)) else {
        return Err(lost_key());
    };
    if let Some(name) = mixing.required.iter().find(|name| !roles.contains_key(*name)) {
        return Err(refusal(format!(
            "the examples have lost `{name}`, which the recipe mixes; keep it under that name"
        )));
    }
    let uses = |method: MixMethod| mixing.rules.iter().any(|rule| rule.method == method);
    if uses(MixMethod::Mixup) {
        check_floats(batch, roles)?;
    }
    let sides = if uses(MixMethod::Cutmix) { sides_to_cut(batch, roles)? } else { Vec::new() };
    let draw = if batch.ids.len() > 1 {
        mixing.draw(&keys, &sides)
    } else {
        let message = "a batch of one example has no other to be mixed with".into();
        batch.warnings.push(RowWarning { row: 0, message });
        MixDraw::UNMIXED
    };
    keys.recycle(buffers);

    for (name, role) in roles {
        let Some(rows) = batch.tensors.get_mut(name) else { continue };
        match (role, &draw.cuts) {
            (MixRole::Key(_), _) => {}
            (MixRole::Field(axes), Some(cuts)) => paste_neighbours(rows, axes, cuts, buffers),
            (MixRole::Field(_), None) => blend_neighbours(rows, draw.own_share, buffers),
            (MixRole::Class { count }, _) => {
                *rows = class_weights(name, rows, *count, &batch.ids)?;
                blend_neighbours(rows, draw.own_share, buffers);
            }
        }
    }
    Ok(())
}

pub(super) fn lost_key() -> Error {
    refusal(format!("the examples have lost `{MIX_KEY}`, from which their mixing is drawn; keep it"))
}

fn refusal(cause: String) -> Error {
    Error::Collate(cause.into())
}

impl Mixing {
    /// Draws for the batch that has these keys. `sides` has the whole of each axis along which a box is cut.
    fn draw(&self, keys: &Tensor, sides: &[Cut]) -> MixDraw {
        let mut seed = [0; 32];
        seed[..16].copy_from_slice(&xxh3_128(keys.bytes()).to_le_bytes());
        let mut generator = ChaCha8Rng::from_seed(seed);
        let rule = self.rules[(unit_uniform(&mut generator) * self.rules.len() as f64) as usize];
        if unit_uniform(&mut generator) >= rule.probability {
            return MixDraw::UNMIXED;
        }
        let own_share = symmetric_beta(rule.alpha, &mut generator);
        match rule.method {
            MixMethod::Mixup => MixDraw { own_share, cuts: None },
            MixMethod::Cutmix => draw_box(1.0 - own_share, sides, &mut generator),
        }
    }
}

/// Draws a box of this share about any voxel. What reaches outside is dropped, and the share is corrected for that.
fn draw_box(share: f64, sides: &[Cut], generator: &mut ChaCha8Rng) -> MixDraw {
    let half_share_of_side = 0.5 * libm::pow(share, 1.0 / sides.len() as f64);
    let mut cuts = Vec::new();
    let mut cut_share = 1.0;
    for side in sides {
        let len = side.indices.len();
        let centre = (unit_uniform(generator) * len as f64) as usize;
        let half = (half_share_of_side * len as f64) as usize;
        let indices = centre.saturating_sub(half)..len.min(centre + half);
        cut_share *= indices.len() as f64 / len as f64;
        cuts.push(Cut { letter: side.letter, indices });
    }
    MixDraw { own_share: 1.0 - cut_share, cuts: Some(cuts) }
}

/// The planner makes the fields of a mixup floats, but a user's transform may have changed that.
fn check_floats(batch: &Batch, roles: &IndexMap<String, MixRole>) -> Result<()> {
    for (name, rows) in &batch.tensors {
        if matches!(roles.get(name), Some(MixRole::Field(_))) && !rows.dtype().is_float() {
            return Err(refusal(format!("`{name}` has become {}, and `mixup` needs floats", rows.dtype())));
        }
    }
    Ok(())
}

/// The whole of each axis along which a box is cut, in the order x, y, z. The fields must agree on them, and have the
/// axes that the recipe gave them.
fn sides_to_cut(batch: &Batch, roles: &IndexMap<String, MixRole>) -> Result<Vec<Cut>> {
    let mut first_field = None;
    for (name, rows) in &batch.tensors {
        let Some(MixRole::Field(axes)) = roles.get(name) else { continue };
        let shape = &rows.shape()[1..];
        let Some(lens) = spatial_lengths(axes, shape) else {
            let shape = shape_text(shape);
            return Err(refusal(format!(
                "`{name}` has become {shape}, so `cutmix` cannot tell which axes are spatial; arrange them in the recipe"
            )));
        };
        let (first_name, first_lens) = first_field.get_or_insert((name, lens.clone()));
        if lens != *first_lens {
            return Err(refusal(format!("`cutmix` needs `{first_name}` and `{name}` to have one size")));
        }
    }
    let long_axes = first_field.into_iter().flat_map(|(_, lens)| lens).filter(|&(_, len)| len >= MIN_CUT_LEN);
    let sides: Vec<Cut> = long_axes.map(|(letter, len)| Cut { letter, indices: 0..len }).collect();
    if sides.is_empty() {
        return Err(refusal(format!("`cutmix` needs a field with a spatial axis of at least {MIN_CUT_LEN} voxels")));
    }
    Ok(sides)
}

/// The letter and the length of each spatial axis, sorted, unless `shape` does not have these axes.
fn spatial_lengths(axes: &[MixedAxis], shape: &[usize]) -> Option<Vec<(char, usize)>> {
    if axes.len() != shape.len() {
        return None;
    }
    let mut lens = Vec::new();
    for (&axis, &len) in axes.iter().zip(shape) {
        match axis {
            MixedAxis::Spatial(letter) => lens.push((letter, len)),
            MixedAxis::Other(expected) if expected == len => {}
            MixedAxis::Other(_) => return None,
        }
    }
    lens.sort_unstable();
    Some(lens)
}

/// A float32 weight for each class in each row, from the rows' class numbers or from weights that they have already.
fn class_weights(name: &str, rows: &Tensor, count: usize, ids: &[String]) -> Result<Tensor> {
    let shape = [ids.len(), count];
    if rows.shape() == shape {
        return Ok(convert(rows, DType::Float32, &Fresh).reshaped(&shape));
    }
    if rows.len() != ids.len() {
        let found = shape_text(&rows.shape()[1..]);
        return Err(refusal(format!("`{name}` is {found}, and neither a class's number nor {count} weights")));
    }
    let numbers = convert(rows, DType::Float64, &Fresh);
    let mut weights = Tensor::zeros(DType::Float32, &shape);
    for (row, (&number, id)) in numbers.values::<f64>().iter().zip(ids).enumerate() {
        let class = number as usize;
        if class as f64 != number || class >= count {
            let last = count - 1;
            return Err(refusal(format!("{id}: `{name}` is {number}, and the classes to mix run from 0 to {last}")));
        }
        weights.values_mut::<f32>()[row * count + class] = 1.0;
    }
    Ok(weights)
}

/// Calls `mix` with each of `row_count` rows, and with what the row before it held at the start.
fn for_each_neighbour<T: Element>(
    elements: &mut [T],
    row_count: usize,
    buffers: &dyn Buffers,
    mut mix: impl FnMut(&mut [T], &[T]),
) {
    let row_len = elements.len() / row_count;
    let mut last_row = Tensor::scratch(T::DTYPE, &[row_len], buffers);
    last_row.values_mut().copy_from_slice(&elements[(row_count - 1) * row_len..]);
    for row in (1..row_count).rev() {
        let (earlier, from_row) = elements.split_at_mut(row * row_len);
        mix(&mut from_row[..row_len], &earlier[(row - 1) * row_len..]);
    }
    mix(&mut elements[..row_len], last_row.values());
    last_row.recycle(buffers);
}

fn blend_neighbours(rows: &mut Tensor, own_share: f64, buffers: &dyn Buffers) {
    if own_share == 1.0 {
        return;
    }
    let own_weight = own_share as f32;
    let other_weight = (1.0 - own_share) as f32;
    let row_count = rows.shape()[0];
    with_element!(rows.dtype(), T => for_each_neighbour(rows.values_mut::<T>(), row_count, buffers, |row, neighbour| {
        for (own, &other) in row.iter_mut().zip(neighbour) {
            let blend = Element::to_f32(other) * other_weight + Element::to_f32(*own) * own_weight;
            // Processors disagree on the bits of a NaN that arithmetic makes.
            *own = Element::from_f32(if blend.is_nan() { f32::NAN } else { blend });
        }
    }));
}

fn paste_neighbours(rows: &mut Tensor, axes: &[MixedAxis], cuts: &[Cut], buffers: &dyn Buffers) {
    let row_shape = rows.shape()[1..].to_vec();
    let mut ranges = Vec::new();
    for (&axis, &len) in axes.iter().zip(&row_shape) {
        let cut = cuts.iter().find(|cut| axis == MixedAxis::Spatial(cut.letter));
        ranges.push(cut.map_or(0..len, |cut| cut.indices.clone()));
    }
    let box_shape: Vec<usize> = ranges.iter().map(Range::len).collect();
    if box_shape.contains(&0) {
        return;
    }
    let layout = Layout::row_major(&row_shape).at(ranges.iter().map(|range| range.start));
    let element_bytes = rows.dtype().size_bytes();
    let row_count = rows.shape()[0];
    for_each_neighbour(rows.bytes_mut(), row_count, buffers, |row, neighbour| {
        strided::copy(element_bytes, &box_shape, (neighbour, &layout), (row, &layout));
    });
}
