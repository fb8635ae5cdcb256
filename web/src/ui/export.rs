//! The Export menu.

use futures::future::{AbortHandle, abortable};
use futures::{StreamExt, stream};
use js_sys::Uint8Array;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::session::Session;
use patchlens_protocol::{BatchJob, Catalogue, Packing, RecipeChoice, Reply, Request};
use patchlens_view::export::{IDS_FILE, RECIPE_FILE, Run};
use patchlens_view::link::{DEMO, Tab};
use patchlens_view::{count_text, counted, filter, size_text};

use super::batch::batch_job;
use super::status::Status;
use super::{copy_button, said};
use crate::save::{self, MAX_GATHERED_BYTES, Sink, download};
use crate::state::App;
use crate::strip::Strip;
use crate::workers::{Lane, ask};

/// Where a command puts the demos, which in the page are only in memory.
const DEMO_FOLDER: &str = "demos";

/// Batches in the making. Each may be hundreds of megabytes.
const SIDE_BY_SIDE: usize = 2;

fn is_demo(app: App) -> bool {
    app.view.read().source.as_ref().is_some_and(|source| source.starts_with(DEMO))
}

/// As a command would name the source.
pub(super) fn session_of(app: App, catalogue: &Catalogue) -> Session {
    let session = catalogue.session.clone();
    Session {
        source: if is_demo(app) { format!("{DEMO_FOLDER}/{}", session.source) } else { session.source.clone() },
        ..session
    }
}

pub(super) fn save_ids(app: App) {
    if let Some((catalogue, listed)) = untrack(|| app.opened().zip(app.listed())) {
        download(
            IDS_FILE,
            [String::from_iter(listed.samples.iter().map(|&sample| format!("{}\n", catalogue.ids[sample])))],
        )
        .ok();
    }
}

#[derive(Clone, PartialEq)]
struct Code {
    command: String,
    python: String,
    needs_recipe: bool,
    needs_ids: bool,
}

/// What the `--recipe` file held when the page last read or wrote it.
fn known_file(app: App) -> Option<String> {
    let session = app.opened().map(|catalogue| catalogue.session.clone()).filter(|session| session.can_save)?;
    app.work.saved.get().or(Some(session.recipe?.text))
}

/// With `is_stale`, the `--recipe` file no longer holds what the page knows of it.
fn code(app: App, is_stale: bool) -> Option<Code> {
    let (catalogue, listed, choice, form, view) =
        (app.opened()?, app.listed()?, app.work.choice.get()?, app.work.current_form()?, app.view.get());
    let needs_recipe = is_stale && choice.name.is_none() || choice.text != app.work.unedited(choice.name.clone()).text;
    let (recipe, settings) =
        if needs_recipe { (RECIPE_FILE, &form.unwritten) } else { (&*form.name, &choice.settings) };
    let run = Run {
        session: &session_of(app, &catalogue),
        view: &view,
        recipe,
        settings,
        conditions: listed.is_conditions.then(|| {
            catalogue
                .demo_condition
                .iter()
                .filter(|_| is_demo(app))
                .cloned()
                .chain(filter::words(&view.filter))
                .collect()
        }),
    };
    let before = if is_demo(app) { format!("patchlens demo {DEMO_FOLDER} --no-view && ") } else { String::new() };
    let command = before + &run.command((app.tab.get() == Some(Tab::Batch)).then_some(view.batch));
    Some(Code { command, python: run.python(), needs_recipe, needs_ids: !listed.is_conditions })
}

async fn make(app: App, request: Request) -> Result<(u64, Vec<Uint8Array>), String> {
    ask!(app.workers(), Lane::Idlest, request, (Reply::Batch(info), buffers) => (info.batches, buffers))
}

/// Every batch, in a tar file. `progress` gets the batches that are done, and how many there are.
async fn save_all(app: App, job: BatchJob, progress: RwSignal<[u64; 2]>) -> Result<String, String> {
    let Some(mut sink) = Sink::open("batches.tar").await? else { return Ok(String::new()) };
    let batch = |number: u64| make(app, Request::Batch(BatchJob { number, ..job.clone() }, Packing::Member));
    let (count, first) = batch(0).await?;
    let mut batches = std::pin::pin!(
        stream::iter([Ok((count, first))]).chain(stream::iter(1..count).map(batch).buffered(SIDE_BY_SIDE))
    );
    while let Some(made) = batches.next().await {
        sink.write(made?.1).await?;
        progress.update(|[done, total]| (*done, *total) = (*done + 1, count));
    }
    // Two empty blocks end a tar file.
    sink.write(vec![Uint8Array::new_with_length(1024)]).await?;
    let size = size_text(sink.size_bytes);
    sink.finish().await.map(|()| {
        format!(
            "Saved {} in {size}.",
            if count == 1 { "1 batch".into() } else { format!("{} batches", count_text(count)) }
        )
    })
}

#[component]
pub(super) fn Export(app: App, strip: Strip, status: Status) -> impl IntoView {
    let (is_open, outcome, progress, running) = (
        RwSignal::new(false),
        RwSignal::new(Ok(String::new())),
        RwSignal::new([0; 2]),
        RwSignal::new(None::<AbortHandle>),
    );
    let cancel = move || drop(running.write().take().inspect(AbortHandle::abort));
    Effect::watch(move || app.opening.track(), move |(), _, _| (cancel(), outcome.set(Ok(String::new()))), false);
    let start = move |job: futures::future::LocalBoxFuture<'static, Result<String, String>>| {
        let (job, handle) = abortable(job);
        progress.set([0; 2]);
        outcome.set(Ok(String::new()));
        running.set(Some(handle));
        spawn_local(
            async move { job.await.into_iter().for_each(|result| _ = (outcome.set(result), running.set(None))) },
        );
    };
    let npz = move |name: String, request: Request| {
        start(Box::pin(async move { download(&name, make(app, request).await?.1).map(|()| format!("Saved {name}.")) }))
    };
    let text = move || untrack(|| app.work.current_form()).map(|form| form.text.clone());
    let download_recipe = move |_| drop(text().map(|text| download(RECIPE_FILE, [text])));
    let save_recipe = move |_| {
        let Some(form) = untrack(|| app.work.current_form()) else { return };
        start(Box::pin(async move {
            save::recipe_file(Some([&untrack(|| known_file(app)).unwrap_or_default(), &form.text])).await?;
            app.work.saved.set(Some(form.text.clone()));
            app.view.write().recipe =
                RecipeChoice { name: None, text: Some(form.text.clone()), settings: form.unwritten.clone() };
            Ok("The recipe is saved.".into())
        }));
    };
    let example = move || strip.job(app.view.read().patch).or_else(|| app.job(app.sample_number.get()?));
    let is_busy = move || running.read().is_some();
    let is_stale = RwSignal::new(false);
    Effect::new(move |_| {
        known_file(app)
            .filter(|_| is_open.get())
            .map(|known| spawn_local(async move { is_stale.set(save::recipe_file(None).await != Ok(known)) }))
    });
    let code = Memo::new(move |_| code(app, is_stale.get() && known_file(app).is_some()).filter(|_| is_open.get()));
    let snippet = move |title: &'static str, id: &'static str, pick: fn(Code) -> String| {
        let text = move || code.get().map(pick).unwrap_or_default();
        view! { <h2>{title}{copy_button("plain", "Copy", move || untrack(text))}</h2><pre id=id tabindex="0">{text}</pre> }
    };
    let of_samples = move || {
        let catalogue = app.opened().filter(|_| is_open.get() && app.work.choice.read().is_some())?;
        let file =
            catalogue.session.recipe.as_ref().filter(|_| catalogue.session.can_save).map(|recipe| recipe.name.clone());
        let place = if save::can_stream() {
            "written to disk as it is made".into()
        } else {
            format!("up to {} in this browser", size_text(MAX_GATHERED_BYTES))
        };
        let size = move || app.listed().map_or(0, |listed| listed.samples.len());
        Some(view! {
            <h2>"Recipe"</h2>
            <div class="actions">
                <button class="button" on:click=download_recipe>{format!("Download {RECIPE_FILE}")}</button>
                {file.map(|file| view! { <button class="button clipped" disabled=is_busy on:click=save_recipe>{format!("Save to {file}")}</button> })}
            </div>
            {move || (is_stale.get() && known_file(app).is_some()).then(|| view! { <p class="warning">"▲ The file has changed since this page read it. Reload to use it."</p> })}
            {snippet("Command line", "command", |code| code.command)}
            {snippet("Python", "python", |code| code.python)}
            {move || code.get().filter(|code| code.needs_recipe || code.needs_ids).map(|code| view! {
                <p class="links muted">"Both need"
                    {code.needs_recipe.then(|| view! { <button class="link" on:click=download_recipe>{RECIPE_FILE}</button> })}
                    {code.needs_ids.then(|| view! { <button class="link" on:click=move |_| save_ids(app)>{IDS_FILE}</button> })}
                </p>
            })}
            <h2>"Data, after the recipe"</h2>
            <div class="actions">
                <button class="button" disabled=is_busy on:click=move |_| untrack(example).into_iter().for_each(|job| npz("example.npz".into(), Request::Example(job)))>"This example as npz"</button>
                <button class="button" disabled=is_busy on:click=move |_| untrack(|| batch_job(app)).into_iter().for_each(|job| npz(format!("batch-{:06}.npz", job.number), Request::Batch(job, Packing::Npz)))>
                    {move || format!("Batch {} as npz", app.view.read().batch)}
                </button>
                <button class="button" disabled=is_busy on:click=move |_| untrack(|| batch_job(app)).into_iter().for_each(|job| start(Box::pin(save_all(app, job, progress))))>
                    {move || format!("All {}", counted(size(), "sample"))}
                </button>
            </div>
            <p class="muted">{format!("All of them are a tar file of the command's batches, {place}.")}</p>
        })
    };
    let state = move || {
        match (is_busy(), outcome.get()) {
        (true, _) => view! {
            <div class="actions">
                <progress class="spacer" aria-label="Exported" max=move || progress.get()[1].max(1) value=move || Some(progress.get()[0]).filter(|&done| done > 0)></progress>
                <span class="figure">{move || Some(progress.get()).filter(|[done, _]| *done > 0).map(|[done, total]| format!("{} of {}", count_text(done), count_text(total)))}</span>
                <button class="button" on:click=move |_| cancel()>"Cancel"</button>
            </div>
        }.into_any(),
        (_, Ok(text)) => view! { <p id="exported" aria-live="polite">{text}</p> }.into_any(),
        (_, Err(message)) => view! { <p class="error" role="alert">{said(&message)}</p> }.into_any(),
    }
    };
    let picture = move |_| {
        let id = untrack(|| {
            Some(
                app.opened()?.ids.get(app.sample_number.get().filter(|_| app.tab.get() == Some(Tab::Sample))?)?.clone(),
            )
        });
        status.snapshot.set(Some(format!("{}.png", id.as_deref().unwrap_or("view"))));
    };
    view! {
        <button class="button primary" popovertarget="export">{move || if is_busy() { "Exporting…" } else { "Export ▾" }}</button>
        <div class="popover export" id="export" popover="auto" on:toggle=move |event| is_open.set(event_target::<web_sys::Element>(&event).matches(":popover-open").unwrap_or(false))>
            {of_samples}
            <h2>"Picture"</h2>
            <div class="actions"><button class="button" disabled=move || app.tab.get() == Some(Tab::Health) on:click=picture>"The view as PNG"</button></div>
            {state}
        </div>
    }
}
