//! Buffers that go round from one example to the next.

use std::sync::{Mutex, PoisonError};

use patchlens_compute::Buffers;

/// The allocator reuses smaller buffers well by itself.
const MIN_WORDS: usize = 8 << 10;

/// A caller may hold any number of examples and then drop them all, so the oldest buffers go past these limits.
const MAX_BUFFERS: usize = 256;
const MAX_WORDS: usize = 1 << 28;

/// Touching new memory costs several times less so. NumPy asks too.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ask_for_huge_pages(buffer: &[u64]) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let start = buffer.as_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE_BYTES);
    if let Some(len @ HUGE_PAGE_BYTES..) = size_of_val(buffer).checked_sub(skipped) {
        // SAFETY: the range starts within the buffer, and this advice changes no contents.
        unsafe { libc::madvise(start.add(skipped).cast_mut().cast(), len, libc::MADV_HUGEPAGE) };
    }
}

/// Of each size, within a factor of two, it holds no more buffers than were once in use together.
#[derive(Default)]
pub(crate) struct Pool(Mutex<Vec<Vec<u64>>>);

impl Buffers for Pool {
    fn take(&self, words: usize) -> Vec<u64> {
        if words >= MIN_WORDS {
            let mut free = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(index) = free.iter().rposition(|buffer| (words..2 * words).contains(&buffer.len())) {
                return free.remove(index);
            }
            // One of about this size did not fit, so the sizes are changing and it makes way.
            if let Some(index) = free.iter().position(|buffer| (words / 2..words).contains(&buffer.len())) {
                free.remove(index);
            }
        }
        let buffer = vec![0; words];
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(&buffer);
        buffer
    }

    fn give(&self, buffer: Vec<u64>) {
        // Waiting could be for ever in a forked child, whose arrays still come back here.
        let Some(mut free) = (buffer.len() >= MIN_WORDS).then(|| self.0.try_lock().ok()).flatten() else { return };
        free.push(buffer);
        while free.len() > MAX_BUFFERS || free.len() > 1 && free.iter().map(Vec::len).sum::<usize>() > MAX_WORDS {
            free.remove(0);
        }
    }
}
