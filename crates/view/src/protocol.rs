//! Everything that the page and its workers say to each other.
//!
//! A message is its id, one of these as postcard bytes, and then any bulk buffers, which are transferred.
//! Spatial triples are always x, y, z, whatever order the source has.

use std::ops::Range;

use patchlens_compute::{DType, Graph, Histogram, Moments, Slot, ValueId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// The first message.
    Open(Origin),
    /// What another worker found as it opened the dataset, so that this one need not.
    Learn(Vec<u8>),
    Ask(Request),
    /// Drops the request of the same id, and its fetches.
    Cancel,
    /// Drops all that was fetched and opened, before a retry.
    Forget,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Origin {
    Nothing,
    /// The URL of what may be the `api/` of `patchlens view`.
    Server(String),
    Url(String),
    /// A `File` for each key follows the message.
    Dropped {
        name: String,
        keys: Vec<String>,
        is_file: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Demos,
    Demo(String),
    /// The source's name.
    Source,
    Catalogue,
    /// Words that an id must contain, and conditions such as `split=train`.
    Filter(String),
    /// The settings that make the default recipe fit the data.
    Fit,
    /// Statistics that must be estimated are taken from around `near` too.
    Scene {
        subject: Subject,
        near: Option<[u64; 3]>,
    },
    Thumbnail(usize),
    /// The keys differ only in their index. Colours are shares of `range`.
    Bricks {
        subject: Subject,
        keys: Vec<BrickKey>,
        range: [f64; 2],
    },
    Probe {
        subject: Subject,
        voxel: [u64; 3],
    },
    Children(String),
    Details {
        address: String,
        as_labels: bool,
    },
    FirstArray,
    Search(String),
    /// Rows and columns.
    Cells {
        cut: Cut,
        window: [Range<u64>; 2],
    },
    Line {
        cut: Cut,
        span: Range<u64>,
    },
    Form(Settings),
    Patch {
        job: PatchJob,
        /// Fingerprints of the results that the page has.
        known: Vec<u64>,
        /// If the page computes: the keys of the inputs that it has on the GPU.
        on_gpu: Option<Vec<u64>>,
    },
}

/// An error is a message for the user.
pub type Answer = Result<Reply, String>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// Each one's name, and what it is.
    Demos(Vec<(String, String)>),
    /// A buffer for the file of each key.
    Demo(Vec<String>),
    /// `None` if there is no server and nothing was named.
    Source(Option<String>),
    /// One buffer, for [`Message::Learn`].
    Catalogue(Catalogue),
    Filter(Vec<usize>),
    Fit(Settings),
    Scene(SceneInfo),
    /// The sample's shape, and unless that would cost too much one buffer of RGBA pixels with this side.
    Thumbnail(String, usize),
    /// A buffer of 32-bit values for each brick, empty if they are all zero, and the error of each that failed.
    Bricks(Vec<Option<String>>),
    /// Each field's name and exact value.
    Probe(Vec<(String, String)>),
    Children(Vec<Node>),
    Details(Details),
    FirstArray(Option<String>),
    /// With whether all of the source was searched.
    Search(Vec<Node>, bool),
    /// Row by row.
    Cells(Vec<String>),
    /// For each equal part of the span: its least and greatest value, and how many are not finite.
    Line(Vec<([f64; 2], u64)>),
    Form(Vec<StepForm>),
    Patch(Box<PatchInfo>, PatchWork),
}

/// Pairs of a key and a value, as `--set` takes them.
pub type Settings = Vec<(String, String)>;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Catalogue {
    pub ids: Vec<String>,
    /// A filter that this dataset would take.
    pub example_filter: String,
    pub recipe_name: String,
    /// Whether the samples have images or labels.
    pub has_pictures: bool,
    /// What was assumed, and what is missing.
    pub notes: Vec<String>,
}

/// What the planes show.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subject {
    Sample { number: usize, time: u64 },
    Array { image: Cut, labels: Option<Cut> },
}

/// Some axes of an array, at one index along the others.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cut {
    pub address: String,
    /// `x`, `y`, `z`, `c` or `-` for each axis.
    pub axes: String,
    pub index: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    pub address: String,
    pub kind: NodeKind,
    pub summary: String,
    pub may_be_labels: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeKind {
    Folder,
    Archive,
    File,
    Group,
    Array,
    Images,
    Other,
}

impl NodeKind {
    pub fn holds_nodes(self) -> bool {
        !matches!(self, Self::Array | Self::Other)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub facts: Vec<(String, String)>,
    pub attributes: Vec<(String, String)>,
    pub content: Result<Content, String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// It holds other nodes.
    Nothing,
    Text(String),
    Array(ArrayForm),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArrayForm {
    /// No length is zero.
    pub shape: Vec<u64>,
    /// Those that it states or likely has, or none.
    pub axes: String,
    pub is_numbers: bool,
    pub is_colour: bool,
    /// Whether it is an encoded image.
    pub is_picture: bool,
    /// The names along the last axis, if it has any.
    pub fields: Vec<String>,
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
    /// Whether the channels of labels are parts of ids, which are then not counted.
    pub is_packed: bool,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepForm {
    pub number: usize,
    pub op: String,
    pub doc: String,
    pub fields: String,
    pub runs: bool,
    pub controls: Vec<ControlForm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ControlForm {
    pub label: String,
    pub doc: String,
    /// The setting that changes it.
    pub key: String,
    pub value: String,
    pub widget: Widget,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Widget {
    Text,
    Switch,
    Choice(Vec<String>),
}

/// The `turn`th example that a model gets from a sample, counting from the start of `epoch`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchJob {
    /// Counts the sources that the page has opened.
    pub opening: u32,
    pub sample: usize,
    pub settings: Settings,
    pub seed: u64,
    pub epoch: u64,
    pub turn: u64,
    /// Where the user has put the patch instead.
    pub pinned: Option<[i64; 3]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchInfo {
    /// Equal for two jobs that give the same pictures.
    pub fingerprint: u64,
    pub epoch: u64,
    pub example: u64,
    pub patch: Option<PatchBox>,
    /// By step number, the shape and dtype that it left.
    pub results: Vec<(usize, String)>,
    /// By step number, the slots of the mean and of the std that it measured.
    pub measurements: Vec<(usize, [Option<Slot>; 2])>,
    pub outputs: Vec<(String, String)>,
    /// Columns and rows.
    pub size: [usize; 2],
    pub aspect: f64,
    pub overlay_is_binary: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchBox {
    pub origin: [i64; 3],
    pub shape: [u64; 3],
    /// The origin as the `origin` output has it.
    pub caption: String,
}

/// A patch's results are the values for its histogram, its picture, and perhaps its overlay, all float32.
#[derive(Debug, Serialize, Deserialize)]
pub enum PatchWork {
    /// The page has them already.
    Known,
    /// They are in the buffers.
    Done { slots: Vec<Moments>, milliseconds: f64 },
    /// The page is to compute them. There is a buffer for each input that it does not have.
    ToDo { graph: Graph, wanted: Vec<ValueId>, inputs: Vec<Option<(u64, DType)>> },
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
