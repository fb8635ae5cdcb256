//! The engine's sampler as a Python object, which `patchlens.Sampler` and `patchlens.Loader` use.

use std::num::NonZeroU64;
use std::sync::Arc;

use patchlens_engine::internal::{self as engine, Sampling, Weights};
use pyo3::prelude::*;

/// The fields of `patchlens._sampling.Sampling`.
#[derive(FromPyObject)]
pub(crate) struct SamplingArgument {
    balance: Option<String>,
    weights: Option<WeightsArgument>,
    length: Option<NonZeroU64>,
}

#[derive(FromPyObject)]
enum WeightsArgument {
    Column(String),
    Listed(Vec<f64>),
}

impl From<SamplingArgument> for Sampling {
    fn from(argument: SamplingArgument) -> Self {
        let weights = argument.weights.map(|weights| match weights {
            WeightsArgument::Column(column) => Weights::Column(column),
            WeightsArgument::Listed(listed) => Weights::Listed(listed),
        });
        Self { balance: argument.balance, weights, length: argument.length }
    }
}

#[derive(IntoPyObject)]
struct Key {
    index: u64,
    epoch: u64,
}

#[pyclass(frozen)]
pub(crate) struct Sampler(pub(crate) Arc<engine::Sampler>);

#[pymethods]
impl Sampler {
    fn key_at(&self, epoch: u64, position: u64, shuffle: bool) -> Key {
        let engine::Key { index, epoch } = self.0.key_at(epoch, position, shuffle.into());
        Key { index, epoch }
    }
}
