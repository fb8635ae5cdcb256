//! Small RGBA pictures, which the page paints on 2-D canvases: thumbnails, feature maps and the coverage heat map.

use crate::colours::colour_map;

/// The index of the colour map that heat maps have.
pub const HEAT_COLOUR_MAP: usize = 1;

/// The opacity of a heat map's cells, of 255, which lets the image show through.
const HEAT_ALPHA: u8 = 150;

#[derive(Clone, Default, PartialEq)]
pub struct Pixels {
    pub width: usize,
    /// Four bytes for each pixel, row by row.
    pub rgba: Vec<u8>,
}

impl Pixels {
    /// Returns `None` if the picture has no width.
    pub fn height(&self) -> Option<usize> {
        self.rgba.len().checked_div(4 * self.width)
    }
}

/// A picture of how often a recipe's patches cover each part of a slice.
#[derive(Clone, PartialEq)]
pub struct HeatMap {
    pub pixels: Pixels,
    /// The fraction of the draws that cover the brightest cell.
    pub peak: f32,
}

impl HeatMap {
    /// `shares` has, row by row, the fraction of the draws that cover each cell. A cell that no draw covers is
    /// transparent.
    pub fn new(width: usize, shares: &[f32]) -> Self {
        let colours = colour_map(HEAT_COLOUR_MAP);
        let peak = shares.iter().copied().fold(0.0, f32::max);
        let pixel = |&share: &f32| {
            let [red, green, blue, _] = colours[(255.0 * share / peak) as usize];
            let alpha = if share > 0.0 { HEAT_ALPHA } else { 0 };
            [red, green, blue, alpha]
        };
        Self { pixels: Pixels { width, rgba: shares.iter().flat_map(pixel).collect() }, peak }
    }
}

#[test]
fn the_most_covered_cell_is_brightest_and_an_uncovered_one_is_clear() {
    let map = HeatMap::new(1, &[0.25, 0.0]);
    assert_eq!(map.peak, 0.25);
    assert_eq!(map.pixels.height(), Some(2));
    assert_eq!(map.pixels.rgba[..3], colour_map(HEAT_COLOUR_MAP)[255][..3]);
    assert_eq!([map.pixels.rgba[3], map.pixels.rgba[7]], [HEAT_ALPHA, 0]);
}
