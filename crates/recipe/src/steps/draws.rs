//! Random draws that several steps make.
//!
//! A step's draws all come from one generator, so changing their order changes its results. A step makes a draw even
//! where it goes unused, if skipping it would shift the later ones.

use patchlens_compute::unit_uniform;
use rand_chacha::ChaCha8Rng;

/// Draws whether something with this probability happens.
pub(super) fn happens(probability: f64, generator: &mut ChaCha8Rng) -> bool {
    unit_uniform(generator) < probability
}

/// Draws uniformly from `0..count`.
pub(super) fn index_below(count: usize, generator: &mut ChaCha8Rng) -> usize {
    (unit_uniform(generator) * count as f64) as usize
}
