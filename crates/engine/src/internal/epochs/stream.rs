//! Makes the batches of a pass in the background, a few ahead of a training loop.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use patchlens_compute::Buffers;
use patchlens_recipe::Example;

use super::batching::PassEvent;
use super::{Driver, Pass};
use crate::Result;

/// Batches that are being made ahead. Dropping this stops the threads, without waiting for them.
pub struct Stream<T> {
    /// The batches in order. An error is the last item, unless it is that of an example which was left out. If a thread
    /// panics, the channel closes early.
    pub batches: Receiver<Result<T>>,
    /// The threads hold a weak reference to this, and stop when it has gone.
    _is_wanted: Arc<()>,
}

impl Driver<'static> {
    /// Starts threads that give `finish` the examples of each batch, and keep up to `prefetch` of its results ready.
    pub fn stream<T: Send + 'static>(
        self: Arc<Self>,
        pass: Pass,
        prefetch: NonZeroUsize,
        finish: impl Fn(Vec<Example>, &dyn Buffers) -> Result<T> + Send + 'static,
    ) -> Stream<T> {
        // One more batch is ready in the thread that waits to send it.
        let (sender, batches) = sync_channel(prefetch.get() - 1);
        let stream = Stream { batches, _is_wanted: Arc::new(()) };
        let weak_stream = Arc::downgrade(&stream._is_wanted);
        // This is marked before the thread starts, since the caller may fork at once.
        let in_use = self.mark_in_use();

        std::thread::spawn(move || {
            let _in_use = in_use;
            let is_wanted = || weak_stream.strong_count() > 0;
            self.drive(&pass, None, is_wanted, |events| {
                for event in events {
                    let may_go_on_after_error = matches!(event, PassEvent::LeftOut(_));
                    let item = match event {
                        PassEvent::Group(examples) => finish(examples, self.buffers()),
                        PassEvent::LeftOut(error) | PassEvent::Failed(error) => Err(error),
                    };
                    let is_last = item.is_err() && !may_go_on_after_error;
                    if sender.send(item).is_err() || is_last {
                        return;
                    }
                }
            });
        });
        stream
    }
}
