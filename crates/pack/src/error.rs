//! What can go wrong while packing.

use std::fmt;
use std::path::{Path, PathBuf};

use patchlens_hint::{Hint, Message};
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub enum Error {
    #[error(transparent)]
    Dataset(#[from] patchlens_dataset::Error),
    #[error(transparent)]
    Format(#[from] patchlens_formats::Error),
    Unsupported(Vec<Loss>),
    Write {
        path: PathBuf,
        cause: std::io::Error,
    },
    /// What the command line asks for cannot be done with this source and output.
    Refused(String),
    /// The work of this pack and of another do not go together.
    Conflict(String),
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl Error {
    /// What happened and what to do about it, with the hints still typed.
    pub fn message(&self) -> Message {
        match self {
            Self::Dataset(error) => error.message(),
            Self::Format(error) => error.message(),
            Self::Unsupported(losses) => listed(losses),
            Self::Write { path, cause } => format!("{}: cannot write: {cause}", path.display()).into(),
            Self::Refused(message) | Self::Conflict(message) => message.into(),
            Self::Threads(cause) => format!("cannot start threads: {cause}").into(),
        }
    }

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

fn listed(losses: &[Loss]) -> Message {
    let advice = Message::from(" (").hint(Hint::SkipUnsupported).then(" packs the rest)");
    if let [loss] = losses {
        return Message::from(loss.to_string()).then(advice);
    }
    let heading = Message::from(format!("{} things cannot be kept", losses.len())).then(advice).then(":");
    losses.iter().fold(heading, |message, loss| message.then(format!("\n  {loss}")))
}
