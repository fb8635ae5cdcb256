//! The step `each_slice`, which makes an example of every slice of a volume.

use patchlens_compute::Tensor;
use patchlens_dataset::Geometry;
use patchlens_dataset::document::Span;

use crate::declare::{AxisName, SPATIAL_FIELDS, declare_step, takes};
use crate::plan::{NamedValue, Planner, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// Makes an example of each index along an axis, and drops the axis. Only that slice is read. Adds the output
    /// `slice_index` (int64). A sample's slices share the draws of the steps before this one, as the patches of a grid do.
    #[step(op = "each_slice", works_on = SPATIAL_FIELDS)]
    struct EachSlice {
        /// An axis of the first field, and its last spatial one if absent. If it is not spatial, as `t` is not, a field
        /// that lacks it stays whole.
        axis: Option<AxisName> = takes::axis().optional(),
    }
}

impl Operation for EachSlice {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(NamedValue { name, value: first }) = planner.values_of(step)?.into_iter().next() else {
            return Ok(());
        };
        let axis = self.axis_of(&first).map_err(|error| planner.blame(&self.axis.span, &name, error))?;
        let letter = first.geometry.axes[axis].letter;
        let len = first.geometry.len_of(axis);
        let index = planner.next_grid_position(len as u64);

        planner.change(step, |_, value| {
            let geometry = &mut value.geometry;
            match geometry.axis(letter) {
                Some(axis) if geometry.len_of(axis) == len => geometry.select(axis, index as usize),
                None if !Geometry::is_space(letter) => {}
                _ => {
                    let shape = geometry.describe();
                    return Err(format!("is {shape}, but `{name}` has {len} slices along {letter}").into());
                }
            }
            if Geometry::is_space(letter) {
                geometry.moved_by.push(step.number);
            }
            Ok(())
        })?;
        planner.store_constant("slice_index", Tensor::from_values(&[], &[index as i64]));
        Ok(())
    }

    fn patch_grid(&self) -> Option<&Span> {
        Some(&self.axis.span)
    }

    fn cuts(&self) -> bool {
        true
    }
}

impl EachSlice {
    /// The position of the axis in the first field, which is not empty along it.
    fn axis_of(&self, first: &Value) -> ValueResult<usize> {
        let geometry = &first.geometry;
        let axis = match *self.axis {
            Some(name) => geometry.named_axis(name)?,
            None => geometry.spatial_axes().pop().ok_or("has no spatial axis; name one with `axis`")?,
        };
        if geometry.len_of(axis) == 0 {
            return Err(format!("has no slices: it is {}", geometry.describe()).into());
        }
        Ok(axis)
    }
}
