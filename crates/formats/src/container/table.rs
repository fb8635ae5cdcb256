//! The table of the formats that hold arrays, and how a file's format is recognised.

use super::{FileStart, Format, Signature};
use crate::unsupported::UnreadFormat;
use crate::{Blob, Result, hdf5, nifti, npy, npz, picture, unsupported, zarr};

/// Every format. If two recognise the same file, the earlier one gets it.
pub(super) const FORMATS: &[&Format] =
    &[&zarr::FORMAT, &hdf5::FORMAT, &picture::FORMAT, &npy::FORMAT, &nifti::FORMAT, &npz::FORMAT];

/// The format of a file that no row recognises. HDF5 may start with any bytes, and has many extensions.
const FALLBACK: &Format = &hdf5::FORMAT;

/// A file's format, and what was read to find it.
pub(super) struct Recognised {
    pub(super) format: &'static Format,
    pub(super) start: FileStart,
}

/// Finds the format of a file among `formats`.
///
/// Signatures come first. The extension decides only for a file whose first bytes match no signature, so that the error
/// for a damaged file comes from the format that it was meant to be.
pub(super) fn recognise(formats: &[&'static Format], blob: &dyn Blob) -> Result<Recognised> {
    for &format in formats {
        if let Signature::Folder(is_folder) = format.signature
            && is_folder(blob)
        {
            return Ok(Recognised { format, start: FileStart::default() });
        }
    }
    let start = FileStart::read(blob)?;
    if unsupported::may_be_pointer(&start.bytes) {
        unsupported::refuse_pointer(blob)?;
    }
    if let Some(refusal) = unsupported::refusal(blob.name()) {
        return Err(refusal);
    }
    let by_signature = formats.iter().find(|format| has_signature(format, &start));
    let by_extension = formats.iter().find(|format| claims_extension(format, &start.extension));
    if let Some(&format) = by_signature.or(by_extension) {
        return Ok(Recognised { format, start });
    }
    match UnreadFormat::of_contents(blob)?.or_else(|| UnreadFormat::of_name(blob.name())) {
        Some(unread) => Err(unread.refuse(blob.name())),
        None => Ok(Recognised { format: FALLBACK, start }),
    }
}

fn has_signature(format: &Format, start: &FileStart) -> bool {
    match format.signature {
        Signature::FirstBytes(matches) => matches(start),
        Signature::Folder(_) => false,
    }
}

fn claims_extension(format: &Format, extension: &str) -> bool {
    format.extensions.contains(&extension) || format.refused_extensions.contains(&extension)
}

/// Whether a file with this extension is known to be one array without being opened.
pub(crate) fn is_extension_of_single_array(extension: &str) -> bool {
    FORMATS.iter().any(|format| format.is_always_single_array && format.extensions.contains(&extension))
}

/// The extension that suits a file that starts with `bytes`, if any format recognises them.
pub(crate) fn extension_from_first_bytes(bytes: &[u8]) -> Option<&'static str> {
    FORMATS.iter().find_map(|format| (format.extension_from_first_bytes)(bytes))
}
