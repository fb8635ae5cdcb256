//! Lets a recipe, which reads synchronously, run on bytes that have to be awaited.
//!
//! When the planner is about to read bytes that are not cached, the reader records their ranges and stops the planner
//! with [`Error::Pending`]. The bytes are then fetched, and the same call is made again. Planning is cheap, and nothing
//! else is repeated: a pass over a whole field, for a fact of the sample, goes on from the block at which it stopped.

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, Hash};

use patchlens_compute::{Buffers, Fresh, Tensor};
use patchlens_dataset::Dataset;
use patchlens_formats::{ArrayRead, Extent};
use patchlens_protocol::PatchJob;
use patchlens_recipe::{Address, Error, Example, FieldRead, Purpose, Reader, Recipe};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::failure::{Failure, Result};
use crate::fetcher::{CacheLookup, Fetcher, fetch};
use crate::read_cache::ReadCache;
use crate::samples::Samples;
use crate::transfer::CachedBytes;

/// A hash that is the same in every worker.
pub(super) fn fingerprint(value: impl Hash) -> u64 {
    Xxh3DefaultBuilder.hash_one(value)
}

/// Identifies a sample across all the sources that the page has opened.
#[derive(Clone, Copy, Hash)]
struct SampleKey {
    source_number: u32,
    sample: usize,
}

/// Reads the fields of one sample for a recipe.
pub(super) struct FetchingReader<'a> {
    fetcher: &'a dyn Fetcher,
    read_cache: &'a ReadCache,
    /// The sample that the reads are cached under, or `None` if they are not cached.
    cached_as: Option<SampleKey>,
    /// The byte ranges that the last attempt needed and did not find in the cache.
    missing: RefCell<Vec<Extent>>,
    /// The bytes that any attempt has needed, which stay in the byte cache for as long as this reader lives.
    pinned: RefCell<Vec<CachedBytes>>,
    /// The bytes of the latest block of a pass over a whole field, which are let go for the next block.
    pinned_block: RefCell<Vec<CachedBytes>>,
    /// Whether the latest reads that were announced are such a block.
    is_streaming: Cell<bool>,
}

impl<'a> FetchingReader<'a> {
    /// A reader for a sample that is unlikely to be read again soon.
    pub(super) fn uncached(samples: &'a Samples) -> Self {
        Self {
            fetcher: &*samples.fetcher,
            read_cache: &samples.read_cache,
            cached_as: None,
            missing: RefCell::default(),
            pinned: RefCell::default(),
            pinned_block: RefCell::default(),
            is_streaming: Cell::new(false),
        }
    }

    /// A reader for the job's sample, whose reads are kept for later jobs.
    pub(super) fn cached(samples: &'a Samples, job: &PatchJob) -> Self {
        let key = SampleKey { source_number: job.source_number, sample: job.sample };
        Self { cached_as: Some(key), ..Self::uncached(samples) }
    }

    /// The key of a read in the read cache, and on the page's GPU.
    pub(super) fn key(&self, read: &FieldRead) -> u64 {
        fingerprint((self.cached_as, &read.name, &read.selection))
    }

    /// Makes the example that training would get. The error says whose fault it is.
    pub(super) async fn example(
        &self,
        recipe: &Recipe,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
    ) -> patchlens_recipe::Result<Example> {
        let id = dataset.entry(sample)?.id;
        let blame = |error: Error| match error {
            Error::Dataset(cause) if !cause.is_outage() => Error::Sample { id: id.clone(), cause: cause.message() },
            other => other,
        };
        let drawing =
            self.retry_while_pending(|| recipe.draw(dataset, sample, address, Purpose::Training, self, &Fresh));
        let mut draw = drawing.await.unwrap_or_else(|error| Err(recipe_error(error))).map_err(blame)?;
        let wanted = draw.plan.inputs_of_outputs();
        let reading = self.retry_while_pending(|| draw.take_inputs(&wanted, self, &Fresh));
        let inputs = reading.await.unwrap_or_else(|error| Err(recipe_error(error))).map_err(blame)?;
        recipe.compute(draw, inputs, None, &Fresh)
    }

    /// Repeats `attempt`, which reads through this reader, until it has all its bytes.
    pub(super) async fn complete<T>(&self, attempt: impl FnMut() -> patchlens_recipe::Result<T>) -> Result<T> {
        self.retry_while_pending(attempt).await?.map_err(without_location)
    }

    /// As [`Self::complete`], but returns two nested results. The outer error is from fetching, and the inner error is
    /// from the recipe.
    pub(super) async fn retry_while_pending<T>(
        &self,
        mut attempt: impl FnMut() -> patchlens_recipe::Result<T>,
    ) -> patchlens_formats::Result<patchlens_recipe::Result<T>> {
        loop {
            match attempt() {
                Err(Error::Pending) => self.fetch_missing().await?,
                outcome => return Ok(outcome),
            }
        }
    }

    async fn fetch_missing(&self) -> patchlens_formats::Result<()> {
        let missing = self.missing.take();
        let fetched = fetch(self.fetcher, &missing).await?;
        // Bytes that are still missing after a fetch would be requested again forever, so report them as an error.
        if let Some(extent) = self.fetcher.look_up(&mut missing.iter()).missing.first() {
            return Err(patchlens_formats::Error::truncated(extent.blob.name(), extent.range.end));
        }
        self.pin(fetched);
        Ok(())
    }

    fn pin(&self, bytes: Vec<CachedBytes>) {
        let pins = if self.is_streaming.get() { &self.pinned_block } else { &self.pinned };
        pins.borrow_mut().extend(bytes);
    }

    /// Pins those of `extents` that are cached, and records the rest as missing. Returns [`Error::Pending`] if any is
    /// missing.
    fn require(&self, extents: &mut dyn Iterator<Item = &Extent>) -> patchlens_recipe::Result<()> {
        let CacheLookup { pinned, missing } = self.fetcher.look_up(extents);
        let is_ready = missing.is_empty();
        self.pin(pinned);
        self.missing.replace(missing);
        if is_ready { Ok(()) } else { Err(Error::Pending) }
    }
}

/// The page shows the step that an error is about, so its location in the recipe's file would only be noise.
pub(super) fn without_location(error: Error) -> Failure {
    match error {
        Error::Document(mistake) | Error::Misfit { mistake, .. } => Failure(mistake.message),
        other => other.into(),
    }
}

fn recipe_error(error: patchlens_formats::Error) -> Error {
    patchlens_dataset::Error::from(error).into()
}

impl Reader for FetchingReader<'_> {
    fn prepare(&self, reads: &[&FieldRead]) -> patchlens_recipe::Result<()> {
        self.is_streaming.set(reads.iter().any(|read| read.is_streamed));
        // This may be the same block again, so its bytes are let go only once they have been pinned anew.
        let _last_block = if self.is_streaming.get() { self.pinned_block.take() } else { Vec::new() };
        let is_cached = |read: &FieldRead| !read.is_streamed && self.read_cache.contains(self.key(read));
        let uncached: Vec<&FieldRead> = reads.iter().copied().filter(|read| !is_cached(read)).collect();

        // The byte ranges of an array's chunks are known only once its chunk indexes have been fetched.
        let mut indexes = Vec::new();
        for read in &uncached {
            let region = read.selection.region(&read.field.info().shape);
            indexes.extend(read.field.array().extents_before_plan(&region).map_err(recipe_error)?);
        }
        self.require(&mut indexes.iter())?;

        let mut plans = Vec::new();
        for read in &uncached {
            plans.push(ArrayRead::plan(read.field.array(), &read.selection).map_err(recipe_error)?);
        }
        self.require(&mut plans.iter().flat_map(ArrayRead::extents))
    }

    fn read(&self, read: &FieldRead, buffers: &dyn Buffers) -> patchlens_formats::Result<Tensor> {
        // `()` implements `Reader` by decoding directly, which requires all the bytes to be available already.
        let decode = || Reader::read(&(), read, buffers);
        if self.cached_as.is_some() && !read.is_streamed {
            self.read_cache.get_or_read(self.key(read), decode)
        } else {
            decode()
        }
    }
}
