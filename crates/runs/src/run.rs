//! One run's folder.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use patchlens_formats::table::parse_json;
use patchlens_formats::{Child, Source, extension};
use serde_json::Value;

use crate::{lines, parts};

pub(crate) const OPTIONS_FILE: &str = "training_options.json";
pub(crate) const STATISTICS_FILE: &str = "stats.jsonl";

/// Of the metrics that start with `fid`, this one is preferred.
const USUAL_FID: &str = "fid50k_full";

/// The first second of the year 10000, which a date cannot be written for.
const MAX_TIMESTAMP: f64 = 253_402_300_800.0;

#[derive(Clone, Debug, Default)]
pub struct Run {
    /// Its key in the source: empty, or with a `/` at its end.
    pub folder: String,
    /// As a command would name it.
    pub path: String,
    pub name: String,
    /// Null if they cannot be read.
    pub options: Value,
    /// In order.
    pub snapshots: Vec<Snapshot>,
    /// The name of each grid of fakes, by its iteration.
    pub fakes: BTreeMap<u64, String>,
    pub reals: Option<String>,
    /// If there is a file of statistics: its size, if that is known.
    pub(crate) statistics_bytes: Option<Option<u64>>,
    /// The run that it resumed from, by its place in the list, and the iteration there.
    pub parent: Option<(usize, u64)>,
    /// What the runs before it add to its own kimg, and to its own seconds.
    pub kimg_offset: u64,
    pub seconds_offset: f64,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// In kimg.
    pub iteration: u64,
    pub metrics: IndexMap<String, f64>,
    /// When it was first measured.
    pub timestamp: Option<f64>,
    /// The name of its pickle, and whether that is still there.
    pub file: String,
    pub is_kept: bool,
}

/// The number in a name such as `fakes000200.png`.
fn numbered(name: &str, start: &str, extensions: &[&str]) -> Option<u64> {
    let (lower, ending) = (name.to_lowercase(), extension(name));
    let digits = lower.strip_prefix(start)?.strip_suffix(&ending)?.strip_suffix('.')?;
    digits.parse::<u32>().ok().filter(|_| extensions.contains(&&*ending)).map(u64::from)
}

pub(crate) fn iteration_of(pickle: &str) -> Option<u64> {
    numbered(parts(pickle).last()?, "network-snapshot-", &["pkl"])
}

fn is_metrics(name: &str) -> bool {
    name.starts_with("metric-") && name.ends_with(".jsonl")
}

/// Whether a folder that has this file is a run's.
pub(crate) fn is_mark(child: &Child) -> bool {
    let name = child.name.to_lowercase();
    !child.is_folder && (name == OPTIONS_FILE || is_metrics(&name) || iteration_of(&name).is_some())
}

impl Run {
    /// `children` are what the folder holds.
    pub fn read(source: &dyn Source, folder: &str, children: &[Child]) -> Self {
        let path = [source.name().trim_end_matches('/'), folder.trim_end_matches('/')]
            .join("/")
            .trim_end_matches('/')
            .to_owned();
        let whole = std::fs::canonicalize(&path).ok().filter(|_| folder.is_empty() && path.ends_with('.'));
        let name = parts(&whole.map_or(path.clone(), |whole| whole.to_string_lossy().into()))
            .last()
            .copied()
            .unwrap_or_default()
            .to_owned();
        let (mut run, mut snapshots) =
            (Self { folder: folder.into(), path, name, ..Self::default() }, BTreeMap::<u64, Snapshot>::new());
        let mut files = Vec::from_iter(children.iter().filter(|child| !child.is_folder));
        files.sort_by_key(|child| (!child.name.contains(USUAL_FID), &child.name));
        if files.iter().all(|child| !child.name.eq_ignore_ascii_case(OPTIONS_FILE)) {
            run.notes.push(format!("there is no {OPTIONS_FILE}"));
        }
        for Child { name, size_bytes, .. } in files {
            let (lower, text) = (name.to_lowercase(), || lines::text(source, folder, name, *size_bytes));
            if lower == OPTIONS_FILE {
                let options = text()
                    .and_then(|text| parse_json(&text, 1).map_err(|(line, cause)| format!("{name}:{line}: {cause}")));
                run.options = options.map_err(|note| run.notes.push(note)).unwrap_or_default();
            } else if is_metrics(&lower) {
                run.notes
                    .extend(text().map_or_else(|note| vec![note], |text| add_metrics(name, &text, &mut snapshots)));
            } else if let Some(iteration) = iteration_of(name) {
                let snapshot = snapshots.entry(iteration).or_default();
                (snapshot.file, snapshot.is_kept) = (name.clone(), true);
            } else if let Some(iteration) = numbered(name, "fakes", &["png", "jpg", "jpeg"]) {
                run.fakes.insert(iteration, name.clone());
            } else if ["reals.png", "reals.jpg", "reals.jpeg"].contains(&&*lower) {
                run.reals = Some(name.clone());
            } else if name == STATISTICS_FILE {
                run.statistics_bytes = Some(*size_bytes);
            }
        }
        run.snapshots = snapshots.into_iter().map(|(iteration, snapshot)| Snapshot { iteration, ..snapshot }).collect();
        run.notes.extend(run.doubts());
        run
    }

    /// What makes its best snapshot less than it seems.
    fn doubts(&self) -> Vec<String> {
        let Some(used) = self.fid_name() else { return Vec::new() };
        let count = |name: &str| self.snapshots.iter().filter(|snapshot| snapshot.metrics.contains_key(name)).count();
        let names = BTreeSet::from_iter(self.snapshots.iter().flat_map(|snapshot| snapshot.metrics.keys()));
        let fuller = names.into_iter().find(|name| name.starts_with("fid") && count(name) > count(used));
        let gone = self.best().filter(|(best, _)| !best.is_kept && self.snapshots.iter().any(|other| other.is_kept));
        let doubts = [
            fuller.map(|name| format!("its FID is {used}, though more of its snapshots have {name}")),
            (used != USUAL_FID).then(|| format!("its FID is {used}, which does not compare with {USUAL_FID}")),
            self.fids()
                .any(|(_, fid)| fid < 0.0)
                .then(|| "it has a negative FID, which comes only of numerical failure and is never the best".into()),
            gone.map(|(best, _)| format!("the pickle of its best snapshot, {}, has gone", best.file)),
        ];
        doubts.into_iter().flatten().collect()
    }

    /// The digits that its name starts with, or else its name.
    pub fn nr(&self) -> &str {
        let digits = self.name.bytes().take_while(u8::is_ascii_digit).count();
        if digits >= 5 { &self.name[..digits] } else { &self.name }
    }

    pub fn id_of(&self, iteration: u64) -> String {
        format!("{}_{iteration:06}", self.nr())
    }

    fn of_dataset(&self, key: &str) -> &Value {
        let sets = ["training_set_kwargs", "dataset_kwargs"].map(|name| &self.options[name][key]);
        sets.into_iter().find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    pub fn dataset_path(&self) -> Option<&str> {
        self.of_dataset("path").as_str()
    }

    pub fn dataset(&self) -> Option<&str> {
        parts(self.dataset_path()?).pop()
    }

    pub(crate) fn is_conditional(&self) -> Option<bool> {
        self.of_dataset("use_labels").as_bool().or_else(|| Some(self.of_dataset("use_labels").as_u64()? != 0))
    }

    pub fn resolution(&self) -> Option<u64> {
        lines::number(self.of_dataset("resolution")).map(|side| side as u64).filter(|&side| side > 0)
    }

    pub fn gamma(&self) -> Option<f64> {
        lines::number(&self.options["loss_kwargs"]["r1_gamma"])
    }

    pub(crate) fn resume_pkl(&self) -> Option<&str> {
        self.options["resume_pkl"].as_str().filter(|path| !path.is_empty())
    }

    /// The metric that stands for its FID. Its snapshots are compared by no other.
    pub fn fid_name(&self) -> Option<&str> {
        let names =
            self.snapshots.iter().flat_map(|snapshot| snapshot.metrics.keys()).filter(|name| name.starts_with("fid"));
        names.min_by_key(|name| (*name != USUAL_FID, *name)).map(String::as_str)
    }

    /// Each snapshot that has a finite FID.
    pub fn fids(&self) -> impl Iterator<Item = (&Snapshot, f64)> {
        let name = self.fid_name().unwrap_or(USUAL_FID);
        self.snapshots
            .iter()
            .filter_map(move |snapshot| Some((snapshot, *snapshot.metrics.get(name).filter(|fid| fid.is_finite())?)))
    }

    pub fn best(&self) -> Option<(&Snapshot, f64)> {
        self.fids().filter(|(_, fid)| *fid >= 0.0).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// From the first snapshot that has a time to the last one up to `iteration`, in whole seconds.
    pub fn seconds_until(&self, iteration: u64) -> Option<f64> {
        let mut times = self
            .snapshots
            .iter()
            .take_while(|snapshot| snapshot.iteration <= iteration)
            .filter_map(|snapshot| snapshot.timestamp);
        let first = times.next()?;
        Some(times.last().unwrap_or(first).trunc() - first.trunc())
    }

    /// As a series of [`crate::Statistics`].
    pub fn metric(&self, name: &str) -> Vec<[f64; 4]> {
        let first = self.snapshots.iter().find_map(|snapshot| snapshot.timestamp);
        let seconds = |snapshot: &Snapshot| {
            snapshot.timestamp.zip(first).map_or(f64::NAN, |(time, first)| time.trunc() - first.trunc())
        };
        self.snapshots
            .iter()
            .filter_map(|snapshot| {
                Some([snapshot.iteration as f64, seconds(snapshot), *snapshot.metrics.get(name)?, f64::NAN])
            })
            .collect()
    }

    pub(crate) fn pkl_path(&self, snapshot: &Snapshot) -> String {
        format!("{}/{}", self.path, snapshot.file)
    }

    /// Each option that is no group of others, under its dotted name.
    pub fn flat_options(&self) -> Vec<(String, String)> {
        let (mut flat, mut waiting) = (Vec::new(), vec![(String::new(), &self.options)]);
        while let Some((name, value)) = waiting.pop() {
            match value {
                Value::Object(members) => {
                    waiting.extend(members.iter().rev().map(|(key, member)| (format!("{name}.{key}"), member)))
                }
                _ => flat.extend(
                    name.strip_prefix('.')
                        .map(|name| (name.into(), value.as_str().map_or_else(|| value.to_string(), Into::into))),
                ),
            }
        }
        flat
    }
}

/// A snapshot that was measured again has its latest value. Returns the notes.
fn add_metrics(name: &str, text: &str, snapshots: &mut BTreeMap<u64, Snapshot>) -> Vec<String> {
    let mut strays = 0;
    let note = lines::each(name, text, |line| {
        let pickle = line.get("snapshot_pkl").and_then(Value::as_str).unwrap_or("");
        let Some(iteration) = iteration_of(pickle) else { return strays += 1 };
        let snapshot = snapshots.entry(iteration).or_default();
        if !snapshot.is_kept {
            snapshot.file = parts(pickle).pop().unwrap_or_default().into();
        }
        let results = line.get("results").and_then(Value::as_object).into_iter().flatten();
        snapshot.metrics.extend(results.filter_map(|(metric, value)| Some((metric.clone(), lines::number(value)?))));
        let timestamp =
            line.get("timestamp").and_then(lines::number).filter(|time| (0.0..MAX_TIMESTAMP).contains(time));
        snapshot.timestamp = snapshot.timestamp.into_iter().chain(timestamp).min_by(f64::total_cmp);
    });
    note.into_iter()
        .chain(
            (strays > 0)
                .then(|| format!("{strays} of the lines of {name} name no numbered snapshot, and are left out")),
        )
        .collect()
}
