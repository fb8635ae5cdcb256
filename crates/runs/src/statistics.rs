//! A run's training statistics, such as its losses. They are in `stats.jsonl`, which is large and so is read on demand.

use indexmap::IndexMap;
use patchlens_formats::Source;
use serde_json::{Map, Value};

use crate::file_names::STATISTICS_FILE;
use crate::json_lines;
use crate::run::{CurvePoint, Run};

/// The statistic that says how far training had come at each line.
const KIMG: &str = "Progress/kimg";

/// The curves in one run's `stats.jsonl`.
#[derive(Default)]
pub struct Statistics {
    /// For each statistic's name, a point for each line that has it.
    pub series: IndexMap<String, Vec<CurvePoint>>,
    /// What could not be read, as sentences for the user.
    pub notes: Vec<String>,
    /// The first timestamp in the file, from which seconds are counted.
    start_time: Option<f64>,
}

impl Statistics {
    pub fn read(source: &dyn Source, run: &Run) -> Self {
        let mut statistics = Self::default();
        if let Err(note) = statistics.add_file(source, run) {
            statistics.notes.push(note);
        }
        if !statistics.series.is_empty() && !statistics.series.contains_key(KIMG) {
            statistics.notes.push(format!("{STATISTICS_FILE} has no {KIMG}, so it can be drawn only against time"));
        }
        statistics
    }

    /// Adds every line that can be read. The error is a note for the user, about an unreadable file or about the lines
    /// that were skipped.
    fn add_file(&mut self, source: &dyn Source, run: &Run) -> Result<(), String> {
        let file = run.statistics_file.ok_or_else(|| format!("there is no {STATISTICS_FILE}"))?;
        let text = json_lines::read_text(source, &run.folder, STATISTICS_FILE, file.size_bytes)?;
        match json_lines::for_each_object(STATISTICS_FILE, &text, |line| self.add_line(line)) {
            Some(note) => Err(note),
            None => Ok(()),
        }
    }

    fn add_line(&mut self, mut line: Map<String, Value>) {
        let seconds = match line.shift_remove("timestamp").as_ref().and_then(mean_of) {
            Some(time) => time - *self.start_time.get_or_insert(time),
            None => f64::NAN,
        };
        let kimg = line.get(KIMG).and_then(mean_of).unwrap_or(f64::NAN);
        for (name, value) in line {
            let Some(mean) = mean_of(&value) else { continue };
            let std = value.get("std").and_then(json_lines::number).unwrap_or(f64::NAN);
            self.series.entry(name).or_default().push(CurvePoint { kimg, seconds, mean, std });
        }
    }
}

/// StyleGAN writes a statistic as an object with its `mean` and `std`, and some forks as a bare number.
fn mean_of(value: &Value) -> Option<f64> {
    json_lines::number(value.get("mean").unwrap_or(value))
}
