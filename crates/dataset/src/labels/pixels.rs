//! Walking through labels a pixel at a time, where a pixel is all the channels of one voxel.

use patchlens_compute::{Element, Tensor, nearest_id, with_element};

/// Calls `visit` with each run of equal pixels and its length, in row-major order. A float that stands for an id is
/// given as that id. Without a `channel_axis`, a pixel has one value.
///
/// Neighbours in a mask are mostly equal, so `visit` is called seldom and need not be quick.
pub(crate) fn for_each_run(values: &Tensor, channel_axis: Option<usize>, visit: &mut dyn FnMut(&[f64], usize)) {
    if values.is_empty() {
        return;
    }
    let shape = values.shape();
    let channels = channel_axis.map_or(1, |axis| shape[axis]);
    let channel_stride = channel_axis.map_or(1, |axis| shape[axis + 1..].iter().product());
    with_element!(values.dtype(), T => visit_runs(values.values::<T>(), channels, channel_stride, visit));
}

fn visit_runs<T: Element>(values: &[T], channels: usize, channel_stride: usize, visit: &mut dyn FnMut(&[f64], usize)) {
    let mut pixel = vec![0.0; channels];
    let mut finish_run = |start: usize, len: usize| {
        for (channel, value) in pixel.iter_mut().enumerate() {
            *value = widened(values[start + channel * channel_stride]);
        }
        visit(&pixel, len);
    };
    let mut run_start = 0;
    let mut run_len = 0;
    for block_start in (0..values.len()).step_by(channels * channel_stride) {
        for start in block_start..block_start + channel_stride {
            let mut offsets = (0..channels).map(|channel| channel * channel_stride);
            if run_len > 0 && offsets.any(|offset| values[start + offset] != values[run_start + offset]) {
                finish_run(run_start, run_len);
                run_start = start;
                run_len = 0;
            }
            run_len += 1;
        }
    }
    finish_run(run_start, run_len);
}

fn widened<T: Element>(element: T) -> f64 {
    if !T::DTYPE.is_float() {
        return element.to_id() as f64;
    }
    let value = f64::from(element.to_f32());
    nearest_id(value).map_or(value, |id| id as f64)
}

/// Whether all the channels of a pixel have one value.
pub(super) fn are_equal(pixel: &[f64]) -> bool {
    pixel.iter().all(|value| value.to_bits() == pixel[0].to_bits())
}

/// Whether a pixel has several channels that are not zero.
pub(super) fn overlaps(pixel: &[f64]) -> bool {
    pixel.iter().filter(|&&value| value != 0.0).count() > 1
}

pub(super) fn brightest(pixel: &[f64]) -> f64 {
    pixel.iter().copied().fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_the_same_wherever_the_channels_lie() {
        let runs_of = |values: Tensor, axis| {
            let mut runs = Vec::new();
            for_each_run(&values, Some(axis), &mut |pixel, len| runs.push((pixel.to_vec(), len)));
            runs
        };
        let expected = [(vec![1.0, 5.0], 2), (vec![1.0, 0.0], 1)];
        assert_eq!(runs_of(Tensor::from_values(&[3, 2], &[1u8, 5, 1, 5, 1, 0]), 1), expected);
        assert_eq!(runs_of(Tensor::from_values(&[2, 3], &[0.99f32, 0.99, 0.99, 5.0, 5.0, 0.0]), 0), expected);
    }
}
