//! One pass over a dataset, on threads that last as long as the call.

use std::num::NonZeroUsize;
use std::sync::mpsc::sync_channel;

use patchlens_compute::{Graph, Tensor, ValueId};
use patchlens_dataset::Dataset;
use web_time::Instant;

use crate::pool::Pool;
use crate::random::Shuffle;
use crate::{Address, Batch, Error, Example, Recipe, Result, Timings};

/// Something other than the CPU that can evaluate a graph.
pub trait Device: Sync {
    /// The flat values of `wanted`.
    fn evaluate(&self, graph: &Graph, inputs: Vec<Option<Tensor>>, wanted: &[ValueId]) -> Result<Vec<Tensor>, String>;
}

pub struct Epoch<'a> {
    pub dataset: &'a dyn Dataset,
    pub recipe: &'a Recipe,
    pub samples: &'a [usize],
    pub seed: u64,
    pub epoch: u64,
    pub shuffle: bool,
    /// The most examples to make.
    pub limit: Option<u64>,
    pub batch_size: NonZeroUsize,
    /// With one, the calling thread does everything. It never changes a result.
    pub threads: NonZeroUsize,
    pub device: Option<&'a dyn Device>,
}

impl Epoch<'_> {
    pub fn example_count(&self) -> u64 {
        self.all_examples().min(self.limit.unwrap_or(u64::MAX))
    }

    fn all_examples(&self) -> u64 {
        self.samples.len() as u64 * self.recipe.examples_per_sample()
    }

    /// Lends each batch to `consume`, in order. The timings are summed over the threads.
    pub fn run<E: From<Error>>(&self, consume: impl FnMut(&Batch) -> Result<(), E>) -> Result<Timings, E> {
        let (pool, count) = (Pool::default(), self.example_count());
        let shuffle = self.shuffle.then(|| Shuffle::new(self.seed, self.epoch, self.all_examples()));
        let per_sample = self.recipe.examples_per_sample();
        let make = |turn: u64| {
            let index = shuffle.as_ref().map_or(turn, |shuffle| shuffle.at(turn));
            let address = Address { seed: self.seed, epoch: self.epoch, example: index % per_sample };
            self.recipe.example(self.dataset, self.samples[(index / per_sample) as usize], address, self.device, &pool)
        };
        let threads = (self.threads.get() as u64).min(count) as usize;
        if threads <= 1 {
            return self.collate((0..count).map(make), &pool, consume);
        }
        // Threads take turns, and each holds at most two finished examples. One stops when its receiver is dropped.
        std::thread::scope(|scope| {
            let start = |thread: usize| {
                let (sender, receiver) = sync_channel(1);
                let mut turns = (thread as u64..count).step_by(threads);
                scope.spawn(move || turns.try_for_each(|turn| sender.send(make(turn)).ok()));
                receiver
            };
            let receivers: Vec<_> = (0..threads).map(start).collect();
            self.collate(receivers.iter().cycle().map_while(|receiver| receiver.recv().ok()), &pool, consume)
        })
    }

    fn collate<E: From<Error>>(
        &self,
        examples: impl Iterator<Item = Result<Example>>,
        pool: &Pool,
        mut consume: impl FnMut(&Batch) -> Result<(), E>,
    ) -> Result<Timings, E> {
        let (mut examples, mut timings) = (examples.fuse(), Timings::default());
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
