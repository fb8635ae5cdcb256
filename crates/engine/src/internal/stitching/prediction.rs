//! Reads what a model gave for one example: an id for each element, or a score for each class and element.

use patchlens_compute::{DType, Element, Tensor, with_element};
use patchlens_formats::shape_text;

pub(super) enum Prediction {
    Ids(Vec<u32>),
    /// The first axis is the classes, from the background. The class with the highest score wins.
    Scores(Tensor),
    /// The scores of the only class, less the threshold.
    Margins(Tensor),
}

impl Prediction {
    /// An error is the rest of a sentence about the prediction.
    pub(super) fn new(values: Tensor, patch_shape: &[usize], threshold: Option<f32>) -> Result<Self, String> {
        let channels = match values.shape().strip_suffix(patch_shape) {
            Some([]) => 1,
            Some(&[channels]) if channels > 0 => channels,
            _ => {
                let [given, expected] = [values.shape(), patch_shape].map(shape_text);
                return Err(format!("has the shape {given}, but must be {expected}, or that after an axis of classes"));
            }
        };
        if channels > 1 && threshold.is_some() {
            return Err(format!("has scores of {channels} classes, and a threshold is for those of one"));
        }
        if channels == 1 && threshold.is_none() {
            let advice = "for the scores of one class, give a threshold, such as 0 for logits or 0.5 for probabilities";
            let ids = with_element!(values.dtype(), T => values.values::<T>().iter().copied().map(as_id).collect::<Option<_>>());
            return ids.map(Self::Ids).ok_or_else(|| format!("has values that are no ids; {advice}"));
        }

        let mut scores = values.cast(DType::Float32).reshaped(&[channels, patch_shape.iter().product()]);
        if !scores.values::<f32>().iter().fold(true, |are_finite, score| are_finite & score.is_finite()) {
            return Err("has scores that are NaN or infinite".into());
        }
        let Some(threshold) = threshold else { return Ok(Self::Scores(scores)) };
        for score in scores.values_mut::<f32>() {
            *score -= threshold;
        }
        Ok(Self::Margins(scores))
    }
}

/// The id that a value is, if it is a whole number from 0.
fn as_id<T: Element>(value: T) -> Option<u32> {
    u32::try_from(value.to_id()).ok().filter(|&id| id as f32 == value.to_f32())
}
