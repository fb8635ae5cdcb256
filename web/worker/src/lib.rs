//! The viewer's worker. It answers the requests of `patchlens_view::protocol`: it fetches, checks and decodes,
//! and runs recipes where the page has no WebGPU.

#![cfg(target_arch = "wasm32")]

mod http;
mod patches;
mod samples;
mod session;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::{AbortHandle, LocalBoxFuture, Shared, abortable};
use js_sys::{Array, Uint8Array};
use patchlens_view::protocol::{Answer, Message, Reply, Request};
use session::Opened;
use wasm_bindgen::prelude::*;
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};

/// Any error, as the message that the user will see.
#[derive(Clone)]
struct Failure(String);

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

type Result<T, E = Failure> = std::result::Result<T, E>;

/// A reply, and the buffers that go with it.
type Parcel = (Reply, Vec<Uint8Array>);

type Opening = Shared<LocalBoxFuture<'static, Result<Option<Rc<Opened>>>>>;

thread_local! {
    static OPENING: RefCell<Option<Opening>> = const { RefCell::new(None) };
    static RUNNING: RefCell<HashMap<u32, AbortHandle>> = RefCell::default();
}

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

#[wasm_bindgen(start)]
fn start() -> Result<(), JsValue> {
    std::panic::set_hook(Box::new(|panic| {
        console_error_panic_hook::hook(panic);
        // A bare string tells the page that this worker is beyond use.
        scope().post_message(&panic.to_string().into()).ok();
    }));
    scope().set_onmessage(Some(Closure::<dyn Fn(MessageEvent)>::new(receive).into_js_value().unchecked_ref()));
    // Messages that arrive while the module is loading are lost, so the page waits for this one.
    scope().post_message(&JsValue::NULL)
}

fn receive(event: MessageEvent) {
    let parts: Array = event.data().unchecked_into();
    let id = parts.get(0).as_f64().unwrap_or(0.0) as u32;
    match postcard::from_bytes(&Uint8Array::from(parts.get(1)).to_vec())
        .expect("the page and its worker are built together")
    {
        Message::Open { store, session } => {
            let opening = async move { Ok(Opened::open(store, &session).await?.map(Rc::new)) }.boxed_local().shared();
            wasm_bindgen_futures::spawn_local(opening.clone().map(drop));
            OPENING.set(Some(opening));
        }
        Message::Ask(request) => {
            let (answering, handle) = abortable(answer(request));
            RUNNING.with_borrow_mut(|running| running.insert(id, handle));
            wasm_bindgen_futures::spawn_local(async move {
                if let Ok(outcome) = answering.await {
                    RUNNING.with_borrow_mut(|running| running.remove(&id));
                    send(id, outcome);
                }
            });
        }
        Message::Forget => http::forget(),
        Message::Cancel => RUNNING.with_borrow_mut(|running| running.remove(&id)).iter().for_each(AbortHandle::abort),
    }
}

async fn answer(request: Request) -> Result<Parcel> {
    let opening = OPENING.with_borrow(Clone::clone).expect("the first message opens the dataset");
    let Some(opened) = opening.await? else { return Ok((Reply::Catalogue(None), Vec::new())) };
    let alone = |reply: Reply| (reply, Vec::new());
    Ok(match request {
        Request::Catalogue => alone(Reply::Catalogue(Some(opened.catalogue()?))),
        Request::Filter(text) => alone(Reply::Filter(opened.filter(&text)?)),
        Request::Sample(sample) => alone(Reply::Sample(samples::describe(&opened.store, sample)?)),
        Request::Thumbnail(sample) => samples::thumbnail(&opened.store, sample)?,
        Request::Bricks(keys) => samples::bricks(&opened.store, &keys).await?,
        Request::Probe { sample, voxel } => alone(Reply::Probe(samples::probe(&opened.store, sample, voxel).await?)),
        Request::Form(settings) => alone(Reply::Form(patches::form(&opened.recipe(&settings)?))),
        Request::Patch { job, known, on_gpu } => patches::patch(&opened, &job, &known, on_gpu.as_deref()).await?,
    })
}

fn send(id: u32, outcome: Result<Parcel>) {
    let (answer, buffers): (Answer, _) = match outcome {
        Ok((reply, buffers)) => (Ok(reply), buffers),
        Err(Failure(message)) => (Err(message), Vec::new()),
    };
    let header = Uint8Array::from(postcard::to_allocvec(&answer).expect("a reply is plain data").as_slice());
    let parts: Array = [JsValue::from(id), header.into()].into_iter().chain(buffers.iter().map(Into::into)).collect();
    scope().post_message_with_transfer(&parts, &buffers.iter().map(Uint8Array::buffer).collect::<Array>()).ok();
}
