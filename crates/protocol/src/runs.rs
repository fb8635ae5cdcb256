//! Training runs.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    /// Its key in the source, with a `/` at its end unless it is empty.
    pub folder: String,
    pub name: String,
    pub nr: String,
    pub dataset: Option<String>,
    pub resolution: Option<u64>,
    pub gamma: Option<f64>,
    pub seconds: Option<f64>,
    /// The run that it resumed from, by its place in the list, and the iteration there.
    pub parent: Option<(usize, u64)>,
    pub kimg_offset: u64,
    pub snapshots: Vec<SnapshotInfo>,
    /// Each grid's iteration and name.
    pub fakes: Vec<(u64, String)>,
    pub reals: Option<String>,
    pub options: Vec<(String, String)>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SnapshotInfo {
    pub iteration: u64,
    /// If it is finite.
    pub fid: Option<f64>,
    pub pkl_path: String,
    pub is_kept: bool,
}

/// What a chart of FID is asked for by.
pub const FID: &str = "FID";

/// One figure of one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// Cumulative kimg, cumulative hours, the mean and the std. What is not known is NaN.
    pub points: Vec<[f64; 4]>,
    /// The other figures that the run has.
    pub names: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TrainingSet {
    /// By its key.
    Within(String),
    /// With the command that opens it.
    Elsewhere(String),
    Unknown,
}

/// Some cells of a grid of samples.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cells {
    pub key: String,
    pub side: Option<u64>,
    /// The first column and row, and how many of each.
    pub span: [u64; 4],
}
