//! Drawing two-dimensional slices into the panels of the viewer's canvas. Values reach the GPU raw, and the shader in
//! `slices.wgsl` applies the intensity window, the colour map and the label overlay.

use std::collections::HashMap;

use bytemuck::Zeroable;

use crate::context::Gpu;
use crate::picture::GpuPicture;
use crate::render::{FragmentShader, TRIANGLE_VERTICES, begin_pass, full_screen_pipeline};

/// The width and height of the colour table, which has a row for the colour map and a row for the label colours.
const COLOUR_TABLE_SIZE: [usize; 2] = [256, 2];

/// The width of the texture that lists the hidden ids, row after row. `slices.wgsl` has the same constant.
const HIDDEN_IDS_PER_ROW: usize = 256;

/// The most channels that a panel adds together. `slices.wgsl` has this many textures for them.
const MAX_CHANNELS: usize = 8;

/// The bounds of a layer that is absent. They lie outside the target, so no pixel is within them.
const OFF_SCREEN: [f32; 4] = [-2.0, -2.0, -1.0, -1.0];

// The bits of `PanelUniforms::flags`. `slices.wgsl` has the same constants.
const LABELS_ARE_FLOATS: u32 = 1;
const LABELS_ARE_BINARY: u32 = 2;
const TEXELS_ARE_COLOURS: u32 = 4;
const TEXELS_ARE_TRIPLES: u32 = 8;

/// A picture, and where to draw it.
#[derive(Clone, Copy)]
pub struct Layer<'a> {
    pub picture: &'a GpuPicture,
    /// The left, top, right and bottom of the whole picture, in the target's pixels.
    pub bounds: [f32; 4],
}

/// One channel of a composite. All of a panel's channels have the same size and bounds.
#[derive(Clone, Copy)]
pub struct Channel<'a> {
    pub layer: Layer<'a>,
    /// The values that add nothing, and that add all of the colour.
    pub window: [f32; 2],
    pub colour: [u8; 3],
}

/// What the texels of an image mean.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Texels {
    /// Each texel is a float32, which is shown through the window and the colour map.
    #[default]
    Values,
    /// Each texel packs ten bits each of red, green and blue. A window from 0 to 1 spans their whole range.
    Colours,
    /// Three float32 texels side by side are the red, green and blue of one pixel.
    Triples,
}

/// One rectangle of the target, and the image and labels to draw in it.
#[derive(Default)]
pub struct Panel<'a> {
    /// The left, top, right and bottom of the panel, in the target's pixels. Nothing is drawn outside them.
    pub clip: [f32; 4],
    pub image: Option<Layer<'a>>,
    /// The values at the two ends of the colour map.
    pub window: [f32; 2],
    pub texels: Texels,
    /// If there are any, up to eight of these are added together and drawn in place of the image.
    pub channels: Vec<Channel<'a>>,
    /// The label ids to draw over the image.
    pub labels: Option<Layer<'a>>,
    /// Whether the label ids are float32 rather than uint32.
    pub labels_are_floats: bool,
    /// Whether the labels are a binary mask rather than ids. A mask gets the last label colour.
    pub labels_are_binary: bool,
    /// How much a filled label hides of the image, from 0 to 1.
    pub label_opacity: f32,
    /// If this is above zero, labels are not filled: only an outline of this many pixels is drawn at the edge of each.
    pub outline: f32,
}

/// A panel's parameters for the shader, laid out as `Panel` in `slices.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct PanelUniforms {
    image_bounds: [f32; 4],
    label_bounds: [f32; 4],
    window: [f32; 2],
    label_opacity: f32,
    flags: u32,
    outline: f32,
    hidden_count: u32,
    channel_count: u32,
    /// An array in a uniform buffer starts at a multiple of 16 bytes.
    padding: u32,
    channels: [ChannelUniforms; MAX_CHANNELS],
}

/// Laid out as `Channel` in `slices.wgsl`. The last numbers of each field are unused.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct ChannelUniforms {
    colour: [f32; 4],
    window: [f32; 4],
}

/// A rectangle of whole pixels that is not empty. The GPU draws nothing outside it.
#[derive(Debug, PartialEq)]
struct Scissor {
    left: u32,
    top: u32,
    width: u32,
    height: u32,
}

impl Panel<'_> {
    /// The picture that the shader's image texture with this `number` has. Only a composite has more than one.
    fn image_layer(&self, number: usize) -> Option<Layer<'_>> {
        match self.channels.get(number) {
            Some(channel) => Some(channel.layer),
            None => self.image.filter(|_| number == 0),
        }
    }

    fn uniforms(&self, hidden_count: u32) -> PanelUniforms {
        let mut flags = match self.texels {
            Texels::Values => 0,
            Texels::Colours => TEXELS_ARE_COLOURS,
            Texels::Triples => TEXELS_ARE_TRIPLES,
        };
        if self.labels_are_floats {
            flags |= LABELS_ARE_FLOATS;
        }
        if self.labels_are_binary {
            flags |= LABELS_ARE_BINARY;
        }
        let mut channels = [ChannelUniforms::zeroed(); MAX_CHANNELS];
        for (uniforms, channel) in channels.iter_mut().zip(&self.channels) {
            uniforms.colour[..3].copy_from_slice(&channel.colour.map(|part| f32::from(part) / 255.0));
            uniforms.window[..2].copy_from_slice(&channel.window);
        }
        PanelUniforms {
            image_bounds: self.image_layer(0).map_or(OFF_SCREEN, |layer| layer.bounds),
            label_bounds: self.labels.map_or(OFF_SCREEN, |layer| layer.bounds),
            window: self.window,
            label_opacity: self.label_opacity,
            flags,
            outline: self.outline,
            hidden_count,
            channel_count: self.channels.len().min(MAX_CHANNELS) as u32,
            padding: 0,
            channels,
        }
    }

    /// The part of the panel that lies on a target of this size, if any does.
    fn scissor(&self, target_width: u32, target_height: u32) -> Option<Scissor> {
        let [left, top, right, bottom] = self.clip.map(|edge| edge.round() as u32);
        let right = right.min(target_width);
        let bottom = bottom.min(target_height);
        if left >= right || top >= bottom {
            return None;
        }
        Some(Scissor { left, top, width: right - left, height: bottom - top })
    }
}

/// The shader is compiled with and without its branches for composites, and for outlines, triples and hidden ids,
/// because a software adapter pays even for branches that it does not take. Each pipeline is made when a panel first
/// needs it.
struct PanelPipelines {
    format: wgpu::TextureFormat,
    made: HashMap<ShaderVariant, wgpu::RenderPipeline>,
}

#[derive(PartialEq, Eq, Hash)]
struct ShaderVariant {
    is_elaborate: bool,
    is_composite: bool,
}

impl PanelPipelines {
    fn for_panel(&mut self, gpu: &Gpu, uniforms: &PanelUniforms) -> &wgpu::RenderPipeline {
        let has_triples = uniforms.flags & TEXELS_ARE_TRIPLES != 0;
        let is_elaborate = uniforms.outline > 0.0 || has_triples || uniforms.hidden_count > 0;
        let is_composite = uniforms.channel_count > 0;
        self.made.entry(ShaderVariant { is_elaborate, is_composite }).or_insert_with(|| {
            let shader = FragmentShader { label: "slices.wgsl", source: include_str!("slices.wgsl") };
            let constants = [("IS_ELABORATE", f64::from(is_elaborate)), ("IS_COMPOSITE", f64::from(is_composite))];
            full_screen_pipeline(gpu, shader, self.format, &constants)
        })
    }
}

/// Draws [`Panel`]s on a texture, such as the canvas's next frame.
pub struct SliceRenderer {
    gpu: Gpu,
    pipelines: PanelPipelines,
    /// The colour map and the label colours, which the volume renderer uses too.
    pub(crate) colour_table: GpuPicture,
    /// The label ids that are not drawn, in ascending order, and how many there are.
    hidden_ids: GpuPicture,
    hidden_count: u32,
    /// One texel, which is bound instead of a layer that is absent.
    placeholder: GpuPicture,
    /// A buffer for each panel's uniforms, reused from frame to frame.
    uniform_buffers: Vec<wgpu::Buffer>,
}

impl SliceRenderer {
    /// Makes a renderer for targets of `format`, which must not be sRGB: colours are written as they are given.
    pub fn new(gpu: &Gpu, format: wgpu::TextureFormat) -> Self {
        let colour_table =
            GpuPicture::new(gpu, COLOUR_TABLE_SIZE, wgpu::TextureFormat::Rgba8Unorm, wgpu::TextureUsages::COPY_DST);
        Self {
            gpu: gpu.clone(),
            pipelines: PanelPipelines { format, made: HashMap::new() },
            colour_table,
            hidden_ids: GpuPicture::upload(gpu, [1, 1], &[0; 4]),
            hidden_count: 0,
            placeholder: GpuPicture::upload(gpu, [1, 1], &[0; 4]),
            uniform_buffers: Vec::new(),
        }
    }

    /// Sets the RGBA colours of images and of labels. Label id `n` gets colour `(n − 1) % 255`.
    pub fn set_colours(&self, colour_map: &[[u8; 4]; 256], labels: &[[u8; 4]; 256]) {
        let rows = [*colour_map, *labels];
        self.colour_table.write(&self.gpu, rows.as_flattened().as_flattened());
    }

    /// Sets the label ids that are not drawn, which must be sorted.
    pub fn set_hidden_ids(&mut self, ids: &[u32]) {
        let rows = ids.len().div_ceil(HIDDEN_IDS_PER_ROW).max(1);
        let mut texels = ids.to_vec();
        texels.resize(rows * HIDDEN_IDS_PER_ROW, 0);
        self.hidden_ids = GpuPicture::upload(&self.gpu, [HIDDEN_IDS_PER_ROW, rows], bytemuck::cast_slice(&texels));
        self.hidden_count = ids.len() as u32;
    }

    /// Fills `target` with the RGB colour `background`, and draws the panels on black.
    pub fn draw(&mut self, target: &wgpu::Texture, background: [f64; 3], panels: &[Panel]) {
        while self.uniform_buffers.len() < panels.len() {
            let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
            self.uniform_buffers.push(self.gpu.buffer(size_of::<PanelUniforms>(), usage));
        }

        let [r, g, b] = background;
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        let target_view = target.create_view(&Default::default());
        let mut pass = begin_pass(&mut encoder, &target_view, wgpu::Color { r, g, b, a: 1.0 });
        for (index, panel) in panels.iter().enumerate() {
            let Some(scissor) = panel.scissor(target.width(), target.height()) else { continue };
            self.bind_panel(&mut pass, panel, index);
            pass.set_scissor_rect(scissor.left, scissor.top, scissor.width, scissor.height);
            pass.draw(TRIANGLE_VERTICES, 0..1);
        }
        // On WebGL2 the last scissor outlives the pass, and would also clip the copy to the screen.
        pass.set_scissor_rect(0, 0, target.width(), target.height());
        drop(pass);
        self.gpu.queue.submit([encoder.finish()]);
    }

    /// Gives `pass` the pipeline, uniforms and textures of `panel`, which is number `index` of this frame.
    fn bind_panel(&mut self, pass: &mut wgpu::RenderPass, panel: &Panel, index: usize) {
        let uniforms = panel.uniforms(self.hidden_count);
        let uniform_buffer = &self.uniform_buffers[index];
        self.gpu.queue.write_buffer(uniform_buffer, 0, bytemuck::bytes_of(&uniforms));

        let placeholder = self.placeholder.texture.view();
        let view_of =
            |layer: Option<Layer>| layer.map_or_else(|| placeholder.clone(), |layer| layer.picture.texture.view());
        let [image, channel_1, channel_2, channel_3, channel_4, channel_5, channel_6, channel_7]: [_; MAX_CHANNELS] =
            std::array::from_fn(|number| view_of(panel.image_layer(number)));
        let labels = view_of(panel.labels);
        let colour_table = self.colour_table.texture.view();
        let hidden_ids = self.hidden_ids.texture.view();
        let resources = [
            uniform_buffer.as_entire_binding(),
            wgpu::BindingResource::TextureView(&image),
            wgpu::BindingResource::TextureView(&labels),
            wgpu::BindingResource::TextureView(&colour_table),
            wgpu::BindingResource::TextureView(&hidden_ids),
            wgpu::BindingResource::TextureView(&channel_1),
            wgpu::BindingResource::TextureView(&channel_2),
            wgpu::BindingResource::TextureView(&channel_3),
            wgpu::BindingResource::TextureView(&channel_4),
            wgpu::BindingResource::TextureView(&channel_5),
            wgpu::BindingResource::TextureView(&channel_6),
            wgpu::BindingResource::TextureView(&channel_7),
        ];
        let pipeline = self.pipelines.for_panel(&self.gpu, &uniforms);
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &self.gpu.bind_group(&pipeline.get_bind_group_layout(0), resources), &[]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scissor_on_100_by_50(clip: [f32; 4]) -> Option<Scissor> {
        Panel { clip, ..Panel::default() }.scissor(100, 50)
    }

    #[test]
    fn a_panel_is_cut_to_its_target() {
        let expected = Scissor { left: 0, top: 11, width: 100, height: 39 };
        assert_eq!(scissor_on_100_by_50([-5.0, 10.6, 120.0, 70.0]), Some(expected));
    }

    #[test]
    fn a_panel_beside_its_target_is_not_drawn() {
        assert_eq!(scissor_on_100_by_50([100.0, 0.0, 150.0, 50.0]), None);
        assert_eq!(scissor_on_100_by_50([0.0, -30.0, 100.0, -10.0]), None);
    }
}
