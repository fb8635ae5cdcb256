//! The pool of web workers that read and decode for the page. Asking one is a future, and dropping that future cancels
//! the request.

mod module;
mod worker;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::lock::Mutex;
use js_sys::{Array, Uint8Array};
use leptos::prelude::window;
use patchlens_protocol::{Answer, AnyRequest, Origin, Request, Subject, ToWorker};
use worker::{EncodedReply, Worker, WorkerState, encode};

const MIN_WORKERS: usize = 2;
pub(crate) const MAX_WORKERS: usize = 4;

/// The id of the messages that are not answered.
const NO_REQUEST: u32 = 0;

/// Which worker is asked.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    /// The worker with the fewest pending requests.
    Idlest,
    /// The worker with this index, modulo the pool's size. Related requests use one index, so that they share that
    /// worker's cache.
    Fixed(usize),
}

impl Lane {
    /// The worker that finds the samples.
    pub(crate) const SAMPLES: Self = Self::Fixed(0);
    /// The worker of the Files tab, and of other work that must not wait while the samples are being found.
    pub(crate) const FILES: Self = Self::Fixed(1);
    /// The worker that reads the volume for the 3-D pane.
    pub(crate) const VOLUME: Self = Self::Fixed(2);
    /// The worker that draws examples in the background.
    pub(crate) const SAMPLER: Self = Self::Fixed(3);

    /// The worker that has a subject open.
    pub(crate) fn for_subject(subject: &Subject) -> Self {
        match subject {
            Subject::Sample { .. } => Self::SAMPLES,
            Subject::Array { .. } => Self::FILES,
        }
    }
}

/// A worker's reply, with the bulk buffers that came with it.
pub(crate) struct WithBuffers<T> {
    pub(crate) reply: T,
    pub(crate) buffers: Vec<Uint8Array>,
}

/// What the workers have been told to open.
#[derive(Clone)]
pub(crate) struct SourceToOpen {
    pub(crate) origin: Origin,
    /// The `File` objects of a dropped origin.
    pub(crate) files: Array,
    /// The path of the folder or file that the samples are in. `None` means the whole source.
    pub(crate) samples_key: Option<String>,
}

impl SourceToOpen {
    fn open_message(&self) -> Array {
        let open = ToWorker::Open { origin: self.origin.clone(), samples_key: self.samples_key.clone() };
        encode(NO_REQUEST, &open).concat(&Array::of1(&self.files))
    }
}

/// The pool. It has no workers until a source is opened.
#[derive(Default)]
pub(crate) struct Workers {
    workers: RefCell<Vec<Rc<Worker>>>,
    /// The messages that bring a new worker up to date. The first opens the source.
    setup_messages: RefCell<Vec<Array>>,
    source: RefCell<Option<SourceToOpen>>,
    next_id: Cell<u32>,
    /// Held by a request while it is retried after a worker's crash. Retries thus run one at a time, so that the
    /// request that caused the crash does not make the other retries fail too.
    retry_lock: Mutex<()>,
}

impl Workers {
    /// Starts new workers on a source, which ends whatever the old ones were doing.
    pub(crate) fn open(&self, source: SourceToOpen) {
        self.setup_messages.replace(vec![source.open_message()]);
        self.source.replace(Some(source));

        let count = (window().navigator().hardware_concurrency() as usize).clamp(MIN_WORKERS, MAX_WORKERS);
        let new_workers = (0..count).map(|_| self.start_worker()).collect();
        for old_worker in self.workers.replace(new_workers) {
            old_worker.stop(WorkerState::Ended);
        }
    }

    /// Opens the same source again if its samples are to be looked for under another key, and returns whether it did.
    pub(crate) fn move_to_samples(&self, samples_key: Option<String>) -> bool {
        let source = self.source.borrow().clone();
        match source {
            Some(source) if source.samples_key != samples_key => {
                self.open(SourceToOpen { samples_key, ..source });
                true
            }
            _ => false,
        }
    }

    /// What the workers have open.
    pub(crate) fn source(&self) -> Option<SourceToOpen> {
        self.source.borrow().clone()
    }

    pub(crate) fn count(&self) -> usize {
        self.workers.borrow().len()
    }

    /// If the source is the server's, has every worker ask for its files under `api_url` from now on.
    pub(crate) fn move_to_api_url(&self, api_url: String) {
        let mut source = self.source.borrow_mut();
        let Some(source) = source.as_mut().filter(|source| matches!(source.origin, Origin::Server(_))) else { return };
        source.origin = Origin::Server(api_url);
        let message = source.open_message();
        for worker in self.workers.borrow().iter() {
            worker.post(message.clone());
        }
        self.setup_messages.replace(vec![message]);
    }

    /// Has every worker drop what it has fetched and opened, so that a retry reads it afresh.
    pub(crate) fn clear_caches(&self) {
        self.setup_messages.borrow_mut().truncate(1);
        for worker in self.workers.borrow().iter() {
            worker.post(encode(NO_REQUEST, &ToWorker::ClearCache));
        }
    }

    /// Gives the other workers what the first one fetched as it found the samples.
    pub(crate) fn share_cache(&self, cache: Vec<u8>) {
        let message = encode(NO_REQUEST, &ToWorker::ImportCache(cache));
        for worker in &self.workers.borrow()[1..] {
            worker.post(message.clone());
        }
        self.setup_messages.borrow_mut().push(message);
    }

    /// Asks a worker. An error is a message for the user.
    pub(crate) async fn ask<R: Request>(&self, lane: Lane, request: R) -> Answer<WithBuffers<R::Reply>> {
        let EncodedReply { header, buffers } = self.exchange(lane, request.into()).await?;
        let answer: Answer<R::Reply> =
            postcard::from_bytes(&header).expect("the page and its worker are built together");
        Ok(WithBuffers { reply: answer?, buffers })
    }

    /// The part of [`Self::ask`] that is not generic, and so is compiled only once. A request whose worker crashes is
    /// tried one more time.
    async fn exchange(&self, lane: Lane, request: AnyRequest) -> Result<EncodedReply, String> {
        let id = self.next_id.replace(self.next_id.get().wrapping_add(1));
        let message = encode(id, &ToWorker::Ask(request));
        let mut retry_guard = None;
        loop {
            let worker = self.worker(lane);
            if let Some(reply) = worker.request(id, message.clone()).await {
                return Ok(reply);
            }
            match worker.state() {
                WorkerState::Crashed(_) if retry_guard.is_none() => retry_guard = Some(self.retry_lock.lock().await),
                WorkerState::Crashed(cause) => {
                    return Err(format!(
                        "the reader stopped ({cause}); the file may be damaged, or too large for a browser"
                    ));
                }
                _ => return Err("the reader could not be started; reload the page".into()),
            }
        }
    }

    /// The worker of a lane. One that has crashed is replaced first.
    fn worker(&self, lane: Lane) -> Rc<Worker> {
        let mut workers = self.workers.borrow_mut();
        let index = match lane {
            Lane::Fixed(number) => number % workers.len(),
            Lane::Idlest => {
                (0..workers.len()).min_by_key(|&index| workers[index].pending_count()).expect("there are workers")
            }
        };
        if workers[index].has_crashed() {
            workers[index] = self.start_worker();
        }
        workers[index].clone()
    }

    fn start_worker(&self) -> Rc<Worker> {
        Worker::start(self.setup_messages.borrow().clone())
    }
}

/// Copies a buffer out as the 32-bit values that it holds.
pub(crate) fn buffer_values<T: bytemuck::Pod>(buffer: &Uint8Array) -> Vec<T> {
    let mut values = vec![T::zeroed(); buffer.length() as usize / size_of::<T>()];
    buffer.copy_to(bytemuck::cast_slice_mut(&mut values));
    values
}
