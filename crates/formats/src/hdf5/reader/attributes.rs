//! Reading the attributes of a group or a dataset, from messages of versions 1 to 3, and turning their values into JSON.

use std::borrow::Cow;

use hdf5_reader::btree_v2::BTreeV2Record;
use hdf5_reader::io::Cursor;
use hdf5_reader::messages::attribute_info;
use patchlens_compute::{DType, Fresh, convert};
use serde_json::{Map, Value};

use super::address_space::{take_bytes, until_zero};
use super::dataspace::Dataspace;
use super::datatype::{Class, Datatype, NumberType};
use super::datatype_message;
use super::dense::DenseStorage;
use super::fault::{Fault, Parsed, none_if_faulty};
use super::file::ReaderFile;
use super::formatting::ElementFormatter;
use super::header::{Header, IS_SHARED, MessageType};
use super::heap::HeapCache;
use crate::element_text::bytes_as_text;

// The flags of an attribute message.
const HAS_SHARED_DATATYPE: u8 = 1;
const HAS_SHARED_DATASPACE: u8 = 1 << 1;

/// Version 1 pads each part of its message to a multiple of this size.
const VERSION_1_ALIGNMENT: usize = 8;

/// Numbers and texts become JSON numbers and strings, in a flat list unless the attribute is a scalar. A value of any
/// other type is formatted as a single string, and a value that cannot be read at all becomes null.
pub(super) fn of_object(file: &ReaderFile, header: &Header) -> Parsed<Map<String, Value>> {
    let mut messages =
        header.all(MessageType::ATTRIBUTE).map(|message| file.body(message)).collect::<Parsed<Vec<_>>>()?;
    messages.extend(dense_messages(file, header)?.into_iter().map(Cow::Owned));
    let heaps = HeapCache::default();
    let mut attributes = Map::new();
    for message in &messages {
        let attribute = Attribute::split(message)?;
        let value = none_if_faulty(attribute.to_json(file, &heaps))?;
        attributes.insert(String::from_utf8_lossy(attribute.name).into(), value.unwrap_or_default());
    }
    Ok(attributes)
}

/// The attribute messages that are kept outside the header, in the order of their creation if that is recorded.
fn dense_messages(file: &ReaderFile, header: &Header) -> Parsed<Vec<Vec<u8>>> {
    let space = &file.space;
    let Some(info) = header.first(MessageType::ATTRIBUTE_INFO) else { return Ok(Vec::new()) };
    let cursor = &mut Cursor::new(&info.body);
    let info = attribute_info::parse(cursor, space.offset_size, space.length_size, info.body.len())?;
    let Some(heap_address) = space.if_defined(info.fractal_heap_address) else { return Ok(Vec::new()) };

    let mut storage = DenseStorage::open(space, heap_address, info.btree_name_index_address)?;
    let mut messages = Vec::new();
    for record in storage.records()? {
        let BTreeV2Record::AttributeNameHash { heap_id, flags, creation_order, .. } = record else {
            return Err(Fault::malformed("its index of attributes holds something else"));
        };
        let message = if flags & IS_SHARED == 0 {
            storage.message(&heap_id)?
        } else {
            file.shared_heaps.message(space, MessageType::ATTRIBUTE, &heap_id)?
        };
        messages.push((creation_order, message));
    }
    messages.sort_by_key(|(creation_order, _)| *creation_order);
    Ok(messages.into_iter().map(|(_, message)| message).collect())
}

/// The parts of an attribute message.
struct Attribute<'a> {
    name: &'a [u8],
    flags: u8,
    datatype: &'a [u8],
    dataspace: &'a [u8],
    /// The elements, which padding may follow.
    values: &'a [u8],
}

impl<'a> Attribute<'a> {
    fn split(message: &'a [u8]) -> Parsed<Self> {
        let cursor = &mut Cursor::new(message);
        let version = cursor.read_u8()?;
        let mut flags = cursor.read_u8()?;
        let name_bytes = cursor.read_u16_le()?;
        let datatype_bytes = cursor.read_u16_le()?;
        let dataspace_bytes = cursor.read_u16_le()?;
        let mut alignment = 1;
        match version {
            1 => {
                flags = 0;
                alignment = VERSION_1_ALIGNMENT;
            }
            2 => {}
            // This is the name's character set, ASCII or UTF-8.
            3 => cursor.skip(1)?,
            _ => return Err(Fault::unknown_version("attribute message", version)),
        }
        let mut take_part = |size_bytes: u16| cursor.read_bytes(usize::from(size_bytes).next_multiple_of(alignment));
        let name = until_zero(take_part(name_bytes)?);
        let datatype = take_part(datatype_bytes)?;
        let dataspace = take_part(dataspace_bytes)?;
        Ok(Self { name, flags, datatype, dataspace, values: cursor.slice_from(cursor.position())? })
    }

    fn to_json(&self, file: &ReaderFile, heaps: &HeapCache) -> Parsed<Value> {
        let space = &file.space;
        let body = |part: &[u8], shared_flag: u8, message_type: MessageType| match self.flags & shared_flag {
            0 => Ok(part.to_vec()),
            _ => file.shared_heaps.follow(space, message_type, part),
        };
        let dataspace = Dataspace::parse(space, &body(self.dataspace, HAS_SHARED_DATASPACE, MessageType::DATASPACE)?)?;
        if dataspace.is_null {
            return Ok(Value::Null);
        }
        let datatype =
            datatype_message::parse(space, &body(self.datatype, HAS_SHARED_DATATYPE, MessageType::DATATYPE)?)?;
        let size_bytes = dataspace.shape.iter().fold(datatype.size_bytes as u64, |size, &len| size.saturating_mul(len));
        let stored = take_bytes(&mut Cursor::new(self.values), size_bytes)?;

        let is_scalar = dataspace.shape.is_empty();
        let Some(mut values) = numbers_or_texts(file, heaps, &datatype, stored)? else {
            let formatter = ElementFormatter::new(space, heaps);
            let text =
                if is_scalar { formatter.format(&datatype, stored) } else { formatter.format_list(&datatype, stored) };
            return Ok(text?.into());
        };
        Ok(if is_scalar { values.pop().unwrap_or_default() } else { values.into() })
    }
}

/// `None` if the elements are neither.
fn numbers_or_texts(
    file: &ReaderFile,
    heaps: &HeapCache,
    datatype: &Datatype,
    stored: &[u8],
) -> Parsed<Option<Vec<Value>>> {
    let elements = stored.chunks_exact(datatype.size_bytes);
    if datatype.is_boolean() {
        return Ok(Some(elements.map(|element| element.iter().any(|&byte| byte != 0).into()).collect()));
    }
    if let Some(number_type) = datatype.number_type() {
        return Ok(Some(numbers(number_type, stored)));
    }
    match datatype.class {
        Class::FixedText(padding) => Ok(Some(elements.map(|element| text(padding.strip(element))).collect())),
        Class::Text => {
            let texts = elements.map(|reference| Ok(text(until_zero(&heaps.read_list(&file.space, reference, 1)?))));
            texts.collect::<Parsed<_>>().map(Some)
        }
        _ => Ok(None),
    }
}

/// UTF-8 is kept whole, however long it is. Other bytes are described.
fn text(bytes: &[u8]) -> Value {
    match str::from_utf8(bytes) {
        Ok(text) => text.trim_end_matches('\0').into(),
        Err(_) => bytes_as_text(bytes).into(),
    }
}

fn numbers(number_type: NumberType, stored: &[u8]) -> Vec<Value> {
    let len = stored.len() / number_type.dtype.size_bytes();
    let tensor = number_type.tensor(&[len], stored);
    if number_type.dtype.is_float() {
        let floats = convert(&tensor, DType::Float64, &Fresh);
        return floats.values::<f64>().iter().map(|&value| float_to_json(value)).collect();
    }
    // Formatting an integer and parsing it as JSON keeps it exact, whatever its width and sign.
    (0..len).map(|index| tensor.format(index).parse().unwrap_or_default()).collect()
}

/// JSON has no NaN or infinity, so those become texts.
fn float_to_json(value: f64) -> Value {
    if value.is_finite() { value.into() } else { value.to_string().into() }
}
