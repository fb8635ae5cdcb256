//! The element-wise kernel with a second input. It runs a program on the first input, as `map` does, and combines each
//! result with the element of the second that has the same index.

use alloc::borrow::Cow;

use fearless_simd::dispatch;
use serde::{Deserialize, Serialize};

use crate::dtype::DType;
use crate::moments::Moments;
use crate::op::Op;
use crate::program::{PreparedOp, prepare, run_program};
use crate::simd::{Isa, TILE, canonicalise_nans};
use crate::tensor::{Buffers, Tensor, recycle_if_owned};

/// An operation on two float32 values: x, which comes from the first array, and y from the second.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum PairOp {
    /// Gives x + y × this factor.
    AddScaled(f32),
    /// Gives x × y.
    Multiply,
}

impl PairOp {
    /// The compiler vectorises these loops, which rounds nothing differently.
    #[inline(always)]
    fn apply(self, tile: &mut [f32], others: &[f32]) {
        match self {
            Self::AddScaled(factor) => {
                for (x, y) in tile.iter_mut().zip(others) {
                    *x += y * factor;
                }
            }
            Self::Multiply => {
                for (x, y) in tile.iter_mut().zip(others) {
                    *x *= y;
                }
            }
        }
    }
}

/// Runs `program` on every element of `first`, and then `op` on that and the element of `second`. The result is float32.
/// An owned `first` is overwritten or recycled.
///
/// Panics if the two have different numbers of elements.
pub(crate) fn map_pair(
    isa: Isa,
    first: Cow<'_, Tensor>,
    second: &Tensor,
    program: &[Op],
    op: PairOp,
    slots: &[Moments],
    buffers: &dyn Buffers,
) -> Tensor {
    assert_eq!(first.len(), second.len(), "a pair of arrays must be equally long");
    let program = prepare(program, slots);
    match first {
        Cow::Owned(mut tensor) if tensor.dtype() == DType::Float32 => {
            combine_by_tile(isa, None, second, &program, op, tensor.values_mut());
            tensor
        }
        source => {
            let mut out = Tensor::scratch(DType::Float32, source.shape(), buffers);
            combine_by_tile(isa, Some(&source), second, &program, op, out.values_mut());
            recycle_if_owned(source, buffers);
            out
        }
    }
}

/// Does the work on `values` in place. If there is a `source`, each tile is first loaded from it.
fn combine_by_tile(
    isa: Isa,
    source: Option<&Tensor>,
    second: &Tensor,
    program: &[PreparedOp],
    op: PairOp,
    values: &mut [f32],
) {
    let mut buffer = [0.0; TILE];
    for (number, tile) in values.chunks_mut(TILE).enumerate() {
        let start = number * TILE;
        if let Some(source) = source {
            load(isa, source, start, tile);
        }
        let others = if second.dtype() == DType::Float32 {
            &second.values::<f32>()[start..][..tile.len()]
        } else {
            load(isa, second, start, &mut buffer[..tile.len()]);
            &buffer[..tile.len()]
        };
        dispatch!(isa.0, simd => {
            run_program(simd, program, start, tile);
            op.apply(tile, others);
            canonicalise_nans(simd, tile);
        });
    }
}

/// Fills `tile` from element `start` onwards. It is not inlined, as it has a loop for each dtype and instruction set.
#[inline(never)]
fn load(isa: Isa, source: &Tensor, start: usize, tile: &mut [f32]) {
    dispatch!(isa.0, _simd => source.load_f32(start, 1, tile));
}
