//! Files that patchlens does not read: other formats, and the pointers that stand in for a repository's large files.
//! Each is refused by its name, with what to do about it.

mod conversion;
mod formats;
mod pointer;

pub use formats::UnreadFormat;
pub use pointer::refuse_pointer;
pub(crate) use pointer::{has_usual_pointer_size, may_be_pointer, pointer_refusal};

use crate::{Error, extension};

/// The refusal for a file with this name, if its extension alone rules out reading it.
pub fn refusal(name: &str) -> Option<Error> {
    let format = UnreadFormat::of_name(name).filter(|format| format.is_refused_by_name)?;
    Some(format.refuse(name))
}

/// As [`refusal`], for a file that was to be read as a table.
pub(crate) fn table_refusal(name: &str) -> Option<Error> {
    if extension(name) == "parquet" { Some(formats::PARQUET_TABLE.refuse(name)) } else { refusal(name) }
}

/// The refusal for a `.npy` file of Python objects.
pub(crate) fn pickled_array(name: &str) -> Error {
    formats::PICKLED_ARRAY.refuse(name)
}
