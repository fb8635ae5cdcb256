//! A recipe's examples for a training loop: any one by its number, or a rank's share of an epoch as batches.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};

use indexmap::IndexMap;
use patchlens_compute::Buffers;
use patchlens_dataset::Dataset;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::collate::{BorrowedArray as Lent, BorrowedExample, Collator};
use crate::pool::BufferPool as Pool;
use crate::random::Shuffle;
use crate::threads::in_order;
use crate::{Address, Batch, Error, Example, Order, Recipe, Result};

pub struct Feed {
    dataset: Box<dyn Dataset>,
    recipe: Recipe,
    samples: Vec<usize>,
    seed: u64,
    /// Whether an example whose sample is at fault is replaced.
    skips: bool,
    order: Order,
    pool: Pool,
    collator: Collator,
    users: Arc<AtomicUsize>,
}

/// One rank's way through an epoch. It takes every `ranks`th example, and wraps round where the others have one more.
#[derive(Clone, Copy)]
pub struct Pass {
    pub epoch: u64,
    pub shuffle: bool,
    pub rank: u64,
    pub ranks: u64,
    pub batch_size: NonZeroUsize,
    /// Of this rank's examples, how many are passed over, and where to stop.
    pub span: [u64; 2],
    pub threads: NonZeroUsize,
    /// The most batches to have ready.
    pub prefetch: NonZeroUsize,
}

/// Counts for as long as it lives.
struct User(Arc<AtomicUsize>);

impl User {
    fn of(count: &Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, Ordering::SeqCst);
        Self(count.clone())
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Batches that are being made ahead. Dropping this stops the threads.
pub struct Stream<T> {
    pub batches: Receiver<Result<T>>,
    _is_wanted: Arc<()>,
}

impl Feed {
    pub fn new(dataset: Box<dyn Dataset>, recipe: Recipe, samples: Vec<usize>, seed: u64, skips: bool) -> Result<Self> {
        let order = Order::new(&*dataset, &recipe, &samples, skips)?;
        let (collator, pool) = (Collator::new(&recipe, &*dataset, &samples), Pool::default());
        Ok(Self { dataset, recipe, samples, seed, skips, order, pool, collator, users: Arc::default() })
    }

    pub fn example_count(&self) -> u64 {
        self.order.len()
    }

    /// A hash of the ids of its samples, for which it reads them all.
    pub fn digest(&self) -> Result<u64> {
        let _user = User::of(&self.users);
        self.samples
            .iter()
            .try_fold(0, |hash, &sample| Ok(xxh3_64_with_seed(self.dataset.entry(sample)?.id.as_bytes(), hash)))
    }

    /// Where to return tensors that are done with.
    pub fn buffers(&self) -> &dyn Buffers {
        &self.pool
    }

    /// Whether a thread may hold one of its locks. In a child that was forked meanwhile, it would for ever.
    pub fn is_in_use(&self) -> bool {
        self.users.load(Ordering::SeqCst) > 0
    }

    /// The example that an unshuffled epoch has at `index`. One that is skipped gives way to the first that works in
    /// an order that depends on the seed, the epoch and `index` alone, and is named among that one's flaws.
    pub fn example(&self, epoch: u64, index: u64) -> Result<Example> {
        let _user = User::of(&self.users);
        let error = match self.make(epoch, index) {
            Err(error) if self.skips && error.sample().is_some() => error,
            made => return made,
        };
        let (others, mut failed) =
            (Shuffle::of_replacements(self.seed, epoch, index, self.order.len()), HashSet::new());
        failed.insert(self.order.locate(index).0);
        for other in (0..self.order.len()).map(|turn| others.at(turn)) {
            if failed.insert(self.order.locate(other).0) {
                match self.make(epoch, other) {
                    Err(error) if error.sample().is_some() => {}
                    made => {
                        let mut example = made?;
                        example.warnings.push(format!("skipped: {error}").into());
                        return Ok(example);
                    }
                }
            }
        }
        Err(Error::Collate(format!("{}: every sample was skipped; {error}", self.dataset.name()).into()))
    }

    fn make(&self, epoch: u64, index: u64) -> Result<Example> {
        let (place, example) = self.order.locate(index);
        let address = Address { seed: self.seed, epoch, example };
        let example = self.recipe.example(&*self.dataset, self.samples[place], address, None, &self.pool)?;
        self.collator.remember_rules(&example);
        Ok(example)
    }

    /// Collates examples that have been through other hands, each an id and its arrays. Tokens that were added there
    /// are treated as the recipe's own would be, and any other new array is stacked.
    pub fn collate<'a>(&self, rows: Vec<(String, IndexMap<String, Lent<'a>>)>) -> Result<Batch> {
        let _user = User::of(&self.users);
        self.collator.collate(rows.into_iter().map(|(id, arrays)| BorrowedExample { id, arrays }).collect(), &self.pool)
    }

    /// Starts threads that give `finish` the examples of each batch. They stop at the first error.
    pub fn stream<T: Send + 'static>(
        self: Arc<Self>,
        pass: Pass,
        finish: impl Fn(Vec<Example>, &dyn Buffers) -> Result<T> + Send + 'static,
    ) -> Stream<T> {
        let ((sender, batches), is_wanted) = (sync_channel(pass.prefetch.get() - 1), Arc::new(()));
        let (user, wanted, [start, end]) = (User::of(&self.users), Arc::downgrade(&is_wanted), pass.span);
        std::thread::spawn(move || {
            let (_user, len, size) = (user, self.order.len(), pass.batch_size.get());
            let shuffle = pass.shuffle.then(|| Shuffle::new(self.seed, pass.epoch, len));
            let make = |own: u64| {
                let turn = (own * pass.ranks + pass.rank) % len;
                self.example(pass.epoch, shuffle.as_ref().map_or(turn, |shuffle| shuffle.at(turn)))
            };
            in_order(start..end, pass.threads, make, |examples| {
                let mut examples = examples.take_while(|_| wanted.strong_count() > 0);
                for first in (start..end).step_by(size) {
                    let group = examples.by_ref().take(size).collect::<Result<Vec<_>>>();
                    if group.as_ref().is_ok_and(|group| (group.len() as u64) < (end - first).min(size as u64)) {
                        return;
                    }
                    let batch = group.and_then(|group| finish(group, &self.pool));
                    let is_last = batch.is_err();
                    if sender.send(batch).is_err() || is_last {
                        return;
                    }
                }
            });
        });
        Stream { batches, _is_wanted: is_wanted }
    }
}
