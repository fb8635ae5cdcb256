//! The record of something in a source that a store cannot keep, such as a damaged sample or an unusual HDF5 type.

use std::fmt;

use patchlens_hint::Message;
use serde::{Deserialize, Serialize};

use crate::message_text;

/// Something in the source that cannot be kept, and why.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
pub struct Loss {
    /// A sample's id, or a file and a path within it.
    pub path: String,
    #[serde(with = "message_text")]
    pub reason: Message,
}

impl Loss {
    /// The path and the reason on one line. Control characters, which a file's names may hold, become `?`.
    pub fn message(&self) -> Message {
        let path = self.path.replace(char::is_control, "?");
        let reason_text = self.reason.to_string();
        if reason_text.contains(char::is_control) {
            return Message::from(reason_text.replace(char::is_control, "?")).about(path);
        }
        self.reason.clone().about(path)
    }
}

/// Reasons are compared as text, because a loss that was read from a store has no typed hints.
impl PartialEq for Loss {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path && self.reason.to_string() == other.reason.to_string()
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message().fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use patchlens_hint::Hint;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_loss_is_stored_as_text_and_equals_what_is_read_back() {
        let loss = Loss { path: "knee_07".into(), reason: Message::from("use ").hint(Hint::Exclude) };
        assert_eq!(Vec::from_iter(loss.message().hints()), [&Hint::Exclude]);

        let stored = json!(loss);
        assert_eq!(stored, json!({"path": "knee_07", "reason": loss.reason.to_string()}));
        assert_eq!(serde_json::from_value::<Loss>(stored).unwrap(), loss);
    }

    #[test]
    fn control_characters_are_not_printed() {
        let loss = Loss { path: "a\nb".into(), reason: "c\u{1b}d".into() };
        assert_eq!(loss.to_string(), "a?b: c?d");
    }
}
