//! A sentence for the user, made of plain text and hints.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Hint;

/// Text for the user, in which hints stay typed until a front end words them.
///
/// `Display` gives the command line's wording. To pass a message on within another, use [`Message::then`] or
/// [`Message::about`] and not `format!`, which would turn the hints into text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Part {
    Text(String),
    Hint(Hint),
}

impl Message {
    /// Appends a hint.
    #[must_use]
    pub fn hint(mut self, hint: Hint) -> Self {
        self.parts.push(Part::Hint(hint));
        self
    }

    /// Appends text, or another message with its hints.
    #[must_use]
    pub fn then(mut self, rest: impl Into<Self>) -> Self {
        for part in rest.into().parts {
            match (self.parts.last_mut(), part) {
                // Joining the texts makes two messages equal whenever they read the same.
                (Some(Part::Text(last)), Part::Text(text)) => last.push_str(&text),
                (_, part) => self.parts.push(part),
            }
        }
        self
    }

    /// Puts the name of a file or a sample in front, as in `scan.nii: the file is truncated`.
    #[must_use]
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self::from(format!("{subject}: ")).then(self)
    }

    /// The hints, in the order in which the message gives them.
    pub fn hints(&self) -> impl Iterator<Item = &Hint> {
        self.parts.iter().filter_map(|part| match part {
            Part::Hint(hint) => Some(hint),
            Part::Text(_) => None,
        })
    }

    /// The whole message as text, with each hint in the words that `wording` gives it.
    pub fn worded(&self, wording: impl Fn(&Hint) -> String) -> String {
        let mut sentence = String::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => sentence.push_str(text),
                Part::Hint(hint) => sentence.push_str(&wording(hint)),
            }
        }
        sentence
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        if text.is_empty() { Self::default() } else { Self { parts: vec![Part::Text(text)] } }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Message {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<Hint> for Message {
    fn from(hint: Hint) -> Self {
        Self::default().hint(hint)
    }
}

impl fmt::Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.worded(Hint::command_line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_stays_typed_within_a_longer_message() {
        let cause = Message::from("pack again with ").hint(Hint::Overwrite).then(" first");
        let message = cause.about("shard 3").about("knee_07");
        assert_eq!(Vec::from_iter(message.hints()), [&Hint::Overwrite]);
        assert_eq!(message.to_string(), "knee_07: shard 3: pack again with --overwrite first");
    }

    #[test]
    fn a_file_whose_name_looks_like_a_flag_is_not_reworded() {
        let message = Message::from("use ").hint(Hint::Resume).about("--resume");
        assert_eq!(message.worded(|_| "resume=True".into()), "--resume: use resume=True");
    }

    #[test]
    fn messages_that_read_the_same_are_equal() {
        assert_eq!(Message::from("cut short").about("a.tar"), Message::from("").then("a.tar: cut short"));
    }
}
