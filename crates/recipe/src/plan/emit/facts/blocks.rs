//! Dividing a value into the blocks of a survey, so that each takes little memory and few chunks are decoded twice.
//!
//! No fact depends on the blocks, so they are free to follow the storage.

use patchlens_compute::FRACTION_BITS;

use crate::plan::geometry::ONE;
use crate::plan::value::{Base, DeferredWork, Value};

/// A block is computed from about this many elements of the fields, unless one chunk has more.
const BLOCK_ELEMENTS: f64 = (1 << 21) as f64;

/// A regular grid of blocks over a value.
pub(super) struct Blocks {
    axes: Vec<BlockAxis>,
}

struct BlockAxis {
    value_len: usize,
    block_len: usize,
    /// How much of the first block lies before the value.
    offset: usize,
}

/// One box of a value.
pub(super) struct Block {
    pub(super) start: Vec<usize>,
    pub(super) shape: Vec<usize>,
}

/// How the storage under a value is divided, as seen along the value's axes.
struct Storage {
    grains: Vec<Grain>,
    is_chunked: bool,
    /// How many stored elements make one of the value's.
    elements_read: f64,
}

/// The least stretch of an axis that is worth a read, such as a chunk's.
#[derive(Clone, Copy)]
struct Grain {
    len: usize,
    /// How far into a grain the index 0 lies.
    offset: usize,
}

impl Grain {
    fn of_len(len: usize) -> Self {
        Self { len: len.max(1), offset: 0 }
    }
}

impl Blocks {
    /// The blocks of a value that has no empty axis. Each has all of `whole_axis`, if that is given.
    pub(super) fn of(value: &Value, whole_axis: Option<usize>) -> Self {
        let Storage { mut grains, is_chunked, elements_read } = Storage::under(value);
        let shape = value.shape();
        if let Some(axis) = whole_axis {
            grains[axis] = Grain::of_len(shape[axis]);
        }
        let mut block: Vec<usize> = grains.iter().zip(&shape).map(|(grain, &len)| grain.len.min(len)).collect();
        while 2.0 * elements_read * block.iter().map(|&len| len as f64).product::<f64>() <= BLOCK_ELEMENTS {
            let short_axes = (0..shape.len()).rev().filter(|&axis| block[axis] < shape[axis]);
            // Cubes share the fewest chunks with their neighbours. In a plain file, long rows make long reads.
            let next_axis = if is_chunked {
                short_axes.min_by_key(|&axis| block[axis])
            } else {
                short_axes.max_by_key(|&axis| (grains[axis].len, axis))
            };
            let Some(axis) = next_axis else { break };
            block[axis] = shape[axis].min(2 * block[axis]);
        }
        let along = |axis: usize| BlockAxis {
            value_len: shape[axis],
            block_len: block[axis],
            offset: if block[axis] < shape[axis] { grains[axis].offset } else { 0 },
        };
        Self { axes: (0..shape.len()).map(along).collect() }
    }

    /// The block with this number, if there are so many.
    pub(super) fn get(&self, mut number: u64) -> Option<Block> {
        let mut block = Block { start: vec![0; self.axes.len()], shape: vec![0; self.axes.len()] };
        for (axis, &BlockAxis { value_len, block_len, offset }) in self.axes.iter().enumerate().rev() {
            let count = (offset + value_len).div_ceil(block_len) as u64;
            let index = (number % count) as usize;
            number /= count;
            block.start[axis] = (index * block_len).saturating_sub(offset);
            block.shape[axis] = value_len.min((index + 1) * block_len - offset) - block.start[axis];
        }
        (number == 0).then_some(block)
    }
}

impl Storage {
    fn under(value: &Value) -> Self {
        let base = Self::under_base(value);
        let geometry = &value.geometry;
        let grain_along = |direction: &[i64]| {
            let Some(base_axis) = main_axis(direction) else { return Grain::of_len(1) };
            let Grain { len, offset } = base.grains[base_axis];
            let first = (geometry.origin[base_axis] >> FRACTION_BITS) + offset as i64;
            let from_boundary = if direction[base_axis] > 0 { first } else { -first - 1 };
            Grain { len, offset: from_boundary.rem_euclid(len as i64) as usize }
        };
        let grains = geometry.axes.iter().map(|axis| grain_along(&axis.direction)).collect();
        let longest_step = |direction: &[i64]| direction.iter().map(|step| step.abs()).fold(ONE, i64::max);
        let steps = geometry.axes.iter().map(|axis| longest_step(&axis.direction) as f64 / ONE as f64);
        Self { grains, elements_read: base.elements_read * steps.product::<f64>(), ..base }
    }

    /// As [`Self::under`], along the axes of the value's base.
    fn under_base(value: &Value) -> Self {
        match &value.base {
            Base::Node(_) => unreachable!("a value with facts has emitted nothing"),
            Base::Unread(unread) => {
                let layout = unread.field.array().disk_layout();
                let grains = layout.grain.iter().map(|&len| Grain::of_len(len as usize)).collect();
                Self { grains, is_chunked: layout.is_chunked, elements_read: 1.0 }
            }
            Base::Resampled(resampling) => {
                let mut storage = Self::under(&resampling.source);
                for pass in &resampling.passes {
                    let scale =
                        pass.resampler.output_len() as f64 / resampling.source.geometry.len_of(pass.axis) as f64;
                    storage.grains[pass.axis] = Grain::of_len((storage.grains[pass.axis].len as f64 * scale) as usize);
                    storage.elements_read /= scale.min(1.0);
                }
                storage
            }
            Base::Deferred(deferred) => {
                let mut storage = Self::under(&deferred.sources[0]);
                if let DeferredWork::Fold { axis, .. } = deferred.work {
                    storage.elements_read *= deferred.sources[0].geometry.len_of(axis) as f64;
                }
                storage
            }
        }
    }
}

/// The axis of the base along which a direction moves the most, if it moves at all.
fn main_axis(direction: &[i64]) -> Option<usize> {
    (0..direction.len()).filter(|&axis| direction[axis] != 0).max_by_key(|&axis| direction[axis].abs())
}
