//! The Runs tab: StyleGAN training runs, their snapshots, curves and grids of generated images.
//!
//! Training is measured in kimg, thousands of real images shown. An *iteration* is the kimg counted from the start of
//! one run, and a *key* is a path within the source.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The training runs in a source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunList {
    pub runs: Vec<RunInfo>,
    /// Notes on the search for them.
    pub notes: Vec<String>,
}

/// One training run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    /// The run's key in the source, with a `/` at its end unless it is empty.
    pub folder: String,
    pub name: String,
    /// The digits that the name starts with, or else the name.
    pub short_name: String,
    pub dataset: Option<String>,
    pub resolution: Option<u64>,
    pub gamma: Option<f64>,
    /// How long the run has trained.
    pub seconds: Option<f64>,
    pub parent: Option<RunParent>,
    /// The thousands of images that the run's ancestors had seen when it began.
    pub kimg_offset: u64,
    pub snapshots: Vec<SnapshotInfo>,
    /// The file name of each grid of generated samples, by its iteration.
    pub fakes: BTreeMap<u64, String>,
    /// The file name of the grid of real samples.
    pub reals: Option<String>,
    /// The name and the value of each training option.
    pub options: Vec<(String, String)>,
    pub notes: Vec<String>,
}

/// The snapshot that a run resumed from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunParent {
    /// The index of that snapshot's run in the list.
    pub run: usize,
    pub iteration: u64,
}

/// A point at which a run saved its network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SnapshotInfo {
    pub iteration: u64,
    /// The FID, if it was measured and is finite.
    pub fid: Option<f64>,
    pub pkl_path: String,
    /// Whether the pickle is still in the run's folder.
    pub file_exists: bool,
}

/// The name by which a curve of FID is asked for, whatever the run calls that metric.
pub const FID: &str = "FID";

/// How one metric or statistic changed during one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    pub points: Vec<CurvePoint>,
    /// The other metrics and statistics that the run has.
    pub names: Vec<String>,
    pub notes: Vec<String>,
}

/// One point of a curve. `kimg` and `hours` are cumulative: they include the training of the run's ancestors. What is
/// not known is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    pub kimg: f64,
    pub hours: f64,
    pub mean: f64,
    pub std: f64,
}

/// Where the dataset that a run trained on is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TrainingSet {
    InSource {
        key: String,
    },
    /// The dataset is outside the source, and `command` opens it.
    OutsideSource {
        command: String,
    },
    Unknown,
}

/// A rectangle of cells in a run's grid of samples.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GridCells {
    /// The key of the grid's image file.
    pub key: String,
    /// The side of a cell in pixels, if the run states its resolution.
    pub cell_side: Option<u64>,
    pub first_column: u64,
    pub first_row: u64,
    pub columns: u64,
    pub rows: u64,
}
