//! Batches, which the Batch tab describes and the Export dialogue saves.

use patchlens_compute::DType;
use serde::{Deserialize, Serialize};

use crate::RecipeChoice;

/// One batch of an epoch, as `patchlens run` would make it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchJob {
    pub recipe: RecipeChoice,
    /// The epoch's samples, in their natural order.
    pub samples: Vec<usize>,
    pub seed: u64,
    pub epoch: u64,
    pub shuffle: bool,
    /// How many examples a full batch has.
    pub size: usize,
    /// Which batch of the epoch it is, from 0.
    pub number: u64,
}

/// In what form a batch's values are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BatchPackaging {
    /// No file is made. Only this fills [`BatchInfo::tensors`].
    DescriptionOnly,
    Npz,
    /// The npz file as one member of a tar file.
    TarMember,
}

/// What a batch holds.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchInfo {
    /// How many batches the epoch has.
    pub batch_count: u64,
    pub rows: Vec<BatchRow>,
    pub tensors: Vec<TensorInfo>,
    pub texts: Vec<TextOutput>,
    /// Warnings about the batch's examples, each prefixed with the id of its sample.
    pub warnings: Vec<String>,
    /// How long its examples took, with any fetching.
    pub milliseconds: f64,
}

/// Which samples keep a batch from being made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchCheck {
    /// How many batches the epoch has.
    pub batch_count: u64,
    /// Each is listed once, in the order of the batch.
    pub bad_samples: Vec<BadSample>,
}

/// A sample that cannot be read, or that the recipe does not fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BadSample {
    pub sample: usize,
    pub id: String,
    /// What is wrong, after the sample's id.
    pub message: String,
}

/// Where one row of a batch came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchRow {
    pub sample: usize,
    /// The number of the example within its sample.
    pub example: u64,
}

/// An output that is text, not numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextOutput {
    pub name: String,
    /// A text for each row.
    pub values: Vec<String>,
}

/// One of a batch's arrays. The statistics are of its finite values.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorInfo {
    pub name: String,
    pub shape: String,
    pub dtype: DType,
    pub size_bytes: u64,
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    pub std: f64,
    pub non_finite: u64,
    /// All of its values, if they are few.
    pub values: Option<String>,
    /// The fraction of each row that is data and not padding. It is empty if the tensor is not padded.
    pub data_shares: Vec<f64>,
}
