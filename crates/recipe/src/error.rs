//! What can go wrong in reading or running a recipe, and whose fault it is.

use patchlens_dataset::Error as DatasetError;
use patchlens_dataset::document::Diagnostic;
use patchlens_hint::{Hint, Message};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of this crate. Only one that is a single sample's fault can be skipped; see [`Error::sample_at_fault`].
#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub enum Error {
    /// A mistake in the recipe's text.
    #[error(transparent)]
    Document(#[from] Box<Diagnostic>),
    /// A step does not fit the sample `id`, though it may fit others. The diagnostic's message starts with that id.
    Misfit { id: String, mistake: Box<Diagnostic> },
    /// A setting has a key that the recipe does not know, or a value that does not suit.
    Setting { key: String, cause: String },
    /// An error of the dataset that is not attributed to one sample.
    #[error(transparent)]
    Dataset(#[from] DatasetError),
    /// The data of the sample `id` cannot be read or used.
    Sample { id: String, cause: Message },
    /// Examples cannot be put together as a batch.
    Collate(Message),
    /// A [`Device`](crate::Device) failed to evaluate a graph.
    Device(String),
    /// A [`Reader`](crate::Reader) must fetch some bytes first. Its owner does so, and then repeats the call.
    Pending,
}

impl Error {
    /// What happened and what to do about it, with the hints still typed.
    pub fn message(&self) -> Message {
        match self {
            Self::Document(mistake) | Self::Misfit { mistake, .. } => mistake.located_message(),
            Self::Setting { key, cause } => Message::from(Hint::Setting { key: key.clone() }).then(": ").then(cause),
            Self::Dataset(error) => error.message(),
            Self::Sample { id, cause } => cause.clone().about(id),
            Self::Collate(message) => message.clone(),
            Self::Device(message) => message.into(),
            Self::Pending => "the data has not been fetched yet".into(),
        }
    }

    /// The id of the sample that is at fault, if the error is about just one, so that the others may still be used.
    pub fn sample_at_fault(&self) -> Option<&str> {
        match self {
            Self::Sample { id, .. } | Self::Misfit { id, .. } => Some(id),
            _ => None,
        }
    }

    /// Attributes an error from opening or reading one of the dataset's fields to the sample `id`, unless it is an
    /// outage.
    pub(crate) fn of_sample(id: &str, error: DatasetError) -> Self {
        match error {
            outage if outage.is_outage() => Self::Dataset(outage),
            DatasetError::Sample { id, cause } | DatasetError::MissingFile { id, cause } => Self::Sample { id, cause },
            DatasetError::Document(mut mistake) => {
                mistake.message = mistake.message.about(id);
                Self::Misfit { id: id.to_owned(), mistake }
            }
            other => Self::Sample { id: id.to_owned(), cause: other.message() },
        }
    }
}
