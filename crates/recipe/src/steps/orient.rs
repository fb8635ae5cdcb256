//! The step `orient`, which flips and reorders the spatial axes so that they run in given anatomical directions.

use patchlens_world::{Direction, Orientation, WorldKind};

use super::shared_axes::{Lengths, SharedAxes};
use crate::declare::{SPATIAL_FIELDS, declare_step, takes};
use crate::plan::{Planner, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// Flips and reorders the spatial axes by the affine, as MONAI's `Orientation` does, and names them x,
    /// y and z in their new order. Nothing is resampled, so an oblique scan gets its nearest orientation. A plane follows
    /// the two letters that lie in it. A field without an anatomical affine is an error.
    #[step(op = "orient", works_on = SPATIAL_FIELDS)]
    struct Orient {
        /// Where each axis runs to: right or left, anterior or posterior, superior or inferior.
        to: Orientation = takes::orientation().or("\"RAS\""),
    }
}

impl Operation for Orient {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MayDiffer)? else { return Ok(()) };
        let first = planner.values_of(step)?.remove(0);
        let first_directions =
            directions_of(&first.value).map_err(|error| planner.blame(&step.span, &first.name, error))?;

        planner.change(step, |_, value| {
            // Fields on one grid turn together, so that they line up as they did before.
            if value.geometry.placement.is_in_another_scan_than(&first.value.geometry.placement) {
                reorient(value, &value.geometry.spatial_axes(), directions_of(value)?, *self.to);
            } else {
                reorient(value, &shared.positions_in(value), first_directions, *self.to);
            }
            value.geometry.moved_by.push(step.number);
            Ok(())
        })?;
        planner.record_fixed_move(step);
        Ok(())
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

/// Gives a value's spatial axes the directions and the order of `target`. They are at `positions`, and now run in
/// `directions`.
fn reorient(value: &mut Value, positions: &[usize], directions: [Direction; 3], target: Orientation) {
    let geometry = &mut value.geometry;
    let mut axes = Vec::with_capacity(positions.len());
    for wanted in target.directions() {
        let mut candidates = positions.iter().zip(directions);
        // A plane has no axis along one of the three directions.
        let Some((&position, direction)) = candidates.find(|(_, own)| own.world_axis() == wanted.world_axis()) else {
            continue;
        };
        if direction != wanted {
            geometry.reverse(position);
        }
        axes.push(geometry.axes[position].clone());
    }
    let mut letters: Vec<char> = axes.iter().map(|axis| axis.letter).collect();
    letters.sort_unstable();
    for ((position, axis), letter) in geometry.spatial_axes().into_iter().zip(axes).zip(letters) {
        geometry.axes[position] = axis;
        geometry.axes[position].letter = letter;
    }
}
