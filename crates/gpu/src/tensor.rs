//! An array on the GPU, in pages that each fit one binding.

use std::ops::Range;
use std::sync::Arc;

use patchlens_compute::{DType, Tensor};

use crate::{Error, Gpu};

/// Flat elements, packed as they are in memory.
#[derive(Clone)]
pub struct GpuTensor {
    pub(crate) dtype: DType,
    pub(crate) len: usize,
    pub(crate) pages: Arc<[Page]>,
}

pub(crate) struct Page {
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

/// A storage buffer of zeros.
pub(crate) fn storage(gpu: &Gpu, size_bytes: usize) -> wgpu::Buffer {
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
    let size = (size_bytes as u64).next_multiple_of(4).max(4);
    gpu.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
}

impl GpuTensor {
    pub(crate) fn zeros(gpu: &Gpu, dtype: DType, len: usize, page_len: usize) -> Self {
        let page = |first: usize| {
            let elements = first..len.min(first + page_len);
            Page { buffer: storage(gpu, elements.len() * dtype.size_bytes()), elements }
        };
        Self { dtype, len, pages: (0..len).step_by(page_len).map(page).collect() }
    }

    pub(crate) fn upload(gpu: &Gpu, dtype: DType, bytes: &[u8], page_len: usize) -> Self {
        let tensor = Self::zeros(gpu, dtype, bytes.len() / dtype.size_bytes(), page_len);
        for (page, bytes) in tensor.pages.iter().zip(bytes.chunks(page_len * dtype.size_bytes())) {
            // Writes are in whole words.
            let (words, rest) = bytes.as_chunks::<4>();
            gpu.queue.write_buffer(&page.buffer, 0, words.as_flattened());
            if !rest.is_empty() {
                gpu.queue.write_buffer(&page.buffer, 4 * words.len() as u64, &[rest, &[0; 3]].concat()[..4]);
            }
        }
        tensor
    }

    pub fn size_bytes(&self) -> usize {
        self.len * self.dtype.size_bytes()
    }

    pub async fn download(&self, gpu: &Gpu) -> Result<Tensor, Error> {
        let (mut tensor, size) = (Tensor::zeros(self.dtype, &[self.len]), self.dtype.size_bytes());
        for page in self.pages.iter() {
            gpu.read_back(&page.buffer, &mut tensor.bytes_mut()[page.elements.start * size..page.elements.end * size])
                .await?;
        }
        Ok(tensor)
    }
}
