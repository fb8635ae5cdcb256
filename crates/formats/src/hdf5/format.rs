//! HDF5 as a row of the table of formats. Numeric datasets are opened by the back end that the caller chose (libhdf5 or
//! the pure Rust reader), and all other datasets by the pure Rust reader.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::{ArraySummary, File, Member, reader};
use crate::container::{ArrayFile, Format, OpenRequest, Signature};
use crate::{Blob, Item, Leaf, Result, TextCells};

const MAGIC: &[u8] = b"\x89HDF";

pub(crate) const FORMAT: Format = Format {
    name: "HDF5",
    signature: Signature::FirstBytes(|start| start.bytes.starts_with(MAGIC)),
    // It needs no extensions, as it gets every file that no other format claims.
    extensions: &[],
    refused_extensions: &[],
    extension_from_first_bytes: |bytes| if bytes.starts_with(MAGIC) { Some("h5") } else { None },
    is_always_single_array: false,
    joins_series: false,
    open: Hdf5File::open,
};

struct Hdf5File {
    blob: Arc<dyn Blob>,
    backend: Box<dyn File>,
}

impl Hdf5File {
    fn open(request: OpenRequest) -> Result<Box<dyn ArrayFile>> {
        let blob = request.files.first().clone();
        let backend = (request.hdf5_backend)(blob.clone())?;
        Ok(Box::new(Self { blob, backend }))
    }
}

impl ArrayFile for Hdf5File {
    fn item(&self, path: &str) -> Result<Item> {
        let Err(what) = self.backend.dataset(path)?.dtype else { return Ok(self.backend.array(path)?.into()) };
        Ok(match reader::open_strings(self.blob.clone(), path)? {
            Some(strings) => Item::Strings(strings),
            None => Item::Other(what),
        })
    }

    fn is_single_array(&self) -> bool {
        false
    }

    fn leaves(&self) -> Result<Vec<Leaf>> {
        super::leaves(&*self.backend)
    }

    fn members(&self, group: &str) -> Result<Vec<Member>> {
        self.backend.members(group)
    }

    fn describe(&self, path: &str) -> Result<ArraySummary> {
        self.backend.dataset(path)
    }

    fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        self.backend.attributes(path)
    }

    fn text_cells(&self, path: &str) -> Option<Result<TextCells>> {
        Some(reader::open_text_cells(self.blob.clone(), path))
    }

    fn has_linked_groups(&self) -> bool {
        true
    }
}
