//! What can go wrong between a file and an array.

use std::fmt::Display;

use patchlens_hint::Message;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each error names the file, and where it helps the place within it.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub enum Error {
    Missing {
        place: String,
    },
    Io {
        place: String,
        cause: std::io::Error,
    },
    /// The bytes are not what their format says.
    Damaged {
        place: String,
        cause: Message,
    },
    Undecodable {
        place: String,
        cause: String,
    },
    /// The bytes may be sound, but patchlens cannot read them.
    Unsupported {
        place: String,
        cause: Message,
    },
    /// An error that was kept as its message.
    Told(Message),
    /// The bytes are on a server, which did not give them.
    Unreachable {
        place: String,
        cause: String,
    },
}

impl Error {
    /// What happened and what to do about it, with the hints still typed.
    pub fn message(&self) -> Message {
        match self {
            Self::Missing { place } => Message::from("no such file").about(place),
            Self::Io { place, cause } => Message::from(cause.to_string()).about(place),
            Self::Damaged { place, cause } | Self::Unsupported { place, cause } => cause.clone().about(place),
            Self::Undecodable { place, cause } => Message::from("the image does not decode: ").then(cause).about(place),
            Self::Told(message) => message.clone(),
            Self::Unreachable { place, cause } => Message::from(cause).about(place),
        }
    }

    pub fn io(place: impl Display, cause: std::io::Error) -> Self {
        let place = place.to_string();
        match cause.kind() {
            std::io::ErrorKind::NotFound => Self::Missing { place },
            _ => Self::Io { place, cause },
        }
    }

    pub fn damaged(place: impl Display, cause: impl Display) -> Self {
        Self::Damaged { place: place.to_string(), cause: cause.to_string().into() }
    }

    pub fn unsupported(place: impl Display, cause: impl Display) -> Self {
        Self::Unsupported { place: place.to_string(), cause: cause.to_string().into() }
    }

    pub fn unreachable(place: impl Display, cause: impl Display) -> Self {
        Self::Unreachable { place: place.to_string(), cause: cause.to_string() }
    }

    /// A read ran past the end of the file.
    pub fn truncated(place: impl Display, needed_bytes: u64) -> Self {
        Self::damaged(
            place,
            format!("the file is truncated: it should hold at least {needed_bytes} bytes; copy it again"),
        )
    }
}
