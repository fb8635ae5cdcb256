//! Image files as a row of the table of formats.
//!
//! The array of an image file is its encoded bytes, just as for an image that is stored within HDF5. The caller makes a
//! [`crate::Picture`] of those bytes, since only the caller knows whether it wants colours or the ids of labels.

use std::sync::Arc;

use patchlens_compute::DType;

use super::Encoding;
use crate::array::Contiguous;
use crate::bytes::ByteOrder;
use crate::container::{ArrayFile, Format, Signature};
use crate::{ArrayInfo, Blob, Item, Result};

pub(crate) const FORMAT: Format = Format {
    name: "image",
    signature: Signature::FirstBytes(|start| Encoding::of(&start.bytes).is_some()),
    extensions: &["jpg", "jpeg", "png", "tif", "tiff", "webp"],
    refused_extensions: &["bmp", "gif"],
    extension_from_first_bytes,
    is_always_single_array: true,
    joins_series: false,
    open: |request| Ok(Box::new(ImageFile { blob: request.files.first().clone() })),
};

fn extension_from_first_bytes(bytes: &[u8]) -> Option<&'static str> {
    match Encoding::of(bytes)? {
        Encoding::Jpeg => Some("jpeg"),
        Encoding::Png => Some("png"),
        Encoding::Webp => Some("webp"),
        Encoding::Tiff => Some("tiff"),
        Encoding::Unknown => None,
    }
}

struct ImageFile {
    blob: Arc<dyn Blob>,
}

impl ArrayFile for ImageFile {
    fn item(&self, _: &str) -> Result<Item> {
        let info = ArrayInfo::unchunked(vec![self.blob.size_bytes()?], DType::Uint8);
        Ok(Contiguous::row_major(self.blob.clone(), info, 0, ByteOrder::Little)?.into())
    }

    fn is_encoded_image(&self) -> bool {
        true
    }
}
