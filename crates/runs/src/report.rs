//! A run as JSON, which the `runs` command prints and the Python package reads.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::lineage::Runs;
use crate::run::{Run, Snapshot};

impl Runs {
    /// All that is known of one of these runs. A value that is unknown, or not finite, is null.
    pub fn json(&self, run: &Run) -> Value {
        json!({
            "nr": run.number(),
            "path": run.path,
            "dataset": run.dataset(),
            "conditional": run.is_conditional(),
            "resolution": run.resolution(),
            "gamma": run.gamma(),
            "duration": run.seconds_until(u64::MAX).map(|seconds| seconds as i64),
            "iterations": run.snapshots.last().map(|snapshot| snapshot.iteration),
            "last_fid": run.fids().last().map(|(_, fid)| fid),
            "best_fid": run.best().map(|(_, fid)| fid),
            "best_snapshot": run.best().map(|(snapshot, _)| run.snapshot_id(snapshot.iteration)),
            "dataset_path": run.dataset_path(),
            "options": run.options,
            "kimg_offset": run.kimg_offset,
            "resumed_from": self.resumed_from(run),
            "snapshots": Vec::from_iter(run.snapshots.iter().map(|snapshot| snapshot_json(run, snapshot))),
            "notes": run.notes,
        })
    }
}

fn snapshot_json(run: &Run, snapshot: &Snapshot) -> Value {
    json!({
        "id": run.snapshot_id(snapshot.iteration),
        "iteration": snapshot.iteration,
        "cumulative_iteration": run.kimg_offset + snapshot.iteration,
        "fid": run.fid_name().and_then(|name| snapshot.metrics.get(name)),
        "metrics": snapshot.metrics,
        "time": snapshot.timestamp.map(date_and_time),
        "pkl_path": run.pickle_path(snapshot),
        "kept": snapshot.is_kept,
    })
}

/// A timestamp as RFC 3339 text, such as `2021-10-12T08:30:00Z`.
fn date_and_time(timestamp: f64) -> String {
    let time = UNIX_EPOCH + Duration::from_secs(timestamp as u64);
    humantime::format_rfc3339_seconds(time).to_string()
}
