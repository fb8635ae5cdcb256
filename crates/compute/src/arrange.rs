//! The kernels that rearrange an array along one axis without interpreting its elements: [`take`] picks indices by a
//! list, and [`join`] concatenates arrays.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::dtype::with_size;
use crate::tensor::{Buffers, Tensor};

/// Which indices to pick along one axis, as in `numpy.take`.
///
/// Given the inverse of a list of destinations, a take also does the work of a scatter, and in a fixed order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Take {
    /// The shape that the flat input is treated as having.
    pub input_shape: Vec<usize>,
    /// The axis along which to pick.
    pub axis: usize,
    /// The input index of each output index. An index past the end of the axis gives `fill`.
    pub indices: Vec<u32>,
    /// The value for an index that is out of range. It is the little-endian bytes of an element, padded with zeros, as
    /// [`crate::element_bytes`] returns them.
    pub fill: [u8; 8],
}

impl Take {
    /// The input's shape, with the axis as long as the list of indices.
    pub fn output_shape(&self) -> Vec<usize> {
        let mut shape = self.input_shape.clone();
        shape[self.axis] = self.indices.len();
        shape
    }

    /// The number of elements between neighbours along the axis.
    pub fn inner(&self) -> usize {
        self.input_shape[self.axis + 1..].iter().product()
    }
}

/// Picks the indices that `kernel` lists. The result has the input's dtype.
pub fn take(input: &Tensor, kernel: &Take, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(input.dtype(), &kernel.output_shape(), buffers);
    if out.is_empty() {
        return out;
    }
    with_size!(input.dtype().size_bytes(), N => {
        take_elements::<N>(input.bytes().as_chunks().0, kernel, out.bytes_mut().as_chunks_mut().0);
    });
    out
}

/// Runs a take on elements of `N` bytes. A block is all the elements that share their indices before the axis.
#[inline(always)]
fn take_elements<const N: usize>(input: &[[u8; N]], kernel: &Take, out: &mut [[u8; N]]) {
    let axis_len = kernel.input_shape[kernel.axis];
    let inner = kernel.inner();
    let fill = kernel.fill.as_chunks::<N>().0[0];
    for (block, out_block) in out.chunks_mut(kernel.indices.len() * inner).enumerate() {
        let input_block = &input[block * axis_len * inner..][..axis_len * inner];
        if inner == 1 {
            // Along the last axis each index picks one element, which is too little to be worth a call to `memcpy`.
            for (element, &index) in out_block.iter_mut().zip(&kernel.indices) {
                *element = *input_block.get(index as usize).unwrap_or(&fill);
            }
            continue;
        }
        for (run, &index) in out_block.chunks_mut(inner).zip(&kernel.indices) {
            let index = index as usize;
            if index < axis_len {
                run.copy_from_slice(&input_block[index * inner..][..inner]);
            } else {
                run.fill(fill);
            }
        }
    }
}

/// Concatenates `parts` along an axis, as `numpy.concatenate` does, and returns the result as a flat array.
///
/// `outer` is the product of the lengths of the axes before that one, so 1 lays the parts end to end. There must be at
/// least one part, and all must have the same dtype.
pub fn join(parts: &[&Tensor], outer: usize, buffers: &dyn Buffers) -> Tensor {
    let len = parts.iter().map(|part| part.len()).sum();
    let mut out = Tensor::scratch(parts[0].dtype(), &[len], buffers);
    let mut unwritten = out.bytes_mut();
    for index in 0..outer {
        for part in parts {
            let run_bytes = part.bytes().len() / outer;
            let (run, rest) = unwritten.split_at_mut(run_bytes);
            run.copy_from_slice(&part.bytes()[index * run_bytes..][..run_bytes]);
            unwritten = rest;
        }
    }
    out
}
