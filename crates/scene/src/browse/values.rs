//! Reads part of an array of the Files tab, as a page of a table or as a line.

use std::ops::Range;

use patchlens_compute::Tensor;
use patchlens_display::{Extremes, ReadRequest, envelope, select_window, with_chunk_cache};
use patchlens_formats::ArrayInfo;
use patchlens_formats::browse::NodeValue;
use patchlens_protocol::request::{ReadCells, ReadLine};
use patchlens_protocol::{ArraySlice, LinePoint};
use patchlens_view::size_text;

use super::shortened;
use crate::array_reads::read_one;
use crate::failure::{Failure, Result};
use crate::open_source::{NodeUse, OpenSource};
use crate::planes::storage_text;

/// The most bytes that a page of a table, or a line, may decode.
const MAX_READ_BYTES: u64 = 512 << 20;

/// A line has at most this many points.
const MAX_LINE_POINTS: usize = 1500;

pub(crate) async fn read_cells(source: &OpenSource, request: &ReadCells) -> Result<Vec<String>> {
    let ReadCells { slice, rows, columns } = request;
    let node = source.node(&slice.address, NodeUse::Image)?;
    let Ok(NodeValue::Cells(cells)) = &node.content else {
        let values = read_window(source, slice, rows, columns).await?;
        return Ok((0..values.len()).map(|index| values.format(index)).collect());
    };
    // Strings, compounds and the like are not numeric arrays, and are read one cell at a time.
    let mut texts = Vec::new();
    for row in rows.clone() {
        for column in columns.clone() {
            texts.push(shortened((cells.get)(&cell_index(slice, row, column))?));
        }
    }
    Ok(texts)
}

/// The index in the whole array of a table's cell.
fn cell_index(slice: &ArraySlice, row: u64, column: u64) -> Vec<u64> {
    let along = |(letter, &fixed): (char, &u64)| match letter {
        'y' => row,
        'x' => column,
        _ => fixed,
    };
    slice.axes.chars().zip(&slice.index).map(along).collect()
}

pub(crate) async fn read_line(source: &OpenSource, request: &ReadLine) -> Result<Vec<LinePoint>> {
    let values = read_window(source, &request.slice, &(0..1), &request.span).await?;
    let missing_values = source.node(&request.slice.address, NodeUse::Image)?.missing_values();
    let point = |Extremes { min, max, non_finite, missing }| LinePoint { min, max, non_finite, missing };
    Ok(envelope(&values, &missing_values, MAX_LINE_POINTS).into_iter().map(point).collect())
}

/// Reads some rows and columns of an array of numbers, or fails if that would decode too much of its file.
async fn read_window(
    source: &OpenSource,
    slice: &ArraySlice,
    rows: &Range<u64>,
    columns: &Range<u64>,
) -> Result<Tensor> {
    let array = with_chunk_cache(source.numbers(&slice.address, NodeUse::Image)?.array);
    let selection = select_window(&slice.axes, &slice.index, rows, columns);
    let stored = array.disk_layout();
    // A grain is the smallest box of the array that is worth a read of its own, such as a chunk.
    let grain_count = selection.region(&array.info().shape).cells(&stored.grain).len();
    let grain_bytes = ArrayInfo::unchunked(stored.grain.clone(), array.info().dtype).size_bytes();
    let size_bytes = grain_count.saturating_mul(grain_bytes);
    if grain_count > 1 && size_bytes > MAX_READ_BYTES {
        return Err(Failure::new(format!(
            "It is stored {}, so these would read {}. Choose other axes or fewer values.",
            storage_text(&stored),
            size_text(size_bytes)
        )));
    }
    Ok(read_one(&*source.fetcher, ReadRequest { array: &*array, selection, size_bytes }).await?)
}
