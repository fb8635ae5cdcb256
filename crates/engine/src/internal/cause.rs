//! What an [`Error`] holds, and how the errors of the libraries below become one.
//!
//! This is the only place that decides whose fault a library's error is. An outage is never a sample's: the libraries
//! pass it on as it is, without an id.

use patchlens_dataset::Error as DatasetError;
use patchlens_dataset::document::Diagnostic;
use patchlens_hint::Message;
#[cfg(feature = "pack")]
use patchlens_pack::Error as PackError;
use patchlens_recipe::Error as RecipeError;

use crate::Error;

/// Where an error arose.
pub(crate) enum Cause {
    /// An argument is wrong.
    Request(Message),
    /// A failure of which only the message matters.
    Other(Message),
    Dataset(DatasetError),
    Recipe(RecipeError),
    #[cfg(feature = "pack")]
    Pack(PackError),
}

impl Cause {
    /// Whether the request is at fault, and not the data.
    pub(crate) fn is_in_request(&self) -> bool {
        match self {
            Self::Request(_) | Self::Recipe(RecipeError::Setting { .. }) => true,
            #[cfg(feature = "pack")]
            Self::Pack(PackError::Refused(_)) => true,
            _ => matches!(self.dataset_error(), Some(DatasetError::Filter { .. })),
        }
    }

    /// The id of the sample that is at fault, if one is.
    pub(crate) fn sample_id(&self) -> Option<&str> {
        match self {
            Self::Recipe(error) => error.sample_at_fault(),
            Self::Dataset(DatasetError::Sample { id, .. } | DatasetError::MissingFile { id, .. }) => Some(id),
            _ => None,
        }
    }

    fn dataset_error(&self) -> Option<&DatasetError> {
        match self {
            Self::Dataset(error) | Self::Recipe(RecipeError::Dataset(error)) => Some(error),
            #[cfg(feature = "pack")]
            Self::Pack(PackError::Dataset(error)) => Some(error),
            _ => None,
        }
    }
}

#[doc(hidden)]
impl Error {
    /// An error that is the request's fault.
    pub fn request(message: impl Into<Message>) -> Self {
        Self(Box::new(Cause::Request(message.into())))
    }

    /// An error that is neither the request's fault nor that of one sample.
    pub fn other(message: impl Into<Message>) -> Self {
        Self(Box::new(Cause::Other(message.into())))
    }

    /// What happened and what to do about it. Hints stay as values, so that each front end can word them in its own
    /// way.
    pub fn message(&self) -> Message {
        match &*self.0 {
            Cause::Request(message) | Cause::Other(message) => message.clone(),
            Cause::Dataset(error) => error.message(),
            Cause::Recipe(error) => error.message(),
            #[cfg(feature = "pack")]
            Cause::Pack(error) => error.message(),
        }
    }

    /// The place in a layout or a recipe that the error is about, if there is one.
    pub fn diagnostic(&self) -> Option<&Diagnostic> {
        if let Cause::Recipe(RecipeError::Document(mistake) | RecipeError::Misfit { mistake, .. }) = &*self.0 {
            return Some(mistake);
        }
        match self.dataset_error() {
            Some(DatasetError::Document(mistake)) => Some(mistake),
            _ => None,
        }
    }

    /// The underlying error of the dataset crate, if there is one, for a caller that can recover from particular cases.
    pub fn dataset_error(&self) -> Option<&DatasetError> {
        self.0.dataset_error()
    }
}

#[doc(hidden)]
impl From<patchlens_formats::Error> for Error {
    fn from(error: patchlens_formats::Error) -> Self {
        Self::other(error.message())
    }
}

#[doc(hidden)]
impl From<DatasetError> for Error {
    fn from(error: DatasetError) -> Self {
        Self(Box::new(Cause::Dataset(error)))
    }
}

#[doc(hidden)]
impl From<RecipeError> for Error {
    fn from(error: RecipeError) -> Self {
        Self(Box::new(Cause::Recipe(error)))
    }
}

#[cfg(feature = "pack")]
#[doc(hidden)]
impl From<PackError> for Error {
    fn from(error: PackError) -> Self {
        Self(Box::new(Cause::Pack(error)))
    }
}

#[cfg(test)]
mod tests {
    use patchlens_dataset::document::Document;
    use patchlens_recipe::Recipe;

    use crate::{Error, Fault};

    fn error_of(recipe: &str, settings: &[&str]) -> Error {
        let settings = Vec::from_iter(settings.iter().map(|setting| setting.parse().unwrap()));
        Recipe::parse(&Document::new("mine.toml", recipe), &settings).err().unwrap().into()
    }

    #[test]
    fn an_unknown_parameter_is_the_fault_of_the_request() {
        let error = error_of("version = 1", &["shap=8"]);
        assert_eq!(error.fault(), Fault::Request);
        assert!(error.diagnostic().is_none());
    }

    #[test]
    fn a_mistake_in_a_recipe_comes_with_its_place() {
        let error = error_of("[[step]]\nop = \"flop\"", &[]);
        assert_eq!(error.fault(), Fault::Other);
        assert_eq!(error.diagnostic().unwrap().line(), 2);
    }
}
