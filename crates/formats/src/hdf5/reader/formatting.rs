//! Showing one element of any HDF5 datatype as text, for the cells of a table and for attributes that JSON cannot hold.

use super::address_space::AddressSpace;
use super::datatype::{Class, Datatype, Field, unusual_numbers};
use super::fault::{Fault, Parsed};
use super::heap::HeapCache;
use crate::element_text::{bytes_as_text, hexadecimal};

/// A list within one element shows this many of its items.
const MAX_ITEMS: usize = 32;

/// What is nested more deeply than this is shown as an ellipsis.
const MAX_DEPTH: usize = 8;

/// Formats the elements of one file.
#[derive(Clone, Copy)]
pub(super) struct ElementFormatter<'a> {
    space: &'a AddressSpace,
    heaps: &'a HeapCache,
    /// The number of lists, records and enums that enclose the element.
    depth: usize,
}

impl<'a> ElementFormatter<'a> {
    pub(super) fn new(space: &'a AddressSpace, heaps: &'a HeapCache) -> Self {
        Self { space, heaps, depth: 0 }
    }

    /// The formatter for the parts of an element.
    fn nested(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    /// The text of the element of `datatype` that `bytes` start with.
    pub(super) fn format(self, datatype: &Datatype, bytes: &[u8]) -> Parsed<String> {
        if self.depth > MAX_DEPTH {
            return Ok("…".into());
        }
        let element = bytes.get(..datatype.size_bytes).ok_or_else(|| Fault::malformed("an element is too short"))?;
        match &datatype.class {
            Class::Number(number_type) => Ok(number_type.tensor(&[1], element).format(0)),
            Class::UnusualNumber(_) => Err(unusual_numbers()),
            Class::Enum { base, members } => match members.iter().find(|member| member.value == element) {
                Some(member) => Ok(member.name.clone()),
                None => self.nested().format(base, element),
            },
            Class::FixedText(padding) => Ok(bytes_as_text(padding.strip(element))),
            Class::Text => Ok(bytes_as_text(&self.heaps.read_list(self.space, element, 1)?)),
            Class::List(item) => self.format_list(item, &self.heaps.read_list(self.space, element, item.size_bytes)?),
            Class::Array { item, .. } | Class::Complex(item) => self.format_list(item, element),
            Class::Compound(fields) => {
                let mut texts = Vec::new();
                for field in fields {
                    texts.push(format!("{}: {}", field.name, self.nested().format_field(field, element)?));
                }
                Ok(format!("{{{}}}", texts.join(", ")))
            }
            Class::Opaque | Class::Reference => Ok(hexadecimal(element)),
        }
    }

    /// The text of one field of a `record`.
    pub(super) fn format_field(self, field: &Field, record: &[u8]) -> Parsed<String> {
        self.format(&field.datatype, record.get(field.offset..).unwrap_or_default())
    }

    /// The text of the items of `item_type` that fill `bytes`.
    pub(super) fn format_list(self, item_type: &Datatype, bytes: &[u8]) -> Parsed<String> {
        let items = bytes.chunks_exact(item_type.size_bytes);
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
