//! What a user should know although nothing failed: what was assumed, left out or skipped.

use std::fmt;

use patchlens_hint::Message;

/// One thing to tell the user. `Display` gives the line that the command prints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// Something was assumed, or looks odd.
    Remark(Message),
    /// Something is at fault, and the request said to go on without it.
    Skipped(Message),
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Remark(message) => write!(formatter, "note: {message}"),
            Self::Skipped(message) => write!(formatter, "skipped: {message}"),
        }
    }
}

/// Notes, in the order in which they arose.
///
/// A function adds to its caller's list, and does not return one, so that the notes which came before an error are
/// not lost with the result.
#[derive(Clone, Debug, Default)]
pub struct Notes(Vec<Note>);

impl Notes {
    pub fn push(&mut self, note: Note) {
        self.0.push(note);
    }

    /// Adds a [`Note::Remark`].
    pub fn remark(&mut self, message: impl Into<Message>) {
        self.push(Note::Remark(message.into()));
    }

    /// Adds a [`Note::Remark`] for each message.
    pub fn remark_each(&mut self, messages: impl IntoIterator<Item = impl Into<Message>>) {
        for message in messages {
            self.remark(message);
        }
    }
}

impl IntoIterator for Notes {
    type Item = Note;
    type IntoIter = std::vec::IntoIter<Note>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
