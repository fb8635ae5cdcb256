//! What the slice panes ("the planes") show. A *scene* has *layers*, which are images and label maps. A layer has
//! *levels* of resolution, and a level is read in boxes of voxels called *bricks*.

use std::collections::BTreeMap;

use patchlens_compute::{DType, Histogram};
use patchlens_world::WorldMap;
use serde::{Deserialize, Serialize};

use crate::ArraySlice;

/// What the planes are to show.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subject {
    /// A sample's spatial fields, at one time point.
    Sample { number: usize, time: u64 },
    /// An array of the Files tab, perhaps with another laid over it.
    Array { image: ArraySlice, labels: Option<ArraySlice> },
}

/// Which way up a patient's scan is shown. Other data is always shown in the array's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Convention {
    /// Upright, with the patient's left on the right of the screen.
    #[default]
    Radiological,
    /// Upright, with the patient's left on the left of the screen.
    Neurological,
    /// With indices that grow to the right and downwards.
    ArrayOrder,
}

impl Convention {
    pub const ALL: [Self; 3] = [Self::Radiological, Self::Neurological, Self::ArrayOrder];
}

/// One of the two views of a stereo pair, in the order in which the layout names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PairSide {
    First,
    Second,
}

/// How the channels of an image share the panes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChannelMode {
    /// One channel through the colour map, or the first three as red, green and blue.
    Single,
    /// Several channels, each in its own colour, added together.
    Composite,
    /// Several channels, each in its own colour and in a pane of its own.
    Split,
}

/// The channels of an image that the user has chosen to see. Whatever is `None` is left to the image's file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChosenChannel {
    /// The name of the image's layer. If no image has this name, the first image is meant.
    pub image: Option<String>,
    pub mode: Option<ChannelMode>,
    /// The channel that is shown alone, or else the one whose histogram is shown.
    pub channel: Option<u64>,
    /// The channels to show, in the modes that show several.
    pub shown: Option<Vec<u64>>,
}

/// What the source says of one channel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StatedChannel {
    pub name: Option<String>,
    pub colour: Option<[u8; 3]>,
    pub window: Option<[f64; 2]>,
    pub is_hidden: bool,
}

/// A layer whose value at a voxel is wanted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProbedLayer {
    /// The layer's index in its scene.
    pub layer: usize,
    /// The channel to give if the layer has too many to list.
    pub channel: u64,
    /// If this is set, that channel is given alone, under this name.
    pub channel_name: Option<String>,
}

/// The images and labels of a subject.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct SceneInfo {
    pub subject: Subject,
    pub layers: Vec<LayerInfo>,
    /// Whether a recipe may read so much that the page should not run it until the user asks.
    pub is_costly: bool,
}

/// One image or set of labels in a scene.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LayerInfo {
    pub name: String,
    pub is_labels: bool,
    pub is_depth: bool,
    /// The view of a stereo pair that the layer is, or that it labels. It is `None` for an image without a pair.
    pub pair_side: Option<PairSide>,
    pub dtype: DType,
    /// A letter for each axis of the field, in the source's order.
    pub axes: String,
    pub channels: u64,
    /// Whether the channels are shown as colours unless one is chosen.
    pub is_colour: bool,
    /// What the source says of the first channels, which may be all of them or none.
    pub stated_channels: Vec<StatedChannel>,
    /// Which of the file's channel settings are ignored, and why.
    pub settings_warning: Option<String>,
    /// The first window of each channel that is shown among several, unless the source states one.
    pub measured_windows: BTreeMap<u64, [f64; 2]>,
    pub time_points: u64,
    pub size_bytes: u64,
    /// Why the layer is slow to browse, and what would make it quick.
    pub speed_warning: Option<String>,
    /// The fraction of the voxels that the statistics below were taken from, or `None` if they cover every voxel.
    pub sampled_share: Option<f64>,
    /// The proportions that a voxel is drawn with. They are a measure only if `world` is more than indices.
    pub spacing: [f64; 3],
    /// Where the voxels of the full resolution lie.
    pub world: WorldMap,
    /// The unit of `world` as OME-Zarr spells it, if the source names one.
    pub unit: Option<String>,
    /// Full resolution comes first.
    pub levels: Vec<LevelInfo>,
    /// The values of the channel on show, or of all the channels while they are shown as colours.
    pub histogram: Histogram,
    /// The range of values to display at first.
    pub window: [f64; 2],
    pub non_finite: u64,
    pub classes: Vec<Class>,
}

impl LayerInfo {
    /// The shape at full resolution.
    pub fn shape(&self) -> [u64; 3] {
        self.levels[0].shape
    }
}

/// One resolution of a layer, and how it is divided into bricks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LevelInfo {
    pub shape: [u64; 3],
    /// The downsampling factor relative to full resolution, along each axis.
    pub factors: [f64; 3],
    pub brick_shape: [u64; 3],
    /// The only axis that the level may be sliced along, if its bricks are flat.
    pub normal: Option<usize>,
    /// Whether the level is stored in its own right, and so is cheaper to read than a finer one. It is false for a
    /// level that only subsamples a finer level as it is read.
    pub is_stored: bool,
    /// What it takes to read one brick.
    pub brick_cost: ReadCost,
    /// How many bricks along each axis share those reads.
    pub bricks_per_read: [u64; 3],
}

/// How many separate reads something takes, and how many bytes they come to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReadCost {
    pub reads: u64,
    pub bytes: u64,
}

/// The voxels of a level that one brick covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BrickBounds {
    pub start: [u64; 3],
    pub shape: [u64; 3],
}

impl LevelInfo {
    /// The voxels of the brick at `index`, which is cut short at the level's edge.
    pub fn brick_bounds(&self, index: [u64; 3]) -> BrickBounds {
        let start = [0, 1, 2].map(|axis| index[axis] * self.brick_shape[axis]);
        let shape = [0, 1, 2].map(|axis| self.brick_shape[axis].min(self.shape[axis].saturating_sub(start[axis])));
        BrickBounds { start, shape }
    }
}

/// The most classes that a worker lists at once.
pub const MAX_LISTED_CLASSES: usize = 500;

/// One entry of a layer's legend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Class {
    /// The id as a brick has it.
    pub id: u32,
    pub name: String,
    /// The fraction of the voxels that have this class.
    pub share: f64,
}

/// The channel number that means red, green and blue together.
pub const COLOUR_CHANNEL: u64 = u64::MAX;

/// Names a brick: a box of one channel, held as x × y × z of float32, or of uint32 for labels and colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BrickKey {
    /// The page's own number for what is shown.
    pub scene: u64,
    pub layer: usize,
    pub channel: u64,
    pub level: usize,
    pub index: [u64; 3],
}

/// The outcome of each brick of one request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadedBricks {
    /// An entry for each brick, which is the message for the user if it could not be read.
    pub errors: Vec<Option<String>>,
    /// The name of each class in the bricks, by its id as a brick has it, if the request asked for them.
    pub class_names: BTreeMap<u32, String>,
}

/// A whole volume, made small enough for the 3D view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeInfo {
    pub shape: [usize; 3],
}
