//! Running a recipe on bytes that have to be awaited.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};

use lru::LruCache;
use patchlens_compute::{Buffers, Fresh, Tensor};
use patchlens_dataset::Dataset;
use patchlens_formats::{Extent, Read};
use patchlens_recipe::{Address, Error, Example, FieldRead, Purpose, Reader, Recipe};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::bytes::{self, Run};
use crate::{Failure, Result};

/// Editing a parameter seldom changes what is read, so the last reads are kept.
const CACHE_BYTES: usize = 96 << 20;

thread_local! {
    static READS: RefCell<LruCache<u64, Tensor>> = RefCell::new(LruCache::unbounded());
}

/// A hash that every worker agrees on.
pub(crate) fn fingerprint(value: impl Hash) -> u64 {
    Xxh3DefaultBuilder.hash_one(value)
}

/// Reads for a plan. When bytes are missing it notes them and says "pending", and [`Self::until_done`] fetches
/// them and tries again. Planning is cheap, and nothing else is repeated.
pub(crate) struct Fetcher {
    /// The source and the sample within it, if the reads are to be kept.
    sample: Option<(u32, usize)>,
    missing: RefCell<Vec<Extent>>,
    held: RefCell<Vec<Run>>,
}

impl Fetcher {
    pub(crate) fn new(sample: Option<(u32, usize)>) -> Self {
        Self { sample, missing: RefCell::default(), held: RefCell::default() }
    }

    pub(crate) async fn example(
        &self,
        recipe: &Recipe,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
    ) -> Result<Example> {
        let mut draw =
            self.until_done(|| recipe.draw(dataset, sample, address, Purpose::Training, self, &Fresh)).await?;
        let wanted = draw.plan.inputs_of_outputs();
        let inputs = self.until_done(|| draw.take_inputs(&wanted, self, &Fresh)).await?;
        Ok(recipe.compute(draw, inputs, None, &Fresh)?)
    }

    pub(crate) fn key(&self, read: &FieldRead) -> u64 {
        fingerprint((self.sample, &read.name, &read.selection))
    }

    pub(crate) async fn until_done<T>(&self, attempt: impl FnMut() -> patchlens_recipe::Result<T>) -> Result<T> {
        self.outcome(attempt).await?.map_err(|error| match error {
            // The page shows the step, so the place in the file would only be noise.
            Error::Document(mistake) | Error::Misfit { mistake, .. } => Failure(mistake.message.to_string()),
            other => other.into(),
        })
    }

    /// The outer error is that of a fetch.
    pub(crate) async fn outcome<T>(
        &self,
        mut attempt: impl FnMut() -> patchlens_recipe::Result<T>,
    ) -> Result<patchlens_recipe::Result<T>> {
        loop {
            match attempt() {
                Err(Error::Pending) => {
                    let missing = self.missing.take();
                    let fetched = bytes::fetch(&missing).await?;
                    if let Some(extent) = bytes::hold(&missing).1.first() {
                        return Err(patchlens_formats::Error::truncated(extent.blob.name(), extent.range.end).into());
                    }
                    self.held.borrow_mut().extend(fetched);
                }
                outcome => return Ok(outcome),
            }
        }
    }

    fn require<'a>(&self, extents: impl IntoIterator<Item = &'a Extent>) -> patchlens_recipe::Result<()> {
        let (held, missing) = bytes::hold(extents);
        self.held.borrow_mut().extend(held);
        self.missing.replace(missing);
        if self.missing.borrow().is_empty() { Ok(()) } else { Err(Error::Pending) }
    }
}

impl Reader for Fetcher {
    fn prepare(&self, reads: &[&FieldRead]) -> patchlens_recipe::Result<()> {
        let reads: Vec<_> =
            reads.iter().filter(|read| !READS.with_borrow(|cache| cache.contains(&self.key(read)))).collect();
        let indexes =
            reads.iter().map(|read| read.field.array().indexes(&read.selection.region(&read.field.info().shape)));
        self.require(indexes.collect::<Result<Vec<_>, _>>().map_err(patchlens_dataset::Error::from)?.iter().flatten())?;
        let plans = reads.iter().map(|read| Read::plan(read.field.array(), &read.selection));
        self.require(
            plans
                .collect::<Result<Vec<_>, _>>()
                .map_err(patchlens_dataset::Error::from)?
                .iter()
                .flat_map(Read::extents),
        )
    }

    fn read(&self, read: &FieldRead, buffers: &dyn Buffers) -> patchlens_formats::Result<Tensor> {
        if self.sample.is_none() {
            return ().read(read, buffers);
        }
        READS.with_borrow_mut(|cache| {
            let tensor = cache.try_get_or_insert(self.key(read), || ().read(read, buffers))?.clone();
            while cache.iter().map(|(_, tensor)| tensor.bytes().len()).sum::<usize>() > CACHE_BYTES {
                cache.pop_lru();
            }
            Ok(tensor)
        })
    }
}
