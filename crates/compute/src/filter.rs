//! The filters for resizing an axis: which inputs each output is made from, and with what weights. The numbers are
//! those that Pillow uses. [`crate::Window::blend`] turns them into a kernel.

use alloc::vec::Vec;
use core::f64::consts::PI;

/// A weight of [`crate::WindowOp::BlendBytes`] is a fixed-point number with this many fractional bits, so float32 holds
/// it exactly.
pub const WEIGHT_BITS: u32 = 22;

/// An output's centre is clamped to this far before the end of the axis, so that it always lies within an input
/// element.
const END_MARGIN: f64 = 1e-6;

/// The curve by which an input's weight falls with its distance from an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// The same weight for every input under the output.
    Box,
    /// A triangle, which gives linear interpolation.
    Linear,
    /// Keys' cubic, with a = −0.5.
    Cubic,
    /// A windowed sinc with three lobes.
    Lanczos,
}

/// The consecutive inputs from which one output is made along an axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Taps {
    /// The index of the first input.
    pub first: usize,
    /// A weight for each input from `first` on.
    pub weights: Vec<f64>,
}

impl Filter {
    /// The distance beyond which the filter is zero.
    fn support(self) -> f64 {
        match self {
            Self::Box => 0.5,
            Self::Linear => 1.0,
            Self::Cubic => 2.0,
            Self::Lanczos => 3.0,
        }
    }

    /// The filter's value at a signed distance from its centre.
    fn weight_at(self, offset: f64) -> f64 {
        let x = offset.abs();
        match self {
            Self::Box if offset > -0.5 && offset <= 0.5 => 1.0,
            Self::Linear if x < 1.0 => 1.0 - x,
            Self::Cubic if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            Self::Cubic if x < 2.0 => (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5,
            Self::Lanczos if (-3.0..3.0).contains(&offset) => sinc(offset) * sinc(offset / 3.0),
            _ => 0.0,
        }
    }

    /// The taps of output `index`, for an input axis of length `len`. The weights add up to 1, unless their sum was
    /// zero.
    ///
    /// An output is `scale` inputs wide, and both axes start at the same edge. With `antialias`, the filter is
    /// stretched by `scale` when downsampling.
    pub fn taps(self, len: usize, scale: f64, index: usize, antialias: bool) -> Taps {
        let stretch = if antialias { scale.max(1.0) } else { 1.0 };
        let centre = ((index as f64 + 0.5) * scale).min(len as f64 - END_MARGIN);
        self.taps_at(len, centre, stretch)
    }

    /// As [`Self::taps`], for an output whose `centre` lies that far from the start of the axis. So the first input's
    /// centre is 0.5. The filter is `stretch` times as wide as usual.
    pub fn taps_at(self, len: usize, centre: f64, stretch: f64) -> Taps {
        let support = self.support() * stretch;
        // The cast turns a negative number into 0.
        let first = (centre - support + 0.5) as usize;
        let end = len.min((centre + support + 0.5) as usize);

        let weight_of = |tap: usize| self.weight_at((tap as f64 - centre + 0.5) * (1.0 / stretch));
        let mut weights: Vec<f64> = (first..end).map(weight_of).collect();
        let sum: f64 = weights.iter().sum();
        if sum != 0.0 {
            for weight in &mut weights {
                *weight /= sum;
            }
        }
        Taps { first, weights }
    }
}

fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { libm::sin(x * PI) / (x * PI) }
}

/// For nearest-neighbour resizing: the index of the input under the centre of each of `count` outputs. The input axis
/// has length `len`, and an output is `scale` inputs wide.
///
/// The centres are found by repeated addition, as Pillow's are, so that a centre on a boundary falls to the same side.
pub fn nearest_indices(len: usize, scale: f64, count: usize) -> Vec<u32> {
    let mut indices = Vec::with_capacity(count);
    let mut centre = scale * 0.5;
    for _ in 0..count {
        indices.push((centre as usize).min(len - 1) as u32);
        centre += scale;
    }
    indices
}
