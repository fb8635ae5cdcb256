//! Running work on every core, in bounded memory and with results in a fixed order.

use std::sync::{Mutex, PoisonError};

use patchlens_compute::{Fresh, Tensor};
use patchlens_formats::ArrayRead;
use rayon::prelude::*;

use crate::error::Result;

/// Runs `job` in a thread pool of its own, because rayon's global pool does not survive a fork.
pub(crate) fn on_threads<T: Send>(job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    keep_freed_memory();
    rayon::ThreadPoolBuilder::new().build()?.install(job)
}

/// Stops glibc from handing each wave's buffers back to the system, as new pages cost more than the work done in them.
#[allow(unsafe_code)]
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for threshold in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        const THRESHOLD_BYTES: i32 = 16 << 20;
        // SAFETY: the call takes no pointer, and changes only where later allocations lie.
        unsafe { libc::mallopt(threshold, THRESHOLD_BYTES) };
    }
}

/// Calls `prepare` on the items in parallel, and `consume` on the results in order.
///
/// The items are taken in waves of at most `wave_len`. One wave is prepared while the wave before it is consumed, so
/// no more than two are in memory.
pub(crate) fn in_waves<I: Send + Sync, T: Send>(
    mut items: impl Iterator<Item = I>,
    wave_len: u64,
    prepare: impl Fn(&I) -> Result<T> + Sync,
    mut consume: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let wave_len = wave_len.clamp(1, 2 * rayon::current_num_threads() as u64) as usize;
    let mut prepared = Vec::new();
    loop {
        let wave: Vec<I> = items.by_ref().take(wave_len).collect();
        let consume_previous = || prepared.into_iter().try_for_each(&mut consume);
        let prepare_next = || {
            // Collecting every result first means that the earliest item's error is reported, whichever thread finishes
            // first.
            let results: Vec<Result<T>> = wave.par_iter().map(&prepare).collect();
            results.into_iter().collect::<Result<Vec<T>>>()
        };
        let (consumed, next) = rayon::join(consume_previous, prepare_next);
        consumed?;
        prepared = next?;
        if wave.is_empty() {
            return Ok(());
        }
    }
}

/// Carries out a planned read, decoding its chunks on every core.
pub(crate) fn load_in_parallel(read: &ArrayRead) -> Result<Tensor> {
    let values = Mutex::new(read.start_output(&Fresh));
    let batches: Vec<_> = read.batches().collect();
    batches.into_par_iter().try_for_each_init(Vec::new, |scratch, batch| {
        read.decode(batch, scratch, |row, decoded| {
            read.copy_to_output(row, decoded, values.lock().unwrap_or_else(PoisonError::into_inner).bytes_mut())
        })
    })?;
    Ok(values.into_inner().unwrap_or_else(PoisonError::into_inner))
}
