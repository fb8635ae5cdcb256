//! Assembles a brick, which is a box of a layer with one 32-bit value for each voxel, from one or more reads.
//!
//! A *layer* is a field as it is drawn, and a *tiling* divides one of its resolutions into bricks. A *part* is the
//! piece of a brick that one read supplies.

use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{DType, Tensor};

use crate::layer::{Layer, ReadRequest};
use crate::tiling::{BrickPart, Tiling};
use crate::voxel_values::{display_values, packed_colours};

/// Which of a voxel's values is drawn.
#[derive(Clone, Copy)]
pub enum DrawnChannels {
    Channel(u64),
    /// The first three channels as red, green and blue. This range of values is mapped to zero to full brightness.
    Colour([f64; 2]),
}

/// A brick that is being assembled. The caller does each of its reads, inserts the values, and then finishes it.
pub struct Brick<'a> {
    layer: &'a Layer,
    tiling: Tiling,
    drawn: DrawnChannels,
    pub shape: [usize; 3],
    parts: Vec<BrickPart>,
    /// The values so far, in the stored dtype, with any channels last.
    values: Option<Tensor>,
}

impl Layer {
    /// Starts the brick at `index` of a tiling.
    pub fn brick(&self, tiling: Tiling, index: [u64; 3], drawn: DrawnChannels) -> Brick<'_> {
        let shape = tiling.shape_of_brick(index);
        Brick { layer: self, tiling, drawn, shape, parts: tiling.parts(index), values: None }
    }
}

impl<'a> Brick<'a> {
    /// A read for each part of the brick.
    pub fn reads(&self) -> Vec<ReadRequest<'a>> {
        let read = |part: &BrickPart| {
            let selection = match self.drawn {
                DrawnChannels::Channel(channel) => self.layer.select(&part.region, channel),
                DrawnChannels::Colour(_) => self.layer.field.select_xyz(&part.region, 0..3),
            };
            self.layer.read(&self.tiling, &part.region, selection)
        };
        self.parts.iter().map(read).collect()
    }

    /// Inserts the values that were read for item `number` of [`Self::reads`].
    pub fn insert_part(&mut self, number: usize, values: Tensor) {
        let part = &self.parts[number];
        if self.parts.len() == 1 && self.tiling.is_stored() {
            self.values = Some(values);
            return;
        }
        let channels = values.len() / part.region.len() as usize;
        let with_channels = |shape: &[usize]| [shape, &[channels]].concat();

        // The read has every voxel of the region, and the brick takes only those that its tiling does not skip.
        let mut from = Layout::row_major(&with_channels(&part.region.shape_usize()));
        for axis in 0..3 {
            if part.shape[axis] > 1 {
                from.strides[axis] *= self.tiling.stride[axis] as usize;
            }
        }
        let brick_shape = with_channels(&self.shape);
        let to = Layout::row_major(&brick_shape).at(part.offset);
        let brick = self.values.get_or_insert_with(|| Tensor::zeros(values.dtype(), &brick_shape));
        strided::copy(
            values.dtype().size_bytes(),
            &with_channels(&part.shape),
            (values.bytes(), &from),
            (brick.bytes_mut(), &to),
        );
    }

    /// The ids other than 0 in a brick of labels that has been read.
    pub fn class_ids(&self) -> Vec<i64> {
        let Some(values) = self.values.clone() else { return Vec::new() };
        let tally = self.layer.label_tally(self.layer.round_if_asked(values), self.shape.iter().product());
        tally.classes().into_iter().map(|(id, _)| id).collect()
    }

    /// The brick as x × y × z of 32-bit values, or `None` if they are all zero.
    pub fn finish(self) -> Option<Tensor> {
        let values = self.values?;
        match self.drawn {
            DrawnChannels::Colour(range) => Some(packed_colours(values, range, self.shape)),
            DrawnChannels::Channel(_) if strided::is_zero(values.bytes()) => None,
            DrawnChannels::Channel(_) => {
                Some(display_values(&self.layer.field, self.layer.round_if_asked(values), self.shape))
            }
        }
    }

    /// The values as float32 with any channels last, without packing colours.
    pub(crate) fn into_floats(self) -> Option<Tensor> {
        Some(self.values?.cast(DType::Float32))
    }
}
