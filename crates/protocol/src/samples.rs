//! The dataset as a whole: its samples, their columns and their health.

use serde::{Deserialize, Serialize};

use crate::Op;
use crate::session::Session;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Catalogue {
    pub session: Session,
    pub ids: Vec<String>,
    /// If this is a demo: what chooses its samples from those that `patchlens demo` makes.
    pub demo_condition: Option<String>,
    /// A filter that this dataset would take.
    pub example_filter: String,
    /// Whether the samples have something to draw, and whether that may be grids or bags of features.
    pub has_pictures: bool,
    pub has_maps: bool,
    /// What was assumed, and what is missing.
    pub notes: Vec<String>,
    /// The built-in recipes, and every step that one can have.
    pub recipes: Vec<String>,
    pub ops: Vec<Op>,
}

/// What a filter keeps.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub samples: Vec<usize>,
    /// By column, of the samples that the other columns' conditions keep.
    pub facets: Vec<(String, Facet)>,
    /// What they can be sorted by.
    pub columns: Vec<String>,
    /// Whether `--where` would take each word of the filter.
    pub is_conditions: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Facet {
    Values(Vec<(String, u64)>),
    /// Equal bins over this range.
    Bins([f64; 2], Vec<u64>),
}

/// What health is judged from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Evidence {
    /// A store's statistics, or a report that lies in the source.
    #[default]
    Own,
    /// What [`super::Request::Scan`] gave for every sample, in order.
    Scanned(Vec<Vec<u8>>),
    /// A report's name and its JSON.
    Saved(String, String),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Health {
    /// Where the findings come from. `None` if nothing is known before a scan.
    pub basis: Option<String>,
    /// If that is a saved report, the number of samples that it is of.
    pub reported: Option<usize>,
    pub notes: Vec<String>,
    /// About how much a scan would read, unless a store makes one needless.
    pub scan_bytes: Option<u64>,
    pub findings: Vec<Finding>,
    /// For each field or column that has classes: each one's name, its samples and its share.
    pub balance: Vec<(String, Vec<Share>)>,
    /// The samples that have any finding, in order.
    pub flagged: Vec<usize>,
    /// The report, as `check --json` gives it.
    pub json: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The filter that keeps its samples.
    pub filter: String,
    pub is_error: bool,
    pub message: String,
    pub example: String,
    /// The first few of its samples.
    pub ids: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub name: String,
    pub samples: u64,
    pub share: f64,
}
