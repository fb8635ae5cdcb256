//! Numbers the examples that a recipe makes of some samples, and puts them in the order of an epoch.
//!
//! An example's *index* is its number when all the first sample's examples come first, then the second's, and so on.
//! Its *position* is its place in one epoch, which differs from its index if the epoch is shuffled.

use std::ops::Range;

use patchlens_dataset::Dataset;
use patchlens_recipe::{Address, Recipe, Shuffle};

use super::SkipPolicy;
use crate::{Error, Result};

/// Whether an epoch takes its examples by their indices, or in an order that depends on the seed and the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffling {
    InOrder,
    Shuffled,
}

impl From<bool> for Shuffling {
    fn from(is_shuffled: bool) -> Self {
        if is_shuffled { Self::Shuffled } else { Self::InOrder }
    }
}

/// Says which sample each example comes from. It is the same for every seed and epoch.
pub struct ExampleIndex {
    samples: Vec<usize>,
    counts: ExampleCounts,
}

enum ExampleCounts {
    /// Every sample gives this many examples.
    Equal(u64),
    /// For each sample, the index after that of its last example.
    Cumulative(Vec<u64>),
}

/// What [`Recipe::example`] needs to make one example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScheduledExample {
    /// The sample's number in the dataset.
    pub sample: usize,
    pub address: Address,
}

impl ExampleIndex {
    /// Counts the examples. If the recipe cuts a grid of patches, this reads every sample's metadata.
    ///
    /// A faulty sample that the policy skips counts as one example, which fails when it is made.
    pub fn new(dataset: &dyn Dataset, recipe: &Recipe, samples: Vec<usize>, skip_policy: SkipPolicy) -> Result<Self> {
        if let Some(count) = recipe.examples_per_sample() {
            return Ok(Self { samples, counts: ExampleCounts::Equal(count) });
        }
        let mut ends = Vec::with_capacity(samples.len());
        let mut end = 0;
        for &sample in &samples {
            end += match recipe.examples_of(dataset, sample, &()).map_err(Error::from) {
                Ok(count) => count,
                Err(error) if skip_policy.skips(&error) => 1,
                Err(error) => return Err(error),
            };
            ends.push(end);
        }
        Ok(Self { samples, counts: ExampleCounts::Cumulative(ends) })
    }

    /// The numbers in the dataset of the samples that the examples come from.
    pub fn samples(&self) -> &[usize] {
        &self.samples
    }

    pub fn example_count(&self) -> u64 {
        match &self.counts {
            ExampleCounts::Equal(count) => self.samples.len() as u64 * count,
            ExampleCounts::Cumulative(ends) => ends.last().copied().unwrap_or(0),
        }
    }

    /// The indices of the examples of the sample at `row` in [`Self::samples`].
    pub(super) fn indices_of(&self, row: usize) -> Range<u64> {
        match &self.counts {
            ExampleCounts::Equal(count) => row as u64 * count..(row as u64 + 1) * count,
            ExampleCounts::Cumulative(ends) => row.checked_sub(1).map_or(0, |previous| ends[previous])..ends[row],
        }
    }

    /// The example with this index, which must be below [`Self::example_count`].
    pub fn at(&self, seed: u64, epoch: u64, index: u64) -> ScheduledExample {
        let scheduled = |row: usize, example: u64| ScheduledExample {
            sample: self.samples[row],
            address: Address { seed, epoch, example },
        };
        match &self.counts {
            ExampleCounts::Equal(count) => scheduled((index / count) as usize, index % count),
            ExampleCounts::Cumulative(ends) => {
                let row = ends.partition_point(|&end| end <= index);
                scheduled(row, index - self.indices_of(row).start)
            }
        }
    }

    pub fn epoch_order(&self, seed: u64, epoch: u64, shuffling: Shuffling) -> EpochOrder<'_> {
        let shuffle = match shuffling {
            Shuffling::InOrder => None,
            Shuffling::Shuffled => Some(Shuffle::new(seed, epoch, self.example_count())),
        };
        EpochOrder { examples: self, seed, epoch, shuffle }
    }
}

/// The examples in the order of one epoch.
pub struct EpochOrder<'a> {
    examples: &'a ExampleIndex,
    seed: u64,
    epoch: u64,
    shuffle: Option<Shuffle>,
}

impl EpochOrder<'_> {
    /// The example at a position in the epoch, which must be below [`ExampleIndex::example_count`].
    pub fn at(&self, position: u64) -> ScheduledExample {
        self.examples.at(self.seed, self.epoch, self.index_at(position))
    }

    pub(super) fn index_at(&self, position: u64) -> u64 {
        match &self.shuffle {
            Some(shuffle) => shuffle.at(position),
            None => position,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample_and_example_of_each(counts: ExampleCounts) -> Vec<(usize, u64)> {
        let examples = ExampleIndex { samples: vec![4, 7, 9], counts };
        let scheduled = (0..examples.example_count()).map(|index| examples.at(0, 0, index));
        scheduled.map(|each| (each.sample, each.address.example)).collect()
    }

    #[test]
    fn indices_count_through_the_examples_of_each_sample() {
        let equal = sample_and_example_of_each(ExampleCounts::Equal(2));
        assert_eq!(equal, [(4, 0), (4, 1), (7, 0), (7, 1), (9, 0), (9, 1)]);
    }

    #[test]
    fn a_sample_without_examples_has_no_index() {
        let uneven = sample_and_example_of_each(ExampleCounts::Cumulative(vec![1, 1, 4]));
        assert_eq!(uneven, [(4, 0), (9, 0), (9, 1), (9, 2)]);
    }
}
