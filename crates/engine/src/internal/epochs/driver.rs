//! The driver, which makes a recipe's examples for every front end: singly by index, or as the batches of a [`Pass`],
//! which is one process's traversal of an epoch.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use patchlens_compute::Buffers;
use patchlens_dataset::{Dataset, Layout};
use patchlens_hint::Message;
use patchlens_recipe::{Batch, BorrowedExample, BufferPool, Collator, Device, Example, Recipe, Shuffle, Timings};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::batching::{Batching, PassEvent};
use super::threads::map_in_order;
use super::{ExampleIndex, Key, Pass, Sampler, Sampling, SkipPolicy};
use crate::internal::within_memory;
use crate::{Error, Result};

/// Makes the examples of any epoch from some samples of a dataset.
///
/// An example depends only on the seed, the epoch and its index, so any thread or process may make any of them.
pub struct Driver<'a> {
    dataset: DatasetHandle<'a>,
    recipe: Recipe,
    seed: u64,
    skip_policy: SkipPolicy,
    examples: ExampleIndex,
    pool: BufferPool,
    /// This is set only if the driver collates examples that the caller passes in. See [`Self::with_collator`].
    collator: Option<Collator>,
    /// How many threads are at work in the driver. See [`Self::is_in_use`].
    users: Arc<AtomicUsize>,
}

impl<'a> Driver<'a> {
    /// Counts the examples of `samples`. If the recipe cuts a grid of patches, this reads every sample's metadata.
    pub fn new(
        dataset: impl Into<DatasetHandle<'a>>,
        recipe: Recipe,
        samples: Vec<usize>,
        seed: u64,
        skip_policy: SkipPolicy,
    ) -> Result<Self> {
        let dataset = dataset.into();
        let examples = within_memory(|| ExampleIndex::new(&*dataset, &recipe, samples, skip_policy))?;
        let pool = BufferPool::default();
        Ok(Self { dataset, recipe, seed, skip_policy, examples, pool, collator: None, users: Arc::default() })
    }

    /// Readies the driver for [`Self::collate`]. This plans one example to learn the rules of collation, because a
    /// process may collate without having made any example itself.
    #[must_use]
    pub fn with_collator(mut self) -> Self {
        self.collator = Some(Collator::new(&self.recipe, &*self.dataset, self.examples.samples()));
        self
    }

    /// What messages call the dataset.
    pub fn dataset_name(&self) -> String {
        self.dataset.name()
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// How many examples an epoch has, if none is left out.
    pub fn example_count(&self) -> u64 {
        self.examples.example_count()
    }

    /// How many examples the epoch of a pass has, on all ranks together.
    pub fn epoch_len(&self, pass: &Pass) -> u64 {
        pass.sampler.as_ref().map_or(self.example_count(), |sampler| sampler.length())
    }

    /// Checks a way of drawing epochs against the samples.
    pub fn sampler(&self, sampling: &Sampling) -> Result<Sampler> {
        self.with_samples(|dataset, _| Sampler::new(sampling, dataset, &self.examples, self.seed))
    }

    /// Lends the dataset, and the numbers of its selected samples.
    pub fn with_samples<T>(&self, job: impl FnOnce(&dyn Dataset, &[usize]) -> T) -> T {
        let _in_use = self.mark_in_use();
        job(&*self.dataset, self.examples.samples())
    }

    /// A hash of the layout that the user has written, by which another process can tell whether it reads the same files.
    /// It is 0 for a store and for a built-in layout, whose text may change between releases.
    pub fn layout_digest(&self) -> u64 {
        let document = self.dataset.as_files().map(|files| &files.layout().document);
        let users_own = document.filter(|document| Layout::built_in(&document.name).is_none());
        users_own.map_or(0, |document| xxh3_64_with_seed(document.text.as_bytes(), 0))
    }

    /// A hash of the samples' ids, by which another process can tell whether it has opened the same samples. This reads
    /// every id.
    pub fn digest(&self) -> Result<u64> {
        let _in_use = self.mark_in_use();
        let mut hash = 0;
        for &sample in self.examples.samples() {
            hash = xxh3_64_with_seed(self.dataset.entry(sample)?.id.as_bytes(), hash);
        }
        Ok(hash)
    }

    /// A hash of the samples' columns, by which another process can tell whether they have the same labels and splits.
    pub fn columns_digest(&self) -> Result<u64> {
        let _in_use = self.mark_in_use();
        let mut hash = 0;
        for &sample in self.examples.samples() {
            for cell in self.dataset.entry(sample)?.columns {
                hash = xxh3_64_with_seed(cell.as_bytes(), hash);
            }
        }
        Ok(hash)
    }

    /// The dataset's listing, for [`Request::reopen`](crate::internal::Request::reopen), if it has one worth passing on.
    pub fn saved_listing(&self) -> Option<Vec<u8>> {
        let _in_use = self.mark_in_use();
        self.dataset.as_files()?.saved_listing()
    }

    /// Where to return tensors that are done with, so that later examples reuse their memory.
    pub fn buffers(&self) -> &dyn Buffers {
        &self.pool
    }

    /// Whether some thread may hold a lock of the driver or of its dataset. In a child that was forked meanwhile, such
    /// a lock would be held for ever.
    pub fn is_in_use(&self) -> bool {
        self.users.load(Ordering::SeqCst) > 0
    }

    pub(super) fn mark_in_use(&self) -> InUse {
        self.users.fetch_add(1, Ordering::SeqCst);
        InUse(self.users.clone())
    }

    /// The example that an unshuffled epoch has at `index`, which must be below [`Self::example_count`].
    pub fn example(&self, epoch: u64, index: u64) -> Result<Example> {
        let _in_use = self.mark_in_use();
        self.make_or_replace(epoch, index, None)
    }

    /// Collates examples that have been through a user's transform. Token arrays that the transform added are collated
    /// like the recipe's own, and any other new array is stacked.
    ///
    /// # Panics
    ///
    /// Unless the driver came from [`Self::with_collator`].
    pub fn collate(&self, examples: Vec<BorrowedExample<'_>>) -> Result<Batch> {
        let _in_use = self.mark_in_use();
        let collator = self.collator.as_ref().expect("the driver was made with a collator");
        self.using_pool(|| Ok(collator.collate(examples, &self.pool)?))
    }

    /// Makes the batches of a pass and lends each to `consume`, in order and on the calling thread.
    ///
    /// `on_left_out` is given the error of each example that is left out. The kernels run on `device`, or else on the
    /// CPU. The timings that are returned are summed over the threads.
    pub fn run<E: From<Error>>(
        &self,
        pass: &Pass,
        device: Option<&dyn Device>,
        mut on_left_out: impl FnMut(Error),
        mut consume: impl FnMut(&Batch) -> Result<(), E>,
    ) -> Result<Timings, E> {
        let _in_use = self.mark_in_use();
        let is_wanted = || true;
        self.drive(pass, device, is_wanted, |events| {
            let mut timings = Timings::default();
            for event in events {
                match event {
                    PassEvent::Group(examples) => {
                        let batch = self.collate_timed(examples, &mut timings)?;
                        consume(&batch)?;
                        for tensor in batch.tensors.into_values() {
                            tensor.recycle(&self.pool);
                        }
                    }
                    PassEvent::LeftOut(error) => on_left_out(error),
                    PassEvent::Failed(error) => return Err(error.into()),
                }
            }
            Ok(timings)
        })
    }

    /// Collates a batch, and adds to `timings` both that time and the time that its examples took.
    fn collate_timed(&self, mut examples: Vec<Example>, timings: &mut Timings) -> Result<Batch> {
        for example in &mut examples {
            timings.merge(std::mem::take(&mut example.timings));
        }
        self.using_pool(|| Ok(timings.time("collate", || Batch::collate(examples, &self.pool))?))
    }

    /// Does work that takes its arrays from the pool. If memory runs out, that is an error, and the pool is emptied so
    /// that the caller can go on with something smaller.
    pub(super) fn using_pool<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        within_memory(|| Ok(work())).inspect_err(|_: &Error| self.pool.clear())?
    }

    /// Makes the examples of a pass on its threads, and calls `consume` with an iterator over the resulting batches and
    /// errors, in order. The iterator ends early once `is_wanted` returns false.
    pub(super) fn drive<R>(
        &self,
        pass: &Pass,
        device: Option<&dyn Device>,
        is_wanted: impl Fn() -> bool,
        consume: impl FnOnce(&mut dyn Iterator<Item = PassEvent>) -> R,
    ) -> R {
        let epoch_len = self.epoch_len(pass);
        let order = self.examples.epoch_order(self.seed, pass.epoch, pass.shuffling);
        let make = |step: u64| {
            let position = pass.position(step, epoch_len);
            let key = match &pass.sampler {
                Some(sampler) => sampler.key_at(pass.epoch, position, pass.shuffling),
                None => Key { index: order.index_at(position), epoch: pass.epoch },
            };
            self.make_or_replace(key.epoch, key.index, device)
        };
        let steps = pass.steps(epoch_len, self.skip_policy);
        let step_count = steps.end - steps.start;
        map_in_order(steps, pass.threads, make, |results| {
            let results = results.take_while(|_| is_wanted());
            consume(&mut Batching::new(results, step_count, pass, self.skip_policy))
        })
    }

    fn make_or_replace(&self, epoch: u64, index: u64, device: Option<&dyn Device>) -> Result<Example> {
        match self.make(epoch, index, device) {
            Err(error) if self.skip_policy == SkipPolicy::Replace && self.skip_policy.skips(&error) => {
                self.replacement(epoch, index, device, &error)
            }
            made => made,
        }
    }

    /// Makes a substitute for the example at `index`, which failed with `error`. The substitute gets a warning that
    /// quotes the error.
    ///
    /// Candidates are tried in an order that depends on the seed, the epoch and `index` alone, so that every worker and
    /// every rank picks the same substitute. Each sample is tried only once.
    fn replacement(&self, epoch: u64, index: u64, device: Option<&dyn Device>, error: &Error) -> Result<Example> {
        let sample_of = |index: u64| self.examples.at(self.seed, epoch, index).sample;
        let candidates = Shuffle::of_replacements(self.seed, epoch, index, self.example_count());
        let mut tried_samples = HashSet::from([sample_of(index)]);
        for position in 0..self.example_count() {
            let candidate = candidates.at(position);
            if !tried_samples.insert(sample_of(candidate)) {
                continue;
            }
            match self.make(epoch, candidate, device) {
                Ok(mut example) => {
                    example.warnings.push(Message::from("skipped: ").then(error.message()));
                    return Ok(example);
                }
                Err(error) if self.skip_policy.skips(&error) => {}
                Err(error) => return Err(error),
            }
        }
        let message = Message::from("every sample was skipped; ").then(error.message());
        Err(Error::other(message.about(self.dataset.name())))
    }

    fn make(&self, epoch: u64, index: u64, device: Option<&dyn Device>) -> Result<Example> {
        let scheduled = self.examples.at(self.seed, epoch, index);
        let example = self.using_pool(|| {
            Ok(self.recipe.example(&*self.dataset, scheduled.sample, scheduled.address, device, &self.pool)?)
        })?;
        if let Some(collator) = &self.collator {
            collator.remember_rules(&example);
        }
        Ok(example)
    }
}

/// A guard that keeps [`Driver::is_in_use`] true until it is dropped.
pub(super) struct InUse(Arc<AtomicUsize>);

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

/// A dataset that a driver owns or borrows. To outlive its caller, as a stream does, a driver must own its dataset.
pub enum DatasetHandle<'a> {
    Owned(Box<dyn Dataset>),
    Borrowed(&'a dyn Dataset),
}

impl<'a> Deref for DatasetHandle<'a> {
    type Target = dyn Dataset + 'a;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Owned(dataset) => &**dataset,
            Self::Borrowed(dataset) => *dataset,
        }
    }
}

impl From<Box<dyn Dataset>> for DatasetHandle<'_> {
    fn from(dataset: Box<dyn Dataset>) -> Self {
        Self::Owned(dataset)
    }
}

impl<'a, 'data: 'a> From<&'a (dyn Dataset + 'data)> for DatasetHandle<'a> {
    fn from(dataset: &'a (dyn Dataset + 'data)) -> Self {
        Self::Borrowed(dataset)
    }
}
