//! The batches of one pass of a `patchlens.Loader`, which native threads make ahead.

use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::{Mutex, PoisonError};

use patchlens_engine::internal::{self as engine, Pass, default_threads};
use patchlens_recipe::{Batch, Example};
use pyo3::prelude::*;

use crate::errors::to_exception;
use crate::outputs::{Outputs, SharedDriver};
use crate::sampler::Sampler;
use crate::waiting::receive;

/// The fields of `patchlens._loader.Pass`, which says what they mean.
#[derive(FromPyObject)]
pub(crate) struct PassArgument {
    epoch: u64,
    shuffle: bool,
    sampler: Option<Py<Sampler>>,
    rank: u64,
    world_size: NonZeroU64,
    start: u64,
    limit: u64,
    batch_size: NonZeroUsize,
    threads: Option<NonZeroUsize>,
    prefetch: NonZeroUsize,
    collates: bool,
}

/// What the threads make of one batch's examples.
enum Prepared {
    Batch(Box<Batch>),
    /// Python has a transform to apply before it collates these.
    Examples(Vec<Example>),
}

/// A pass that is under way. Its threads stop when Python drops it.
#[pyclass(frozen)]
pub(crate) struct Stream {
    driver: SharedDriver,
    /// A Python object may be shared between threads, which the receiver within this cannot be.
    prepared: Mutex<engine::Stream<Prepared>>,
}

impl Stream {
    pub(crate) fn start(driver: SharedDriver, argument: &PassArgument) -> Self {
        let pass = Pass {
            epoch: argument.epoch,
            shuffling: argument.shuffle.into(),
            sampler: argument.sampler.as_ref().map(|sampler| sampler.get().0.clone()),
            rank: argument.rank,
            world_size: argument.world_size,
            start: argument.start,
            limit: Some(argument.limit),
            batch_size: argument.batch_size,
            threads: argument.threads.unwrap_or_else(default_threads),
        };
        let collates = argument.collates;
        let prepared = driver.clone().stream(pass, argument.prefetch, move |examples, buffers| {
            if collates {
                Ok(Prepared::Batch(Box::new(Batch::collate(examples, buffers)?)))
            } else {
                Ok(Prepared::Examples(examples))
            }
        });
        Self { driver, prepared: Mutex::new(prepared) }
    }
}

#[pymethods]
impl Stream {
    /// Waits for the next batch. The list has just that batch if the pass collates, and otherwise its examples.
    fn take<'py>(&self, py: Python<'py>) -> PyResult<Vec<Outputs<'py>>> {
        let next = receive(py, |timeout| {
            self.prepared.lock().unwrap_or_else(PoisonError::into_inner).batches.recv_timeout(timeout)
        })?;
        match next.map_err(|error| to_exception(py, error))? {
            Prepared::Batch(batch) => Ok(vec![Outputs::of_batch(py, *batch, &self.driver)?]),
            Prepared::Examples(examples) => {
                examples.into_iter().map(|example| Outputs::of_example(py, example, &self.driver)).collect()
            }
        }
    }
}
