//! The renames that turn finished work into a store, which happen either all or not at all.
//!
//! They are recorded in the staging folder, which holds a pack's unfinished work, before the first is made. If a pack
//! is killed part-way through them, the next pack makes the remaining ones.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::disk;
use crate::error::{Error, Result};

/// The file in the staging folder that lists the moves.
const MOVES_FILE: &str = "commit.json";

/// A path relative to the store or to its staging folder. It stays valid if the user moves the two together.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum OutputPath {
    Store(String),
    Staging(String),
}

impl OutputPath {
    /// The full path. Parts such as `..` are dropped, so that a damaged list cannot reach outside the two folders.
    fn resolve(&self, store: &Path, staging: &Path) -> PathBuf {
        match self {
            Self::Store(path) => join_within(store, path),
            Self::Staging(path) => join_within(staging, path),
        }
    }
}

fn join_within(folder: &Path, path: &str) -> PathBuf {
    let names = Path::new(path).components().filter(|part| matches!(part, Component::Normal(_)));
    folder.components().chain(names).collect()
}

/// One rename. On the disk it is the pair `[from, to]`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "[OutputPath; 2]", into = "[OutputPath; 2]")]
struct Move {
    from: OutputPath,
    to: OutputPath,
}

impl From<[OutputPath; 2]> for Move {
    fn from([from, to]: [OutputPath; 2]) -> Self {
        Self { from, to }
    }
}

impl From<Move> for [OutputPath; 2] {
    fn from(Move { from, to }: Move) -> Self {
        [from, to]
    }
}

/// Renames, in the order in which they are to be made.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Moves(Vec<Move>);

impl Moves {
    pub(crate) fn push(&mut self, from: OutputPath, to: OutputPath) {
        self.0.push(Move { from, to });
    }

    /// Adds a move of `path` out of the store, so that it is deleted with the rest of the staging folder.
    pub(crate) fn discard(&mut self, path: &str) {
        self.push(OutputPath::Store(path.into()), OutputPath::Staging(format!("replaced/{}", self.0.len())));
    }

    /// Writes the moves down. From then on they will be made, by this pack or by the next.
    pub(crate) fn record(&self, staging: &Path) -> Result<()> {
        disk::write_json(&staging.join(MOVES_FILE), self)
    }

    /// Whether moves have been recorded in `staging` and not finished.
    pub(crate) fn are_pending(staging: &Path) -> bool {
        staging.join(MOVES_FILE).exists()
    }

    /// Makes the recorded moves that are left. Everything in `staging` is then of no more use.
    pub(crate) fn finish(store: &Path, staging: &Path) -> Result<()> {
        let Self(moves) = disk::read_json(&staging.join(MOVES_FILE))?.unwrap_or_default();
        let mut changed_folders = BTreeSet::new();
        for Move { from, to } in moves {
            let from = from.resolve(store, staging);
            let to = to.resolve(store, staging);
            // Skip the moves that have been made. A discarded folder's path may hold its replacement by now, which must
            // stay, so an existing destination folder also means that the move is done.
            if from.exists() && !to.is_dir() {
                let parent = to.parent().unwrap_or(&to);
                disk::create_folder(parent)?;
                std::fs::rename(&from, &to).map_err(Error::writing(&to))?;
                changed_folders.insert(parent.to_owned());
            }
        }
        disk::flush(&Vec::from_iter(changed_folders))?;
        // Without its `zarr.json`, what remains in the staging folder is not taken for work to resume.
        disk::remove(&staging.join("zarr.json"))?;
        disk::remove(&staging.join(MOVES_FILE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moves_are_recorded_as_pairs() {
        let recorded = r#"[[{"Store":"segments/0"},{"Staging":"replaced/0"}]]"#;
        let mut moves = Moves::default();
        moves.discard("segments/0");
        assert_eq!(serde_json::to_string(&moves).unwrap(), recorded);

        let Moves(read) = serde_json::from_str(recorded).unwrap();
        assert_eq!(read[0].from.resolve(Path::new("store"), Path::new("staging")), Path::new("store/segments/0"));
    }
}
