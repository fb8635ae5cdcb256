//! All that the health checks know of one field of one sample.

use patchlens_compute::DType;
use patchlens_formats::ExifOrientation;
use serde::{Deserialize, Serialize};

use super::placing::Placing;
use crate::statistics::Statistics;

/// Whether a sample has a field and, if it can be read, its measurements. Each string is an error's message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Profile {
    /// The field is optional, and the sample does not have it.
    Absent,
    /// The field is required, and its file or its array is not there.
    Missing(String),
    /// The field is there, but cannot be read.
    Broken(String),
    Found(Box<Measurements>),
}

/// The shape, type and statistics of a field that could be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurements {
    pub shape: Vec<u64>,
    /// A letter for each axis.
    pub axes: String,
    pub dtype: DType,
    /// The statistics, without their histogram.
    pub statistics: Statistics,
    /// Where the field's file puts it in the world. `None` if that is of no interest, as for most photographs.
    pub placing: Option<Box<Placing>>,
    /// The EXIF orientation that the field's file has and its pixels lack. `None` if a store's index does not say.
    pub unapplied_orientation: Option<ExifOrientation>,
}

impl Measurements {
    /// The length of the axis that `letter` names, if the field has it.
    pub fn axis_len(&self, letter: char) -> Option<u64> {
        self.axes.find(letter).map(|axis| self.shape[axis])
    }

    /// Whether the field has one value everywhere.
    pub(super) fn is_constant(&self) -> bool {
        self.statistics.min == self.statistics.max
    }
}

impl Profile {
    pub fn measurements(&self) -> Option<&Measurements> {
        match self {
            Self::Found(measurements) => Some(measurements),
            Self::Absent | Self::Missing(_) | Self::Broken(_) => None,
        }
    }
}
