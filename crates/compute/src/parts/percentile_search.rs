//! The exact percentiles of an array, in one or two passes over its parts and a few megabytes.
//!
//! The first pass counts the values by their high bits, which tells the bucket in which each wanted rank lies. The
//! second counts the values in those buckets by their low bits. Small integers have no low bits, and need no second.

use alloc::vec;
use alloc::vec::Vec;

use super::{from_sort_key, sort_key};
use crate::memory::zeroed;
use crate::select::{interpolate, rank_of};
use crate::simd::TILE;
use crate::tensor::Tensor;

const LOW_BITS: u32 = 12;
const LOW_MASK: u32 = (1 << LOW_BITS) - 1;

/// A search for two percentiles, with the result of [`crate::percentiles`].
pub struct PercentileSearch {
    percents: [f64; 2],
    /// How many values each bucket has.
    buckets: Vec<u64>,
    /// Whether any value has a low bit set.
    has_low_bits: bool,
    /// In the second pass, the buckets that hold a wanted rank.
    within_buckets: Vec<WithinBucket>,
}

/// How many values of one bucket have each pattern of low bits.
struct WithinBucket {
    bucket: usize,
    counts: Vec<u64>,
}

/// Where a rank lies among some counts.
struct Position {
    index: usize,
    /// The rank among the values that are counted at `index`.
    rank: u64,
}

impl PercentileSearch {
    pub fn new(percents: [f64; 2]) -> Self {
        Self { percents, buckets: zeroed(1 << (32 - LOW_BITS)), has_low_bits: false, within_buckets: Vec::new() }
    }

    /// Adds a part of the array to the current pass.
    pub fn add(&mut self, part: &Tensor) {
        let mut buffer = [0.0; TILE];
        for start in (0..part.len()).step_by(TILE) {
            let tile = &mut buffer[..TILE.min(part.len() - start)];
            part.load_f32(start, 1, tile);
            if self.within_buckets.is_empty() {
                self.count_by_bucket(tile);
            } else {
                self.count_within_buckets(tile);
            }
        }
    }

    fn count_by_bucket(&mut self, tile: &[f32]) {
        for &value in tile.iter().filter(|value| !value.is_nan()) {
            self.buckets[(sort_key(value) >> LOW_BITS) as usize] += 1;
            self.has_low_bits |= value.to_bits() & LOW_MASK != 0;
        }
    }

    fn count_within_buckets(&mut self, tile: &[f32]) {
        for WithinBucket { bucket, counts } in &mut self.within_buckets {
            for &value in tile {
                // The buckets of the infinities also take in some NaNs.
                if (sort_key(value) >> LOW_BITS) as usize == *bucket && !value.is_nan() {
                    counts[(sort_key(value) & LOW_MASK) as usize] += 1;
                }
            }
        }
    }

    /// Ends a pass, and returns whether every part must be added once more.
    pub fn needs_another_pass(&mut self) -> bool {
        if !self.has_low_bits || !self.within_buckets.is_empty() {
            return false;
        }
        let count = self.buckets.iter().sum();
        for percent in self.percents {
            for rank in ranks_around(percent, count) {
                let bucket = position_of(rank, &self.buckets).index;
                if self.within_buckets.iter().all(|within| within.bucket != bucket) {
                    self.within_buckets.push(WithinBucket { bucket, counts: vec![0; 1 << LOW_BITS] });
                }
            }
        }
        true
    }

    /// The percentiles after the last pass, unless every value is NaN.
    pub fn result(&self) -> Option<[f32; 2]> {
        let count: u64 = self.buckets.iter().sum();
        if count == 0 {
            return None;
        }
        Some(self.percents.map(|percent| {
            let [below, above] = ranks_around(percent, count).map(|rank| self.value_at(rank));
            interpolate(below, above, rank_of(percent, count))
        }))
    }

    fn value_at(&self, rank: u64) -> f32 {
        let bucket = position_of(rank, &self.buckets);
        let first_key = (bucket.index as u32) << LOW_BITS;
        match self.within_buckets.iter().find(|within| within.bucket == bucket.index) {
            Some(within) => from_sort_key(first_key | position_of(bucket.rank, &within.counts).index as u32),
            None => f32::from_bits(from_sort_key(first_key).to_bits() & !LOW_MASK),
        }
    }

    /// About how much memory the search takes.
    pub fn size_bytes(&self) -> usize {
        size_of_val(&self.buckets[..])
    }
}

/// The ranks of the two values between which a percentile of `count` values lies.
fn ranks_around(percent: f64, count: u64) -> [u64; 2] {
    let below = rank_of(percent, count) as u64;
    [below, (below + 1).min(count - 1)]
}

fn position_of(mut rank: u64, counts: &[u64]) -> Position {
    let mut index = 0;
    while index + 1 < counts.len() && rank >= counts[index] {
        rank -= counts[index];
        index += 1;
    }
    Position { index, rank }
}
