//! The steps `blur` and `low_resolution`, which take detail out of an image and keep its grid.
//!
//! Each is a lazy resampling pass along each spatial axis, so a later crop still reads only what it needs.

use patchlens_compute::{DType, Filter, Taps};

use super::augmentation::{Augmentation, EACH, EACH_PROBABILITY};
use super::nearest_exact::{nearest_exact_indices, shrunk_len};
use super::shared_axes::{Lengths, SharedAxes};
use crate::declare::{AxisName, FIELDS, RandomRange, declare_step, takes};
use crate::plan::{AxisPass, NamedValue, Planner, Resampler, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

/// A Gaussian is cut off this many standard deviations from its centre, as SciPy's is.
const TRUNCATION: f64 = 4.0;

/// The most weights in the pass along one axis, which keeps those of each of its elements.
const MAX_WEIGHTS: usize = 1 << 24;

declare_step! {
    /// A Gaussian blur along the spatial axes, as `scipy.ndimage.gaussian_filter` has it: cut off at 4 sigma, and
    /// reflected at the edges. A uint8 image with no invalid value stays so, rounded after each axis; `cast` it first
    /// to keep the fractions. Any other becomes float32.
    #[step(op = "blur", works_on = FIELDS)]
    struct Blur {
        /// The standard deviation, in voxels. Below 0.125 nothing changes.
        sigma: RandomRange = takes::random_range(0.0, 100.0),
        /// Whether `sigma` is drawn apart for each axis.
        each_axis: bool = takes::flag().or("false"),
        each: Option<AxisName> = EACH,
        each_probability: f64 = EACH_PROBABILITY,
        probability: f64 = takes::probability(),
    }
}

impl Operation for Blur {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = blendable_axes(planner, step, 2 * radius_of(self.sigma.high) + 1)? else { return Ok(()) };
        let augmentation = Augmentation::new(planner, step, *self.probability).each(*self.each, *self.each_probability);
        augmentation.keeping_bytes().apply(planner, step, |planner, value, generator| {
            let mut sigmas = vec![self.sigma.draw(generator); shared.rank()];
            if *self.each_axis {
                sigmas[1..].fill_with(|| self.sigma.draw(generator));
            }
            planner.emitter.invalid_to_nan(value)?;
            let keeps_bytes = value.dtype() == DType::Uint8;
            let mut passes = Vec::new();
            for (axis, sigma) in shared.positions_in(value).into_iter().zip(sigmas) {
                let len = value.geometry.len_of(axis);
                if len > 1 && radius_of(sigma) > 0 {
                    let taps = reflected_taps(&gaussian(sigma), len);
                    passes.push(AxisPass { axis, resampler: Resampler::Blend { taps, keeps_bytes } });
                }
            }
            planner.emitter.resample(value, passes);
            Ok(())
        })
    }

    fn has_few_outcomes(&self) -> bool {
        self.sigma.is_fixed() && *self.each_probability == 1.0
    }
}

/// How many elements a Gaussian reaches on each side of its centre.
fn radius_of(sigma: f64) -> usize {
    (TRUNCATION * sigma + 0.5) as usize
}

/// The weights of a Gaussian, which add up to 1.
fn gaussian(sigma: f64) -> Vec<f64> {
    let radius = radius_of(sigma);
    let height = |tap: usize| {
        let distance = (tap as f64 - radius as f64) / sigma;
        libm::exp(-0.5 * distance * distance)
    };
    let heights: Vec<f64> = (0..=2 * radius).map(height).collect();
    let sum: f64 = heights.iter().sum();
    heights.iter().map(|height| height / sum).collect()
}

/// The taps that centre `kernel` on each element of an axis. A weight that falls outside is added to its mirror image,
/// which for a kernel that is longer than the axis may take several reflections.
fn reflected_taps(kernel: &[f64], len: usize) -> Vec<Taps> {
    let radius = kernel.len() / 2;
    let period = 2 * len as i64;
    let taps_at = |centre: usize| {
        let first = centre.saturating_sub(radius);
        let end = len.min(centre + radius + 1);
        if end - first == kernel.len() {
            return Taps { first, weights: kernel.to_vec() };
        }
        let mut weights = vec![0.0; end - first];
        for (position, weight) in (centre as i64 - radius as i64..).zip(kernel) {
            let phase = position.rem_euclid(period);
            let index = phase.min(period - 1 - phase) as usize;
            weights[index - first] += weight;
        }
        Taps { first, weights }
    };
    (0..len).map(taps_at).collect()
}

declare_step! {
    /// Shrinks an image by taking the nearest voxels, and enlarges it again linearly, as nnU-Net's
    /// `SimulateLowResolutionTransform` does. It becomes float32.
    #[step(op = "low_resolution", works_on = FIELDS)]
    struct LowResolution {
        /// A length shrinks to round(length × scale), and at least 1. One draw serves all the axes.
        scale: RandomRange = takes::random_range(0.01, 1.0).or("[0.5, 1]"),
        /// The spatial axes that shrink. If absent, all.
        axes: Option<Vec<AxisName>> = takes::axes().optional(),
        each: Option<AxisName> = EACH,
        each_probability: f64 = EACH_PROBABILITY,
        probability: f64 = takes::probability(),
    }
}

impl Operation for LowResolution {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        // An output's taps run from one kept voxel to the next, which rounding may put half as far again.
        let widest_span = (1.5 / self.scale.low) as usize + 2;
        let Some(shared) = blendable_axes(planner, step, widest_span)? else { return Ok(()) };
        let axes = match self.axes.given() {
            Some(axes) => shared.named(planner, &axes)?,
            None => (0..shared.rank()).collect(),
        };
        let augmentation = Augmentation::new(planner, step, *self.probability).each(*self.each, *self.each_probability);
        augmentation.apply(planner, step, |planner, value, generator| {
            // nnU-Net holds the scale as float32, which decides how a length that ends in a half is rounded.
            let scale = f64::from(self.scale.draw(generator) as f32);
            let positions = shared.positions_in(value);
            lower_resolution(planner, value, axes.iter().map(|&axis| positions[axis]), scale)
        })
    }

    fn has_few_outcomes(&self) -> bool {
        self.scale.is_fixed() && *self.each_probability == 1.0
    }
}

fn lower_resolution(
    planner: &mut Planner,
    value: &mut Value,
    axes: impl Iterator<Item = usize>,
    scale: f64,
) -> ValueResult<()> {
    planner.emitter.invalid_to_nan(value)?;
    let mut passes = Vec::new();
    for axis in axes {
        let len = value.geometry.len_of(axis);
        let low_len = shrunk_len(len, scale);
        if low_len < len {
            let taps = round_trip_taps(len, low_len);
            passes.push(AxisPass { axis, resampler: Resampler::Blend { taps, keeps_bytes: false } });
        }
    }
    planner.emitter.resample(value, passes);
    Ok(())
}

/// The taps that shrink an axis to `low_len` and enlarge it again. They are those of the enlargement, moved to the
/// elements that the shrinking keeps.
fn round_trip_taps(len: usize, low_len: usize) -> Vec<Taps> {
    let kept: Vec<usize> = nearest_exact_indices(len, low_len).collect();
    let taps_at = |index: usize| {
        let enlarging = Filter::Linear.taps(low_len, low_len as f64 / len as f64, index, false);
        let sources = &kept[enlarging.first..][..enlarging.weights.len()];
        let first = sources[0];
        let mut weights = vec![0.0; sources[sources.len() - 1] + 1 - first];
        for (source, weight) in sources.iter().zip(enlarging.weights) {
            weights[source - first] += weight;
        }
        Taps { first, weights }
    };
    (0..len).map(taps_at).collect()
}

/// The spatial axes of a step's fields, if each field may be blended in spans of up to `widest_span` elements. This does
/// not depend on the draw, so a recipe that cannot work fails at its first example.
fn blendable_axes(planner: &mut Planner, step: &Step, widest_span: usize) -> Result<Option<SharedAxes>> {
    let op = step.declaration.op;
    for NamedValue { name, value } in planner.values_of(step)? {
        let role = value.meaning.role;
        if !role.is_interpolated() {
            let cause = format!("`{name}` is {}, which `{op}` would make meaningless", role.name());
            return Err(planner.misfit(step.fields_span(), cause));
        }
        let lens = value.geometry.spatial_axes().into_iter().map(|axis| value.geometry.len_of(axis));
        let longest = lens.max().unwrap_or(0);
        if longest.saturating_mul(widest_span.min(longest)) > MAX_WEIGHTS {
            let cause =
                format!("`{name}` is {}, which is too long for so wide a `{op}`; crop it first", value.describe());
            return Err(planner.misfit(step.fields_span(), cause));
        }
    }
    SharedAxes::of(planner, step, Lengths::MayDiffer)
}
