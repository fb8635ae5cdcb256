//! The pool of workers, as futures. Dropping a future cancels its request.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use futures::channel::oneshot;
use futures::lock::Mutex;
use js_sys::{Array, Promise, Uint8Array, WebAssembly};
use leptos::prelude::window;
use patchlens_protocol::{Answer, Message, Origin, Reply, Request};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise, spawn_local};
use web_sys::{MessageEvent, Response, Worker};

const SCRIPT: &str = "worker.js";
const MODULE: &str = "patchlens-worker_bg.wasm";

thread_local! {
    /// The workers share one module, so that it is fetched and compiled once.
    static COMPILED: RefCell<Option<Promise>> = const { RefCell::new(None) };
}

/// `None` if it could not be fetched, which the next call tries again.
async fn module() -> Option<JsValue> {
    let compile = || {
        future_to_promise(async {
            let response: Response = JsFuture::from(window().fetch_with_str(MODULE)).await?.unchecked_into();
            JsFuture::from(WebAssembly::compile(&JsFuture::from(response.array_buffer()?).await?)).await
        })
    };
    let compiled = COMPILED.with_borrow_mut(|compiled| compiled.get_or_insert_with(compile).clone());
    JsFuture::from(compiled).await.inspect_err(|_| COMPILED.set(None)).ok()
}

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

/// Finding the samples may take long, and must not hold up the Files tab.
pub(crate) const SAMPLES: Lane = Lane::Fixed(0);
pub(crate) const FILES: Lane = Lane::Fixed(1);

#[derive(Default)]
pub(crate) struct Workers {
    members: RefCell<Vec<Rc<Member>>>,
    /// What a new worker must be told.
    briefing: RefCell<Vec<Array>>,
    /// The source with its files, and where in it the samples are.
    opened: RefCell<Option<(Origin, Array, Option<String>)>>,
    next_id: Cell<u32>,
    /// Held by a request that is tried again after a crash, so that it takes no other down with it.
    suspect: Mutex<()>,
}

struct Member {
    worker: Option<Worker>,
    state: RefCell<State>,
    waiting: RefCell<HashMap<u32, oneshot::Sender<Outcome>>>,
}

#[derive(Clone)]
enum State {
    /// With the messages to send once it listens.
    Starting(Vec<Array>),
    Listening,
    /// A file can make it panic or run out of memory. Another takes its place.
    Crashed(String),
    Ended,
}

fn packed(id: u32, message: &Message) -> Array {
    Array::of2(
        &id.into(),
        &Uint8Array::from(postcard::to_allocvec(message).expect("a message is plain data").as_slice()),
    )
}

impl Workers {
    /// Starts new workers, which ends whatever the old ones were doing. `files` are those of a dropped origin.
    pub(crate) fn open(&self, origin: Origin, files: Array, within: Option<String>) {
        self.briefing
            .replace(vec![packed(0, &Message::Open(origin.clone(), within.clone())).concat(&Array::of1(&files))]);
        self.opened.replace(Some((origin, files, within)));
        let count = (window().navigator().hardware_concurrency() as usize).clamp(2, 4);
        let old = self.members.replace((0..count).map(|_| Member::start(&self.briefing.borrow())).collect());
        old.iter().for_each(|member| member.stop(State::Ended));
    }

    /// Opens the same source again if its samples are now elsewhere in it, and says whether it did.
    pub(crate) fn narrow(&self, within: Option<String>) -> bool {
        let opened = self.opened.borrow().clone().filter(|(.., last)| *last != within);
        opened.map(|(origin, files, _)| self.open(origin, files, within)).is_some()
    }

    pub(crate) fn count(&self) -> usize {
        self.members.borrow().len()
    }

    pub(crate) fn forget(&self) {
        self.briefing.borrow_mut().truncate(1);
        self.members.borrow().iter().for_each(|member| member.post(packed(0, &Message::Forget)));
    }

    /// Passes on what the first worker has found.
    pub(crate) fn share(&self, findings: Vec<u8>) {
        let message = packed(0, &Message::Learn(findings));
        self.members.borrow()[1..].iter().for_each(|member| member.post(message.clone()));
        self.briefing.borrow_mut().push(message);
    }

    fn member(&self, lane: Lane) -> Rc<Member> {
        let mut members = self.members.borrow_mut();
        let number = match lane {
            Lane::Fixed(number) => number % members.len(),
            Lane::Idlest => (0..members.len())
                .min_by_key(|&number| members[number].waiting.borrow().len())
                .expect("there are workers"),
        };
        if matches!(*members[number].state.borrow(), State::Crashed(_)) {
            members[number] = Member::start(&self.briefing.borrow());
        }
        members[number].clone()
    }

    pub(crate) async fn ask(&self, lane: Lane, request: Request) -> Outcome {
        let id = self.next_id.replace(self.next_id.get().wrapping_add(1));
        let (message, mut turn) = (packed(id, &Message::Ask(request)), None);
        loop {
            let (member, (sender, receiver)) = (self.member(lane), oneshot::channel());
            member.waiting.borrow_mut().extend(member.worker.as_ref().map(|_| (id, sender)));
            member.post(message.clone());
            let _cancel = CancelOnDrop(&member, id);
            if let Ok(outcome) = receiver.await {
                return outcome;
            }
            let state = member.state.borrow().clone();
            match state {
                State::Crashed(_) if turn.is_none() => turn = Some(self.suspect.lock().await),
                State::Crashed(cause) => {
                    return Err(format!(
                        "the reader stopped ({cause}); the file may be damaged, or too large for a browser"
                    ));
                }
                _ => return Err("the reader could not be started; reload the page".into()),
            }
        }
    }
}

struct CancelOnDrop<'a>(&'a Member, u32);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if self.0.waiting.borrow_mut().remove(&self.1).is_some() {
            self.0.post(packed(self.1, &Message::Cancel));
        }
    }
}

impl Member {
    fn start(briefing: &[Array]) -> Rc<Self> {
        let member = Rc::new(Self {
            worker: Worker::new(SCRIPT).ok(),
            state: State::Starting(briefing.into()).into(),
            waiting: RefCell::default(),
        });
        if let Some(worker) = &member.worker {
            let (listener, mourner) = (member.clone(), member.clone());
            let on_message =
                Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| listener.receive(event.data()));
            worker.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
            let on_error = Closure::<dyn Fn(web_sys::Event)>::new(move |event: web_sys::Event| {
                event.prevent_default();
                mourner.stop(State::Crashed("it did not load, or ran out of memory".into()));
            });
            worker.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
            let (worker, mourner) = (worker.clone(), member.clone());
            spawn_local(async move {
                if module().await.is_none_or(|module| worker.post_message(&module).is_err()) {
                    mourner.stop(State::Crashed("it did not load".into()));
                }
            });
        }
        member
    }

    fn post(&self, parts: Array) {
        match (&mut *self.state.borrow_mut(), &self.worker) {
            (State::Starting(queue), _) => queue.push(parts),
            (State::Listening, Some(worker)) => drop(worker.post_message(&parts)),
            _ => {}
        }
    }

    /// A worker sends null when it starts to listen, a string when it panics, and otherwise answers.
    fn receive(&self, data: JsValue) {
        if let Some(panic) = data.as_string() {
            self.stop(State::Crashed(panic));
        } else if let Ok(parts) = data.dyn_into::<Array>() {
            let sender = self.waiting.borrow_mut().remove(&(parts.get(0).as_f64().unwrap_or(0.0) as u32));
            let answer: Answer = postcard::from_bytes(&Uint8Array::from(parts.get(1)).to_vec())
                .expect("the page and its worker are built together");
            let outcome = answer.map(|reply| (reply, parts.iter().skip(2).map(Uint8Array::from).collect()));
            sender.and_then(|sender| sender.send(outcome).ok());
        } else if let State::Starting(queue) = self.state.replace(State::Listening) {
            queue.into_iter().for_each(|parts| self.post(parts));
        }
    }

    fn stop(&self, state: State) {
        if let Some(worker) =
            self.worker.as_ref().filter(|_| matches!(*self.state.borrow(), State::Starting(_) | State::Listening))
        {
            worker.set_onmessage(None);
            worker.terminate();
            self.state.replace(state);
            self.waiting.take();
        }
    }
}

/// The 32-bit values in a buffer.
pub(crate) fn words<T: bytemuck::Pod>(buffer: &Uint8Array) -> Vec<T> {
    let mut values = vec![T::zeroed(); buffer.length() as usize / size_of::<T>()];
    buffer.copy_to(bytemuck::cast_slice_mut(&mut values));
    values
}
