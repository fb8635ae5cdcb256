//! What can go wrong while a store is packed or checked.

use std::path::{Path, PathBuf};

use patchlens_hint::{Hint, Message};

use crate::loss::Loss;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a pack or a check could not finish.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub enum Error {
    #[error(transparent)]
    Dataset(#[from] patchlens_dataset::Error),
    #[error(transparent)]
    Format(#[from] patchlens_formats::Error),
    /// The source holds things that a store cannot keep, and the user has not asked to skip them.
    Unsupported(Vec<Loss>),
    /// A file or a folder of the output cannot be written.
    Write {
        path: PathBuf,
        cause: std::io::Error,
    },
    /// What the user asks for cannot be done with this source and output.
    Refused(Message),
    /// This pack conflicts with another pack, or with what an earlier one wrote.
    Conflict(Message),
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl Error {
    /// What happened and what to do about it, with the hints still typed.
    pub fn message(&self) -> Message {
        match self {
            Self::Dataset(error) => error.message(),
            Self::Format(error) => error.message(),
            Self::Unsupported(losses) => list_losses(losses),
            Self::Write { path, cause } => format!("{}: cannot write: {cause}", path.display()).into(),
            Self::Refused(message) | Self::Conflict(message) => message.clone(),
            Self::Threads(cause) => format!("cannot start threads: {cause}").into(),
        }
    }

    /// Returns a function for `map_err` that blames an I/O error on writing to `path`.
    pub(crate) fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> Self + '_ {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }

    /// The error for a store whose root metadata does not parse.
    pub(crate) fn damaged_root(store: &Path, cause: &serde_json::Error) -> Self {
        patchlens_formats::Error::damaged(store.display(), format!("its zarr.json is damaged: {cause}")).into()
    }

    /// Whether the fault lies with the data that was being read, and not with the output, the request or an outage.
    pub(crate) fn is_read_error(&self) -> bool {
        match self {
            Self::Dataset(error) => !error.is_outage(),
            Self::Format(error) => !error.is_outage(),
            _ => false,
        }
    }

    /// The error as a problem for a check to report. An outage says nothing about the data, and ends the check instead.
    pub(crate) fn into_problem(self) -> Result<Message> {
        if self.is_outage() { Err(self) } else { Ok(self.message()) }
    }

    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, Self::Dataset(_) | Self::Format(_)) && !self.is_read_error()
    }
}

fn list_losses(losses: &[Loss]) -> Message {
    let advice = Message::from(" (").hint(Hint::SkipUnsupported).then(" packs the rest)");
    if let [loss] = losses {
        return loss.message().then(advice);
    }
    let mut message = Message::from(format!("{} things cannot be kept", losses.len())).then(advice).then(":");
    for loss in losses {
        message = message.then("\n  ").then(loss.message());
    }
    message
}
