//! Which number is white in an image, for the steps that clamp to it or invert about it.

use patchlens_compute::DType;

use crate::declare::takes::{self, Takes};
use crate::plan::{Planner, Value, ValueResult, ValueScale};

/// How far values may lie outside the range from black to white, as a share of it. Sharp filters and noise overshoot.
const OVERSHOOT: f32 = 0.25;

/// The parameter `white`.
pub(super) const WHITE: Takes<Option<f64>> = takes::number(1e-6, 1e9).optional().described(
    "The value of white. If absent, it is 255 or 65,535 for an image of 8 or 16 bits, and 1 after `to_unit` or for \
     other floats. An image that lies well outside 0 to white, as a normalised one does, is an error.",
);

/// The white of an image: the one that the recipe gives, or that of its dtype, or else 1. A white that does not follow
/// from the dtype is checked against the values, which computes them on the CPU.
pub(super) fn white_of(planner: &mut Planner, image: &mut Value, given: Option<f64>) -> ValueResult<f32> {
    let white = match (given, image.range_dtype, image.scale) {
        (Some(white), ..) => white as f32,
        (None, Some(DType::Uint8), ValueScale::DividedBy(divisor)) => return Ok(f32::from(u8::MAX) / divisor),
        (None, Some(DType::Uint16), ValueScale::DividedBy(divisor)) => return Ok(f32::from(u16::MAX) / divisor),
        (None, Some(dtype), ValueScale::DividedBy(_)) if !dtype.is_float() => {
            let cause =
                format!("comes from {dtype}, which has no white; map it to 0 to 1 with `clip` and `min_max` first");
            return Err(cause.into());
        }
        (None, None, ValueScale::DividedBy(_)) => {
            return Err("was joined from fields of different dtypes, so it has no one white; give `white`".into());
        }
        _ => 1.0,
    };
    if image.dtype() != DType::Uint8 || white != f32::from(u8::MAX) {
        planner.emitter.make_float(image)?;
        check_range(planner, image, white)?;
    }
    Ok(white)
}

fn check_range(planner: &mut Planner, image: &mut Value, white: f32) -> ValueResult<()> {
    if planner.needs_only_shapes {
        return Ok(());
    }
    let allowed = -OVERSHOOT * white..=(1.0 + OVERSHOOT) * white;
    let values = planner.emitter.evaluate(image)?.values::<f32>();
    if values.iter().fold(true, |fits, value| fits & allowed.contains(value)) {
        return Ok(());
    }
    if values.iter().any(|value| value.is_nan()) {
        return Err("has NaN, which is no colour; add a `replace_nan` step first".into());
    }
    let least = values.iter().copied().fold(f32::INFINITY, f32::min);
    let greatest = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let cause = format!(
        "runs from {least} to {greatest}, and this step would clamp it to between 0 and {white}; put the step before \
         any that normalises, or give the image's own `white`"
    );
    Err(cause.into())
}
