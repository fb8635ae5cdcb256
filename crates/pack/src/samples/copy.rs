//! Copying an array into shards: blocks are decoded and cut into chunks on every core, and appended in order.

use std::sync::{Arc, Mutex, PoisonError};

use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{Fresh, Tensor};
use patchlens_dataset::statistics::Tally;
use patchlens_formats::zarr::{ArraySpec, Codec, Element};
use patchlens_formats::{Array, Read, Region, Selection, Transposed};
use rayon::prelude::*;

use super::folder::ZarrFolder;
use crate::shards::{Shards, in_waves, trial};
use crate::tiling::{self, Grid};
use crate::{Options, Progress, Result};

/// An estimate encodes this many blocks.
const ESTIMATED_BLOCKS: u64 = 6;

/// What to learn about an array while it passes.
#[derive(Clone, Copy)]
pub(super) enum Measure {
    Nothing,
    /// With its invalid value.
    Image(Option<f64>),
    /// With the axis of the classes, if the labels are one-hot.
    Labels(Option<usize>),
}

/// One array to write. Shapes here are in the source's axis order.
pub(super) struct ArrayCopy<'a> {
    pub(super) source: &'a dyn Array,
    pub(super) chunk_shape: Vec<u64>,
    /// Stored axis `n` is the source's axis `order[n]`.
    pub(super) order: Vec<usize>,
    /// A letter for each of the source's axes.
    pub(super) axes: Option<&'a str>,
    pub(super) codec: Option<Codec>,
    pub(super) measure: Measure,
    pub(super) wave_bytes: u64,
    pub(super) progress: &'a dyn Progress,
}

/// A block's chunks that are not all zeros, by their index in the source's axis order.
struct Block {
    chunks: Vec<(Vec<u64>, Vec<u8>)>,
    tally: Tally,
}

impl<'a> ArrayCopy<'a> {
    /// An array that is neither an image nor labels.
    pub(super) fn plain(source: &'a dyn Array, codec: Option<Codec>) -> Self {
        let (chunk_shape, order) = (Grid::from(source.info()).plain_chunks(), (0..source.info().shape.len()).collect());
        let wave_bytes = Options::default().wave_bytes();
        Self { source, chunk_shape, order, axes: None, codec, measure: Measure::Nothing, wave_bytes, progress: &() }
    }

    fn block_shape(&self) -> Vec<u64> {
        Grid::from(self.source.info()).blocks(&self.chunk_shape, self.wave_bytes)
    }

    /// The middle block is the most typical, so it decides the codec.
    fn middle(&self, block_shape: &[u64]) -> Result<(Region, Block, Codec)> {
        let whole = Region::whole(&self.source.info().shape);
        let middle: Vec<u64> = whole.cells(block_shape).shape.iter().map(|count| count / 2).collect();
        let middle = Region::cell(&middle, block_shape).intersection(&whole);
        let block = self.cut(&middle)?;
        let chunks = Vec::from_iter(block.chunks.iter().map(|(_, bytes)| &bytes[..]));
        let codec = self.codec.unwrap_or_else(|| trial(&chunks, self.source.info().dtype.size_bytes()));
        Ok((middle, block, codec))
    }

    /// Writes the array, and opens what was written in the source's axis order.
    pub(super) fn write(&self, folder: &mut ZarrFolder, path: &str) -> Result<(Arc<dyn Array>, Tally)> {
        let (info, block_shape) = (self.source.info(), self.block_shape());
        let (middle, first, codec) = self.middle(&block_shape)?;
        let (mut shards, mut tally) = (Shards::new(&folder.create(path)?, self.spec(codec)), Tally::default());
        let mut append = |block: Block| {
            tally.merge(block.tally);
            shards.append(block.chunks.iter().map(|(index, bytes)| (self.stored(index), bytes.as_slice())))
        };
        append(self.encode(first, codec))?;
        let regions = Region::whole(&info.shape).split(&block_shape).filter(|region| *region != middle);
        let wave_len = self.wave_bytes / Grid::from(info).size_bytes(&block_shape);
        in_waves(regions, wave_len, |region| Ok(self.encode(self.cut(region)?, codec)), append)?;

        let mut back: Vec<usize> = (0..self.order.len()).collect();
        back.sort_by_key(|&axis| self.order[axis]);
        Ok((Transposed::wrap(folder.array(path, self.spec(codec), shards.finish()?)?, &back), tally))
    }

    /// The bytes that `write` would store, from a few blocks.
    pub(super) fn estimate(&self) -> Result<f64> {
        let (whole, block_shape) = (Region::whole(&self.source.info().shape), self.block_shape());
        let ((.., codec), mut elements, mut size_bytes) = (self.middle(&block_shape)?, 0, 0);
        for region in tiling::spread(&whole, &block_shape, ESTIMATED_BLOCKS) {
            elements += region.len();
            size_bytes +=
                self.encode(self.cut(&region)?, codec).chunks.iter().map(|(_, bytes)| bytes.len() + 16).sum::<usize>();
        }
        Ok(size_bytes as f64 * whole.len() as f64 / elements.max(1) as f64)
    }

    fn stored<T: Clone>(&self, values: &[T]) -> Vec<T> {
        self.order.iter().map(|&axis| values[axis].clone()).collect()
    }

    fn spec(&self, codec: Codec) -> ArraySpec {
        let info = self.source.info();
        ArraySpec {
            shape: self.stored(&info.shape),
            element: Element::Number(info.dtype),
            fill: Element::Number(info.dtype).zero(),
            shard_shape: self.stored(&Grid::from(info).shards(&self.chunk_shape)),
            chunk_shape: self.stored(&self.chunk_shape),
            codec,
            dimension_names: self.axes.map(|axes| self.stored(&axes.chars().map(String::from).collect::<Vec<_>>())),
        }
    }

    /// Reads a block and cuts it into chunks that are not yet encoded.
    fn cut(&self, region: &Region) -> Result<Block> {
        let info = self.source.info();
        let selection = Selection::of(region);
        let read = Read::plan(self.source, &selection)?;
        let mut block = Block { chunks: Vec::new(), tally: Tally::default() };
        if !read.is_blank() || matches!(self.measure, Measure::Image(_)) {
            let values = load_in_parallel(&read)?;
            if let Measure::Image(invalid) = self.measure {
                block.tally = Tally::of_image(&values, info.shape.iter().product(), invalid);
            }
            // A cell is the chunks of every class at one place. They are tested together and stored together.
            let mut cell_shape = self.chunk_shape.clone();
            if let Measure::Labels(Some(axis)) = self.measure {
                cell_shape[axis] = info.shape[axis];
            }
            let cells: Vec<Region> = region.split(&cell_shape).collect();
            for Block { chunks, tally } in
                cells.par_iter().map(|cell| self.cut_cell(&values, region, cell)).collect::<Vec<_>>()
            {
                block.chunks.extend(chunks);
                block.tally.merge(tally);
            }
        }
        self.progress.advance(region.len() * info.dtype.size_bytes() as u64);
        Ok(block)
    }

    fn cut_cell(&self, values: &Tensor, block: &Region, cell: &Region) -> Block {
        let (dtype, layout) = (values.dtype(), Layout::row_major(values.shape()));
        let (mut chunks, mut tally) = (Vec::new(), Tally::default());
        if strided::is_zero_box(
            dtype.size_bytes(),
            &cell.shape_usize(),
            values.bytes(),
            &layout.at(cell.offset_in(block)),
        ) {
            return Block { chunks, tally };
        }
        let stored_shape = Region::whole(&self.stored(&self.chunk_shape)).shape_usize();
        let size_bytes = stored_shape.iter().product::<usize>() * dtype.size_bytes();
        for part in cell.split(&self.chunk_shape) {
            // Room for the checksum saves moving the chunk to append it.
            let mut bytes = vec![0; size_bytes + 4];
            bytes.truncate(size_bytes);
            let from = (values.bytes(), &layout.at(part.offset_in(block)).permuted(&self.order));
            let to = (bytes.as_mut_slice(), &Layout::row_major(&stored_shape));
            strided::copy(dtype.size_bytes(), &self.stored(&part.shape_usize()), from, to);
            if strided::is_zero(&bytes) {
                continue;
            }
            if let Measure::Labels(classes) = self.measure {
                tally.merge(Tally::of_labels(dtype, &bytes, classes.map(|axis| part.start[axis])));
            }
            if let Measure::Image(_) = self.measure {
                tally.digest(&part.start, &bytes);
            }
            chunks.push((part.cells(&self.chunk_shape).start, bytes));
        }
        Block { chunks, tally }
    }

    fn encode(&self, mut block: Block, codec: Codec) -> Block {
        let element_bytes = self.source.info().dtype.size_bytes();
        block.chunks.par_iter_mut().for_each(|(_, bytes)| *bytes = codec.encode(std::mem::take(bytes), element_bytes));
        block
    }
}

pub(crate) fn load_in_parallel(read: &Read) -> Result<Tensor> {
    let out = Mutex::new(read.start(&Fresh));
    read.batches().collect::<Vec<_>>().into_par_iter().try_for_each_init(Vec::new, |scratch, batch| {
        read.decode(batch, scratch, |row, decoded| {
            read.place(row, decoded, out.lock().unwrap_or_else(PoisonError::into_inner).bytes_mut())
        })
    })?;
    Ok(out.into_inner().unwrap_or_else(PoisonError::into_inner))
}
