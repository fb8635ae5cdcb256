//! The engine's stitcher as a Python object, which `patchlens.Stitcher` wraps.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use patchlens_compute::Tensor;
use patchlens_engine::internal::{self as engine, Stitching};
use pyo3::prelude::*;

use crate::arrays::borrow_from_numpy;
use crate::errors::to_exception;
use crate::outputs::SharedDriver;

#[pyclass(frozen)]
pub(crate) struct Stitcher(Mutex<engine::Stitcher>);

impl Stitcher {
    pub(crate) fn new(
        driver: SharedDriver,
        folder: PathBuf,
        threshold: Option<f32>,
        overwrites: bool,
    ) -> patchlens_engine::Result<Self> {
        Ok(Self(Mutex::new(engine::Stitcher::new(driver, Stitching { folder, threshold, overwrites })?)))
    }

    fn lock(&self) -> MutexGuard<'_, engine::Stitcher> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Stitcher {
    /// `prediction` is a contiguous NumPy array.
    fn add(&self, py: Python, example: &str, prediction: &Bound<PyAny>) -> PyResult<()> {
        let array = borrow_from_numpy(prediction)?;
        let values = Tensor::from_bytes(array.dtype, &array.shape, &array.bytes);
        py.detach(|| self.lock().add(example, values)).map_err(|error| to_exception(py, error))
    }

    fn finish(&self, py: Python) -> PyResult<Option<String>> {
        py.detach(|| self.lock().finish()).map_err(|error| to_exception(py, error))
    }
}
