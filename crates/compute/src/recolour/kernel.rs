//! The description of changes to an image's colours. The CPU and the GPU both work from it.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::gather::FRACTION_BITS;
use crate::op::Groups;

/// A change to each pixel, as torchvision defines it. Factors run from 0 to 100. Every change but `Grey` clamps its
/// result to between black and white.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ColourChange {
    /// Multiplies by a factor.
    Brightness(f32),
    /// Multiplies the distance from the mean grey of the whole image by a factor.
    Contrast(f32),
    /// Multiplies the distance from the pixel's own grey by a factor.
    Saturation(f32),
    /// Turns the hue by a share of the colour wheel, from −1 to 1.
    Hue(f32),
    /// Sets every channel to the pixel's grey.
    Grey,
    /// Inverts the values that are at or above a threshold.
    Solarise(f32),
}

impl ColourChange {
    /// The number that the change works with. For a hue it is in sixths of the colour wheel, from 0 to 6.
    #[doc(hidden)]
    pub fn amount(self) -> f32 {
        match self {
            Self::Brightness(factor) | Self::Contrast(factor) | Self::Saturation(factor) => factor,
            Self::Hue(turn) if turn < 0.0 => (turn + 1.0) * 6.0,
            Self::Hue(turn) => turn * 6.0,
            Self::Grey => 0.0,
            Self::Solarise(threshold) => threshold,
        }
    }

    /// [`Self::amount`] in fixed point, for bytes. It is rounded up, so that a product which should be a whole number is
    /// not truncated to the one below.
    #[doc(hidden)]
    pub fn fixed_amount(self) -> i32 {
        libm::ceilf(self.amount() * (1 << FRACTION_BITS) as f32) as i32
    }
}

/// A kernel that changes the colours of a uint8 or float32 image, and keeps its dtype. Bytes are changed in integer
/// arithmetic, so every device gives the same ones.
///
/// A pixel that has a NaN or an infinity becomes NaN in every channel, and counts as black in the mean grey.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recolour {
    /// Where the channels lie. There must be one, which is grey, or three, which are red, green and blue.
    pub channels: Groups,
    /// The value of white in an image of floats. In one of bytes it is always 255.
    pub white: f32,
    /// The changes in their order. At most one may be of the contrast.
    pub changes: Vec<ColourChange>,
}

impl Recolour {
    /// The changes before that of the contrast, and the rest. The mean grey is measured between the two.
    #[doc(hidden)]
    pub fn split_at_contrast(&self) -> (&[ColourChange], &[ColourChange]) {
        let contrast = self.changes.iter().position(|change| matches!(change, ColourChange::Contrast(_)));
        self.changes.split_at(contrast.unwrap_or(self.changes.len()))
    }
}
