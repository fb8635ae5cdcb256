//! The one error type of this crate. The page can only show an error, so nothing but its message is kept.

use patchlens_dataset::document::Diagnostic;
use patchlens_hint::Message;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a request failed. The message's hints stay typed until `wording` puts them in the page's words.
#[derive(Clone, Debug)]
pub(crate) struct Failure(pub(crate) Message);

impl Failure {
    pub(crate) fn new(message: impl Into<Message>) -> Self {
        Self(message.into())
    }
}

/// Implements `From` for each listed error type. `$method` is the method that returns the error's message or text.
macro_rules! failure_from {
    ($method:ident: $($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::new(error.$method())
            }
        }
    )*};
}

failure_from!(message: patchlens_formats::Error, patchlens_dataset::Error);
failure_from!(message: patchlens_recipe::Error, patchlens_engine::Error);
failure_from!(located_message: Box<Diagnostic>);
failure_from!(to_string: postcard::Error, serde_json::Error, std::io::Error);
