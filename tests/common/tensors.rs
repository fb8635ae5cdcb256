//! Making tensors to test with, and comparing them.

use patchlens_compute::{DType, Groups, Op, Scalar, Tensor};
use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

/// The op that standardises by the mean and the std of the statistics in these two slots.
pub fn standardise(mean: usize, std: usize) -> Op {
    Op::Standardise { mean: Scalar::Measured(mean), std: Scalar::Measured(std), epsilon: 0.0, groups: Groups::ONE }
}

/// Seeded values that `dtype` holds exactly, about a third of them zero. Signed types get negative ones.
pub fn random_tensor(dtype: DType, shape: &[usize], seed: u64) -> Tensor {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut value = || {
        let is_zero = rng.next_u32().is_multiple_of(3);
        let number = (rng.next_u32() % 200) as f32;
        match dtype.kind() {
            _ if is_zero => 0.0,
            'b' => 1.0,
            'u' => number,
            'i' => number - 100.0,
            _ => (number - 100.0) / 8.0,
        }
    };
    Tensor::from_values(shape, &(0..shape.iter().product()).map(|_| value()).collect::<Vec<f32>>()).cast(dtype)
}

/// `tolerance` is a share of the largest magnitude expected. NaN must be where it is expected.
#[track_caller]
pub fn assert_close(name: &str, got: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(got.len(), expected.len(), "{name}");
    let allowed =
        tolerance * expected.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most));
    for (n, (got, expected)) in got.iter().zip(expected).enumerate() {
        let is_close = got == expected || (got - expected).abs() <= allowed || got.is_nan() && expected.is_nan();
        assert!(is_close, "{name}: element {n} is {got}, not {expected}");
    }
}
