//! Receives the page's messages, runs each request as a task that can be cancelled, and posts the responses.
//! `patchlens_protocol` describes the messages.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::{AbortHandle, abortable};
use js_sys::{Array, Uint8Array};
use patchlens_protocol::{AnyRequest, Origin, ToWorker};
use patchlens_scene::{Responder, Response};
use wasm_bindgen::prelude::*;
use web_sys::MessageEvent;

use crate::fetcher::{self, BrowserFetcher};
use crate::scope::scope;
use crate::{blob, dropped, source};

/// What the page has opened, kept so that it can be opened afresh.
struct Opening {
    origin: Origin,
    samples_key: Option<String>,
    responder: Responder,
}

thread_local! {
    static OPENING: RefCell<Option<Opening>> = const { RefCell::new(None) };
    /// The requests that are being answered, by their ids.
    static RUNNING: RefCell<HashMap<u32, AbortHandle>> = RefCell::default();
}

/// Starts to answer the page's messages.
pub fn listen() -> Result<(), JsValue> {
    std::panic::set_hook(Box::new(|panic| {
        console_error_panic_hook::hook(panic);
        // A plain string tells the page that this worker has crashed.
        scope().post_message(&panic.to_string().into()).ok();
    }));
    let on_message = Closure::<dyn Fn(MessageEvent)>::new(receive);
    scope().set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
    // Messages that arrive while the module is loading are lost, so the page waits for this one.
    scope().post_message(&JsValue::NULL)
}

fn receive(event: MessageEvent) {
    let parts: Array = event.data().unchecked_into();
    let id = parts.get(0).as_f64().unwrap_or(0.0) as u32;
    let encoded = Uint8Array::from(parts.get(1)).to_vec();
    match postcard::from_bytes(&encoded).expect("the page and its worker are built together") {
        ToWorker::Open { origin, samples_key } => {
            if let Origin::Dropped { keys, .. } = &origin {
                dropped::register(keys, &Array::from(&parts.get(2)));
            }
            open(origin, samples_key);
        }
        ToWorker::ImportCache(exported) => fetcher::import_cache(&exported),
        ToWorker::Ask(request) => start_answering(id, request),
        ToWorker::Cancel => {
            if let Some(task) = RUNNING.with_borrow_mut(|running| running.remove(&id)) {
                task.abort();
            }
        }
        ToWorker::ClearCache => {
            // After an error the cache may hold damaged bytes, which a retry must not find again.
            blob::CACHE.take();
            source::TAR_INDEXES.take();
            if let Some(opening) = OPENING.take() {
                open(opening.origin, opening.samples_key);
            }
        }
    }
}

/// Prepares to answer requests about a source. Nothing is fetched until something is asked.
fn open(origin: Origin, samples_key: Option<String>) {
    let connecting = source::connect(origin.clone()).boxed_local();
    let responder = Responder::new(connecting, samples_key.clone(), Rc::new(BrowserFetcher));
    OPENING.set(Some(Opening { origin, samples_key, responder }));
}

fn start_answering(id: u32, request: AnyRequest) {
    let (answering, task) = abortable(async move {
        let responder = OPENING.with_borrow(|opening| Some(opening.as_ref()?.responder.clone()));
        responder.expect("the first message opens the source").answer(request).await
    });
    RUNNING.with_borrow_mut(|running| running.insert(id, task));
    wasm_bindgen_futures::spawn_local(async move {
        if let Ok(response) = answering.await {
            RUNNING.with_borrow_mut(|running| running.remove(&id));
            post(id, response);
        }
    });
}

fn post(id: u32, response: Response) {
    let parts = Array::of2(&id.into(), &Uint8Array::from(response.answer.as_slice()));
    let transferred = Array::new();
    for buffer in response.buffers {
        let copy = Uint8Array::from(buffer.bytes());
        transferred.push(&copy.buffer());
        parts.push(&copy);
    }
    scope().post_message_with_transfer(&parts, &transferred).ok();
}
