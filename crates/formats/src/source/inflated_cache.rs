//! Deciding how long the inflated copy of a compressed file stays in memory.
//!
//! Each thread keeps alive the streams that it read last, and an open file holds only a weak reference to its stream.
//! So memory grows with the number of threads, and not with the number of open files.

use std::cell::RefCell;
use std::io;
use std::sync::{Arc, Mutex, Weak};

use crate::lock::lock;

/// A larger stream is inflated into a temporary file instead of memory.
pub(super) const MAX_IN_MEMORY_BYTES: u64 = if cfg!(target_arch = "wasm32") { 1 << 30 } else { 128 << 20 };

/// Besides the stream that it read last, a thread keeps earlier ones while their total is under this. A viewer goes
/// back and forth between an image and its labels.
const EARLIER_STREAMS_BYTES: u64 = if cfg!(target_arch = "wasm32") { 256 << 20 } else { 0 };

/// A thread also keeps this many streams that had to be inflated more than once, within this much memory. That happens
/// to the arrays of an npz file when each sample is a row of them all.
const MAX_REREAD_STREAMS: usize = 7;
const MAX_REREAD_BYTES: u64 = if cfg!(target_arch = "wasm32") { 256 << 20 } else { 128 << 20 };

/// The most streams in an [`InflatedFiles`], and the least size of one. Smaller ones are quick to inflate again, and
/// may be the countless chunks of one array.
const MAX_HELD_STREAMS: usize = 16;
const MIN_HELD_BYTES: u64 = 1 << 20;

thread_local! {
    /// The streams of the [`InflatedFiles`] that is collecting on this thread, if one is.
    static HELD_STREAMS: RefCell<Option<Vec<Arc<InflatedBytes>>>> = const { RefCell::new(None) };

    /// The streams that this thread keeps alive, the newest first.
    static RECENT_STREAMS: RefCell<Vec<RecentStream>> = const { RefCell::new(Vec::new()) };
}

/// All that a compressed stream inflates to.
pub(super) enum InflatedBytes {
    InMemory(Vec<u8>),
    #[cfg(not(target_arch = "wasm32"))]
    /// The file has no path, and is deleted when it is dropped.
    InFile(std::fs::File),
}

/// What all the open handles of one compressed stream share, so that only one of them has to inflate it.
pub(crate) type SharedStream = Arc<Mutex<StreamState>>;

#[derive(Default)]
pub(crate) struct StreamState {
    /// The inflated bytes, for as long as some thread keeps them.
    bytes: Weak<InflatedBytes>,
    times_inflated: u64,
}

struct RecentStream {
    bytes: Arc<InflatedBytes>,
    size_bytes: u64,
    is_reread: bool,
}

/// Keeps compressed files inflated until it is dropped, for a caller that goes back and forth between a few of them.
#[derive(Default)]
pub struct InflatedFiles(Vec<Arc<InflatedBytes>>);

/// Ends the collection for an [`InflatedFiles`] when it is dropped, which a panic does too.
struct Collection<'a>(&'a mut InflatedFiles);

impl InflatedFiles {
    /// Adds the files that `work` reads on this thread.
    pub fn hold_during<T>(&mut self, work: impl FnOnce() -> T) -> T {
        HELD_STREAMS.set(Some(std::mem::take(&mut self.0)));
        let _collection = Collection(self);
        work()
    }
}

impl Drop for Collection<'_> {
    fn drop(&mut self) {
        *self.0 = InflatedFiles(HELD_STREAMS.take().unwrap_or_default());
    }
}

/// The bytes of `stream`, which are `size_bytes` long. `inflate` is called only if no thread has them.
pub(super) fn get_or_inflate(
    stream: &SharedStream,
    size_bytes: u64,
    inflate: impl FnOnce() -> io::Result<InflatedBytes>,
) -> io::Result<Arc<InflatedBytes>> {
    let mut state = lock(stream);
    let bytes = match state.bytes.upgrade() {
        Some(bytes) => bytes,
        None => {
            // Evict old streams before inflating the new one, to keep peak memory low.
            RECENT_STREAMS.with_borrow_mut(drop_streams_over_budget);
            let bytes = Arc::new(inflate()?);
            state.bytes = Arc::downgrade(&bytes);
            state.times_inflated += 1;
            bytes
        }
    };
    HELD_STREAMS.with_borrow_mut(|held| {
        if let Some(held) = held
            && size_bytes >= MIN_HELD_BYTES
            && held.len() < MAX_HELD_STREAMS
            && !held.iter().any(|other| Arc::ptr_eq(other, &bytes))
        {
            held.push(bytes.clone());
        }
    });
    RECENT_STREAMS.with_borrow_mut(|streams| {
        streams.retain(|recent| !Arc::ptr_eq(&recent.bytes, &bytes));
        drop_streams_over_budget(streams);
        streams.insert(0, RecentStream { bytes: bytes.clone(), size_bytes, is_reread: state.times_inflated > 1 });
    });
    Ok(bytes)
}

/// Goes through the streams from the newest, and drops each that fits neither the budget for earlier streams nor the
/// one for reread streams.
fn drop_streams_over_budget(streams: &mut Vec<RecentStream>) {
    let mut total_bytes = 0;
    let mut in_memory_bytes = 0;
    let mut reread_count = 0;
    for stream in std::mem::take(streams) {
        total_bytes += stream.size_bytes;
        if stream.size_bytes <= MAX_IN_MEMORY_BYTES {
            in_memory_bytes += stream.size_bytes;
        }
        if stream.is_reread {
            reread_count += 1;
        }
        let fits_as_earlier = (..EARLIER_STREAMS_BYTES).contains(&total_bytes);
        let fits_as_reread =
            stream.is_reread && reread_count <= MAX_REREAD_STREAMS && in_memory_bytes <= MAX_REREAD_BYTES;
        if fits_as_earlier || fits_as_reread {
            streams.push(stream);
        }
    }
}
