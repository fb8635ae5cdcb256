//! The Health tab: what is wrong with the samples, and how the classes are balanced.

use serde::{Deserialize, Serialize};

/// The data that a health report is built from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum HealthEvidence {
    /// A store's statistics, or a report that lies in the source.
    #[default]
    InSource,
    /// The buffers that [`crate::request::ScanSamples`] returned for every sample, in order.
    Scanned(Vec<Vec<u8>>),
    /// A report that `check --json` wrote.
    SavedReport { name: String, json: String },
}

/// Everything that the Health tab shows.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Health {
    /// A sentence on where the findings come from. It is `None` if nothing is known before a scan.
    pub basis: Option<String>,
    /// If the findings come from a saved report, the number of samples in that.
    pub samples_in_report: Option<usize>,
    pub notes: Vec<String>,
    /// About how many bytes a scan would read. It is `None` for a store, which needs no scan.
    pub scan_bytes: Option<u64>,
    pub findings: Vec<Finding>,
    pub balance: Vec<ClassBalance>,
    /// The samples that have any finding, in order.
    pub flagged: Vec<usize>,
    /// The report, as `check --json` gives it.
    pub json: String,
}

/// One kind of problem, and the samples that have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The filter that keeps those samples.
    pub filter: String,
    pub is_error: bool,
    pub message: String,
    pub example: String,
    /// The ids of the first few of those samples.
    pub ids: Vec<String>,
}

/// The classes of one field or column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassBalance {
    /// The name of the field or column.
    pub name: String,
    pub classes: Vec<ClassShare>,
}

/// How common one class is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassShare {
    pub name: String,
    /// How many samples have the class.
    pub samples: u64,
    pub share: f64,
}
