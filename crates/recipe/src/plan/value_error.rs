//! Errors from code that has a value but not its name. The planner adds the name, the sample and the place in the
//! recipe.

use patchlens_hint::Message;

use crate::Error;

/// Why a value could not be changed or emitted.
pub(crate) enum ValueError {
    /// The value does not suit the step. The text is the rest of a sentence that starts with the value's name, such as
    /// `has no channels`.
    Misfit(String),
    /// As `Misfit`, for a text with hints.
    Advised(Message),
    /// An error that is complete already, such as a failed read.
    Other(Error),
}

pub(crate) type ValueResult<T> = Result<T, ValueError>;

impl From<String> for ValueError {
    fn from(cause: String) -> Self {
        Self::Misfit(cause)
    }
}

impl From<&str> for ValueError {
    fn from(cause: &str) -> Self {
        Self::Misfit(cause.into())
    }
}

impl From<Error> for ValueError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}
