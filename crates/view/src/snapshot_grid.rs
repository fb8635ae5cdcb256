//! Choosing cells of the grids of generated images that a StyleGAN run saves with its snapshots, for the Runs tab.
//! Pairs are a column and then a row.

/// The furthest column or row, and the most columns or rows, that the user may ask for.
const MAX_CELLS: u64 = 1 << 16;

/// Positions are clamped to this fraction, so that a click on a picture's far edge selects its last cell.
const MAX_SHARE: f64 = 0.999;

/// The block of a grid's cells that is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CellBlock {
    /// The first column and row.
    pub first: [u64; 2],
    /// How many columns and rows.
    pub count: [u64; 2],
}

impl Default for CellBlock {
    fn default() -> Self {
        Self { first: [0, 0], count: [4, 2] }
    }
}

/// One of the four numbers that the user can type to choose a [`CellBlock`].
#[derive(Clone, Copy)]
pub enum BlockField {
    FirstColumn,
    Columns,
    FirstRow,
    Rows,
}

impl CellBlock {
    pub fn single(cell: [u64; 2]) -> Self {
        Self { first: cell, count: [1, 1] }
    }

    /// Reads the four numbers that links and requests hold.
    pub fn from_span([column, row, columns, rows]: [u64; 4]) -> Self {
        Self { first: [column, row], count: [columns, rows] }
    }

    pub fn to_span(self) -> [u64; 4] {
        [self.first[0], self.first[1], self.count[0], self.count[1]]
    }

    pub fn get(self, field: BlockField) -> u64 {
        match field {
            BlockField::FirstColumn => self.first[0],
            BlockField::FirstRow => self.first[1],
            BlockField::Columns => self.count[0],
            BlockField::Rows => self.count[1],
        }
    }

    /// Sets one number, within limits that keep the block from being empty or huge.
    pub fn set(&mut self, field: BlockField, value: u64) {
        let value = value.min(MAX_CELLS);
        match field {
            BlockField::FirstColumn => self.first[0] = value,
            BlockField::FirstRow => self.first[1] = value,
            BlockField::Columns => self.count[0] = value.max(1),
            BlockField::Rows => self.count[1] = value.max(1),
        }
    }

    /// The cell under a point of the block's picture, given as fractions of the picture's width and height. The picture
    /// has only the part of the block that lies within a grid of `grid_size` cells.
    pub fn cell_at(self, shares: [f64; 2], grid_size: [u64; 2]) -> [u64; 2] {
        [0, 1].map(|axis| {
            let first = self.first[axis].min(grid_size[axis] - 1);
            let shown = self.count[axis].clamp(1, grid_size[axis] - first);
            first + (shares[axis].clamp(0.0, MAX_SHARE) * shown as f64) as u64
        })
    }
}

/// Reads the size of a grid from the text that comes with its picture, such as `30×16`.
pub fn parse_grid_size(text: &str) -> Option<[u64; 2]> {
    let (columns, rows) = text.split_once('×')?;
    Some([columns.parse().ok()?, rows.parse().ok()?])
}

/// At most `max_count` indices below `len`, evenly spaced from the first to the last.
pub fn evenly_spaced(len: usize, max_count: usize) -> impl Iterator<Item = usize> {
    let count = len.min(max_count);
    (0..count).map(move |number| number * (len - 1) / (count - 1).max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_click_finds_its_cell_in_what_the_grid_has_of_the_block() {
        let block = CellBlock::from_span([2, 1, 4, 2]);
        let grid_size = parse_grid_size("4×8").unwrap();
        assert_eq!(block.cell_at([0.4, 0.4], grid_size), [2, 1]);
        assert_eq!(block.cell_at([1.0, 1.0], grid_size), [3, 2]);
    }

    #[test]
    fn a_block_is_never_empty() {
        let mut block = CellBlock::default();
        block.set(BlockField::Rows, 0);
        block.set(BlockField::FirstColumn, u64::MAX);
        assert_eq!(block.to_span(), [MAX_CELLS, 0, 4, 1]);
    }

    #[test]
    fn evenly_spaced_indices_include_both_ends() {
        assert_eq!(Vec::from_iter(evenly_spaced(10, 4)), [0, 3, 6, 9]);
        assert_eq!(Vec::from_iter(evenly_spaced(1, 4)), [0]);
        assert_eq!(evenly_spaced(0, 4).count(), 0);
    }
}
