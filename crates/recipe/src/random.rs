//! Addressed randomness: a draw depends on where it is, never on what was drawn before it.

use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};
use xxhash_rust::xxh3::xxh3_128;

/// With a sample's id, this names one example for good.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address {
    pub seed: u64,
    pub epoch: u64,
    /// Which of the sample's examples, from 0.
    pub example: u64,
}

impl Address {
    /// The generator for one use by one step. A step is known by its op and by how many of that op come before
    /// it, so adding a step of another kind changes no draw.
    pub(crate) fn generator(self, id: &str, op: &str, occurrence: usize, attempt: u32) -> ChaCha8Rng {
        let numbers = [self.example, occurrence as u64, attempt.into(), op.len() as u64].map(u64::to_le_bytes);
        let place = xxh3_128(&[numbers.as_flattened(), op.as_bytes(), id.as_bytes()].concat());
        let mut key = [0; 32];
        key[..8].copy_from_slice(&self.seed.to_le_bytes());
        key[8..16].copy_from_slice(&self.epoch.to_le_bytes());
        key[16..].copy_from_slice(&place.to_le_bytes());
        ChaCha8Rng::from_seed(key)
    }
}

/// A permutation of `0..len` that needs no memory: a Feistel network, repeated until it lands in range.
pub(crate) struct Shuffle {
    len: u64,
    half_bits: u32,
    keys: [u64; 8],
}

impl Shuffle {
    pub(crate) fn new(seed: u64, epoch: u64, len: u64) -> Self {
        Self::from(Address { seed, epoch, example: 0 }.generator("", "shuffle", 0, 0), len)
    }

    /// The order in which the others are tried in place of one example.
    pub(crate) fn of_stand_ins(seed: u64, epoch: u64, example: u64, len: u64) -> Self {
        Self::from(Address { seed, epoch, example }.generator("", "stand in", 0, 0), len)
    }

    fn from(mut generator: ChaCha8Rng, len: u64) -> Self {
        // Very narrow halves mix badly, so short lists walk within a wider domain.
        let half_bits = len.next_power_of_two().ilog2().div_ceil(2).max(4);
        Self { len, half_bits, keys: std::array::from_fn(|_| generator.next_u64()) }
    }

    pub(crate) fn at(&self, mut index: u64) -> u64 {
        let mask = (1 << self.half_bits) - 1;
        loop {
            let round = |(left, right): (u64, u64), key: &u64| {
                (right, left ^ xxhash_rust::xxh3::xxh3_64_with_seed(&right.to_le_bytes(), *key) & mask)
            };
            let (left, right) = self.keys.iter().fold((index >> self.half_bits, index & mask), round);
            index = left << self.half_bits | right;
            if index < self.len {
                return index;
            }
        }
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
