//! An owned array whose dtype is known at run time.

use alloc::string::{String, ToString};
use alloc::vec;
use alloc::vec::Vec;

use half::f16;
use half::slice::HalfFloatSliceExt;
use ndarray::ArrayViewD;

use crate::{DType, Element, with_element};

#[cfg(target_endian = "big")]
compile_error!("tensors hold little-endian bytes and lend them as native values");

/// A row-major array.
#[derive(Clone, Debug)]
pub struct Tensor {
    dtype: DType,
    shape: Vec<usize>,
    len: usize,
    /// Words, so that every element type is aligned. A reused buffer may be longer than the array.
    words: Vec<u64>,
}

/// Where kernels get their memory. Touching new pages costs more than most kernels, so hot loops reuse buffers.
pub trait Buffers {
    /// At least `words` words, holding anything.
    fn take(&self, words: usize) -> Vec<u64>;

    fn give(&self, buffer: Vec<u64>);
}

/// Allocates every buffer anew.
pub struct Fresh;

impl Buffers for Fresh {
    fn take(&self, words: usize) -> Vec<u64> {
        vec![0; words]
    }

    fn give(&self, _: Vec<u64>) {}
}

impl Tensor {
    /// A tensor with unspecified values, for a caller that overwrites them all.
    pub fn scratch(dtype: DType, shape: &[usize], buffers: &dyn Buffers) -> Self {
        let len: usize = shape.iter().product();
        Self { dtype, shape: shape.to_vec(), len, words: buffers.take((len * dtype.size_bytes()).div_ceil(8)) }
    }

    pub fn zeros(dtype: DType, shape: &[usize]) -> Self {
        Self::scratch(dtype, shape, &Fresh)
    }

    /// Panics unless `values` fills `shape`.
    pub fn from_values<T: Element>(shape: &[usize], values: &[T]) -> Self {
        Self::from_bytes(T::DTYPE, shape, bytemuck::cast_slice(values))
    }

    /// Panics unless `bytes` fills `shape`.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Self {
        let mut tensor = Self::zeros(dtype, shape);
        tensor.bytes_mut().copy_from_slice(bytes);
        tensor
    }

    pub fn recycle(self, buffers: &dyn Buffers) {
        buffers.give(self.words);
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Panics if `shape` holds another number of elements.
    #[must_use]
    pub fn reshaped(mut self, shape: &[usize]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), self.len(), "cannot reshape {:?} to {shape:?}", self.shape);
        self.shape = shape.to_vec();
        self
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len() * self.dtype.size_bytes()]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let size_bytes = self.len() * self.dtype.size_bytes();
        &mut bytemuck::cast_slice_mut(&mut self.words)[..size_bytes]
    }

    /// The elements as `T`, which may be any type of their size.
    pub fn values<T: Element>(&self) -> &[T] {
        assert_eq!(size_of::<T>(), self.dtype.size_bytes());
        bytemuck::cast_slice(self.bytes())
    }

    pub fn values_mut<T: Element>(&mut self) -> &mut [T] {
        assert_eq!(size_of::<T>(), self.dtype.size_bytes());
        bytemuck::cast_slice_mut(self.bytes_mut())
    }

    pub fn view<T: Element>(&self) -> ArrayViewD<'_, T> {
        ArrayViewD::from_shape(self.shape.as_slice(), self.values()).expect("a tensor's values fill its shape")
    }

    /// Whether any element differs from zero, as `numpy.any` has it.
    pub fn any(&self) -> bool {
        // A block is searched without branches, so that it vectorises.
        with_element!(self.dtype, T => {
            let zero = <T as Element>::from_f32(0.0);
            self.values::<T>().chunks(4096).any(|block| block.iter().fold(false, |set, value| set | (*value != zero)))
        })
    }

    /// One element in decimal, with the digits that identify it.
    pub fn format(&self, index: usize) -> String {
        let text = with_element!(self.dtype, T => self.values::<T>()[index].to_string());
        // Only a float has so many digits, and nearly all of them are zeros.
        match text.parse::<f64>() {
            Ok(value) if text.len() > 24 => alloc::format!("{value:e}"),
            _ => text,
        }
    }

    /// Fills `out` with every `stride`th element from `start`.
    #[inline(always)]
    pub fn load_f32(&self, start: usize, stride: usize, out: &mut [f32]) {
        if (self.dtype, stride) == (DType::Float16, 1) {
            return self.values::<f16>()[start..][..out.len()].convert_to_f32_slice(out);
        }
        with_element!(self.dtype, T => {
            let values = &self.values::<T>()[start..];
            if stride == 1 {
                out.iter_mut().zip(values).for_each(|(out, value)| *out = Element::to_f32(*value));
            } else {
                out.iter_mut().enumerate().for_each(|(i, out)| *out = Element::to_f32(values[i * stride]));
            }
        });
    }

    /// The nearest values of another dtype, by way of float32.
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

impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        self.dtype == other.dtype && self.shape == other.shape && self.bytes() == other.bytes()
    }
}
