//! Finds the StyleGAN training runs at a location, together with the runs that they were resumed from.

use std::path::{Path, PathBuf};

use patchlens_formats::{Folder, Source};
use patchlens_runs::{Run, Runs};

use super::{Location, Notes};
use crate::{Error, Result};

/// The runs in a folder. It is an error if there are none.
pub fn open_runs(location: &Location, notes: &mut Notes) -> Result<Runs> {
    let name = location.path.display();
    if location.is_file() {
        let message = format!("{name}: this is a file; give the folder of a run, or one that holds runs");
        return Err(Error::other(message));
    }
    let runs = Runs::open(&*location.source, |parent, known| read_outside_parent(parent, known, &location.path))?;
    notes.remark_each(&runs.notes);
    if runs.own().is_empty() {
        return Err(Error::other(format!(
            "{name}: no run is here, or up to three folders down; a run has training_options.json, metrics or snapshots"
        )));
    }
    Ok(runs)
}

/// Reads the run that another was resumed from, if it lies outside the folder `top` that is being listed.
///
/// `recorded_path` is the parent's path according to the resumed run. `known` is the run within `top` that looks like
/// that parent, if there is one.
///
/// If `recorded_path` still exists, the parent is read from there, unless that is `known` itself. If it does not exist
/// and nothing is `known`, a sibling of `top` with the same folder name is read instead.
fn read_outside_parent(recorded_path: &str, known: Option<&Run>, top: &Path) -> Option<Run> {
    let folder_name = recorded_path.rsplit(['/', '\\']).next()?;
    let beside_top = top.canonicalize().ok()?.with_file_name(folder_name);
    let path = if Path::new(recorded_path).is_dir() {
        PathBuf::from(recorded_path)
    } else if known.is_none() && beside_top.is_dir() {
        beside_top
    } else {
        return None;
    };
    if known.is_some_and(|known| Path::new(&known.path).canonicalize().ok() == path.canonicalize().ok()) {
        return None;
    }
    let source = Folder::open(&path).ok()?;
    Some(Run::read(&source, "", &source.children("").ok()?))
}
