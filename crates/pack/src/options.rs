//! What the user asks of a pack: where it writes, how much of the work it does, and how much memory it may take.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use patchlens_formats::zarr::Codec;
use patchlens_hint::{Hint, Message};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const DEFAULT_MEMORY_BYTES: u64 = 512_000_000;

/// A pack reads arrays in blocks, and a *wave* is the set of blocks that are processed together. A block is in memory
/// several times over while it is decoded, cut and encoded, so a wave's size is the memory limit divided by this.
const MEMORY_PER_WAVE_BYTE: u64 = 8;

/// Decoding a chunk may take this many times its decoded size.
const MEMORY_PER_DECODED_BYTE: u64 = 4;

/// The size of a wave where the user sets no limit, as in a check.
pub(crate) const DEFAULT_WAVE_BYTES: u64 = DEFAULT_MEMORY_BYTES / MEMORY_PER_WAVE_BYTE;

/// The settings of a pack.
#[derive(Clone, Default)]
pub struct Options {
    /// The path of the store.
    pub output: PathBuf,
    /// The codec for every array. Without one, each array gets the codec that a trial picks.
    pub codec: Option<Codec>,
    pub existing: Existing,
    pub share: Share,
    /// Whether what cannot be kept is recorded and skipped. Otherwise it is an error.
    pub skips_unsupported: bool,
    /// The limit on memory. Without one there is a default, which a source's large chunks may exceed.
    pub memory_bytes: Option<u64>,
    /// Whether the output is only looked at, and nothing is written.
    pub is_dry_run: bool,
}

/// What a pack does if there is already a store, or an unfinished one, at the output.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Existing {
    /// The pack stops with an error.
    #[default]
    Refuse,
    /// The pack continues the unfinished store, or adds to the finished one.
    Resume,
    /// The store is replaced once the new one is complete.
    Overwrite,
}

/// How much of the work this pack does.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Share {
    #[default]
    Whole,
    /// One of `count` parts that run as separate processes. `number` counts from 1.
    Part { number: u64, count: u64 },
    /// Putting the finished parts together.
    Merge,
}

impl Share {
    pub(crate) fn is_part(self) -> bool {
        matches!(self, Self::Part { .. })
    }

    /// Whether this pack does the work at `position`. All the work is numbered `0..total`, and each part takes an
    /// equal, contiguous range.
    pub(crate) fn includes(self, position: u64, total: u64) -> bool {
        self.includes_any(position..=position, total)
    }

    /// Whether this pack does the work at any of `positions`.
    pub(crate) fn includes_any(self, positions: RangeInclusive<u64>, total: u64) -> bool {
        let Self::Part { number, count } = self else { return true };
        let part_at = |position: u64| u128::from(position) * u128::from(count) / u128::from(total.max(1)) + 1;
        (part_at(*positions.start())..=part_at(*positions.end())).contains(&number.into())
    }
}

/// The largest piece of a source that has to be decoded at once, which decides how much memory a pack needs.
#[derive(Default)]
pub(crate) struct LargestChunk {
    /// What a message calls the chunk.
    pub(crate) name: String,
    pub(crate) size_bytes: u64,
}

impl Options {
    /// The total size of the blocks that may be processed at one time.
    pub(crate) fn wave_bytes(&self) -> u64 {
        self.memory_bytes.unwrap_or(DEFAULT_MEMORY_BYTES) / MEMORY_PER_WAVE_BYTE
    }

    /// Returns a warning if decoding `chunk` may exceed the default limit, and an error if it may exceed the user's
    /// own.
    pub(crate) fn memory_warning(&self, chunk: &LargestChunk) -> Result<Option<Message>> {
        let needed_bytes = chunk.size_bytes.saturating_mul(MEMORY_PER_DECODED_BYTE);
        if needed_bytes <= self.memory_bytes.unwrap_or(DEFAULT_MEMORY_BYTES) {
            return Ok(None);
        }
        let megabytes = needed_bytes.div_ceil(1_000_000);
        let warning =
            Message::from(format!("{} must be decoded whole, which may take {megabytes} MB of memory", chunk.name));
        if self.memory_bytes.is_some() {
            return Err(Error::Refused(warning.then("; raise ").hint(Hint::Memory)));
        }
        Ok(Some(warning))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_position_belongs_to_exactly_one_part() {
        for position in 0..10 {
            let owners = (1..=3).filter(|&number| Share::Part { number, count: 3 }.includes(position, 10));
            assert_eq!(owners.count(), 1);
        }
        assert!(Share::Part { number: 2, count: 3 }.includes_any(0..=4, 10));
        assert!(!Share::Part { number: 2, count: 3 }.includes_any(0..=3, 10));
    }

    #[test]
    fn a_large_chunk_is_an_error_only_under_the_users_own_limit() {
        let chunk = LargestChunk { name: "a chunk".into(), size_bytes: 200_000_000 };
        assert!(Options::default().memory_warning(&chunk).unwrap().is_some());

        let with_limit = |limit| Options { memory_bytes: Some(limit), ..Options::default() }.memory_warning(&chunk);
        assert_eq!(with_limit(800_000_000).unwrap(), None);
        assert_eq!(Vec::from_iter(with_limit(799_999_999).unwrap_err().message().hints()), [&Hint::Memory]);
    }
}
