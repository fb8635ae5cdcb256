//! What can go wrong between a file and an array.

use std::fmt::Display;

use patchlens_hint::Message;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read. Its `location` names the file and, where that helps, the array or the line within the file.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub enum Error {
    /// There is no such file.
    Missing {
        // RENAME: location
        place: String,
    },
    /// The operating system could not open or read the file.
    Io {
        // RENAME: location
        place: String,
        cause: std::io::Error,
    },
    /// The bytes are not what their format says.
    Damaged {
        // RENAME: location
        place: String,
        cause: Message,
    },
    /// The bytes of an encoded image do not give pixels.
    Undecodable {
        // RENAME: location
        place: String,
        cause: String,
    },
    /// The bytes may be sound, but patchlens cannot read them.
    Unsupported {
        // RENAME: location
        place: String,
        cause: Message,
    },
    /// An error of which only the message is known, such as one that was stored to be reported later.
    // RENAME: Other
    Told(Message),
    /// The bytes are on a server, which did not give them.
    Unreachable {
        // RENAME: location
        place: String,
        cause: String,
    },
}

impl Error {
    /// What happened and what to do about it, with the hints still typed.
    pub fn message(&self) -> Message {
        match self {
            Self::Missing { place: name } => Message::from("no such file").about(name),
            Self::Io { place: name, cause } => Message::from(cause.to_string()).about(name),
            Self::Damaged { place: name, cause } => cause.clone().about(name),
            Self::Undecodable { place: name, cause } => {
                Message::from("the image does not decode: ").then(cause).about(name)
            }
            Self::Unsupported { place: name, cause } => cause.clone().about(name),
            Self::Told(message) => message.clone(),
            Self::Unreachable { place: name, cause } => Message::from(cause).about(name),
        }
    }

    pub fn missing(location: impl Display) -> Self {
        Self::Missing { place: location.to_string() }
    }

    /// An error of the operating system's. "Not found" becomes [`Self::Missing`].
    pub fn io(location: impl Display, cause: std::io::Error) -> Self {
        match cause.kind() {
            std::io::ErrorKind::NotFound => Self::missing(location),
            _ => Self::Io { place: location.to_string(), cause },
        }
    }

    /// Takes `cause` as plain text. For a cause with hints, use [`Self::damaged_with_hints`].
    pub fn damaged(location: impl Display, cause: impl Display) -> Self {
        Self::damaged_with_hints(location, cause.to_string().into())
    }

    pub fn damaged_with_hints(location: impl Display, cause: Message) -> Self {
        Self::Damaged { place: location.to_string(), cause }
    }

    /// Takes `cause` as plain text. For a cause with hints, use [`Self::unsupported_with_hints`].
    pub fn unsupported(location: impl Display, cause: impl Display) -> Self {
        Self::unsupported_with_hints(location, cause.to_string().into())
    }

    pub fn unsupported_with_hints(location: impl Display, cause: Message) -> Self {
        Self::Unsupported { place: location.to_string(), cause }
    }

    pub fn unreachable(location: impl Display, cause: impl Display) -> Self {
        Self::Unreachable { place: location.to_string(), cause: cause.to_string() }
    }

    /// The error of a read that ran past the end of its file.
    pub fn truncated(location: impl Display, needed_bytes: u64) -> Self {
        let cause = format!("the file is truncated: it should hold at least {needed_bytes} bytes; copy it again");
        Self::damaged(location, cause)
    }
}

/// Turns [`Error::Missing`] into `None`, for a file that need not exist.
pub(crate) fn none_if_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error::Missing { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}
