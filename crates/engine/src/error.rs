//! The one error of this crate, which says what happened, what would help, and whose fault it is.

use std::fmt;

use patchlens_hint::{Hint, Message};

use crate::internal::Cause;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be opened, made or packed.
///
/// `Display` gives the message that the `patchlens` command would print, except that it names this crate's methods
/// where the command names its flags. The wording may change between versions, so decide what to do by
/// [`Error::fault`].
pub struct Error(pub(crate) Box<Cause>);

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// An argument is wrong, such as a parameter that the recipe does not have.
    Request,
    /// One sample cannot be read or does not fit the recipe. Other samples may still work, so this is the only kind of
    /// error that can be skipped.
    Sample,
    /// Anything else, such as a missing folder, a damaged store or a mistake in a recipe's text.
    Other,
}

impl Error {
    /// Whose fault the error is.
    pub fn fault(&self) -> Fault {
        if self.0.is_in_request() {
            Fault::Request
        } else if self.sample_id().is_some() {
            Fault::Sample
        } else {
            Fault::Other
        }
    }

    /// The id of the sample that is at fault, if the fault is [`Fault::Sample`].
    pub fn sample_id(&self) -> Option<&str> {
        self.0.sample_id()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&worded_for_rust(&self.message()))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Error").field("fault", &self.fault()).field("message", &self.to_string()).finish()
    }
}

impl std::error::Error for Error {}

/// The text of a message, with its hints worded as calls of this crate's API rather than as the command's flags.
pub(crate) fn worded_for_rust(message: &Message) -> String {
    message.worded(hint_in_rust)
}

fn hint_in_rust(hint: &Hint) -> String {
    match hint {
        Hint::Set { key, value } => format!("`param({key:?}, {})`", value_in_rust(value)),
        Hint::Setting { key } => format!("the parameter `{key}`"),
        Hint::Where => "`Source::filter`".into(),
        Hint::Condition { text } => format!("the filter `{text}`"),
        Hint::WithoutSample { id } => format!("`exclude([{id:?}])`"),
        Hint::Exclude => "`Source::exclude`".into(),
        Hint::BatchSize => "`batch_size`".into(),
        Hint::BatchesOfOne => "`batch_size(1)`".into(),
        Hint::Pack => "`pack`".into(),
        Hint::PackResuming => "`pack` and `resume()`".into(),
        Hint::Resume => "`resume()`".into(),
        Hint::Overwrite => "`overwrite()`".into(),
        Hint::SkipUnsupported => "`skip_unsupported(true)`".into(),
        Hint::Memory => "`memory_bytes`".into(),
        Hint::TreeLayout => "`layout(\"tree\")`".into(),
        Hint::SkipFaultySamples => "`on_error(OnError::Skip)`".into(),
        Hint::Files => "`Source::files`".into(),
        Hint::Layout => "`Source::layout`".into(),
        Hint::Ids => "`Source::ids`".into(),
        // The remaining hints have no equivalent in this API, so they keep the command's wording.
        other => other.command_line(),
    }
}

/// A parameter's value as it is written in Rust. A bare word needs quotes, and the rest of TOML reads the same.
fn value_in_rust(value: &str) -> String {
    if value.parse::<toml::Value>().is_ok() { value.to_owned() } else { format!("{value:?}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_names_a_method_and_not_a_flag() {
        let set = |value: &str| Hint::Set { key: "pad".into(), value: value.into() };
        let error = Error::request(Message::from("use ").hint(set("true")).then(" or ").hint(set("edge")));
        assert_eq!(error.to_string(), r#"use `param("pad", true)` or `param("pad", "edge")`"#);
        assert_eq!(error.message().to_string(), "use --set pad=true or --set pad=edge");
    }
}
