//! Explaining to the user why no built-in layout fits a source.

use patchlens_formats::{Error as FormatError, Source};

use super::file::ListedFile;
use super::listing::Listing;
use super::unread::unread_format_error;
use crate::{Error, abridged};

const COMPRESSED_TAR_ENDINGS: [&str; 5] = [".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".tar.zst"];

/// The error for a source that no layout fits. It names a file in a format that is known to be unsupported if there is
/// one, and otherwise lists what the source holds.
pub(super) fn no_layout_error(listing: &Listing) -> Error {
    let source = listing.source;
    let files = &listing.with_members().files;
    let keys: Vec<&str> = files.iter().map(|file| file.key.as_str()).collect();
    if let Some(refusal) = unread_format_error(source, &keys) {
        return refusal.into();
    }
    if let Some(file) = files.iter().find(|file| is_compressed_tar(file)) {
        let cause = "a compressed tar file cannot be read in place; decompress it to .tar";
        return FormatError::unsupported(full_name(source, file), cause).into();
    }
    let contents =
        if files.is_empty() { describe_without_files(source) } else { abridged(files.iter().map(|file| &file.key)) };
    Error::NoLayout { location: source.name(), contents }
}

/// What messages call a file, or its key if it cannot be opened.
fn full_name(source: &dyn Source, file: &ListedFile) -> String {
    match source.open(&file.key) {
        Ok(blob) => blob.name().to_owned(),
        Err(_) => file.key.clone(),
    }
}

fn is_compressed_tar(file: &ListedFile) -> bool {
    let key = file.key.to_lowercase();
    COMPRESSED_TAR_ENDINGS.iter().any(|ending| key.ends_with(ending))
}

/// Describes a source that lists no files. Stores are not listed as files, so it may be a folder of stores.
fn describe_without_files(source: &dyn Source) -> String {
    let children = source.children("").unwrap_or_default();
    let is_store = |name: &&String| source.open(&format!("{name}/zarr.json")).is_ok();
    let stores = abridged(children.iter().map(|child| &child.name).filter(is_store));
    if stores.is_empty() {
        "an empty folder".to_owned()
    } else {
        format!("a folder of stores (name one of them: {stores})")
    }
}
