//! Reading a sharded array by whole chunks, so that every byte that is used has been checked.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use patchlens_compute::DType;

use super::{ArraySpec, Element, ShardIndex};
use crate::{Array, ArrayInfo, Blob, Content, Error, Extent, Piece, Region, Result, Source};

/// Each open shard holds a file handle.
const OPEN_SHARDS: usize = 8;

/// A shard this small is fetched whole with its index, which saves a round trip.
const SMALL_SHARD_BYTES: u64 = 512 << 10;

/// The size of each shard that was written, by file name. Zarr alone cannot tell a lost shard from an empty one.
pub type Manifest = BTreeMap<String, u64>;

pub struct ShardedArray {
    source: Arc<dyn Source>,
    path: String,
    spec: ArraySpec,
    info: ArrayInfo,
    manifest: Manifest,
    open: Mutex<VecDeque<Arc<Shard>>>,
}

struct Shard {
    key: String,
    blob: Arc<dyn Blob>,
    index: ShardIndex,
}

impl ShardedArray {
    /// Reads nothing. It is an [`Array`] only if it holds numbers that are zero where nothing is stored.
    pub fn new(source: Arc<dyn Source>, path: String, spec: ArraySpec, manifest: Manifest) -> Self {
        let dtype = if let Element::Number(dtype) = spec.element { dtype } else { DType::Uint8 };
        let info =
            ArrayInfo { chunk_shape: spec.chunk_shape.clone(), ..ArrayInfo::unchunked(spec.shape.clone(), dtype) };
        Self { source, path, spec, info, manifest, open: Mutex::default() }
    }

    pub fn spec(&self) -> &ArraySpec {
        &self.spec
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// A chunk as [`ArraySpec::decode`] gives it, if it is stored.
    pub fn chunk(&self, index: &[u64]) -> Result<Option<Vec<u8>>> {
        let Some(shard) = self.shard(ArraySpec::shard_key(&self.spec.shard_of(index)))? else { return Ok(None) };
        let Some(range) = shard.index.get(self.spec.place_in_shard(index)) else { return Ok(None) };
        let (extent, mut bytes) = (Extent { blob: shard.blob.clone(), range }, Vec::new());
        let start = Region::cell(index, &self.spec.chunk_shape).start;
        let decoded = self.spec.decode(extent.read(&mut bytes)?);
        Ok(Some(decoded.map_err(|cause| damaged(&extent, &format!("the chunk at {start:?} {cause}")))?.into_owned()))
    }

    /// The chunks that a shard of the manifest holds, in the order that they lie there.
    pub fn chunks_in(&self, key: &str) -> Result<Vec<Vec<u64>>> {
        let (Some(shard), ArraySpec { shard_shape, chunk_shape, .. }) = (self.shard(key.into())?, &self.spec) else {
            return Ok(Vec::new());
        };
        let place: Vec<u64> = key.split('.').filter_map(|number| number.parse().ok()).collect();
        if place.len() != shard_shape.len() {
            return Err(Error::damaged(shard.blob.name(), "this is not the name of a shard"));
        }
        let start = |index: &Vec<u64>| shard.index.get(self.spec.place_in_shard(index)).map(|range| range.start);
        let chunks = Region::cell(&place, shard_shape).cells(chunk_shape).indices();
        let mut chunks = Vec::from_iter(chunks.filter(|index| start(index).is_some()));
        chunks.sort_by_key(start);
        Ok(chunks)
    }

    fn already_open(&self, key: &str) -> Option<Arc<Shard>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner).iter().find(|shard| shard.key == key).cloned()
    }

    /// Where the index of a shard is, if the shard was written.
    fn index_extent(&self, key: &str) -> Result<Option<Extent>> {
        let Some(&size_bytes) = self.manifest.get(key) else { return Ok(None) };
        let blob = self.source.open(&format!("{}/{key}", self.path)).map_err(|error| match error {
            Error::Missing { place } => {
                Error::damaged(place, "the shard is missing; restore it, or pack again with --overwrite")
            }
            other => other,
        })?;
        match size_bytes.checked_sub(ShardIndex::size_bytes(self.spec.chunks_per_shard())) {
            Some(start) => Ok(Some(Extent { blob, range: start..size_bytes })),
            None => Err(Error::damaged(blob.name(), "the store lists a size too small for a shard")),
        }
    }

    fn shard(&self, key: String) -> Result<Option<Arc<Shard>>> {
        if let Some(shard) = self.already_open(&key) {
            return Ok(Some(shard));
        }
        let Some(extent) = self.index_extent(&key)? else { return Ok(None) };
        let index = ShardIndex::decode(extent.read(&mut Vec::new())?, extent.range.start)
            .map_err(|cause| damaged(&extent, &format!("the shard's index {cause}")))?;
        let shard = Arc::new(Shard { key, blob: extent.blob, index });
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.truncate(OPEN_SHARDS - 1);
        open.push_front(shard.clone());
        Ok(Some(shard))
    }
}

fn damaged(extent: &Extent, what: &str) -> Error {
    Error::damaged(
        extent.blob.name(),
        format!("{what}; the file is damaged, so restore it, or pack again with --overwrite"),
    )
}

impl Array for ShardedArray {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn indexes(&self, region: &Region) -> Result<Vec<Extent>> {
        let keys = region.cells(&self.spec.shard_shape).indices().map(|shard| ArraySpec::shard_key(&shard));
        let mut extents = Vec::new();
        for key in keys.filter(|key| self.already_open(key).is_none()) {
            extents.extend(self.index_extent(&key)?.map(|extent| match extent.range.end {
                size_bytes @ ..=SMALL_SHARD_BYTES => Extent { range: 0..size_bytes, ..extent },
                _ => extent,
            }));
        }
        Ok(extents)
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let ArraySpec { shard_shape, chunk_shape, .. } = &self.spec;
        let mut pieces = Vec::new();
        for part in region.split(shard_shape) {
            let Some(shard) = self.shard(ArraySpec::shard_key(&part.cells(shard_shape).start))? else { continue };
            let first = pieces.len();
            part.cells(chunk_shape).try_for_each_index(|chunk| {
                pieces.extend(shard.index.get(self.spec.place_in_shard(chunk)).map(|range| {
                    let content = Content::Stored(Extent { blob: shard.blob.clone(), range }, 0);
                    Piece::row_major(Region::cell(chunk, chunk_shape), content)
                }));
                Ok(())
            })?;
            pieces[first..].sort_by_key(|piece| piece.extent().map(|extent| extent.range.start));
        }
        Ok(pieces)
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        self.spec.decode(bytes).map_err(|cause| {
            let extent = piece.extent().expect("every piece of a shard is stored");
            damaged(extent, &format!("the chunk at {:?} {cause}", piece.region.start))
        })
    }
}
