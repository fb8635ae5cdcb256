//! Inputs that are described by a few numbers, such as noise. Like a read, one is made only if its values are needed,
//! and in a reused buffer.

use std::ops::Range;

use patchlens_compute::generate::{Term, exp_of_polynomial, normal_draws, words_for_normal_draws};
use patchlens_compute::{Buffers, DType, Isa, Tensor, fill_normal};
use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};
use xxhash_rust::xxh3::xxh3_64;

use crate::precision::Precision;

/// A flat float32 array that has not been made yet.
pub struct GeneratedArray {
    /// The step that asked for it, as timings name it: `3 noise`.
    pub(super) step_name: String,
    content: Content,
}

#[derive(Debug)]
enum Content {
    /// Draws from N(0, 1), by a generator in this state.
    Normal { len: usize, seed: [u8; 32], stream: u64, word_position: u128, precision: Precision },
    /// A box of a smooth field.
    Smooth { field: SmoothField, ranges: Vec<Range<usize>> },
}

/// e to the power of a polynomial, whose coordinates run from −1 to 1 along each axis of a value.
#[derive(Clone, Debug)]
pub(crate) struct SmoothField {
    pub(crate) terms: Vec<Term>,
    pub(crate) shape: Vec<usize>,
    /// As in [`GeneratedArray`].
    pub(crate) step_name: String,
}

impl GeneratedArray {
    /// The next `len` normal draws of `generator`, which is moved past them.
    pub(super) fn normal(generator: &mut ChaCha8Rng, len: usize, precision: Precision, step_name: String) -> Self {
        let word_position = generator.get_word_pos();
        generator.set_word_pos(word_position + words_for_normal_draws(len) as u128);
        let content = Content::Normal {
            len,
            seed: generator.get_seed(),
            stream: generator.get_stream(),
            word_position,
            precision,
        };
        Self { step_name, content }
    }

    /// The box of `field` that has these `ranges` of indices.
    pub(super) fn smooth(field: SmoothField, ranges: Vec<Range<usize>>) -> Self {
        Self { step_name: field.step_name.clone(), content: Content::Smooth { field, ranges } }
    }

    /// A hash of everything that the elements depend on.
    pub fn key(&self) -> u64 {
        xxh3_64(format!("{:?}", self.content).as_bytes())
    }

    pub(super) fn make(&self, buffers: &dyn Buffers) -> Tensor {
        match &self.content {
            Content::Normal { len, seed, stream, word_position, precision } => {
                let mut generator = ChaCha8Rng::from_seed(*seed);
                generator.set_stream(*stream);
                generator.set_word_pos(*word_position);
                let mut out = Tensor::scratch(DType::Float32, &[*len], buffers);
                match precision {
                    Precision::Fast => {
                        normal_draws(Isa::best(), &mut |bytes| generator.fill_bytes(bytes), out.values_mut());
                    }
                    Precision::Libm => fill_normal(&mut generator, out.values_mut()),
                }
                out
            }
            Content::Smooth { field, ranges } => {
                let of_axis = |(range, &len): (&Range<usize>, &usize)| {
                    range.clone().map(|index| coordinate(index, len)).collect()
                };
                let coordinates: Vec<Vec<f64>> = ranges.iter().zip(&field.shape).map(of_axis).collect();
                let len: usize = coordinates.iter().map(Vec::len).product();
                let mut out = Tensor::scratch(DType::Float32, &[len], buffers);
                exp_of_polynomial(Isa::best(), &field.terms, &coordinates, out.values_mut());
                out
            }
        }
    }
}

/// Where an index lies between −1 and 1. The only index of an axis is at 0.
fn coordinate(index: usize, len: usize) -> f64 {
    if len > 1 { 2.0 * index as f64 / (len - 1) as f64 - 1.0 } else { 0.0 }
}
