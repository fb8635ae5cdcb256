//! Writing an array's chunks into shard files, and choosing the codec that compresses them.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use patchlens_formats::zarr::{ArraySpec, Codec, Manifest, ShardIndex};
use rayon::prelude::*;

use crate::disk;
use crate::error::{Error, Result};

/// A codec that a trial may pick.
struct Candidate {
    codec: Codec,
    /// Decoding is slower than reading, so the codec must shrink an array this many times to be worth it.
    min_ratio: f64,
}

/// The candidates, the fastest first.
const CANDIDATES: [Candidate; 2] =
    [Candidate { codec: Codec::Lz4, min_ratio: 2.0 }, Candidate { codec: Codec::Zstd, min_ratio: 2.5 }];

/// A trial compresses at most this many chunks.
const TRIAL_CHUNKS: usize = 8;

/// After appending at least this much, start flushing the file in the background.
const EARLY_FLUSH_BYTES: usize = 1 << 20;

const WRITE_BUFFER_BYTES: usize = 64 << 10;

/// Up to `max_count` of the items, at even steps from the first.
pub(crate) fn evenly_spaced<T>(items: &[T], max_count: usize) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(max_count).max(1))
}

/// Tries the codecs on some of the chunks, and picks the fastest that shrinks them enough.
///
/// An empty list of chunks suggests a sparse array, and gets the fastest codec.
pub(crate) fn choose_codec(chunks: &[&[u8]], element_bytes: usize) -> Codec {
    let chunks: Vec<_> = evenly_spaced(chunks, TRIAL_CHUNKS).collect();
    let uncompressed_bytes: usize = chunks.iter().map(|bytes| bytes.len()).sum();
    for Candidate { codec, min_ratio } in CANDIDATES {
        let encoded_bytes: usize =
            chunks.par_iter().map(|bytes| codec.encode(bytes.to_vec(), element_bytes).len()).sum();
        if uncompressed_bytes as f64 >= min_ratio * encoded_bytes as f64 {
            return codec;
        }
    }
    Codec::None
}

/// A compressed chunk that is ready to be appended to its shard.
pub(crate) struct EncodedChunk<'a> {
    /// The chunk's position in the array's grid of chunks.
    pub(crate) index: Vec<u64>,
    pub(crate) bytes: &'a [u8],
}

/// Writes the shards of one array. Chunks are appended as they come, so memory does not depend on a shard's size.
pub(crate) struct ShardWriter {
    folder: PathBuf,
    pub(crate) spec: ArraySpec,
    /// The shards that have been begun, by their file names.
    shards: BTreeMap<String, UnfinishedShard>,
}

/// A shard file that has some of its chunks, and does not yet end with its index.
struct UnfinishedShard {
    index: ShardIndex,
    size_bytes: u64,
}

impl ShardWriter {
    pub(crate) fn new(folder: &Path, spec: ArraySpec) -> Self {
        Self { folder: folder.to_owned(), spec, shards: BTreeMap::new() }
    }

    /// Appends each chunk to its shard, opening each file once.
    pub(crate) fn append<'a>(&mut self, chunks: impl Iterator<Item = EncodedChunk<'a>>) -> Result<()> {
        let mut chunks_by_shard: BTreeMap<String, Vec<&[u8]>> = BTreeMap::new();
        for chunk in chunks {
            let key = ArraySpec::shard_key(&self.spec.shard_of(&chunk.index));
            if !self.shards.contains_key(&key) {
                // A pack that was stopped may have left the start of this shard.
                disk::remove(&self.folder.join(&key))?;
            }
            let empty = || UnfinishedShard { index: ShardIndex::empty(self.spec.chunks_per_shard()), size_bytes: 0 };
            let shard = self.shards.entry(key.clone()).or_insert_with(empty);
            let start = shard.size_bytes;
            shard.size_bytes += chunk.bytes.len() as u64;
            shard.index.set(self.spec.number_in_shard(&chunk.index), start..shard.size_bytes);
            chunks_by_shard.entry(key).or_default().push(chunk.bytes);
        }
        for (key, chunks) in chunks_by_shard {
            append_to_file(&self.folder.join(key), &chunks)?;
        }
        Ok(())
    }

    /// Ends each shard with its index, and returns the names and sizes of the files.
    pub(crate) fn finish(self) -> Result<Manifest> {
        let mut manifest = Manifest::new();
        for (key, shard) in self.shards {
            let index = shard.index.encode();
            append_to_file(&self.folder.join(&key), &[&index])?;
            manifest.insert(key, shard.size_bytes + index.len() as u64);
        }
        Ok(manifest)
    }
}

fn append_to_file(path: &Path, parts: &[&[u8]]) -> Result<()> {
    let append = || {
        let file = OpenOptions::new().create(true).append(true).open(path)?;
        let mut writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
        for bytes in parts {
            writer.write_all(bytes)?;
        }
        writer.flush()?;
        let appended_bytes: usize = parts.iter().map(|bytes| bytes.len()).sum();
        if appended_bytes >= EARLY_FLUSH_BYTES {
            disk::begin_flush(writer.get_ref());
        }
        Ok(())
    };
    append().map_err(Error::writing(path))
}
