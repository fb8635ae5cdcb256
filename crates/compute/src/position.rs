//! Where a patch is placed in a volume.

use rand_core::Rng;

/// How the origin of a patch is chosen, one axis at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Centre,
    /// A uniform real, rounded: the two extreme origins are half as likely as the others.
    Uniform,
    /// Normal about the centre `c` with a deviation of `c / 4` (rounded down), clipped and rounded.
    Normal,
}

impl Position {
    /// The origin of a patch of length `patch` in a volume of length `volume`. A patch longer than the volume
    /// is centred on it, and so starts before it.
    pub fn origin(self, volume: usize, patch: usize, rng: &mut impl Rng) -> i64 {
        let (volume, patch) = (volume as i64, patch as i64);
        let (centre, last) = ((volume - 1) / 2 - (patch - 1) / 2, volume - patch);
        // Drawn even where it is not used, so that one axis never shifts the draws of the next.
        let real = match self {
            Self::Centre => return centre,
            Self::Uniform => unit_uniform(rng) * last as f64,
            Self::Normal => centre as f64 + standard_normal(rng) * (centre / 4) as f64,
        };
        if last < 0 { centre } else { libm::rint(real.clamp(0.0, last as f64)) as i64 }
    }
}

/// A draw from [0, 1). The distributions are defined here because a library's may change between its versions.
pub fn unit_uniform(rng: &mut impl Rng) -> f64 {
    (rng.next_u64() >> 11) as f64 / (1u64 << 53) as f64
}

/// A draw from N(0, 1), by the Box–Muller transform.
pub fn standard_normal(rng: &mut impl Rng) -> f64 {
    let radius = libm::sqrt(-2.0 * libm::log(1.0 - unit_uniform(rng)));
    radius * libm::cos(core::f64::consts::TAU * unit_uniform(rng))
}

/// Fills `out` with draws from N(0, 1), two from each Box–Muller transform.
pub fn fill_normal(rng: &mut impl Rng, out: &mut [f32]) {
    for pair in out.chunks_mut(2) {
        let radius = libm::sqrtf(-2.0 * libm::logf((rng.next_u32() as f32 + 0.5) / (1u64 << 32) as f32));
        let (sin, cos) = libm::sincosf(rng.next_u32() as f32 * (core::f32::consts::TAU / (1u64 << 32) as f32));
        pair.iter_mut().zip([cos, sin]).for_each(|(out, part)| *out = radius * part);
    }
}
