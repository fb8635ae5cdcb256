//! What the planes show.

use patchlens_compute::{DType, Histogram};
use serde::{Deserialize, Serialize};

use crate::Cut;

/// What the planes show.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subject {
    Sample { number: usize, time: u64 },
    Array { image: Cut, labels: Option<Cut> },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct SceneInfo {
    pub subject: Subject,
    /// Its images and labels.
    pub layers: Vec<LayerInfo>,
    /// Whether a recipe may read so much that it should wait to be asked.
    pub is_costly: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LayerInfo {
    pub name: String,
    pub is_labels: bool,
    pub is_depth: bool,
    /// Whether it is the second of a stereo pair, which the labels do not fit.
    pub is_other_side: bool,
    pub dtype: DType,
    pub channels: u64,
    /// Whether its channels are shown as colours unless one is chosen.
    pub is_colour: bool,
    pub times: u64,
    pub size_bytes: u64,
    /// Why it is slow to browse, and the cure.
    pub slowness: Option<String>,
    /// The share of the voxels that the figures below are of, if not all.
    pub sampled: Option<f64>,
    pub spacing: [f64; 3],
    /// Full resolution first.
    pub levels: Vec<LevelInfo>,
    pub histogram: Histogram,
    pub window: [f64; 2],
    pub non_finite: u64,
    pub classes: Vec<Class>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LevelInfo {
    pub shape: [u64; 3],
    pub factors: [f64; 3],
    pub brick_shape: [u64; 3],
    /// The only axis that it may be sliced along, if there is one.
    pub normal: Option<usize>,
    /// Whether it costs less than a finer one, which it does not if it only skips that one's voxels.
    pub is_stored: bool,
    /// The reads and the bytes that a brick takes, and how many bricks along each axis share them.
    pub brick_cost: [u64; 2],
    pub sharing: [u64; 3],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Class {
    /// As it is in a brick.
    pub id: u32,
    pub name: String,
    /// Of all voxels.
    pub share: f64,
}

/// The channel that stands for red, green and blue together.
pub const COLOUR: u64 = u64::MAX;

/// A box of one channel, as the viewer holds it: x × y × z of float32, or of uint32 for labels and colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BrickKey {
    /// The page's own number for what is shown.
    pub scene: u64,
    pub layer: usize,
    pub channel: u64,
    pub level: usize,
    pub index: [u64; 3],
}

/// How vectors of features become colours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Tint {
    #[default]
    Components,
    Channel(usize),
    /// To the cell at this point, in shares of the grid.
    Similarity([f64; 2]),
}

/// A grid of features, or a bag of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MapInfo {
    pub name: String,
    /// Columns and rows.
    pub size: [usize; 2],
    /// Its vectors, and their length.
    pub count: usize,
    pub depth: usize,
}

impl LayerInfo {
    pub fn shape(&self) -> [u64; 3] {
        self.levels[0].shape
    }
}

impl LevelInfo {
    /// The start and the shape of a brick, which is cut short at the level's edge.
    pub fn brick(&self, index: [u64; 3]) -> ([u64; 3], [u64; 3]) {
        let start = [0, 1, 2].map(|axis| index[axis] * self.brick_shape[axis]);
        (start, [0, 1, 2].map(|axis| self.brick_shape[axis].min(self.shape[axis].saturating_sub(start[axis]))))
    }
}
