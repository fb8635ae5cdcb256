//! An adapter and its device.

use std::sync::{Arc, OnceLock};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no GPU adapter was found ({0})")]
    NoAdapter(String),
    #[error("the GPU failed: {0}")]
    Failed(String),
}

#[derive(Clone)]
pub struct Gpu {
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// wgpu reports errors apart from the calls that cause them. The first is kept, as the rest follow from it.
    failure: Arc<OnceLock<String>>,
}

impl Gpu {
    /// A device for computing alone. `WGPU_BACKEND` chooses among back ends.
    pub async fn headless() -> Result<Self, Error> {
        Self::new(&wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env()), None).await
    }

    pub async fn new(instance: &wgpu::Instance, surface: Option<&wgpu::Surface<'_>>) -> Result<Self, Error> {
        let options = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            compatible_surface: surface,
            ..Default::default()
        };
        let adapter = instance.request_adapter(&options).await.map_err(|cause| Error::NoAdapter(cause.to_string()))?;
        let modest = if can_compute(&adapter) {
            wgpu::Limits::downlevel_defaults()
        } else {
            wgpu::Limits::downlevel_webgl2_defaults()
        };
        let descriptor =
            wgpu::DeviceDescriptor { required_limits: modest.using_resolution(adapter.limits()), ..Default::default() };
        let (device, queue) =
            adapter.request_device(&descriptor).await.map_err(|cause| Error::Failed(cause.to_string()))?;

        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| drop(on_error.set(error.to_string()))));
        device.set_device_lost_callback(move |_, message| drop(on_loss.set(format!("the device was lost: {message}"))));
        Ok(Self { adapter, device, queue, failure })
    }

    /// Whether there are compute shaders, which WebGL2 lacks.
    pub fn can_compute(&self) -> bool {
        can_compute(&self.adapter)
    }

    /// The adapter's name, saying so if it is only a program on the CPU.
    pub fn name(&self) -> String {
        let info = self.adapter.get_info();
        if info.device_type == wgpu::DeviceType::Cpu { format!("{}, a software adapter", info.name) } else { info.name }
    }

    /// Fails if anything has gone wrong on the device so far.
    pub fn check(&self) -> Result<(), Error> {
        self.failure.get().map_or(Ok(()), |cause| Err(Error::Failed(cause.clone())))
    }

    /// Copies the start of `buffer` into `out`, once the work before it is done.
    pub(crate) async fn read_back(&self, buffer: &wgpu::Buffer, out: &mut [u8]) -> Result<(), Error> {
        let failed =
            |cause: &dyn std::fmt::Display| self.check().err().unwrap_or_else(|| Error::Failed(cause.to_string()));
        let size = (out.len() as u64).next_multiple_of(4).max(4);
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging =
            self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, size);
        self.queue.submit([encoder.finish()]);

        let (sender, receiver) = futures::channel::oneshot::channel();
        staging.map_async(wgpu::MapMode::Read, .., |mapped| drop(sender.send(mapped)));
        // A browser polls by itself.
        #[cfg(not(target_arch = "wasm32"))]
        self.device.poll(wgpu::PollType::wait_indefinitely()).map_err(|cause| failed(&cause))?;
        receiver.await.map_err(|cause| failed(&cause))?.map_err(|cause| failed(&cause))?;
        out.copy_from_slice(&staging.get_mapped_range(..).map_err(|cause| failed(&cause))?[..out.len()]);
        staging.destroy();
        self.check()
    }
}

fn can_compute(adapter: &wgpu::Adapter) -> bool {
    adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
}
