//! The kernels that move whole runs of elements along one axis: picking them by a list, and joining arrays.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::dtype::with_size;
use crate::{Buffers, Tensor};

/// As `numpy.take`. With the inverse of a list of places it is also a scatter, and one whose order is fixed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Take {
    pub input_shape: Vec<usize>,
    pub axis: usize,
    /// An index past the end of the axis gives `fill`.
    pub indices: Vec<u32>,
    /// The little-endian bytes of an element.
    pub fill: [u8; 8],
}

impl Take {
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

pub fn take(input: &Tensor, kernel: &Take, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(input.dtype(), &kernel.output_shape(), buffers);
    let (len, inner) = (kernel.input_shape[kernel.axis], kernel.inner());
    if out.is_empty() {
        return out;
    }
    with_size!(input.dtype().size_bytes(), N => {
        let (source, fill) = (input.bytes().as_chunks::<N>().0, kernel.fill.as_chunks::<N>().0[0]);
        let blocks = out.bytes_mut().as_chunks_mut::<N>().0.chunks_mut(kernel.indices.len() * inner);
        for (outer, block) in blocks.enumerate() {
            let source = &source[outer * len * inner..][..len * inner];
            if inner == 1 {
                let picked = kernel.indices.iter().map(|&index| source.get(index as usize).unwrap_or(&fill));
                block.iter_mut().zip(picked).for_each(|(out, value)| *out = *value);
                continue;
            }
            for (run, &index) in block.chunks_mut(inner).zip(&kernel.indices) {
                match index as usize {
                    index if index < len => run.copy_from_slice(&source[index * inner..][..inner]),
                    _ => run.fill(fill),
                }
            }
        }
    });
    out
}

/// As `numpy.concatenate` along the axis that has `outer` indices outside it. The parts have one dtype, and there
/// is at least one. The result is flat.
pub fn join(parts: &[&Tensor], outer: usize, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(parts[0].dtype(), &[parts.iter().map(|part| part.len()).sum()], buffers);
    let mut rest = out.bytes_mut();
    for index in 0..outer {
        for part in parts {
            let run_bytes = part.bytes().len() / outer;
            let run;
            (run, rest) = rest.split_at_mut(run_bytes);
            run.copy_from_slice(&part.bytes()[index * run_bytes..][..run_bytes]);
        }
    }
    out
}
