//! One array of another tool's Zarr, as a lazy array. Its chunks are either a file each, or gathered into shards. A
//! chunk or a shard that has no file reads as the fill value, as Zarr specifies.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_compute::strided::Layout;

use super::element::Element;
use super::metadata::{Metadata, Sharding};
use crate::error::none_if_missing;
use crate::region::inverse_order;
use crate::zarr::open_shards::OpenShards;
use crate::zarr::shard_index::{ENTRY_BYTES, IndexEntry, POINTS_OUTSIDE, entry_number};
use crate::{
    Array, ArrayInfo, Blob, ChunkFile, DiskLayout, Error, Extent, Piece, PieceSource, Region, Result, Source,
    shape_text,
};

pub(super) struct ZarrArray {
    /// What messages call the array.
    pub(super) location: String,
    source: Arc<dyn Source>,
    /// The key of the array's folder, which is empty or ends with `/`.
    folder_key: String,
    pub(super) metadata: Metadata,
    info: ArrayInfo,
    /// By their positions in the grid of shards. `None` is a shard that was found to have no file.
    open_shards: OpenShards<Vec<u64>, Option<Arc<Shard>>>,
}

struct Shard {
    blob: Arc<dyn Blob>,
    /// One for each chunk, in row-major order.
    entries: Vec<IndexEntry>,
}

/// Other tools' chunks count as absent by their offset alone, whatever size is stated.
fn is_absent(entry: IndexEntry) -> bool {
    entry.offset == IndexEntry::ABSENT.offset
}

impl ZarrArray {
    /// Reads nothing yet. An array of texts can be planned, but only the module `texts` can parse its decoded chunks.
    pub(super) fn new(
        location: String,
        source: Arc<dyn Source>,
        folder_key: String,
        metadata: Metadata,
    ) -> Result<Self> {
        let shape = metadata.shape.clone();
        let mut info =
            ArrayInfo { shape, dtype: DType::Uint8, chunk_shape: metadata.chunk_shape.clone(), fill: [0; 8] };
        if let Element::Number(dtype) = metadata.element {
            info.dtype = dtype;
            info.fill = metadata.fill_bytes(dtype).map_err(|cause| Error::damaged(&location, cause))?;
        }
        Ok(Self { location, source, folder_key, metadata, info, open_shards: OpenShards::new() })
    }

    /// The key of the file at `position` in the grid of files.
    fn file_key(&self, position: &[u64]) -> String {
        format!("{}{}", self.folder_key, self.metadata.file_name(position))
    }

    fn open_file(&self, position: &[u64]) -> Result<Option<Arc<dyn Blob>>> {
        none_if_missing(self.source.open(&self.file_key(position)))
    }

    fn chunks_per_shard(&self) -> u64 {
        self.metadata.chunks_per_file().product()
    }

    /// Where the index of the shard at `position` lies, if that shard has a file.
    fn index_extent(&self, position: &[u64], sharding: &Sharding) -> Result<Option<Extent>> {
        let Some(blob) = self.open_file(position)? else { return Ok(None) };
        let Some(file_bytes) = none_if_missing(blob.size_bytes())? else { return Ok(None) };
        let index_bytes = ENTRY_BYTES as u64 * self.chunks_per_shard() + sharding.index_pipeline.checksum_bytes();
        if file_bytes < index_bytes {
            return Err(Error::truncated(blob.name(), index_bytes));
        }
        let range = if sharding.is_index_at_start { 0..index_bytes } else { file_bytes - index_bytes..file_bytes };
        Ok(Some(Extent { blob, range }))
    }

    /// Opens the shard at `position` and reads its index, unless it is open already. It is `None` if it has no file.
    fn shard(&self, position: &[u64], sharding: &Sharding) -> Result<Option<Arc<Shard>>> {
        if let Some(shard) = self.open_shards.get(position) {
            return Ok(shard);
        }
        let shard = match self.index_extent(position, sharding)? {
            Some(extent) => Some(Arc::new(self.read_index(&extent, sharding)?)),
            None => None,
        };
        self.open_shards.insert(position.into(), shard.clone());
        Ok(shard)
    }

    fn read_index(&self, extent: &Extent, sharding: &Sharding) -> Result<Shard> {
        let damaged = |cause| Error::damaged(extent.blob.name(), format!("the shard's index {cause}"));
        let file_bytes = extent.blob.size_bytes()?;
        let mut buffer = Vec::new();
        // The index is stored as an array of two numbers for each chunk.
        let number_count = 2 * self.chunks_per_shard() as usize;
        let bytes = sharding.index_pipeline.decode(extent.read(&mut buffer)?, number_count).map_err(damaged)?;
        let entries = IndexEntry::parse_all(&bytes);
        if !entries.iter().all(|&entry| is_absent(entry) || entry.ends_within(file_bytes)) {
            return Err(damaged(POINTS_OUTSIDE));
        }
        Ok(Shard { blob: extent.blob.clone(), entries })
    }

    /// Where each element lies in a decoded chunk, whose axes may be stored in another order than the array's.
    fn chunk_layout(&self) -> Layout {
        let axis_order = &self.metadata.pipeline.axis_order;
        let stored_shape = Region::whole(&self.metadata.chunk_shape).permuted(axis_order).shape_usize();
        Layout::row_major(&stored_shape).permuted(&inverse_order(axis_order))
    }
}

impl Array for ZarrArray {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn disk_layout(&self) -> DiskLayout {
        let mut filters = self.metadata.pipeline.names.clone();
        if self.metadata.sharding.is_some() {
            filters.push(format!("shards of {}", shape_text(&self.metadata.file_shape)));
        }
        DiskLayout { filters, ..DiskLayout::chunked(&self.info) }
    }

    fn extents_before_plan(&self, region: &Region) -> Result<Vec<Extent>> {
        let mut extents = Vec::new();
        for position in region.cells(&self.metadata.file_shape).indices() {
            let extent = match &self.metadata.sharding {
                None => self.open_file(&position)?.map(Extent::whole),
                Some(_) if self.open_shards.get(position.as_slice()).is_some() => None,
                Some(sharding) => self.index_extent(&position, sharding)?,
            };
            if let Some(extent) = extent {
                extents.push(extent);
            }
        }
        Ok(extents)
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let Metadata { file_shape, chunk_shape, sharding, .. } = &self.metadata;
        let layout = self.chunk_layout();
        let piece_for = |chunk: &[u64], source: PieceSource| Piece {
            region: Region::cell(chunk, chunk_shape),
            layout: layout.clone(),
            source,
        };
        let mut pieces = Vec::new();
        let Some(sharding) = sharding else {
            region.cells(chunk_shape).for_each_index(|chunk| {
                let file = ChunkFile { source: self.source.clone(), key: self.file_key(chunk) };
                pieces.push(piece_for(chunk, PieceSource::File(file)));
            });
            return Ok(pieces);
        };
        for part in region.split(file_shape) {
            let Some(shard) = self.shard(&part.cells(file_shape).start, sharding)? else { continue };
            part.cells(chunk_shape).for_each_index(|chunk| {
                let entry = shard.entries[entry_number(chunk, self.metadata.chunks_per_file())];
                if !is_absent(entry) {
                    let extent = Extent { blob: shard.blob.clone(), range: entry.range() };
                    pieces.push(piece_for(chunk, PieceSource::Range(extent, 0)));
                }
            });
        }
        Ok(pieces)
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        self.metadata.pipeline.decode(bytes, piece.region.len() as usize).map_err(|cause| {
            let cause = format!("the chunk at {:?} {cause}; its file is damaged", piece.region.start);
            Error::damaged(&self.location, cause)
        })
    }
}
