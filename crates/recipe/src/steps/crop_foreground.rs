//! The step `crop_foreground`, which cuts away the background around what a field shows.

use std::ops::Range;

use super::outside::{Outside, VALUE};
use super::shared_axes::{Lengths, SharedAxes};
use crate::declare::{OutsideValue, SPATIAL_FIELDS, declare_step, takes};
use crate::plan::{NamedValue, Planner, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// Cuts the smallest box that holds every value of `source` above a level, in any channel, as MONAI's
    /// `CropForeground` does. NaN and invalid values are background. If there is no foreground, all is kept, with a
    /// warning.
    #[step(op = "crop_foreground", works_on = SPATIAL_FIELDS)]
    struct CropForeground {
        /// The field to look at, as it is at this step. If absent, the first.
        source: Option<String> = takes::field().optional(),
        /// The greatest value that is background.
        above: f64 = takes::number(f64::NEG_INFINITY, f64::INFINITY).or("0"),
        /// The voxels to keep on each side of the box.
        margin: Vec<usize> = takes::margins().or("0"),
        /// Allow the margin to reach outside the field. Otherwise it stops at the edge.
        pad: bool = takes::flag().or("false"),
        value: Option<OutsideValue> = VALUE,
    }
}

impl Operation for CropForeground {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MustAgree)? else { return Ok(()) };
        let margins = shared.per_axis(planner, &self.margin)?;
        let outside = Outside::new(planner, step, *self.value)?;
        let Some(source) = self.source(planner, &shared)? else { return Ok(()) };
        let foreground = self.foreground(planner, &shared, &source);
        let foreground = foreground.map_err(|error| planner.blame(&self.source.span, &source.name, error))?;
        // A sample's examples are counted once, on its first draw.
        if source.value.is_drawn && planner.has_grid_after(step) {
            let warning = format!(
                "the box of `{}` follows a random step, so the grid, whose number of patches is fixed, may miss or \
                 repeat some; put `crop_foreground` before the random steps",
                source.name
            );
            planner.records.warnings.push(warning.into());
        }

        let mut origin = vec![0; shared.rank()];
        let mut shape = shared.shape.clone();
        if let Some(ranges) = foreground {
            for (axis, range) in ranges.into_iter().enumerate() {
                let mut start = range.start as i64 - margins[axis] as i64;
                let mut end = range.end as i64 + margins[axis] as i64;
                if !*self.pad {
                    start = start.max(0);
                    end = end.min(shared.shape[axis] as i64);
                }
                origin[axis] = start;
                shape[axis] = (end - start) as usize;
            }
        } else {
            let warning =
                format!("`{}` has no value above {}, so `crop_foreground` cuts nothing away", source.name, *self.above);
            planner.records.warnings.push(warning.into());
        }
        outside.prepare_move(planner, step, shared.reach_of_cut(&origin, &shape))?;
        planner.change(step, |planner, value| {
            value.geometry.moved_by.push(step.number);
            shared.cut(planner, value, &origin, &shape, outside)
        })?;
        planner.record_fixed_move(step);
        Ok(())
    }
}

impl CropForeground {
    /// The field whose foreground is kept. It is `None` if that field is optional and absent.
    fn source(&self, planner: &mut Planner, shared: &SharedAxes) -> Result<Option<NamedValue>> {
        let name = self.source.as_ref().unwrap_or(&shared.first_field);
        let value = planner.require(name, &self.source.span)?;
        Ok(value.map(|value| NamedValue { name: name.clone(), value: value.clone() }))
    }

    /// The foreground's range along each shared axis, if there is any foreground.
    fn foreground(
        &self,
        planner: &mut Planner,
        shared: &SharedAxes,
        source: &NamedValue,
    ) -> ValueResult<Option<Vec<Range<usize>>>> {
        let mut source = source.value.clone();
        if !shared.fits(&source, Lengths::MustAgree) {
            return Err(format!("is {}, so its box does not fit `{}`", source.describe(), shared.first_field).into());
        }
        if source.is_labels() {
            source.drop_background();
        }
        let ranges = planner.emitter.foreground_box(&source, *self.above)?;
        Ok(ranges.map(|ranges| shared.positions_in(&source).into_iter().map(|axis| ranges[axis].clone()).collect()))
    }
}
