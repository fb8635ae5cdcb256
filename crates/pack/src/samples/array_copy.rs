//! Copies one array into a segment, and tallies its statistics on the way.
//!
//! A *segment* is a folder of the store that holds some samples. Each array in it is divided into *chunks*, which are
//! compressed separately and collected in files called *shards*.
//!
//! The source is read in *blocks*, which are boxes of many chunks, and a *wave* is the set of blocks that are processed
//! together. The blocks of a wave are decoded, cut into chunks and compressed on every core, and then appended to the
//! shards in order.

use std::sync::Arc;

use patchlens_compute::Tensor;
use patchlens_compute::parts::ExactMoments;
use patchlens_compute::strided::{self, Layout};
use patchlens_dataset::labels::{LabelTally, ValueRule};
use patchlens_dataset::statistics::Tally;
use patchlens_formats::zarr::{ArraySpec, Codec, Element};
use patchlens_formats::{Array, ArrayRead, InMemory, Region, Selection, Transposed};
use rayon::prelude::*;

use super::facts::MomentsRule;
use super::segment_folder::SegmentFolder;
use crate::error::Result;
use crate::options::DEFAULT_WAVE_BYTES;
use crate::parallel::{in_waves, load_in_parallel};
use crate::progress::Progress;
use crate::shards::{EncodedChunk, ShardWriter, choose_codec};
use crate::tiling::{self, SourceGrid};

/// How many blocks are sampled and compressed to estimate an array's stored size.
const SAMPLED_BLOCKS: u64 = 6;

/// The size of a chunk's entry in its shard's index.
const INDEX_ENTRY_BYTES: usize = 16;

/// The size of the checksum that every codec appends to a chunk.
const CHECKSUM_BYTES: usize = 4;

/// Which statistics to tally while an array is copied.
#[derive(Clone, Copy)]
pub(super) enum Measure {
    Nothing,
    /// The distribution and the digest of the values. `invalid` is the field's marker for "no data", and elements that
    /// equal it are left out of the distribution.
    Values {
        invalid: Option<f64>,
    },
    /// How many voxels each class has. In one-hot labels, `one_hot_axis` is the axis of the classes.
    Classes {
        one_hot_axis: Option<usize>,
        rule: ValueRule,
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
    /// How to sum the exact moments, if they are wanted.
    pub(super) moments: Option<MomentsRule>,
    /// The total size of the blocks in one wave.
    pub(super) wave_bytes: u64,
    pub(super) progress: &'a dyn Progress,
}

/// The result of a copy.
pub(super) struct WrittenArray {
    /// The stored array, seen in the source's axis order.
    pub(super) array: Arc<dyn Array>,
    pub(super) tally: Tally,
    pub(super) moments: ExactMoments,
}

/// A box of the array that has been cut into chunks.
#[derive(Default)]
struct Block {
    /// The chunks that are not all zeros.
    chunks: Vec<Chunk>,
    tally: Tally,
    moments: ExactMoments,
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
            moments: None,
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
        let mut moments = ExactMoments::default();
        let mut append = |block: Block| {
            moments.merge(&block.moments);
            tally.merge(block.tally);
            let chunks = block.chunks.iter();
            shards.append(
                chunks.map(|chunk| EncodedChunk { index: self.in_stored_order(&chunk.index), bytes: &chunk.bytes }),
            )
        };
        // The middle block goes first, so that it need not be read again or held until its turn.
        append(self.encode(middle_block, codec))?;
        let other_regions = self.whole_region().split(&block_shape).filter(|region| *region != middle);
        // This is how many blocks fit in a wave.
        let wave_len = self.wave_bytes / self.source_grid().size_bytes(&block_shape);
        in_waves(other_regions, wave_len, |region| Ok(self.encode(self.read_block(region)?, codec)), append)?;

        let stored = folder.add_array(path, self.spec(codec), shards.finish()?)?;
        let mut inverse_order: Vec<usize> = (0..self.axis_order.len()).collect();
        inverse_order.sort_by_key(|&axis| self.axis_order[axis]);
        Ok(WrittenArray { array: Transposed::wrap(stored, &inverse_order), tally, moments })
    }

    /// Estimates the bytes that [`Self::write`] would store, from a few blocks.
    pub(super) fn estimate_bytes(&self) -> Result<f64> {
        let whole = self.whole_region();
        let block_shape = self.block_shape();
        let codec = self.codec_for(&self.read_block(&self.middle_region(&block_shape))?);
        let mut tried_elements = 0;
        let mut stored_bytes = 0;
        for region in tiling::sample_cells(&whole, &block_shape, SAMPLED_BLOCKS) {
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

    /// The region of the block at the array's centre. It decides the codec, because the edges of an image are often
    /// empty and would compress unusually well.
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
        let needs_values =
            !read.is_all_zeros() || matches!(self.measure, Measure::Values { .. }) || self.moments.is_some();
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
        if let Some(rule) = self.moments {
            block.moments = rule.sum(values, region);
        }
        // A stack is one chunk or, in one-hot labels, the chunks of every class at one position. A stack's chunks are
        // tested for zeros together, and stored next to each other.
        let mut stack_shape = self.chunk_shape.clone();
        if let Measure::Classes { one_hot_axis: Some(axis), .. } = self.measure {
            stack_shape[axis] = array_shape[axis];
        }
        let stacks: Vec<Region> = region.split(&stack_shape).collect();
        let cut_stacks: Vec<Block> = stacks.par_iter().map(|stack| self.cut_stack(values, region, stack)).collect();
        for stack in cut_stacks {
            block.chunks.extend(stack.chunks);
            block.tally.merge(stack.tally);
        }
        block
    }

    /// Copies the chunks of one `stack` out of `values`, transposing them into the stored axis order. `values` holds
    /// the elements of `region`, which contains the stack.
    fn cut_stack(&self, values: &Tensor, region: &Region, stack: &Region) -> Block {
        let dtype = values.dtype();
        let element_bytes = dtype.size_bytes();
        let layout = Layout::row_major(values.shape());
        let mut cut = Block::default();
        let stack_layout = layout.at(stack.offset_in(region));
        if strided::is_zero_box(element_bytes, &stack.shape_usize(), values.bytes(), &stack_layout) {
            return cut;
        }
        let stored_shape: Vec<usize> =
            self.in_stored_order(&self.chunk_shape).iter().map(|&len| len as usize).collect();
        let chunk_bytes = stored_shape.iter().product::<usize>() * element_bytes;
        for chunk_region in stack.split(&self.chunk_shape) {
            // Spare capacity for the checksum saves moving the chunk to append it.
            let mut bytes = vec![0; chunk_bytes + CHECKSUM_BYTES];
            bytes.truncate(chunk_bytes);
            let from = (values.bytes(), &layout.at(chunk_region.offset_in(region)).permuted(&self.axis_order));
            let to = (bytes.as_mut_slice(), &Layout::row_major(&stored_shape));
            strided::copy(element_bytes, &self.in_stored_order(&chunk_region.shape_usize()), from, to);
            if strided::is_zero(&bytes) {
                continue;
            }
            match self.measure {
                Measure::Nothing => {}
                // The digest depends on the chunks and the axis order, so it is not comparable with a health scan's.
                Measure::Values { .. } => cut.tally.add_to_digest(&chunk_region.start, &bytes),
                Measure::Classes { one_hot_axis, rule } => {
                    let channel = one_hot_axis.map(|axis| chunk_region.start[axis]);
                    cut.tally.merge(LabelTally::of_chunk(dtype, &bytes, channel, rule).into());
                }
            }
            // `cells` divides by the chunk shape, which turns the region's start into the chunk's index.
            let index = chunk_region.cells(&self.chunk_shape).start;
            cut.chunks.push(Chunk { index, bytes });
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
