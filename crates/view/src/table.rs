//! Scrolling through a table of an array's values, in the Files tab.
//!
//! An array may have more rows than a browser can lay out, so the page shows only the cells in view, and maps the
//! scroll bars to the first row and column. Rows and columns work alike: each is a [`TableAxis`].

use std::ops::Range;

/// Browsers limit an element's size, so past this a scroll bar's pixel is more than a pixel of the table.
const MAX_TRAVEL_PIXELS: f64 = 4e6;

/// The rows or the columns of a table, as they fit into the page.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TableAxis {
    len: u64,
    /// How many cells are wholly in view.
    fitting: u64,
    cell_pixels: f64,
    /// Cells are read in pages of this many.
    page_len: u64,
}

impl TableAxis {
    /// The rows of a table that is `height` pixels high. The sizes are those of `.table` in the style sheet.
    pub fn rows(len: u64, height: f64) -> Self {
        const HEADER_PIXELS: f64 = 24.0;
        const ROW_PIXELS: f64 = 24.0;
        const PAGE_ROWS: u64 = 64;
        Self::new(len, height - HEADER_PIXELS, ROW_PIXELS, PAGE_ROWS)
    }

    /// The columns of a table that is `width` pixels wide. The sizes are those of `.table` in the style sheet.
    pub fn columns(len: u64, width: f64) -> Self {
        const HEADER_PIXELS: f64 = 104.0;
        const COLUMN_PIXELS: f64 = 176.0;
        const PAGE_COLUMNS: u64 = 8;
        Self::new(len, width - HEADER_PIXELS, COLUMN_PIXELS, PAGE_COLUMNS)
    }

    fn new(len: u64, room_pixels: f64, cell_pixels: f64, page_len: u64) -> Self {
        let fitting = ((room_pixels / cell_pixels) as u64).clamp(1, len);
        Self { len, fitting, cell_pixels, page_len }
    }

    /// The first cell in view when the table is scrolled to its end.
    pub fn max_first(self) -> u64 {
        self.len - self.fitting
    }

    /// How far the scroll bar can be moved.
    pub fn travel_pixels(self) -> f64 {
        (self.max_first() as f64 * self.cell_pixels).min(MAX_TRAVEL_PIXELS)
    }

    /// Whether a pixel of the scroll bar is more than a pixel of the table, so that the wheel would skip cells.
    pub fn is_compressed(self) -> bool {
        self.travel_pixels() == MAX_TRAVEL_PIXELS
    }

    /// The cells in view from `first` on, with one that may be partly hidden.
    pub fn visible(self, first: u64) -> Range<u64> {
        first.min(self.max_first())..self.len.min(first + self.fitting + 1)
    }

    /// The cells to read for those in view, which are whole pages.
    pub fn pages(self, first: u64) -> Range<u64> {
        let visible = self.visible(first);
        visible.start / self.page_len * self.page_len..self.len.min(visible.end.next_multiple_of(self.page_len))
    }

    /// The position of the scroll bar at which `first` is the first cell in view, in pixels.
    pub fn scroll_of(self, first: u64) -> f64 {
        (first as f64 / self.max_first().max(1) as f64 * self.travel_pixels()).round()
    }

    /// The first cell in view at a position of the scroll bar.
    pub fn first_at(self, scroll_pixels: i32) -> u64 {
        (f64::from(scroll_pixels) / self.travel_pixels().max(1.0) * self.max_first() as f64).round() as u64
    }

    /// How many cells a wheel event moves by, rounded away from zero.
    pub fn cells_in(self, wheel_pixels: f64) -> i64 {
        (wheel_pixels.abs() / self.cell_pixels).ceil().copysign(wheel_pixels) as i64
    }
}

/// The cells that have been read, as text.
pub struct TablePage {
    pub rows: Range<u64>,
    pub columns: Range<u64>,
    /// Row by row.
    pub cells: Vec<String>,
}

impl TablePage {
    /// The cell at a row and a column of the whole table, if this page has it.
    pub fn get(&self, row: u64, column: u64) -> Option<&String> {
        if !self.rows.contains(&row) || !self.columns.contains(&column) {
            return None;
        }
        let width = self.columns.end - self.columns.start;
        self.cells.get(((row - self.rows.start) * width + column - self.columns.start) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_pages_are_read_around_the_rows_in_view() {
        let rows = TableAxis::rows(150, 264.0);
        assert_eq!(rows.visible(60), 60..71);
        assert_eq!(rows.pages(60), 0..128);
        assert_eq!(rows.visible(999), 140..150);
        assert_eq!(rows.pages(999), 128..150);
        assert_eq!(rows.scroll_of(60), 1440.0);
        assert_eq!(rows.first_at(1440), 60);
    }

    #[test]
    fn the_scroll_bar_reaches_the_end_of_a_long_table() {
        let rows = TableAxis::rows(1 << 40, 264.0);
        assert!(rows.is_compressed());
        assert_eq!(rows.visible(rows.first_at(MAX_TRAVEL_PIXELS as i32)).end, 1 << 40);
        assert_eq!([1.0, -25.0].map(|pixels| rows.cells_in(pixels)), [1, -2]);
    }

    #[test]
    fn a_page_has_only_its_own_cells() {
        let page = TablePage { rows: 4..6, columns: 8..10, cells: ["a", "b", "c", "d"].map(String::from).into() };
        assert_eq!(page.get(5, 8).unwrap(), "c");
        assert_eq!(page.get(4, 10), None);
    }
}
