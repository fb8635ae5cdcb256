//! The beta distribution, from which mixup and cutmix draw. It is defined here for the reason that the uniform and the
//! normal one are defined in `compute`: the same seed must always give the same data.

use patchlens_compute::{standard_normal, unit_uniform};
use rand_chacha::ChaCha8Rng;

/// Draws from Beta(`alpha`, `alpha`), as one gamma variate's share of the sum of two.
pub(super) fn symmetric_beta(alpha: f64, generator: &mut ChaCha8Rng) -> f64 {
    let own = log_of_gamma_variate(alpha, generator);
    let other = log_of_gamma_variate(alpha, generator);
    1.0 / (1.0 + libm::exp(other - own))
}

/// The logarithm of a draw from Gamma(`shape`, 1). The draw itself may be too small for a float64.
///
/// Marsaglia and Tsang's method draws for `shape` + 1, and a power of a uniform number takes that down to `shape`.
fn log_of_gamma_variate(shape: f64, generator: &mut ChaCha8Rng) -> f64 {
    let centre = shape + 2.0 / 3.0;
    let spread = 1.0 / libm::sqrt(9.0 * centre);
    loop {
        let normal = standard_normal(generator);
        let root = 1.0 + spread * normal;
        if root <= 0.0 {
            continue;
        }
        let cube = root * root * root;
        if log_of_uniform(generator) < 0.5 * normal * normal + centre * (1.0 - cube + libm::log(cube)) {
            return libm::log(centre * cube) + log_of_uniform(generator) / shape;
        }
    }
}

fn log_of_uniform(generator: &mut ChaCha8Rng) -> f64 {
    libm::log(1.0 - unit_uniform(generator))
}
