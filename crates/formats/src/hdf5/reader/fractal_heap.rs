//! Reading the messages in a fractal heap, whose space is a table of blocks that double in size from row to row. The
//! blocks of the first rows hold messages, and each of the later ones is a smaller table of the same kind.
//!
//! The library finds messages only in the first table, which holds some ten thousand links. So the inner tables are
//! entered here, and the library is shown the one that has the message as if it were the whole heap.

use hdf5_reader::fractal_heap::{FractalHeap, FractalHeapDirectBlockCache};
use hdf5_reader::io::Cursor;

use super::address_space::AddressSpace;
use super::fault::{Fault, Parsed};

/// The high four bits of an id's first byte are zero if an offset into the heap's space follows. Other ids are those of
/// very small or very large messages, which lie elsewhere.
const ID_KIND_BITS: u8 = 0xf0;

/// A table starts with a signature and a version, and then has the heap's address and its own offset.
const TABLE_PREFIX_BYTES: u64 = 5;

pub(super) struct MessageHeap<'a> {
    space: &'a AddressSpace,
    heap: FractalHeap,
    cached_blocks: FractalHeapDirectBlockCache,
}

impl<'a> MessageHeap<'a> {
    pub(super) fn open(space: &'a AddressSpace, address: u64) -> Parsed<Self> {
        let heap = FractalHeap::parse_at_storage(space, address, space.offset_size, space.length_size)?;
        let sizes = [heap.table_width.into(), heap.starting_block_size, heap.max_direct_block_size];
        if !sizes.iter().all(|size| size.is_power_of_two() && *size <= u32::MAX.into())
            || heap.starting_block_size > heap.max_direct_block_size
        {
            return Err(Fault::malformed("a heap has blocks of impossible sizes"));
        }
        Ok(Self { space, heap, cached_blocks: FractalHeapDirectBlockCache::default() })
    }

    pub(super) fn message(&mut self, id: &[u8]) -> Parsed<Vec<u8>> {
        let space = self.space;
        let mut heap = self.heap.clone();
        let mut id = id.to_vec();
        let cursor = &mut Cursor::new(&id);
        if cursor.read_u8()? & ID_KIND_BITS == 0 {
            let offset_bytes = usize::from(heap.max_heap_size.div_ceil(8));
            let mut offset = cursor.read_uvar(offset_bytes)?;
            // Each row starts at the offset that is its own size, except for the first.
            let first_inner_row_offset = 2 * u64::from(heap.table_width) * heap.max_direct_block_size;
            while offset >= first_inner_row_offset {
                offset = enter_inner_table(space, &mut heap, offset)?;
            }
            id[1..][..offset_bytes].copy_from_slice(&offset.to_le_bytes()[..offset_bytes]);
        }
        let cache = &mut self.cached_blocks;
        Ok(heap.get_object_storage_cached(&id, space, space.offset_size, space.length_size, cache)?)
    }
}

/// Makes the inner table that holds `offset` the root of `heap`, and returns the offset within that table.
fn enter_inner_table(space: &AddressSpace, heap: &mut FractalHeap, offset: u64) -> Parsed<u64> {
    let width = u64::from(heap.table_width);
    let row_count_for = |size_bytes: u64| (size_bytes / (width * heap.starting_block_size)).max(1).ilog2() + 1;
    let row_offset = 1 << offset.ilog2();
    let block_bytes = row_offset / width;
    // The rows before this one span as much as its offset.
    let row = row_count_for(row_offset);
    let column = (offset - row_offset) / block_bytes;
    if row >= heap.current_rows_in_root_indirect.into() {
        return Err(Fault::malformed("a message lies outside its heap"));
    }

    let address_bytes = u64::from(space.offset_size);
    // If the heap has filters, the entry of a block of messages also has its size and its filter mask.
    let filtering_bytes = if heap.io_filters_len == 0 { 0 } else { u64::from(space.length_size) + 4 };
    let direct_row_count = row_count_for(2 * width * heap.max_direct_block_size);
    let entry_offset = TABLE_PREFIX_BYTES
        + address_bytes
        + u64::from(heap.max_heap_size.div_ceil(8))
        + (u64::from(row) * width + column) * address_bytes
        + u64::from(direct_row_count) * width * filtering_bytes;
    let inner_row_count = row_count_for(block_bytes);
    let entry = space.read(heap.root_block_address.saturating_add(entry_offset), address_bytes)?;
    heap.root_block_address = space.take_address(&mut Cursor::new(&entry))?;
    heap.current_rows_in_root_indirect = inner_row_count as u16;
    Ok(offset % block_bytes)
}
