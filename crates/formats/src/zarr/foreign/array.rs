//! Reading another tool's array. A file that is not there is the fill value, as Zarr has it.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use patchlens_compute::DType;
use patchlens_compute::strided::Layout;

use super::metadata::{Element, Index, Metadata};
use crate::{Array, ArrayInfo, Blob, Content, Error, Extent, Item, Piece, Region, Result, Source, Stored, Strings};

/// Each open shard holds a file handle.
const OPEN_SHARDS: usize = 8;

pub(super) struct Foreign {
    place: String,
    source: Arc<dyn Source>,
    /// With a `/` at its end, unless it is empty.
    folder: String,
    metadata: Metadata,
    info: ArrayInfo,
    shards: Mutex<VecDeque<Looked>>,
}

/// A cell of the grid, and its shard if it has one.
type Looked = (Vec<u64>, Option<Arc<Shard>>);

struct Shard {
    blob: Arc<dyn Blob>,
    /// An offset and a size for each chunk.
    entries: Vec<[u64; 2]>,
}

fn unless_missing<T>(found: Result<T>) -> Result<Option<T>> {
    match found {
        Err(Error::Missing { .. }) => Ok(None),
        found => found.map(Some),
    }
}

impl Foreign {
    pub(super) fn open(place: String, source: Arc<dyn Source>, folder: String, metadata: Metadata) -> Result<Item> {
        let (dtype, fill) = match metadata.element {
            Element::Number(dtype) => {
                (dtype, metadata.fill_bytes(dtype).map_err(|cause| Error::damaged(&place, cause))?)
            }
            _ => (DType::Uint8, [0; 8]),
        };
        let info = ArrayInfo { shape: metadata.shape.clone(), dtype, chunk_shape: metadata.chunk_shape.clone(), fill };
        let array = Self { place, source, folder, metadata, info, shards: Mutex::default() };
        Ok(match array.metadata.element {
            Element::Number(_) => (Arc::new(array) as Arc<dyn Array>).into(),
            _ => Item::Strings(array.into_strings()),
        })
    }

    fn file(&self, index: &[u64]) -> Result<Option<Arc<dyn Blob>>> {
        unless_missing(self.source.open(&format!("{}{}", self.folder, self.metadata.file_name(index))))
    }

    /// The chunks along each axis of a shard.
    fn grid(&self) -> Vec<u64> {
        self.metadata.file_shape.iter().zip(&self.metadata.chunk_shape).map(|(file, chunk)| file / chunk).collect()
    }

    fn index_extent(&self, shard: &[u64], index: &Index) -> Result<Option<Extent>> {
        let Some(blob) = self.file(shard)? else { return Ok(None) };
        let Some(size_bytes) = unless_missing(blob.size_bytes())? else { return Ok(None) };
        let len = 16 * self.grid().iter().product::<u64>() + index.pipeline.added_bytes();
        let start = size_bytes.checked_sub(len).ok_or_else(|| Error::truncated(blob.name(), len))?;
        Ok(Some(Extent { blob, range: if index.is_first { 0..len } else { start..size_bytes } }))
    }

    fn known_shard(&self, place: &[u64]) -> Option<Option<Arc<Shard>>> {
        self.shards
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .find(|(other, _)| other == place)
            .map(|(_, shard)| shard.clone())
    }

    fn shard(&self, place: &[u64], index: &Index) -> Result<Option<Arc<Shard>>> {
        if let Some(shard) = self.known_shard(place) {
            return Ok(shard);
        }
        let read = |extent: Extent| {
            let (mut buffer, size_bytes) = (Vec::new(), extent.blob.size_bytes()?);
            let damaged = |cause| Error::damaged(extent.blob.name(), format!("the shard's index {cause}"));
            let bytes = index
                .pipeline
                .decode(extent.read(&mut buffer)?, 2 * self.grid().iter().product::<u64>() as usize)
                .map_err(damaged)?;
            let entries = Vec::from_iter(
                bytes.as_chunks::<8>().0.as_chunks::<2>().0.iter().map(|pair| pair.map(u64::from_le_bytes)),
            );
            let fits = |&[offset, size]: &[u64; 2]| offset == u64::MAX || offset.saturating_add(size) <= size_bytes;
            if entries.iter().all(fits) {
                Ok(Arc::new(Shard { blob: extent.blob.clone(), entries }))
            } else {
                Err(damaged("points outside the shard"))
            }
        };
        let shard = self.index_extent(place, index)?.map(read).transpose()?;
        let mut open = self.shards.lock().unwrap_or_else(PoisonError::into_inner);
        open.truncate(OPEN_SHARDS - 1);
        open.push_front((place.into(), shard.clone()));
        Ok(shard)
    }

    /// `None` if the chunk was never written.
    fn decoded<'a>(&self, piece: &Piece, bytes: &'a [u8]) -> Result<Option<Cow<'a, [u8]>>> {
        let (pipeline, len) = (&self.metadata.pipeline, piece.region.len() as usize);
        let damaged = |cause| {
            Error::damaged(&self.place, format!("the chunk at {:?} {cause}; its file is damaged", piece.region.start))
        };
        if piece.extent().is_some() {
            return pipeline.decode(bytes, len).map(Some).map_err(damaged);
        }
        let Some(blob) = self.file(&piece.region.cells(&self.metadata.file_shape).start)? else { return Ok(None) };
        unless_missing(blob.read_all())?
            .map(|bytes| Ok(pipeline.decode(&bytes, len).map_err(damaged)?.into_owned().into()))
            .transpose()
    }

    /// The texts of the chunk that holds `index`, and how they lie.
    fn texts(&self, index: &[u64]) -> Result<Option<(Piece, Vec<Vec<u8>>)>> {
        let Some(piece) = self.plan(&Region { start: index.into(), shape: vec![1; index.len()] })?.pop() else {
            return Ok(None);
        };
        let (mut buffer, element) = (Vec::new(), self.metadata.element);
        let stored = piece.extent().map_or(Ok(&[][..]), |extent| extent.read(&mut buffer))?;
        let Some(bytes) = self.decoded(&piece, stored)? else { return Ok(None) };
        let (mut rest, len) =
            (bytes.get(if element == Element::Text { 4.. } else { 0.. }).unwrap_or(&[]), piece.region.len());
        let mut next = |_| {
            let size_bytes = if element == Element::Text {
                u32::from_le_bytes(*rest.split_off(..4)?.as_array()?) as usize
            } else {
                element.size_bytes()
            };
            let letter =
                |unit: &[u8; 4]| char::from_u32(u32::from_le_bytes(*unit)).unwrap_or(char::REPLACEMENT_CHARACTER);
            let text = rest.split_off(..size_bytes)?;
            Some(if let Element::Unicode(_) = element {
                String::from_iter(text.as_chunks().0.iter().map(letter)).into_bytes()
            } else {
                text.into()
            })
        };
        let texts = (0..len)
            .map(&mut next)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::damaged(&self.place, "a chunk has too few texts"))?;
        Ok(Some((piece, texts)))
    }

    fn into_strings(self) -> Strings {
        let (shape, last) = (self.info.shape.clone(), Mutex::new(None::<(Piece, Vec<Vec<u8>>)>));
        let get = move |number: u64| {
            let place = Region {
                start: Region::whole(&self.info.shape).nth_index(number),
                shape: vec![1; self.info.shape.len()],
            };
            let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
            if last.as_ref().is_none_or(|(piece, _)| piece.region.intersection(&place).is_empty()) {
                *last = self.texts(&place.start)?;
            }
            let stored = last
                .as_ref()
                .map(|(piece, texts)| texts[piece.layout.at(place.offset_in(&piece.region)).offset].clone());
            Ok(stored.unwrap_or_else(|| self.metadata.fill.as_str().unwrap_or("").into()))
        };
        Strings { shape, get: Box::new(get) }
    }
}

impl Array for Foreign {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn stored(&self) -> Stored {
        let sharding =
            self.metadata.index.as_ref().map(|_| format!("shards of {}", crate::shape_text(&self.metadata.file_shape)));
        Stored {
            filters: self.metadata.pipeline.names.iter().cloned().chain(sharding).collect(),
            ..Stored::in_chunks(&self.info)
        }
    }

    fn indexes(&self, region: &Region) -> Result<Vec<Extent>> {
        let extent = |file: Vec<u64>| match &self.metadata.index {
            None => Ok(self.file(&file)?.map(Extent::whole)),
            Some(_) if self.known_shard(&file).is_some() => Ok(None),
            Some(index) => self.index_extent(&file, index),
        };
        region.cells(&self.metadata.file_shape).indices().filter_map(|file| extent(file).transpose()).collect()
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let (Metadata { file_shape, chunk_shape, pipeline, index, .. }, grid, mut pieces) =
            (&self.metadata, self.grid(), Vec::new());
        let mut back = Vec::from_iter(0..grid.len());
        back.sort_by_key(|&axis| pipeline.order[axis]);
        let layout =
            Layout::row_major(&Region::whole(chunk_shape).permuted(&pipeline.order).shape_usize()).permuted(&back);
        for part in region.split(file_shape) {
            let shard = index.as_ref().map(|index| self.shard(&part.cells(file_shape).start, index)).transpose()?;
            for chunk in part.cells(chunk_shape).indices() {
                let place =
                    chunk.iter().zip(&grid).fold(0, |place, (index, count)| place * count + index % count) as usize;
                let content =
                    match shard.as_ref().map(|shard| shard.as_ref().map(|shard| (shard, shard.entries[place]))) {
                        None => Content::Held,
                        Some(None | Some((_, [u64::MAX, _]))) => continue,
                        Some(Some((shard, [offset, size]))) => {
                            Content::Stored(Extent { blob: shard.blob.clone(), range: offset..offset + size }, 0)
                        }
                    };
                pieces.push(Piece { region: Region::cell(&chunk, chunk_shape), layout: layout.clone(), content });
            }
        }
        Ok(pieces)
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let (fill, len) = (&self.info.fill[..self.info.dtype.size_bytes()], piece.region.len() as usize);
        // Zeros take no memory until they are read.
        let filled = || if self.info.fill == [0; 8] { vec![0; len * fill.len()] } else { fill.repeat(len) };
        Ok(self.decoded(piece, bytes)?.unwrap_or_else(|| filled().into()))
    }
}
