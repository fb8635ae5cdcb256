//! Halving the resolution of a label map, for the coarser levels of a pyramid. Averaging would invent ids, so each
//! output takes the commonest id of its *cell*: the block of up to two inputs along each halved axis.

use alloc::vec::Vec;

use crate::dtype::with_size;
use crate::strided::{Layout, for_each_row, is_zero};
use crate::tensor::Tensor;

/// Halves the axes that are marked in `halve`, giving each output the commonest value among its inputs.
///
/// A tie goes to a label rather than to background, which keeps thin structures visible. The last output of an axis of
/// odd length is made from one input along that axis instead of two.
pub fn mode_pool(input: &Tensor, halve: &[bool]) -> Tensor {
    let cell_shape: Vec<usize> = halve.iter().map(|&is_halved| if is_halved { 2 } else { 1 }).collect();
    let output_shape: Vec<usize> =
        input.shape().iter().zip(&cell_shape).map(|(len, &cell_len)| len.div_ceil(cell_len)).collect();
    let mut out = Tensor::zeros(input.dtype(), &output_shape);
    let grid = CellGrid {
        input_shape: input.shape(),
        input_strides: &Layout::row_major(input.shape()).strides,
        cell_shape: &cell_shape,
        output_shape: &output_shape,
    };
    with_size!(input.dtype().size_bytes(), N => {
        pool_cells::<N>(input.bytes().as_chunks().0, &grid, out.bytes_mut().as_chunks_mut().0);
    });
    out
}

/// How the input is divided into cells.
struct CellGrid<'a> {
    input_shape: &'a [usize],
    input_strides: &'a [usize],
    /// The length of a whole cell along each axis, which is 1 or 2.
    cell_shape: &'a [usize],
    output_shape: &'a [usize],
}

impl CellGrid<'_> {
    /// Fills `starts` with the offset of each input row that the output row at `index` is made from.
    #[inline(always)]
    fn find_input_rows(&self, index: &[usize], starts: &mut Vec<usize>) {
        let mut first_start = 0;
        for (axis, &cell) in index.iter().enumerate() {
            first_start += cell * self.cell_shape[axis] * self.input_strides[axis];
        }
        starts.clear();
        starts.push(first_start);
        for (axis, &cell) in index.iter().enumerate() {
            let is_two_thick = self.cell_shape[axis] == 2 && 2 * cell + 1 < self.input_shape[axis];
            if is_two_thick {
                // Every row so far has a neighbour along this axis.
                for n in 0..starts.len() {
                    starts.push(starts[n] + self.input_strides[axis]);
                }
            }
        }
    }
}

/// Pools elements of `N` bytes into `out`, which starts as zeros.
fn pool_cells<const N: usize>(input: &[[u8; N]], grid: &CellGrid, out: &mut [[u8; N]]) {
    let Some(&row_len) = grid.input_shape.last() else {
        out.copy_from_slice(input);
        return;
    };
    let cell_width = grid.cell_shape[grid.input_shape.len() - 1];
    let input_row = |start: &usize| &input[*start..][..row_len];
    let mut out_rows = out.chunks_mut(row_len.div_ceil(cell_width).max(1));
    let mut row_starts = Vec::new();
    let mut cell = Vec::new();

    for_each_row(grid.output_shape, |index| {
        grid.find_input_rows(index, &mut row_starts);
        let out_row = out_rows.next().expect("one output row for each index");
        // Most rows of a label map are all background, which the output holds already.
        if row_starts.iter().all(|start| is_zero(input_row(start).as_flattened())) {
            return;
        }
        for (n, out) in out_row.iter_mut().enumerate() {
            let columns = n * cell_width..row_len.min((n + 1) * cell_width);
            let part_of_cell = |start: &usize| &input_row(start)[columns.clone()];
            // Most cells hold a single id, and need no vote.
            *out = input[row_starts[0] + columns.start];
            let is_mixed = row_starts.iter().any(|start| part_of_cell(start).iter().any(|value| value != out));
            if is_mixed {
                cell.clear();
                cell.extend(row_starts.iter().flat_map(part_of_cell).copied());
                *out = commonest(&cell).unwrap_or(*out);
            }
        }
    });
}

/// The commonest value of `cell`. A tie goes to the first of the tied values that is not zero.
#[inline(always)]
fn commonest<const N: usize>(cell: &[[u8; N]]) -> Option<[u8; N]> {
    let rank = |value: &[u8; N]| {
        let votes = cell.iter().filter(|other| *other == value).count();
        let is_label = *value != [0; N];
        (votes, is_label)
    };
    // `max_by_key` breaks ties in favour of the last item, so the cell is walked backwards.
    cell.iter().rev().copied().max_by_key(rank)
}
