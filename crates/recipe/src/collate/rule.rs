//! The ways in which one output of several examples becomes one tensor of a batch.

use super::mixing::MixRole;
use super::padding::{Padding, Side};

/// How one output is collated. A recipe chooses with its `[[collate]]` tables.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Collation {
    /// The examples are stacked along a new first axis.
    #[default]
    Stack,
    /// The examples are joined along their own first axis.
    Concat {
        /// The name of an extra output that has each example's length.
        counts: Option<String>,
    },
    /// The examples are padded to the longest, and then stacked.
    Pad(Padding),
    /// The examples are stacked, and then take part in mixup or cutmix.
    Mix(MixRole),
}

impl Collation {
    /// Whether an array of `rank` axes has the axes that the rule joins or pads.
    pub(super) fn fits_rank(&self, rank: usize) -> bool {
        match self {
            Self::Stack | Self::Mix(_) => true,
            Self::Concat { .. } => rank > 0,
            Self::Pad(padding) => padding.axes.iter().all(|&axis| axis < rank),
        }
    }

    /// The name of the extra output, either counts or a mask, that the rule adds to the batch.
    pub(crate) fn extra_output(&self) -> Option<&String> {
        match self {
            Self::Stack | Self::Mix(_) => None,
            Self::Concat { counts } => counts.as_ref(),
            Self::Pad(padding) => padding.mask.as_ref(),
        }
    }

    /// The axes along which an example's elements may get other indices in a batch.
    pub(crate) fn shifted_axes(&self) -> &[usize] {
        match self {
            Self::Pad(padding) if padding.side == Side::Left => &padding.axes,
            _ => &[],
        }
    }

    /// Whether the examples may have different lengths along `axis`.
    pub(super) fn allows_lengths_to_differ(&self, axis: usize) -> bool {
        match self {
            Self::Stack | Self::Mix(_) => false,
            Self::Concat { .. } => axis == 0,
            Self::Pad(padding) => padding.axes.contains(&axis),
        }
    }
}
