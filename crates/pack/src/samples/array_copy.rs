//! Copies one array into a segment, and tallies its statistics on the way.
//!
//! Blocks of the source are decoded, cut into chunks and compressed on every core, and appended to the shards in order.

use std::sync::Arc;

use patchlens_compute::Tensor;
use patchlens_compute::strided::{self, Layout};
use patchlens_dataset::statistics::Tally;
use patchlens_formats::zarr::{ArraySpec, Codec, Element};
use patchlens_formats::{Array, ArrayRead, InMemory, Region, Selection, Transposed};
use rayon::prelude::*;

use super::segment_folder::SegmentFolder;
use crate::error::Result;
use crate::options::DEFAULT_WAVE_BYTES;
use crate::parallel::{in_waves, load_in_parallel};
use crate::progress::Progress;
use crate::shards::{EncodedChunk, ShardWriter, choose_codec};
use crate::tiling::{self, SourceGrid};

/// An estimate compresses this many blocks.
const ESTIMATED_BLOCKS: u64 = 6;

/// What a chunk takes in its shard's index.
const INDEX_ENTRY_BYTES: usize = 16;

/// The size of the checksum that every codec appends to a chunk.
const CHECKSUM_BYTES: usize = 4;

/// Which statistics to tally while an array is copied.
#[derive(Clone, Copy)]
pub(super) enum Measure {
    Nothing,
    /// The distribution of the values, except for any that equal `invalid`, and their digest.
    Values {
        invalid: Option<f64>,
    },
    /// How many voxels each class has. In one-hot labels, `one_hot_axis` is the axis of the classes.
    Classes {
        one_hot_axis: Option<usize>,
    },
}

/// One array to write, and how. Shapes and indices here are in the source's axis order.
pub(super) struct ArrayCopy<'a> {
    pub(super) source: &'a dyn Array,
    /// The shape of the stored chunks.
    pub(super) chunk_shape: Vec<u64>,
    /// Stored axis `n` is the source's axis `axis_order[n]`.
    pub(super) axis_order: Vec<usize>,
    /// A letter for each of the source's axes.
    pub(super) axis_names: Option<&'a str>,
    /// Without a codec, a trial picks one.
    pub(super) codec: Option<Codec>,
    pub(super) measure: Measure,
    /// The size of the blocks that may be worked on at one time.
    pub(super) wave_bytes: u64,
    pub(super) progress: &'a dyn Progress,
}

/// The result of a copy.
pub(super) struct WrittenArray {
    /// The stored array, seen in the source's axis order.
    pub(super) array: Arc<dyn Array>,
    pub(super) tally: Tally,
}

/// A box of the array that has been cut into chunks.
#[derive(Default)]
struct Block {
    /// The chunks that are not all zeros.
    chunks: Vec<Chunk>,
    tally: Tally,
}

struct Chunk {
    /// The chunk's position in the array's grid of chunks.
    index: Vec<u64>,
    /// The elements in the stored axis order, either before or after compression.
    bytes: Vec<u8>,
}

/// Writes values that are in memory as an array of `shape`.
pub(super) fn write_values<T: patchlens_compute::Element>(
    folder: &mut SegmentFolder,
    path: &str,
    shape: &[usize],
    values: &[T],
    codec: Option<Codec>,
) -> Result<()> {
    let array = InMemory::from(Tensor::from_values(shape, values));
    ArrayCopy::plain(&array, codec).write(folder, path)?;
    Ok(())
}

impl<'a> ArrayCopy<'a> {
    /// The copy of an array that is neither an image nor labels: in runs of whole rows, with no statistics.
    pub(super) fn plain(source: &'a dyn Array, codec: Option<Codec>) -> Self {
        Self {
            source,
            chunk_shape: SourceGrid::from(source.info()).plain_chunk_shape(),
            axis_order: (0..source.info().shape.len()).collect(),
            axis_names: None,
            codec,
            measure: Measure::Nothing,
            wave_bytes: DEFAULT_WAVE_BYTES,
            progress: &(),
        }
    }

    /// Writes the array at `path` in the segment.
    pub(super) fn write(&self, folder: &mut SegmentFolder, path: &str) -> Result<WrittenArray> {
        let block_shape = self.block_shape();
        let middle = self.middle_region(&block_shape);
        let middle_block = self.read_block(&middle)?;
        let codec = self.codec_for(&middle_block);

        let mut shards = ShardWriter::new(&folder.create_node_folder(path)?, self.spec(codec));
        let mut tally = Tally::default();
        let mut append = |block: Block| {
            tally.merge(block.tally);
            let chunks = block.chunks.iter();
            shards.append(
                chunks.map(|chunk| EncodedChunk { index: self.in_stored_order(&chunk.index), bytes: &chunk.bytes }),
            )
        };
        // The middle block goes first, so that it need not be read again or held until its turn.
        append(self.encode(middle_block, codec))?;
        let other_regions = self.whole_region().split(&block_shape).filter(|region| *region != middle);
        let wave_len = self.wave_bytes / self.source_grid().size_bytes(&block_shape);
        in_waves(other_regions, wave_len, |region| Ok(self.encode(self.read_block(region)?, codec)), append)?;

        let stored = folder.add_array(path, self.spec(codec), shards.finish()?)?;
        let mut inverse_order: Vec<usize> = (0..self.axis_order.len()).collect();
        inverse_order.sort_by_key(|&axis| self.axis_order[axis]);
        Ok(WrittenArray { array: Transposed::wrap(stored, &inverse_order), tally })
    }

    /// Estimates the bytes that [`Self::write`] would store, from a few blocks.
    pub(super) fn estimate_bytes(&self) -> Result<f64> {
        let whole = self.whole_region();
        let block_shape = self.block_shape();
        let codec = self.codec_for(&self.read_block(&self.middle_region(&block_shape))?);
        let mut tried_elements = 0;
        let mut stored_bytes = 0;
        for region in tiling::sample_cells(&whole, &block_shape, ESTIMATED_BLOCKS) {
            tried_elements += region.len();
            for chunk in self.encode(self.read_block(&region)?, codec).chunks {
                stored_bytes += chunk.bytes.len() + INDEX_ENTRY_BYTES;
            }
        }
        Ok(stored_bytes as f64 * whole.len() as f64 / tried_elements.max(1) as f64)
    }

    fn whole_region(&self) -> Region {
        Region::whole(&self.source.info().shape)
    }

    fn source_grid(&self) -> SourceGrid<'_> {
        SourceGrid::from(self.source.info())
    }

    fn block_shape(&self) -> Vec<u64> {
        self.source_grid().block_shape(&self.chunk_shape, self.wave_bytes)
    }

    /// The region of the middle block, which is the most typical and so decides the codec.
    fn middle_region(&self, block_shape: &[u64]) -> Region {
        let whole = self.whole_region();
        let index: Vec<u64> = whole.cells(block_shape).shape.iter().map(|count| count / 2).collect();
        Region::cell(&index, block_shape).intersection(&whole)
    }

    /// The codec that was asked for, or else the one that a trial on this block picks.
    fn codec_for(&self, block: &Block) -> Codec {
        self.codec.unwrap_or_else(|| {
            let chunks: Vec<&[u8]> = block.chunks.iter().map(|chunk| chunk.bytes.as_slice()).collect();
            choose_codec(&chunks, self.source.info().dtype.size_bytes())
        })
    }

    /// Rearranges a value for each of the source's axes into the order of the stored axes.
    fn in_stored_order<T: Clone>(&self, per_axis: &[T]) -> Vec<T> {
        self.axis_order.iter().map(|&axis| per_axis[axis].clone()).collect()
    }

    fn spec(&self, codec: Codec) -> ArraySpec {
        let info = self.source.info();
        let element = Element::Number(info.dtype);
        let axis_names = self.axis_names.map(|letters| Vec::from_iter(letters.chars().map(String::from)));
        ArraySpec {
            shape: self.in_stored_order(&info.shape),
            element,
            fill: element.zero(),
            shard_shape: self.in_stored_order(&self.source_grid().shard_shape(&self.chunk_shape)),
            chunk_shape: self.in_stored_order(&self.chunk_shape),
            codec,
            dimension_names: axis_names.map(|names| self.in_stored_order(&names)),
        }
    }

    /// Reads a region of the source, and cuts it into chunks that are not yet compressed.
    fn read_block(&self, region: &Region) -> Result<Block> {
        let selection = Selection::of(region);
        let read = ArrayRead::plan(self.source, &selection)?;
        // Where the source stores nothing there are no chunks, but the zeros still count among an image's values.
        let needs_values = !read.is_all_zeros() || matches!(self.measure, Measure::Values { .. });
        let block = if needs_values { self.cut_block(&load_in_parallel(&read)?, region) } else { Block::default() };
        self.progress.advance(region.len() * self.source.info().dtype.size_bytes() as u64);
        Ok(block)
    }

    fn cut_block(&self, values: &Tensor, region: &Region) -> Block {
        let array_shape = &self.source.info().shape;
        let mut block = Block::default();
        if let Measure::Values { invalid } = self.measure {
            block.tally = Tally::of_image(values, array_shape.iter().product(), invalid);
        }
        // A cell is one chunk or, in one-hot labels, the chunks of every class at one position. Those are tested for
        // zeros together, and stored next to each other.
        let mut cell_shape = self.chunk_shape.clone();
        if let Measure::Classes { one_hot_axis: Some(axis) } = self.measure {
            cell_shape[axis] = array_shape[axis];
        }
        let cells: Vec<Region> = region.split(&cell_shape).collect();
        let cut_cells: Vec<Block> = cells.par_iter().map(|cell| self.cut_cell(values, region, cell)).collect();
        for cell in cut_cells {
            block.chunks.extend(cell.chunks);
            block.tally.merge(cell.tally);
        }
        block
    }

    /// Copies the chunks of one `cell` out of `values`, which are those of `region`, into the stored axis order.
    fn cut_cell(&self, values: &Tensor, region: &Region, cell: &Region) -> Block {
        let dtype = values.dtype();
        let element_bytes = dtype.size_bytes();
        let layout = Layout::row_major(values.shape());
        let mut cut = Block::default();
        if strided::is_zero_box(element_bytes, &cell.shape_usize(), values.bytes(), &layout.at(cell.offset_in(region)))
        {
            return cut;
        }
        let stored_shape = Region::whole(&self.in_stored_order(&self.chunk_shape)).shape_usize();
        let chunk_bytes = stored_shape.iter().product::<usize>() * element_bytes;
        for part in cell.split(&self.chunk_shape) {
            // Spare capacity for the checksum saves moving the chunk to append it.
            let mut bytes = vec![0; chunk_bytes + CHECKSUM_BYTES];
            bytes.truncate(chunk_bytes);
            let from = (values.bytes(), &layout.at(part.offset_in(region)).permuted(&self.axis_order));
            let to = (bytes.as_mut_slice(), &Layout::row_major(&stored_shape));
            strided::copy(element_bytes, &self.in_stored_order(&part.shape_usize()), from, to);
            if strided::is_zero(&bytes) {
                continue;
            }
            match self.measure {
                Measure::Nothing => {}
                Measure::Values { .. } => cut.tally.add_to_digest(&part.start, &bytes),
                Measure::Classes { one_hot_axis } => {
                    let channel = one_hot_axis.map(|axis| part.start[axis]);
                    cut.tally.merge(Tally::of_labels(dtype, &bytes, channel));
                }
            }
            cut.chunks.push(Chunk { index: part.cells(&self.chunk_shape).start, bytes });
        }
        cut
    }

    /// Compresses a block's chunks, on every core.
    fn encode(&self, mut block: Block, codec: Codec) -> Block {
        let element_bytes = self.source.info().dtype.size_bytes();
        block.chunks.par_iter_mut().for_each(|chunk| {
            chunk.bytes = codec.encode(std::mem::take(&mut chunk.bytes), element_bytes);
        });
        block
    }
}
