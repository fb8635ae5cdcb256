//! Showing one element of any HDF5 datatype as text, for the cells of a table and for attributes that JSON cannot hold.

use hdf5_reader::error::{Error as LibraryError, Result as LibraryResult};
use hdf5_reader::messages::datatype::{StringSize, VarLenKind};
use hdf5_reader::{Datatype, Hdf5File, dtype_element_size};

use super::datatype::number_type;
use super::heap::HeapCache;
use crate::element_text::{bytes_as_text, hexadecimal};

/// A list within one element shows this many of its items.
const MAX_ITEMS: usize = 32;

/// What is nested more deeply than this is shown as an ellipsis.
const MAX_DEPTH: usize = 8;

/// Formats the elements of one file.
#[derive(Clone, Copy)]
pub(super) struct ElementFormatter<'a> {
    file: &'a Hdf5File,
    heaps: &'a HeapCache,
    /// The number of lists, records and enums that enclose the element.
    depth: usize,
}

impl<'a> ElementFormatter<'a> {
    pub(super) fn new(file: &'a Hdf5File, heaps: &'a HeapCache) -> Self {
        Self { file, heaps, depth: 0 }
    }

    /// The formatter for the parts of an element.
    fn nested(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    /// The text of the element of `datatype` that `bytes` start with.
    pub(super) fn format(self, datatype: &Datatype, bytes: &[u8]) -> LibraryResult<String> {
        if self.depth > MAX_DEPTH {
            return Ok("…".into());
        }
        if let Datatype::Enum { base, members } = datatype {
            return match members.iter().find(|member| bytes.starts_with(&member.value)) {
                Some(member) => Ok(member.name.clone()),
                None => self.nested().format(base, bytes),
            };
        }
        if let Ok(number_type) = number_type(datatype) {
            return Ok(number_type.tensor(&[1], first_element(datatype, bytes)?).format(0));
        }
        match datatype {
            Datatype::String { size: StringSize::Variable, .. } | Datatype::VarLen { kind: VarLenKind::String, .. } => {
                Ok(bytes_as_text(&self.heaps.read_list(self.file, bytes, 1)?))
            }
            Datatype::String { .. } => Ok(bytes_as_text(first_element(datatype, bytes)?)),
            Datatype::VarLen { base, .. } => {
                self.format_list(base, &self.heaps.read_list(self.file, bytes, dtype_element_size(base)?)?)
            }
            Datatype::Array { base, .. } => self.format_list(base, first_element(datatype, bytes)?),
            Datatype::Compound { fields, .. } => {
                let mut texts = Vec::new();
                for field in fields {
                    let field_bytes = bytes.get(field.byte_offset as usize..).unwrap_or(&[]);
                    texts.push(format!("{}: {}", field.name, self.nested().format(&field.datatype, field_bytes)?));
                }
                Ok(format!("{{{}}}", texts.join(", ")))
            }
            Datatype::FixedPoint { .. } | Datatype::FloatingPoint { .. } => {
                Err(LibraryError::InvalidData("its numbers have an unusual size".into()))
            }
            _ => Ok(hexadecimal(first_element(datatype, bytes)?)),
        }
    }

    /// The text of the items of `item_type` that fill `bytes`.
    fn format_list(self, item_type: &Datatype, bytes: &[u8]) -> LibraryResult<String> {
        let items = bytes.chunks_exact(dtype_element_size(item_type)?.max(1));
        let item_count = items.len();
        let mut texts = Vec::new();
        for item in items.take(MAX_ITEMS) {
            texts.push(self.nested().format(item_type, item)?);
        }
        if item_count > MAX_ITEMS {
            texts.push(format!("… {item_count} in all"));
        }
        Ok(format!("[{}]", texts.join(", ")))
    }
}

/// The prefix of `bytes` that holds one element of `datatype`.
fn first_element<'a>(datatype: &Datatype, bytes: &'a [u8]) -> LibraryResult<&'a [u8]> {
    bytes
        .get(..dtype_element_size(datatype)?)
        .ok_or_else(|| LibraryError::InvalidData("an element is too short".into()))
}
