//! What the slice and volume renderers share. Neither has any geometry: each draws one triangle that covers its whole
//! target, and does all its work in a fragment shader. `render.wgsl` has that triangle's vertex shader.

use std::ops::Range;

use crate::context::Gpu;

/// The vertices to draw, for the triangle that covers the target.
pub(crate) const TRIANGLE_VERTICES: Range<u32> = 0..3;

/// A texture whose memory is freed as soon as it is dropped. Otherwise a browser would keep the memory until it
/// collects garbage.
pub(crate) struct Texture(pub(crate) wgpu::Texture);

impl Texture {
    pub(crate) fn view(&self) -> wgpu::TextureView {
        self.0.create_view(&Default::default())
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        self.0.destroy();
    }
}

/// The WGSL source of a fragment shader, which may use what `render.wgsl` declares.
pub(crate) struct FragmentShader {
    /// What error messages call the shader.
    pub(crate) label: &'static str,
    pub(crate) source: &'static str,
}

/// Makes a pipeline that runs `shader` on every pixel of a target of `format`. `constants` are the values of the
/// shader's `override` declarations. Safari draws nothing if a stage is given a constant that it does not use (WebKit
/// bug 317110), so the fragment stage must use every one of them, and the vertex stage gets none.
pub(crate) fn full_screen_pipeline(
    gpu: &Gpu,
    shader: FragmentShader,
    format: wgpu::TextureFormat,
    constants: &[(&str, f64)],
) -> wgpu::RenderPipeline {
    let source = [shader.source, include_str!("render.wgsl")].concat();
    let module = gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: Some(shader.label),
        source: wgpu::ShaderSource::Wgsl(source.into()),
    });
    gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions { constants, ..Default::default() },
            targets: &[Some(format.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

/// Begins a render pass that first fills `target` with `background`.
pub(crate) fn begin_pass<'a>(
    encoder: &'a mut wgpu::CommandEncoder,
    target: &wgpu::TextureView,
    background: wgpu::Color,
) -> wgpu::RenderPass<'a> {
    let ops = wgpu::Operations { load: wgpu::LoadOp::Clear(background), store: wgpu::StoreOp::Store };
    let attachment = wgpu::RenderPassColorAttachment { view: target, depth_slice: None, resolve_target: None, ops };
    encoder
        .begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments: &[Some(attachment)], ..Default::default() })
}
