//! Leaving the samples that cannot be read or do not fit out of an export.
//!
//! They are left out by the filter, and not skipped on the way. The command and Python skip in different ways, but
//! select alike, so only then do they and the Batch tab give the batches that were exported.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use futures::{StreamExt, stream};
use leptos::prelude::*;
use patchlens_protocol::request::{CheckBatch, ListSamples};
use patchlens_protocol::{BadSample, BatchJob};
use patchlens_view::{counted, filter};

use super::task::ExportTask;
use crate::state::App;
use crate::state::source::Source;
use crate::workers::Lane;

/// The most ids that a message lists.
const MAX_NAMED: usize = 20;

/// The label of the choice, which messages quote.
pub(super) const LEAVE_OUT_LABEL: &str = "Leave out bad samples";

/// Takes the bad samples out of `job`, and adds a condition for each to the view's filter. Returns a sentence that
/// names them, which is empty if there are none.
pub(super) async fn leave_out_bad_samples(app: App, job: &mut BatchJob, task: ExportTask) -> Result<String, String> {
    let filter_at_start = app.view.read_untracked().filter.clone();
    let bad_samples = find_bad_samples(app.source, job, task).await?;
    task.restart_progress();
    let Some(first) = bad_samples.values().next() else { return Ok(String::new()) };
    job.samples.retain(|sample| !bad_samples.contains_key(sample));
    if job.samples.is_empty() {
        return Err(format!("Every sample is bad. {}", first.message));
    }

    let ids = || bad_samples.values().map(|bad| &bad.id);
    let request = ListSamples { filter: filter::without_ids(&filter_at_start, ids()), sort: String::new() };
    let listed = app.source.ask(Lane::SAMPLES, request).await?;
    if BTreeSet::from_iter(&listed.samples) != BTreeSet::from_iter(&job.samples) {
        return Err(format!("The filter cannot tell the bad samples from others by their ids. {}", first.message));
    }
    let filter_now = app.view.read_untracked().filter.clone();
    app.set_filter(filter::without_ids(&filter_now, ids()));

    let names = Vec::from_iter(ids().take(MAX_NAMED).map(String::as_str)).join(", ");
    let others = if bad_samples.len() > MAX_NAMED { " and more" } else { "" };
    Ok(format!("Left out {}, which the filter now excludes: {names}{others}.", counted(bad_samples.len(), "sample")))
}

/// Makes every example of `job`'s epoch. Returns the samples that fail, by their numbers.
async fn find_bad_samples(
    source: Source,
    job: &BatchJob,
    task: ExportTask,
) -> Result<BTreeMap<usize, BadSample>, String> {
    let check = |number: u64| source.ask(Lane::Idlest, CheckBatch { job: BatchJob { number, ..job.clone() } });
    let first = check(0).await?;
    let count = first.batch_count;
    let others = stream::iter(1..count).map(check).buffered(source.workers().count());
    let mut checks = pin!(stream::iter([Ok(first)]).chain(others));
    let mut bad_samples = BTreeMap::new();
    while let Some(checked) = checks.next().await {
        bad_samples.extend(checked?.bad_samples.into_iter().map(|bad| (bad.sample, bad)));
        task.count_batch(count);
    }
    Ok(bad_samples)
}

/// Adds the way on to the `message` with which `job` failed, if a sample is at fault.
pub(super) async fn with_advice(source: Source, job: BatchJob, message: String) -> String {
    match source.ask(Lane::Idlest, CheckBatch { job }).await {
        Ok(check) if !check.bad_samples.is_empty() => format!("{message}. To go on, choose “{LEAVE_OUT_LABEL}”."),
        _ => message,
    }
}
