//! How the pixels of one page lie in their file. "Chunk" here means a strip or a tile.

use std::ops::Range;

use tiff::Directory;
use tiff::tags::Tag;

use super::codec::Codec;
use super::directories::Directories;
use super::page::{ColourModel, PageFormat};
use super::samples::{Predictor, SampleCoding};
use crate::array::{MAX_ARRAY_BYTES, box_size_bytes};
use crate::bytes::max_intermediate_bytes;
use crate::picture::decoder::{DecodeResult, MAX_IMAGE_BYTES};
use crate::shape_text;

/// The number of slices in each tile of a page that is a volume.
const TILE_DEPTH: Tag = Tag::Unknown(32998);

/// A tile's side is limited to the larger of this and twice the page's side, because a tile is decoded whole, however
/// small the page is.
const MAX_TILE_SIDE: u64 = 8192;

/// The values of the tags `PlanarConfiguration` and `FillOrder` that are not the default.
const SEPARATE_PLANES: u64 = 2;
const LOW_BIT_FIRST: u64 = 2;

/// The shape of each chunk of a page. The last strip may have fewer rows, while tiles are padded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ChunkShape {
    pub(super) depth: u64,
    pub(super) rows: u64,
    pub(super) columns: u64,
    /// All the samples of a pixel, or 1 if each sample has a plane of its own.
    pub(super) samples: u64,
}

pub(super) struct Storage {
    pub(super) chunk_shape: ChunkShape,
    pub(super) is_tiled: bool,
    /// Where each chunk lies, in the order of planes, slices, rows and columns. A chunk that was never written has an
    /// empty range. Every range is within the file.
    pub(super) chunks: Vec<Range<u64>>,
    pub(super) codec: Codec,
    /// Whether the bits of each stored byte are in reverse order.
    pub(super) has_reversed_bits: bool,
    pub(super) coding: SampleCoding,
}

impl Storage {
    /// Fails if the page is damaged, or is stored in a way that is not read.
    pub(super) fn read(file: &mut Directories, directory: &Directory, format: &PageFormat) -> DecodeResult<Self> {
        check_format(file, directory, format)?;
        let codec = Codec::read(file, directory, format)?;
        if format.colour_model == ColourModel::YCbCr
            && !codec.is_image()
            && file.numbers(directory, Tag::ChromaSubsampling)? != [1, 1]
        {
            return Err("its YCbCr is subsampled, which is read only with JPEG compression".into());
        }
        let predictor = if codec.takes_predictor() { file.number(directory, Tag::Predictor)? } else { None };
        let is_tiled = directory.contains(Tag::TileWidth);
        let chunk_shape = read_chunk_shape(file, directory, format)?;
        let coding = SampleCoding {
            dtype: format.dtype()?,
            bits: format.bits_per_sample as usize,
            byte_order: file.header.byte_order,
            predictor: Predictor::of_tag(predictor.unwrap_or(1), format.dtype()?)?,
        };
        let has_reversed_bits = !codec.is_image() && file.number(directory, Tag::FillOrder)? == Some(LOW_BIT_FIRST);
        let mut storage = Self { chunk_shape, is_tiled, chunks: Vec::new(), codec, has_reversed_bits, coding };
        storage.check_chunk_size()?;
        storage.chunks = storage.read_chunks(file, directory, format)?;
        storage.join_plain_strips(format);
        Ok(storage)
    }

    /// The size of one row of a chunk once it is decompressed. Each row ends on a whole byte.
    pub(super) fn row_bytes(&self) -> u64 {
        (self.chunk_shape.columns * self.chunk_shape.samples * self.coding.bits as u64).div_ceil(8)
    }

    /// Whether any rows of a chunk can be read without the others.
    pub(super) fn has_addressable_rows(&self) -> bool {
        matches!(self.codec, Codec::None) && self.chunk_shape.depth == 1
    }

    /// The number of chunks along the planes, the slices, the rows and the columns.
    pub(super) fn grid(&self, format: &PageFormat) -> [u64; 4] {
        let chunk = self.chunk_shape;
        [
            format.samples / chunk.samples,
            format.depth.div_ceil(chunk.depth),
            format.rows.div_ceil(chunk.rows),
            format.columns.div_ceil(chunk.columns),
        ]
    }

    /// The range of all the page's pixels, if they are uncompressed and lie end to end.
    pub(super) fn plain_range(&self) -> Option<Range<u64>> {
        let is_one_run = self.chunks.windows(2).all(|pair| pair[0].end == pair[1].start);
        let range = self.chunks.first()?.start..self.chunks.last()?.end;
        if matches!(self.codec, Codec::None) && is_one_run && !range.is_empty() { Some(range) } else { None }
    }

    fn check_chunk_size(&self) -> DecodeResult<()> {
        let ChunkShape { depth, rows, columns, samples } = self.chunk_shape;
        let least_read =
            if self.has_addressable_rows() { [1, 1, columns, samples] } else { [depth, rows, columns, samples] };
        if box_size_bytes(&least_read, self.coding.dtype) > MAX_IMAGE_BYTES {
            let shape = shape_text(&[rows, columns]);
            return Err(format!("a strip or tile of {shape} is past the limit of {MAX_IMAGE_BYTES} bytes").into());
        }
        Ok(())
    }

    fn read_chunks(
        &self,
        file: &mut Directories,
        directory: &Directory,
        format: &PageFormat,
    ) -> DecodeResult<Vec<Range<u64>>> {
        // A few writers list their tiles under the tags for strips.
        let [offsets_tag, sizes_tag] = if directory.contains(Tag::TileOffsets) {
            [Tag::TileOffsets, Tag::TileByteCounts]
        } else {
            [Tag::StripOffsets, Tag::StripByteCounts]
        };
        let offsets = file.numbers(directory, offsets_tag)?;
        let sizes = file.numbers(directory, sizes_tag)?;
        let count: u64 = self.grid(format).iter().product();
        let are_sizes_stated = sizes.iter().any(|&size| size > 0);
        if (offsets.len() as u64) < count || (are_sizes_stated && (sizes.len() as u64) < count) {
            return Err(format!("it lists fewer strips or tiles than the {count} that its size needs").into());
        }

        let file_bytes = file.header.file_bytes;
        let mut chunks = Vec::with_capacity(count as usize);
        for (number, &offset) in offsets[..count as usize].iter().enumerate() {
            let stated_bytes = if are_sizes_stated { Some(sizes[number]) } else { None };
            if offset == 0 || stated_bytes == Some(0) {
                chunks.push(0..0);
                continue;
            }
            let plain_bytes = self.plain_bytes(number as u64, format);
            let next_offset = offsets.get(number + 1).copied().filter(|&next| next > offset);
            let size_bytes = match (&self.codec, stated_bytes) {
                (Codec::None, Some(stated)) if self.is_tiled => stated.min(plain_bytes),
                // The sizes of plain strips are known, and are often misstated.
                (Codec::None, _) => plain_bytes.min(next_offset.map_or(u64::MAX, |next| next - offset)),
                (_, Some(stated)) => stated,
                (_, None) => {
                    let bound = max_intermediate_bytes(plain_bytes as usize) as u64;
                    (2 * bound).min(file_bytes.saturating_sub(offset)).max(1)
                }
            };
            if offset.saturating_add(size_bytes) > file_bytes {
                return Err("it is truncated: a strip or tile lies past the end of the file".into());
            }
            chunks.push(offset..offset + size_bytes);
        }
        Ok(chunks)
    }

    /// The size of the chunk with this number once it is decompressed.
    fn plain_bytes(&self, number: u64, format: &PageFormat) -> u64 {
        let mut rows = self.chunk_shape.rows;
        if !self.is_tiled {
            let first_row = number % format.rows.div_ceil(rows) * rows;
            rows = rows.min(format.rows - first_row);
        }
        self.chunk_shape.depth * rows * self.row_bytes()
    }

    /// Makes one strip of each plane's uncompressed strips if they lie end to end, so that many rows take one read.
    fn join_plain_strips(&mut self, format: &PageFormat) {
        let Some(range) = self.plain_range() else { return };
        let planes = format.samples / self.chunk_shape.samples * format.depth;
        let plane_bytes = format.rows * self.row_bytes();
        if self.is_tiled || range.end - range.start != planes * plane_bytes {
            return;
        }
        self.chunk_shape.rows = format.rows;
        let start_of = |plane: u64| range.start + plane * plane_bytes;
        self.chunks = (0..planes).map(|plane| start_of(plane)..start_of(plane + 1)).collect();
    }
}

fn check_format(file: &mut Directories, directory: &Directory, format: &PageFormat) -> DecodeResult<()> {
    let shape = [format.depth, format.rows, format.columns, format.samples];
    if shape.contains(&0) {
        return Err("it has no pixels".into());
    }
    for tag in [Tag::BitsPerSample, Tag::SampleFormat] {
        let values = file.numbers(directory, tag)?;
        if values.iter().take(format.samples as usize).any(|value| *value != values[0]) {
            return Err("its samples differ in type or in their number of bits".into());
        }
    }
    if box_size_bytes(&shape, format.dtype()?) >= MAX_ARRAY_BYTES {
        return Err("it is impossibly large".into());
    }
    Ok(())
}

fn read_chunk_shape(file: &mut Directories, directory: &Directory, format: &PageFormat) -> DecodeResult<ChunkShape> {
    let is_planar = file.number(directory, Tag::PlanarConfiguration)? == Some(SEPARATE_PLANES);
    let samples = if is_planar { 1 } else { format.samples };
    if !directory.contains(Tag::TileWidth) {
        let stated_rows = file.number(directory, Tag::RowsPerStrip)?.filter(|&rows| rows > 0);
        let rows = stated_rows.map_or(format.rows, |rows| rows.min(format.rows));
        return Ok(ChunkShape { depth: 1, rows, columns: format.columns, samples });
    }
    let mut tile_side = |tag: Tag, page_side: u64| -> DecodeResult<u64> {
        match file.number(directory, tag)?.unwrap_or(1) {
            0 => Err("its tiles have no pixels".into()),
            side if side > MAX_TILE_SIDE.max(2 * page_side) => Err("its tiles are far larger than the image".into()),
            side => Ok(side),
        }
    };
    Ok(ChunkShape {
        depth: tile_side(TILE_DEPTH, format.depth)?,
        rows: tile_side(Tag::TileLength, format.rows)?,
        columns: tile_side(Tag::TileWidth, format.columns)?,
        samples,
    })
}
