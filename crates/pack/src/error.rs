//! What can go wrong while packing.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Dataset(#[from] patchlens_dataset::Error),
    #[error(transparent)]
    Format(#[from] patchlens_formats::Error),
    #[error("{}", listed(.0))]
    Unsupported(Vec<Loss>),
    #[error("{}: cannot write: {cause}", path.display())]
    Write { path: PathBuf, cause: std::io::Error },
    /// What the command line asks for cannot be done with this source and output.
    #[error("{0}")]
    Refused(String),
    /// The work of this pack and of another do not go together.
    #[error("{0}")]
    Conflict(String),
    #[error("cannot start threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl Error {
    pub(crate) fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> Self + '_ {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }

    /// Whether it is the fault of what was being read.
    pub(crate) fn is_of_reading(&self) -> bool {
        matches!(self, Self::Dataset(_) | Self::Format(_))
    }
}

/// Something that cannot be kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    /// A sample's id, or a file and a path within it.
    pub path: String,
    pub reason: String,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.replace(char::is_control, "?"), self.reason.replace(char::is_control, "?"))
    }
}

fn listed(losses: &[Loss]) -> String {
    match losses {
        [loss] => format!("{loss} (--skip-unsupported packs the rest)"),
        _ => losses.iter().fold(
            format!("{} things cannot be kept (--skip-unsupported packs the rest):", losses.len()),
            |text, loss| format!("{text}\n  {loss}"),
        ),
    }
}
