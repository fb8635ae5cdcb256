//! Which of the batch's examples is selected. That is the one that the Export menu calls "this example".

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::{BatchInfo, BatchJob, BatchRow, PatchJob};
use patchlens_view::export::selected_row;

use crate::state::App;
use crate::state::answers::Answered;

#[derive(Clone, Copy)]
pub(super) struct Selection {
    pub(super) clicked_row: RwSignal<Option<usize>>,
    pub(super) row: Memo<usize>,
}

impl Selection {
    /// `shown` is the batch on show, and `None` while that is out of date or has failed.
    pub(super) fn new(app: App, shown: Signal<Option<Answered<Arc<BatchJob>, Arc<BatchInfo>>>>) -> Self {
        let clicked_row = RwSignal::new(None);
        let row = Memo::new(move |_| match shown.get() {
            Some(batch) => selected_row(&batch.answer.rows, clicked_row.get(), app.samples.chosen.get()),
            None => 0,
        });
        let job = move || {
            let batch = shown.get()?;
            Some(example_job(app, &batch.question, *batch.answer.rows.get(row.get())?))
        };
        Effect::new(move || app.recipe.batch_example.set(job()));
        Self { clicked_row, row }
    }
}

/// The job that makes one row of a batch.
pub(super) fn example_job(app: App, batch: &BatchJob, row: BatchRow) -> PatchJob {
    PatchJob {
        source_number: app.source.number.get_untracked(),
        sample: row.sample,
        recipe: batch.recipe.clone(),
        seed: batch.seed,
        epoch: batch.epoch,
        draw_number: row.example,
        pinned_origin: None,
        inspected: None,
    }
}
