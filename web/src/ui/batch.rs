//! The Batch tab: one collated batch, as the model gets it.

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::{BatchInfo, BatchJob, Catalogue, Packing, PatchJob, Reply, Request, TensorInfo};
use patchlens_view::link::MAX_BATCH_SIZE;
use patchlens_view::{count_text, per_cent, short_number, size_text};

use super::samples::filter_box;
use super::{Failure, Thumbnail, Waiting, draw_fields, number_field, said};
use crate::answers::answers;
use crate::state::App;
use crate::thumbnails::Motif;
use crate::workers::{FILES, ask};

/// Of a larger batch, so many rows are shown.
const SHOWN_ROWS: usize = 64;

pub(super) fn batch_job(app: App) -> Option<BatchJob> {
    let (recipe, mut samples, view) = (app.work.choice.get()?, app.listed()?.samples.clone(), app.view.read());
    samples.sort_unstable();
    Some(BatchJob {
        recipe,
        samples,
        seed: view.seed,
        epoch: view.epoch,
        shuffle: view.shuffle,
        size: view.batch_size,
        number: view.batch,
    })
}

#[component]
pub(super) fn Batch(app: App, catalogue: Arc<Catalogue>) -> impl IntoView {
    let question =
        Memo::new(move |_| Some((Arc::new(batch_job(app).filter(|job| !job.samples.is_empty())?), app.retries.get())));
    let answer = answers(
        app.opening,
        move || question.get(),
        async move |(job, _): (Arc<BatchJob>, _)| {
            (
                job.clone(),
                ask!(app.workers(), FILES, Request::Batch((*job).clone(), Packing::Nothing), (Reply::Batch(info), _) => Arc::new(info)),
            )
        },
    );
    let is_behind = move || {
        question.get().map_or(app.listing.read().is_none() || app.work.choice.read().is_none(), |(job, _)| {
            answer.get().is_none_or(|(asked, _)| asked != job)
        })
    };
    let count = move || Some(answer.get()?.1.ok()?.batches);
    let go = move |number: u64| app.view.write().batch = number.min(untrack(count).map_or(u64::MAX, |count| count - 1));
    let number = move || app.view.read().batch;
    let placeholder = format!("Filter: {}", catalogue.example_filter);
    let content = move || match answer.get() {
        _ if app.listing.get().is_some_and(|listed| !listed.is_ok_and(|listed| !listed.samples.is_empty())) => {
            super::gallery::no_match(app).into_any()
        }
        None => view! { <Waiting text="Making the batch…" /> }.into_any(),
        Some((_, Err(message))) => view! { <Failure app title="This batch cannot be made" message /> }.into_any(),
        Some((job, Ok(info))) => batch(app, &catalogue, &job, &info).into_any(),
    };
    view! {
        <aside class="browse" aria-label="Which batch">
            <section>
                <h2>"Batch" <span class="figure">{move || count().map(|count| format!("of {}", count_text(count)))}</span></h2>
                <div class="control">
                    <span class="spacer">"number"</span>
                    <button class="plain icon" aria-label="Previous batch" disabled=move || number() == 0 on:click=move |_| go(untrack(number).saturating_sub(1))>"←"</button>
                    {number_field("Batch number", move || number().to_string(), go)}
                    <button class="plain icon" aria-label="Next batch" disabled=move || count().is_none_or(|count| count <= number().saturating_add(1)) on:click=move |_| go(untrack(number) + 1)>"→"</button>
                </div>
                <label class="control">"batch size" {number_field("Batch size", move || app.view.read().batch_size.to_string(),
                    move |size: usize| app.view.update(|view| (view.batch_size, view.batch) = (size.clamp(1, MAX_BATCH_SIZE), 0)))}</label>
                {draw_fields(app)}
                <label class="control">"shuffle" <input type="checkbox" prop:checked=move || app.view.read().shuffle on:change=move |_| app.view.write().shuffle ^= true /></label>
            </section>
            <section><h2>"Samples"</h2>{filter_box(app, placeholder)}</section>
        </aside>
        <main class="page batch" tabindex="0" data-state=move || is_behind().then_some("loading")>{content}</main>
    }
}

fn batch(app: App, catalogue: &Catalogue, job: &BatchJob, info: &BatchInfo) -> impl IntoView + use<> {
    let row = |tensor: &TensorInfo| {
        view! {
            <tr data-tensor=tensor.name.clone()>
                <th scope="row">{tensor.name.clone()}</th><td>{tensor.shape.clone()}</td><td>{tensor.dtype.name()}</td>
                {tensor.figures.map(|figure| view! { <td>{short_number(figure)}</td> })}
                <td>{size_text(tensor.size_bytes)}</td>
            </tr>
        }
    };
    let waste = |tensor: &TensorInfo| 1.0 - tensor.fills.iter().sum::<f64>() / tensor.fills.len().max(1) as f64;
    let padded = Vec::from_iter(info.tensors.iter().filter(|tensor| !tensor.fills.is_empty()));
    let padding = |tensor: &&TensorInfo| {
        view! {
            <li data-padded=tensor.name.clone()>
                <p>{tensor.name.clone()}<span class="figure">{format!("{} is padding", per_cent(waste(tensor)))}</span></p>
                {tensor.fills.iter().take(SHOWN_ROWS).map(|fill| view! { <span class="meter"><span style:width=format!("{}%", 100.0 * fill)></span></span> }).collect_view()}
            </li>
        }
    };
    let example = |(place, &(sample, turn)): (usize, &(usize, u64))| {
        let BatchJob { recipe, seed, epoch, .. } = BatchJob { samples: Vec::new(), recipe: job.recipe.clone(), ..*job };
        let motif = Motif::Example(PatchJob {
            opening: app.opening.get_untracked(),
            sample,
            recipe,
            seed,
            epoch,
            turn,
            pinned: None,
            step: None,
        });
        let (made, id) = (RwSignal::new(None), catalogue.ids.get(sample).cloned().unwrap_or_default());
        view! {
            <button class="card" title=id.clone() data-state=move || made.read().is_none().then_some("loading")
                aria-current=move || (app.sample_number.get() == Some(sample)).to_string() on:click=move |_| app.choose_sample(sample)>
                <Thumbnail app motif=Signal::stored(Some(motif)) lane=place made />
                <span class="figure"><b class="clipped">{id.clone()}</b>{format!("[{place}]")}</span>
            </button>
        }
    };
    let listed = info.tensors.iter().filter_map(|tensor| Some((&tensor.name, tensor.values.clone()?)));
    let texts = Vec::from_iter(
        info.texts.iter().map(|(name, texts)| (name, texts[..texts.len().min(SHOWN_ROWS)].join("\n"))).chain(listed),
    );
    let spoilt = info
        .tensors
        .iter()
        .filter(|tensor| tensor.non_finite > 0)
        .map(|tensor| format!("`{}` holds {} NaN or infinite values", tensor.name, count_text(tensor.non_finite)));
    let (total, wasted) = (
        info.tensors.iter().map(|tensor| tensor.size_bytes).sum(),
        padded.iter().map(|tensor| waste(tensor) * tensor.size_bytes as f64).sum::<f64>(),
    );
    view! {
        <section>
            <h2>"Tensors" <span class="figure" data-milliseconds=info.milliseconds>{format!("{}, made in {} ms", size_text(total), info.milliseconds)}</span></h2>
            <table>
                <thead><tr>{["name", "shape", "dtype", "min", "max", "mean", "std", "size"].map(|title| view! { <th scope="col">{title}</th> })}</tr></thead>
                <tbody>{info.tensors.iter().map(row).collect_view()}</tbody>
            </table>
            {info.flaws.iter().cloned().chain(spoilt).take(8).map(|flaw| view! { <p class="warning">"▲ "{said(&flaw)}</p> }).collect_view()}
        </section>
        <section><h2>"Examples"</h2><div class="cards">{info.rows.iter().enumerate().take(SHOWN_ROWS).map(example).collect_view()}</div></section>
        {(!padded.is_empty()).then(|| view! {
            <section><h2>"Padding" <span class="figure">{format!("{} wasted", size_text(wasted as u64))}</span></h2><ul class="paddings">{padded.iter().map(padding).collect_view()}</ul></section>
        })}
        {(!texts.is_empty()).then(|| view! {
            <section><h2>"Text and small tensors"</h2><dl class="texts">{texts.into_iter().map(|(name, text)| view! { <dt>{name.clone()}</dt><dd>{text}</dd> }).collect_view()}</dl></section>
        })}
    }
}
