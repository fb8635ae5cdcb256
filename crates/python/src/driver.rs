//! The engine's driver as a Python object, which `patchlens.Dataset` wraps. It gives examples and batches as dicts.

use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_engine::internal::Request;
use patchlens_recipe::BorrowedExample;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::borrow_from_numpy;
use crate::errors::to_exception;
use crate::outputs::{Outputs, SharedDriver};
use crate::request::RequestArgument;
use crate::stream::{PassArgument, Stream};
use crate::waiting::{WithNotes, in_background};

/// Opens the source of a request, and checks its recipe.
#[pyfunction]
pub(crate) fn open(py: Python, request: RequestArgument) -> PyResult<WithNotes<Driver>> {
    in_background(py, move |on_wait, notes| {
        let driver = Request::try_from(request)?.open(on_wait, notes)?.with_collator();
        Ok(Driver(Arc::new(driver)))
    })
}

/// An open dataset with its recipe.
#[pyclass(frozen)]
pub(crate) struct Driver(SharedDriver);

#[pymethods]
impl Driver {
    fn __len__(&self) -> usize {
        self.0.example_count() as usize
    }

    /// A hash of the samples' ids.
    fn digest(&self, py: Python) -> PyResult<u64> {
        py.detach(|| self.0.digest()).map_err(|error| to_exception(py, error))
    }

    /// Whether a thread may hold one of the driver's locks.
    fn is_in_use(&self) -> bool {
        self.0.is_in_use()
    }

    fn example<'py>(&self, py: Python<'py>, epoch: u64, index: u64) -> PyResult<Outputs<'py>> {
        let example = py.detach(|| self.0.example(epoch, index)).map_err(|error| to_exception(py, error))?;
        Outputs::of_example(py, example, &self.0)
    }

    /// Collates examples that come from Python. There is one dict of NumPy arrays for each of the `ids`.
    fn collate<'py>(
        &self,
        py: Python<'py>,
        ids: Vec<String>,
        arrays: Vec<Bound<'py, PyDict>>,
    ) -> PyResult<Outputs<'py>> {
        // These references keep each array alive while the GIL is released, whatever becomes of its dict.
        let named_arrays = arrays.iter().map(named_items).collect::<PyResult<Vec<_>>>()?;
        let mut examples = Vec::new();
        for (id, named_arrays) in ids.into_iter().zip(&named_arrays) {
            let mut arrays = IndexMap::new();
            for (name, array) in named_arrays {
                arrays.insert(name.clone(), borrow_from_numpy(array)?);
            }
            examples.push(BorrowedExample { id, arrays });
        }
        let batch = py.detach(|| self.0.collate(examples)).map_err(|error| to_exception(py, error))?;
        Outputs::of_batch(py, batch, &self.0)
    }

    /// Starts making the batches of a pass.
    fn stream(&self, arguments: PassArgument) -> Stream {
        Stream::start(self.0.clone(), &arguments)
    }
}

fn named_items<'py>(dict: &Bound<'py, PyDict>) -> PyResult<IndexMap<String, Bound<'py, PyAny>>> {
    dict.iter().map(|(name, item)| Ok((name.extract()?, item))).collect()
}
