//! Random draws: where a patch lies in a volume, and the uniform and normal distributions.
//!
//! The distributions are defined here because a library's may change between its versions, and the same seed must
//! always give the same data.

use rand_core::Rng;

/// The bits of precision in a float64.
const FLOAT64_BITS: u32 = f64::MANTISSA_DIGITS;

/// The number of values that a `u32` can have.
pub(crate) const U32_VALUES: f32 = (1u64 << 32) as f32;

/// How the origin of a patch is chosen, one axis at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// The patch is centred on the volume, and nothing is drawn.
    Centre,
    /// A uniform real number is drawn and rounded, so the two extreme origins are half as likely as the others.
    Uniform,
    /// A normal number is drawn, clipped and rounded. Its mean is the centred origin `c`, and its standard deviation is
    /// `c / 4`, rounded down.
    Normal,
}

impl Position {
    /// The origin of a patch of length `patch` in a volume of length `volume`. A patch that is longer than the volume
    /// is centred on it, and so starts before it.
    pub fn origin(self, volume: usize, patch: usize, rng: &mut impl Rng) -> i64 {
        let volume = volume as i64;
        let patch = patch as i64;
        let centred_origin = (volume - 1) / 2 - (patch - 1) / 2;
        let last_origin = volume - patch;
        // The number is drawn even if the patch does not fit, so that later axes get the same random numbers either
        // way.
        let drawn = match self {
            Self::Centre => return centred_origin,
            Self::Uniform => unit_uniform(rng) * last_origin as f64,
            Self::Normal => centred_origin as f64 + standard_normal(rng) * (centred_origin / 4) as f64,
        };
        if last_origin < 0 {
            return centred_origin;
        }
        libm::rint(drawn.clamp(0.0, last_origin as f64)) as i64
    }
}

/// Draws a number uniformly from [0, 1).
pub fn unit_uniform(rng: &mut impl Rng) -> f64 {
    let top_bits = rng.next_u64() >> (u64::BITS - FLOAT64_BITS);
    top_bits as f64 / (1u64 << FLOAT64_BITS) as f64
}

/// Draws a number from N(0, 1), by the Box–Muller transform.
pub fn standard_normal(rng: &mut impl Rng) -> f64 {
    let radius = libm::sqrt(-2.0 * libm::log(1.0 - unit_uniform(rng)));
    let angle = core::f64::consts::TAU * unit_uniform(rng);
    radius * libm::cos(angle)
}

/// Fills `out` with draws from N(0, 1), two from each Box–Muller transform.
pub fn fill_normal(rng: &mut impl Rng, out: &mut [f32]) {
    for pair in out.chunks_mut(2) {
        // Adding a half keeps the number above zero, which has no logarithm.
        let uniform = (rng.next_u32() as f32 + 0.5) / U32_VALUES;
        let radius = libm::sqrtf(-2.0 * libm::logf(uniform));
        let angle = rng.next_u32() as f32 * (core::f32::consts::TAU / U32_VALUES);
        let (sin, cos) = libm::sincosf(angle);
        for (value, direction) in pair.iter_mut().zip([cos, sin]) {
            *value = radius * direction;
        }
    }
}
