//! Converts an example or a batch to a Python dict, whose NumPy arrays return their memory to the driver's pool.

use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_compute::Tensor;
use patchlens_engine::internal::{Driver, PooledTensor};
use patchlens_recipe::{Batch, Example};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::to_numpy;
use crate::errors::warning_text;

/// Streams and NumPy arrays share a driver with its Python object, and may outlive that.
pub(crate) type SharedDriver = Arc<Driver<'static>>;

/// An example or a batch, on its way to Python.
#[derive(IntoPyObject)]
pub(crate) struct Outputs<'py> {
    /// The `id`, then the arrays, then the texts.
    values: Bound<'py, PyDict>,
    warnings: Vec<SampleWarning>,
}

#[derive(IntoPyObject)]
struct SampleWarning {
    sample_id: String,
    text: String,
}

impl<'py> Outputs<'py> {
    pub(crate) fn of_example(py: Python<'py>, example: Example, driver: &SharedDriver) -> PyResult<Self> {
        let mut warnings = Vec::new();
        for warning in &example.warnings {
            warnings.push(SampleWarning { sample_id: example.id.clone(), text: warning_text(warning) });
        }
        Ok(Self { values: to_dict(py, example.id, example.tensors, example.texts, driver)?, warnings })
    }

    pub(crate) fn of_batch(py: Python<'py>, batch: Batch, driver: &SharedDriver) -> PyResult<Self> {
        let mut warnings = Vec::new();
        for warning in &batch.warnings {
            warnings.push(SampleWarning {
                sample_id: batch.ids[warning.row].clone(),
                text: warning_text(&warning.message),
            });
        }
        Ok(Self { values: to_dict(py, batch.ids, batch.tensors, batch.texts, driver)?, warnings })
    }
}

/// `Text` is a string for an example, and a list of strings for a batch.
fn to_dict<'py, Text: IntoPyObject<'py>>(
    py: Python<'py>,
    id: Text,
    tensors: IndexMap<String, Tensor>,
    texts: IndexMap<String, Text>,
    driver: &SharedDriver,
) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    dict.set_item("id", id)?;
    for (name, tensor) in tensors {
        dict.set_item(name, to_numpy(py, PooledTensor::new(tensor, Some(driver)))?)?;
    }
    for (name, text) in texts {
        dict.set_item(name, text)?;
    }
    Ok(dict)
}
