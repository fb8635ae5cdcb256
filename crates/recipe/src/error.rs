//! What can go wrong in reading or running a recipe.

use patchlens_dataset::document::Diagnostic;
use patchlens_hint::{Hint, Message};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub enum Error {
    /// A mistake in the recipe's text.
    #[error(transparent)]
    Document(#[from] Box<Diagnostic>),
    /// A step that does not fit one sample.
    Misfit {
        id: String,
        mistake: Box<Diagnostic>,
    },
    Setting {
        key: String,
        cause: String,
    },
    #[error(transparent)]
    Dataset(#[from] patchlens_dataset::Error),
    /// A sample's data cannot be read or used.
    Sample {
        id: String,
        cause: Message,
    },
    Collate(Message),
    Device(String),
    /// A [`crate::Reader`] must fetch something first. Its owner does so and draws again.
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

    pub(crate) fn of_sample(id: &str, error: patchlens_dataset::Error) -> Self {
        match error {
            patchlens_dataset::Error::Sample { id, cause } | patchlens_dataset::Error::Lacking { id, cause } => {
                Self::Sample { id, cause }
            }
            patchlens_dataset::Error::Document(mut mistake) => {
                mistake.message = mistake.message.about(id);
                Self::Misfit { id: id.to_owned(), mistake }
            }
            other => Self::Sample { id: id.to_owned(), cause: other.message() },
        }
    }

    /// The id of the sample that is at fault, if one is, so that the others may still do.
    pub fn sample(&self) -> Option<&str> {
        if let Self::Sample { id, .. } | Self::Misfit { id, .. } = self { Some(id) } else { None }
    }
}
