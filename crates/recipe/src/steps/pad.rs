//! The step `pad`, which lengthens the spatial axes with a constant or with copies of the field's own elements.

use super::outside::Outside;
use super::shared_axes::{Lengths, SharedAxes};
use crate::declare::{OutsideValue, SPATIAL_FIELDS, choices, declare_step, takes};
use crate::plan::{AxisPass, Planner, check_size};
use crate::step::Operation;
use crate::{Result, Step};

choices! {
    enum PadSide {
        Both = "both",
        End = "end",
    }
}

choices! {
    enum PadMode {
        Constant = "constant",
        Edge = "edge",
        Reflect = "reflect",
    }
}

declare_step! {
    /// Lengthens the spatial axes, as `numpy.pad` does. An odd element goes at the end.
    #[step(op = "pad", works_on = SPATIAL_FIELDS, one_of = [shape, multiple, margin])]
    struct Pad {
        /// The least size. A longer axis stays as it is.
        shape: Option<Vec<usize>> = takes::shape().optional(),
        /// What each length must be a multiple of.
        multiple: Option<Vec<usize>> = takes::shape().optional(),
        /// What to add on each side.
        margin: Option<Vec<usize>> = takes::margins().optional(),
        /// Where `shape` and `multiple` add.
        side: PadSide = takes::choice().or("\"both\""),
        /// What is added.
        mode: PadMode = takes::choice().or("\"constant\""),
        /// The constant, where `"min"` is each field's least value at this step. Labels take it only if all the fields
        /// are labels. If absent, the invalid value or 0.
        value: Option<OutsideValue> = takes::outside_value().optional(),
    }
}

impl Operation for Pad {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MustAgree)? else { return Ok(()) };
        let shape = self.padded_shape(planner, &shared)?;
        let is_centred = self.margin.is_some() || *self.side == PadSide::Both;
        let start = |(old_len, len): (&usize, &usize)| if is_centred { -((len - old_len) as i64 / 2) } else { 0 };
        let origin: Vec<i64> = shared.shape.iter().zip(&shape).map(start).collect();
        let outside = Outside::new(planner, step, *self.value)?;
        outside.prepare_move(planner, step, shared.reach_of_cut(&origin, &shape))?;

        planner.change(step, |planner, value| {
            let source_index = match *self.mode {
                PadMode::Edge => nearest_edge_index,
                PadMode::Reflect => reflected_index,
                PadMode::Constant => return shared.cut(planner, value, &origin, &shape, outside.or_no_class(value)),
            };
            check_size(&shape)?;
            let mut passes = Vec::new();
            for (index, axis) in shared.positions_in(value).into_iter().enumerate() {
                let old_len = shared.shape[index];
                if shape[index] != old_len {
                    let padded_indices = (origin[index]..).take(shape[index]);
                    passes.push(AxisPass::pick(axis, padded_indices.map(|padded| source_index(padded, old_len))));
                    value.geometry.regrid(axis, origin[index] as f64, 1.0);
                }
            }
            planner.emitter.resample(value, passes);
            Ok(())
        })
    }
}

impl Pad {
    fn padded_shape(&self, planner: &Planner, shared: &SharedAxes) -> Result<Vec<usize>> {
        let padded = |argument, lengthen: fn(usize, usize) -> usize| {
            let numbers = shared.per_axis(planner, &argument)?;
            Ok(shared.shape.iter().zip(numbers).map(|(&len, number)| lengthen(len, number)).collect())
        };
        match (self.shape.given(), self.multiple.given(), self.margin.given()) {
            (Some(least), _, _) => padded(least, usize::max),
            (_, Some(multiple), _) => padded(multiple, usize::next_multiple_of),
            (_, _, Some(margin)) => padded(margin, |len, margin| len + 2 * margin),
            (None, None, None) => unreachable!("`one_of` requires one of them"),
        }
    }
}

/// The index within an axis of length `len` that is nearest to `index`.
pub(super) fn nearest_edge_index(index: i64, len: usize) -> usize {
    index.clamp(0, len as i64 - 1) as usize
}

/// The index within an axis of length `len` that `index` mirrors. The elements at the ends are not repeated.
fn reflected_index(index: i64, len: usize) -> usize {
    let last = len as i64 - 1;
    let period = (2 * last).max(1);
    (last - (index.rem_euclid(period) - last).abs()) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reflection_bounces_between_the_ends() {
        assert_eq!(Vec::from_iter((-3..6).map(|index| reflected_index(index, 3))), [1, 2, 1, 0, 1, 2, 1, 0, 1]);
        assert_eq!(reflected_index(-2, 1), 0);
    }
}
