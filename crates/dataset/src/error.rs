//! What can go wrong between a source and its samples.

use patchlens_hint::{Hint, Message};

use crate::document::Diagnostic;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub enum Error {
    #[error(transparent)]
    Format(#[from] patchlens_formats::Error),
    /// A mistake in a layout.
    #[error(transparent)]
    Document(#[from] Box<Diagnostic>),
    NoLayout {
        place: String,
        contents: String,
    },
    /// A file holds no array for a field, or several.
    NoArray {
        place: String,
        cause: String,
    },
    Unfinished(String),
    /// An archive of which only a part can be listed.
    Damaged(String),
    Sample {
        id: String,
        cause: Message,
    },
    /// A sample's file is not there.
    Lacking {
        id: String,
        cause: Message,
    },
    Store {
        place: String,
        cause: String,
    },
    /// A filter that cannot be applied.
    Filter {
        condition: String,
        cause: String,
    },
}

impl Error {
    /// What happened and what to do about it, with the hints still typed.
    pub fn message(&self) -> Message {
        match self {
            Self::Format(error) => error.message(),
            Self::Document(mistake) => mistake.located_message(),
            Self::NoLayout { place, contents } => Message::from(format!(
                "no built-in layout fits {contents}; describe the files in a dataset.toml (see docs/layouts.md)"
            ))
            .about(place),
            Self::NoArray { place, cause } | Self::Store { place, cause } => Message::from(cause).about(place),
            Self::Unfinished(store) => {
                Message::from("the pack that writes this store has not finished; wait for it, or continue it with ")
                    .hint(Hint::PackResuming)
                    .about(store)
            }
            Self::Damaged(message) => message.into(),
            Self::Sample { id, cause } | Self::Lacking { id, cause } => cause.clone().about(id),
            Self::Filter { condition, cause } => Message::from(cause).about(condition),
        }
    }

    /// Whether the files are sound, and only not what the layout expects.
    pub fn is_misfit(&self) -> bool {
        use patchlens_formats::Error::Unsupported;
        matches!(
            self,
            Self::NoLayout { .. } | Self::NoArray { .. } | Self::Document(_) | Self::Format(Unsupported { .. })
        )
    }
}
