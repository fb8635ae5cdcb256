//! The array that every kernel reads and writes: [`Tensor`], whose dtype and shape are known only at run time. Its
//! memory comes from a source of [`Buffers`], so that callers can reuse it.

use alloc::borrow::Cow;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use half::f16;
use half::slice::HalfFloatSliceExt;
use ndarray::ArrayViewD;

use crate::dtype::{DType, Element};
use crate::memory::{reserved, zeroed};
use crate::with_element;

#[cfg(target_endian = "big")]
compile_error!("tensors hold little-endian bytes and lend them as native values");

/// [`Tensor::any`] searches this many elements at a time without a branch, so that the search vectorises.
const SEARCH_BLOCK_LEN: usize = 4096;

/// The longest text that [`Tensor::format`] returns without an exponent.
const MAX_PLAIN_TEXT_LEN: usize = 24;

/// An owned array in row-major order, which means that its last axis varies fastest.
#[derive(Debug)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<usize>,
    /// The number of elements, which is the product of the shape.
    len: usize,
    /// The elements, held as words so that every element type is aligned. A reused buffer may be longer than the
    /// array.
    words: Vec<u64>,
}

/// Where kernels get their memory. Touching new pages costs more than most kernels, so hot loops reuse buffers.
pub trait Buffers {
    /// Returns a buffer of at least `words` words, which may hold any values.
    fn take(&self, words: usize) -> Vec<u64>;

    /// Takes back a buffer that is no longer needed, to hand it out again or to free it.
    fn give(&self, buffer: Vec<u64>);
}

/// The source of [`Buffers`] that reuses nothing: every buffer is newly allocated, and holds zeros.
pub struct Fresh;

impl Buffers for Fresh {
    fn take(&self, words: usize) -> Vec<u64> {
        zeroed(words)
    }

    fn give(&self, _: Vec<u64>) {}
}

impl Tensor {
    /// Makes a tensor with unspecified values, for a caller that overwrites them all.
    pub fn scratch(dtype: DType, shape: &[usize], buffers: &dyn Buffers) -> Self {
        let len = shape.iter().copied().fold(1, usize::saturating_mul);
        let word_count = len.saturating_mul(dtype.size_bytes()).div_ceil(size_of::<u64>());
        Self { dtype, shape: shape.to_vec(), len, words: buffers.take(word_count) }
    }

    /// Makes a tensor of zeros, in newly allocated memory.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Self {
        Self::scratch(dtype, shape, &Fresh)
    }

    /// Makes a tensor that holds a copy of `values`, with the dtype of `T`.
    ///
    /// Panics unless `values` exactly fills `shape`.
    pub fn from_values<T: Element>(shape: &[usize], values: &[T]) -> Self {
        Self::from_bytes(T::DTYPE, shape, bytemuck::cast_slice(values))
    }

    /// Makes a tensor that holds a copy of `bytes`, which are little-endian elements of `dtype`.
    ///
    /// Panics unless `bytes` exactly fills `shape`.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Self {
        let mut tensor = Self::zeros(dtype, shape);
        tensor.bytes_mut().copy_from_slice(bytes);
        tensor
    }

    /// Gives the tensor's memory to `buffers`, for a later tensor to use.
    pub fn recycle(self, buffers: &dyn Buffers) {
        buffers.give(self.words);
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements, because an axis has length zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Gives the same elements another shape, without copying them.
    ///
    /// Panics if `shape` holds another number of elements.
    #[must_use]
    pub fn reshaped(mut self, shape: &[usize]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), self.len(), "cannot reshape {:?} to {shape:?}", self.shape);
        self.shape = shape.to_vec();
        self
    }

    /// The elements as little-endian bytes.
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len() * self.dtype.size_bytes()]
    }

    /// The elements as little-endian bytes, to be changed.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let size_bytes = self.len() * self.dtype.size_bytes();
        &mut bytemuck::cast_slice_mut(&mut self.words)[..size_bytes]
    }

    /// The elements as a flat slice of `T`, which may be any type of their size. Their bits are not converted.
    ///
    /// Panics if `T` has another size.
    pub fn values<T: Element>(&self) -> &[T] {
        assert_eq!(size_of::<T>(), self.dtype.size_bytes());
        bytemuck::cast_slice(self.bytes())
    }

    /// The elements as in [`Self::values`], to be changed.
    pub fn values_mut<T: Element>(&mut self) -> &mut [T] {
        assert_eq!(size_of::<T>(), self.dtype.size_bytes());
        bytemuck::cast_slice_mut(self.bytes_mut())
    }

    /// The elements as in [`Self::values`], as an `ndarray` view that has the tensor's shape.
    pub fn view<T: Element>(&self) -> ArrayViewD<'_, T> {
        ArrayViewD::from_shape(self.shape.as_slice(), self.values()).expect("a tensor's values fill its shape")
    }

    /// Whether any element differs from zero, as in `numpy.any`.
    pub fn any(&self) -> bool {
        with_element!(self.dtype, T => {
            let zero = <T as Element>::from_f32(0.0);
            let has_non_zero = |block: &[T]| block.iter().fold(false, |found, value| found | (*value != zero));
            self.values::<T>().chunks(SEARCH_BLOCK_LEN).any(has_non_zero)
        })
    }

    /// The element at a flat `index` as decimal text, with just enough digits to identify it.
    pub fn format(&self, index: usize) -> String {
        let text = with_element!(self.dtype, T => self.values::<T>()[index].to_string());
        // Only a very large or very small float has so many digits. Nearly all of them are zeros, so scientific
        // notation is used instead.
        match text.parse::<f64>() {
            Ok(value) if text.len() > MAX_PLAIN_TEXT_LEN => alloc::format!("{value:e}"),
            _ => text,
        }
    }

    /// Fills `out` with elements converted to float32. The first is at the flat index `start`, and each next one is
    /// `stride` further on.
    #[inline(always)]
    pub fn load_f32(&self, start: usize, stride: usize, out: &mut [f32]) {
        // `half` converts a whole slice with the processor's own instructions, where it has them.
        if self.dtype == DType::Float16 && stride == 1 {
            self.values::<f16>()[start..][..out.len()].convert_to_f32_slice(out);
            return;
        }
        with_element!(self.dtype, T => {
            let values = &self.values::<T>()[start..];
            // Consecutive elements have a loop of their own, which vectorises.
            if stride == 1 {
                out.iter_mut().zip(values).for_each(|(out, value)| *out = Element::to_f32(*value));
            } else {
                out.iter_mut().enumerate().for_each(|(i, out)| *out = Element::to_f32(values[i * stride]));
            }
        });
    }

    /// Converts each element to the nearest value of another dtype, by way of float32. Unlike [`crate::convert()`],
    /// this rounds a fraction to the nearest integer, and loses whatever float32 cannot hold.
    #[must_use]
    pub fn cast(self, dtype: DType) -> Self {
        if self.dtype == dtype {
            return self;
        }
        let mut floats = Self::zeros(DType::Float32, &self.shape);
        self.load_f32(0, 1, floats.values_mut());
        if dtype == DType::Float32 {
            return floats;
        }
        let mut out = Self::zeros(dtype, &self.shape);
        with_element!(dtype, T => {
            for (out, value) in out.values_mut::<T>().iter_mut().zip(floats.values::<f32>()) {
                *out = Element::from_f32(*value);
            }
        });
        out
    }
}

/// Recycles a tensor's memory, unless the tensor is only borrowed.
pub(crate) fn recycle_if_owned(tensor: Cow<'_, Tensor>, buffers: &dyn Buffers) {
    if let Cow::Owned(tensor) = tensor {
        tensor.recycle(buffers);
    }
}

impl Clone for Tensor {
    fn clone(&self) -> Self {
        let mut words = reserved(self.words.len());
        words.extend_from_slice(&self.words);
        Self { dtype: self.dtype, shape: self.shape.clone(), len: self.len, words }
    }
}

/// Tensors are equal if their dtypes, shapes and bytes are. So a NaN equals itself, and 0 does not equal −0.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        self.dtype == other.dtype && self.shape == other.shape && self.bytes() == other.bytes()
    }
}
