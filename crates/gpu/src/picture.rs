//! Two-dimensional textures for the slice renderer to draw, made from the CPU's bytes or from a kernel's result.

use patchlens_compute::Gather;

use crate::context::Gpu;
use crate::evaluator::Evaluator;
use crate::kernels::{MOMENTS_BYTES, Recorder};
use crate::render::Texture;
use crate::tensor::GpuTensor;

/// The format of raw values. Integer textures need no optional feature on either WebGPU or WebGL2, and the shader
/// reads floats from their bits.
pub(crate) const RAW_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::R32Uint;

/// The size of a texel, in every format that a picture has.
const TEXEL_BYTES: u32 = 4;

/// Rows of 32-bit values on the GPU: float32 for an image, and uint32 or float32 for labels. A picture's size is
/// always given as its width and then its height.
pub struct GpuPicture {
    pub(crate) texture: Texture,
}

impl GpuPicture {
    /// Makes a picture of zeros that shaders can read. `usage` says how it will be filled.
    pub(crate) fn new(gpu: &Gpu, size: [usize; 2], format: wgpu::TextureFormat, usage: wgpu::TextureUsages) -> Self {
        let [width, height] = size;
        let texture = gpu.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: width as u32, height: height as u32, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: wgpu::TextureUsages::TEXTURE_BINDING | usage,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        Self { texture: Texture(texture) }
    }

    /// Replaces every texel of the picture.
    pub(crate) fn write(&self, gpu: &Gpu, bytes: &[u8]) {
        let Texture(texture) = &self.texture;
        gpu.queue.write_texture(texture.as_image_copy(), bytes, row_layout(texture.width()), texture.size());
    }

    /// Copies rows of 32-bit values from the CPU.
    pub fn upload(gpu: &Gpu, size: [usize; 2], bytes: &[u8]) -> Self {
        let picture = Self::new(gpu, size, RAW_FORMAT, wgpu::TextureUsages::COPY_DST);
        picture.write(gpu, bytes);
        picture
    }

    /// Makes a picture of a kernel's result, which never leaves the GPU. The result must have 32-bit elements and fit
    /// one page (a single GPU buffer).
    pub fn of_result(evaluator: &Evaluator, size: [usize; 2], result: &GpuTensor) -> Self {
        let gpu = &evaluator.context.gpu;
        let [width, height] = size;

        // A buffer can be copied to a texture only if its rows are aligned, so the rows are padded first.
        let padded_width = width.next_multiple_of((wgpu::COPY_BYTES_PER_ROW_ALIGNMENT / TEXEL_BYTES) as usize);
        let unused_slots = gpu.storage_buffer(MOMENTS_BYTES);
        let mut recorder = Recorder::new(&evaluator.context, &unused_slots);
        let padded = recorder.gather(result, &Gather::crop(&[height, width], &[0, 0], &[height, padded_width]));
        recorder.submit();

        let picture = Self::new(gpu, size, RAW_FORMAT, wgpu::TextureUsages::COPY_DST);
        let Texture(texture) = &picture.texture;
        let layout = row_layout(padded_width as u32);
        let source = wgpu::TexelCopyBufferInfo { buffer: &padded.pages[0].buffer, layout };
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_texture(source, texture.as_image_copy(), texture.size());
        gpu.queue.submit([encoder.finish()]);
        picture
    }
}

/// The layout of a buffer that has `row_len` texels in each row.
fn row_layout(row_len: u32) -> wgpu::TexelCopyBufferLayout {
    wgpu::TexelCopyBufferLayout { bytes_per_row: Some(TEXEL_BYTES * row_len), ..Default::default() }
}
