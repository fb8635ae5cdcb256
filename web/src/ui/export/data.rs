//! The Export menu's section that saves data after the recipe: one example or one batch as an npz file, or every batch
//! as a tar file of them. Workers make the files, with the same code as `patchlens run`.

use std::pin::pin;

use futures::{StreamExt, stream};
use js_sys::Uint8Array;
use leptos::prelude::*;
use patchlens_protocol::request::{ExportExample, MakeBatch};
use patchlens_protocol::{Answer, BatchInfo, BatchJob, BatchPackaging, PatchJob};
use patchlens_view::link::Tab;
use patchlens_view::{count_text, counted, size_text};

use super::bad_samples::{LEAVE_OUT_LABEL, leave_out_bad_samples, with_advice};
use super::task::{ExportOutcome, ExportTask};
use crate::browser::save::{FileWriter, MAX_BUFFERED_BYTES, can_stream, download};
use crate::state::App;
use crate::state::source::Source;
use crate::state::strip::Strip;
use crate::workers::{Lane, WithBuffers};

/// How many batches are made at once. Each may take hundreds of megabytes.
const MAX_CONCURRENT: usize = 2;

/// A tar file ends with two empty blocks.
const TAR_END_BYTES: u32 = 2 * 512;

pub(super) fn data_section(
    app: App,
    strip: Strip,
    task: ExportTask,
    leaves_out_bad_samples: RwSignal<bool>,
) -> impl IntoView {
    let source = app.source;
    let example_job = move || selected_example(app, strip);
    let example_caption = move || {
        let sample = example_job()?.sample;
        let catalogue = app.samples.loaded_catalogue()?;
        Some(format!("This example is of {}. ", catalogue.ids.get(sample)?))
    };
    let has_no_example = move || task.is_running() || example_job().is_none();
    let on_example = move |_| {
        if let Some(job) = untrack(example_job) {
            task.start(Box::pin(save_example(source, job)));
        }
    };
    let on_batch = move |_| {
        if let Some(job) = untrack(|| app.batch_job()) {
            task.start(Box::pin(save_batch(source, job)));
        }
    };
    let on_all = move |_| {
        if let Some(job) = untrack(|| app.batch_job()) {
            task.start(Box::pin(save_all_samples(app, job, task, leaves_out_bad_samples)));
        }
    };

    let on_choice = move |event| leaves_out_bad_samples.set(event_target_checked(&event));

    let is_busy = move || task.is_running();
    let batch_label = move || format!("Batch {} as npz", app.view.read().batch);
    let all_label = move || {
        let count = app.samples.loaded_list().map_or(0, |list| list.samples.len());
        format!("All {}", counted(count, "sample"))
    };
    let limit = if can_stream() {
        "written to disk as it is made".into()
    } else {
        format!("up to {} in this browser", size_text(MAX_BUFFERED_BYTES))
    };
    view! {
        <h2>"Data, after the recipe"</h2>
        <div class="actions">
            <button class="button" disabled=has_no_example on:click=on_example>"This example as npz"</button>
            <button class="button" disabled=is_busy on:click=on_batch>{batch_label}</button>
            <button class="button" disabled=is_busy on:click=on_all>{all_label}</button>
        </div>
        <label class="actions" title="Before all samples are saved, those that cannot be read or do not fit are filtered out">
            <input type="checkbox" disabled=is_busy prop:checked=leaves_out_bad_samples on:change=on_choice />
            {LEAVE_OUT_LABEL}
        </label>
        <p class="muted">{example_caption} {format!("All samples are a tar file of the command's batches, {limit}.")}</p>
    }
}

/// The example that is selected in the batch or in the strip. In a tab with neither, it is the chosen sample's first.
fn selected_example(app: App, strip: Strip) -> Option<PatchJob> {
    if app.tab.get() == Some(Tab::Batch) {
        return app.recipe.batch_example.get();
    }
    strip.job(app.view.read().patch).or_else(|| app.recipe.first_job(app.samples.chosen.get()?))
}

fn save_file(name: &str, parts: Vec<Uint8Array>) -> ExportOutcome {
    download(name, parts)?;
    Ok(format!("Saved {name}."))
}

async fn save_example(source: Source, job: PatchJob) -> ExportOutcome {
    let example = source.ask_with_buffers(Lane::Idlest, ExportExample { job }).await?;
    save_file("example.npz", example.buffers)
}

async fn make_batch(source: Source, job: BatchJob, packaging: BatchPackaging) -> Answer<WithBuffers<BatchInfo>> {
    source.ask_with_buffers(Lane::Idlest, MakeBatch { job, packaging }).await
}

async fn save_batch(source: Source, job: BatchJob) -> ExportOutcome {
    let name = format!("batch-{:06}.npz", job.number);
    let batch = make_batch(source, job, BatchPackaging::Npz).await?;
    save_file(&name, batch.buffers)
}

/// Saves every batch of `job`'s epoch, after leaving out the bad samples if the user has chosen that.
async fn save_all_samples(app: App, mut job: BatchJob, task: ExportTask, leaves_out: RwSignal<bool>) -> ExportOutcome {
    // The browser asks where to save only just after a click, so this comes first.
    let Some(file) = FileWriter::open("batches.tar").await? else { return Ok(String::new()) };
    let mut left_out = String::new();
    if leaves_out.get_untracked() {
        left_out = leave_out_bad_samples(app, &mut job, task).await?;
    }
    let saved = save_all_batches(app.source, job, file, task).await?;
    Ok(if left_out.is_empty() { saved } else { format!("{saved} {left_out}") })
}

async fn save_all_batches(source: Source, job: BatchJob, mut file: FileWriter, task: ExportTask) -> ExportOutcome {
    let tar_member = |number: u64| {
        let job = BatchJob { number, ..job.clone() };
        async move {
            match make_batch(source, job.clone(), BatchPackaging::TarMember).await {
                Ok(batch) => Ok(batch),
                Err(message) => Err(with_advice(source, job, message).await),
            }
        }
    };

    // The first batch tells how many there are.
    let first = tar_member(0).await?;
    let count = first.reply.batch_count;
    let others = stream::iter(1..count).map(tar_member).buffered(MAX_CONCURRENT);
    let mut batches = pin!(stream::iter([Ok(first)]).chain(others));
    while let Some(batch) = batches.next().await {
        file.write(batch?.buffers).await?;
        task.count_batch(count);
    }
    file.write(vec![Uint8Array::new_with_length(TAR_END_BYTES)]).await?;

    let size = size_text(file.size_bytes);
    file.finish().await?;
    let noun = if count == 1 { "batch" } else { "batches" };
    Ok(format!("Saved {} {noun} in {size}.", count_text(count)))
}
