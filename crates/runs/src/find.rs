//! Where in a source its runs lie, and their training sets.

use std::collections::VecDeque;

use patchlens_formats::{Child, Result, Source};

use crate::run::{is_mark, iteration_of};
use crate::{Run, parts};

/// Runs are looked for this many folders down.
const MAX_DEPTH: usize = 3;

/// A quick look lists so many folders.
const QUICK_LISTS: usize = 6;

/// These hold datasets, which may take long to list. A quick look passes them, and any other follows only numbered runs.
const DATA_FOLDERS: [&str; 10] =
    ["train", "val", "valid", "validation", "test", "images", "labels", "masks", "data", "datasets"];

/// Gives `take` each run's folder and what it holds, until that is false. What cannot be listed becomes a note.
pub(crate) fn walk(
    source: &dyn Source,
    most_lists: usize,
    mut take: impl FnMut(&str, &[Child]) -> bool,
) -> Result<Vec<String>> {
    let (mut waiting, mut notes) = (VecDeque::from([String::new()]), Vec::new());
    for _ in 0..most_lists {
        let Some(folder) = waiting.pop_front() else { break };
        let mut children = match source.children(&folder) {
            Err(error) if folder.is_empty() => return Err(error),
            listed => listed.map_err(|error| notes.push(error.to_string())).unwrap_or_default(),
        };
        let is_numbered =
            |name: &str| name.get(5..6) == Some("-") && name.bytes().take(5).all(|byte| byte.is_ascii_digit());
        let is_own_numbered = parts(&format!("{}/{folder}", source.name())).pop().is_some_and(is_numbered);
        let is_begun =
            is_own_numbered && children.iter().any(|child| ["log.txt", "stats.jsonl"].contains(&&*child.name));
        // A pickle that was copied out may lie above the runs.
        let is_above = children.iter().any(|child| child.is_folder) && !is_own_numbered;
        if is_begun || children.iter().any(|child| is_mark(child) && !(is_above && iteration_of(&child.name).is_some()))
        {
            if !take(&folder, &children) {
                break;
            }
        } else if folder.matches('/').count() < MAX_DEPTH {
            let is_data = |name: &str| DATA_FOLDERS.contains(&&*name.to_lowercase());
            let is_in_data = parts(&folder).pop().is_some_and(is_data);
            children.retain(|child| {
                let is_passed =
                    most_lists == QUICK_LISTS && is_data(&child.name) || is_in_data && !is_numbered(&child.name);
                child.is_folder && !is_passed && !child.name.ends_with(".zarr")
            });
            children.sort_by(|a, b| natord::compare(&a.name, &b.name));
            let (numbered, others): (Vec<_>, Vec<_>) = children.iter().partition(|child| is_numbered(&child.name));
            numbered.into_iter().rev().for_each(|child| waiting.push_front(format!("{folder}{}/", child.name)));
            waiting.extend(others.into_iter().map(|child| format!("{folder}{}/", child.name)));
        }
    }
    Ok(notes)
}

/// From a quick look, so that other sources are not held up.
pub fn holds_runs(source: &dyn Source) -> bool {
    let mut holds = false;
    let stop = |_: &str, _: &[Child]| {
        holds = true;
        false
    };
    walk(source, QUICK_LISTS, stop).ok();
    holds
}

/// The key of a run's training set, if the end of its path is in the source: from the top, or from a folder above
/// the run. That of a folder ends with `/`.
pub fn training_set(source: &dyn Source, run: &Run) -> Option<String> {
    let path = parts(run.dataset_path()?);
    let ends = (0..path.len()).map(|start| &path[start..]).filter(|end| !end.contains(&".."));
    let starts = || {
        std::iter::once(0)
            .chain(run.folder.match_indices('/').map(|(slash, _)| slash + 1))
            .map(|len| &run.folder[..len])
    };
    let follow = |start: &str, end: &[&str]| {
        end.iter().try_fold(start.to_owned(), |folder, part| {
            let child = source.children(&folder).ok()?.into_iter().find(|child| child.name == *part)?;
            Some(format!("{folder}{part}{}", if child.is_folder { "/" } else { "" }))
        })
    };
    ends.flat_map(|end| starts().map(move |start| (start, end))).find_map(|(start, end)| follow(start, end))
}
