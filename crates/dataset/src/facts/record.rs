//! What a segment of a store says of a field's facts, in the field's placement. `docs/format.md` specifies this JSON.

use patchlens_compute::Moments;
use serde::{Deserialize, Serialize};

use crate::Field;

/// The facts of one stored array.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FactsRecord {
    /// The invalid value that was left out. It is text, as JSON has no NaN.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moments: Option<MomentsRecord>,
    /// The moments of each channel, or of none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<MomentsRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_counts: Option<LabelCountsRecord>,
}

/// [`Moments`] that are all finite.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MomentsRecord {
    count: u64,
    mean: f64,
    squares: f64,
    min: f64,
    max: f64,
}

/// How labels were counted. The counts are arrays within the field's group.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabelCountsRecord {
    pub segment_len: u8,
    /// The first channel that counts, which is 1 after a channel for the background.
    pub first_channel: u64,
}

impl FactsRecord {
    /// A record of nothing but the field's invalid value.
    pub fn empty(field: &Field) -> Self {
        Self { invalid: field.invalid().map(|invalid| invalid.to_string()), ..Self::default() }
    }
}

impl MomentsRecord {
    /// The record of some moments, unless one of them is not finite.
    pub fn of(moments: Moments) -> Option<Self> {
        let Moments { count, mean, squares, min, max } = moments;
        let record = Self { count, mean, squares, min: min.into(), max: max.into() };
        [mean, squares, record.min, record.max].iter().all(|number| number.is_finite()).then_some(record)
    }
}

impl From<MomentsRecord> for Moments {
    fn from(record: MomentsRecord) -> Self {
        let MomentsRecord { count, mean, squares, min, max } = record;
        Self { count, mean, squares, min: min as f32, max: max as f32 }
    }
}

impl LabelCountsRecord {
    /// The path of the counts of the planes, for the field whose group is at `field_path`.
    pub fn planes_path(field_path: &str) -> String {
        format!("{field_path}/label_counts/planes")
    }

    /// The path of the counts of the segments along the counted axis with this number.
    pub fn segments_path(field_path: &str, axis: usize) -> String {
        format!("{field_path}/label_counts/along_{axis}")
    }
}
