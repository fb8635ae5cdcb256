//! Numbered jobs on threads that last as long as the call, with their results in order.

use std::collections::VecDeque;
use std::iter::from_fn;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::mpsc::{SyncSender, channel, sync_channel};
use std::sync::{Arc, Mutex};

/// Each thread holds whole examples, and one thread collates, so more only costs memory.
const MAX_DEFAULT_THREADS: NonZeroUsize = NonZeroUsize::new(16).unwrap();
const MAX_THREADS: u64 = 1024;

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
    let (threads, make) =
        ((threads.get() as u64).min(MAX_THREADS).min(turns.end.saturating_sub(turns.start)) as usize, &make);
    if threads <= 1 {
        return consume(&mut turns.map(make));
    }
    // Whichever thread is free takes the next turn, and two for each thread are asked for ahead.
    let ((jobs, queue), is_wanted) = (channel::<(u64, SyncSender<T>)>(), Arc::new(()));
    let (queue, wanted) = (Mutex::new(queue), Arc::downgrade(&is_wanted));
    let next = || queue.lock().ok()?.recv().ok().filter(|_| wanted.strong_count() > 0);
    std::thread::scope(|scope| {
        let (jobs, _is_wanted) = (jobs, is_wanted);
        for _ in 0..threads {
            scope.spawn(|| from_fn(&next).try_for_each(|(turn, done)| done.send(make(turn)).ok()));
        }
        let mut asked = turns.map_while(|turn| {
            let (done, result) = sync_channel(1);
            jobs.send((turn, done)).ok().map(|()| result)
        });
        let mut ahead = VecDeque::from_iter(asked.by_ref().take(2 * threads));
        let results = from_fn(|| {
            let result = ahead.pop_front()?.recv().ok();
            ahead.extend(asked.next());
            result
        });
        consume(&mut results.fuse())
    })
}
