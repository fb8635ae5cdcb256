//! `stats.jsonl`, which is large, and is read only when it is wanted.

use indexmap::IndexMap;
use patchlens_formats::Source;
use serde_json::Value;

use crate::run::STATISTICS_FILE;
use crate::{Run, lines};

const KIMG: &str = "Progress/kimg";

#[derive(Default)]
pub struct Statistics {
    /// For each name, wherever a line has it: the run's own kimg, its seconds since the first line, the mean and the
    /// std. What a line does not say is NaN.
    pub series: IndexMap<String, Vec<[f64; 4]>>,
    pub notes: Vec<String>,
}

impl Statistics {
    pub fn read(source: &dyn Source, run: &Run) -> Self {
        let size_bytes = run.statistics_bytes.ok_or_else(|| format!("there is no {STATISTICS_FILE}"));
        let (mut series, mut start) = (IndexMap::<String, Vec<_>>::new(), None);
        let take = |mut line: serde_json::Map<String, Value>| {
            // Forks write bare numbers too.
            let mean = |value: &Value| lines::number(value.get("mean").unwrap_or(value));
            let time = line
                .shift_remove("timestamp")
                .as_ref()
                .and_then(mean)
                .map_or(f64::NAN, |time| time - *start.get_or_insert(time));
            let kimg = line.get(KIMG).and_then(mean).unwrap_or(f64::NAN);
            for (name, value) in line {
                if let Some(mean) = mean(&value) {
                    series.entry(name).or_default().push([
                        kimg,
                        time,
                        mean,
                        value.get("std").and_then(lines::number).unwrap_or(f64::NAN),
                    ]);
                }
            }
        };
        let text = size_bytes.and_then(|size_bytes| lines::text(source, &run.folder, STATISTICS_FILE, size_bytes));
        let mut notes = Vec::from_iter(text.map_or_else(Some, |text| lines::each(STATISTICS_FILE, &text, take)));
        notes.extend(
            (!series.is_empty() && !series.contains_key(KIMG))
                .then(|| format!("{STATISTICS_FILE} has no {KIMG}, so it can be drawn only against time")),
        );
        Self { series, notes }
    }
}
