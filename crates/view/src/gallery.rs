//! The layout of the Gallery tab's cards. The page makes elements only for the cards in view, so it places them itself.

use std::ops::Range;

/// A card is at least this wide, with its gap.
const MIN_CARD_PIXELS: f64 = 140.0;

/// A card's picture is square, and its caption adds this much to the card's height.
const CAPTION_PIXELS: usize = 20;

/// Browsers lay out nothing taller, so a longer gallery has smaller cards.
const MAX_HEIGHT_PIXELS: f64 = 16e6;

/// An upper estimate of a small card's height, with its caption, divided by its width.
const MAX_CARD_ASPECT: f64 = 1.5;

/// If an id is longer than this and is a path, its card shows only the last component.
const MAX_WHOLE_ID_BYTES: usize = 12;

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

/// As much of a sample's id as its card shows.
pub fn card_caption(id: &str) -> &str {
    match id.rsplit_once('/') {
        Some((_, last)) if id.len() > MAX_WHOLE_ID_BYTES => last,
        _ => id,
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
    fn only_a_long_path_is_shortened() {
        assert_eq!(["a/b", "train/images/b", "a_long_name_alone"].map(card_caption), ["a/b", "b", "a_long_name_alone"]);
    }
}
