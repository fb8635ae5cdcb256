//! What can go wrong in reading or running a recipe.

use patchlens_dataset::document::Diagnostic;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A mistake in the recipe's text, or a step that does not fit a sample.
    #[error(transparent)]
    Document(#[from] Box<Diagnostic>),
    #[error("--set {key}: {cause}")]
    Setting { key: String, cause: String },
    #[error(transparent)]
    Dataset(#[from] patchlens_dataset::Error),
    /// A sample's data cannot be read or used.
    #[error("{id}: {cause}")]
    Sample { id: String, cause: String },
    #[error("{0}")]
    Collate(String),
    #[error("{0}")]
    Device(String),
    /// A [`crate::Reader`] must fetch something first. Its owner does so and draws again.
    #[error("the data has not been fetched yet")]
    Pending,
}
