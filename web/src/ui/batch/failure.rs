//! A batch that cannot be made: which of its samples are at fault, and a button that goes on without them.

use leptos::prelude::*;
use patchlens_protocol::request::CheckBatch;
use patchlens_protocol::{BadSample, BatchCheck, BatchJob};
use patchlens_view::filter;

use crate::state::App;
use crate::state::source::Source;
use crate::ui::widgets::{Failure, Notice, rich_text};
use crate::workers::Lane;

const TITLE: &str = "This batch cannot be made";

/// The most samples whose errors are shown.
const MAX_SHOWN: usize = 8;

#[derive(Clone)]
pub(super) struct BatchFailure {
    /// The first error in making the batch.
    message: String,
    /// This is `None` if no batch could be made, as when the recipe has a mistake or the server is down.
    check: Option<BatchCheck>,
}

impl BatchFailure {
    /// Finds out more about a `job` that has failed with `message`.
    pub(super) async fn examine(source: Source, job: &BatchJob, message: String) -> Self {
        Self { message, check: source.ask(Lane::FILES, CheckBatch { job: job.clone() }).await.ok() }
    }

    /// How many batches the epoch has.
    pub(super) fn batch_count(&self) -> Option<u64> {
        Some(self.check.as_ref()?.batch_count)
    }
}

pub(super) fn failure_notice(app: App, BatchFailure { message, check }: BatchFailure) -> AnyView {
    let bad_samples = check.map(|check| check.bad_samples).unwrap_or_default();
    if bad_samples.is_empty() {
        return view! { <Failure source=app.source title=TITLE message /> }.into_any();
    }
    let error = |bad: &BadSample| view! { <p class="error">{rich_text(&bad.message)}</p> };
    let errors = bad_samples.iter().take(MAX_SHOWN).map(error).collect_view();
    let label = match bad_samples.len() {
        1 => "Filter it out".to_owned(),
        count => format!("Filter out {count} bad samples"),
    };
    let leave_out = move |_| {
        let present = app.view.read_untracked().filter.clone();
        app.set_filter(filter::without_ids(&present, bad_samples.iter().map(|bad| &bad.id)));
    };
    view! {
        <Notice title=TITLE>
            {errors}
            <div class="actions">
                <button class="button" on:click=move |_| app.source.retry()>"Try again"</button>
                <button class="button" on:click=leave_out>{label}</button>
            </div>
        </Notice>
    }
    .into_any()
}
