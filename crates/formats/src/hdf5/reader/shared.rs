//! Following a shared message, which several objects use and which is stored once: either in the header of a named
//! type, or in one of the file's heaps of shared messages.

use hdf5_reader::io::Cursor;

use super::address_space::{AddressSpace, CHECKSUM_BYTES, take_signature, without_checksum};
use super::fault::{Fault, Parsed};
use super::fractal_heap::MessageHeap;
use super::header::{Header, MessageType};

/// The kind of a version 3 pointer that leads into a heap, and the size of the id that it holds.
const IN_HEAP: u8 = 1;
const HEAP_ID_BYTES: usize = 8;

/// An entry of the table has a version and a kind, the types of its messages, four settings, and then two addresses.
const ENTRY_START_BYTES: usize = 2;
const ENTRY_SETTINGS_BYTES: usize = 10;

/// The heaps in which a file keeps shared messages. Most files have none.
#[derive(Default)]
pub(super) struct SharedHeaps {
    heaps: Vec<SharedHeap>,
}

struct SharedHeap {
    /// Bit `n` is set if the heap holds the messages of type `n`.
    message_types: u16,
    address: u64,
}

impl SharedHeaps {
    /// Reads the table that a `message` of the superblock's extension points to.
    pub(super) fn read(space: &AddressSpace, message: &[u8]) -> Parsed<Self> {
        let cursor = &mut Cursor::new(message);
        let version = cursor.read_u8()?;
        if version != 0 {
            return Err(Fault::unknown_version("table of shared messages", version));
        }
        let address = space.take_address(cursor)?;
        let entry_count = usize::from(cursor.read_u8()?);

        let signature = "SMTB";
        let addresses_bytes = 2 * usize::from(space.offset_size);
        let entry_bytes = ENTRY_START_BYTES + size_of::<u16>() + ENTRY_SETTINGS_BYTES + addresses_bytes;
        let table = space.read(address, (signature.len() + entry_count * entry_bytes + CHECKSUM_BYTES) as u64)?;
        let cursor = &mut Cursor::new(without_checksum(table.as_ref(), "the table of shared messages")?);
        take_signature(cursor, signature)?;
        let mut heaps = Vec::new();
        for _ in 0..entry_count {
            cursor.skip(ENTRY_START_BYTES)?;
            let message_types = cursor.read_u16_le()?;
            // The first address is that of an index, which only a writer needs.
            cursor.skip(ENTRY_SETTINGS_BYTES + usize::from(space.offset_size))?;
            if let Some(address) = space.take_optional_address(cursor)? {
                heaps.push(SharedHeap { message_types, address });
            }
        }
        Ok(Self { heaps })
    }

    /// The body of the message that a `pointer` of version 1, 2 or 3 leads to.
    pub(super) fn follow(&self, space: &AddressSpace, message_type: MessageType, pointer: &[u8]) -> Parsed<Vec<u8>> {
        let cursor = &mut Cursor::new(pointer);
        let version = cursor.read_u8()?;
        let kind = cursor.read_u8()?;
        match version {
            // Six reserved bytes precede an entry of a symbol table, which starts with the offset of a name.
            1 => cursor.skip(6 + usize::from(space.length_size))?,
            3 if kind == IN_HEAP => return self.message(space, message_type, cursor.read_bytes(HEAP_ID_BYTES)?),
            2 | 3 => {}
            _ => return Err(Fault::unknown_version("shared message", version)),
        }
        match Header::read(space, space.take_address(cursor)?)?.first(message_type) {
            Some(message) if !message.is_shared => Ok(message.body.clone()),
            _ => Err(Fault::malformed("a shared message is missing from its header")),
        }
    }

    /// The body of the message that has `heap_id` in the heap for its type.
    pub(super) fn message(&self, space: &AddressSpace, message_type: MessageType, heap_id: &[u8]) -> Parsed<Vec<u8>> {
        // Both forms of the fill value go into one heap.
        let listed_type =
            if message_type == MessageType::OLD_FILL_VALUE { MessageType::FILL_VALUE } else { message_type };
        let type_bit = 1u16.checked_shl(listed_type.0.into()).unwrap_or(0);
        let Some(heap) = self.heaps.iter().find(|heap| heap.message_types & type_bit != 0) else {
            return Err(Fault::malformed("a shared message has no heap"));
        };
        MessageHeap::open(space, heap.address)?.message(heap_id)
    }
}
