//! Makes the batches of a pass in the background, a few ahead of a training loop.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use patchlens_compute::Buffers;
use patchlens_recipe::Example;

use super::batching::PassEvent;
use super::{Driver, Pass};
use crate::{Error, Result};

/// Batches that are being made ahead. Dropping this stops the threads, without waiting for them.
pub struct Stream<T> {
    /// The batches in order. An error is the last item, unless it is that of an example which was left out. If a thread
    /// panics, the channel closes early.
    pub batches: Receiver<Result<T>>,
    /// The background thread holds a weak reference to this, and stops once it has been dropped.
    _is_wanted: Arc<()>,
}

impl Driver<'static> {
    /// Starts the pass in the background. `finish` turns each batch's examples into a result, and up to `prefetch`
    /// results are kept ready.
    pub fn stream<T: Send + 'static>(
        self: Arc<Self>,
        pass: Pass,
        prefetch: NonZeroUsize,
        finish: impl Fn(Vec<Example>, &dyn Buffers) -> Result<T> + Send + 'static,
    ) -> Stream<T> {
        // The thread holds one more batch while it waits to send, so the channel needs one slot fewer than `prefetch`.
        let (sender, batches) = sync_channel(prefetch.get() - 1);
        let stream = Stream { batches, _is_wanted: Arc::new(()) };
        let weak_stream = Arc::downgrade(&stream._is_wanted);
        // This is marked before the thread starts, since the caller may fork at once.
        let in_use = self.mark_in_use();

        let started = std::thread::Builder::new().spawn(move || {
            let _in_use = in_use;
            let is_wanted = || weak_stream.strong_count() > 0;
            self.drive(&pass, None, is_wanted, |events| {
                for event in events {
                    let may_go_on_after_error = matches!(event, PassEvent::LeftOut(_));
                    let item = match event {
                        PassEvent::Group(examples) => self.using_pool(|| finish(examples, self.buffers())),
                        PassEvent::LeftOut(error) | PassEvent::Failed(error) => Err(error),
                    };
                    let is_last = item.is_err() && !may_go_on_after_error;
                    if sender.send(item).is_err() || is_last {
                        return;
                    }
                }
            });
        });
        if let Err(cause) = started {
            let (sender, batches) = sync_channel(1);
            sender.send(Err(Error::other(format!("cannot start a thread: {cause}")))).ok();
            return Stream { batches, ..stream };
        }
        stream
    }
}
