//! Addressed randomness. Each random draw has its own generator, keyed by where the draw is made, so that it never
//! depends on what was drawn before it or on which thread makes it.

use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

/// The numbers that, together with a sample's id, fix every random draw of one example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address {
    pub seed: u64,
    pub epoch: u64,
    /// Which of the sample's examples this is, counted from 0.
    pub example: u64,
}

impl Address {
    /// Two numbers from 0 to below 1, by which a sampler chooses what an epoch has at the position `example`.
    pub fn sampling_fractions(self) -> [f64; 2] {
        let mut generator = self.generator("", "sampler", 0, 0);
        let unused_bits = u64::BITS - f64::MANTISSA_DIGITS;
        std::array::from_fn(|_| (generator.next_u64() >> unused_bits) as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64)
    }

    /// The generator for one step in one attempt at an example of the sample `id`.
    ///
    /// A step is known by its `op` and by its `occurrence`, which is how many steps of that op come before it. So
    /// adding a step of another op changes no draw.
    pub(crate) fn generator(self, id: &str, op: &str, occurrence: usize, attempt: u32) -> ChaCha8Rng {
        let numbers = [self.example, occurrence as u64, attempt.into(), op.len() as u64].map(u64::to_le_bytes);
        let hash = xxh3_128(&[numbers.as_flattened(), op.as_bytes(), id.as_bytes()].concat());
        let mut key = [0; 32];
        key[..8].copy_from_slice(&self.seed.to_le_bytes());
        key[8..16].copy_from_slice(&self.epoch.to_le_bytes());
        key[16..].copy_from_slice(&hash.to_le_bytes());
        ChaCha8Rng::from_seed(key)
    }
}

/// A Feistel network mixes very narrow halves badly, so a short list is permuted within a wider domain.
const MIN_HALF_BITS: u32 = 4;

const FEISTEL_ROUNDS: usize = 8;

/// A permutation of `0..len` that needs no memory: a Feistel network, repeated until its result lands in range.
pub struct Shuffle {
    len: u64,
    half_bits: u32,
    round_keys: [u64; FEISTEL_ROUNDS],
}

impl Shuffle {
    /// The order of the `len` examples of an epoch.
    pub fn new(seed: u64, epoch: u64, len: u64) -> Self {
        let generator = Address { seed, epoch, example: 0 }.generator("", "shuffle", 0, 0);
        Self::from_generator(generator, len)
    }

    /// The order in which an epoch's `len` examples are tried as replacements for the one at index `example`.
    pub fn of_replacements(seed: u64, epoch: u64, example: u64, len: u64) -> Self {
        let generator = Address { seed, epoch, example }.generator("", "stand in", 0, 0);
        Self::from_generator(generator, len)
    }

    fn from_generator(mut generator: ChaCha8Rng, len: u64) -> Self {
        let half_bits = len.next_power_of_two().ilog2().div_ceil(2).max(MIN_HALF_BITS);
        Self { len, half_bits, round_keys: std::array::from_fn(|_| generator.next_u64()) }
    }

    /// The number that the permutation has at `index`, which must be below its length.
    pub fn at(&self, mut index: u64) -> u64 {
        loop {
            index = self.permute_domain(index);
            if index < self.len {
                return index;
            }
        }
    }

    /// One pass through the network, which permutes all numbers of twice `half_bits` bits.
    fn permute_domain(&self, number: u64) -> u64 {
        let mask = (1 << self.half_bits) - 1;
        let mut left = number >> self.half_bits;
        let mut right = number & mask;
        for key in self.round_keys {
            let mixed = left ^ (xxh3_64_with_seed(&right.to_le_bytes(), key) & mask);
            left = right;
            right = mixed;
        }
        (left << self.half_bits) | right
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shuffle_is_a_permutation() {
        for len in [1, 2, 3, 17, 256, 257, 5000] {
            let shuffle = Shuffle::new(len, 1, len);
            let mut order: Vec<u64> = (0..len).map(|index| shuffle.at(index)).collect();
            order.sort_unstable();
            assert!(order.into_iter().eq(0..len), "{len}");
        }
    }

    #[test]
    fn every_order_of_a_short_list_is_as_likely() {
        let mut counts = std::collections::HashMap::<[u64; 4], u32>::new();
        for epoch in 0..4800 {
            let shuffle = Shuffle::new(7, epoch, 4);
            *counts.entry([0, 1, 2, 3].map(|index| shuffle.at(index))).or_default() += 1;
        }
        assert_eq!(counts.len(), 24);
        assert!(counts.values().all(|count| (150..250).contains(count)), "{counts:?}");
    }
}
