//! The step `orient`, which flips and reorders the spatial axes so that they run in given anatomical directions.

use patchlens_world::{Direction, Orientation, WorldKind};

use super::shared_axes::{Lengths, SharedAxes};
use crate::declare::{SPATIAL_FIELDS, declare_step, takes};
use crate::plan::{Planner, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// Flips and reorders the spatial axes by the first field's affine, as MONAI's `Orientation` does, and names them x,
    /// y and z in their new order. Nothing is resampled, so an oblique scan gets its nearest orientation. A plane follows
    /// the two letters that lie in it. A field without an anatomical affine is an error.
    #[step(op = "orient", works_on = SPATIAL_FIELDS)]
    struct Orient {
        /// Where each axis runs to: right or left, anterior or posterior, superior or inferior.
        to: Orientation = takes::orientation().or("\"RAS\""),
    }
}

/// Where one of the new spatial axes comes from.
struct NewAxis {
    /// An index into the shared axes.
    old_axis: usize,
    is_flipped: bool,
}

impl Operation for Orient {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MayDiffer)? else { return Ok(()) };
        let first = planner.values_of(step)?.remove(0);
        let old_directions =
            directions_of(&first.value).map_err(|error| planner.blame(&step.span, &first.name, error))?;
        let new_axes = new_axes(&old_directions[..shared.rank()], *self.to);
        let mut letters = shared.letters.clone();
        letters.sort_unstable();

        planner.change(step, |_, value| {
            let positions = shared.positions_in(value);
            let geometry = &mut value.geometry;
            let mut axes = Vec::with_capacity(new_axes.len());
            for &NewAxis { old_axis, is_flipped } in &new_axes {
                if is_flipped {
                    geometry.reverse(positions[old_axis]);
                }
                axes.push(geometry.axes[positions[old_axis]].clone());
            }
            for ((position, axis), &letter) in geometry.spatial_axes().into_iter().zip(axes).zip(&letters) {
                geometry.axes[position] = axis;
                geometry.axes[position].letter = letter;
            }
            geometry.moved_by.push(step.number);
            Ok(())
        })
    }
}

/// The direction in which each of a value's spatial axes runs, followed by those of any that it lacks.
fn directions_of(value: &Value) -> ValueResult<[Direction; 3]> {
    let world = value.geometry.world()?;
    if world.kind != WorldKind::Anatomical {
        return Err("has no affine that says which way the patient lay; use `flip` and `transpose` instead".into());
    }
    let orientation = world.orientation().ok_or("has an affine whose axes lie in one plane, and so no orientation")?;
    Ok(orientation.directions())
}

/// The axes that run in the directions of `target`, in its order. A direction that has no axis is left out.
fn new_axes(old_directions: &[Direction], target: Orientation) -> Vec<NewAxis> {
    let axis_along = |direction: Direction| {
        let old_axis = old_directions.iter().position(|old| old.world_axis() == direction.world_axis())?;
        Some(NewAxis { old_axis, is_flipped: old_directions[old_axis] != direction })
    };
    target.directions().into_iter().filter_map(axis_along).collect()
}
