//! Following the scale of a value's numbers through the steps, so that a step can tell which of them is white.

use patchlens_compute::{Op, Scalar};

/// How a value's numbers relate to the range of the dtype that it was stored in, or last cast to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ValueScale {
    /// They have only been divided by this number, as `to_unit` divides them.
    DividedBy(f32),
    /// They have been shifted or scaled in some other way.
    Unknown,
}

impl ValueScale {
    pub(crate) const STORED: Self = Self::DividedBy(1.0);

    /// The scale after an op. One that only distorts values, as a gamma does, keeps it.
    pub(super) fn after(self, op: &Op) -> Self {
        match (self, op) {
            (
                Self::DividedBy(divisor),
                Op::Standardise { mean: Scalar::Constant(mean), std: Scalar::Constant(std), epsilon, .. },
            ) if *mean == 0.0 && std + epsilon > 0.0 => Self::DividedBy(divisor * (std + epsilon)),
            (_, Op::Standardise { .. } | Op::StandardiseNonZero { .. } | Op::Rescale(..) | Op::Linear { .. }) => {
                Self::Unknown
            }
            _ => self,
        }
    }
}
