//! The step `resized_crop`, which cuts a box of random size and proportions, and resizes it.

use patchlens_compute::unit_uniform;
use rand_chacha::ChaCha8Rng;

use super::draws::index_below;
use super::resize::{FILTER, FilterName, ResizeMethod};
use super::shared_axes::{Lengths, SharedAxes};
use crate::declare::{RandomRange, SPATIAL_FIELDS, declare_step, takes};
use crate::plan::Planner;
use crate::step::Operation;
use crate::{Result, Step};

/// How many boxes are drawn in search of one that fits.
const TRIES: usize = 10;

declare_step! {
    /// Cuts a random box and resizes it as `resize` does, like torchvision's `RandomResizedCrop`. If none of ten boxes
    /// fits, it takes the largest centred one whose proportions are within `ratio`. Only the box is read.
    #[step(op = "resized_crop", works_on = SPATIAL_FIELDS)]
    struct ResizedCrop {
        /// The new size.
        shape: Vec<usize> = takes::shape(),
        /// The box's share of the area, or of the volume. It is torchvision's `scale`.
        area: RandomRange = takes::random_range(0.0001, 1.0).or("[0.08, 1]"),
        /// The box's width over its height, drawn uniformly in its logarithm. In a volume each side counts as its share
        /// of the volume's own, so that 1 keeps the proportions, and x over y and x over z are drawn apart.
        ratio: RandomRange = takes::random_range(0.01, 100.0).or("[0.75, 1.3333333333333333]"),
        filter: FilterName = FILTER,
    }
}

/// A box along the shared axes.
struct CropBox {
    origin: Vec<i64>,
    shape: Vec<usize>,
}

impl Operation for ResizedCrop {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MustAgree)? else { return Ok(()) };
        let shape = shared.per_axis(planner, &self.shape)?;
        let crop = self.draw_box(&shared, &mut planner.generator(step));
        let method = ResizeMethod::like_pillow(*self.filter);
        planner.change(step, |planner, value| {
            value.geometry.moved_by.push(step.number);
            shared.narrow(value, &crop.origin, &crop.shape);
            method.resize(planner, value, &shared, &shape)
        })
    }

    fn cuts(&self) -> bool {
        true
    }
}

impl ResizedCrop {
    fn draw_box(&self, shared: &SharedAxes, generator: &mut ChaCha8Rng) -> CropBox {
        let axes = axes_to_cut(shared);
        let lens: Vec<f64> = axes.iter().map(|&axis| shared.shape[axis] as f64).collect();
        let fits = |sides: &Vec<f64>| sides.iter().zip(&lens).all(|(side, len)| (1.0..=*len).contains(side));
        let drawn_sides = (0..TRIES).map(|_| self.draw_sides(&lens, generator)).find(fits);
        let is_drawn = drawn_sides.is_some();
        let sides = drawn_sides.unwrap_or_else(|| self.largest_sides(&lens));

        let mut crop = CropBox { origin: vec![0; shared.rank()], shape: shared.shape.clone() };
        for (axis, side) in axes.into_iter().zip(sides) {
            crop.shape[axis] = (side as usize).clamp(1, shared.shape[axis]);
            let spare = shared.shape[axis] - crop.shape[axis];
            crop.origin[axis] = if is_drawn { index_below(spare + 1, generator) } else { spare / 2 } as i64;
        }
        crop
    }

    /// Draws the whole-number sides of a box, which may not fit in `lens`. Both lists start with the width.
    fn draw_sides(&self, lens: &[f64], generator: &mut ChaCha8Rng) -> Vec<f64> {
        let share = self.area.draw(generator);
        if let &[width, height] = lens {
            let area = width * height * share;
            let ratio = self.draw_ratio(generator);
            return vec![libm::rint(libm::sqrt(area * ratio)), libm::rint(libm::sqrt(area / ratio))];
        }
        // These are the width's share over each side's share, starting with its own.
        let ratios: Vec<f64> =
            (0..lens.len()).map(|side| if side == 0 { 1.0 } else { self.draw_ratio(generator) }).collect();
        let width_share = libm::pow(share * ratios.iter().product::<f64>(), 1.0 / lens.len() as f64);
        lens.iter().zip(ratios).map(|(len, ratio)| libm::rint(len * width_share / ratio)).collect()
    }

    fn draw_ratio(&self, generator: &mut ChaCha8Rng) -> f64 {
        let RandomRange { low, high } = *self.ratio;
        low * libm::pow(high / low, unit_uniform(generator))
    }

    /// The sides of the largest box within `lens` whose proportions are allowed.
    fn largest_sides(&self, lens: &[f64]) -> Vec<f64> {
        let RandomRange { low, high } = *self.ratio;
        if let &[width, height] = lens {
            return vec![width.min(libm::rint(height * high)), height.min(libm::rint(width / low))];
        }
        let side_of = |(side, len): (usize, &f64)| if side == 0 { len * high.min(1.0) } else { len / low.max(1.0) };
        lens.iter().enumerate().map(side_of).map(libm::rint).collect()
    }
}

/// The shared axes along which the box is drawn, in the order x, y, z. A volume of one slice counts as a plane.
fn axes_to_cut(shared: &SharedAxes) -> Vec<usize> {
    let mut axes: Vec<usize> = (0..shared.rank()).collect();
    axes.sort_by_key(|&axis| shared.letters[axis]);
    if axes.len() == 3
        && let Some(flat) = axes.iter().rposition(|&axis| shared.shape[axis] == 1)
    {
        axes.remove(flat);
    }
    axes
}
