//! Reading a run's folder into a [`Run`]. Nothing here fails: what cannot be read becomes one of the run's notes.

use std::collections::{BTreeMap, BTreeSet};

use patchlens_formats::table::parse_python_json;
use patchlens_formats::{Child, Source};
use serde_json::{Map, Value};

use crate::file_names::{self, OPTIONS_FILE, STATISTICS_FILE, last_part, snapshot_iteration};
use crate::json_lines;
use crate::run::{Run, Snapshot, StatisticsFile, USUAL_FID};

/// The first second of the year 10000, which RFC 3339 cannot express.
const MAX_TIMESTAMP: f64 = 253_402_300_800.0;

/// The snapshots that have been found so far, by their iteration.
type Snapshots = BTreeMap<u64, Snapshot>;

impl Run {
    /// Reads the run in `folder` of `source`. `children` is the listing of that folder.
    pub fn read(source: &dyn Source, folder: &str, children: &[Child]) -> Self {
        let path = format!("{}/{folder}", source.name().trim_end_matches('/')).trim_end_matches('/').to_owned();
        let name = folder_name(&path, folder);
        let mut run = Self { folder: folder.into(), path, name, ..Self::default() };

        // The file of the usual FID is read first, so that this metric is listed first for each snapshot.
        let mut files = Vec::from_iter(children.iter().filter(|child| !child.is_folder));
        files.sort_by_key(|file| (!file.name.contains(USUAL_FID), &file.name));
        if !files.iter().any(|file| file_names::is_options(&file.name)) {
            run.notes.push(format!("there is no {OPTIONS_FILE}"));
        }
        let mut snapshots = Snapshots::new();
        for file in files {
            if let Err(note) = run.add_file(source, file, &mut snapshots) {
                run.notes.push(note);
            }
        }
        run.snapshots = snapshots.into_values().collect();
        run.notes.extend(run.fid_warnings());
        run
    }

    /// Records one file of the folder in the run or in `snapshots`, according to the file's name. The error is a note
    /// on a file that cannot be read at all.
    fn add_file(&mut self, source: &dyn Source, file: &Child, snapshots: &mut Snapshots) -> Result<(), String> {
        let name = &file.name;
        if file_names::is_options(name) {
            let text = json_lines::read_text(source, &self.folder, name, file.size_bytes)?;
            self.options =
                parse_python_json(&text, 1).map_err(|error| format!("{name}:{}: {}", error.line, error.cause))?;
        } else if file_names::is_metrics(name) {
            let text = json_lines::read_text(source, &self.folder, name, file.size_bytes)?;
            self.notes.extend(add_metrics(name, &text, snapshots));
        } else if let Some(iteration) = snapshot_iteration(name) {
            let snapshot = snapshot_at(snapshots, iteration);
            snapshot.file = name.clone();
            snapshot.is_kept = true;
        } else if let Some(iteration) = file_names::fakes_iteration(name) {
            self.fakes.insert(iteration, name.clone());
        } else if file_names::is_reals(name) {
            self.reals = Some(name.clone());
        } else if name == STATISTICS_FILE {
            self.statistics_file = Some(StatisticsFile { size_bytes: file.size_bytes });
        }
        Ok(())
    }

    /// Notes on whatever makes the run's best snapshot less trustworthy than it seems.
    fn fid_warnings(&self) -> Vec<String> {
        let Some(used) = self.fid_name() else { return Vec::new() };
        let mut warnings = Vec::new();
        let count = |name: &str| self.snapshots.iter().filter(|snapshot| snapshot.metrics.contains_key(name)).count();
        let sorted_names = BTreeSet::from_iter(self.fid_names());
        if let Some(commoner) = sorted_names.into_iter().find(|name| count(name) > count(used)) {
            warnings.push(format!("its FID is {used}, though more of its snapshots have {commoner}"));
        }
        if used != USUAL_FID {
            warnings.push(format!("its FID is {used}, which does not compare with {USUAL_FID}"));
        }
        if self.fids().any(|(_, fid)| fid < 0.0) {
            warnings.push("it has a negative FID, which comes only of numerical failure and is never the best".into());
        }
        if let Some((best, _)) = self.best()
            && !best.is_kept
            && self.snapshots.iter().any(|snapshot| snapshot.is_kept)
        {
            warnings.push(format!("the pickle of its best snapshot, {}, has gone", best.file));
        }
        warnings
    }
}

/// The name of the run's folder. If the source was given as `.` or `..`, its path is resolved on the disk to find the
/// name.
fn folder_name(path: &str, folder: &str) -> String {
    if folder.is_empty()
        && path.ends_with('.')
        && let Ok(absolute) = std::fs::canonicalize(path)
    {
        return last_part(&absolute.to_string_lossy()).unwrap_or_default().to_owned();
    }
    last_part(path).unwrap_or_default().to_owned()
}

/// The snapshot at `iteration`, which is added if it is not there yet.
fn snapshot_at(snapshots: &mut Snapshots, iteration: u64) -> &mut Snapshot {
    snapshots.entry(iteration).or_insert_with(|| Snapshot { iteration, ..Snapshot::default() })
}

/// Adds the results in the metrics file `name` to their snapshots, and returns notes on the lines that were left out.
fn add_metrics(name: &str, text: &str, snapshots: &mut Snapshots) -> Vec<String> {
    let mut stray_count = 0;
    let unreadable = json_lines::for_each_object(name, text, |line| {
        let pickle = line.get("snapshot_pkl").and_then(Value::as_str).unwrap_or("");
        match snapshot_iteration(pickle) {
            Some(iteration) => add_measurement(snapshot_at(snapshots, iteration), pickle, &line),
            None => stray_count += 1,
        }
    });
    let mut notes = Vec::from_iter(unreadable);
    if stray_count > 0 {
        notes.push(format!("{stray_count} of the lines of {name} name no numbered snapshot, and are left out"));
    }
    notes
}

/// Adds one line of a metrics file. A snapshot that was measured again keeps its latest values and its earliest time.
fn add_measurement(snapshot: &mut Snapshot, pickle: &str, line: &Map<String, Value>) {
    if !snapshot.is_kept {
        snapshot.file = last_part(pickle).unwrap_or_default().into();
    }
    if let Some(Value::Object(results)) = line.get("results") {
        for (metric, value) in results {
            if let Some(value) = json_lines::number(value) {
                snapshot.metrics.insert(metric.clone(), value);
            }
        }
    }
    if let Some(time) = line.get("timestamp").and_then(json_lines::number)
        && (0.0..MAX_TIMESTAMP).contains(&time)
        && snapshot.timestamp.is_none_or(|earliest| time < earliest)
    {
        snapshot.timestamp = Some(time);
    }
}
