//! A dataset's batches, made ahead on threads.

use std::fmt;
use std::num::{NonZeroU64, NonZeroUsize};

use super::{Batch, Dataset};
use crate::internal::{Pass, Stream, default_threads};
use crate::{Error, Result};

/// Gives the batches of any epoch of a [`Dataset`].
///
/// ```
/// use patchlens_engine::{Dataset, Loader};
///
/// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures"))?;
/// let data = Dataset::builder("volumes.zarr").recipe("volume-patches").param("shape", 4).param("count", 5).open()?;
/// let second_of_two = Loader::builder(&data).batch_size(2).rank(1, 2).build()?;
/// assert_eq!(second_of_two.len(), 3);
///
/// let mut ids = Vec::new();
/// for batch in second_of_two.epoch(0) {
///     ids.push(batch?.ids().join(" "));
/// }
/// assert_eq!(ids, ["train_1 train_1", "valid_1 valid_1", "valid_1"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Loader {
    dataset: Dataset,
    /// The settings that all epochs share. `resume` fills in `epoch`, `start` and `limit`.
    pass: Pass,
    drop_last: bool,
    prefetch: NonZeroUsize,
}

impl Loader {
    /// Starts to describe a loader.
    pub fn builder(dataset: &Dataset) -> LoaderBuilder {
        LoaderBuilder {
            dataset: dataset.clone(),
            batch_size: 1,
            shuffle: false,
            drop_last: false,
            threads: default_threads().get(),
            prefetch: 2,
            rank: 0,
            world_size: 1,
        }
    }

    /// The number of batches in an epoch, which is the same for every rank.
    pub fn len(&self) -> usize {
        self.example_count().div_ceil(self.pass.batch_size.get())
    }

    /// Whether there are no batches, as when `drop_last` leaves none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Starts making the batches of an epoch. Each epoch has its own random draws, and its own order if it is shuffled.
    pub fn epoch(&self, epoch: u64) -> Batches {
        self.resume(epoch, 0)
    }

    /// As [`Self::epoch`], but without the first `batches_done` batches, which are not made at all.
    ///
    /// ```
    /// use patchlens_engine::{Dataset, Loader};
    ///
    /// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures"))?;
    /// let patches = Dataset::builder("volumes.zarr").recipe("volume-patches").param("shape", 4);
    /// let data = patches.param("position", "uniform").param("count", 5).open()?;
    /// let loader = Loader::builder(&data).batch_size(3).shuffle(true).drop_last(true).build()?;
    ///
    /// let last = loader.epoch(7).last().unwrap()?;
    /// let rest = loader.resume(7, 2).collect::<Result<Vec<_>, _>>()?;
    /// assert_eq!(rest.len(), 1);
    /// assert_eq!(rest[0].array("image")?.view::<f32>()?, last.array("image")?.view::<f32>()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn resume(&self, epoch: u64, batches_done: usize) -> Batches {
        let end = self.example_count();
        let start = batches_done.saturating_mul(self.pass.batch_size.get()).min(end);
        let pass = Pass { epoch, start: start as u64, limit: Some((end - start) as u64), ..self.pass.clone() };
        let batches_left = self.len().saturating_sub(batches_done);
        // The channel allocates room for `prefetch` batches up front, so a huge value is capped near the number of
        // batches left.
        let prefetch = self.prefetch.min(NonZeroUsize::MIN.saturating_add(batches_left));
        let stream = self
            .dataset
            .driver
            .clone()
            .stream(pass, prefetch, |examples, buffers| Ok(patchlens_recipe::Batch::collate(examples, buffers)?));
        Batches { dataset: self.dataset.clone(), stream, batches_left }
    }

    /// The number of examples that one rank takes in an epoch.
    fn example_count(&self) -> usize {
        let world_size = self.pass.world_size.get() as usize;
        let batch_size = self.pass.batch_size.get();
        if self.drop_last {
            // The integer divisions round down, to a whole number of batches on every rank.
            self.dataset.len() / world_size / batch_size * batch_size
        } else {
            self.dataset.len().div_ceil(world_size)
        }
    }
}

/// The choices that decide how a [`Loader`] makes batches. It comes from [`Loader::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct LoaderBuilder {
    dataset: Dataset,
    batch_size: usize,
    shuffle: bool,
    drop_last: bool,
    threads: usize,
    prefetch: usize,
    rank: usize,
    world_size: usize,
}

impl LoaderBuilder {
    /// The number of examples in a batch of one rank. The default is 1.
    pub fn batch_size(mut self, batch_size: usize) -> Self {
        self.batch_size = batch_size;
        self
    }

    /// Whether to take the examples in an order that depends on the dataset's seed and the epoch. By default, no.
    pub fn shuffle(mut self, shuffle: bool) -> Self {
        self.shuffle = shuffle;
        self
    }

    /// Whether to leave out the examples that do not fill a batch on every rank. By default, no.
    pub fn drop_last(mut self, drop_last: bool) -> Self {
        self.drop_last = drop_last;
        self
    }

    /// The number of threads, which never changes a result. The default is one for each core, up to 16.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// The most batches to have ready. The default is 2. Each thread also holds up to two examples.
    pub fn prefetch(mut self, batches: usize) -> Self {
        self.prefetch = batches;
        self
    }

    /// For distributed training: splits each epoch among `world_size` processes, and takes the part of `rank`, which is
    /// counted from 0.
    ///
    /// All ranks get the same number and sizes of batches. Without `drop_last`, the epoch's first examples are repeated
    /// as needed to make that so.
    pub fn rank(mut self, rank: usize, world_size: usize) -> Self {
        self.rank = rank;
        self.world_size = world_size;
        self
    }

    /// Checks the choices. No thread is started until an epoch is.
    pub fn build(self) -> Result<Loader> {
        let world_size = NonZeroU64::new(self.world_size as u64).ok_or_else(|| is_zero("world_size"))?;
        if self.rank >= self.world_size {
            return Err(Error::request(format!("rank must be from 0 to {}, not {}", self.world_size - 1, self.rank)));
        }
        let pass = Pass {
            sampler: None,
            shuffling: self.shuffle.into(),
            rank: self.rank as u64,
            world_size,
            batch_size: NonZeroUsize::new(self.batch_size).ok_or_else(|| is_zero("batch_size"))?,
            threads: NonZeroUsize::new(self.threads).ok_or_else(|| is_zero("threads"))?,
            ..Pass::default()
        };
        let prefetch = NonZeroUsize::new(self.prefetch).ok_or_else(|| is_zero("prefetch"))?;
        Ok(Loader { dataset: self.dataset, pass, drop_last: self.drop_last, prefetch })
    }
}

fn is_zero(argument: &str) -> Error {
    Error::request(format!("{argument} must be a whole number from 1, not 0"))
}

/// The batches of one epoch, in order. An error is the last item. Dropping this stops its threads.
#[must_use]
pub struct Batches {
    dataset: Dataset,
    stream: Stream<patchlens_recipe::Batch>,
    batches_left: usize,
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        if self.batches_left == 0 {
            return None;
        }
        // If the channel closes early, a thread has crashed. That must not look like the end of the epoch.
        let received = self.stream.batches.recv().unwrap_or_else(|_| Err(Error::other("a thread has crashed")));
        self.batches_left = if received.is_ok() { self.batches_left - 1 } else { 0 };
        Some(received.map(|batch| Batch::new(batch, &self.dataset.driver)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.batches_left.min(1), Some(self.batches_left))
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Batches").field("batches_left", &self.batches_left).finish_non_exhaustive()
    }
}
