//! The step `elastic`, which bends fields by a smooth random displacement.

use std::sync::Arc;

use patchlens_compute::unit_uniform;
use rand_chacha::ChaCha8Rng;

use super::outside::{Outside, VALUE};
use super::shared_axes::{Lengths, SharedAxes, make_float_if_interpolated, prepare_to_sample};
use crate::declare::{OutsideValue, SPATIAL_FIELDS, declare_step, takes};
use crate::plan::{ControlGrid, Planner, Reach};
use crate::step::Operation;
use crate::{Result, Step};

/// The default of the largest displacement, as a share of the distance between control points. Up to this, a cubic
/// B-spline cannot fold the field over itself.
const DEFAULT_DISPLACEMENT_SHARE: f64 = 0.4;

declare_step! {
    /// Bends the fields by a cubic B-spline through randomly moved control points, as TorchIO's
    /// `RandomElasticDeformation` does with no locked border. The shape stays. Images are interpolated linearly, once
    /// for this and the warps next to it, and become float32. The result has no `affine`.
    #[step(op = "elastic", works_on = SPATIAL_FIELDS)]
    struct Elastic {
        /// Along each axis, counting one beyond each end. Fewer give a smoother bend.
        control_points: usize = takes::count(4, 32).or("7"),
        /// The most voxels by which a control point moves, for each spatial axis or for all. If absent, 0.4 of the
        /// distance between control points, which never folds the field.
        displacement: Option<Vec<f64>> = takes::numbers(0.0, 1000.0).optional(),
        value: Option<OutsideValue> = VALUE,
        probability: f64 = takes::probability(),
    }
}

impl Operation for Elastic {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MustAgree)? else { return Ok(()) };
        let limits = self.largest_displacements(planner, &shared)?;
        let mut generator = planner.generator(step);
        let is_applied = planner.is_applied(step, *self.probability, &mut generator);
        let displacements = is_applied.then(|| self.draw_displacements(&limits, &mut generator));
        let outside = Outside::new(planner, step, *self.value)?;
        if is_applied {
            outside.prepare_move(planner, step, Some(Reach::Deformation))?;
        }
        planner.change(step, |planner, value| {
            if let Some(displacements) = displacements.clone() {
                prepare_to_sample(planner, value, outside, Reach::Deformation)?;
                let axes = shared.positions_in(value);
                let grid = ControlGrid { axes, points: *self.control_points, displacements };
                planner.emitter.deform(value, Arc::new(grid));
            }
            // These are recorded for every draw, so that what later steps and outputs accept does not depend on it.
            value.geometry.moved_by.push(step.number);
            value.geometry.placement.lose("is bent by `elastic`");
            make_float_if_interpolated(planner, value)
        })
    }
}

impl Elastic {
    /// The most voxels by which a control point moves along each shared axis. Nothing moves out of a single slice.
    fn largest_displacements(&self, planner: &Planner, shared: &SharedAxes) -> Result<Vec<f64>> {
        let given = self.displacement.given().map(|given| shared.per_axis(planner, &given)).transpose()?;
        let span_count = ControlGrid::span_count(*self.control_points) as f64;
        let along = |(axis, &len): (usize, &usize)| match &given {
            Some(given) if len > 1 => given[axis],
            _ => DEFAULT_DISPLACEMENT_SHARE * (len - 1) as f64 / span_count,
        };
        Ok(shared.shape.iter().enumerate().map(along).collect())
    }

    /// Draws the displacement of each control point, uniformly within the `limits` along each axis.
    fn draw_displacements(&self, limits: &[f64], generator: &mut ChaCha8Rng) -> Vec<[f64; 3]> {
        let mut displacements = vec![[0.0; 3]; self.control_points.pow(limits.len() as u32)];
        for displacement in &mut displacements {
            for (component, limit) in displacement.iter_mut().zip(limits) {
                *component = (2.0 * unit_uniform(generator) - 1.0) * limit;
            }
        }
        displacements
    }
}
