//! The index of a Zarr shard, which says where in the shard's file each of its chunks lies.

use std::ops::Range;

use super::checksum::{CHECKSUM_BYTES, strip_checksum, with_checksum};

/// An entry is two little-endian 64-bit numbers.
pub(super) const ENTRY_BYTES: usize = 16;

/// This is far above what any writer chooses, and low enough that damaged metadata cannot ask for all the memory.
pub(super) const MAX_CHUNKS_PER_SHARD: u64 = 1 << 22;

pub(super) const POINTS_OUTSIDE: &str = "points outside the shard";

/// Where one chunk lies in its shard.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct IndexEntry {
    pub(super) offset: u64,
    pub(super) size_bytes: u64,
}

impl IndexEntry {
    /// The entry of a chunk that was never written.
    pub(super) const ABSENT: Self = Self { offset: u64::MAX, size_bytes: u64::MAX };

    /// The entries that lie end to end in `bytes`.
    pub(super) fn parse_all(bytes: &[u8]) -> Vec<Self> {
        let (numbers, _) = bytes.as_chunks::<8>();
        let (pairs, _) = numbers.as_chunks::<2>();
        let entry = |&[offset, size]: &[[u8; 8]; 2]| Self {
            offset: u64::from_le_bytes(offset),
            size_bytes: u64::from_le_bytes(size),
        };
        pairs.iter().map(entry).collect()
    }

    /// Whether the chunk ends within the first `limit_bytes` of its shard.
    pub(super) fn ends_within(self, limit_bytes: u64) -> bool {
        self.offset.checked_add(self.size_bytes).is_some_and(|end| end <= limit_bytes)
    }

    pub(super) fn range(self) -> Range<u64> {
        self.offset..self.offset + self.size_bytes
    }
}

/// The number of a chunk's entry in its shard's index. `chunk` is the chunk's index within the whole array, and
/// `chunks_per_shard` gives the number of chunks along each axis of a shard.
pub(super) fn entry_number(chunk: &[u64], chunks_per_shard: impl IntoIterator<Item = u64>) -> usize {
    chunk.iter().zip(chunks_per_shard).fold(0, |number, (index, count)| number * count + index % count) as usize
}

/// The index at the end of a store's shard. It has an entry for each chunk, in row-major order.
pub struct ShardIndex {
    entries: Vec<IndexEntry>,
}

impl ShardIndex {
    /// The index of a shard that has room for `chunk_count` chunks and holds none.
    pub fn empty(chunk_count: usize) -> Self {
        Self { entries: vec![IndexEntry::ABSENT; chunk_count] }
    }

    /// The size of an encoded index.
    pub(super) fn size_bytes(chunk_count: usize) -> u64 {
        (chunk_count * ENTRY_BYTES + CHECKSUM_BYTES) as u64
    }

    /// Notes that the chunk with this number in the shard lies at `range` of the shard's file.
    pub fn set(&mut self, chunk_number: usize, range: Range<u64>) {
        self.entries[chunk_number] = IndexEntry { offset: range.start, size_bytes: range.end - range.start };
    }

    pub(super) fn get(&self, chunk_number: usize) -> Option<Range<u64>> {
        let entry = self.entries[chunk_number];
        if entry == IndexEntry::ABSENT { None } else { Some(entry.range()) }
    }

    /// The index as it is written, with its checksum.
    pub fn encode(&self) -> Vec<u8> {
        let numbers = self.entries.iter().flat_map(|entry| [entry.offset, entry.size_bytes]);
        with_checksum(numbers.flat_map(u64::to_le_bytes).collect())
    }

    /// Verifies and parses an index that follows `data_bytes` of chunks. The error finishes the sentence "the index …".
    pub(super) fn decode(bytes: &[u8], data_bytes: u64) -> Result<Self, &'static str> {
        let entries = IndexEntry::parse_all(strip_checksum(bytes)?);
        if !entries.iter().all(|&entry| entry == IndexEntry::ABSENT || entry.ends_within(data_bytes)) {
            return Err(POINTS_OUTSIDE);
        }
        Ok(Self { entries })
    }
}
