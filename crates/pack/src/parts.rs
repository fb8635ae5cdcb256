//! A pack may be split into *parts*, which run as separate processes. Each part leaves a report in the staging folder,
//! from which the merge learns that all of them have finished.

use std::fs::DirEntry;
use std::path::PathBuf;
use std::time::SystemTime;

use patchlens_dataset::abridged;
use patchlens_hint::{Hint, Message};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::disk;
use crate::error::Result;
use crate::options::Share;
use crate::output::Output;

/// The file of one part's report, which is named like `3-of-8`. These sort from the oldest to the newest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ReportFile {
    modified: SystemTime,
    number: u64,
    count: u64,
    path: PathBuf,
}

impl ReportFile {
    fn from_entry(entry: DirEntry) -> Option<Self> {
        let name = entry.file_name().into_string().ok()?;
        let (number, count) = name.split_once("-of-")?;
        Some(Self {
            modified: entry.metadata().ok()?.modified().ok()?,
            number: number.parse().ok()?,
            count: count.parse().ok()?,
            path: entry.path(),
        })
    }
}

/// Records that this part has finished. A pack that is not a part has nothing to record.
pub(crate) fn write_report(output: &Output, report: &impl Serialize) -> Result<()> {
    let Share::Part { number, count } = output.options.share else { return Ok(()) };
    disk::create_folder(&output.parts_folder())?;
    disk::write_json(&output.parts_folder().join(format!("{number}-of-{count}")), report)
}

/// Reads every part's report, the oldest first. It is an error if a part has not finished.
pub(crate) fn read_reports<T: DeserializeOwned>(output: &Output) -> Result<Vec<T>> {
    let mut files: Vec<ReportFile> = disk::entries(&output.parts_folder()).filter_map(ReportFile::from_entry).collect();
    files.sort();
    // The user may have started again with another number of parts, so the newest report decides how many there are.
    let Some(count) = files.last().map(|newest| newest.count) else {
        let cause = Message::from("no part has finished; run them, or finish here with ");
        return Err(output.conflict(cause.hint(Hint::Resume)));
    };
    files.retain(|file| file.count == count);

    let missing = abridged((1..=count).filter(|&number| files.iter().all(|file| file.number != number)));
    if !missing.is_empty() {
        let cause = Message::from(format!("part {missing} of {count} has not finished; run it, or finish here with "));
        return Err(output.conflict(cause.hint(Hint::Resume)));
    }
    files.iter().filter_map(|file| disk::read_json(&file.path).transpose()).collect()
}
