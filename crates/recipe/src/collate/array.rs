//! The arrays that can be collated: our own tensors, and arrays whose memory belongs to someone else, such as NumPy.

use std::borrow::Cow;

use patchlens_compute::{Buffers, DType, Tensor};
use patchlens_formats::shape_text;

/// One output of one example, in row-major order.
pub trait ExampleArray: Sized {
    fn dtype(&self) -> DType;

    fn shape(&self) -> &[usize];

    fn bytes(&self) -> &[u8];

    /// The array as a tensor. It is copied into one of `buffers`, unless it is a tensor already.
    fn into_tensor(self, buffers: &dyn Buffers) -> Tensor {
        let mut tensor = Tensor::scratch(self.dtype(), self.shape(), buffers);
        tensor.bytes_mut().copy_from_slice(self.bytes());
        tensor
    }

    /// Returns the array's memory to `buffers`, if it is ours to return.
    fn recycle(self, _buffers: &dyn Buffers) {}

    fn element_count(&self) -> usize {
        self.shape().iter().product()
    }

    /// The shape and the dtype, as in `128×128 float32`.
    fn describe(&self) -> String {
        format!("{} {}", shape_text(self.shape()), self.dtype())
    }
}

impl ExampleArray for Tensor {
    fn dtype(&self) -> DType {
        self.dtype()
    }

    fn shape(&self) -> &[usize] {
        self.shape()
    }

    fn bytes(&self) -> &[u8] {
        self.bytes()
    }

    fn into_tensor(self, _buffers: &dyn Buffers) -> Tensor {
        self
    }

    fn recycle(self, buffers: &dyn Buffers) {
        self.recycle(buffers);
    }
}

/// A row-major array whose bytes may belong to something else.
#[derive(Clone)]
pub struct BorrowedArray<'a> {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Cow<'a, [u8]>,
}

impl BorrowedArray<'_> {
    pub(super) fn copy_of(tensor: &Tensor) -> Self {
        Self { dtype: tensor.dtype(), shape: tensor.shape().into(), bytes: Cow::Owned(tensor.bytes().into()) }
    }
}

impl ExampleArray for BorrowedArray<'_> {
    fn dtype(&self) -> DType {
        self.dtype
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
