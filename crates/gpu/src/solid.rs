//! Drawing a volume in three dimensions, into a picture that lasts until the view changes.

use wgpu::util::DeviceExt;

use crate::slices::full_pipeline;
use crate::{Gpu, Picture, SliceRenderer};

/// An intensity and a label for each voxel, a byte each.
pub struct Solid(Picture);

/// `Look` in `solid.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Look {
    pub directions: [[f32; 4]; 3],
    pub window: [f32; 2],
    pub label_opacity: f32,
    pub side: f32,
}

impl Solid {
    /// `bytes` are x × y × z pairs.
    pub fn upload(gpu: &Gpu, [x, y, z]: [usize; 3], bytes: &[u8]) -> Self {
        let descriptor = wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: z as u32, height: y as u32, depth_or_array_layers: x as u32 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D3,
            format: wgpu::TextureFormat::Rg8Unorm,
            usage: wgpu::TextureUsages::TEXTURE_BINDING,
            view_formats: &[],
            texture_binding_view_dimension: None,
        };
        Self(Picture {
            texture: gpu.device.create_texture_with_data(&gpu.queue, &descriptor, Default::default(), bytes),
        })
    }
}

pub struct SolidRenderer {
    pipeline: wgpu::RenderPipeline,
    sampler: wgpu::Sampler,
}

impl SolidRenderer {
    pub fn new(gpu: &Gpu) -> Self {
        let smoothly = wgpu::SamplerDescriptor {
            mag_filter: wgpu::FilterMode::Linear,
            min_filter: wgpu::FilterMode::Linear,
            ..Default::default()
        };
        Self {
            pipeline: full_pipeline(gpu, wgpu::include_wgsl!("solid.wgsl"), wgpu::TextureFormat::R32Uint, &[]),
            sampler: gpu.device.create_sampler(&smoothly),
        }
    }

    /// A square of [`crate::Texels::Colours`], in the colours that `slices` has.
    pub fn draw(&self, gpu: &Gpu, slices: &SliceRenderer, solid: &Solid, look: &Look) -> Picture {
        let picture = Picture::with_usage(
            gpu,
            [look.side as usize; 2],
            wgpu::TextureFormat::R32Uint,
            wgpu::TextureUsages::RENDER_ATTACHMENT,
        );
        let contents = bytemuck::bytes_of(look);
        let uniforms = gpu.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents,
            usage: wgpu::BufferUsages::UNIFORM,
        });
        let [target, voxels, colours] =
            [&picture, &solid.0, &slices.colours].map(|picture| picture.texture.create_view(&Default::default()));
        let resources = [
            uniforms.as_entire_binding(),
            wgpu::BindingResource::TextureView(&voxels),
            wgpu::BindingResource::Sampler(&self.sampler),
            wgpu::BindingResource::TextureView(&colours),
        ];
        let entries =
            Vec::from_iter((0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }));
        let group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.pipeline.get_bind_group_layout(0),
            entries: &entries,
        });

        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let attachment = wgpu::RenderPassColorAttachment {
            view: &target,
            depth_slice: None,
            resolve_target: None,
            ops: Default::default(),
        };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(attachment)],
            ..Default::default()
        });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.draw(0..3, 0..1);
        drop(pass);
        gpu.queue.submit([encoder.finish()]);
        picture
    }
}
