//! Why the metadata of an HDF5 file could not be read, before it is known which file and path to blame.

use hdf5_reader::error::Error as LibraryError;

use crate::Error;

pub(super) type Parsed<T> = Result<T, Fault>;

#[derive(Debug)]
pub(super) enum Fault {
    /// The blob did not give its bytes, which says nothing about the file.
    Unread(Error),
    /// The bytes break the format's rules. No sound file may cause this.
    Malformed(String),
    /// The file uses a feature that this back end lacks.
    Refused(String),
    /// The values passed through a filter that patchlens cannot undo. This is its number and its name.
    UnknownFilter(String),
    /// A path leads nowhere, or to the wrong kind of object.
    Absent(&'static str),
}

impl Fault {
    pub(super) fn malformed(cause: impl Into<String>) -> Self {
        Self::Malformed(cause.into())
    }

    pub(super) fn refused(cause: impl Into<String>) -> Self {
        Self::Refused(cause.into())
    }

    /// The refusal of a `structure`, such as "layout message", that a later release of HDF5 may have written.
    pub(super) fn unknown_version(structure: &str, version: u8) -> Self {
        Self::Refused(format!("its {structure} has the unknown version {version}"))
    }
}

impl From<LibraryError> for Fault {
    fn from(error: LibraryError) -> Self {
        match error {
            LibraryError::Io(cause) => match cause.downcast() {
                Ok(blob_error) => Self::Unread(blob_error),
                Err(other) => Self::Malformed(other.to_string()),
            },
            LibraryError::UnsupportedOffsetSize(_)
            | LibraryError::UnsupportedLengthSize(_)
            | LibraryError::UnsupportedFilter(_) => Self::Refused(error.to_string()),
            _ => Self::Malformed(error.to_string()),
        }
    }
}

/// Turns a fault of the file's into `None`. A failure to read stays an error, because a second try may succeed.
pub(super) fn none_if_faulty<T>(result: Parsed<T>) -> Parsed<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(fault @ Fault::Unread(_)) => Err(fault),
        Err(_) => Ok(None),
    }
}
