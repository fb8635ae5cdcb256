//! Steps that rotate: `quarter_turns`, which only rearranges elements, and `affine`, which resamples.
//!
//! Each step's `lower` computes nothing, but records the rotation in the geometry of the planner's values. A "shared
//! axis" is an index into [`SharedAxes`], the spatial axes that the step's fields have in common.

use rand_chacha::ChaCha8Rng;

use super::draws::index_below;
use super::outside::{Outside, VALUE};
use super::shared_axes::{Lengths, SharedAxes, make_float_if_interpolated};
use crate::declare::{Argument, AxisName, OutsideValue, RandomRange, SPATIAL_FIELDS, declare_step, takes};
use crate::plan::{Planner, Reach, Warp};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// Turns by a multiple of 90°, as `numpy.rot90` does. An image of rows and columns turns anticlockwise.
    #[step(op = "quarter_turns", works_on = SPATIAL_FIELDS)]
    struct QuarterTurns {
        /// If absent, 0, 1, 2 and 3 are equally likely.
        turns: Option<i64> = takes::integer(-3, 3).optional(),
        /// Two spatial axes. If absent, x and y in the field's order.
        plane: Option<Vec<AxisName>> = takes::axes().optional(),
        probability: f64 = takes::probability(),
    }
}

impl Operation for QuarterTurns {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        // `None` means that all of the step's fields are optional and absent, so there is nothing to do.
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MayDiffer)? else { return Ok(()) };
        let plane = plane_axes(planner, &shared, &self.plane)?;
        let mut generator = planner.generator(step);
        let is_applied = planner.is_applied(step, *self.probability, &mut generator);
        // This is drawn even if it goes unused. See `draws` for why the order of draws is fixed.
        let random_turns = index_below(4, &mut generator) as i64;
        let turns = if is_applied { self.turns.unwrap_or(random_turns).rem_euclid(4) } else { 0 };

        planner.change(step, |_, value| {
            // A quarter turn is a flip of one axis followed by a transposition.
            let positions = shared.positions_in(value);
            let [first, second] = plane.map(|axis| positions[axis]);
            let geometry = &mut value.geometry;
            for _ in 0..turns {
                geometry.reverse(second);
                geometry.axes.swap(first, second);
                // The swap moved the axes' letters too. Put them back, so that only the content has turned.
                geometry.axes[first].letter = shared.letters[plane[0]];
                geometry.axes[second].letter = shared.letters[plane[1]];
            }
            // Recorded even for zero turns, so that the check for misaligned outputs does not depend on the draw.
            geometry.moved_by.push(step.number);
            Ok(())
        })?;
        if self.turns.is_some() && *self.probability == 1.0 {
            planner.record_fixed_move(step);
        }
        Ok(())
    }

    fn has_few_outcomes(&self) -> bool {
        true
    }
}

declare_step! {
    /// Rotates and scales about the centre, true to the voxel spacing, and then shifts. The shape stays. Images are
    /// interpolated linearly and become float32.
    #[step(op = "affine", works_on = SPATIAL_FIELDS)]
    struct Affine {
        /// Degrees. An image of rows and columns turns anticlockwise.
        rotate: RandomRange = takes::random_range(-360.0, 360.0).or("0"),
        /// Above 1 enlarges.
        scale: RandomRange = takes::random_range(0.01, 100.0).or("1"),
        /// Degrees about each axis in turn, each drawn apart and composed as in nnU-Net. A plane has one angle.
        rotate_each: Option<RandomRange> = takes::random_range(-360.0, 360.0).optional(),
        /// A further scale, drawn for each axis.
        scale_each: Option<RandomRange> = takes::random_range(0.01, 100.0).optional(),
        /// Whether the scales that are drawn multiply coordinates, as nnU-Net's do. Above 1 then shrinks.
        inverse_scale: bool = takes::flag().or("false"),
        /// Voxels, drawn for each axis.
        shift: RandomRange = takes::random_range(-10_000.0, 10_000.0).or("0"),
        /// Two spatial axes, which alone are changed. If absent, a volume turns about a random axis.
        plane: Option<Vec<AxisName>> = takes::axes().optional(),
        value: Option<OutsideValue> = VALUE,
        probability: f64 = takes::probability(),
    }
}

impl Operation for Affine {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MustAgree)? else { return Ok(()) };
        let plane = self.changed_plane(planner, &shared)?;
        let mut generator = planner.generator(step);
        let is_applied = planner.is_applied(step, *self.probability, &mut generator);
        let warp = self.draw_warp(&shared, plane, &mut generator);
        let outside = Outside::new(planner, step, *self.value)?;
        if is_applied {
            outside.prepare_move(planner, step, Some(Reach::Warp))?;
        }
        planner.change(step, |planner, value| {
            if is_applied {
                shared.warp(planner, value, &warp, outside)?;
            }
            value.geometry.moved_by.push(step.number);
            make_float_if_interpolated(planner, value)
        })?;
        if self.is_fixed(plane) {
            planner.record_fixed_move(step);
        }
        Ok(())
    }
}

impl Affine {
    /// Whether every draw gives the same transform of this plane, or of a volume if there is none.
    fn is_fixed(&self, plane: Option<[usize; 2]>) -> bool {
        let ranges = [Some(*self.rotate), Some(*self.scale), Some(*self.shift), *self.rotate_each, *self.scale_each];
        let has_random_axis = plane.is_none() && self.rotate.low != 0.0;
        *self.probability == 1.0 && !has_random_axis && ranges.into_iter().flatten().all(RandomRange::is_fixed)
    }

    /// The two shared axes to which the transform is confined. It is `None` if it applies to all three axes of a
    /// volume.
    fn changed_plane(&self, planner: &Planner, shared: &SharedAxes) -> Result<Option<[usize; 2]>> {
        if self.plane.is_some() || shared.rank() < 3 {
            return plane_axes(planner, shared, &self.plane).map(Some);
        }
        // A volume with exactly two axes longer than 1 is a single slice, and is treated as that plane.
        let long_axes: Vec<usize> = (0..shared.rank()).filter(|&axis| shared.shape[axis] > 1).collect();
        Ok(if let [first, second] = long_axes[..] { Some([first, second]) } else { None })
    }

    /// Draws the rotation, the scale and the shift. It makes the same draws whatever `plane` is.
    fn draw_warp(&self, shared: &SharedAxes, plane: Option<[usize; 2]>, generator: &mut ChaCha8Rng) -> Warp {
        let degrees = self.rotate.draw(generator);
        let scale = self.draw_scale(*self.scale, generator);
        let mut offset: [f64; 3] = std::array::from_fn(|_| self.shift.draw(generator));
        let random_axis = shared.draw_rotation_axis(generator);
        let rotation_axis = plane.map_or(random_axis, normal_of);

        // The matrix maps indices of the result to indices of the source, so it is the inverse of the rotation and the
        // scale.
        let mut matrix = shared.rotation(-degrees, rotation_axis);
        for (axis, row) in matrix.iter_mut().enumerate() {
            if plane.is_some_and(|plane| !plane.contains(&axis)) {
                offset[axis] = 0.0;
                continue;
            }
            for entry in row {
                *entry /= scale;
            }
        }
        if let Some(range) = *self.rotate_each {
            matrix = product(&matrix, &draw_rotation_about_each(range, shared, plane, generator));
        }
        if let Some(range) = *self.scale_each {
            for axis in (0..shared.rank()).filter(|axis| plane.is_none_or(|plane| plane.contains(axis))) {
                let scale = self.draw_scale(range, generator);
                for row in &mut matrix {
                    row[axis] /= scale;
                }
            }
        }
        let centre = shared.shape.iter().map(|&len| (len - 1) as f64 / 2.0).collect();
        Warp { matrix, centre, offset }
    }

    /// Draws how many times larger the content becomes.
    fn draw_scale(&self, range: RandomRange, generator: &mut ChaCha8Rng) -> f64 {
        let drawn = range.draw(generator);
        if *self.inverse_scale { drawn.recip() } else { drawn }
    }
}

/// Draws an angle for each axis of a volume, or one for a plane. The matrix maps indices of the result to indices of the
/// source, which it turns about the first axis first.
fn draw_rotation_about_each(
    degrees: RandomRange,
    shared: &SharedAxes,
    plane: Option<[usize; 2]>,
    generator: &mut ChaCha8Rng,
) -> Vec<Vec<f64>> {
    let mut rotation_about = |axis: [f64; 3]| shared.rotation(-degrees.draw(generator), axis);
    if let Some(plane) = plane {
        return rotation_about(normal_of(plane));
    }
    let first = rotation_about([1.0, 0.0, 0.0]);
    let second = rotation_about([0.0, 1.0, 0.0]);
    let third = rotation_about([0.0, 0.0, 1.0]);
    product(&third, &product(&second, &first))
}

/// The product of two square matrices.
fn product(left: &[Vec<f64>], right: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let entry = |row: &[f64], column: usize| row.iter().zip(right).map(|(x, other)| x * other[column]).sum::<f64>();
    left.iter().map(|row| (0..right.len()).map(|column| entry(row, column)).collect()).collect()
}

/// The unit vector about which a rotation takes the first axis of a plane towards its second. It is ±1 along the third
/// axis, by the right-hand rule, and 0 along the plane's axes.
fn normal_of(plane: [usize; 2]) -> [f64; 3] {
    let [first, second] = plane;
    let sign = if second == (first + 1) % 3 { 1.0 } else { -1.0 };
    std::array::from_fn(|axis| {
        let is_normal_axis = !plane.contains(&axis);
        f64::from(is_normal_axis) * sign
    })
}

/// The two shared axes that `plane` names. If it is absent, they are both axes of a 2D field, or x and y of a volume.
fn plane_axes(planner: &Planner, shared: &SharedAxes, plane: &Argument<Option<Vec<AxisName>>>) -> Result<[usize; 2]> {
    let axes = match plane.given() {
        Some(names) => shared.named(planner, &names)?,
        None => (0..shared.rank()).filter(|&axis| shared.rank() == 2 || shared.letters[axis] != 'z').collect(),
    };
    axes.try_into().map_err(|_| planner.misfit(&plane.span, "a plane is two spatial axes, such as \"yx\""))
}
