//! Single examples that a recipe makes: which one is wanted, its preview, and a summary of the random choices (the
//! *draw*) that made it.

use patchlens_compute::{DType, Graph, Measured, Moments, ValueId};
use patchlens_world::Orientation;
use serde::{Deserialize, Serialize};

use crate::{Mistake, RecipeChoice};

/// One of the examples that a model gets from a sample.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PatchJob {
    /// Counts the sources that the page has opened, so that jobs of two sources are never equal.
    pub source_number: u32,
    pub sample: usize,
    pub recipe: RecipeChoice,
    pub seed: u64,
    pub epoch: u64,
    /// Which of the sample's examples it is, counting from the start of `epoch` and on through later epochs.
    pub draw_number: u64,
    /// Where the user has put the patch, in place of where the recipe would.
    pub pinned_origin: Option<[i64; 3]>,
    /// A step to show in place of the outputs.
    pub inspected: Option<InspectedStep>,
}

/// One side of a step, for the inspector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InspectedStep {
    pub step: usize,
    pub side: StepSide,
}

/// Whether to show a step's input or its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum StepSide {
    Before,
    After,
}

/// What planning alone tells of an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub patch: Option<PatchBox>,
    pub tiles: Vec<TileBounds>,
    pub results: Vec<StepResult>,
    pub outputs: Vec<OutputSummary>,
}

/// An example's outline, or why the recipe does not fit the sample.
pub type OutlineResult = Result<Outline, Mistake>;

/// The edges of a tile, as fractions of the tiled image's width and height.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TileBounds {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

/// A summary of a step's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepResult {
    pub step: usize,
    /// The shape and the dtype.
    pub summary: String,
}

/// One of a recipe's outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputSummary {
    pub name: String,
    /// The shape and the dtype, and in a patient the directions of the spatial axes.
    pub summary: String,
}

/// Where a patch was cut.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchBox {
    pub origin: [i64; 3],
    pub shape: [u64; 3],
    /// The shape of what it was cut from, which earlier steps may have resized.
    pub volume_shape: [u64; 3],
}

impl PatchBox {
    /// The same box, had the volume been resized to `shape`.
    #[must_use]
    pub fn scaled(self, shape: [u64; 3]) -> Self {
        let scaled = |axis: usize, len: f64| (len * shape[axis] as f64 / self.volume_shape[axis].max(1) as f64).round();
        Self {
            origin: [0, 1, 2].map(|axis| scaled(axis, self.origin[axis] as f64) as i64),
            shape: [0, 1, 2].map(|axis| scaled(axis, self.shape[axis] as f64) as u64),
            ..self
        }
    }
}

/// An example's description, and its pictures or the means to compute them.
#[derive(Debug, Serialize, Deserialize)]
pub struct PatchPreview {
    pub info: PatchInfo,
    pub work: PatchWork,
}

/// What the strip says about an example, and how its picture is laid out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchInfo {
    /// This is equal for two jobs that give the same pictures.
    pub fingerprint: u64,
    pub epoch: u64,
    /// The number of the example within its sample and epoch.
    pub example: u64,
    /// Which patch, tile or output the picture shows.
    pub caption: String,
    pub outline: Outline,
    pub measurements: Vec<StepMeasurement>,
    /// The picture's columns and rows.
    pub size: [usize; 2],
    pub aspect: f64,
    /// In a patient: the directions of the picture's right, of its bottom, and through it.
    pub picture_orientation: Option<Orientation>,
    /// In a patient: a letter for the direction of each of the image's spatial axes, in their order, such as `RAS`.
    pub axis_directions: Option<String>,
    pub is_colour: bool,
    pub overlay_is_binary: bool,
}

/// The mean and the standard deviation that a step measured, or where to find them among the results of the graph.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepMeasurement {
    pub step: usize,
    pub mean: Option<Measured>,
    pub std: Option<Measured>,
}

/// How the page gets a preview's results: the values for its histogram, its picture and perhaps its overlay, in that
/// order and all float32.
#[derive(Debug, Serialize, Deserialize)]
pub enum PatchWork {
    /// There is nothing to show.
    Blank,
    /// The page has the results already.
    Known,
    /// The results are the reply's buffers.
    Done { slots: Vec<Moments>, milliseconds: f64 },
    /// The page is to compute the results. The reply has a buffer for each input that the page does not have.
    ToDo {
        graph: Graph,
        wanted: Vec<ValueId>,
        /// An entry for each input of the graph, which is `None` if the wanted values do not depend on it.
        inputs: Vec<Option<GraphInput>>,
    },
}

/// An array that a graph starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GraphInput {
    /// This is equal for inputs with the same values, so that the page can keep them on the GPU.
    pub key: u64,
    pub dtype: DType,
}

/// What one draw took from its sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DrawSummary {
    pub patch: Option<PatchBox>,
    /// An entry for each field of labels that the patch is cut from.
    pub labels: Vec<DrawnLabels>,
    /// If the patch has labels, whether they come out empty.
    pub has_empty_labels: Option<bool>,
    pub clipped: Vec<ClippedShare>,
    pub tiles: TileCounts,
}

/// The classes that one draw took from one field of labels, by the dataset's names for them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DrawnLabels {
    pub field: String,
    /// The classes in what is left of the patch after the last step. It is `None` if they cannot be counted.
    pub classes: Option<Vec<String>>,
    /// The classes of the whole sample. Only the sample's draw number 0 has them.
    pub of_sample: Option<SampleClasses>,
    /// The classes that the dataset names. Only the first draw of a reply has them.
    pub declared: Vec<String>,
}

/// Which classes one field of one sample has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SampleClasses {
    Known(Vec<String>),
    /// The field has so many unnamed ids that they are taken for instances.
    Instances,
    TooLargeToSearch,
}

/// The fraction of the values that one clipping step changed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClippedShare {
    /// The step's number in the recipe.
    pub step: usize,
    pub share: f64,
}

/// How many tiles a draw cut, and how many of those repeat another or are padded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TileCounts {
    pub total: usize,
    pub repeated: usize,
    pub padded: usize,
}
