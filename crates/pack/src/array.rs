//! Copying an array into shards: blocks are decoded and cut into chunks on every core, and appended in order.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{Fresh, Tensor};
use patchlens_dataset::statistics::Tally;
use patchlens_formats::zarr::{ArraySpec, Codec, Manifest, ShardIndex};
use patchlens_formats::{Array, Read, Region, Selection};
use rayon::prelude::*;

use crate::{Error, Result, tiling};

/// The blocks in work at one time hold about this much, and those being written as much again.
const WAVE_BYTES: u64 = 64 << 20;

/// Decoding is slower than reading, so a codec must shrink an array this many times to be worth it.
const WORTHWHILE: [(Codec, f64); 2] = [(Codec::Lz4, 2.0), (Codec::Zstd, 2.5)];
const TRIAL_CHUNKS: usize = 8;

/// What to learn about an array while it passes.
#[derive(Clone, Copy)]
pub(crate) enum Measure {
    Nothing,
    /// With its invalid value.
    Image(Option<f64>),
    /// With the axis of the classes, if the labels are one-hot.
    Labels(Option<usize>),
}

/// One array to write. Shapes here are in the source's axis order.
pub(crate) struct ArrayCopy<'a> {
    pub(crate) source: &'a dyn Array,
    pub(crate) chunk_shape: Vec<u64>,
    /// Stored axis `n` is the source's axis `order[n]`.
    pub(crate) order: Vec<usize>,
    /// A letter for each of the source's axes.
    pub(crate) axes: Option<&'a str>,
    pub(crate) codec: Option<Codec>,
    pub(crate) measure: Measure,
    pub(crate) progress: &'a (dyn Fn(u64) + Sync),
}

/// A block's chunks that are not all zeros, by their index in the source's axis order.
struct Block {
    chunks: Vec<(Vec<u64>, Vec<u8>)>,
    tally: Tally,
}

impl<'a> ArrayCopy<'a> {
    /// An array that is neither an image nor labels.
    pub(crate) fn plain(source: &'a dyn Array, codec: Option<Codec>) -> Self {
        let (chunk_shape, order) = (tiling::plain_chunks(source.info()), (0..source.info().shape.len()).collect());
        Self { source, chunk_shape, order, axes: None, codec, measure: Measure::Nothing, progress: &|_| {} }
    }

    pub(crate) fn run(&self, folder: &Path) -> Result<(ArraySpec, Manifest, Tally)> {
        let info = self.source.info();
        let (whole, block_shape) = (Region::whole(&info.shape), tiling::blocks(info, &self.chunk_shape));
        let block_bytes = block_shape.iter().product::<u64>() * info.dtype.size_bytes() as u64;
        let wave_len = (WAVE_BYTES / block_bytes).clamp(1, 2 * rayon::current_num_threads() as u64) as usize;

        // The middle block is the most typical, so it goes first and decides the codec.
        let middle: Vec<u64> = whole.cells(&block_shape).shape.iter().map(|count| count / 2).collect();
        let middle = Region::cell(&middle, &block_shape).intersection(&whole);
        let first = self.cut(&middle)?;
        let codec = self.codec.unwrap_or_else(|| trial(&first, info.dtype.size_bytes()));
        let spec = self.spec(codec);

        let (mut shards, mut tally) = (Shards { folder, spec: &spec, written: BTreeMap::new() }, Tally::default());
        let mut regions = whole.split(&block_shape).filter(|region| *region != middle);
        let mut done = vec![self.encode(first, codec)];
        while !done.is_empty() {
            let wave: Vec<Region> = regions.by_ref().take(wave_len).collect();
            let append = || {
                done.into_iter().try_for_each(|block| {
                    tally.merge(block.tally);
                    shards.append(block.chunks.iter().map(|(index, bytes)| (self.stored(index), bytes.as_slice())))
                })
            };
            let prepare =
                || wave.par_iter().map(|region| Ok(self.encode(self.cut(region)?, codec))).collect::<Result<Vec<_>>>();
            let (appended, prepared) = rayon::join(append, prepare);
            done = appended.and(prepared)?;
        }
        let manifest = shards.finish()?;
        Ok((spec, manifest, tally))
    }

    fn stored<T: Clone>(&self, values: &[T]) -> Vec<T> {
        self.order.iter().map(|&axis| values[axis].clone()).collect()
    }

    fn spec(&self, codec: Codec) -> ArraySpec {
        let info = self.source.info();
        ArraySpec {
            shape: self.stored(&info.shape),
            dtype: info.dtype,
            shard_shape: self.stored(&tiling::shards(info, &self.chunk_shape)),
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
        (self.progress)(region.len() * info.dtype.size_bytes() as u64);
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
            let mut bytes = Vec::with_capacity(size_bytes + 4);
            bytes.resize(size_bytes, 0);
            let from = (values.bytes(), &layout.at(part.offset_in(block)).permuted(&self.order));
            let to = (bytes.as_mut_slice(), &Layout::row_major(&stored_shape));
            strided::copy(dtype.size_bytes(), &self.stored(&part.shape_usize()), from, to);
            if strided::is_zero(&bytes) {
                continue;
            }
            if let Measure::Labels(classes) = self.measure {
                tally.merge(Tally::of_labels(dtype, &bytes, classes.map(|axis| part.start[axis])));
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

fn load_in_parallel(read: &Read) -> Result<Tensor> {
    let out = Mutex::new(read.start(&Fresh));
    read.batches().collect::<Vec<_>>().into_par_iter().try_for_each_init(Vec::new, |scratch, batch| {
        read.decode(batch, scratch, |piece, decoded| {
            read.place(piece, decoded, &mut out.lock().unwrap_or_else(PoisonError::into_inner))
        })
    })?;
    Ok(out.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// The fastest codec that shrinks some of the block's chunks enough. A block of zeros suggests a sparse array.
fn trial(block: &Block, element_bytes: usize) -> Codec {
    let chunks: Vec<&Vec<u8>> =
        block.chunks.iter().map(|(_, bytes)| bytes).step_by(block.chunks.len().div_ceil(TRIAL_CHUNKS).max(1)).collect();
    let plain_bytes: usize = chunks.iter().map(|bytes| bytes.len()).sum();
    let is_worthwhile = |&(codec, ratio): &(Codec, f64)| {
        let encoded_bytes: usize =
            chunks.par_iter().map(|bytes| codec.encode(bytes.to_vec(), element_bytes).len()).sum();
        plain_bytes as f64 >= ratio * encoded_bytes as f64
    };
    WORTHWHILE.into_iter().find(is_worthwhile).map_or(Codec::None, |(codec, _)| codec)
}

/// The shard files of one array. Chunks are appended as they come, so memory does not depend on a shard's size.
struct Shards<'a> {
    folder: &'a Path,
    spec: &'a ArraySpec,
    /// The index and the size so far of each shard, by its file name.
    written: BTreeMap<String, (ShardIndex, u64)>,
}

impl Shards<'_> {
    fn append<'b>(&mut self, chunks: impl Iterator<Item = (Vec<u64>, &'b [u8])>) -> Result<()> {
        let mut parts: BTreeMap<String, Vec<&[u8]>> = BTreeMap::new();
        for (chunk, bytes) in chunks {
            let key = ArraySpec::shard_key(&self.spec.shard_of(&chunk));
            let (index, size) =
                self.written.entry(key.clone()).or_insert_with(|| (ShardIndex::empty(self.spec.chunks_per_shard()), 0));
            index.set(self.spec.place_in_shard(&chunk), *size..*size + bytes.len() as u64);
            *size += bytes.len() as u64;
            parts.entry(key).or_default().push(bytes);
        }
        parts.iter().try_for_each(|(key, parts)| append_to(&self.folder.join(key), parts))
    }

    fn finish(self) -> Result<Manifest> {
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
        file.flush()
    };
    append().map_err(Error::writing(path))
}
