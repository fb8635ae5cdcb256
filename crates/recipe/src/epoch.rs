//! One pass over a dataset, on threads that last as long as the call.

use std::num::NonZeroUsize;

use patchlens_dataset::Dataset;
use web_time::Instant;

use crate::pool::BufferPool as Pool;
use crate::random::Shuffle;
use crate::threads::in_order;
use crate::{Address, Batch, Device, Error, Example, Recipe, Result, Timings};

pub struct Epoch<'a> {
    pub dataset: &'a dyn Dataset,
    pub recipe: &'a Recipe,
    pub samples: &'a [usize],
    pub seed: u64,
    pub epoch: u64,
    pub shuffle: bool,
    /// The most examples to make.
    pub limit: Option<u64>,
    /// Whether an example whose sample is at fault is left out, rather than ending the epoch.
    pub skips: bool,
    pub batch_size: NonZeroUsize,
    /// With one, the calling thread does everything. It never changes a result.
    pub threads: NonZeroUsize,
    pub device: Option<&'a dyn Device>,
}

/// Which sample each of an epoch's examples comes from, before any shuffle.
pub enum Order {
    Even {
        samples: u64,
        each: u64,
    },
    /// The number of the example after each sample's last.
    Ends(Vec<u64>),
}

impl Order {
    /// If the recipe cuts a grid of patches, this reads every sample's metadata. With `skips`, a sample that is at
    /// fault counts as one example, which fails when its turn comes.
    pub(crate) fn new(dataset: &dyn Dataset, recipe: &Recipe, samples: &[usize], skips: bool) -> Result<Self> {
        if let Some(each) = recipe.examples_per_sample() {
            return Ok(Self::Even { samples: samples.len() as u64, each });
        }
        let mut end = 0;
        let ends = samples.iter().map(|&sample| {
            end += match recipe.examples_of(dataset, sample, &()) {
                Err(error) if skips && error.sample().is_some() => 1,
                count => count?,
            };
            Ok(end)
        });
        ends.collect::<Result<_>>().map(Self::Ends)
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::Even { samples, each } => samples * each,
            Self::Ends(ends) => ends.last().copied().unwrap_or(0),
        }
    }

    /// The place of an example's sample in the list, and the example's number within that sample.
    pub(crate) fn locate(&self, index: u64) -> (usize, u64) {
        match self {
            Self::Even { each, .. } => ((index / each) as usize, index % each),
            Self::Ends(ends) => {
                let place = ends.partition_point(|&end| end <= index);
                (place, index - place.checked_sub(1).map_or(0, |before| ends[before]))
            }
        }
    }
}

impl Epoch<'_> {
    pub fn order(&self) -> Result<Order> {
        Order::new(self.dataset, self.recipe, self.samples, self.skips)
    }

    /// How many examples there are, if none is skipped.
    pub fn example_count(&self, order: &Order) -> u64 {
        order.len().min(self.limit.unwrap_or(u64::MAX))
    }

    /// From an example's place in the epoch to its sample and its address.
    pub fn turns(&self, order: &Order) -> impl Fn(u64) -> (usize, Address) + Sync {
        let shuffle = self.shuffle.then(|| Shuffle::new(self.seed, self.epoch, order.len()));
        move |turn| {
            let (place, example) = order.locate(shuffle.as_ref().map_or(turn, |shuffle| shuffle.at(turn)));
            (self.samples[place], Address { seed: self.seed, epoch: self.epoch, example })
        }
    }

    /// Lends each batch to `consume`, in order, and gives `skipped` the error of each example that is left out. The
    /// timings are summed over the threads.
    pub fn run<E: From<Error>>(
        &self,
        order: &Order,
        skipped: impl FnMut(Error),
        consume: impl FnMut(&Batch) -> Result<(), E>,
    ) -> Result<Timings, E> {
        let (pool, count) = (Pool::default(), if self.skips { order.len() } else { self.example_count(order) });
        let turns = self.turns(order);
        let make = |turn: u64| {
            let (sample, address) = turns(turn);
            self.recipe.example(self.dataset, sample, address, self.device, &pool)
        };
        in_order(0..count, self.threads, make, |examples| self.collate(examples, &pool, skipped, consume))
    }

    fn collate<E: From<Error>>(
        &self,
        examples: impl Iterator<Item = Result<Example>>,
        pool: &Pool,
        mut skipped: impl FnMut(Error),
        mut consume: impl FnMut(&Batch) -> Result<(), E>,
    ) -> Result<Timings, E> {
        let examples = examples.filter_map(|example| match example {
            Err(error) if self.skips && error.sample().is_some() => {
                skipped(error);
                None
            }
            other => Some(other),
        });
        let limit = self.limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
        let (mut examples, mut timings) = (examples.take(limit).fuse(), Timings::default());
        loop {
            let mut group = examples.by_ref().take(self.batch_size.get()).collect::<Result<Vec<_>>>()?;
            if group.is_empty() {
                return Ok(timings);
            }
            group.iter_mut().for_each(|example| timings.merge(std::mem::take(&mut example.timings)));
            let mut clock = Instant::now();
            let batch = Batch::collate(group, pool)?;
            timings.lap("collate", &mut clock);
            consume(&batch)?;
            batch.tensors.into_values().for_each(|tensor| tensor.recycle(pool));
        }
    }
}
