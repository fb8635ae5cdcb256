//! The canvas and its GPU device, on either tier.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use patchlens_gpu::{Evaluator, Gpu, Look, Panel, Picture, SliceRenderer, Solid, SolidRenderer};
use patchlens_view::colours::{colour_map, label_colours};
use patchlens_view::link::Tier;
use wasm_bindgen::prelude::*;
use web_sys::HtmlCanvasElement;

/// The shape of a small copy of a volume, and two bytes for each voxel.
pub(crate) type Voxels = Arc<([usize; 3], Vec<u8>)>;

pub(crate) struct Screen {
    pub(crate) gpu: Gpu,
    /// Only WebGPU has one.
    pub(crate) evaluator: Option<Evaluator>,
    /// Nothing may then be made on it, and what was made is of no use.
    pub(crate) is_lost: Cell<bool>,
    surface: wgpu::Surface<'static>,
    painter: RefCell<Painter>,
}

struct Painter {
    renderer: SliceRenderer,
    configuration: wgpu::SurfaceConfiguration,
    /// The colour map, and the hidden labels.
    colours: Option<(usize, Vec<u32>)>,
    marcher: Option<SolidRenderer>,
    solid: Option<(Voxels, Solid)>,
    marched: Option<(Look, Rc<Picture>)>,
}

impl Screen {
    /// WebGPU if it works and `tier` allows it, and otherwise WebGL2.
    pub(crate) async fn open(canvas: HtmlCanvasElement, tier: Option<Tier>) -> Result<Self, String> {
        let instance = |backends| {
            wgpu::Instance::new(wgpu::InstanceDescriptor {
                backends,
                ..wgpu::InstanceDescriptor::new_without_display_handle()
            })
        };
        let surface_of =
            |instance: &wgpu::Instance| instance.create_surface(wgpu::SurfaceTarget::Canvas(canvas.clone()));
        // A canvas keeps the first kind of context that it is asked for, so the device is tried before it is.
        if tier != Some(Tier::Cpu) && wgpu::util::is_browser_webgpu_supported().await {
            let instance = instance(wgpu::Backends::BROWSER_WEBGPU);
            if let Ok(gpu) = Gpu::new(&instance, None).await {
                return Self::new(gpu, surface_of(&instance).map_err(|error| error.to_string())?);
            }
        }
        if tier == Some(Tier::Gpu) {
            return Err("This browser has no WebGPU here, which needs https or localhost. Remove device=gpu from the URL to use WebGL2.".into());
        }
        let instance = instance(wgpu::Backends::GL);
        let surface = surface_of(&instance)
            .map_err(|_| "This browser has neither WebGPU nor WebGL2. Turn on its hardware acceleration.")?;
        Self::new(Gpu::new(&instance, Some(&surface)).await.map_err(|error| error.to_string())?, surface)
    }

    fn new(gpu: Gpu, surface: wgpu::Surface<'static>) -> Result<Self, String> {
        let mut configuration =
            surface.get_default_config(&gpu.adapter, 0, 0).ok_or("The canvas does not suit this GPU.")?;
        // WebGL2's default is sRGB and WebGPU's is not, which would give the two tiers different greys.
        configuration.format = configuration.format.remove_srgb_suffix();
        let painter = Painter {
            renderer: SliceRenderer::new(&gpu, configuration.format),
            configuration,
            colours: None,
            marcher: None,
            solid: None,
            marched: None,
        };
        Ok(Self {
            evaluator: gpu.can_compute().then(|| Evaluator::new(&gpu)),
            gpu,
            is_lost: false.into(),
            surface,
            painter: painter.into(),
        })
    }

    /// A driver's reset or a laptop's sleep takes the device away.
    pub(crate) fn on_loss(&self, canvas: &HtmlCanvasElement, lost: impl Fn() + Copy + Send + 'static) {
        self.gpu.device.set_device_lost_callback(move |_, _| lost());
        let listener = Closure::<dyn Fn()>::new(lost).into_js_value();
        canvas.add_event_listener_with_callback("webglcontextlost", listener.unchecked_ref()).ok();
    }

    pub(crate) fn tier_name(&self) -> &'static str {
        if self.evaluator.is_some() { "WebGPU" } else { "WebGL2 + CPU" }
    }

    /// Canvas pixels for each CSS pixel, on a canvas of `size` CSS pixels.
    pub(crate) fn pixel_ratio(&self, size: [f64; 2]) -> f64 {
        let most = f64::from(self.gpu.device.limits().max_texture_dimension_2d) / size[0].max(size[1]);
        leptos::prelude::window().device_pixel_ratio().min(most)
    }

    pub(crate) fn set_colours(&self, map: usize, hidden: &[u32]) {
        let painter = &mut *self.painter.borrow_mut();
        if painter.colours.replace((map, hidden.into())) != painter.colours {
            painter.renderer.set_colours(&colour_map(map), &label_colours(hidden));
            painter.marched = None;
        }
    }

    /// The most pixels along a side that a volume is marched for. A software adapter would hold up the planes.
    pub(crate) fn most_rays(&self) -> f64 {
        if self.gpu.adapter.get_info().device_type == wgpu::DeviceType::Cpu { 256.0 } else { 1024.0 }
    }

    /// It is marched again only when something has changed.
    pub(crate) fn solid(&self, voxels: &Voxels, look: Look) -> Rc<Picture> {
        let Painter { renderer, marcher, solid, marched, .. } = &mut *self.painter.borrow_mut();
        solid.take_if(|(own, _)| !Arc::ptr_eq(own, voxels));
        marched.take_if(|(own, _)| *own != look || solid.is_none());
        let (_, solid) = solid.get_or_insert_with(|| (voxels.clone(), Solid::upload(&self.gpu, voxels.0, &voxels.1)));
        let marcher = marcher.get_or_insert_with(|| SolidRenderer::new(&self.gpu));
        marched.get_or_insert_with(|| (look, marcher.draw(&self.gpu, renderer, solid, &look).into())).1.clone()
    }

    /// `background` shows between and around the panels.
    pub(crate) fn draw(&self, size: [u32; 2], background: [u8; 3], panels: &[Panel]) -> Result<(), String> {
        let Painter { renderer, configuration, .. } = &mut *self.painter.borrow_mut();
        if [configuration.width, configuration.height] != size {
            [configuration.width, configuration.height] = size;
            self.surface.configure(&self.gpu.device, configuration);
        }
        if let wgpu::CurrentSurfaceTexture::Success(frame) | wgpu::CurrentSurfaceTexture::Suboptimal(frame) =
            self.surface.get_current_texture()
        {
            renderer.draw(&frame.texture, background.map(|part| f64::from(part) / 255.0), panels);
            self.gpu.queue.present(frame);
        }
        self.gpu.check().map_err(|error| format!("{error}. Reload the page: the view is kept in its URL."))
    }
}
