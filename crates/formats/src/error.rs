//! What can go wrong between a file and an array.

use std::fmt::Display;
use std::io::ErrorKind;

use patchlens_hint::Message;

use crate::outage::recorded;
use crate::source::is_lack_of_descriptors;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read. Its `location` names the file and, where that helps, the array or the line within the file.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub enum Error {
    /// There is no such file.
    Missing { location: String },
    /// The operating system refuses this file, as it does for a lack of permission.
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
    /// Any other failure that says nothing about what the file holds. See [`Self::is_outage`].
    Outage(Message),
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
            Self::Other(message) | Self::Outage(message) => message.clone(),
            Self::Unreachable { location: name, cause } => Message::from(cause).about(name),
        }
    }

    /// Whether the failure says nothing about what the file holds, so that no sample may be blamed or skipped for it. A
    /// disk or a server does not answer, the process lacks descriptors or memory, or the file has changed under it.
    ///
    /// Making such an error records it for [`crate::watching_for_outages`], so make one only after the last retry.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Outage(_))
    }

    pub fn missing(location: impl Display) -> Self {
        Self::Missing { location: location.to_string() }
    }

    /// An error of the operating system's. "Not found" becomes [`Self::Missing`], and whatever is not about this one
    /// file is an outage.
    pub fn io(location: impl Display, cause: std::io::Error) -> Self {
        if cause.kind() == ErrorKind::NotFound {
            Self::missing(location)
        } else if is_about_one_file(&cause) {
            Self::Io { location: location.to_string(), cause }
        } else if is_lack_of_descriptors(&cause) {
            Self::outage(location, format!("{cause}; raise the limit with `ulimit -n`"))
        } else {
            Self::outage(location, cause)
        }
    }

    /// A failure of this computer or of its disks.
    pub fn outage(location: impl Display, cause: impl Display) -> Self {
        recorded(Self::Outage(Message::from(cause.to_string()).about(location)))
    }

    /// The error for a file that is no longer what the reader saw earlier. `what_happened` is a whole clause.
    pub fn changed(location: impl Display, what_happened: impl Display) -> Self {
        Self::outage(location, format!("{what_happened}; open the dataset again"))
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
        recorded(Self::Unreachable { location: location.to_string(), cause: cause.to_string() })
    }

    /// The error of a read that ran past the end of its file.
    pub fn truncated(location: impl Display, needed_bytes: u64) -> Self {
        let cause = format!("the file is truncated: it should hold at least {needed_bytes} bytes; copy it again");
        Self::damaged(location, cause)
    }
}

/// Whether the operating system refuses a file for what that file or its path is, and so always will.
fn is_about_one_file(cause: &std::io::Error) -> bool {
    #[cfg(unix)]
    if cause.raw_os_error() == Some(libc::ELOOP) {
        return true;
    }
    matches!(
        cause.kind(),
        ErrorKind::PermissionDenied
            | ErrorKind::IsADirectory
            | ErrorKind::NotADirectory
            | ErrorKind::InvalidFilename
            | ErrorKind::InvalidInput
            | ErrorKind::InvalidData
            | ErrorKind::UnexpectedEof
    )
}

/// Turns [`Error::Missing`] into `None`, for a file that need not exist.
pub(crate) fn none_if_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error::Missing { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}
