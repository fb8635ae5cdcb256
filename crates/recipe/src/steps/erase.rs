//! The step `erase`, which hides a random box of an image.

use std::ops::Range;

use patchlens_compute::{DType, Fresh, Tensor, convert, element_bytes, fill_normal, unit_uniform};
use rand_chacha::ChaCha8Rng;
use rand_core::Rng;

use super::draws::index_below;
use super::outside::Outside;
use crate::declare::{IMAGE_FIELDS, OutsideValue, RandomRange, declare_step, takes};
use crate::plan::{NamedValue, Planner, Value};
use crate::step::Operation;
use crate::{Result, Step};

/// One spatial axis of the fields.
#[derive(Clone, Copy, PartialEq)]
struct Side {
    letter: char,
    len: usize,
}

/// The spatial axes of a value, in the order x, y, z.
fn sides_of(value: &Value) -> Vec<Side> {
    let geometry = &value.geometry;
    let side = |axis: usize| Side { letter: geometry.axes[axis].letter, len: geometry.len_of(axis) };
    let mut sides: Vec<Side> = geometry.spatial_axes().into_iter().map(side).collect();
    sides.sort_by_key(|side| side.letter);
    sides
}

declare_step! {
    /// Fills a random box, as torchvision's `RandomErasing` does. In a volume the box takes the cube root of its share
    /// along z. The dtype stays. Labels are erased only if `fields` lists them.
    #[step(op = "erase", works_on = IMAGE_FIELDS)]
    struct Erase {
        /// The box's share of the area or the volume.
        area: RandomRange = takes::random_range(0.0, 1.0).or("[0.02, 0.33]"),
        /// Its length along y over that along x. The logarithm is drawn uniformly.
        ratio: RandomRange = takes::random_range(0.001, 1000.0).or("[0.3, 3.3]"),
        /// How often a box is drawn until one fits. If none does, nothing is erased.
        tries: usize = takes::count(1, 1000).or("10"),
        /// What the box is filled with, as for `pad`.
        value: Option<OutsideValue> = takes::outside_value().optional(),
        /// Fill images with noise: standard normal for floats, which suits a normalised image, and uniform for uint8.
        noise: bool = takes::flag().or("false"),
        probability: f64 = takes::probability(),
    }
}

impl Operation for Erase {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        if *self.noise && self.value.is_some() {
            return Err(planner.mistake(&self.value.span, "give `value` or `noise`, and not both"));
        }
        let fields = planner.values_of(step)?;
        let Some(NamedValue { name: first_name, value: first }) = fields.first() else { return Ok(()) };
        let sides = sides_of(first);
        let outside = Outside::new(planner, step, *self.value)?;
        let mut generator = planner.generator(step);
        let is_applied = planner.is_applied(step, *self.probability, &mut generator);
        let erased = if is_applied { self.draw_box(&sides, &mut generator) } else { None };

        planner.change(step, |planner, value| {
            if sides_of(value) != sides {
                return Err(format!("is {} but `{first_name}` is {}", value.describe(), first.describe()).into());
            }
            if sides.len() < 2 {
                return Err(format!("is {}, and a box needs two spatial axes", value.describe()).into());
            }
            let dtype = value.dtype();
            let takes_noise = *self.noise && value.meaning.role.is_interpolated();
            if takes_noise && dtype != DType::Uint8 && !dtype.is_float() {
                return Err(format!("is {dtype}, and noise is for uint8 or floats; normalise it first").into());
            }
            outside.check(value)?;
            let Some(erased) = erased.as_ref().filter(|_| !value.shape().contains(&0)) else { return Ok(()) };

            let (start, shape) = box_in(value, &sides, erased);
            value.geometry.check_size()?;
            let patch = if takes_noise {
                noise(dtype, &shape, &mut generator)
            } else {
                filled(dtype, &shape, outside.fill(planner, value)?)
            };
            planner.emitter.paste(value, &start, patch)
        })
    }

    fn works_on_images(&self) -> bool {
        true
    }
}

impl Erase {
    /// The indices to erase along each of `sides`, unless no box fits or the box is empty.
    fn draw_box(&self, sides: &[Side], generator: &mut ChaCha8Rng) -> Option<Vec<Range<usize>>> {
        let lens = (0..*self.tries).find_map(|_| self.draw_lengths(sides, generator))?;
        if lens.contains(&0) {
            return None;
        }
        let mut ranges = Vec::new();
        for (side, len) in sides.iter().zip(lens) {
            let start = index_below(side.len - len + 1, generator);
            ranges.push(start..start + len);
        }
        Some(ranges)
    }

    /// The box's length along each of `sides`, if that is less than the field's along the first two.
    fn draw_lengths(&self, sides: &[Side], generator: &mut ChaCha8Rng) -> Option<Vec<usize>> {
        let [across, down, ..] = sides else { return None };
        let mut share = self.area.draw(generator);
        let ratio = self.ratio.low * libm::pow(self.ratio.high / self.ratio.low, unit_uniform(generator));
        let mut depth = None;
        if let Some(deep) = sides.get(2) {
            let slices = libm::rint(deep.len as f64 * libm::cbrt(share)).max(1.0).min(deep.len as f64);
            // The plane makes up for the rounding, which is coarse in a thin volume.
            share *= deep.len as f64 / slices.max(1.0);
            depth = Some(slices as usize);
        }
        let area = share * across.len as f64 * down.len as f64;
        let width = libm::rint(libm::sqrt(area / ratio)) as usize;
        let height = libm::rint(libm::sqrt(area * ratio)) as usize;
        (width < across.len && height < down.len).then(|| [width, height].into_iter().chain(depth).collect())
    }
}

/// The start and the shape of a box along all of a value's axes. It is whole along those that are not spatial.
fn box_in(value: &Value, sides: &[Side], erased: &[Range<usize>]) -> (Vec<usize>, Vec<usize>) {
    let along_axes =
        value.geometry.axes.iter().map(|axis| match sides.iter().position(|side| side.letter == axis.letter) {
            Some(side) => (erased[side].start, erased[side].len()),
            None => (0, axis.len),
        });
    along_axes.unzip()
}

fn filled(dtype: DType, shape: &[usize], fill: f64) -> Tensor {
    let mut patch = Tensor::zeros(dtype, shape);
    let element = element_bytes(fill, dtype);
    if element != [0; 8] {
        for bytes in patch.bytes_mut().chunks_exact_mut(dtype.size_bytes()) {
            bytes.copy_from_slice(&element[..bytes.len()]);
        }
    }
    patch
}

/// Noise is drawn on the CPU, so that every device gets the same.
fn noise(dtype: DType, shape: &[usize], generator: &mut ChaCha8Rng) -> Tensor {
    if dtype == DType::Uint8 {
        let mut patch = Tensor::zeros(dtype, shape);
        generator.fill_bytes(patch.bytes_mut());
        return patch;
    }
    let mut patch = Tensor::zeros(DType::Float32, shape);
    fill_normal(generator, patch.values_mut());
    if dtype == DType::Float32 { patch } else { convert(&patch, dtype, &Fresh) }
}
