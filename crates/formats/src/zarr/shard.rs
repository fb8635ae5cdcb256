//! The index at the end of a shard, which says where each of its chunks lies.

use std::ops::Range;

use super::codec::{CHECKSUM_BYTES, checked, with_checksum};

const ABSENT: [u64; 2] = [u64::MAX; 2];

/// An offset and a size for each chunk, in row-major order.
pub struct ShardIndex {
    entries: Vec<[u64; 2]>,
}

impl ShardIndex {
    pub fn empty(chunks: usize) -> Self {
        Self { entries: vec![ABSENT; chunks] }
    }

    pub(super) fn size_bytes(chunks: usize) -> u64 {
        (chunks * size_of_val(&ABSENT) + CHECKSUM_BYTES) as u64
    }

    pub fn set(&mut self, chunk: usize, range: Range<u64>) {
        self.entries[chunk] = [range.start, range.end - range.start];
    }

    pub(super) fn get(&self, chunk: usize) -> Option<Range<u64>> {
        let entry @ [offset, size] = self.entries[chunk];
        (entry != ABSENT).then(|| offset..offset + size)
    }

    pub fn encode(&self) -> Vec<u8> {
        with_checksum(self.entries.as_flattened().iter().flat_map(|number| number.to_le_bytes()).collect())
    }

    /// `data_bytes` is the size of the shard less its index.
    pub(super) fn decode(bytes: &[u8], data_bytes: u64) -> Result<Self, &'static str> {
        let pairs = checked(bytes)?.as_chunks::<8>().0.as_chunks::<2>().0;
        let entries: Vec<[u64; 2]> = pairs.iter().map(|pair| pair.map(u64::from_le_bytes)).collect();
        let fits =
            |&entry: &[u64; 2]| entry == ABSENT || entry[0].checked_add(entry[1]).is_some_and(|end| end <= data_bytes);
        if entries.iter().all(fits) { Ok(Self { entries }) } else { Err("points outside the shard") }
    }
}
