//! One series of a TIFF file as a chunked array of its stored samples. Each piece is a strip or a tile, or only the
//! wanted rows of one that is not compressed.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use patchlens_compute::strided::Layout;

use super::axes::Dimension;
use super::codec::{Expected, TOO_SHORT};
use super::page::Page;
use super::series::Series;
use super::storage::{ChunkShape, Storage};
use crate::array::MAX_ARRAY_BYTES;
use crate::picture::decoder::DecodeResult;
use crate::picture::on_one_line;
use crate::{Array, ArrayInfo, Error, InnerRead, Piece, PieceSource, Region, Result};

/// Uncompressed rows are read in pieces of about this size.
const PLAIN_PIECE_BYTES: u64 = 256 << 10;

pub(super) struct SeriesArray {
    /// What messages call the image.
    location: String,
    /// The whole file.
    bytes: Arc<dyn Array>,
    series: Series,
    info: ArrayInfo,
}

/// One page of the series.
struct PlacedPage<'a> {
    page: &'a Page,
    storage: &'a Storage,
    /// How far its pixels lie after those that the directory lists, in a stack that has one directory.
    shift_bytes: u64,
}

impl SeriesArray {
    /// `fill` is the value of the strips and tiles that were never written. Fails if any page cannot be read.
    pub(super) fn new(location: &str, bytes: Arc<dyn Array>, series: Series, fill: [u8; 8]) -> DecodeResult<Self> {
        for page in &series.pages {
            page.storage()?;
        }
        let storage = series.first_page().storage()?;
        let shape = series.axes.iter().map(|axis| axis.len).collect();
        let chunk_shape = piece_shape(&series, storage);
        let info = ArrayInfo { shape, dtype: storage.coding.dtype, chunk_shape, fill };
        if info.size_bytes() >= MAX_ARRAY_BYTES {
            return Err("it is impossibly large".into());
        }
        Ok(Self { location: location.to_owned(), bytes, series, info })
    }

    /// The entry of `values` for the axis that runs through `dimension` within a page, if the array has that axis.
    fn along(&self, dimension: Dimension, values: &[u64]) -> Option<u64> {
        let axis = self.series.axes.iter().position(|axis| axis.dimension == dimension)?;
        Some(values[axis])
    }

    /// The page that holds the element at `index`.
    fn page_at(&self, index: &[u64]) -> PlacedPage<'_> {
        let of_pages = self.series.axes.iter().zip(index).filter(|(axis, _)| axis.dimension == Dimension::Pages);
        let number = of_pages.fold(0, |number, (axis, index)| number * axis.len + index);
        let (page, shift_bytes) = match self.series.page_stride_bytes {
            Some(stride) => (self.series.first_page(), number * stride),
            None => (&*self.series.pages[number as usize], 0),
        };
        let storage = page.storage.as_ref().expect("every page was checked when the array was made");
        PlacedPage { page, storage, shift_bytes }
    }

    /// Where the strip or tile that holds the element at `index` lies. It is empty if that was never written.
    fn chunk_range(&self, placed: &PlacedPage, index: &[u64]) -> Range<u64> {
        let chunk = placed.storage.chunk_shape;
        let dimensions = [Dimension::Samples, Dimension::Depth, Dimension::Rows, Dimension::Columns];
        let mut number = 0;
        for (dimension, count) in dimensions.into_iter().zip(placed.storage.grid(&placed.page.format)) {
            number = number * count + self.along(dimension, index).unwrap_or(0) / chunk_len(chunk, dimension);
        }
        let range = &placed.storage.chunks[number as usize];
        range.start + placed.shift_bytes..range.end + placed.shift_bytes
    }

    /// The piece that holds `part`, which lies within one strip or tile. `None` if that was never written.
    fn piece(&self, placed: &PlacedPage, part: &Region) -> Result<Option<Piece>> {
        let mut range = self.chunk_range(placed, &part.start);
        if range.is_empty() {
            return Ok(None);
        }
        let storage = placed.storage;
        let chunk = storage.chunk_shape;
        let mut region = part.clone();
        for (number, axis) in self.series.axes.iter().enumerate() {
            let len = chunk_len(chunk, axis.dimension);
            let chunk_start = part.start[number] / len * len;
            if axis.dimension == Dimension::Rows && storage.has_addressable_rows() {
                let start = range.start + (part.start[number] - chunk_start) * storage.row_bytes();
                let end = start + part.shape[number] * storage.row_bytes();
                if end > range.end {
                    return Err(self.undecodable(part, TOO_SHORT));
                }
                range = start..end;
            } else {
                region.start[number] = chunk_start;
                region.shape[number] = len.min(axis.len - chunk_start);
            }
        }
        let strides = self.series.axes.iter().map(|axis| stride(storage, axis.dimension) as usize).collect();
        let read = InnerRead::plan(self.bytes.clone(), Region::of_range(range))?;
        Ok(Some(Piece { region, layout: Layout { offset: 0, strides }, source: PieceSource::Derived([read].into()) }))
    }

    fn undecodable(&self, region: &Region, cause: &str) -> Error {
        let cause = format!("the strip or tile at {:?} is damaged: {cause}", region.start);
        Error::Undecodable { location: self.location.clone(), cause }
    }
}

impl Array for SeriesArray {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    /// Each page is planned by itself, since the pages of a stack may have strips or tiles of different shapes.
    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let axes = self.series.axes.iter();
        let page_shape: Vec<u64> =
            axes.map(|axis| if axis.dimension == Dimension::Pages { 1 } else { axis.len }).collect();
        let mut pieces = Vec::new();
        for within_page in region.split(&page_shape) {
            let placed = self.page_at(&within_page.start);
            let chunk = placed.storage.chunk_shape;
            let chunk_shape: Vec<u64> = self.series.axes.iter().map(|axis| chunk_len(chunk, axis.dimension)).collect();
            let piece_shape = piece_shape(&self.series, placed.storage);
            for part in within_page.split(&chunk_shape).flat_map(|within_chunk| within_chunk.split(&piece_shape)) {
                pieces.extend(self.piece(&placed, &part)?);
            }
        }
        Ok(pieces)
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let storage = self.page_at(&piece.region.start).storage;
        let chunk = storage.chunk_shape;
        let len_along = |dimension| self.along(dimension, &piece.region.shape).unwrap_or(1);
        let rows = (len_along(Dimension::Depth) - 1) * chunk.rows + len_along(Dimension::Rows);
        let expected = Expected {
            rows: rows as usize,
            padded_rows: (chunk.depth * chunk.rows) as usize,
            columns: chunk.columns as usize,
            samples: chunk.samples as usize,
            row_bytes: storage.row_bytes() as usize,
        };
        let mut bytes = Cow::Borrowed(bytes);
        if storage.has_reversed_bits {
            bytes = bytes.iter().map(|byte| byte.reverse_bits()).collect();
        }
        match storage.codec.decompress(bytes, expected) {
            Ok(rows) => Ok(storage.coding.elements(rows, expected)),
            Err(cause) => Err(self.undecodable(&piece.region, &on_one_line(&*cause))),
        }
    }
}

fn chunk_len(chunk: ChunkShape, dimension: Dimension) -> u64 {
    match dimension {
        Dimension::Pages => 1,
        Dimension::Depth => chunk.depth,
        Dimension::Rows => chunk.rows,
        Dimension::Columns => chunk.columns,
        Dimension::Samples => chunk.samples,
    }
}

/// The number of elements between neighbours along `dimension`, in a decoded strip or tile.
fn stride(storage: &Storage, dimension: Dimension) -> u64 {
    let chunk = storage.chunk_shape;
    match dimension {
        Dimension::Pages | Dimension::Samples => 1,
        Dimension::Columns => chunk.samples,
        Dimension::Rows => chunk.columns * chunk.samples,
        Dimension::Depth if chunk.depth == 1 => 1,
        Dimension::Depth => chunk.rows * chunk.columns * chunk.samples,
    }
}

/// The shape of the largest pieces of a page, along the axes of its series.
fn piece_shape(series: &Series, storage: &Storage) -> Vec<u64> {
    let mut piece = storage.chunk_shape;
    if storage.has_addressable_rows() && !storage.is_tiled {
        piece.rows = piece.rows.min(PLAIN_PIECE_BYTES / storage.row_bytes()).max(1);
    }
    series.axes.iter().map(|axis| chunk_len(piece, axis.dimension).min(axis.len)).collect()
}
