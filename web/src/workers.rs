//! The pool of workers, as futures. Dropping a future cancels its request.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use futures::channel::oneshot;
use js_sys::{Array, Uint8Array};
use leptos::prelude::{document, window};
use patchlens_view::protocol::{Answer, Message, Reply, Request};
use wasm_bindgen::prelude::*;
use web_sys::{MessageEvent, Url, Worker};

const SCRIPT: &str = "worker.js";

/// A reply and its buffers, or a message for the user.
pub(crate) type Outcome = Result<(Reply, Vec<Uint8Array>), String>;

/// Asks a worker, and takes the one kind of reply that the request gets.
macro_rules! ask {
    ($workers:expr, $lane:expr, $request:expr, $reply:pat => $value:expr) => {
        $workers.ask($lane, $request).await.map(|parcel| match parcel {
            $reply => $value,
            _ => unreachable!("a reply is of its request's kind"),
        })
    };
}
pub(crate) use ask;

/// Which worker is asked.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    /// The one with the least to do.
    Idlest,
    /// Always the same one for this number, so that it finds what it cached.
    Fixed(usize),
}

pub(crate) struct Workers {
    members: Vec<Rc<Member>>,
    next_id: Cell<u32>,
}

struct Member {
    worker: Result<Worker, String>,
    state: RefCell<State>,
    waiting: RefCell<HashMap<u32, oneshot::Sender<Outcome>>>,
}

enum State {
    /// With the messages to send once it listens.
    Starting(Vec<Array>),
    Listening,
    Broken(String),
}

impl Workers {
    pub(crate) fn start(store: Option<&str>) -> Self {
        let base = document().base_uri().ok().flatten().unwrap_or_default();
        let absolute = |url: &str| Url::new_with_base(url, &base).map_or_else(|_| url.to_owned(), |url| url.href());
        let start = |_| {
            let member = Member::start();
            member.send(0, &Message::Open { store: store.map(absolute), session: absolute("api/session.json") });
            member
        };
        let count = (window().navigator().hardware_concurrency() as usize).clamp(2, 4);
        Self { members: (0..count).map(start).collect(), next_id: Cell::new(1) }
    }

    pub(crate) fn count(&self) -> usize {
        self.members.len()
    }

    pub(crate) fn forget(&self) {
        self.members.iter().for_each(|member| member.send(0, &Message::Forget));
    }

    pub(crate) async fn ask(&self, lane: Lane, request: Request) -> Outcome {
        let member = match lane {
            Lane::Fixed(number) => &self.members[number % self.members.len()],
            Lane::Idlest => {
                self.members.iter().min_by_key(|member| member.waiting.borrow().len()).expect("there are workers")
            }
        };
        if let State::Broken(message) = &*member.state.borrow() {
            return Err(message.clone());
        }
        let (id, (sender, receiver)) = (self.next_id.replace(self.next_id.get().wrapping_add(1)), oneshot::channel());
        member.waiting.borrow_mut().insert(id, sender);
        member.send(id, &Message::Ask(request));
        let _cancel = CancelOnDrop(member, id);
        receiver.await.expect("a sender is kept until it is used")
    }
}

struct CancelOnDrop<'a>(&'a Member, u32);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if self.0.waiting.borrow_mut().remove(&self.1).is_some() {
            self.0.send(self.1, &Message::Cancel);
        }
    }
}

impl Member {
    fn start() -> Rc<Self> {
        let worker = Worker::new(SCRIPT).map_err(|_| "this browser cannot start a worker".to_owned());
        let state =
            worker.as_ref().map_or_else(|message| State::Broken(message.clone()), |_| State::Starting(Vec::new()));
        let member = Rc::new(Self { worker, state: state.into(), waiting: RefCell::default() });
        if let Ok(worker) = &member.worker {
            let (listener, mourner) = (member.clone(), member.clone());
            let on_message =
                Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| listener.receive(event.data()));
            worker.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
            let on_error =
                Closure::<dyn Fn()>::new(move || mourner.break_down("it did not load, or ran out of memory"));
            worker.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
        }
        member
    }

    fn send(&self, id: u32, message: &Message) {
        let bytes = postcard::to_allocvec(message).expect("a message is plain data");
        self.post(Array::of2(&id.into(), &Uint8Array::from(bytes.as_slice())));
    }

    fn post(&self, parts: Array) {
        match (&mut *self.state.borrow_mut(), &self.worker) {
            (State::Starting(queue), _) => queue.push(parts),
            (State::Listening, Ok(worker)) => drop(worker.post_message(&parts)),
            _ => {}
        }
    }

    /// A worker sends null when it starts to listen, a string when it panics, and otherwise answers.
    fn receive(&self, data: JsValue) {
        if let Some(panic) = data.as_string() {
            self.break_down(&panic);
        } else if let Ok(parts) = data.dyn_into::<Array>() {
            let sender = self.waiting.borrow_mut().remove(&(parts.get(0).as_f64().unwrap_or(0.0) as u32));
            let answer: Answer = postcard::from_bytes(&Uint8Array::from(parts.get(1)).to_vec())
                .expect("the page and its worker are built together");
            sender.map(|sender| {
                sender.send(answer.map(|reply| (reply, parts.iter().skip(2).map(Uint8Array::from).collect())))
            });
        } else if let State::Starting(queue) = self.state.replace(State::Listening) {
            queue.into_iter().for_each(|parts| self.post(parts));
        }
    }

    fn break_down(&self, cause: &str) {
        if !matches!(*self.state.borrow(), State::Broken(_)) {
            let message = format!("a worker stopped ({cause}); reload the page");
            self.waiting.take().into_values().for_each(|sender| drop(sender.send(Err(message.clone()))));
            self.state.replace(State::Broken(message));
        }
    }
}

/// The 32-bit values in a buffer.
pub(crate) fn words<T: bytemuck::Pod>(buffer: &Uint8Array) -> Vec<T> {
    let mut values = vec![T::zeroed(); buffer.length() as usize / size_of::<T>()];
    buffer.copy_to(bytemuck::cast_slice_mut(&mut values));
    values
}
