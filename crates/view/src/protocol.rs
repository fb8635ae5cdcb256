//! Everything that the page and its workers say to each other.
//!
//! A message is its id, one of these as postcard bytes, and then any bulk buffers, which are transferred.
//! Spatial triples are always x, y, z, whatever order the source has.

use patchlens_compute::{DType, Graph, Histogram, Moments, Slot, ValueId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// The first message: the URL of a store, or else that of a server's `session.json`.
    Open {
        store: Option<String>,
        session: String,
    },
    Ask(Request),
    /// Drops the request of the same id, and its fetches.
    Cancel,
    /// Drops the bytes that were fetched, before a retry.
    Forget,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Catalogue,
    /// Words that an id must contain, and conditions such as `split=train`.
    Filter(String),
    Sample(usize),
    Thumbnail(usize),
    Bricks(Vec<BrickKey>),
    Probe {
        sample: usize,
        voxel: [u64; 3],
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
    /// `None` if there is no server and no store was named.
    Catalogue(Option<Catalogue>),
    Filter(Vec<usize>),
    Sample(SampleInfo),
    /// One buffer of RGBA pixels with this side.
    Thumbnail(usize),
    /// A buffer of 32-bit values for each brick, empty if they are all zero, and the error of each that failed.
    Bricks(Vec<Option<String>>),
    /// Each field's name and exact value.
    Probe(Vec<(String, String)>),
    Form(Vec<StepForm>),
    Patch(Box<PatchInfo>, PatchWork),
}

/// Pairs of a key and a value, as `--set` takes them.
pub type Settings = Vec<(String, String)>;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Catalogue {
    pub name: String,
    pub rows: Vec<Row>,
    /// A filter that this dataset would take.
    pub example_filter: String,
    pub recipe_name: String,
    /// Where the recipe was not chosen by the user, what makes it fit the data.
    pub fitted_settings: Settings,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    pub shape: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct SampleInfo {
    pub sample: usize,
    /// Its images and labels.
    pub layers: Vec<LayerInfo>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LayerInfo {
    pub name: String,
    pub is_labels: bool,
    /// Whether the channels of labels are parts of ids, which are then not counted.
    pub is_packed: bool,
    pub dtype: DType,
    pub channels: u64,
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
    pub factors: [u64; 3],
    pub brick_shape: [u64; 3],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Class {
    /// As it is in a brick.
    pub id: u32,
    pub name: String,
    /// Of all voxels.
    pub share: f64,
}

/// One chunk of one channel, as the viewer holds it: x × y × z of float32, or of uint32 for labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BrickKey {
    pub sample: usize,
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
