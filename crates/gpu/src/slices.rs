//! Drawing slices. Values reach the GPU raw, and the shader applies the window, the colour map and the overlay.

use patchlens_compute::Gather;

use crate::kernels::Recorder;
use crate::tensor::storage;
use crate::{Evaluator, Gpu, GpuTensor};

/// Rows of 32-bit values: float32 for an image, and uint32 or float32 for labels.
pub struct Picture {
    pub(crate) texture: wgpu::Texture,
}

impl Drop for Picture {
    fn drop(&mut self) {
        self.texture.destroy();
    }
}

impl Picture {
    fn new(gpu: &Gpu, size: [usize; 2], format: wgpu::TextureFormat) -> Self {
        Self::with_usage(gpu, size, format, wgpu::TextureUsages::COPY_DST)
    }

    pub(crate) fn with_usage(
        gpu: &Gpu,
        [width, height]: [usize; 2],
        format: wgpu::TextureFormat,
        usage: wgpu::TextureUsages,
    ) -> Self {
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
        Self { texture }
    }

    fn write(&self, gpu: &Gpu, bytes: &[u8]) {
        let layout =
            wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * self.texture.width()), ..Default::default() };
        gpu.queue.write_texture(self.texture.as_image_copy(), bytes, layout, self.texture.size());
    }

    pub fn upload(gpu: &Gpu, size: [usize; 2], bytes: &[u8]) -> Self {
        // Integer textures need no optional feature on either tier, and the shader reads floats from their bits.
        let picture = Self::new(gpu, size, wgpu::TextureFormat::R32Uint);
        picture.write(gpu, bytes);
        picture
    }

    /// A picture of a result, which never leaves the GPU. It must fit one page.
    pub fn of_result(evaluator: &Evaluator, size @ [width, height]: [usize; 2], result: &GpuTensor) -> Self {
        let gpu = &evaluator.gpu;
        let row_len = width.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize / 4);
        let no_slots = storage(gpu, crate::kernels::MOMENTS_BYTES);
        let mut recorder = Recorder::new(evaluator, &no_slots);
        let padded = recorder.gather(result, &Gather::crop(&[height, width], &[0, 0], &[height, row_len]));
        recorder.submit();

        let picture = Self::new(gpu, size, wgpu::TextureFormat::R32Uint);
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * row_len as u32), ..Default::default() };
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let source = wgpu::TexelCopyBufferInfo { buffer: &padded.pages[0].buffer, layout };
        encoder.copy_buffer_to_texture(source, picture.texture.as_image_copy(), picture.texture.size());
        gpu.queue.submit([encoder.finish()]);
        picture
    }
}

#[derive(Clone, Copy)]
pub struct Layer<'a> {
    pub picture: &'a Picture,
    /// The left, top, right and bottom of the whole picture, in the target's pixels.
    pub bounds: [f32; 4],
}

/// What an image's texels are.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Texels {
    #[default]
    Values,
    /// Ten bits each of red, green and blue, which the window spans from 0 to 1.
    Colours,
    /// Three values side by side for each pixel.
    Triples,
}

/// One rectangle of the target.
#[derive(Default)]
pub struct Panel<'a> {
    /// Left, top, right and bottom, in pixels. Nothing is drawn outside it.
    pub clip: [f32; 4],
    pub image: Option<Layer<'a>>,
    /// The values at the two ends of the colour map.
    pub window: [f32; 2],
    pub texels: Texels,
    pub labels: Option<Layer<'a>>,
    pub labels_are_floats: bool,
    /// Whether the labels only say "something is here", and get the last label colour.
    pub labels_are_binary: bool,
    pub label_opacity: f32,
    /// If above zero, only this many pixels at the edge of each label are drawn.
    pub outline: f32,
}

/// `Panel` in `slices.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Uniforms {
    image_bounds: [f32; 4],
    label_bounds: [f32; 4],
    window: [f32; 2],
    label_opacity: f32,
    flags: u32,
    outline: [f32; 4],
}

/// For a shader that covers its target with one triangle.
pub(crate) fn full_pipeline(
    gpu: &Gpu,
    source: wgpu::ShaderModuleDescriptor,
    format: wgpu::TextureFormat,
    constants: &[(&str, f64)],
) -> wgpu::RenderPipeline {
    let options = || wgpu::PipelineCompilationOptions { constants, ..Default::default() };
    let module = gpu.device.create_shader_module(source);
    gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState { module: &module, entry_point: None, compilation_options: options(), buffers: &[] },
        fragment: Some(wgpu::FragmentState {
            module: &module,
            entry_point: None,
            compilation_options: options(),
            targets: &[Some(format.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

pub struct SliceRenderer {
    gpu: Gpu,
    format: wgpu::TextureFormat,
    /// For plain panels and for elaborate ones, each made when it is first needed.
    pipelines: [Option<wgpu::RenderPipeline>; 2],
    pub(crate) colours: Picture,
    blank: Picture,
    /// One for each panel, kept from frame to frame.
    uniforms: Vec<wgpu::Buffer>,
}

impl SliceRenderer {
    /// `format` must not be sRGB: colours are written as they are given.
    pub fn new(gpu: &Gpu, format: wgpu::TextureFormat) -> Self {
        let (colours, blank) =
            (Picture::new(gpu, [256, 2], wgpu::TextureFormat::Rgba8Unorm), Picture::upload(gpu, [1, 1], &[0; 4]));
        Self { gpu: gpu.clone(), format, pipelines: [None, None], colours, blank, uniforms: Vec::new() }
    }

    /// Label id `n` gets colour `(n − 1) % 255`, and is hidden if that is clear.
    pub fn set_colours(&self, colour_map: &[[u8; 4]; 256], labels: &[[u8; 4]; 256]) {
        self.colours.write(&self.gpu, [*colour_map, *labels].as_flattened().as_flattened());
    }

    /// Fills `target` with `background`, and draws the panels on black.
    pub fn draw(&mut self, target: &wgpu::Texture, background: [f64; 3], panels: &[Panel]) {
        let Gpu { device, queue, .. } = &self.gpu;
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        let descriptor = wgpu::BufferDescriptor {
            label: None,
            size: size_of::<Uniforms>() as u64,
            usage,
            mapped_at_creation: false,
        };
        self.uniforms.resize_with(panels.len().max(self.uniforms.len()), || device.create_buffer(&descriptor));

        let mut encoder = device.create_command_encoder(&Default::default());
        let ([r, g, b], view) = (background, target.create_view(&Default::default()));
        let ops = wgpu::Operations {
            load: wgpu::LoadOp::Clear(wgpu::Color { r, g, b, a: 1.0 }),
            store: wgpu::StoreOp::Store,
        };
        let attachment = wgpu::RenderPassColorAttachment { view: &view, depth_slice: None, resolve_target: None, ops };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(attachment)],
            ..Default::default()
        });
        for (panel, uniforms) in panels.iter().zip(&self.uniforms) {
            let edge = |n: usize| (panel.clip[n].round() as u32).min([target.width(), target.height()][n % 2]);
            if edge(0) >= edge(2) || edge(1) >= edge(3) {
                continue;
            }
            let [image_bounds, label_bounds] =
                [panel.image, panel.labels].map(|layer| layer.map_or([-2.0, -2.0, -1.0, -1.0], |layer| layer.bounds));
            let flags = u32::from(panel.labels_are_floats)
                | u32::from(panel.labels_are_binary) << 1
                | (panel.texels as u32) << 2;
            let values = Uniforms {
                image_bounds,
                label_bounds,
                window: panel.window,
                label_opacity: panel.label_opacity,
                flags,
                outline: [panel.outline; 4],
            };
            queue.write_buffer(uniforms, 0, bytemuck::bytes_of(&values));

            let [image, labels] =
                [panel.image, panel.labels].map(|layer| layer.map_or(&self.blank, |layer| layer.picture));
            let views = [image, labels, &self.colours].map(|picture| picture.texture.create_view(&Default::default()));
            let resources =
                [uniforms.as_entire_binding()].into_iter().chain(views.iter().map(wgpu::BindingResource::TextureView));
            let entries: Vec<_> =
                (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
            let is_elaborate = panel.outline > 0.0 || panel.texels == Texels::Triples;
            let pipeline = self.pipelines[usize::from(is_elaborate)].get_or_insert_with(|| {
                let constants = [("IS_ELABORATE", f64::from(is_elaborate))];
                full_pipeline(&self.gpu, wgpu::include_wgsl!("slices.wgsl"), self.format, &constants)
            });
            pass.set_pipeline(pipeline);
            let layout = pipeline.get_bind_group_layout(0);
            pass.set_bind_group(
                0,
                &device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label: None,
                    layout: &layout,
                    entries: &entries,
                }),
                &[],
            );
            pass.set_scissor_rect(edge(0), edge(1), edge(2) - edge(0), edge(3) - edge(1));
            pass.draw(0..3, 0..1);
        }
        // On WebGL2 the last scissor outlives the pass, and would also cut the copy to the screen.
        pass.set_scissor_rect(0, 0, target.width(), target.height());
        drop(pass);
        queue.submit([encoder.finish()]);
    }
}
