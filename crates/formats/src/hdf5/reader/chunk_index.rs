//! Listing the chunks of a dataset from its index, whichever of HDF5's six kinds that is.

use hdf5_reader::Storage;
use hdf5_reader::btree_v1::{BTreeV1Key, collect_btree_v1_leaves_storage};
use hdf5_reader::chunk_index::{
    ChunkEntry, collect_implicit_chunk_entries, collect_v2_chunk_entries_storage, single_chunk_entry,
};
use hdf5_reader::messages::dataspace::UNLIMITED;

use super::address_space::AddressSpace;
use super::chunk_array::{self, Entry};
use super::dataset::Dataset;
use super::fault::{Fault, Parsed};
use super::layout::ChunkIndex;

/// The chunks that the `index` at `address` lists. `chunk_shape` has the dataset's rank, which is at
/// least one, and no length of zero.
pub(super) fn entries(
    space: &AddressSpace,
    dataset: &Dataset,
    chunk_shape: &[u32],
    index: ChunkIndex,
    address: u64,
) -> Parsed<Vec<ChunkEntry>> {
    let offset_size = space.offset_size;
    let length_size = space.length_size;
    let rank = chunk_shape.len();
    let max_shape = &dataset.dataspace.max_shape;
    Ok(match index {
        ChunkIndex::BTreeV1 => in_btree_v1(space, address, chunk_shape)?,
        ChunkIndex::SingleChunk { size_bytes, filter_mask } => {
            vec![single_chunk_entry(address, size_bytes, filter_mask, rank)]
        }
        ChunkIndex::Implicit => {
            let element_bytes = dataset.datatype.size_bytes;
            collect_implicit_chunk_entries(address, max_shape, chunk_shape, element_bytes, None, space.len())?
        }
        ChunkIndex::FixedArray => {
            Numbering { max_shape, chunk_shape, slowest_axis: 0 }.place(chunk_array::read_fixed(space, address)?)
        }
        ChunkIndex::ExtensibleArray => {
            let Some(slowest_axis) = max_shape.iter().position(|&len| len == UNLIMITED) else {
                return Err(Fault::malformed("its index of chunks needs an unlimited axis"));
            };
            Numbering { max_shape, chunk_shape, slowest_axis }.place(chunk_array::read_extensible(space, address)?)
        }
        ChunkIndex::BTreeV2 => {
            collect_v2_chunk_entries_storage(space, address, offset_size, length_size, rank as u32, chunk_shape, None)?
        }
    })
}

/// How an array numbers the chunks: in row-major order over the grid that the dataset could grow to fill, but with one
/// axis moved to the front.
struct Numbering<'a> {
    max_shape: &'a [u64],
    chunk_shape: &'a [u32],
    slowest_axis: usize,
}

impl Numbering<'_> {
    fn place(&self, entries: Vec<Entry>) -> Vec<ChunkEntry> {
        let place = |Entry { number, address, size_bytes, filter_mask }| ChunkEntry {
            address,
            size: size_bytes,
            filter_mask,
            offsets: self.start_of(number),
        };
        entries.into_iter().map(place).collect()
    }

    /// The index of the first element of a chunk.
    fn start_of(&self, mut number: u64) -> Vec<u64> {
        let mut start = vec![0; self.chunk_shape.len()];
        for axis in (0..start.len()).rev().filter(|&axis| axis != self.slowest_axis) {
            let chunk_len = u64::from(self.chunk_shape[axis]);
            let count = self.max_shape[axis].div_ceil(chunk_len).max(1);
            start[axis] = number % count * chunk_len;
            number /= count;
        }
        start[self.slowest_axis] = number.saturating_mul(self.chunk_shape[self.slowest_axis].into());
        start
    }
}

fn in_btree_v1(space: &AddressSpace, address: u64, chunk_shape: &[u32]) -> Parsed<Vec<ChunkEntry>> {
    let rank = chunk_shape.len();
    let leaves = collect_btree_v1_leaves_storage(
        space,
        address,
        space.offset_size,
        space.length_size,
        Some(rank as u32),
        chunk_shape,
        None,
    )?;
    let mut entries = Vec::with_capacity(leaves.len());
    for (key, chunk_address) in leaves {
        let BTreeV1Key::RawData { chunk_size, filter_mask, mut offsets } = key else {
            return Err(Fault::malformed("its index of chunks is that of a group"));
        };
        // A key has one more offset, for the axis of an element's bytes.
        offsets.truncate(rank);
        entries.push(ChunkEntry { address: chunk_address, size: chunk_size.into(), filter_mask, offsets });
    }
    Ok(entries)
}
