//! What the header of a dataset says of its shape, its type, its layout and its fill value.

use hdf5_reader::io::Cursor;

use super::address_space::take_bytes;
use super::dataspace::Dataspace;
use super::datatype::Datatype;
use super::fault::{Fault, Parsed};
use super::file::ReaderFile;
use super::header::{Header, MessageType};
use super::layout::Layout;
use super::{datatype_message, paths};

/// The time of filling which says that the fill value is never used. h5py then reads zeros.
const NEVER: u8 = 1;

// The flags of a version 3 fill value message.
const FILL_TIME_SHIFT: u8 = 2;
const FILL_TIME_BITS: u8 = 0b11;
const HAS_FILL_VALUE: u8 = 1 << 5;

pub(super) struct Dataset {
    pub(super) header: Header,
    pub(super) dataspace: Dataspace,
    pub(super) datatype: Datatype,
}

impl Dataset {
    pub(super) fn open(file: &ReaderFile, path: &str) -> Parsed<Self> {
        let header = Header::read(&file.space, paths::address_at(file, path)?)?;
        if header.is_group() {
            return Err(Fault::Absent("it is a group, not a dataset"));
        }
        let Some(dataspace) = file.message(&header, MessageType::DATASPACE)? else {
            return Err(Fault::Absent("it is a named type, not a dataset"));
        };
        let dataspace = Dataspace::parse(&file.space, &dataspace)?;
        let Some(datatype) = file.message(&header, MessageType::DATATYPE)? else {
            return Err(Fault::malformed("it has no type"));
        };
        let datatype = datatype_message::parse(&file.space, &datatype)?;
        Ok(Self { header, dataspace, datatype })
    }

    pub(super) fn layout(&self, file: &ReaderFile) -> Parsed<Layout<'_>> {
        let message = self.header.first(MessageType::LAYOUT).ok_or_else(|| Fault::malformed("it has no layout"))?;
        Layout::parse(&file.space, &message.body)
    }

    /// The stored bytes of an element that was never written, or `None` if they are all zero.
    pub(super) fn fill_value(&self, file: &ReaderFile) -> Parsed<Option<Vec<u8>>> {
        // A file may have both messages, for the sake of old readers. The newer one counts.
        let value = if let Some(message) = file.message(&self.header, MessageType::FILL_VALUE)? {
            parse_fill_value(&message)?
        } else if let Some(message) = file.message(&self.header, MessageType::OLD_FILL_VALUE)? {
            take_fill_bytes(&mut Cursor::new(&message))?
        } else {
            None
        };
        if value.as_ref().is_some_and(|value| value.len() != self.datatype.size_bytes) {
            return Err(Fault::malformed("its fill value differs in size from its elements"));
        }
        Ok(value)
    }
}

/// Parses a fill value message of version 1, 2 or 3.
fn parse_fill_value(message: &[u8]) -> Parsed<Option<Vec<u8>>> {
    let cursor = &mut Cursor::new(message);
    let is_used = match cursor.read_u8()? {
        1 | 2 => {
            // This says when space is allocated.
            cursor.skip(1)?;
            let fill_time = cursor.read_u8()?;
            let has_value = cursor.read_u8()? != 0;
            has_value && fill_time != NEVER
        }
        3 => {
            let flags = cursor.read_u8()?;
            flags & HAS_FILL_VALUE != 0 && (flags >> FILL_TIME_SHIFT) & FILL_TIME_BITS != NEVER
        }
        version => return Err(Fault::unknown_version("fill value message", version)),
    };
    if is_used { take_fill_bytes(cursor) } else { Ok(None) }
}

/// Takes a size and that many bytes. A size of zero or less means that there is no value.
fn take_fill_bytes(cursor: &mut Cursor) -> Parsed<Option<Vec<u8>>> {
    match u64::try_from(cursor.read_i32_le()?) {
        Ok(size_bytes @ 1..) => Ok(Some(take_bytes(cursor, size_bytes)?.to_vec())),
        _ => Ok(None),
    }
}
