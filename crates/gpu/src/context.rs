//! Opening a GPU device, making and reading its buffers, and finding out whether it has failed. The kernels and the
//! renderers all work through the [`Gpu`] that is defined here.

use std::fmt::Display;
use std::sync::{Arc, OnceLock};

/// The size of a word, the `u32` in which shaders see every buffer. Buffers are sized and copied in whole words.
pub(crate) const WORD_BYTES: usize = 4;

/// Why the GPU cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no GPU adapter was found ({0})")]
    NoAdapter(String),
    #[error("the GPU failed: {0}")]
    Failed(String),
}

/// An open GPU device. Clones share the device.
#[derive(Clone)]
pub struct Gpu {
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// wgpu reports errors through a callback, not from the calls that cause them. Only the first error is stored, as
    /// the rest follow from it.
    first_failure: Arc<OnceLock<String>>,
}

impl Gpu {
    /// Opens a device for computing alone. The environment variable `WGPU_BACKEND` chooses among back ends.
    pub async fn headless() -> Result<Self, Error> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        Self::new(&instance, None).await
    }

    /// Opens a device on the fastest adapter of `instance` that can draw to `surface`, if one is given.
    pub async fn new(instance: &wgpu::Instance, surface: Option<&wgpu::Surface<'_>>) -> Result<Self, Error> {
        let options = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            compatible_surface: surface,
            ..Default::default()
        };
        let adapter = instance.request_adapter(&options).await.map_err(|cause| Error::NoAdapter(cause.to_string()))?;
        let descriptor = wgpu::DeviceDescriptor { required_limits: required_limits(&adapter), ..Default::default() };
        let (device, queue) =
            adapter.request_device(&descriptor).await.map_err(|cause| Error::Failed(cause.to_string()))?;
        let first_failure = watch_for_failure(&device);
        Ok(Self { adapter, device, queue, first_failure })
    }

    /// Whether the device has compute shaders, which WebGL2 lacks.
    pub fn can_compute(&self) -> bool {
        can_compute(&self.adapter)
    }

    /// Whether the adapter is only a program on the CPU.
    pub fn is_software(&self) -> bool {
        self.adapter.get_info().device_type == wgpu::DeviceType::Cpu
    }

    /// The adapter's name, with a remark if it is a software one.
    pub fn name(&self) -> String {
        let name = self.adapter.get_info().name;
        if self.is_software() { format!("{name}, a software adapter") } else { name }
    }

    /// Fails if anything has gone wrong on the device so far.
    pub fn check(&self) -> Result<(), Error> {
        match self.first_failure.get() {
            Some(cause) => Err(Error::Failed(cause.clone())),
            None => Ok(()),
        }
    }

    /// Calls `callback` at each error that the device reports from now on. [`Self::check`] then gives the first one.
    pub fn on_error(&self, callback: impl Fn() + Send + Sync + 'static) {
        record_errors(&self.device, self.first_failure.clone(), callback);
    }

    /// Gives what `make` has made on the device, or else the error that it caused. Such an error is no failure of the
    /// device, which can still be used for other work.
    pub async fn attempt<T>(&self, make: impl FnOnce() -> T) -> Result<T, Error> {
        let filters = [wgpu::ErrorFilter::Validation, wgpu::ErrorFilter::Internal, wgpu::ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let made = make();
        // Every scope is closed before any is awaited, so that none catches the errors of other work.
        let outcomes: Vec<_> = scopes.into_iter().rev().map(|scope| scope.pop()).collect();
        for outcome in outcomes {
            if let Some(error) = outcome.await {
                return Err(Error::Failed(error.to_string()));
            }
        }
        Ok(made)
    }

    /// Makes a buffer of zeros that compute shaders can read and write.
    pub(crate) fn storage_buffer(&self, size_bytes: usize) -> wgpu::Buffer {
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
        self.buffer(size_bytes, usage)
    }

    /// Makes a buffer of zeros. Its size is rounded up to whole words, and is at least one word.
    pub(crate) fn buffer(&self, size_bytes: usize, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let word_bytes = WORD_BYTES as u64;
        let size = (size_bytes as u64).next_multiple_of(word_bytes).max(word_bytes);
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    /// Makes a bind group in which each resource's binding number is its index in `resources`.
    pub(crate) fn bind_group<const N: usize>(
        &self,
        layout: &wgpu::BindGroupLayout,
        resources: [wgpu::BindingResource; N],
    ) -> wgpu::BindGroup {
        let entries: [wgpu::BindGroupEntry; N] = std::array::from_fn(|index| wgpu::BindGroupEntry {
            binding: index as u32,
            resource: resources[index].clone(),
        });
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    }

    /// Copies the start of `buffer` into `out`, once all the work that has been submitted is done.
    pub(crate) async fn read_back(&self, buffer: &wgpu::Buffer, out: &mut [u8]) -> Result<(), Error> {
        let staging = self.buffer(out.len(), wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, staging.size());
        self.queue.submit([encoder.finish()]);

        self.map_for_reading(&staging).await?;
        let mapped = staging.get_mapped_range(..).map_err(|cause| self.root_cause(&cause))?;
        out.copy_from_slice(&mapped[..out.len()]);
        drop(mapped);
        staging.destroy();
        self.check()
    }

    /// Waits until the CPU can read `buffer`.
    async fn map_for_reading(&self, buffer: &wgpu::Buffer) -> Result<(), Error> {
        let (sender, receiver) = futures::channel::oneshot::channel();
        buffer.map_async(wgpu::MapMode::Read, .., |outcome| drop(sender.send(outcome)));
        // A browser polls the device by itself.
        #[cfg(not(target_arch = "wasm32"))]
        self.device.poll(wgpu::PollType::wait_indefinitely()).map_err(|cause| self.root_cause(&cause))?;
        let outcome = receiver.await.map_err(|cause| self.root_cause(&cause))?;
        outcome.map_err(|cause| self.root_cause(&cause))
    }

    /// The error to report for `symptom`. If the device had already failed, that earlier failure is the likely cause,
    /// and is reported instead.
    fn root_cause(&self, symptom: &dyn Display) -> Error {
        match self.check() {
            Err(earlier) => earlier,
            Ok(()) => Error::Failed(symptom.to_string()),
        }
    }
}

fn can_compute(adapter: &wgpu::Adapter) -> bool {
    adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
}

/// Limits that even a modest adapter meets, except that textures may be as large as this adapter allows.
fn required_limits(adapter: &wgpu::Adapter) -> wgpu::Limits {
    let modest = if can_compute(adapter) {
        wgpu::Limits::downlevel_defaults()
    } else {
        wgpu::Limits::downlevel_webgl2_defaults()
    };
    modest.using_resolution(adapter.limits())
}

/// Returns a cell that receives the message of the device's first error, or of its loss.
fn watch_for_failure(device: &wgpu::Device) -> Arc<OnceLock<String>> {
    let first_failure = Arc::new(OnceLock::new());
    record_errors(device, first_failure.clone(), || {});
    let on_loss = first_failure.clone();
    device.set_device_lost_callback(move |_, message| drop(on_loss.set(format!("the device was lost: {message}"))));
    first_failure
}

/// Replaces the device's handler of errors with one that fills `first_failure` and then calls `callback`.
fn record_errors(
    device: &wgpu::Device,
    first_failure: Arc<OnceLock<String>>,
    callback: impl Fn() + Send + Sync + 'static,
) {
    device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
        first_failure.get_or_init(|| error.to_string());
        callback();
    }));
}
