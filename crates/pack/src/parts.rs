//! What the parts of a pack leave for the merge.

use std::fs;

use patchlens_dataset::abridged;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Output, Result, Share, commit};

/// The folder of their reports, within the unfinished work.
pub(crate) const PARTS: &str = "parts";

impl Output {
    /// Leaves word that this part is done, and returns whether this is a part.
    pub(crate) fn end_part(&self, report: &impl Serialize) -> Result<bool> {
        let Share::Part { number, count } = self.options.share else { return Ok(false) };
        commit::create(&self.staging.join(PARTS))?;
        commit::write_json(&self.staging.join(PARTS).join(format!("{number}-of-{count}")), report).map(|()| true)
    }

    /// Every part's report, the oldest first. It is an error if one has not finished.
    pub(crate) fn part_reports<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let report = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (number, count) = name.split_once("-of-")?;
            Some((
                entry.metadata().ok()?.modified().ok()?,
                number.parse::<u64>().ok()?,
                count.parse::<u64>().ok()?,
                entry.path(),
            ))
        };
        let mut reports =
            Vec::from_iter(fs::read_dir(self.staging.join(PARTS)).into_iter().flatten().flatten().filter_map(report));
        reports.sort();
        let Some(&(_, _, count, _)) = reports.last() else {
            return Err(self.conflict("no part has finished; run them, or finish here with --resume"));
        };
        reports.retain(|report| report.2 == count);
        let missing = abridged((1..=count).filter(|number| reports.iter().all(|report| report.1 != *number)));
        if !missing.is_empty() {
            return Err(self.conflict(&format!(
                "part {missing} of {count} has not finished; run it, or finish here with --resume"
            )));
        }
        reports.iter().filter_map(|(.., path)| commit::read_json(path).transpose()).collect()
    }
}
