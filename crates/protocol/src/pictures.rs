//! Pictures that a worker paints itself, as RGBA pixels: thumbnails and maps of features.

use patchlens_world::Orientation;
use serde::{Deserialize, Serialize};

/// A small picture. Its pixels are the reply's one buffer, which is absent if drawing it would cost too much.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ThumbnailInfo {
    /// The shape of what it shows, as text.
    pub caption: String,
    /// The width in pixels, or zero if there is no picture.
    pub width: usize,
    /// What the picture shows, if it is of a sample and has been turned upright.
    pub upright: Option<ScanSlice>,
    /// For an example of a patient: the directions of the picture's right, of its bottom, and through it.
    pub example_orientation: Option<Orientation>,
    /// Says which field the picture goes without, if one cannot be read.
    pub warning: Option<String>,
}

/// A slice through a patient's scan.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScanSlice {
    /// The axis that is perpendicular to the slice.
    pub normal: usize,
    pub orientation: Orientation,
}

/// How vectors of features become colours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum MapColouring {
    /// The first three principal components are red, green and blue.
    #[default]
    Components,
    /// One channel goes through the colour map.
    Channel(usize),
    /// Each cell shows its similarity to the cell at this point, which is given as fractions of the grid's width and
    /// height.
    Similarity([f64; 2]),
}

/// Describes a feature map: a grid of feature vectors, or a bag, which is a list of vectors with coordinates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MapInfo {
    pub name: String,
    /// The picture's columns and rows.
    pub size: [usize; 2],
    pub vector_count: usize,
    pub vector_len: usize,
    /// The values at the ends of the colours: one range for the colour map, or one each for red, green and blue. A bag
    /// without features has none.
    pub ranges: Vec<[f64; 2]>,
}
