//! The order and the layout of the Gallery tab's cards. The page makes elements only for the cards in view, so it places
//! them itself.

use std::ops::Range;

/// A card is at least this wide, with its gap.
const MIN_CARD_PIXELS: f64 = 140.0;

/// A card's picture is square, and its caption adds this much to the card's height.
const CAPTION_PIXELS: usize = 20;

/// Browsers lay out nothing taller, so a longer gallery has smaller cards.
const MAX_HEIGHT_PIXELS: f64 = 16e6;

/// An upper estimate of a small card's height, with its caption, divided by its width.
const MAX_CARD_ASPECT: f64 = 1.5;

/// Rows of equal cards. A card's position counts along the rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CardGrid {
    pub columns: usize,
    pub row_pixels: usize,
}

impl CardGrid {
    /// The grid for `count` cards in a gallery that is `width` pixels wide.
    pub fn new(width: f64, count: usize) -> Self {
        let width = width.max(MIN_CARD_PIXELS);
        let columns_that_fit = (width / MIN_CARD_PIXELS).floor();
        // The gallery is `count / columns` rows of `aspect * width / columns` pixels. Solve for `columns` at the
        // greatest height.
        let fewest_columns = (MAX_CARD_ASPECT * count as f64 * width / MAX_HEIGHT_PIXELS).sqrt().ceil();
        let columns = columns_that_fit.max(fewest_columns);
        Self { columns: columns as usize, row_pixels: (width / columns) as usize + CAPTION_PIXELS }
    }

    /// The height of all `count` cards, in pixels.
    pub fn height(self, count: usize) -> usize {
        count.div_ceil(self.columns) * self.row_pixels
    }

    /// How many pixels down the card at `position` starts.
    pub fn top_of(self, position: usize) -> usize {
        position / self.columns * self.row_pixels
    }

    /// The positions that may be in view, with the partly hidden rows at the top and at the bottom.
    pub fn visible(self, scroll_top: usize, viewport_height: usize) -> Range<usize> {
        let first = scroll_top / self.row_pixels * self.columns;
        let rows = viewport_height / self.row_pixels + 2;
        first..first + rows * self.columns
    }

    /// The CSS that places the card at `position`.
    pub fn card_style(self, position: usize) -> String {
        let width = 100.0 / self.columns as f64;
        let left = (position % self.columns) as f64 * width;
        format!("top: {}px; left: {left}%; width: {width}%; height: {}px", self.top_of(position), self.row_pixels)
    }
}

/// The order of the samples. In a link it is a column's name, after a `-` if it is descending.
#[derive(Clone, Debug, PartialEq)]
pub struct Sort {
    /// It is empty for the id.
    pub column: String,
    pub is_descending: bool,
}

impl Sort {
    /// Reads a link's order. A name in any letter case becomes that of one of `columns`, which may start with `-`
    /// itself. An unknown name is kept.
    pub fn read(text: &str, columns: &[String]) -> Self {
        let exactly = |name: &str| columns.iter().find(|column| *column == name);
        let find = |name: &str| exactly(name).or(columns.iter().find(|column| column.eq_ignore_ascii_case(name)));
        let (name, is_descending) = match text.strip_prefix('-') {
            Some(name) if find(name).is_some() || find(text).is_none() => (name, true),
            _ => (text, false),
        };
        let column = match find(name) {
            Some(column) => column.as_str(),
            None if name.eq_ignore_ascii_case("id") => "",
            None => name,
        };
        Self { column: column.to_owned(), is_descending }
    }

    pub fn text(&self) -> String {
        if self.is_descending { format!("-{}", self.column) } else { self.column.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cards_share_the_width() {
        let grid = CardGrid::new(600.0, 9);
        assert_eq!(grid, CardGrid { columns: 4, row_pixels: 170 });
        assert_eq!(grid.height(9), 510);
        assert_eq!(grid.visible(200, 400), 4..20);
        assert_eq!(grid.card_style(6), "top: 170px; left: 50%; width: 25%; height: 170px");
    }

    #[test]
    fn a_long_gallery_stays_within_what_a_browser_lays_out() {
        let count = 2_000_000;
        assert!(CardGrid::new(1000.0, count).height(count) as f64 <= MAX_HEIGHT_PIXELS);
    }

    #[test]
    fn an_order_is_read_by_the_columns_that_there_are() {
        let columns = ["age".to_owned(), "-log p".to_owned()];
        let cases = [
            ("-AGE", "age", true),
            ("-log p", "-log p", false),
            ("--log p", "-log p", true),
            ("-", "", true),
            ("id", "", false),
            ("-height", "height", true),
        ];
        for (text, column, is_descending) in cases {
            let sort = Sort::read(text, &columns);
            assert_eq!(sort, Sort { column: column.into(), is_descending });
            assert_eq!(Sort::read(&sort.text(), &columns), sort);
        }
    }
}
