//! One array of an example or a batch, which is lent as an `ndarray` view of the right element type.

use std::fmt;
use std::sync::Arc;

use half::f16;
use indexmap::IndexMap;
use ndarray::ArrayViewD;
use patchlens_compute::{DType, Tensor};
use patchlens_dataset::document::unknown;

use crate::internal::{Driver, PooledTensor};
use crate::{Error, Result};

/// A row-major array whose element type the recipe decides. Once it is dropped, later examples reuse its memory.
pub struct Array(PooledTensor);

impl Array {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// NumPy's name for the element type, such as `float32`, `uint8` or `bool`.
    pub fn dtype(&self) -> &'static str {
        self.0.dtype().name()
    }

    /// The elements, with no copy. A `bool` array is viewed as `u8`s that are 0 or 1.
    ///
    /// Nothing is converted: it is an error unless `T` is the array's own element type.
    ///
    /// ```
    /// use patchlens_engine::Dataset;
    ///
    /// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures"))?;
    /// let data = Dataset::builder("volumes.zarr").recipe("volume-patches").param("shape", 4).open()?;
    /// let example = data.example(0, 0)?;
    /// let image = example.array("image")?;
    /// assert_eq!(image.dtype(), "float32");
    /// assert_eq!(image.view::<f32>()?.len(), 64);
    /// assert!(image.view::<i32>().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn view<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        T::view_of(&self.0)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Array").field("dtype", &self.dtype()).field("shape", &self.shape()).finish()
    }
}

/// A type that an [`Array`] can be viewed as: an integer of 8 to 64 bits, [`f16`](struct@f16), `f32` or `f64`.
pub trait Element: sealed::Viewable {}

mod sealed {
    use super::{ArrayViewD, Result, Tensor};

    /// No other crate can name this trait, so none can implement [`super::Element`].
    pub trait Viewable: Sized {
        fn view_of(tensor: &Tensor) -> Result<ArrayViewD<'_, Self>>;
    }
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl Element for $type {}

        impl sealed::Viewable for $type {
            fn view_of(tensor: &Tensor) -> Result<ArrayViewD<'_, Self>> {
                checked_view(tensor)
            }
        }
    )*};
}

elements!(u8, u16, u32, u64, i8, i16, i32, i64, f16, f32, f64);

/// Views a tensor as `T` after checking its dtype. [`Tensor::view`] accepts any type of the right size, and would
/// silently reinterpret the bytes.
fn checked_view<T: patchlens_compute::Element>(tensor: &Tensor) -> Result<ArrayViewD<'_, T>> {
    let dtype = tensor.dtype();
    let stored_as = if dtype == DType::Bool { DType::Uint8 } else { dtype };
    if stored_as != T::DTYPE {
        let advice = "view it as that, or add a `cast` step";
        return Err(Error::request(format!("the array is {dtype}, not {}; {advice}", T::DTYPE)));
    }
    Ok(tensor.view())
}

/// The arrays of an example or a batch by their names, in the recipe's order.
#[derive(Debug)]
pub(super) struct NamedArrays(IndexMap<String, Array>);

impl NamedArrays {
    pub(super) fn new(tensors: IndexMap<String, Tensor>, driver: &Arc<Driver<'static>>) -> Self {
        let pooled = |(name, tensor)| (name, Array(PooledTensor::new(tensor, Some(driver))));
        Self(tensors.into_iter().map(pooled).collect())
    }

    pub(super) fn get(&self, name: &str) -> Result<&Array> {
        find("array", name, &self.0)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &Array)> {
        self.0.iter().map(|(name, array)| (name.as_str(), array))
    }
}

/// Looks up the output `name`, or fails with an error that suggests the available names. `noun` is what the error calls
/// an output.
pub(super) fn find<'a, T>(noun: &str, name: &str, outputs: &'a IndexMap<String, T>) -> Result<&'a T> {
    outputs.get(name).ok_or_else(|| Error::request(unknown(noun, name, &Vec::from_iter(outputs.keys()))))
}
