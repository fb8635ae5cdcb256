//! What can go wrong between a file and an array.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each error names the file, and where it helps the place within it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{place}: no such file")]
    Missing { place: String },
    #[error("{place}: {cause}")]
    Io { place: String, cause: std::io::Error },
    /// The bytes are not what their format says.
    #[error("{place}: {cause}")]
    Damaged { place: String, cause: String },
    #[error("{place}: the image does not decode: {cause}")]
    Undecodable { place: String, cause: String },
    /// The bytes may be sound, but patchlens cannot read them.
    #[error("{place}: {cause}")]
    Unsupported { place: String, cause: String },
    /// An error that was kept as its message.
    #[error("{0}")]
    Told(String),
    /// The bytes are on a server, which did not give them.
    #[error("{place}: {cause}")]
    Unreachable { place: String, cause: String },
}

impl Error {
    pub fn io(place: impl Display, cause: std::io::Error) -> Self {
        let place = place.to_string();
        match cause.kind() {
            std::io::ErrorKind::NotFound => Self::Missing { place },
            _ => Self::Io { place, cause },
        }
    }

    pub fn damaged(place: impl Display, cause: impl Display) -> Self {
        Self::Damaged { place: place.to_string(), cause: cause.to_string() }
    }

    pub fn unsupported(place: impl Display, cause: impl Display) -> Self {
        Self::Unsupported { place: place.to_string(), cause: cause.to_string() }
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
