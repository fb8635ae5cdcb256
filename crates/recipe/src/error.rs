//! What can go wrong in reading or running a recipe.

use patchlens_dataset::document::Diagnostic;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A mistake in the recipe's text.
    #[error(transparent)]
    Document(#[from] Box<Diagnostic>),
    /// A step that does not fit one sample.
    #[error("{mistake}")]
    Misfit { id: String, mistake: Box<Diagnostic> },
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

impl Error {
    pub(crate) fn of_sample(id: &str, error: patchlens_dataset::Error) -> Self {
        match error {
            patchlens_dataset::Error::Sample { id, cause } | patchlens_dataset::Error::Lacking { id, cause } => {
                Self::Sample { id, cause }
            }
            patchlens_dataset::Error::Document(mut mistake) => {
                mistake.message = format!("{id}: {}", mistake.message);
                Self::Misfit { id: id.to_owned(), mistake }
            }
            other => Self::Sample { id: id.to_owned(), cause: other.to_string() },
        }
    }

    /// The id of the sample that is at fault, if one is, so that the others may still do.
    pub fn sample(&self) -> Option<&str> {
        if let Self::Sample { id, .. } | Self::Misfit { id, .. } = self { Some(id) } else { None }
    }
}
