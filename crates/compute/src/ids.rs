//! Label ids that are stored as floats. Scaling, as by a NIfTI header, leaves them slightly off their whole numbers.

use crate::dtype::Element;
use crate::tensor::Tensor;
use crate::with_element;

/// A float that is no further than this from a whole number is that id.
pub const ID_TOLERANCE: f64 = 0.05;

/// The id that `value` stands for, or `None` if it is too far from a whole number, NaN or infinite.
#[inline(always)]
pub fn nearest_id(value: f64) -> Option<i64> {
    // A cast truncates, and is much quicker than `round` on processors that lack an instruction for it.
    let nearest = (value + 0.5f64.copysign(value)) as i64;
    // The margin admits 1.05 and 0.95 themselves, which float32 cannot hold exactly.
    if (value - nearest as f64).abs() <= ID_TOLERANCE + 1e-6 { Some(nearest) } else { None }
}

/// Makes each float that stands for an id exactly that id. Other values stay, as does any that equals `invalid`.
pub fn snap_to_ids(labels: &mut Tensor, invalid: Option<f64>) {
    if !labels.dtype().is_float() {
        return;
    }
    let invalid = invalid.map_or(f32::NAN, |invalid| invalid as f32);
    with_element!(labels.dtype(), T => {
        for element in labels.values_mut::<T>() {
            let value = Element::to_f32(*element);
            // Beyond this size float32 has no fractions, and a float64 would lose digits on its way through it.
            let is_small = value.abs() < (1 << 23) as f32;
            if is_small && value != invalid && let Some(id) = nearest_id(value.into()) {
                *element = <T as Element>::from_f32(id as f32);
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_floats_near_a_whole_number_are_snapped() {
        let mut labels = Tensor::from_values(&[7], &[0.9961f64, -0.004, 2.05, 0.94, -1.97, 16_777_217.0, 0.01]);
        snap_to_ids(&mut labels, Some(0.01));
        assert_eq!(labels.values::<f64>(), [1.0, 0.0, 2.0, 0.94, -2.0, 16_777_217.0, 0.01]);
        assert_eq!([f64::NAN, f64::INFINITY, 0.5].map(nearest_id), [None; 3]);
    }
}
