//! Arrays to and from NumPy by its array interface, with no copy.

use std::sync::Arc;

use patchlens_compute::{DType, Tensor};
use patchlens_recipe::{Feed, Lent};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

pub(crate) type Arrays<'py> = Vec<(String, Bound<'py, PyAny>)>;

/// The memory of a NumPy array, which goes back to the feed when the last view of it has gone.
#[pyclass(frozen)]
struct Memory {
    tensor: Option<Tensor>,
    address: usize,
    feed: Option<Arc<Feed>>,
}

#[pymethods]
impl Memory {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (interface, tensor) = (PyDict::new(py), self.tensor.as_ref().expect("only dropping takes it"));
        interface.set_item("version", 3)?;
        interface.set_item("shape", PyTuple::new(py, tensor.shape())?)?;
        interface.set_item("typestr", format!("<{}{}", tensor.dtype().kind(), tensor.dtype().size_bytes()))?;
        interface.set_item("data", (self.address, false))?;
        Ok(interface)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let (Some(tensor), Some(feed)) = (self.tensor.take(), &self.feed) {
            tensor.recycle(feed.buffers());
        }
    }
}

pub(crate) fn to_numpy<'py>(
    py: Python<'py>,
    mut tensor: Tensor,
    feed: Option<&Arc<Feed>>,
) -> PyResult<Bound<'py, PyAny>> {
    let address = tensor.bytes_mut().as_mut_ptr().expose_provenance();
    py.import("numpy")?.call_method1("asarray", (Memory { tensor: Some(tensor), address, feed: feed.cloned() },))
}

/// The values of a C-contiguous NumPy array of plain numbers.
#[allow(unsafe_code)]
pub(crate) fn lend<'a>(array: &'a Bound<PyAny>) -> PyResult<Lent<'a>> {
    let interface = array.getattr("__array_interface__")?;
    let (kind, shape): (String, Vec<usize>) =
        (interface.get_item("typestr")?.extract()?, interface.get_item("shape")?.extract()?);
    let dtype = DType::ALL
        .into_iter()
        .find(|dtype| kind.strip_prefix(['<', '|']) == Some(&format!("{}{}", dtype.kind(), dtype.size_bytes())));
    let (Some(dtype), true) = (dtype, interface.get_item("strides")?.is_none()) else {
        return Err(PyTypeError::new_err(format!("an array of {kind} cannot be collated")));
    };
    let (address, _): (usize, bool) = interface.get_item("data")?.extract()?;
    let bytes = match shape.iter().product::<usize>() * dtype.size_bytes() {
        0 => &[],
        // SAFETY: the array says that so many bytes lie there, and keeps them for as long as it is borrowed.
        size_bytes => unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), size_bytes) },
    };
    Ok(Lent { dtype, shape, bytes: bytes.into() })
}
