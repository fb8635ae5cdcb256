//! The store of thumbnails: small pictures that workers paint, of which the most recently used are cached.

use std::sync::Arc;

use futures::lock::Mutex;
use js_sys::Uint8Array;
use leptos::prelude::*;
use lru::LruCache;
use patchlens_protocol::request::{CropGrid, DrawExample, DrawSample};
use patchlens_protocol::{Convention, GridCells, PatchJob, ScanSlice};
use patchlens_view::pixels::Pixels;
use patchlens_world::Orientation;

use super::answers::Attempt;
use super::source::Source;
use crate::workers::{Lane, MAX_WORKERS, WithBuffers};

/// The limits of the cache.
const BUDGET_BYTES: usize = 64 << 20;
const MAX_COUNT: usize = 1000;

/// What a thumbnail shows.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum ThumbnailKey {
    /// A sample as it is stored.
    Sample { source_number: u32, sample: usize, convention: Convention },
    /// An example that the recipe makes.
    Example(PatchJob),
    /// Part of a training run's grid of images. The run may still be writing, so each retry reads the grid again.
    GridCells { source_number: u32, retries: u32, cells: GridCells },
}

/// A thumbnail that a worker has painted.
#[derive(Default)]
pub(crate) struct ThumbnailImage {
    /// The shape of what is shown, as text.
    pub(crate) caption: String,
    /// Empty if the picture would have cost too much.
    pub(crate) pixels: Pixels,
    /// What it shows, if it is of a sample and has been turned upright.
    pub(crate) upright: Option<ScanSlice>,
    /// For an example of a patient: the directions of the picture's right, of its bottom, and through it.
    pub(crate) example_orientation: Option<Orientation>,
    /// Says which field the picture goes without, if one cannot be read.
    pub(crate) warning: Option<String>,
}

/// A thumbnail, or why it could not be made.
pub(crate) type ThumbnailResult = Result<Arc<ThumbnailImage>, String>;

/// The cache of thumbnails, and the queues of those that are still to be painted.
#[derive(Clone, Copy)]
pub(crate) struct Thumbnails {
    source: Source,
    /// A retry may find the files changed, so it has no use for the thumbnails from before it.
    cache: StoredValue<LruCache<Attempt<ThumbnailKey>, Arc<ThumbnailImage>>>,
    /// A lock for each worker. Thumbnails queue here, so that one that has scrolled away meanwhile is never asked for.
    queues: StoredValue<Arc<[Mutex<()>; MAX_WORKERS]>>,
}

impl Thumbnails {
    pub(super) fn new(source: Source) -> Self {
        Self { source, cache: StoredValue::new(LruCache::unbounded()), queues: StoredValue::default() }
    }

    pub(crate) fn cached(self, key: &ThumbnailKey) -> Option<Arc<ThumbnailImage>> {
        self.cache.write_value().get(&self.source.attempt(key.clone())).cloned()
    }

    /// Has the worker of that `lane` paint a thumbnail. Returns `None` if the thumbnail is no longer wanted by the time
    /// that the worker is free.
    pub(crate) async fn load(
        self,
        key: ThumbnailKey,
        lane: usize,
        is_wanted: impl Fn() -> bool,
    ) -> Option<ThumbnailResult> {
        let queues = self.queues.get_value();
        let worker = lane % self.source.workers().count();
        let _guard = queues[worker].lock().await;
        if !is_wanted() {
            return None;
        }
        let attempt = untrack(|| self.source.attempt(key));
        let result = self.request(&attempt.question, Lane::Fixed(worker)).await;
        if let Ok(image) = &result {
            self.add_to_cache(attempt, image.clone());
        }
        Some(result)
    }

    async fn request(self, key: &ThumbnailKey, lane: Lane) -> ThumbnailResult {
        let source = self.source;
        let WithBuffers { reply, buffers } = match key.clone() {
            ThumbnailKey::Sample { sample, convention, .. } => {
                source.ask_with_buffers(lane, DrawSample { sample, convention }).await?
            }
            ThumbnailKey::Example(job) => source.ask_with_buffers(lane, DrawExample { job }).await?,
            ThumbnailKey::GridCells { cells, .. } => source.ask_with_buffers(lane, CropGrid { cells }).await?,
        };
        let rgba = buffers.first().map(Uint8Array::to_vec).unwrap_or_default();
        let pixels = Pixels { width: reply.width, rgba };
        Ok(Arc::new(ThumbnailImage {
            caption: reply.caption,
            pixels,
            upright: reply.upright,
            example_orientation: reply.example_orientation,
            warning: reply.warning,
        }))
    }

    fn add_to_cache(self, key: Attempt<ThumbnailKey>, image: Arc<ThumbnailImage>) {
        let mut cache = self.cache.write_value();
        cache.put(key, image);
        loop {
            let size_bytes: usize = cache.iter().map(|(_, image)| image.pixels.rgba.len()).sum();
            if cache.len() <= MAX_COUNT && size_bytes <= BUDGET_BYTES {
                return;
            }
            cache.pop_lru();
        }
    }
}
