//! Writing an array's chunks into shards, and choosing how they are compressed.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use patchlens_formats::zarr::{ArraySpec, Codec, Manifest, ShardIndex};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::{Error, Result};

/// Decoding is slower than reading, so a codec must shrink an array this many times to be worth it.
const WORTHWHILE: [(Codec, f64); 2] = [(Codec::Lz4, 2.0), (Codec::Zstd, 2.5)];
const TRIAL_CHUNKS: usize = 8;

/// Less than this is not worth a write to the disk of its own.
const EARLY_FLUSH_BYTES: usize = 1 << 20;

/// The fastest codec that shrinks some of the chunks enough. None at all suggests a sparse array.
pub(crate) fn trial(chunks: &[&[u8]], element_bytes: usize) -> Codec {
    let chunks: Vec<_> = chunks.iter().step_by(chunks.len().div_ceil(TRIAL_CHUNKS).max(1)).collect();
    let plain_bytes: usize = chunks.iter().map(|bytes| bytes.len()).sum();
    let is_worthwhile = |&(codec, ratio): &(Codec, f64)| {
        let encoded_bytes: usize =
            chunks.par_iter().map(|bytes| codec.encode(bytes.to_vec(), element_bytes).len()).sum();
        plain_bytes as f64 >= ratio * encoded_bytes as f64
    };
    WORTHWHILE.into_iter().find(is_worthwhile).map_or(Codec::None, |(codec, _)| codec)
}

/// Prepares items side by side, a wave at a time, while those of the wave before are used in order.
pub(crate) fn in_waves<I: Send + Sync, T: Send>(
    mut items: impl Iterator<Item = I>,
    wave_len: u64,
    prepare: impl Fn(&I) -> Result<T> + Sync,
    mut using: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let (wave_len, mut prepared) = (wave_len.clamp(1, 2 * rayon::current_num_threads() as u64) as usize, Vec::new());
    loop {
        let wave: Vec<I> = items.by_ref().take(wave_len).collect();
        let (used, next) = rayon::join(
            || prepared.into_iter().try_for_each(&mut using),
            || wave.par_iter().map(&prepare).collect::<Vec<_>>().into_iter().collect(),
        );
        prepared = used.and(next)?;
        if wave.is_empty() {
            return Ok(());
        }
    }
}

/// The shard files of one array. Chunks are appended as they come, so memory does not depend on a shard's size.
pub(crate) struct Shards {
    folder: PathBuf,
    pub(crate) spec: ArraySpec,
    /// The index and the size so far of each shard, by its file name.
    written: BTreeMap<String, (ShardIndex, u64)>,
}

impl Shards {
    pub(crate) fn new(folder: &Path, spec: ArraySpec) -> Self {
        Self { folder: folder.to_owned(), spec, written: BTreeMap::new() }
    }

    /// The chunks are encoded already.
    pub(crate) fn append<'a>(&mut self, chunks: impl Iterator<Item = (Vec<u64>, &'a [u8])>) -> Result<()> {
        let mut parts: BTreeMap<String, Vec<&[u8]>> = BTreeMap::new();
        for (chunk, bytes) in chunks {
            let key = ArraySpec::shard_key(&self.spec.shard_of(&chunk));
            if !self.written.contains_key(&key) {
                // A pack that was stopped may have left some of it.
                crate::commit::remove(&self.folder.join(&key))?;
            }
            let (index, size) =
                self.written.entry(key.clone()).or_insert_with(|| (ShardIndex::empty(self.spec.chunks_per_shard()), 0));
            index.set(self.spec.place_in_shard(&chunk), *size..*size + bytes.len() as u64);
            *size += bytes.len() as u64;
            parts.entry(key).or_default().push(bytes);
        }
        parts.iter().try_for_each(|(key, parts)| append_to(&self.folder.join(key), parts))
    }

    pub(crate) fn finish(self) -> Result<Manifest> {
        let close = |(key, (index, size)): (String, (ShardIndex, u64))| {
            let index = index.encode();
            append_to(&self.folder.join(&key), &[&index])?;
            Ok((key, size + index.len() as u64))
        };
        self.written.into_iter().map(close).collect()
    }
}

fn append_to(path: &Path, parts: &[&[u8]]) -> Result<()> {
    let append = || {
        let mut file = BufWriter::with_capacity(64 << 10, OpenOptions::new().create(true).append(true).open(path)?);
        parts.iter().try_for_each(|bytes| file.write_all(bytes))?;
        file.flush()?;
        if parts.iter().map(|bytes| bytes.len()).sum::<usize>() >= EARLY_FLUSH_BYTES {
            crate::commit::begin_flush(file.get_ref());
        }
        Ok(())
    };
    append().map_err(Error::writing(path))
}

pub(crate) fn group_metadata(attributes: Value) -> Value {
    json!({"zarr_format": 3, "node_type": "group", "attributes": attributes})
}

/// Makes a node's folder and its `zarr.json`, and returns that file's checksum.
pub(crate) fn write_metadata(folder: &Path, metadata: &Value) -> Result<u32> {
    let (path, text) = (folder.join("zarr.json"), metadata.to_string());
    crate::commit::create(folder)?;
    std::fs::write(&path, &text).map_err(Error::writing(&path))?;
    Ok(patchlens_formats::zarr::checksum(text.as_bytes()))
}
