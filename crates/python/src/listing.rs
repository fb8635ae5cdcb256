//! A dataset's listing as it travels in a pickle, which is compressed.

use std::io::{self, Write};

use patchlens_formats::Adoption;
use pyo3::prelude::*;

/// Names that are nearly all alike shrink well even at the quickest level.
const ZSTD_LEVEL: i32 = 1;

/// What `patchlens._listing.SharedListing` holds.
#[derive(FromPyObject)]
pub(crate) struct ListingArgument {
    compressed: Vec<u8>,
    is_binding: bool,
}

impl ListingArgument {
    /// `None` if the bytes are damaged, as shared memory is once its owner has given it up.
    pub(crate) fn decompressed(&self) -> Option<Vec<u8>> {
        zstd::decode_all(&self.compressed[..]).ok()
    }

    pub(crate) fn adoption(&self) -> Adoption {
        if self.is_binding { Adoption::Always } else { Adoption::IfUnchanged }
    }
}

pub(crate) fn compress(listing: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), ZSTD_LEVEL)?;
    encoder.include_checksum(true)?;
    encoder.write_all(listing)?;
    encoder.finish()
}
