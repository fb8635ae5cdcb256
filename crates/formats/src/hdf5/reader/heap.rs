//! Reading elements of varying length. HDF5 keeps each such element in a global heap, and the dataset holds only a
//! reference to it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hdf5_reader::io::Cursor;

use super::address_space::{AddressSpace, take_bytes, take_signature};
use super::fault::{Fault, Parsed};
use crate::lock::lock;

/// A heap and each of its objects start with eight bytes and then a size. With padding, that always takes this much.
const PREFIX_BYTES: u64 = 16;
const SIZE_OFFSET: u64 = 8;
const OBJECT_ALIGNMENT: u64 = 8;

/// The index of the object that stands for the unused rest of a heap.
const FREE_SPACE: u16 = 0;

/// Only the heap that was read last is kept, because the heaps of a list of images are the whole file.
#[derive(Default)]
pub(super) struct HeapCache {
    last: Mutex<Option<Arc<Heap>>>,
}

struct Heap {
    address: u64,
    objects: HashMap<u32, Vec<u8>>,
}

impl HeapCache {
    /// Reads the variable-length list that `reference` points to, whose items have `item_bytes` each. A reference is
    /// the number of items, the heap's address, and the index of an object in that heap.
    pub(super) fn read_list(&self, space: &AddressSpace, reference: &[u8], item_bytes: usize) -> Parsed<Vec<u8>> {
        let cursor = &mut Cursor::new(reference);
        let len = cursor.read_u32_le()? as usize;
        let heap_address = cursor.read_offset(space.offset_size)?;
        let object_index = cursor.read_u32_le()?;
        if len == 0 || heap_address == 0 {
            return Ok(Vec::new());
        }
        let heap = self.heap_at(space, heap_address)?;
        match heap.objects.get(&object_index).and_then(|object| object.get(..len.saturating_mul(item_bytes))) {
            Some(bytes) => Ok(bytes.to_vec()),
            None => Err(Fault::malformed("an element is missing from its heap")),
        }
    }

    fn heap_at(&self, space: &AddressSpace, address: u64) -> Parsed<Arc<Heap>> {
        if let Some(last) = &*lock(&self.last)
            && last.address == address
        {
            return Ok(last.clone());
        }
        let heap = Arc::new(Heap::read(space, address)?);
        *lock(&self.last) = Some(heap.clone());
        Ok(heap)
    }
}

impl Heap {
    fn read(space: &AddressSpace, address: u64) -> Parsed<Self> {
        let prefix = space.read(address, PREFIX_BYTES)?;
        take_signature(&mut Cursor::new(prefix.as_ref()), "GCOL")?;
        let bytes = space.read(address, size_in(space, prefix.as_ref())?)?;
        let cursor = &mut Cursor::new(bytes.as_ref());
        take_bytes(cursor, PREFIX_BYTES)?;

        let mut objects = HashMap::new();
        while cursor.remaining() >= PREFIX_BYTES {
            let prefix = take_bytes(cursor, PREFIX_BYTES)?;
            let index = Cursor::new(prefix).read_u16_le()?;
            if index == FREE_SPACE {
                break;
            }
            objects.insert(index.into(), take_bytes(cursor, size_in(space, prefix)?)?.to_vec());
            cursor.set_position(cursor.position().next_multiple_of(OBJECT_ALIGNMENT));
        }
        Ok(Self { address, objects })
    }
}

/// The size that the `prefix` of a heap or of an object states.
fn size_in(space: &AddressSpace, prefix: &[u8]) -> Parsed<u64> {
    space.take_length(&mut Cursor::new(prefix).at_offset(SIZE_OFFSET)?)
}
