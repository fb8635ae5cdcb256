//! Changes to files that survive a kill or a power cut at any moment.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// Requests that wait together share one write of the file system's journal.
const FLUSHING_THREADS: usize = 16;

const PLAN: &str = "commit.json";

pub(crate) fn create(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(Error::writing(folder))
}

/// Whatever is at `path`, if anything.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => Err(Error::writing(path)(cause)),
        _ => Ok(()),
    }
}

/// A second name for a file that never changes, or a copy on a file system that has no links.
pub(crate) fn link(from: &Path, to: &Path) -> Result<()> {
    remove(to)?;
    fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop)).map_err(|cause| match from.exists() {
        true => Error::writing(to)(cause),
        false => patchlens_formats::Error::io(from.display(), cause).into(),
    })
}

/// Has the disk begin on a file, so that little is left for [`flush`] to wait for. That reports any failure.
#[allow(unsafe_code)]
pub(crate) fn begin_flush(_file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and the call takes no pointer.
    unsafe {
        libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(_file), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
}

/// Waits until these files and folders are on the disk.
pub(crate) fn flush(paths: &[PathBuf]) -> Result<()> {
    let flush = |path: &PathBuf| match File::open(path).and_then(|file| file.sync_all()) {
        // Not every file system can flush a folder, and what has gone since does not matter.
        Err(cause) if path.is_file() => Err(Error::writing(path)(cause)),
        _ => Ok(()),
    };
    if paths.len() <= 2 {
        return paths.iter().try_for_each(flush);
    }
    rayon::ThreadPoolBuilder::new()
        .num_threads(FLUSHING_THREADS)
        .build()?
        .install(|| paths.par_iter().try_for_each(flush))
}

pub(crate) fn flush_folder(folder: &Path) -> Result<()> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| Ok(entry?.into_path()));
    flush(&paths.collect::<std::io::Result<Vec<_>>>().map_err(Error::writing(folder))?)
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(Error::writing(to))?;
    flush(&Vec::from_iter(to.parent().map(Path::to_owned)))
}

/// The file is whole or as it was.
pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let draft = path.with_added_extension(unique_name());
    fs::write(&draft, serde_json::to_vec(value).expect("every key is text")).map_err(Error::writing(path))?;
    flush(std::slice::from_ref(&draft))?;
    rename(&draft, path)
}

/// `None` if there is no such file.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    use patchlens_formats::Error;
    match fs::read(path).map_err(|cause| Error::io(path.display(), cause)) {
        Err(Error::Missing { .. }) => Ok(None),
        bytes => Ok(serde_json::from_slice(&bytes?)
            .map_err(|cause| Error::damaged(path.display(), format!("the file is damaged: {cause}")))?),
    }
}

/// One that no other process or computer has, and that sorts after earlier ones.
pub(crate) fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("{:016x}-{:016x}", now.as_nanos(), RandomState::new().hash_one(now))
}

/// Renames that happen all or not at all: they are written down first, and the next pack finishes what is left.
#[derive(Default, Serialize, serde::Deserialize)]
pub(crate) struct Moves(Vec<[Place; 2]>);

/// A path within the store or within its unfinished work, so that the two may be moved together.
#[derive(Clone, Serialize, serde::Deserialize)]
pub(crate) enum Place {
    Store(String),
    Staging(String),
}

impl Place {
    pub(crate) fn resolve(&self, store: &Path, staging: &Path) -> PathBuf {
        let (top, path) = match self {
            Self::Store(path) => (store, path),
            Self::Staging(path) => (staging, path),
        };
        top.components()
            .chain(Path::new(path).components().filter(|part| matches!(part, std::path::Component::Normal(_))))
            .collect()
    }
}

impl Moves {
    pub(crate) fn push(&mut self, from: Place, to: Place) {
        self.0.push([from, to]);
    }

    /// Moves something out of the store, to be deleted with the rest of the unfinished work.
    pub(crate) fn discard(&mut self, path: &str) {
        self.push(Place::Store(path.into()), Place::Staging(format!("replaced/{}", self.0.len())));
    }

    pub(crate) fn record(&self, staging: &Path) -> Result<()> {
        write_json(&staging.join(PLAN), self)
    }

    pub(crate) fn are_pending(staging: &Path) -> bool {
        staging.join(PLAN).exists()
    }

    /// Makes the recorded moves that are left. Everything in `staging` is then of no more use.
    pub(crate) fn finish(store: &Path, staging: &Path) -> Result<()> {
        let Self(moves) = read_json(&staging.join(PLAN))?.unwrap_or_default();
        let mut changed = std::collections::BTreeSet::new();
        for [from, to] in moves.iter().map(|places| places.each_ref().map(|place| place.resolve(store, staging))) {
            // What has been discarded may have a successor in its place by now.
            if from.exists() && !to.is_dir() {
                let parent = to.parent().unwrap_or(&to);
                create(parent)?;
                fs::rename(&from, &to).map_err(Error::writing(&to))?;
                changed.insert(parent.to_owned());
            }
        }
        flush(&Vec::from_iter(changed))?;
        // Without its description, what remains is not taken for work to go on with.
        remove(&staging.join("zarr.json"))?;
        remove(&staging.join(PLAN))
    }
}
