//! Numbered jobs on threads that last as long as the call, with their results in order.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::mpsc::sync_channel;

/// Each thread holds whole examples, and one thread collates, so more only costs memory.
const MAX_DEFAULT_THREADS: NonZeroUsize = NonZeroUsize::new(16).unwrap();

pub fn default_threads() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN).min(MAX_DEFAULT_THREADS)
}

/// With one thread, the calling one does everything.
pub(crate) fn in_order<T: Send, R>(
    turns: Range<u64>,
    threads: NonZeroUsize,
    make: impl Fn(u64) -> T + Sync,
    consume: impl FnOnce(&mut dyn Iterator<Item = T>) -> R,
) -> R {
    let (threads, make) = ((threads.get() as u64).min(turns.end.saturating_sub(turns.start)) as usize, &make);
    if threads <= 1 {
        return consume(&mut turns.map(make));
    }
    // Threads take turns, and each holds at most two results. One stops when its receiver is dropped.
    std::thread::scope(|scope| {
        let start = |thread: usize| {
            let (sender, receiver) = sync_channel(1);
            let mut turns = (turns.start + thread as u64..turns.end).step_by(threads);
            scope.spawn(move || turns.try_for_each(|turn| sender.send(make(turn)).ok()));
            receiver
        };
        let receivers: Vec<_> = (0..threads).map(start).collect();
        consume(&mut receivers.iter().cycle().map_while(|receiver| receiver.recv().ok()))
    })
}
