//! Drawing a volume in three dimensions, with the ray-marching shader in `volume.wgsl`. The result is a picture, which
//! the slice renderer can show frame after frame until the view changes.

use wgpu::util::DeviceExt;

use crate::context::Gpu;
use crate::picture::{GpuPicture, RAW_FORMAT};
use crate::render::{FragmentShader, TRIANGLE_VERTICES, Texture, begin_pass, full_screen_pipeline};
use crate::slices::SliceRenderer;

/// A volume on the GPU, with a byte of intensity and a byte of label id for each voxel.
pub struct VolumeTexture {
    voxels: Texture,
}

/// From where and how a volume is seen, laid out as `VolumeView` in `volume.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct VolumeView {
    /// The picture's rightward and downward directions, and the direction of the rays. The first three numbers of each
    /// are x, y and z as fractions of the volume's sides, scaled to span the whole picture. The three fourth numbers
    /// together are the x, y and z of the point at the picture's centre.
    pub directions: [[f32; 4]; 3],
    /// The ends of the intensity window, as fractions of the range of a voxel's byte.
    pub window: [f32; 2],
    /// How strongly labels show, from 0 to 1.
    pub label_opacity: f32,
    /// The side of the square picture, in pixels.
    pub side: f32,
}

impl VolumeTexture {
    /// Copies a volume to the GPU. `bytes` has an intensity and then a label id for each voxel, in row-major order.
    pub fn upload(gpu: &Gpu, shape: [usize; 3], bytes: &[u8]) -> Self {
        let [x, y, z] = shape;
        let descriptor = wgpu::TextureDescriptor {
            label: None,
            // A texture's width is the axis that varies fastest.
            size: wgpu::Extent3d { width: z as u32, height: y as u32, depth_or_array_layers: x as u32 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D3,
            format: wgpu::TextureFormat::Rg8Unorm,
            usage: wgpu::TextureUsages::TEXTURE_BINDING,
            view_formats: &[],
            texture_binding_view_dimension: None,
        };
        let texture = gpu.device.create_texture_with_data(&gpu.queue, &descriptor, Default::default(), bytes);
        Self { voxels: Texture(texture) }
    }
}

/// Makes pictures of volumes, by marching a ray for each pixel.
pub struct VolumeRenderer {
    pipeline: wgpu::RenderPipeline,
    linear_sampler: wgpu::Sampler,
}

impl VolumeRenderer {
    pub fn new(gpu: &Gpu) -> Self {
        let shader = FragmentShader { label: "volume.wgsl", source: include_str!("volume.wgsl") };
        let pipeline = full_screen_pipeline(gpu, shader, RAW_FORMAT, &[]);
        let linear_sampler = gpu.device.create_sampler(&wgpu::SamplerDescriptor {
            mag_filter: wgpu::FilterMode::Linear,
            min_filter: wgpu::FilterMode::Linear,
            ..Default::default()
        });
        Self { pipeline, linear_sampler }
    }

    /// Draws `volume` as a square picture of [`crate::Texels::Colours`], with the colour map and label colours that
    /// `slices` has been given.
    pub fn draw(&self, gpu: &Gpu, slices: &SliceRenderer, volume: &VolumeTexture, view: &VolumeView) -> GpuPicture {
        let side = view.side as usize;
        let picture = GpuPicture::new(gpu, [side, side], RAW_FORMAT, wgpu::TextureUsages::RENDER_ATTACHMENT);
        let uniforms = gpu.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::bytes_of(view),
            usage: wgpu::BufferUsages::UNIFORM,
        });
        let target = picture.texture.view();
        let voxels = volume.voxels.view();
        let colour_table = slices.colour_table.texture.view();
        let resources = [
            uniforms.as_entire_binding(),
            wgpu::BindingResource::TextureView(&voxels),
            wgpu::BindingResource::Sampler(&self.linear_sampler),
            wgpu::BindingResource::TextureView(&colour_table),
        ];
        let bind_group = gpu.bind_group(&self.pipeline.get_bind_group_layout(0), resources);

        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let mut pass = begin_pass(&mut encoder, &target, wgpu::Color::TRANSPARENT);
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &bind_group, &[]);
        pass.draw(TRIANGLE_VERTICES, 0..1);
        drop(pass);
        gpu.queue.submit([encoder.finish()]);
        picture
    }
}
