//! Reading elements of varying length. HDF5 keeps each such element in a global heap, and the dataset holds only a
//! reference to it.

use std::sync::{Arc, Mutex};

use hdf5_reader::Hdf5File;
use hdf5_reader::error::{Error as LibraryError, Result as LibraryResult};
use hdf5_reader::global_heap::GlobalHeapCollection;
use hdf5_reader::io::Cursor;

use crate::lock::lock;

/// The heap that was read last. The library's own cache keeps every heap, which for a list of images is the whole file.
#[derive(Default)]
pub(super) struct HeapCache {
    last: Mutex<Option<CachedHeap>>,
}

struct CachedHeap {
    address: u64,
    heap: Arc<GlobalHeapCollection>,
}

impl HeapCache {
    /// Reads the variable-length list that `reference` points to, whose items have `item_bytes` each. A reference is
    /// the number of items, the heap's address, and the index of an object in that heap.
    pub(super) fn read_list(&self, file: &Hdf5File, reference: &[u8], item_bytes: usize) -> LibraryResult<Vec<u8>> {
        let mut cursor = Cursor::new(reference);
        let len = cursor.read_u32_le()? as usize;
        let heap_address = cursor.read_offset(file.superblock().offset_size)?;
        // A reference stores the index in 32 bits, but a heap numbers its objects with only 16.
        let object_index = cursor.read_u32_le()? as u16;
        if len == 0 {
            return Ok(Vec::new());
        }
        let heap = self.heap_at(file, heap_address)?;
        match heap.get_object(object_index).and_then(|object| object.data.get(..len.saturating_mul(item_bytes))) {
            Some(bytes) => Ok(bytes.to_vec()),
            None => Err(LibraryError::InvalidData("an element is missing from its heap".into())),
        }
    }

    fn heap_at(&self, file: &Hdf5File, address: u64) -> LibraryResult<Arc<GlobalHeapCollection>> {
        if let Some(last) = &*lock(&self.last)
            && last.address == address
        {
            return Ok(last.heap.clone());
        }
        let superblock = file.superblock();
        let heap = GlobalHeapCollection::parse_at_storage(
            file.storage(),
            address,
            superblock.offset_size,
            superblock.length_size,
        )?;
        let heap = Arc::new(heap);
        *lock(&self.last) = Some(CachedHeap { address, heap: heap.clone() });
        Ok(heap)
    }
}
