//! The summary statistics that a reduction measures, and that ops such as standardising then use.

use serde::{Deserialize, Serialize};

use crate::op::Slot;

/// The count, mean, spread and range of some values.
///
/// A NaN among the values makes the mean and the spread NaN, and is ignored for the minimum and maximum.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moments {
    /// The number of values.
    pub count: u64,
    /// The arithmetic mean.
    pub mean: f64,
    /// The sum of squared distances from the mean.
    pub squares: f64,
    /// The least value, or infinity if there is none.
    pub min: f32,
    /// The greatest value, or minus infinity if there is none.
    pub max: f32,
}

impl Moments {
    /// The summary of no values.
    pub const EMPTY: Self =
        Self { count: 0, mean: f64::NAN, squares: f64::NAN, min: f32::INFINITY, max: f32::NEG_INFINITY };

    /// The population standard deviation.
    pub fn std(&self) -> f64 {
        libm::sqrt(self.squares / self.count as f64)
    }

    /// The summary of the values of both `self` and `other`.
    #[must_use]
    pub fn merged(self, other: Self) -> Self {
        if self.count == 0 {
            return other;
        }
        if other.count == 0 {
            return self;
        }
        let count = self.count + other.count;
        let gap = other.mean - self.mean;
        let fraction_in_other = other.count as f64 / count as f64;
        Self {
            count,
            mean: self.mean + gap * fraction_in_other,
            squares: self.squares + other.squares + gap * gap * fraction_in_other * self.count as f64,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }
}

/// Moments that a graph measures, or that were known when it was made.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Measured {
    InSlot(Slot),
    Known(Moments),
}

impl Measured {
    /// The moments, given the `slots` of the graph's evaluation, unless there was nothing to measure or no need to.
    pub fn moments(self, slots: &[Moments]) -> Option<Moments> {
        let moments = match self {
            Self::InSlot(slot) => *slots.get(slot)?,
            Self::Known(moments) => moments,
        };
        (moments.count > 0).then_some(moments)
    }
}
