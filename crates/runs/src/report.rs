//! A run as `patchlens runs --json` gives it.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::{Run, Runs, Snapshot};

impl Runs {
    /// What is not known, or not finite, is null.
    pub fn json(&self, run: &Run) -> Value {
        let snapshot = |snapshot: &Snapshot| {
            json!({
                "id": run.id_of(snapshot.iteration),
                "iteration": snapshot.iteration,
                "cumulative_iteration": run.kimg_offset + snapshot.iteration,
                "fid": run.fid_name().and_then(|name| snapshot.metrics.get(name)),
                "metrics": snapshot.metrics,
                "time": snapshot.timestamp.map(|time| humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time as u64)).to_string()),
                "pkl_path": run.pkl_path(snapshot),
                "kept": snapshot.is_kept,
            })
        };
        json!({
            "nr": run.nr(),
            "path": run.path,
            "dataset": run.dataset(),
            "conditional": run.is_conditional(),
            "resolution": run.resolution(),
            "gamma": run.gamma(),
            "duration": run.seconds_until(u64::MAX).map(|seconds| seconds as i64),
            "iterations": run.snapshots.last().map(|snapshot| snapshot.iteration),
            "last_fid": run.fids().last().map(|(_, fid)| fid),
            "best_fid": run.best().map(|(_, fid)| fid),
            "best_snapshot": run.best().map(|(snapshot, _)| run.id_of(snapshot.iteration)),
            "dataset_path": run.dataset_path(),
            "options": run.options,
            "kimg_offset": run.kimg_offset,
            "resumed_from": self.resumed_from(run),
            "snapshots": Vec::from_iter(run.snapshots.iter().map(snapshot)),
            "notes": run.notes,
        })
    }
}
