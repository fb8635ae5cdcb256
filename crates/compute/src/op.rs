//! The element-wise operations, as data. A list of [`Op`]s is a *program*, which [`crate::map()`] runs on every element
//! of an array, and which a reduction may run on each element before measuring it.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

/// The index of a reduction's result within a graph. A reduction writes [`crate::Moments`] to a slot, and later ops
/// read them from there.
pub type Slot = usize;

/// A division of an array's elements by their index along one axis, so that each channel, for example, can have its
/// own statistics. Element `n` of the flat array is in group `n / stride % count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Groups {
    /// The number of groups, which is the length of the axis.
    pub count: usize,
    /// The number of consecutive elements that are in the same group.
    pub stride: usize,
}

impl Groups {
    /// A single group of all the elements.
    pub const ONE: Self = Self { count: 1, stride: 1 };

    /// A group for each index along `axis` of an array of `shape`.
    pub fn along(shape: &[usize], axis: usize) -> Self {
        let count = shape[axis];
        let stride: usize = shape[axis + 1..].iter().product();
        // Both numbers are used as divisors, so they must not be zero even for an empty array.
        Self { count: count.max(1), stride: stride.max(1) }
    }
}

/// A number in an op that is either given, or measured by an earlier reduction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scalar {
    /// One given number for all groups.
    Constant(f32),
    /// One number for all groups, measured into this slot.
    Measured(Slot),
    /// A given number for each group.
    Constants(Vec<f32>),
    /// A number for each group, measured into consecutive slots that start with this one.
    MeasuredEach(Slot),
}

impl Scalar {
    /// The first slot that the number is read from, if it is measured.
    pub fn slot(&self) -> Option<Slot> {
        match self {
            Self::Measured(slot) | Self::MeasuredEach(slot) => Some(*slot),
            Self::Constant(_) | Self::Constants(_) => None,
        }
    }
}

/// An operation on one float32 value, here called x. NaN stays NaN, except in `NonZero`, `IsChannel` and `Remap`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    /// Raises x to `min` if it is less, and then lowers it to `max` if it is greater.
    Clip { min: f32, max: f32 },
    /// Gives 1 where x is not zero, and 0 where it is.
    NonZero,
    /// Gives (x − `mean`) / (`std` + `epsilon`), and 0 where that divides by 0. Each of `groups` may have its own mean
    /// and standard deviation.
    Standardise { mean: Scalar, std: Scalar, epsilon: f32, groups: Groups },
    /// Gives (x − min) / (max − min), and 0 where those are equal. Each group's min and max are read from its slot, and
    /// the groups' slots are consecutive from the given one.
    Rescale(Slot, Groups),
    /// Gives 1 where x is `first` plus its own index along a last axis of length `channels`, and 0 elsewhere. This is a
    /// one-hot encoding of label ids that have been repeated along that axis.
    IsChannel { channels: usize, first: usize },
    /// Gives x × `factor` + `offset`.
    Linear { factor: f32, offset: f32 },
    /// Rescales x to between 0 and 1 by the min and max in slot `range`, raises it to `exponent`, and scales it back.
    Gamma { range: Slot, exponent: f32 },
    /// Replaces x by looking it up. Each of `pairs` is `[from, to]`, and they must be sorted by `from`. NaN becomes
    /// `nan`. Any other value becomes `other`, or is unchanged if that is `None`.
    Remap { pairs: Vec<[f32; 2]>, nan: f32, other: Option<f32> },
    /// Rounds x to the nearest whole number, and half to even.
    Round,
    /// Raises x, which must not be negative, to this positive power.
    Power(f32),
    /// Multiplies the distance of x from the mean in slot `moments` by `factor`. If `keeps_range`, the result is then
    /// clipped to the min and max in that slot.
    Contrast { moments: Slot, factor: f32, keeps_range: bool },
    /// Shifts and scales x so that values with the mean and standard deviation in slot `from` get those in slot `to`.
    /// If they have no spread, they all become the mean.
    MatchMoments { from: Slot, to: Slot },
    /// As `Standardise`, except that zero stays zero.
    StandardiseNonZero { mean: Scalar, std: Scalar, epsilon: f32, groups: Groups },
    /// As `Gamma` to within a millionth of the range, and many times as fast.
    FastGamma { range: Slot, exponent: f32 },
}

impl Op {
    /// The first slot of each measurement that the op reads. The reductions that fill those slots must run before it.
    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        let slots = match self {
            Self::Standardise { mean, std, .. } | Self::StandardiseNonZero { mean, std, .. } => {
                [mean.slot(), std.slot()]
            }
            Self::Rescale(range, _) | Self::Gamma { range, .. } | Self::FastGamma { range, .. } => [Some(*range), None],
            Self::Contrast { moments, .. } => [Some(*moments), None],
            Self::MatchMoments { from, to } => [Some(*from), Some(*to)],
            _ => [None, None],
        };
        slots.into_iter().flatten()
    }

    /// Whether the result depends on an element's index as well as on its value. If it does, nothing may move elements
    /// before the op runs.
    pub fn is_placed(&self) -> bool {
        match self {
            Self::Standardise { groups, .. } | Self::StandardiseNonZero { groups, .. } | Self::Rescale(_, groups) => {
                groups.count > 1
            }
            Self::IsChannel { .. } => true,
            _ => false,
        }
    }
}
