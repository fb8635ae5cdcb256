//! Reading one array of a patchlens store. Chunks are always read whole, so that every byte that is used has passed its
//! checksum. A shard is a file of many chunks, with an index at its end.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_hint::{Hint, Message};

use super::open_shards::OpenShards;
use super::{ArraySpec, Element, ShardIndex};
use crate::{Array, ArrayInfo, Blob, Error, Extent, Piece, PieceSource, Region, Result, Source};

/// A shard this small is fetched whole with its index, which saves a round trip.
const SMALL_SHARD_BYTES: u64 = 512 << 10;

/// The size of each shard that was written, by its file's name. Zarr alone cannot tell a lost shard from an empty one.
pub type Manifest = BTreeMap<String, u64>;

/// An array of a store.
pub struct ShardedArray {
    source: Arc<dyn Source>,
    /// The key of the array's folder, without a `/` at its end.
    path: String,
    spec: ArraySpec,
    info: ArrayInfo,
    manifest: Manifest,
    /// By their files' names.
    open_shards: OpenShards<String, Arc<Shard>>,
}

struct Shard {
    blob: Arc<dyn Blob>,
    index: ShardIndex,
}

impl ShardedArray {
    /// Reads nothing yet. Use it as an [`Array`] only if it holds numbers and its fill value is zero. Read any other
    /// array with [`Self::chunk`].
    pub fn new(source: Arc<dyn Source>, path: String, spec: ArraySpec, manifest: Manifest) -> Self {
        let dtype = if let Element::Number(dtype) = spec.element { dtype } else { DType::Uint8 };
        let info = ArrayInfo { shape: spec.shape.clone(), dtype, chunk_shape: spec.chunk_shape.clone(), fill: [0; 8] };
        Self { source, path, spec, info, manifest, open_shards: OpenShards::new() }
    }

    pub fn spec(&self) -> &ArraySpec {
        &self.spec
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The chunk at `index` of the grid of chunks, decoded by [`ArraySpec::decode`], if it is stored.
    pub fn chunk(&self, index: &[u64]) -> Result<Option<Vec<u8>>> {
        let Some(shard) = self.shard(ArraySpec::shard_key(&self.spec.shard_of(index)))? else { return Ok(None) };
        let Some(extent) = self.chunk_extent(&shard, index) else { return Ok(None) };
        let mut buffer = Vec::new();
        match self.spec.decode(extent.read(&mut buffer)?) {
            Ok(elements) => Ok(Some(elements.into_owned())),
            Err(cause) => Err(damaged_chunk(shard.blob.name(), &Region::cell(index, &self.spec.chunk_shape), cause)),
        }
    }

    /// The grid position of each stored chunk in the shard whose file is called `key`, in the order of the file.
    pub fn chunks_in(&self, key: &str) -> Result<Vec<Vec<u64>>> {
        let Some(shard) = self.shard(key.into())? else { return Ok(Vec::new()) };
        let shard_position: Vec<u64> = key.split('.').filter_map(|number| number.parse().ok()).collect();
        if shard_position.len() != self.spec.shard_shape.len() {
            return Err(Error::damaged(shard.blob.name(), "this is not the name of a shard"));
        }
        let offset_of = |chunk: &Vec<u64>| shard.index.get(self.spec.number_in_shard(chunk)).map(|range| range.start);
        let all_chunks = Region::cell(&shard_position, &self.spec.shard_shape).cells(&self.spec.chunk_shape).indices();
        let mut stored_chunks: Vec<Vec<u64>> = all_chunks.filter(|chunk| offset_of(chunk).is_some()).collect();
        stored_chunks.sort_by_key(offset_of);
        Ok(stored_chunks)
    }

    /// Where a chunk of `shard` lies, if it is stored.
    fn chunk_extent(&self, shard: &Shard, chunk: &[u64]) -> Option<Extent> {
        let range = shard.index.get(self.spec.number_in_shard(chunk))?;
        Some(Extent { blob: shard.blob.clone(), range })
    }

    /// Where the index of a shard lies, if the shard was written.
    fn index_extent(&self, key: &str) -> Result<Option<Extent>> {
        let Some(&size_bytes) = self.manifest.get(key) else { return Ok(None) };
        let blob = match self.source.open(&format!("{}/{key}", self.path)) {
            Err(Error::Missing { location: name }) => {
                return Err(Error::damaged_with_hints(name, Message::from("the shard is missing; ").then(remedy())));
            }
            opened => opened?,
        };
        match size_bytes.checked_sub(ShardIndex::size_bytes(self.spec.chunks_per_shard())) {
            Some(start) => Ok(Some(Extent { blob, range: start..size_bytes })),
            None => Err(Error::damaged(blob.name(), "the store lists a size too small for a shard")),
        }
    }

    /// Opens a shard and reads its index, unless it is open already. It is `None` if it was never written.
    fn shard(&self, key: String) -> Result<Option<Arc<Shard>>> {
        if let Some(shard) = self.open_shards.get(key.as_str()) {
            return Ok(Some(shard));
        }
        let Some(extent) = self.index_extent(&key)? else { return Ok(None) };
        let index = ShardIndex::decode(extent.read(&mut Vec::new())?, extent.range.start)
            .map_err(|cause| damaged_shard(extent.blob.name(), &format!("the shard's index {cause}")))?;
        let shard = Arc::new(Shard { blob: extent.blob, index });
        self.open_shards.insert(key, shard.clone());
        Ok(Some(shard))
    }
}

/// What to do about a shard that is missing or damaged.
fn remedy() -> Message {
    Message::from("restore it, or pack again with ").hint(Hint::Overwrite)
}

fn damaged_shard(name: &str, fault: &str) -> Error {
    Error::damaged_with_hints(name, Message::from(format!("{fault}; the file is damaged, so ")).then(remedy()))
}

fn damaged_chunk(shard_name: &str, chunk: &Region, cause: &str) -> Error {
    damaged_shard(shard_name, &format!("the chunk at {:?} {cause}", chunk.start))
}

impl Array for ShardedArray {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn extents_before_plan(&self, region: &Region) -> Result<Vec<Extent>> {
        let mut extents = Vec::new();
        for shard_position in region.cells(&self.spec.shard_shape).indices() {
            let key = ArraySpec::shard_key(&shard_position);
            if self.open_shards.get(key.as_str()).is_some() {
                continue;
            }
            let Some(mut extent) = self.index_extent(&key)? else { continue };
            if extent.range.end <= SMALL_SHARD_BYTES {
                extent.range.start = 0;
            }
            extents.push(extent);
        }
        Ok(extents)
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let ArraySpec { shard_shape, chunk_shape, .. } = &self.spec;
        let mut pieces = Vec::new();
        for part in region.split(shard_shape) {
            let Some(shard) = self.shard(ArraySpec::shard_key(&part.cells(shard_shape).start))? else { continue };
            let first_of_shard = pieces.len();
            part.cells(chunk_shape).for_each_index(|chunk| {
                if let Some(extent) = self.chunk_extent(&shard, chunk) {
                    pieces.push(Piece::row_major(Region::cell(chunk, chunk_shape), PieceSource::Range(extent, 0)));
                }
            });
            // In the order of the file, neighbouring chunks can be read together.
            pieces[first_of_shard..].sort_by_key(|piece| piece.extent().map(|extent| extent.range.start));
        }
        Ok(pieces)
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        self.spec.decode(bytes).map_err(|cause| {
            let extent = piece.extent().expect("every piece of a shard is a range of its file");
            damaged_chunk(extent.blob.name(), &piece.region, cause)
        })
    }
}
