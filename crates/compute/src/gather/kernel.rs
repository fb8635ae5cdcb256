//! The description of a gather, which says where in the input each output element comes from. The CPU and the GPU both
//! work from it.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::dtype::DType;
use crate::strided::Layout;

/// Fractional coordinates are fixed-point, with this many bits after the point.
pub const FRACTION_BITS: u32 = 16;

/// How a gather reads the input at a coordinate that lies between elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sampling {
    /// The nearest element is copied, and keeps its dtype.
    Nearest,
    /// The neighbours along the fractional axes are blended in float32. At most three axes may be fractional.
    Linear,
}

/// How the coordinate along one input axis follows from an output element's index. It is `origin`, plus the index along
/// each output axis times that axis's entry in `steps`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coordinate {
    /// The input's length along this axis.
    pub len: usize,
    /// Whether `origin` and `steps` are fixed-point, with [`FRACTION_BITS`] bits after the point, rather than integers.
    pub fractional: bool,
    /// The coordinate of the first output element.
    pub origin: i32,
    /// For each output axis, how much the coordinate changes with one step along it.
    pub steps: Vec<i32>,
}

/// A kernel that reads each output element at input coordinates that are linear in its index. [`crate::gather()`] runs
/// it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gather {
    /// The shape of the result.
    pub output_shape: Vec<usize>,
    /// A coordinate for each axis of the input.
    pub coordinates: Vec<Coordinate>,
    /// How the input is read between its elements.
    pub sampling: Sampling,
    /// The value of everything outside the input. It is the little-endian bytes of an element of the output, padded
    /// with zeros, as [`crate::element_bytes`] returns them.
    pub fill: [u8; 8],
}

impl Gather {
    /// A gather of the box of `shape` that starts at `origin`. The box may reach outside the input, and is zero there.
    pub fn crop(input_shape: &[usize], origin: &[i32], shape: &[usize]) -> Self {
        let rank = shape.len();
        let coordinate = |axis: usize| Coordinate {
            len: input_shape[axis],
            fractional: false,
            origin: origin[axis],
            steps: (0..rank).map(|output_axis| i32::from(output_axis == axis)).collect(),
        };
        Self {
            output_shape: shape.to_vec(),
            coordinates: (0..rank).map(coordinate).collect(),
            sampling: Sampling::Nearest,
            fill: [0; 8],
        }
    }

    /// The dtype of the result, for an input of dtype `input`.
    pub fn output_dtype(&self, input: DType) -> DType {
        match self.sampling {
            Sampling::Nearest => input,
            Sampling::Linear => DType::Float32,
        }
    }

    /// The number of elements between neighbours along each axis of the input.
    pub fn input_strides(&self) -> Vec<usize> {
        let input_shape: Vec<usize> = self.coordinates.iter().map(|axis| axis.len).collect();
        Layout::row_major(&input_shape).strides
    }
}
