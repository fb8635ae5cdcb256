//! Runs numbered jobs on several threads, and gives their results in the order of their numbers.
//!
//! The threads last only as long as the call. No global pool is used, since one would not survive a fork.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

/// Each thread holds whole examples, and one thread collates, so more threads than this only cost memory.
const MAX_DEFAULT_THREADS: NonZeroUsize = NonZeroUsize::new(16).unwrap();

/// No more threads than this are started, however many are asked for.
const MAX_THREADS: u64 = 1024;

/// How many jobs for each thread may be queued, running or finished ahead of the consumer.
const JOBS_AHEAD_PER_THREAD: usize = 2;

/// One thread for each core, up to 16.
pub fn default_threads() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN).min(MAX_DEFAULT_THREADS)
}

/// Calls `make` for each of the `numbers`, and lends `consume` the results in order.
///
/// With one thread, the calling thread does everything. If `make` panics on another, the results end early, and the
/// panic is passed on once `consume` has returned.
pub(super) fn map_in_order<T: Send, R>(
    numbers: Range<u64>,
    threads: NonZeroUsize,
    make: impl Fn(u64) -> T + Sync,
    consume: impl FnOnce(&mut dyn Iterator<Item = T>) -> R,
) -> R {
    let job_count = numbers.end.saturating_sub(numbers.start);
    let threads = (threads.get() as u64).min(MAX_THREADS).min(job_count) as usize;
    if threads <= 1 {
        return consume(&mut numbers.map(make));
    }

    let (job_sender, job_receiver) = channel();
    let queue = JobQueue { jobs: Mutex::new(job_receiver), is_closed: AtomicBool::new(false) };
    std::thread::scope(|scope| {
        // The system may refuse some of the threads, and fewer give the same results.
        let mut started = 0;
        while started < threads && std::thread::Builder::new().spawn_scoped(scope, || queue.work(&make)).is_ok() {
            started += 1;
        }
        if started == 0 {
            return consume(&mut numbers.map(&make));
        }
        let mut results = OrderedResults { unqueued: numbers, job_sender, pending: VecDeque::new(), queue: &queue };
        for _ in 0..JOBS_AHEAD_PER_THREAD * started {
            results.queue_next_job();
        }
        consume(&mut results.fuse())
    })
}

struct Job<T> {
    number: u64,
    result: SyncSender<T>,
}

/// The jobs that wait for a thread. Whichever thread is free takes the next.
struct JobQueue<T> {
    jobs: Mutex<Receiver<Job<T>>>,
    /// Set when nobody wants the results any more, so that the jobs which are still queued are not started.
    is_closed: AtomicBool,
}

impl<T> JobQueue<T> {
    /// Does jobs until there are no more, or their results are not wanted.
    fn work(&self, make: impl Fn(u64) -> T) {
        while let Some(job) = self.next_job() {
            if job.result.send(make(job.number)).is_err() {
                return;
            }
        }
    }

    fn next_job(&self) -> Option<Job<T>> {
        let job = self.jobs.lock().ok()?.recv().ok()?;
        if self.is_closed.load(Ordering::Relaxed) { None } else { Some(job) }
    }
}

/// An iterator that waits for each result in turn, and queues one more job whenever it yields one. Dropping it stops
/// the threads.
struct OrderedResults<'a, T> {
    unqueued: Range<u64>,
    job_sender: Sender<Job<T>>,
    /// Where the results of the queued jobs will arrive, the oldest first.
    pending: VecDeque<Receiver<T>>,
    queue: &'a JobQueue<T>,
}

impl<T> OrderedResults<'_, T> {
    fn queue_next_job(&mut self) {
        let Some(number) = self.unqueued.next() else { return };
        let (sender, receiver) = sync_channel(1);
        if self.job_sender.send(Job { number, result: sender }).is_ok() {
            self.pending.push_back(receiver);
        }
    }
}

impl<T> Iterator for OrderedResults<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let result = self.pending.pop_front()?.recv().ok();
        self.queue_next_job();
        result
    }
}

impl<T> Drop for OrderedResults<'_, T> {
    fn drop(&mut self) {
        self.queue.is_closed.store(true, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::time::Duration;

    use super::*;

    const THREADS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

    #[test]
    fn results_come_in_order_however_long_each_takes() {
        let make = |number: u64| {
            std::thread::sleep(Duration::from_millis(2 - number % 3));
            number
        };
        let results = map_in_order(5..30, THREADS, make, |results| Vec::from_iter(results));
        assert_eq!(results, Vec::from_iter(5..30));
    }

    #[test]
    fn only_a_few_jobs_run_ahead_of_the_consumer() {
        let started = AtomicUsize::new(0);
        let make = |_| started.fetch_add(1, Ordering::SeqCst);
        map_in_order(0..1000, THREADS, make, |results| results.take(4).count());
        assert!(started.into_inner() <= 4 + JOBS_AHEAD_PER_THREAD * THREADS.get());
    }
}
