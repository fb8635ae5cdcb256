//! Passes arrays to and from NumPy by its array interface, with no copy.

use patchlens_compute::DType;
use patchlens_engine::internal::PooledTensor;
use patchlens_recipe::BorrowedArray;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

/// The owner of a NumPy array's memory. NumPy drops it when the last view of the array has gone.
#[pyclass(frozen)]
struct ArrayMemory {
    tensor: PooledTensor,
    /// Where the tensor's bytes lie. It was taken from a mutable borrow, since Python may write to them.
    address: usize,
}

#[pymethods]
impl ArrayMemory {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let is_read_only = false;
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", PyTuple::new(py, self.tensor.shape())?)?;
        interface.set_item("typestr", format!("<{}", type_code(self.tensor.dtype())))?;
        interface.set_item("data", (self.address, is_read_only))?;
        Ok(interface)
    }
}

/// NumPy's code for a dtype without its byte order, such as `f4`.
fn type_code(dtype: DType) -> String {
    format!("{}{}", dtype.kind(), dtype.size_bytes())
}

/// A NumPy array that owns the tensor.
pub(crate) fn to_numpy(py: Python<'_>, mut tensor: PooledTensor) -> PyResult<Bound<'_, PyAny>> {
    let address = tensor.bytes_mut().as_mut_ptr().expose_provenance();
    py.import("numpy")?.call_method1("asarray", (ArrayMemory { tensor, address },))
}

/// Borrows the values of a NumPy array, which must be C-contiguous and of plain little-endian numbers.
#[allow(unsafe_code)]
pub(crate) fn borrow_from_numpy<'a>(array: &'a Bound<PyAny>) -> PyResult<BorrowedArray<'a>> {
    let interface = array.getattr("__array_interface__")?;
    let type_string: String = interface.get_item("typestr")?.extract()?;
    let shape: Vec<usize> = interface.get_item("shape")?.extract()?;
    let is_contiguous = interface.get_item("strides")?.is_none();

    // `<` is little-endian, and `|` is for types of one byte, which have no order.
    let code = type_string.strip_prefix(['<', '|']);
    let dtype = match DType::ALL.into_iter().find(|&dtype| code == Some(&type_code(dtype))) {
        Some(dtype) if is_contiguous => dtype,
        _ => return Err(PyTypeError::new_err(format!("an array of {type_string} cannot be collated"))),
    };
    let (address, _is_read_only): (usize, bool) = interface.get_item("data")?.extract()?;
    let bytes = match shape.iter().product::<usize>() * dtype.size_bytes() {
        0 => &[],
        // SAFETY: the array says that so many bytes lie there, and keeps them for as long as it is borrowed.
        size_bytes => unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(address), size_bytes) },
    };
    Ok(BorrowedArray { dtype, shape, bytes: bytes.into() })
}
