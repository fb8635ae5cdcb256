//! One web worker of the pool: starting it, posting messages to it, matching its replies to requests, and noticing
//! when it crashes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures::channel::oneshot;
use js_sys::{Array, Uint8Array};
use patchlens_protocol::ToWorker;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::{Event, MessageEvent};

use super::module::compiled_module;

const SCRIPT_URL: &str = "worker.js";

pub(super) struct Worker {
    /// `None` if the browser refused to create the worker.
    handle: Option<web_sys::Worker>,
    state: RefCell<WorkerState>,
    /// Where to send the reply to each request that is under way, by the request's id.
    pending: RefCell<HashMap<u32, oneshot::Sender<EncodedReply>>>,
}

/// Where a worker is in its life.
#[derive(Clone)]
pub(super) enum WorkerState {
    /// The worker is not listening yet, and these messages wait for it.
    Starting(Vec<Array>),
    Listening,
    /// The worker stopped for this reason. A file can make it panic or run out of memory.
    Crashed(String),
    /// The pool has moved on to another source.
    Ended,
}

/// A reply as it arrives. Only the asker knows which type to decode it as.
pub(super) struct EncodedReply {
    /// A [`patchlens_protocol::Answer`] as postcard bytes.
    pub(super) header: Vec<u8>,
    pub(super) buffers: Vec<Uint8Array>,
}

/// A message as it is posted: an array of its id and its postcard bytes.
pub(super) fn encode(id: u32, message: &ToWorker) -> Array {
    let bytes = postcard::to_allocvec(message).expect("a message is plain data");
    Array::of2(&id.into(), &Uint8Array::from(bytes.as_slice()))
}

impl Worker {
    /// Starts a worker, which gets `setup_messages` before any others.
    pub(super) fn start(setup_messages: Vec<Array>) -> Rc<Self> {
        let worker = Rc::new(Self {
            handle: web_sys::Worker::new(SCRIPT_URL).ok(),
            state: RefCell::new(WorkerState::Starting(setup_messages)),
            pending: RefCell::default(),
        });
        if let Some(handle) = &worker.handle {
            worker.listen(handle);
            spawn_local(worker.clone().send_module(handle.clone()));
        }
        worker
    }

    fn listen(self: &Rc<Self>, handle: &web_sys::Worker) {
        let worker = self.clone();
        let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| worker.receive(event.data()));
        handle.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));

        let worker = self.clone();
        let on_error = Closure::<dyn Fn(Event)>::new(move |event: Event| {
            event.prevent_default();
            worker.stop(WorkerState::Crashed("it did not load, or ran out of memory".into()));
        });
        handle.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
    }

    async fn send_module(self: Rc<Self>, handle: web_sys::Worker) {
        let is_sent = compiled_module().await.is_some_and(|module| handle.post_message(&module).is_ok());
        if !is_sent {
            self.stop(WorkerState::Crashed("it did not load".into()));
        }
    }

    pub(super) fn state(&self) -> WorkerState {
        self.state.borrow().clone()
    }

    pub(super) fn has_crashed(&self) -> bool {
        matches!(*self.state.borrow(), WorkerState::Crashed(_))
    }

    /// How many requests are under way.
    pub(super) fn pending_count(&self) -> usize {
        self.pending.borrow().len()
    }

    /// Posts a request and awaits its reply. Returns `None` if the worker stops first, or never started. Dropping the
    /// future tells the worker to cancel the request.
    pub(super) async fn request(&self, id: u32, message: Array) -> Option<EncodedReply> {
        self.handle.as_ref()?;
        let (sender, receiver) = oneshot::channel();
        self.pending.borrow_mut().insert(id, sender);
        self.post(message);
        let _cancel = CancelOnDrop { worker: self, id };
        receiver.await.ok()
    }

    pub(super) fn post(&self, message: Array) {
        match (&mut *self.state.borrow_mut(), &self.handle) {
            (WorkerState::Starting(queue), _) => queue.push(message),
            (WorkerState::Listening, Some(handle)) => drop(handle.post_message(&message)),
            _ => {}
        }
    }

    /// A worker sends a string when it panics, an array when it replies, and null when it starts to listen.
    fn receive(&self, data: JsValue) {
        if let Some(panic) = data.as_string() {
            self.stop(WorkerState::Crashed(panic));
        } else if let Ok(parts) = data.dyn_into::<Array>() {
            self.deliver(&parts);
        } else if let WorkerState::Starting(queue) = self.state.replace(WorkerState::Listening) {
            for message in queue {
                self.post(message);
            }
        }
    }

    /// Passes a reply on to its request, unless that was cancelled. The parts are an id, a header and any buffers.
    fn deliver(&self, parts: &Array) {
        let id = parts.get(0).as_f64().unwrap_or(0.0) as u32;
        let Some(sender) = self.pending.borrow_mut().remove(&id) else { return };
        let header = Uint8Array::from(parts.get(1)).to_vec();
        let buffers = parts.iter().skip(2).map(Uint8Array::from).collect();
        sender.send(EncodedReply { header, buffers }).ok();
    }

    /// Ends the worker and its pending requests. A worker that has stopped already keeps its first reason.
    pub(super) fn stop(&self, reason: WorkerState) {
        let is_running = matches!(*self.state.borrow(), WorkerState::Starting(_) | WorkerState::Listening);
        if is_running && let Some(handle) = &self.handle {
            handle.set_onmessage(None);
            handle.terminate();
            self.state.replace(reason);
            self.pending.take();
        }
    }
}

/// Cancels a request that is still pending when its future is dropped.
struct CancelOnDrop<'a> {
    worker: &'a Worker,
    id: u32,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let was_pending = self.worker.pending.borrow_mut().remove(&self.id).is_some();
        if was_pending {
            self.worker.post(encode(self.id, &ToWorker::Cancel));
        }
    }
}
