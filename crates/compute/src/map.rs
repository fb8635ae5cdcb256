//! The element-wise kernel, which runs a short program of [`Op`]s on each value of an array and gives float32.
//!
//! This module feeds the array to `program` a tile at a time: a run of elements that is short enough to stay in the L1
//! cache. For a large array of bytes it runs the program only on the 256 possible values, and looks the elements up in
//! the resulting table.

use alloc::borrow::Cow;
use alloc::vec::Vec;

use fearless_simd::dispatch;

use crate::dtype::DType;
use crate::moments::Moments;
use crate::op::Op;
use crate::program::{PreparedOp, prepare, run_program};
use crate::simd::{CACHE_LINE_BYTES, Isa, TILE, canonicalise_nans, prefetch_after, prefetch_lines_after};
use crate::tensor::{Buffers, Tensor, recycle_if_owned};

/// The fewest elements that must share a table for it to be worth making.
const MIN_ELEMENTS_PER_TABLE: usize = 1024;

const FLOATS_PER_CACHE_LINE: usize = CACHE_LINE_BYTES / size_of::<f32>();

/// Runs `program` on every element of `input`, and returns the results as float32.
///
/// `slots` holds the results of earlier reductions, for the ops that read them. An owned float32 input is overwritten
/// and becomes the output, and any other owned input is recycled.
pub fn map(isa: Isa, input: Cow<'_, Tensor>, program: &[Op], slots: &[Moments], buffers: &dyn Buffers) -> Tensor {
    if let Some(run_len) = elements_per_table(&input, program) {
        let out = map_by_table(isa, &input, &prepare(program, slots), run_len, buffers);
        recycle_if_owned(input, buffers);
        return out;
    }
    match input {
        Cow::Owned(mut tensor) if tensor.dtype() == DType::Float32 => {
            map_by_tile(isa, None, &prepare(program, slots), tensor.values_mut());
            tensor
        }
        source => {
            let mut out = Tensor::scratch(DType::Float32, source.shape(), buffers);
            map_by_tile(isa, Some(&source), &prepare(program, slots), out.values_mut());
            recycle_if_owned(source, buffers);
            out
        }
    }
}

/// Runs `program` on `values` in place. If there is a `source`, each tile is first loaded from it.
fn map_by_tile(isa: Isa, source: Option<&Tensor>, program: &[PreparedOp], values: &mut [f32]) {
    let may_hold_nan = !program.is_empty() || source.is_none_or(|source| source.dtype().is_float());
    // The first tile ends at a cache line, so that no vector of the later ones straddles two.
    let first_len = values.as_ptr().align_offset(CACHE_LINE_BYTES).min(FLOATS_PER_CACHE_LINE);
    dispatch!(isa.0, simd => {
        let mut start = 0;
        while start < values.len() {
            let end = values.len().min(if start < first_len { first_len } else { start + TILE });
            let tile = &mut values[start..end];
            if let Some(source) = source {
                let size_bytes = source.dtype().size_bytes();
                prefetch_lines_after(&source.bytes()[start * size_bytes..][..tile.len() * size_bytes]);
                prefetch_lines_after(tile);
                source.load_f32(start, 1, tile);
            }
            run_program(simd, program, start, tile);
            if may_hold_nan {
                canonicalise_nans(simd, tile);
            }
            start = end;
        }
    });
}

/// How many consecutive elements can share one table, because `program` treats them alike. The answer is `None` unless
/// the input is bytes and a table would be faster.
fn elements_per_table(input: &Tensor, program: &[Op]) -> Option<usize> {
    if input.dtype() != DType::Uint8 || program.is_empty() {
        return None;
    }
    let index_dependent_ops: Vec<&Op> = program.iter().filter(|op| op.is_placed()).collect();
    let run_len = match index_dependent_ops[..] {
        [] => input.len(),
        [Op::Standardise { groups, .. } | Op::Rescale(_, groups)] => groups.stride,
        _ => return None,
    };
    if run_len >= MIN_ELEMENTS_PER_TABLE { Some(run_len) } else { None }
}

/// For each run of `run_len` bytes, runs `program` on the 256 possible values and looks the bytes up.
fn map_by_table(isa: Isa, input: &Tensor, program: &[PreparedOp], run_len: usize, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(DType::Float32, input.shape(), buffers);
    let runs = input.bytes().chunks(run_len).zip(out.values_mut::<f32>().chunks_mut(run_len));
    for (number, (bytes, values)) in runs.enumerate() {
        let mut table: [f32; 256] = core::array::from_fn(|byte| byte as f32);
        dispatch!(isa.0, simd => {
            run_program(simd, program, number * run_len, &mut table);
            canonicalise_nans(simd, &mut table);
        });
        look_up(&table, bytes, values);
    }
    out
}

/// Sets each of `values` to the table's entry for the corresponding byte, a cache line of output at a time.
#[inline(always)]
fn look_up(table: &[f32; 256], bytes: &[u8], values: &mut [f32]) {
    let (value_lines, last_values) = values.as_chunks_mut::<FLOATS_PER_CACHE_LINE>();
    let (byte_lines, last_bytes) = bytes.as_chunks::<FLOATS_PER_CACHE_LINE>();
    for (value_line, byte_line) in value_lines.iter_mut().zip(byte_lines) {
        prefetch_after(value_line);
        // `array::map` is not inlined here, and then takes three times as long.
        for lane in 0..FLOATS_PER_CACHE_LINE {
            value_line[lane] = table[usize::from(byte_line[lane])];
        }
    }
    for (value, &byte) in last_values.iter_mut().zip(last_bytes) {
        *value = table[usize::from(byte)];
    }
}
