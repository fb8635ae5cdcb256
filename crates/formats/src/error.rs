//! What can go wrong between a file and an array.

use std::fmt::Display;

use patchlens_hint::Message;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read. Its `location` names the file and, where that helps, the array or the line within the file.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub enum Error {
    /// There is no such file.
    Missing { location: String },
    /// The operating system could not open or read the file.
    Io { location: String, cause: std::io::Error },
    /// The bytes are not what their format says.
    Damaged { location: String, cause: Message },
    /// The bytes of an encoded image do not give pixels.
    Undecodable { location: String, cause: String },
    /// The bytes may be valid, but patchlens cannot read them.
    Unsupported { location: String, cause: Message },
    /// An error of which only the message is known, such as one that was stored to be reported later.
    Other(Message),
    /// The bytes are on a server, and fetching them failed.
    Unreachable { location: String, cause: String },
}

impl Error {
    /// What happened and what to do about it, with the hints not yet rendered as text.
    pub fn message(&self) -> Message {
        match self {
            Self::Missing { location: name } => Message::from("no such file").about(name),
            Self::Io { location: name, cause } => Message::from(cause.to_string()).about(name),
            Self::Damaged { location: name, cause } => cause.clone().about(name),
            Self::Undecodable { location: name, cause } => {
                Message::from("the image does not decode: ").then(cause).about(name)
            }
            Self::Unsupported { location: name, cause } => cause.clone().about(name),
            Self::Other(message) => message.clone(),
            Self::Unreachable { location: name, cause } => Message::from(cause).about(name),
        }
    }

    pub fn missing(location: impl Display) -> Self {
        Self::Missing { location: location.to_string() }
    }

    /// An error of the operating system's. "Not found" becomes [`Self::Missing`].
    pub fn io(location: impl Display, cause: std::io::Error) -> Self {
        match cause.kind() {
            std::io::ErrorKind::NotFound => Self::missing(location),
            _ => Self::Io { location: location.to_string(), cause },
        }
    }

    /// Takes `cause` as plain text. For a cause with hints, use [`Self::damaged_with_hints`].
    pub fn damaged(location: impl Display, cause: impl Display) -> Self {
        Self::damaged_with_hints(location, cause.to_string().into())
    }

    pub fn damaged_with_hints(location: impl Display, cause: Message) -> Self {
        Self::Damaged { location: location.to_string(), cause }
    }

    /// Takes `cause` as plain text. For a cause with hints, use [`Self::unsupported_with_hints`].
    pub fn unsupported(location: impl Display, cause: impl Display) -> Self {
        Self::unsupported_with_hints(location, cause.to_string().into())
    }

    pub fn unsupported_with_hints(location: impl Display, cause: Message) -> Self {
        Self::Unsupported { location: location.to_string(), cause }
    }

    pub fn unreachable(location: impl Display, cause: impl Display) -> Self {
        Self::Unreachable { location: location.to_string(), cause: cause.to_string() }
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
