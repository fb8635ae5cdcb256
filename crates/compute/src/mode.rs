//! Shrinking a label map without inventing ids.

use alloc::vec::Vec;

use crate::Tensor;
use crate::dtype::with_size;
use crate::strided::{Layout, for_each_row};

/// Halves the axes marked in `halve`, giving each cell its commonest value. A tie goes to a label rather than
/// to background, which keeps thin structures visible. An odd axis's last cell is one element thick.
pub fn mode_pool(input: &Tensor, halve: &[bool]) -> Tensor {
    let shape: Vec<usize> =
        input.shape().iter().zip(halve).map(|(len, &half)| len.div_ceil(1 + usize::from(half))).collect();
    let mut out = Tensor::zeros(input.dtype(), &shape);
    with_size!(input.dtype().size_bytes(), N => {
        pool_cells::<N>(input.bytes().as_chunks().0, input.shape(), halve, out.bytes_mut().as_chunks_mut().0);
    });
    out
}

fn pool_cells<const N: usize>(input: &[[u8; N]], input_shape: &[usize], halve: &[bool], out: &mut [[u8; N]]) {
    let Some((&row_len, leading)) = input_shape.split_last() else { return out.copy_from_slice(input) };
    let factors: Vec<usize> = halve.iter().map(|&half| 1 + usize::from(half)).collect();
    let shape: Vec<usize> = input_shape.iter().zip(&factors).map(|(len, factor)| len.div_ceil(*factor)).collect();
    let (strides, factor) = (Layout::row_major(input_shape).strides, factors[leading.len()]);
    let mut out_rows = out.chunks_mut(row_len.div_ceil(factor).max(1));
    let (mut starts, mut cell) = (Vec::new(), Vec::new());

    for_each_row(&shape, |index| {
        starts.clear();
        starts.push(index.iter().zip(&factors).zip(&strides).map(|((i, factor), stride)| i * factor * stride).sum());
        for axis in (0..leading.len()).filter(|&axis| halve[axis] && 2 * index[axis] + 1 < leading[axis]) {
            for n in 0..starts.len() {
                starts.push(starts[n] + strides[axis]);
            }
        }
        let out_row = out_rows.next().expect("one output row for each index");
        let row = |start: &usize| &input[*start..][..row_len];
        if starts.iter().all(|start| crate::strided::is_zero(row(start).as_flattened())) {
            return;
        }
        for (n, out) in out_row.iter_mut().enumerate() {
            let span = n * factor..row_len.min((n + 1) * factor);
            *out = input[starts[0] + span.start];
            if starts.iter().any(|start| row(start)[span.clone()].iter().any(|value| value != out)) {
                cell.clear();
                cell.extend(starts.iter().flat_map(|start| &row(start)[span.clone()]).copied());
                let votes = |value: &[u8; N]| (cell.iter().filter(|other| *other == value).count(), *value != [0; N]);
                *out = cell.iter().rev().copied().max_by_key(votes).unwrap_or(*out);
            }
        }
    });
}
