//! Splitting an object header, of version 1 or 2, into its messages.
//!
//! A message is parsed only when it is needed. So an attribute that cannot be read does not hide its dataset's values.

use std::collections::{HashSet, VecDeque};

use hdf5_reader::io::Cursor;

use super::address_space::{AddressSpace, CHECKSUM_BYTES, take_signature, without_checksum};
use super::fault::{Fault, Parsed};

/// The most that all the blocks of one header may hold.
const MAX_HEADER_BYTES: u64 = 64 << 20;

/// What precedes the first message has this size in version 1, and at most this size in version 2.
const VERSION_1_PREFIX_BYTES: u64 = 16;
const MAX_PREFIX_BYTES: u64 = 34;

// The flags of a version 2 header. The lowest two give the width of the first block's size, as a power of two.
const SIZE_WIDTH_BITS: u8 = 0b11;
const HAS_CREATION_ORDER: u8 = 1 << 2;
const HAS_ATTRIBUTE_LIMITS: u8 = 1 << 4;
const HAS_TIMES: u8 = 1 << 5;

// The flags of a message.
pub(super) const IS_SHARED: u8 = 1 << 1;
const MUST_BE_UNDERSTOOD: u8 = 1 << 7;

/// The number that the specification gives to a type of message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct MessageType(pub(super) u16);

impl MessageType {
    const NIL: Self = Self(0x00);
    pub(super) const DATASPACE: Self = Self(0x01);
    pub(super) const LINK_INFO: Self = Self(0x02);
    pub(super) const DATATYPE: Self = Self(0x03);
    pub(super) const OLD_FILL_VALUE: Self = Self(0x04);
    pub(super) const FILL_VALUE: Self = Self(0x05);
    pub(super) const LINK: Self = Self(0x06);
    pub(super) const EXTERNAL_FILES: Self = Self(0x07);
    pub(super) const LAYOUT: Self = Self(0x08);
    pub(super) const FILTERS: Self = Self(0x0b);
    pub(super) const ATTRIBUTE: Self = Self(0x0c);
    pub(super) const SHARED_TABLE: Self = Self(0x0f);
    const CONTINUATION: Self = Self(0x10);
    pub(super) const SYMBOL_TABLE: Self = Self(0x11);
    pub(super) const DRIVER: Self = Self(0x14);
    pub(super) const ATTRIBUTE_INFO: Self = Self(0x15);
    pub(super) const CACHE_IMAGE: Self = Self(0x18);
    const LAST_KNOWN: Self = Self::CACHE_IMAGE;
}

pub(super) struct HeaderMessage {
    pub(super) message_type: MessageType,
    /// Whether `body` only says where the message is. See [`super::shared`].
    pub(super) is_shared: bool,
    pub(super) body: Vec<u8>,
}

/// The messages that describe a group, a dataset or a named type.
#[derive(Default)]
pub(super) struct Header {
    messages: Vec<HeaderMessage>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    One,
    Two { has_creation_order: bool },
}

/// One of the stretches of the file over which a header is spread.
struct Block {
    address: u64,
    size_bytes: u64,
    /// The size of the header's prefix, if this is its first block.
    prefix_bytes: Option<u64>,
}

impl Header {
    pub(super) fn read(space: &AddressSpace, address: u64) -> Parsed<Self> {
        let (version, first_block) = read_prefix(space, address)?;
        let mut header = Self::default();
        let mut blocks = VecDeque::from([first_block]);
        let mut visited = HashSet::new();
        let mut total_bytes = 0u64;
        while let Some(block) = blocks.pop_front() {
            if !visited.insert(block.address) {
                return Err(Fault::malformed("an object header continues in a circle"));
            }
            total_bytes = total_bytes.saturating_add(block.size_bytes);
            if total_bytes > MAX_HEADER_BYTES {
                return Err(Fault::refused(format!("its header has over {MAX_HEADER_BYTES} bytes")));
            }
            for message in read_block(space, &block, version)? {
                if message.message_type == MessageType::CONTINUATION {
                    let cursor = &mut Cursor::new(&message.body);
                    let address = space.take_address(cursor)?;
                    blocks.push_back(Block { address, size_bytes: space.take_length(cursor)?, prefix_bytes: None });
                } else {
                    header.messages.push(message);
                }
            }
        }
        Ok(header)
    }

    pub(super) fn all(&self, message_type: MessageType) -> impl Iterator<Item = &HeaderMessage> {
        self.messages.iter().filter(move |message| message.message_type == message_type)
    }

    pub(super) fn first(&self, message_type: MessageType) -> Option<&HeaderMessage> {
        self.all(message_type).next()
    }

    pub(super) fn has(&self, message_type: MessageType) -> bool {
        self.first(message_type).is_some()
    }

    pub(super) fn is_group(&self) -> bool {
        self.has(MessageType::SYMBOL_TABLE) || self.has(MessageType::LINK_INFO)
    }

    pub(super) fn is_dataset(&self) -> bool {
        self.has(MessageType::DATASPACE)
    }
}

fn read_prefix(space: &AddressSpace, address: u64) -> Parsed<(Version, Block)> {
    let prefix = space.read_up_to(address, MAX_PREFIX_BYTES)?;
    let cursor = &mut Cursor::new(prefix.as_ref());
    if cursor.peek_bytes(1)? == [1] {
        // The version is followed by a reserved byte, the number of messages and the number of links to the object.
        cursor.skip(8)?;
        let size_bytes = VERSION_1_PREFIX_BYTES + u64::from(cursor.read_u32_le()?);
        return Ok((Version::One, Block { address, size_bytes, prefix_bytes: Some(VERSION_1_PREFIX_BYTES) }));
    }

    take_signature(cursor, "OHDR")?;
    let version = cursor.read_u8()?;
    if version != 2 {
        return Err(Fault::unknown_version("header", version));
    }
    let flags = cursor.read_u8()?;
    if flags & HAS_TIMES != 0 {
        cursor.skip(4 * size_of::<u32>())?;
    }
    if flags & HAS_ATTRIBUTE_LIMITS != 0 {
        cursor.skip(2 * size_of::<u16>())?;
    }
    let messages_bytes = cursor.read_uvar(1 << (flags & SIZE_WIDTH_BITS))?;
    let size_bytes = messages_bytes.saturating_add(cursor.position() + CHECKSUM_BYTES as u64);
    let version = Version::Two { has_creation_order: flags & HAS_CREATION_ORDER != 0 };
    Ok((version, Block { address, size_bytes, prefix_bytes: Some(cursor.position()) }))
}

/// The messages of one block, without those that only fill a gap.
fn read_block(space: &AddressSpace, block: &Block, version: Version) -> Parsed<Vec<HeaderMessage>> {
    let bytes = space.read(block.address, block.size_bytes)?;
    let cursor = &mut Cursor::new(match version {
        Version::One => bytes.as_ref(),
        Version::Two { .. } => without_checksum(bytes.as_ref(), "an object header")?,
    });
    match block.prefix_bytes {
        Some(prefix_bytes) => cursor.skip(prefix_bytes as usize)?,
        None if version == Version::One => {}
        None => take_signature(cursor, "OCHK")?,
    }

    // Each message starts with its type, its size, its flags, and some bytes that are not needed.
    let type_bytes = if version == Version::One { 2 } else { 1 };
    let unneeded_bytes = match version {
        Version::One => 3,
        Version::Two { has_creation_order: true } => 2,
        Version::Two { has_creation_order: false } => 0,
    };
    let envelope_bytes = type_bytes + size_of::<u16>() + size_of::<u8>() + unneeded_bytes;
    let mut messages = Vec::new();
    while cursor.remaining() >= envelope_bytes as u64 {
        let message_type = MessageType(cursor.read_uvar(type_bytes)? as u16);
        let size_bytes = cursor.read_u16_le()?;
        let flags = cursor.read_u8()?;
        cursor.skip(unneeded_bytes)?;
        let body = cursor.read_bytes(size_bytes.into())?;
        if message_type.0 > MessageType::LAST_KNOWN.0 && flags & MUST_BE_UNDERSTOOD != 0 {
            return Err(Fault::refused(format!("its header has a message of the unknown type {}", message_type.0)));
        }
        if message_type != MessageType::NIL {
            messages.push(HeaderMessage { message_type, is_shared: flags & IS_SHARED != 0, body: body.to_vec() });
        }
    }
    Ok(messages)
}
