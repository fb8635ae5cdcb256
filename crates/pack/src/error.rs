//! What can go wrong while packing.

use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Dataset(#[from] patchlens_dataset::Error),
    #[error(transparent)]
    Format(#[from] patchlens_formats::Error),
    #[error("{}: cannot write: {cause}", path.display())]
    Write { path: PathBuf, cause: std::io::Error },
    #[error("{}: a store is already there; choose another output, or replace it with --overwrite", .0.display())]
    StoreExists(PathBuf),
    #[error("{}: something other than a store is already there, and is never replaced; choose another output", .0.display())]
    Occupied(PathBuf),
    #[error("{}: the source is inside it, and would be deleted with it; choose another output", .0.display())]
    HoldsSource(PathBuf),
    #[error("{}: another pack is writing this store", .0.display())]
    Busy(PathBuf),
    #[error("cannot start threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl Error {
    pub(crate) fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> Self + '_ {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }
}
