//! What can go wrong between a source and its samples.

use crate::document::Diagnostic;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Format(#[from] patchlens_formats::Error),
    /// A mistake in a layout.
    #[error(transparent)]
    Document(#[from] Box<Diagnostic>),
    #[error("{place}: no built-in layout fits {contents}; describe the files in a dataset.toml (see docs/layouts.md)")]
    NoLayout { place: String, contents: String },
    /// A file holds no array for a field, or several.
    #[error("{place}: {cause}")]
    NoArray { place: String, cause: String },
    #[error("{0}: the pack that writes this store has not finished; wait for it, or continue it with `pack --resume`")]
    Unfinished(String),
    /// An archive of which only a part can be listed.
    #[error("{0}")]
    Damaged(String),
    #[error("{id}: {cause}")]
    Sample { id: String, cause: String },
    /// A sample's file is not there.
    #[error("{id}: {cause}")]
    Lacking { id: String, cause: String },
    #[error("{place}: {cause}")]
    Store { place: String, cause: String },
    /// A filter that cannot be applied.
    #[error("{condition}: {cause}")]
    Filter { condition: String, cause: String },
}

impl Error {
    /// Whether the files are sound, and only not what the layout expects.
    pub fn is_misfit(&self) -> bool {
        use patchlens_formats::Error::Unsupported;
        matches!(
            self,
            Self::NoLayout { .. } | Self::NoArray { .. } | Self::Document(_) | Self::Format(Unsupported { .. })
        )
    }
}
