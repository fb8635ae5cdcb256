//! A pool that reuses the large buffers of finished examples for later ones, because fresh memory is slow to touch.

use std::sync::{Mutex, PoisonError};

use patchlens_compute::{Buffers, zeroed};

/// Buffers of fewer 64-bit words than this are not pooled, as the allocator reuses them well by itself.
const MIN_WORDS: usize = 8 << 10;

/// The most buffers in the pool. A caller may hold any number of examples and then drop them all, so the oldest
/// buffers are freed past this limit or past [`MAX_TOTAL_WORDS`].
const MAX_BUFFERS: usize = 256;

/// The most words in all of the pool's buffers together, unless it has only one.
const MAX_TOTAL_WORDS: usize = 1 << 28;

/// Free buffers that threads share. For each size, within a factor of two, the pool never holds more buffers than were
/// in use at the same time.
#[derive(Default)]
pub struct BufferPool {
    /// The oldest buffer comes first.
    free: Mutex<Vec<Vec<u64>>>,
}

impl BufferPool {
    /// Frees every buffer, for when memory has run out.
    pub fn clear(&self) {
        self.free.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// Takes the newest free buffer that has at least `words` words, and fewer than twice as many.
    fn reuse(&self, words: usize) -> Option<Vec<u64>> {
        let mut free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = free.iter().rposition(|buffer| (words..words.saturating_mul(2)).contains(&buffer.len())) {
            return Some(free.remove(index));
        }
        // A buffer that is slightly too small shows that the sizes are changing, so it is freed.
        if let Some(index) = free.iter().position(|buffer| (words / 2..words).contains(&buffer.len())) {
            free.remove(index);
        }
        None
    }
}

impl Buffers for BufferPool {
    fn take(&self, words: usize) -> Vec<u64> {
        if words >= MIN_WORDS
            && let Some(buffer) = self.reuse(words)
        {
            return buffer;
        }
        let buffer = zeroed(words);
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(&buffer);
        buffer
    }

    fn give(&self, buffer: Vec<u64>) {
        if buffer.len() < MIN_WORDS {
            return;
        }
        // A forked child also returns its arrays here, and may have inherited the lock in a held state. So if the lock
        // is taken, the buffer is simply freed.
        let Ok(mut free) = self.free.try_lock() else { return };
        free.push(buffer);
        while is_over_limit(&free) {
            free.remove(0);
        }
    }
}

fn is_over_limit(free: &[Vec<u64>]) -> bool {
    let total_words: usize = free.iter().map(Vec::len).sum();
    free.len() > MAX_BUFFERS || (free.len() > 1 && total_words > MAX_TOTAL_WORDS)
}

/// Asks Linux for huge pages, as NumPy does. They make the first touch of new memory several times cheaper.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ask_for_huge_pages(buffer: &[u64]) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let start = buffer.as_ptr().cast::<u8>();
    let unaligned_bytes = start.align_offset(HUGE_PAGE_BYTES);
    if let Some(len @ HUGE_PAGE_BYTES..) = size_of_val(buffer).checked_sub(unaligned_bytes) {
        // SAFETY: the range starts within the buffer, and this advice changes no contents.
        unsafe { libc::madvise(start.add(unaligned_bytes).cast_mut().cast(), len, libc::MADV_HUGEPAGE) };
    }
}
