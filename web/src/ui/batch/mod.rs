//! The Batch tab: one collated batch as the model gets it, and beside that the controls that choose the batch.

mod contents;
mod failure;
mod selection;

use std::sync::Arc;

use contents::batch_contents;
use failure::{BatchFailure, failure_notice};
use leptos::prelude::*;
use patchlens_protocol::request::MakeBatch;
use patchlens_protocol::{BatchJob, BatchPackaging, Catalogue};
use patchlens_view::count_text;
use patchlens_view::link::MAX_BATCH_SIZE;
use selection::Selection;

use super::widgets::{Waiting, empty_filter_notice, filter_box, loading_state, number_field, seed_and_epoch_fields};
use crate::state::App;
use crate::state::answers::{Answered, Attempt};
use crate::workers::Lane;

#[component]
pub(super) fn BatchTab(app: App, catalogue: Arc<Catalogue>) -> impl IntoView {
    let source = app.source;
    let attempt = Memo::new(move |_| {
        let job = app.batch_job().filter(|job| !job.samples.is_empty())?;
        Some(source.attempt(Arc::new(job)))
    });
    let latest = source.answer_to(
        move || attempt.get(),
        async move |Attempt { question: job, .. }: Attempt<Arc<BatchJob>>| {
            let request = MakeBatch { job: (*job).clone(), packaging: BatchPackaging::DescriptionOnly };
            let answer = match source.ask(Lane::FILES, request).await {
                Ok(info) => Ok(Arc::new(info)),
                Err(message) => Err(BatchFailure::examine(source, &job, message).await),
            };
            Answered { question: job, answer }
        },
    );
    let is_stale = move || {
        let is_job_loading = app.samples.list.read().is_none() || app.recipe.choice.read().is_none();
        match attempt.get() {
            Some(attempt) => latest.get().is_none_or(|latest| latest.question != attempt.question),
            None => is_job_loading,
        }
    };
    let batch_count = Signal::derive(move || match latest.get()?.answer {
        Ok(info) => Some(info.batch_count),
        Err(failure) => failure.batch_count(),
    });
    let shown = Signal::derive(move || {
        let Answered { question, answer } = latest.get()?;
        if attempt.get()?.question == question { Some(Answered { question, answer: answer.ok()? }) } else { None }
    });
    let selection = Selection::new(app, shown);

    let placeholder = format!("Filter: {}", catalogue.example_filter);
    let contents = move || match latest.get() {
        _ if app.samples.none_pass() => empty_filter_notice(app).into_any(),
        None => view! { <Waiting text="Making the batch…" /> }.into_any(),
        Some(Answered { answer: Err(failure), .. }) => failure_notice(app, failure).into_any(),
        Some(Answered { question: job, answer: Ok(info) }) => {
            batch_contents(app, &catalogue, &job, &info, selection).into_any()
        }
    };
    view! {
        <aside class="browse" aria-label="Which batch">
            {batch_controls(app, batch_count)}
            <section>
                <h2>"Samples"</h2>
                {filter_box(app, placeholder)}
            </section>
        </aside>
        <main class="page batch" tabindex="0" data-state=move || loading_state(is_stale())>{contents}</main>
    }
}

/// `batch_count` is how many batches the epoch has, once one has been tried.
fn batch_controls(app: App, batch_count: Signal<Option<u64>>) -> impl IntoView {
    let count_label = move || batch_count.get().map(|count| format!("of {}", count_text(count)));
    let size = move || app.view.read().batch_size.to_string();
    let set_size = move |size: usize| {
        app.view.update(|view| {
            view.batch_size = size.clamp(1, MAX_BATCH_SIZE);
            view.batch = 0;
        });
    };
    let toggle_shuffle = move |_| app.view.update(|view| view.shuffle = !view.shuffle);
    view! {
        <section>
            <h2>"Batch" <span class="figure">{count_label}</span></h2>
            {batch_stepper(app, batch_count)}
            <label class="control">"batch size" {number_field("Batch size", size, set_size)}</label>
            {seed_and_epoch_fields(app)}
            <label class="control">
                "shuffle"
                <input type="checkbox" prop:checked=move || app.view.read().shuffle on:change=toggle_shuffle />
            </label>
        </section>
    }
}

/// The batch's number, between buttons for the previous batch and the next.
fn batch_stepper(app: App, batch_count: Signal<Option<u64>>) -> impl IntoView {
    let number = move || app.view.read().batch;
    let go_to = move |number: u64| {
        let last = batch_count.get_untracked().map_or(u64::MAX, |count| count.saturating_sub(1));
        app.view.write().batch = number.min(last);
    };
    let is_first = move || number() == 0;
    let has_no_next = move || batch_count.get().is_none_or(|count| count <= number().saturating_add(1));
    let go_back = move |_| go_to(untrack(number).saturating_sub(1));
    let go_on = move |_| go_to(untrack(number) + 1);
    view! {
        <div class="control">
            <span class="spacer">"number"</span>
            <button class="plain icon" aria-label="Previous batch" disabled=is_first on:click=go_back>"←"</button>
            {number_field("Batch number", move || number().to_string(), go_to)}
            <button class="plain icon" aria-label="Next batch" disabled=has_no_next on:click=go_on>"→"</button>
        </div>
    }
}
