//! The HDF5 back end in pure Rust. Unlike libhdf5, it reads any blob, takes no global lock, and runs in a browser.
//!
//! The superblock, object headers and their messages are parsed here. The `hdf5-reader` crate, which is called "the
//! library", walks the B-trees and fractal heaps that they point to. Its own parsers of messages are not used
//! where they misread old versions, or drop details that change the values.

mod address_space;
mod attributes;
mod booleans;
mod chunk_array;
mod chunk_index;
mod dataset;
mod dataspace;
mod datatype;
mod datatype_message;
mod dense;
mod elements;
mod fault;
mod file;
mod formatting;
mod fractal_heap;
mod header;
mod heap;
mod layout;
mod links;
mod locate;
mod paths;
mod shared;
mod superblock;

use std::sync::Arc;

use booleans::WideBooleans;
use dataset::Dataset;
pub(super) use elements::{open_strings, open_text_cells};
use fault::{Parsed, none_if_faulty};
use file::ReaderFile;
use header::Header;
use serde_json::{Map, Value};

use super::{ArraySummary, File, Member, MemberKind, ROOT};
use crate::member::HOLDS_NOTHING;
use crate::{Array, Blob, Result};

/// Opens a file with this back end. The function is a [`super::Backend`].
pub fn open(blob: Arc<dyn Blob>) -> Result<Box<dyn File>> {
    Ok(Box::new(ReaderFile::open(blob)?))
}

impl File for ReaderFile {
    fn members(&self, path: &str) -> Result<Vec<Member>> {
        self.with_error_context(path, || {
            let group = paths::address_at(self, path)?;
            let mut members = Vec::new();
            for name in self.links(group)?.keys() {
                let kind = match none_if_faulty(paths::follow(self, group, name))? {
                    Some(address) => self.kind_at(address)?,
                    None => MemberKind::Other,
                };
                members.push(Member { name: String::from_utf8_lossy(name).into(), kind });
            }
            Ok(members)
        })
    }

    fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        self.with_error_context(path, || {
            attributes::of_object(self, &Header::read(&self.space, paths::address_at(self, path)?)?)
        })
    }

    fn dataset(&self, path: &str) -> Result<ArraySummary> {
        let Dataset { dataspace, datatype, .. } = self.with_error_context(path, || {
            let dataset = Dataset::open(self, path)?;
            // This refuses a virtual dataset, whose stated shape is out of date once its sources have grown.
            dataset.layout(self)?;
            Ok(dataset)
        })?;
        let dtype = if dataspace.is_null { Err(HOLDS_NOTHING) } else { datatype.dtype() };
        Ok(ArraySummary { shape: dataspace.shape, dtype: dtype.map_err(str::to_owned) })
    }

    fn array(&self, path: &str) -> Result<Arc<dyn Array>> {
        let dataset = self.with_error_context(path, || Dataset::open(self, path))?;
        let located = self.with_error_context(path, || locate::numbers(self, &dataset))?;
        let array = located.storage.into_array(self.display_path(path), self.blob.clone(), located.info)?;
        let is_wide_boolean = dataset.datatype.is_boolean() && dataset.datatype.size_bytes > 1;
        Ok(if is_wide_boolean { WideBooleans::wrap(array) } else { array })
    }
}

impl ReaderFile {
    /// The kind of the object whose header is at `address`. A group's number is its address, unless it is the root.
    fn kind_at(&self, address: u64) -> Parsed<MemberKind> {
        if address == self.root_address {
            return Ok(MemberKind::Group(ROOT));
        }
        Ok(match none_if_faulty(Header::read(&self.space, address))? {
            Some(header) if header.is_group() => MemberKind::Group(address),
            Some(header) if !header.is_dataset() => MemberKind::Other,
            // An object whose header cannot be parsed is most likely a dataset, and opening it will report the error.
            _ => MemberKind::Dataset,
        })
    }
}
