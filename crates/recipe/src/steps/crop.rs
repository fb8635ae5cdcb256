//! The step `crop`, which cuts a box from images as torchvision does.

use patchlens_formats::shape_text;
use patchlens_hint::{Hint, Message};

use super::draws::index_below;
use super::outside::{Outside, VALUE};
use super::shared_axes::{Lengths, SharedAxes, box_fits};
use crate::declare::{OutsideValue, SPATIAL_FIELDS, choices, declare_step, takes};
use crate::plan::Planner;
use crate::step::Operation;
use crate::{Result, Step};

choices! {
    enum CropPosition {
        Centre = "centre",
        Random = "random",
    }
}

declare_step! {
    /// Cuts a box, as torchvision's crops do.
    #[step(op = "crop", works_on = SPATIAL_FIELDS)]
    struct Crop {
        /// The size of the box.
        shape: Vec<usize> = takes::shape(),
        /// The centre's offset rounds half to even. Each `random` origin is as likely, and when it is not applied the
        /// box is centred.
        position: CropPosition = takes::choice().or("\"centre\""),
        /// A fixed origin, in place of `position`.
        origin: Option<Vec<i64>> = takes::point().optional(),
        /// Allow a box that reaches outside the field.
        pad: bool = takes::flag().or("false"),
        value: Option<OutsideValue> = VALUE,
        probability: f64 = takes::probability(),
    }
}

impl Operation for Crop {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MustAgree)? else { return Ok(()) };
        let shape = shared.per_axis(planner, &self.shape)?;
        let mut origin = self.draw_origin(planner, step, &shared.shape, &shape);
        if let Some(fixed) = self.origin.given() {
            origin = shared.per_axis(planner, &fixed)?;
        }
        if !*self.pad && !box_fits(&origin, &shape, &shared.shape) {
            let cause = format!(
                "the box {} at {origin:?} does not fit `{}`, which is {}; use a smaller shape or ",
                shape_text(&shape),
                shared.first_field,
                shape_text(&shared.shape)
            );
            let hint = Hint::Set { key: step.setting_key(&self.pad), value: "true".into() };
            return Err(planner.misfit(&self.shape.span, Message::from(cause).hint(hint)));
        }
        let outside = Outside::new(planner, step, *self.value)?;
        outside.prepare_move(planner, step, shared.reach_of_cut(&origin, &shape))?;
        planner.change(step, |planner, value| {
            if *self.position == CropPosition::Random {
                value.geometry.moved_by.push(step.number);
            }
            shared.cut(planner, value, &origin, &shape, outside)
        })
    }

    fn cuts(&self) -> bool {
        true
    }
}

impl Crop {
    /// The origin that `position` gives. Along an axis that is shorter than the box, it is always the centred one.
    fn draw_origin(&self, planner: &mut Planner, step: &Step, field_shape: &[usize], shape: &[usize]) -> Vec<i64> {
        let mut origin: Vec<i64> = (0..shape.len()).map(|axis| centred_start(field_shape[axis], shape[axis])).collect();
        if *self.position == CropPosition::Centre {
            return origin;
        }
        let mut generator = planner.generator(step);
        if planner.is_applied(step, *self.probability, &mut generator) {
            for (axis, start) in origin.iter_mut().enumerate() {
                if let Some(spare) = field_shape[axis].checked_sub(shape[axis]) {
                    *start = index_below(spare + 1, &mut generator) as i64;
                }
            }
        }
        origin
    }
}

/// Where a centred box starts along one axis, rounded as torchvision's `center_crop` rounds it.
fn centred_start(field_len: usize, box_len: usize) -> i64 {
    match field_len.checked_sub(box_len) {
        Some(spare) => libm::rint(spare as f64 / 2.0) as i64,
        None => -((box_len - field_len) as i64 / 2),
    }
}
