//! The Health tab: what is wrong with the samples, and how the classes are balanced.

use serde::{Deserialize, Serialize};

/// The data that a health report is built from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum HealthEvidence {
    /// A store's statistics, or a report that lies in the source.
    #[default]
    InSource,
    Scanned(Scan),
    /// A report that `check --json` wrote.
    SavedReport {
        name: String,
        json: String,
    },
}

/// A scan of every sample, which may have been made before the page was loaded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    /// The buffers that [`crate::request::ScanSamples`] returned, in the order of the samples.
    pub parts: Vec<Vec<u8>>,
    /// The [`ScanOffer::subject`] when the scan was made.
    pub subject: u64,
    /// When it began, as text for the user.
    pub time: String,
    /// The version of the source's files when the scan began, and their version now, where those can be known.
    pub version_then: Option<u64>,
    pub version_now: Option<u64>,
}

/// The scan that could be made of a source.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScanOffer {
    /// About how many bytes it would read.
    pub size_bytes: u64,
    /// A hash of which samples and fields there are. A scan of another subject cannot be used.
    pub subject: u64,
}

/// How far the findings are known to be true of the files as they are now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Currency {
    #[default]
    Current,
    Unknown,
    OutOfDate,
}

/// Everything that the Health tab shows.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Health {
    /// A sentence on where the findings come from. It is `None` if nothing is known before a scan.
    pub basis: Option<String>,
    /// If the findings come from a saved report, the number of samples in that.
    pub samples_in_report: Option<usize>,
    pub currency: Currency,
    /// Why the user must not take the findings, or the lack of any, as they stand.
    pub warnings: Vec<String>,
    /// Whether the findings come from a scan or from a report that the user loaded, and not from the source.
    pub is_from_user: bool,
    pub notes: Vec<String>,
    /// It is `None` for a store, which needs no scan.
    pub scan_offer: Option<ScanOffer>,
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
