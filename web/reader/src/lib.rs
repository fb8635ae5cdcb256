//! What a worker does. It answers the requests of `patchlens_protocol`: it fetches, checks and decodes,
//! and runs recipes where the page has no WebGPU.

#![cfg(target_arch = "wasm32")]

mod batches;
mod browse;
mod bytes;
mod fetcher;
mod health;
mod maps;
mod patches;
mod reads;
mod recipes;
mod runs;
mod samples;
mod scenes;
mod session;
mod thumbnails;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::{AbortHandle, LocalBoxFuture, Shared, abortable};
use js_sys::{Array, Uint8Array};
use patchlens_protocol::{Answer, Message, Origin, Reply, Request};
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

/// As [`Message::Open`] has it.
type Target = (Origin, Option<String>);

type Opening = Shared<LocalBoxFuture<'static, Result<Option<Rc<Opened>>>>>;

thread_local! {
    static OPENING: RefCell<Option<(Target, Opening)>> = const { RefCell::new(None) };
    static RUNNING: RefCell<HashMap<u32, AbortHandle>> = RefCell::default();
}

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

/// Answers the page from now on.
pub fn listen() -> Result<(), JsValue> {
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
        Message::Open(origin, within) => {
            if let Origin::Dropped { keys, .. } = &origin {
                bytes::keep_dropped(
                    keys.iter().cloned().zip(Array::from(&parts.get(2)).into_iter().map(JsCast::unchecked_into)),
                );
            }
            open((origin, within));
        }
        Message::Learn(findings) => bytes::learn(&findings),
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
        Message::Forget => {
            bytes::forget();
            OPENING.take().into_iter().for_each(|(target, _)| open(target));
        }
        Message::Cancel => RUNNING.with_borrow_mut(|running| running.remove(&id)).iter().for_each(AbortHandle::abort),
    }
}

/// Nothing is fetched until something is asked.
fn open(target: Target) {
    OPENING.set(Some((target.clone(), Opened::open(target.0, target.1).boxed_local().shared())));
}

fn demo(name: &str) -> Result<Parcel> {
    let demo = patchlens_demo::DEMOS
        .iter()
        .find(|demo| demo.name == name)
        .ok_or_else(|| Failure(format!("there is no demo called {name}")))?;
    let (mut keys, mut buffers) = (Vec::new(), Vec::new());
    let mut put = |key: &str, bytes: Vec<u8>| {
        keys.push(key.into());
        buffers.push(bytes.as_slice().into());
        Ok(())
    };
    demo.make(&mut put).map_err(|cause| Failure(cause.to_string()))?;
    Ok((Reply::Demo(keys), buffers))
}

async fn answer(request: Request) -> Result<Parcel> {
    let (_, opening) = OPENING.with_borrow(Clone::clone).expect("the first message opens the source");
    match request {
        Request::Demos => Ok(alone(Reply::Demos(
            patchlens_demo::DEMOS.iter().map(|demo| (demo.name.into(), demo.about.into())).collect(),
        ))),
        Request::Demo(name) => demo(&name),
        Request::Source => Ok(alone(Reply::Source(opening.await?.map(|opened| opened.describe())))),
        request => {
            let opened = opening.await?.ok_or_else(|| Failure("nothing is open".into()))?;
            let address = match &request {
                Request::Children(address) | Request::Details { address, .. } => Some(address.clone()),
                Request::Cells { cut, .. } | Request::Line { cut, .. } => Some(cut.address.clone()),
                _ => None,
            };
            answer_from(&opened, request)
                .await
                .map_err(|Failure(message)| Failure(opened.advise(&message, address.as_deref(), true)))
        }
    }
}

fn alone(reply: Reply) -> Parcel {
    (reply, Vec::new())
}

async fn answer_from(opened: &Opened, request: Request) -> Result<Parcel> {
    Ok(match request {
        Request::Demos | Request::Demo(_) | Request::Source => unreachable!("these need no source"),
        Request::Catalogue => {
            (Reply::Catalogue(opened.samples().await?.catalogue()?), vec![bytes::findings().as_slice().into()])
        }
        Request::List { filter, sort } => alone(Reply::List(opened.samples().await?.list(&filter, &sort)?)),
        Request::Facts(sample) => alone(Reply::Facts(opened.samples().await?.facts(sample)?)),
        Request::Health(evidence) => alone(Reply::Health(health::judge(&*opened.samples().await?, evidence)?)),
        Request::Scan(range) => (Reply::Scan, vec![health::scan(&*opened.samples().await?, range)?.as_slice().into()]),
        Request::Fitting(name) => alone(Reply::Fitting(opened.samples().await?.fitting(name).await?)),
        Request::Scene { subject, near } => alone(Reply::Scene(scenes::describe(opened, subject, near).await?)),
        Request::Thumbnail(sample) => thumbnails::of_sample(&*opened.samples().await?, sample).await?,
        Request::Glimpse(job) => thumbnails::of_example(&*opened.samples().await?, &job).await?,
        Request::Solid { subject, layers, channel, range } => {
            scenes::solid(opened, &subject, layers, channel, range).await?
        }
        Request::Maps { job, tint, colour_map } => {
            maps::painted(&*opened.samples().await?, job, tint, colour_map).await?
        }
        Request::Bricks { subject, keys, range } => scenes::bricks(opened, &subject, &keys, range).await?,
        Request::Probe { subject, voxel } => alone(Reply::Probe(scenes::probe(opened, &subject, voxel).await?)),
        Request::Runs => alone(opened.runs().await?.list(&opened.session.source)),
        Request::Curve(folder, name) => {
            alone(Reply::Curve(opened.runs().await?.curve(&*opened.source, &folder, &name)?))
        }
        Request::TrainingSet(folder) => {
            alone(Reply::TrainingSet(opened.runs().await?.training_set(&*opened.source, &folder)?))
        }
        Request::Crop(cells) => runs::crop(opened, &cells)?,
        Request::Children(address) => alone(Reply::Children(browse::children(opened, &address)?)),
        Request::Details { address, as_labels } => alone(Reply::Details(browse::details(opened, &address, as_labels)?)),
        Request::FirstArray => alone(Reply::FirstArray(opened.browser.first_array())),
        Request::Search(text) => {
            let (found, is_whole) = browse::search(opened, &text);
            alone(Reply::Search(found, is_whole))
        }
        Request::Cells { cut, window } => alone(Reply::Cells(browse::cells(opened, &cut, &window).await?)),
        Request::Line { cut, span } => alone(Reply::Line(browse::line(opened, &cut, span).await?)),
        Request::Form(choice) => alone(Reply::Form(opened.samples().await?.form(&choice)?)),
        Request::Edit(choice, edit) => alone(opened.samples().await?.edit(&choice, edit)?),
        Request::Fit(job) => alone(Reply::Fit(patches::fit(&*opened.samples().await?, job).await?)),
        Request::Time(job) => alone(Reply::Time(patches::time(&*opened.samples().await?, &job).await?)),
        Request::Observe(jobs) => alone(Reply::Observe(patches::observe(&*opened.samples().await?, &jobs).await?)),
        Request::Example(job) => batches::example(&*opened.samples().await?, &job).await?,
        Request::Batch(job, packing) => batches::batch(&*opened.samples().await?, &job, packing).await?,
        Request::Patch { job, known, on_gpu } => {
            patches::patch(&*opened.samples().await?, &job, &known, on_gpu.as_deref()).await?
        }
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
