//! One training run: its snapshots, their metrics, and which of them is the best. Training is measured in kimg,
//! thousands of real images shown, and a snapshot's *iteration* is its kimg. The best snapshot has the lowest FID
//! (Fréchet inception distance).

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::Value;

use crate::file_names::RUN_NUMBER_DIGITS;

/// Of the metrics that start with `fid`, this one is preferred.
pub(crate) const USUAL_FID: &str = "fid50k_full";

/// What one run's folder holds. [`Run::read`] makes it.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The folder's key in the source. It is empty, or ends with `/`.
    pub folder: String,
    /// The folder's path or URL, including the source's own.
    pub path: String,
    /// The last part of that path.
    pub name: String,
    /// The contents of `training_options.json`, or null if that cannot be read.
    pub options: Value,
    /// The snapshots, in order of their iterations.
    pub snapshots: Vec<Snapshot>,
    /// The file name of each grid of generated images, by its iteration.
    pub fakes: BTreeMap<u64, String>,
    /// The file name of the grid of real images.
    pub reals: Option<String>,
    /// The run's `stats.jsonl`, if it has one.
    pub(crate) statistics_file: Option<StatisticsFile>,
    pub parent: Option<Parent>,
    /// The kimg that the runs before this one had trained for when it resumed.
    pub kimg_offset: u64,
    /// The seconds that those runs had taken by then.
    pub seconds_offset: f64,
    /// What is missing, damaged or doubtful, as sentences for the user.
    pub notes: Vec<String>,
}

/// What the folder's listing said of `stats.jsonl`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StatisticsFile {
    pub(crate) size_bytes: Option<u64>,
}

/// The snapshot that a run resumed from.
#[derive(Clone, Copy, Debug)]
pub struct Parent {
    /// The index of that snapshot's run in `Runs::all`.
    pub run: usize,
    pub iteration: u64,
}

/// A saved network, known from its pickle or from the metrics that were measured on it.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// How many kimg its own run had trained for.
    pub iteration: u64,
    pub metrics: IndexMap<String, f64>,
    /// When the first of its metrics was measured, in seconds since 1970.
    pub timestamp: Option<f64>,
    /// The file name of its pickle.
    pub file: String,
    /// Whether the pickle is still in the folder.
    pub is_kept: bool,
}

/// One value of a metric or a statistic. A number that the run's files do not state is NaN.
#[derive(Clone, Copy, Debug)]
pub struct CurvePoint {
    /// The run's own kimg, without those of the runs that it resumed from.
    pub kimg: f64,
    /// The time since the run's first value.
    pub seconds: f64,
    pub mean: f64,
    pub std: f64,
}

impl Run {
    /// The run's number: the digits that its name starts with, or else its whole name.
    pub fn number(&self) -> &str {
        let digit_count = self.name.bytes().take_while(u8::is_ascii_digit).count();
        if digit_count >= RUN_NUMBER_DIGITS { &self.name[..digit_count] } else { &self.name }
    }

    /// The id of one of this run's snapshots, such as `00012_000200`.
    pub fn snapshot_id(&self, iteration: u64) -> String {
        format!("{}_{iteration:06}", self.number())
    }

    pub(crate) fn pickle_path(&self, snapshot: &Snapshot) -> String {
        format!("{}/{}", self.path, snapshot.file)
    }

    /// The names of the snapshots' metrics that are a kind of FID, with repeats.
    pub(crate) fn fid_names(&self) -> impl Iterator<Item = &str> {
        let names = self.snapshots.iter().flat_map(|snapshot| snapshot.metrics.keys());
        names.map(String::as_str).filter(|name| name.starts_with("fid"))
    }

    /// The name of the metric that is used as this run's FID: `fid50k_full` if it has that, and otherwise the first FID
    /// in alphabetical order. Different kinds of FID are not comparable, so only one is used.
    pub fn fid_name(&self) -> Option<&str> {
        self.fid_names().min_by_key(|&name| (name != USUAL_FID, name))
    }

    /// Each snapshot that has a finite FID, with that FID.
    pub fn fids(&self) -> impl Iterator<Item = (&Snapshot, f64)> {
        let name = self.fid_name().unwrap_or(USUAL_FID);
        self.snapshots.iter().filter_map(move |snapshot| match snapshot.metrics.get(name) {
            Some(&fid) if fid.is_finite() => Some((snapshot, fid)),
            _ => None,
        })
    }

    /// The snapshot with the lowest FID, with that FID. A negative FID can only be a numerical failure, and is ignored.
    pub fn best(&self) -> Option<(&Snapshot, f64)> {
        self.fids().filter(|(_, fid)| *fid >= 0.0).min_by(|(_, a), (_, b)| a.total_cmp(b))
    }

    /// The time between the first and the last timestamp among the snapshots up to `iteration`, in whole seconds. It is
    /// `None` if none of those snapshots has a timestamp.
    pub fn seconds_until(&self, iteration: u64) -> Option<f64> {
        let snapshots = self.snapshots.iter().take_while(|snapshot| snapshot.iteration <= iteration);
        let mut times = snapshots.filter_map(|snapshot| snapshot.timestamp);
        let first = times.next()?;
        let last = times.last().unwrap_or(first);
        Some(last.trunc() - first.trunc())
    }

    /// The curve of the metric `name` over the snapshots that have it.
    pub fn metric_curve(&self, name: &str) -> Vec<CurvePoint> {
        let first_time = self.snapshots.iter().find_map(|snapshot| snapshot.timestamp);
        let mut points = Vec::new();
        for snapshot in &self.snapshots {
            let Some(&value) = snapshot.metrics.get(name) else { continue };
            let seconds = match (snapshot.timestamp, first_time) {
                (Some(time), Some(first_time)) => time.trunc() - first_time.trunc(),
                _ => f64::NAN,
            };
            points.push(CurvePoint { kimg: snapshot.iteration as f64, seconds, mean: value, std: f64::NAN });
        }
        points
    }
}
