//! What a recipe makes: examples, their previews and batches.

use patchlens_compute::{DType, Graph, Moments, Slot, ValueId};
use serde::{Deserialize, Serialize};

use crate::{Mistake, RecipeChoice};

/// The `turn`th example that a model gets from a sample, counting from the start of `epoch`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PatchJob {
    /// Counts the sources that the page has opened.
    pub opening: u32,
    pub sample: usize,
    pub recipe: RecipeChoice,
    pub seed: u64,
    pub epoch: u64,
    pub turn: u64,
    /// Where the user has put the patch instead.
    pub pinned: Option<[i64; 3]>,
    /// A step, and whether to show what it leaves or what it takes, in place of the outputs.
    pub step: Option<(usize, bool)>,
}

/// What planning alone tells of an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub patch: Option<PatchBox>,
    /// Left, top, right and bottom, as shares of what was tiled.
    pub tiles: Vec<[f64; 4]>,
    /// By step number, the shape and dtype that it left.
    pub results: Vec<(usize, String)>,
    pub outputs: Vec<(String, String)>,
}

pub type Fit = Result<Outline, Mistake>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchInfo {
    /// Equal for two jobs that give the same pictures.
    pub fingerprint: u64,
    pub epoch: u64,
    pub example: u64,
    /// Which patch, tile or output it shows.
    pub caption: String,
    pub outline: Outline,
    /// By step number, the slots of the mean and of the std that it measured.
    pub measurements: Vec<(usize, [Option<Slot>; 2])>,
    /// Columns and rows.
    pub size: [usize; 2],
    pub aspect: f64,
    pub is_colour: bool,
    pub overlay_is_binary: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchBox {
    pub origin: [i64; 3],
    pub shape: [u64; 3],
    /// The shape of what it was cut from, which earlier steps may have resized.
    pub within: [u64; 3],
}

impl PatchBox {
    /// The same box in a volume of `shape`.
    #[must_use]
    pub fn scaled(self, shape: [u64; 3]) -> Self {
        let scaled = |axis: usize, len: f64| (len * shape[axis] as f64 / self.within[axis].max(1) as f64).round();
        Self {
            origin: [0, 1, 2].map(|axis| scaled(axis, self.origin[axis] as f64) as i64),
            shape: [0, 1, 2].map(|axis| scaled(axis, self.shape[axis] as f64) as u64),
            ..self
        }
    }
}

/// A patch's results are the values for its histogram, its picture, and perhaps its overlay, all float32.
#[derive(Debug, Serialize, Deserialize)]
pub enum PatchWork {
    /// There is nothing to show.
    Blank,
    /// The page has them already.
    Known,
    /// They are in the buffers.
    Done { slots: Vec<Moments>, milliseconds: f64 },
    /// The page is to compute them. There is a buffer for each input that it does not have.
    ToDo { graph: Graph, wanted: Vec<ValueId>, inputs: Vec<Option<(u64, DType)>> },
}

/// What one draw took from its sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    pub patch: Option<PatchBox>,
    /// The names of the classes in the patch, if it has labels, and whether the labels come out empty.
    pub classes: Option<Vec<String>>,
    pub is_empty: bool,
    /// By step number, the share of values that a clip changed.
    pub clipped: Vec<(usize, f64)>,
    /// All of them, the repeated ones and the padded ones.
    pub tiles: [usize; 3],
}

/// One batch of an epoch, as `patchlens run` would make it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchJob {
    pub recipe: RecipeChoice,
    /// In their natural order.
    pub samples: Vec<usize>,
    pub seed: u64,
    pub epoch: u64,
    pub shuffle: bool,
    pub size: usize,
    pub number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Packing {
    /// Only its description is wanted.
    Nothing,
    Npz,
    /// The npz file as one member of a tar file.
    Member,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchInfo {
    /// How many the epoch has.
    pub batches: u64,
    /// Each row's sample, and the number of its example there.
    pub rows: Vec<(usize, u64)>,
    pub tensors: Vec<TensorInfo>,
    pub texts: Vec<(String, Vec<String>)>,
    pub flaws: Vec<String>,
    /// How long its examples took, with any fetching.
    pub milliseconds: f64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorInfo {
    pub name: String,
    pub shape: String,
    pub dtype: DType,
    pub size_bytes: u64,
    /// The least, the greatest, the mean and the std of its finite values.
    pub figures: [f64; 4],
    pub non_finite: u64,
    /// All of its values, if they are few.
    pub values: Option<String>,
    /// If it is padded, the share of each row that is data.
    pub fills: Vec<f64>,
}
