//! The canvas under the panes, and the GPU device that draws on it. There are two tiers: WebGPU, which can also
//! compute recipes, and WebGL2, which only draws.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use patchlens_gpu::{Evaluator, Gpu, GpuPicture, Panel, SliceRenderer, VolumeRenderer, VolumeTexture, VolumeView};
use patchlens_view::colours::{colour_map, label_colours};
use patchlens_view::legend::without_hidden;
use patchlens_view::link::Tier;
use wasm_bindgen::prelude::*;
use web_sys::HtmlCanvasElement;

/// The most pixels along a side that the 3-D pane is rendered with.
const MAX_VOLUME_SIDE: f64 = 1024.0;

/// The same limit for a software adapter, where more would hold up the planes.
const MAX_SOFTWARE_VOLUME_SIDE: f64 = 256.0;

const NO_WEBGPU: &str =
    "This browser has no WebGPU here, which needs https or localhost. Remove device=gpu from the URL to use WebGL2.";
const NO_GPU: &str = "This browser has neither WebGPU nor WebGL2. Turn on its hardware acceleration.";
const LEAVE_WEBGPU: &str = "Remove device=gpu from the URL to use WebGL2.";
const RELOAD: &str = "Reload the page: the view is kept in its URL.";

/// A small copy of a volume, for the 3-D pane.
#[derive(PartialEq, Eq)]
pub(crate) struct SmallVolume {
    pub(crate) shape: [usize; 3],
    /// Two bytes for each voxel.
    pub(crate) bytes: Vec<u8>,
    /// The label id of each voxel, unless nothing is labelled.
    pub(crate) ids: Vec<u32>,
}

/// An open GPU device, with the canvas that it draws on.
pub(crate) struct Screen {
    pub(crate) gpu: Gpu,
    /// Computes recipes. Without one, the workers do.
    pub(crate) evaluator: Option<Evaluator>,
    /// Whether there is no evaluator because its shaders could not be compiled.
    has_evaluator_failed: bool,
    /// Whether the device has been lost. Nothing may then be made on it, and what was made is of no use.
    pub(crate) is_lost: Cell<bool>,
    surface: wgpu::Surface<'static>,
    painter: RefCell<Painter>,
}

/// The renderers, and what they keep from one frame to the next.
struct Painter {
    slice_renderer: SliceRenderer,
    configuration: wgpu::SurfaceConfiguration,
    /// The index of the colour map that the slice renderer has been given.
    colour_map: Option<usize>,
    /// The ids of the labels that are not drawn, in ascending order.
    hidden_ids: Vec<u32>,
    /// Made when a volume is first shown.
    volume_renderer: Option<VolumeRenderer>,
    uploaded_volume: Option<UploadedVolume>,
    rendered_volume: Option<RenderedVolume>,
}

struct UploadedVolume {
    voxels: Arc<SmallVolume>,
    texture: VolumeTexture,
}

struct RenderedVolume {
    look: VolumeView,
    picture: Rc<GpuPicture>,
}

fn new_instance(backends: wgpu::Backends) -> wgpu::Instance {
    wgpu::Instance::new(wgpu::InstanceDescriptor { backends, ..wgpu::InstanceDescriptor::new_without_display_handle() })
}

impl Screen {
    /// Opens WebGPU if that works and `tier` allows it, and otherwise WebGL2.
    pub(crate) async fn open(canvas: HtmlCanvasElement, tier: Option<Tier>) -> Result<Self, String> {
        let target = || wgpu::SurfaceTarget::Canvas(canvas.clone());
        if tier != Some(Tier::Cpu) && wgpu::util::is_browser_webgpu_supported().await {
            let instance = new_instance(wgpu::Backends::BROWSER_WEBGPU);
            // A canvas keeps the first kind of context that it is asked for, so the device is opened first.
            if let Ok(gpu) = Gpu::new(&instance, None).await
                && let Ok(surface) = instance.create_surface(target())
            {
                let mut screen = Self::new(gpu, surface)?;
                // A software adapter takes seconds over a recipe that the workers compute in milliseconds.
                if tier == Some(Tier::Gpu) || !screen.gpu.is_software() {
                    screen.add_evaluator().await;
                }
                return Ok(screen);
            }
        }
        if tier == Some(Tier::Gpu) {
            return Err(NO_WEBGPU.into());
        }
        let instance = new_instance(wgpu::Backends::GL);
        let surface = instance.create_surface(target()).map_err(|_| NO_GPU)?;
        let gpu = Gpu::new(&instance, Some(&surface)).await.map_err(|error| error.to_string())?;
        Self::new(gpu, surface)
    }

    fn new(gpu: Gpu, surface: wgpu::Surface<'static>) -> Result<Self, String> {
        let mut configuration =
            surface.get_default_config(&gpu.adapter, 0, 0).ok_or("The canvas does not suit this GPU.")?;
        // WebGL2's default is sRGB and WebGPU's is not, which would give the two tiers different greys.
        configuration.format = configuration.format.remove_srgb_suffix();
        let painter = Painter {
            slice_renderer: SliceRenderer::new(&gpu, configuration.format),
            configuration,
            colour_map: None,
            hidden_ids: Vec::new(),
            volume_renderer: None,
            uploaded_volume: None,
            rendered_volume: None,
        };
        Ok(Self {
            gpu,
            evaluator: None,
            has_evaluator_failed: false,
            is_lost: Cell::new(false),
            surface,
            painter: RefCell::new(painter),
        })
    }

    /// Compiles the compute shaders. If that fails, the device still draws.
    async fn add_evaluator(&mut self) {
        match self.gpu.attempt(|| Evaluator::new(&self.gpu)).await {
            Ok(evaluator) => self.evaluator = Some(evaluator),
            Err(error) => {
                leptos::logging::warn!("The workers compute recipes, because {error}");
                self.has_evaluator_failed = true;
            }
        }
    }

    /// Calls `callback` when the device is taken away, as it is by a driver's reset or a laptop's sleep.
    pub(crate) fn on_loss(&self, canvas: &HtmlCanvasElement, callback: impl Fn() + Copy + Send + 'static) {
        self.gpu.device.set_device_lost_callback(move |_, _| callback());
        let listener = Closure::<dyn Fn()>::new(callback).into_js_value();
        canvas.add_event_listener_with_callback("webglcontextlost", listener.unchecked_ref()).ok();
    }

    pub(crate) fn is_webgpu(&self) -> bool {
        self.gpu.adapter.get_info().backend == wgpu::Backend::BrowserWebGpu
    }

    /// What draws and what computes.
    pub(crate) fn tier_name(&self) -> &'static str {
        if !self.is_webgpu() {
            "WebGL2 + CPU"
        } else if self.evaluator.is_some() {
            "WebGPU"
        } else if self.has_evaluator_failed {
            "WebGPU + CPU, as compute shaders failed"
        } else {
            "WebGPU + CPU"
        }
    }

    /// How many of the canvas's pixels make one CSS pixel, if the canvas measures `size` CSS pixels.
    pub(crate) fn pixel_ratio(&self, size: [f64; 2]) -> f64 {
        let max_side = f64::from(self.gpu.device.limits().max_texture_dimension_2d);
        leptos::prelude::window().device_pixel_ratio().min(max_side / size[0].max(size[1]))
    }

    /// Sets the colour map, by its index, and the ids of the labels that are not drawn.
    pub(crate) fn set_colours(&self, map: usize, hidden_labels: &[u32]) {
        let painter = &mut *self.painter.borrow_mut();
        if painter.colour_map != Some(map) {
            painter.colour_map = Some(map);
            painter.slice_renderer.set_colours(&colour_map(map), &label_colours());
            painter.rendered_volume = None;
        }
        let mut hidden_ids = hidden_labels.to_vec();
        hidden_ids.sort_unstable();
        if painter.hidden_ids != hidden_ids {
            painter.slice_renderer.set_hidden_ids(&hidden_ids);
            painter.hidden_ids = hidden_ids;
            painter.uploaded_volume = None;
        }
    }

    /// The most pixels along a side that a volume should be rendered with on this device.
    pub(crate) fn max_volume_side(&self) -> f64 {
        if self.gpu.is_software() { MAX_SOFTWARE_VOLUME_SIDE } else { MAX_VOLUME_SIDE }
    }

    /// The picture for the 3-D pane. Its rays are marched again only if the voxels, the look or the colours changed.
    pub(crate) fn render_volume(&self, voxels: &Arc<SmallVolume>, look: VolumeView) -> Rc<GpuPicture> {
        let painter = &mut *self.painter.borrow_mut();
        if painter.uploaded_volume.as_ref().is_none_or(|uploaded| !Arc::ptr_eq(&uploaded.voxels, voxels)) {
            painter.uploaded_volume = None;
            painter.rendered_volume = None;
        }
        if let Some(rendered) = &painter.rendered_volume
            && rendered.look == look
        {
            return rendered.picture.clone();
        }
        // The old picture's memory is freed before the new one is made.
        painter.rendered_volume = None;

        let uploaded = painter.uploaded_volume.get_or_insert_with(|| {
            let bytes = without_hidden(&voxels.bytes, &voxels.ids, &painter.hidden_ids);
            UploadedVolume { voxels: voxels.clone(), texture: VolumeTexture::upload(&self.gpu, voxels.shape, &bytes) }
        });
        let renderer = painter.volume_renderer.get_or_insert_with(|| VolumeRenderer::new(&self.gpu));
        let picture = Rc::new(renderer.draw(&self.gpu, &painter.slice_renderer, &uploaded.texture, &look));
        painter.rendered_volume = Some(RenderedVolume { look, picture: picture.clone() });
        picture
    }

    /// Draws one frame of `size` canvas pixels. The `background` colour shows between and around the panels.
    pub(crate) fn draw(&self, size: [u32; 2], background: [u8; 3], panels: &[Panel]) -> Result<(), String> {
        let Painter { slice_renderer, configuration, .. } = &mut *self.painter.borrow_mut();
        if [configuration.width, configuration.height] != size {
            [configuration.width, configuration.height] = size;
            self.surface.configure(&self.gpu.device, configuration);
        }
        if let wgpu::CurrentSurfaceTexture::Success(frame) | wgpu::CurrentSurfaceTexture::Suboptimal(frame) =
            self.surface.get_current_texture()
        {
            slice_renderer.draw(&frame.texture, background.map(|part| f64::from(part) / 255.0), panels);
            self.gpu.queue.present(frame);
        }
        // The page stays with a WebGPU that has failed only if the URL demands it.
        let advice = if self.is_webgpu() { LEAVE_WEBGPU } else { RELOAD };
        self.gpu.check().map_err(|error| format!("{error}. {advice}"))
    }
}
