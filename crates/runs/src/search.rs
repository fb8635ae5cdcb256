//! Searching a source's folders for runs, and for the training set that a run names.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use patchlens_formats::{Child, Result, Source};

use crate::file_names::{self, LOG_FILE, STATISTICS_FILE, is_numbered_folder, last_part, path_parts};
use crate::run::Run;

/// Runs are looked for this many folders down.
const MAX_DEPTH: usize = 3;

/// Folders with these names hold datasets, which may take long to list.
const DATA_FOLDERS: [&str; 10] =
    ["train", "val", "valid", "validation", "test", "images", "labels", "masks", "data", "datasets"];

/// How hard to look for runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    /// List only a few folders, and none of the [`DATA_FOLDERS`].
    Quick,
    /// List many folders. Within one of the [`DATA_FOLDERS`], enter only those that are numbered like runs.
    Thorough,
}

impl Effort {
    fn max_listings(self) -> usize {
        match self {
            Self::Quick => 6,
            Self::Thorough => 20_000,
        }
    }
}

/// Calls `visit` with the key and the listing of each run's folder. Returns a note for each folder that cannot be
/// listed.
pub(crate) fn for_each_run(
    source: &dyn Source,
    effort: Effort,
    mut visit: impl FnMut(&str, &[Child]) -> ControlFlow<()>,
) -> Result<Vec<String>> {
    let mut waiting = VecDeque::from([String::new()]);
    let mut notes = Vec::new();
    for _ in 0..effort.max_listings() {
        let Some(folder) = waiting.pop_front() else { break };
        let children = match source.children(&folder) {
            Ok(children) => children,
            Err(error) if folder.is_empty() => return Err(error),
            Err(error) => {
                notes.push(error.to_string());
                continue;
            }
        };
        if is_run_folder(&format!("{}/{folder}", source.name()), &children) {
            if visit(&folder, &children).is_break() {
                break;
            }
        } else if folder.matches('/').count() < MAX_DEPTH {
            queue_subfolders(&mut waiting, &folder, &children, effort);
        }
    }
    Ok(notes)
}

/// Whether the folder at `path`, which holds `children`, is a run's.
fn is_run_folder(path: &str, children: &[Child]) -> bool {
    let is_numbered = last_part(path).is_some_and(is_numbered_folder);
    let has_log = children.iter().any(|child| [LOG_FILE, STATISTICS_FILE].contains(&child.name.as_str()));
    if is_numbered && has_log {
        return true;
    }
    // People copy snapshots into the folder above their runs. So a snapshot's pickle does not mark a run if the folder
    // is unnumbered and has subfolders.
    let may_hold_runs = !is_numbered && children.iter().any(|child| child.is_folder);
    let mut files = children.iter().filter(|child| !child.is_folder);
    files.any(|Child { name, .. }| {
        let is_snapshot = file_names::snapshot_iteration(name).is_some();
        file_names::is_options(name) || file_names::is_metrics(name) || (is_snapshot && !may_hold_runs)
    })
}

/// Queues the subfolders that may hold runs. Numbered ones go to the front, as they are the likeliest.
fn queue_subfolders(waiting: &mut VecDeque<String>, folder: &str, children: &[Child], effort: Effort) {
    let is_in_data_folder = last_part(folder).is_some_and(is_data_folder);
    let is_worth_listing = |name: &str| match effort {
        Effort::Quick if is_data_folder(name) => false,
        _ if is_in_data_folder && !is_numbered_folder(name) => false,
        _ => !name.ends_with(".zarr"),
    };
    let subfolders = children.iter().filter(|child| child.is_folder).map(|child| child.name.as_str());
    let mut names = Vec::from_iter(subfolders.filter(|name| is_worth_listing(name)));
    names.sort_by(|a, b| natord::compare(a, b));
    for name in names.iter().rev().filter(|name| is_numbered_folder(name)) {
        waiting.push_front(format!("{folder}{name}/"));
    }
    for name in names.iter().filter(|name| !is_numbered_folder(name)) {
        waiting.push_back(format!("{folder}{name}/"));
    }
}

fn is_data_folder(name: &str) -> bool {
    DATA_FOLDERS.contains(&name.to_lowercase().as_str())
}

/// Whether a quick search finds a run. The search is kept short, so that it does not delay opening a source that has no
/// runs.
pub fn holds_runs(source: &dyn Source) -> bool {
    let mut has_found = false;
    let searched = for_each_run(source, Effort::Quick, |_, _| {
        has_found = true;
        ControlFlow::Break(())
    });
    searched.is_ok() && has_found
}

/// The key of a run's training set, if that is in the source. The key of a folder ends with `/`.
///
/// The run's options hold a path on the machine that trained it. So this tries ever shorter suffixes of that path, from
/// the top of the source and from each folder on the way down to the run.
pub fn training_set(source: &dyn Source, run: &Run) -> Option<String> {
    let path = path_parts(run.dataset_path()?);
    let mut starting_folders = vec![""];
    starting_folders.extend(run.folder.match_indices('/').map(|(slash, _)| &run.folder[..=slash]));
    for first_part in 0..path.len() {
        let ending = &path[first_part..];
        if ending.contains(&"..") {
            continue;
        }
        if let Some(key) = starting_folders.iter().find_map(|folder| follow_path(source, folder, ending)) {
            return Some(key);
        }
    }
    None
}

/// The key that `parts` lead to from `folder`, if each of them is there.
fn follow_path(source: &dyn Source, folder: &str, parts: &[&str]) -> Option<String> {
    let mut key = folder.to_owned();
    for part in parts {
        let child = source.children(&key).ok()?.into_iter().find(|child| child.name == *part)?;
        key.push_str(part);
        if child.is_folder {
            key.push('/');
        }
    }
    Some(key)
}
