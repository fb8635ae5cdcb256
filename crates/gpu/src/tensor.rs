//! An array in GPU memory, which is what the kernels read and write. A shader can bind only so many bytes at once, so
//! the array is split into pages that each fit one binding.

use std::ops::Range;
use std::sync::Arc;

use patchlens_compute::{DType, Tensor};

use crate::context::{Error, Gpu, WORD_BYTES};

/// A flat array on the GPU, with its elements packed as they are in the CPU's memory. Clones share the pages.
#[derive(Clone)]
pub struct GpuTensor {
    pub(crate) dtype: DType,
    /// The number of elements.
    pub(crate) len: usize,
    pub(crate) pages: Arc<[Page]>,
}

/// A buffer that holds consecutive elements of a [`GpuTensor`].
pub(crate) struct Page {
    /// The indices that these elements have in the whole array.
    pub(crate) elements: Range<usize>,
    pub(crate) buffer: wgpu::Buffer,
}

/// A browser frees a buffer only when it collects garbage, and does not count GPU memory as pressure to do so.
/// Work that has been submitted keeps a destroyed buffer alive.
impl Drop for Page {
    fn drop(&mut self) {
        self.buffer.destroy();
    }
}

impl Page {
    fn write(&self, gpu: &Gpu, bytes: &[u8]) {
        // A buffer is written in whole words, so any bytes that are left over are padded with zeros.
        let (words, leftover) = bytes.as_chunks::<WORD_BYTES>();
        let whole_words = words.as_flattened();
        gpu.queue.write_buffer(&self.buffer, 0, whole_words);
        if !leftover.is_empty() {
            let mut last_word = [0; WORD_BYTES];
            last_word[..leftover.len()].copy_from_slice(leftover);
            gpu.queue.write_buffer(&self.buffer, whole_words.len() as u64, &last_word);
        }
    }
}

impl GpuTensor {
    /// Makes an array of `len` zeros, in pages of `page_len` elements.
    pub(crate) fn zeros(gpu: &Gpu, dtype: DType, len: usize, page_len: usize) -> Self {
        let page_from = |first: usize| {
            let elements = first..len.min(first + page_len);
            let buffer = gpu.storage_buffer(elements.len() * dtype.size_bytes());
            Page { elements, buffer }
        };
        Self { dtype, len, pages: (0..len).step_by(page_len).map(page_from).collect() }
    }

    /// Copies the elements in `bytes` to the GPU, in pages of `page_len` elements.
    pub(crate) fn upload(gpu: &Gpu, dtype: DType, bytes: &[u8], page_len: usize) -> Self {
        let element_bytes = dtype.size_bytes();
        let tensor = Self::zeros(gpu, dtype, bytes.len() / element_bytes, page_len);
        for (page, page_bytes) in tensor.pages.iter().zip(bytes.chunks(page_len * element_bytes)) {
            page.write(gpu, page_bytes);
        }
        tensor
    }

    pub fn size_bytes(&self) -> usize {
        self.len * self.dtype.size_bytes()
    }

    /// Copies the array to the CPU as a flat tensor, once it has been computed.
    pub async fn download(&self, gpu: &Gpu) -> Result<Tensor, Error> {
        let element_bytes = self.dtype.size_bytes();
        let mut tensor = Tensor::zeros(self.dtype, &[self.len]);
        for page in self.pages.iter() {
            let byte_range = page.elements.start * element_bytes..page.elements.end * element_bytes;
            gpu.read_back(&page.buffer, &mut tensor.bytes_mut()[byte_range]).await?;
        }
        Ok(tensor)
    }
}
