//! The questions that the page can ask a worker. [`crate::Request::Reply`] gives the type of each one's reply, and the
//! comments here say which bulk buffers come with it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{
    ArraySlice, BatchJob, BatchPackaging, BrickKey, ChosenChannel, Convention, Edit, GridCells, HealthEvidence,
    MapColouring, PatchJob, ProbedLayer, RecipeChoice, Subject,
};

/// Asks which demo datasets there are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListDemos;

/// Generates a demo dataset. The reply has a buffer for each file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MakeDemo {
    pub name: String,
}

/// Asks what is open. The reply is `None` if there is no server and nothing was named.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DescribeSource;

/// Finds the samples. The reply has one buffer, to pass to the other workers as [`crate::ToWorker::ImportCache`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenCatalogue;

/// Filters and sorts the samples.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListSamples {
    /// Words that an id or a cell must contain, and conditions such as `split=train`.
    pub filter: String,
    /// The column to sort by.
    pub sort: String,
}

/// Asks for a sample's columns, and for its small arrays as text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DescribeSample {
    pub sample: usize,
}

/// Asks for a message on each of a sample's images and labels that its scene lacks, because it cannot be opened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindUnreadableFields {
    pub sample: usize,
}

/// Asks for the dataset's health. Afterwards, that worker's lists know each sample's measures and findings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AssessHealth {
    pub evidence: HealthEvidence,
}

/// Reads every value of some samples. The reply has one buffer, for [`HealthEvidence::Scanned`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScanSamples {
    pub samples: Range<usize>,
}

/// Asks for the layers that the planes show, with their statistics.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DescribeScene {
    pub subject: Subject,
    /// Statistics that must be estimated are taken from around this voxel too.
    pub near: Option<[u64; 3]>,
    /// An image's statistics are those of the channel on show. Without this, each image shows its default.
    pub channel: Option<ChosenChannel>,
}

/// Reads some bricks. The reply has a buffer of 32-bit values for each, which is empty if they are all zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadBricks {
    pub subject: Subject,
    /// The keys differ only in their index.
    pub keys: Vec<BrickKey>,
    /// For colour bricks, the values that map to zero and to full intensity.
    pub range: [f64; 2],
    /// Whether the reply is to name the classes that the bricks hold.
    pub names_classes: bool,
}

/// Reads all of a volume, for the 3D view. The reply is `None` if that would read too much. Otherwise its
/// buffers are the volume's texture and the 32-bit label id of each voxel, which is empty if nothing is labelled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadVolume {
    pub subject: Subject,
    pub image_layer: Option<usize>,
    pub labels_layer: Option<usize>,
    pub channel: u64,
    /// The image's values are normalised to this range.
    pub range: [f64; 2],
}

/// Asks for the names of some layers, and their exact values at a voxel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProbeVoxel {
    pub subject: Subject,
    pub voxel: [u64; 3],
    pub layers: Vec<ProbedLayer>,
}

/// Asks for a thumbnail of a sample as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrawSample {
    pub sample: usize,
    pub convention: Convention,
}

/// Asks for a thumbnail of an example that the recipe makes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrawExample {
    pub job: PatchJob,
}

/// Asks for a sample's bags and grids of features as pictures. The reply has a buffer of RGBA pixels for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrawFeatureMaps {
    pub job: PatchJob,
    pub colouring: MapColouring,
    /// The number of the colour map for single channels and similarities.
    pub colour_map: usize,
}

/// Asks for the value of each map of the last [`DrawFeatureMaps`] at one point, if that request had this job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProbeFeatureMaps {
    pub job: PatchJob,
    pub colouring: MapColouring,
    /// Fractions of the maps' width and height.
    pub point: [f64; 2],
}

/// Finds the training runs in the source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListRuns;

/// Asks how one metric or statistic changed during a training run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadCurve {
    /// The run's [`crate::RunInfo::folder`].
    pub folder: String,
    /// The name of a metric or a statistic. It may be empty, to learn the names.
    pub name: String,
}

/// Asks where the dataset of a training run is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindTrainingSet {
    /// The run's [`crate::RunInfo::folder`].
    pub folder: String,
}

/// Cuts some cells out of a run's grid of samples. The reply's caption is the grid's size in cells.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CropGrid {
    pub cells: GridCells,
}

/// Lists what a folder, archive, file or group of the Files tab holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListChildren {
    pub address: String,
}

/// Asks for a node's facts, attributes and content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DescribeNode {
    pub address: String,
    /// Whether the node is to be laid over another as labels.
    pub as_labels: bool,
}

/// Asks for the address of the array that the Files tab should open with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindFirstArray;

/// Finds the nodes whose address has every word of `text`, and whose own name has at least one of the words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchNodes {
    pub text: String,
}

/// Asks for part of an array as a table. The reply has the cells' texts, row by row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadCells {
    pub slice: ArraySlice,
    pub rows: Range<u64>,
    pub columns: Range<u64>,
}

/// Asks for part of an array as a line. The reply has a point for each equal part of `span`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadLine {
    pub slice: ArraySlice,
    pub span: Range<u64>,
}

/// Asks for a recipe with the settings that make it fit the data, and with a text if it needs another step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuggestSettings {
    /// A built-in recipe, or `None` for the one that the source starts with.
    pub recipe_name: Option<String>,
}

/// Asks for a recipe as a form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DescribeRecipe {
    pub recipe: RecipeChoice,
}

/// Writes a recipe's settings into its text, and then makes one change to that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditRecipe {
    pub recipe: RecipeChoice,
    pub edit: Edit,
}

/// Plans a sample's first example without computing it, which shows whether the recipe fits the sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutlineExample {
    pub job: PatchJob,
}

/// Asks for the pictures of an example. [`crate::PatchWork`] says which buffers come with the reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PreviewPatch {
    pub job: PatchJob,
    /// The fingerprints of the results that the page has.
    pub known_results: Vec<u64>,
    /// The keys of the inputs that the page has on the GPU, or `None` if the worker is to compute.
    pub inputs_on_gpu: Option<Vec<u64>>,
}

/// Asks for a sentence on how long the job's step takes on the CPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimeStep {
    pub job: PatchJob,
}

/// Asks what each of some draws takes from its sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObserveDraws {
    pub jobs: Vec<PatchJob>,
}

/// Asks for an example as a batch of one. The reply has one buffer, which is an npz file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExportExample {
    pub job: PatchJob,
}

/// Tries to make each example of a batch, to find every sample that is at fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckBatch {
    pub job: BatchJob,
}

/// Makes a batch. Concatenated, the reply's buffers are the file that `packaging` asks for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MakeBatch {
    pub job: BatchJob,
    pub packaging: BatchPackaging,
}
