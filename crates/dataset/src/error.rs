//! What can go wrong between a source and its samples.

use patchlens_formats::Error as FormatError;
use patchlens_hint::{Hint, Message};

use crate::document::Diagnostic;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a dataset, or one of its samples, cannot be opened. A `location` is what messages call a file or a folder.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub enum Error {
    /// A file cannot be read or decoded.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// A layout has a mistake.
    #[error(transparent)]
    Document(#[from] Box<Diagnostic>),
    /// No built-in layout fits the source, and `contents` says what the source holds.
    NoLayout { location: String, contents: String },
    /// A file holds no array for a field, or several.
    NoArray { location: String, cause: String },
    /// The store with this name is still being packed, or its packing was interrupted.
    Unfinished(String),
    /// Only a part of an archive can be listed, as the text explains.
    DamagedArchive(String),
    /// One sample cannot be put together from its files.
    Sample { id: String, cause: Message },
    /// A sample's file is not there.
    MissingFile { id: String, cause: Message },
    /// A store is damaged, has a newer format version, or holds no samples.
    Store { location: String, cause: String },
    /// A table or another source does not go with the dataset.
    Unjoinable { location: String, cause: String },
    /// A condition or a list of ids cannot be applied, or leaves no sample.
    Filter { condition: String, cause: String },
}

impl Error {
    /// What happened and what to do about it. Hints stay as values, so that each front end can word them in its own
    /// way.
    pub fn message(&self) -> Message {
        match self {
            Self::Format(error) => error.message(),
            Self::Document(mistake) => mistake.located_message(),
            Self::NoLayout { location, contents } => {
                let advice = "describe the files in a dataset.toml (see docs/layouts.md)";
                Message::from(format!("no built-in layout fits {contents}; {advice}")).about(location)
            }
            Self::NoArray { location, cause }
            | Self::Store { location, cause }
            | Self::Unjoinable { location, cause } => Message::from(cause).about(location),
            Self::Unfinished(store) => {
                Message::from("the pack that writes this store has not finished; wait for it, or continue it with ")
                    .hint(Hint::PackResuming)
                    .about(store)
            }
            Self::DamagedArchive(message) => message.into(),
            Self::Sample { id, cause } | Self::MissingFile { id, cause } => cause.clone().about(id),
            Self::Filter { condition, cause } => Message::from(cause).about(condition),
        }
    }

    /// Whether the error says nothing about the data, so that no sample may be blamed or skipped for it.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Format(error) if error.is_outage())
    }

    /// Whether the error means that the files do not match the layout, rather than that they are damaged.
    pub fn is_layout_mismatch(&self) -> bool {
        matches!(
            self,
            Self::NoLayout { .. }
                | Self::NoArray { .. }
                | Self::Document(_)
                | Self::Format(FormatError::Unsupported { .. })
        )
    }
}
