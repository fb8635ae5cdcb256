//! Dense storage, where the links or the attributes of an object go when they are too many for its header. It is a
//! fractal heap of messages, and a B-tree that indexes them by name.

use hdf5_reader::btree_v2::{BTreeV2Header, BTreeV2Record, collect_btree_v2_records_storage};

use super::address_space::AddressSpace;
use super::fault::Parsed;
use super::fractal_heap::MessageHeap;

pub(super) struct DenseStorage<'a> {
    space: &'a AddressSpace,
    heap: MessageHeap<'a>,
    index: BTreeV2Header,
}

impl<'a> DenseStorage<'a> {
    pub(super) fn open(space: &'a AddressSpace, heap_address: u64, index_address: u64) -> Parsed<Self> {
        let heap = MessageHeap::open(space, heap_address)?;
        let index = BTreeV2Header::parse_at_storage(space, index_address, space.offset_size, space.length_size)?;
        Ok(Self { space, heap, index })
    }

    /// The index's record of each message.
    pub(super) fn records(&self) -> Parsed<Vec<BTreeV2Record>> {
        let space = self.space;
        Ok(collect_btree_v2_records_storage(space, &self.index, space.offset_size, space.length_size, None, &[], None)?)
    }

    pub(super) fn message(&mut self, heap_id: &[u8]) -> Parsed<Vec<u8>> {
        self.heap.message(heap_id)
    }
}
