//! Recording dispatches of compute shaders, and submitting them together. Each kernel's module adds a method to
//! [`Recorder`] that describes its work as [`Dispatch`]es.
//!
//! A dispatch's *job* is the small buffer that holds its parameters. A *page* is one of the buffers that an array is
//! split into.

use std::ops::Range;

use patchlens_compute::DType;

use super::pipelines::{Pipelines, Shader};
use crate::context::{Gpu, WORD_BYTES};
use crate::tensor::{GpuTensor, Page};

/// The invocations in a workgroup. `common.wgsl` has the same constant.
const WORKGROUP_SIZE: usize = 64;

/// What every kernel needs: the device, the compiled shaders, and the sizes at which work is split.
pub(crate) struct KernelContext {
    pub(crate) gpu: Gpu,
    pub(crate) pipelines: Pipelines,
    /// The elements in a page. All dtypes have the same number, so that the pages of an element-wise kernel line up.
    pub(crate) page_len: usize,
    /// The most workgroups along one axis of a dispatch.
    pub(crate) max_workgroups: u32,
}

/// A buffer to bind, and the elements of its array that it holds.
pub(super) struct Binding<'a> {
    pub(super) buffer: &'a wgpu::Buffer,
    pub(super) elements: Range<usize>,
}

impl<'a> Binding<'a> {
    pub(super) fn of(page: &'a Page) -> Self {
        Self { buffer: &page.buffer, elements: page.elements.clone() }
    }
}

/// One run of a shader, from one buffer to another.
pub(super) struct Dispatch<'a> {
    pub(super) shader: Shader,
    /// How many times the shader's function is to run.
    pub(super) invocations: usize,
    pub(super) input_dtype: DType,
    pub(super) input: Binding<'a>,
    pub(super) output: Binding<'a>,
    /// The shader's own parameters, which it reads as `job.words`.
    pub(super) parameters: &'a [u32],
}

impl Dispatch<'_> {
    /// The words of the job, laid out as `Job` in `common.wgsl`.
    fn job(&self) -> Vec<u32> {
        let mut job = to_words(&[
            self.invocations,
            self.input_dtype.kind() as usize,
            self.input_dtype.size_bytes(),
            self.input.elements.start,
            self.input.elements.len(),
            self.output.elements.start,
            self.output.elements.len(),
        ]);
        job.extend_from_slice(self.parameters);
        // WGSL does not allow an empty array in a binding, so a spare word follows the parameters.
        job.push(0);
        job
    }
}

/// Collects the dispatches of a kernel, none of which runs until [`Self::submit`] is called.
pub(crate) struct Recorder<'a> {
    pub(super) context: &'a KernelContext,
    /// The results of the graph's reductions, which a reduction writes and an element-wise program reads.
    pub(super) slots: &'a wgpu::Buffer,
    encoder: wgpu::CommandEncoder,
    /// Keeps every output alive until the work is submitted, because dropping a tensor destroys its buffers.
    outputs: Vec<GpuTensor>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(context: &'a KernelContext, slots: &'a wgpu::Buffer) -> Self {
        let encoder = context.gpu.device.create_command_encoder(&Default::default());
        Self { context, slots, encoder, outputs: Vec::new() }
    }

    /// Hands the recorded work to the GPU, without waiting for it.
    pub(crate) fn submit(self) {
        self.context.gpu.queue.submit([self.encoder.finish()]);
    }

    /// Makes an array of `len` zeros for dispatches to write.
    pub(super) fn new_output(&mut self, dtype: DType, len: usize) -> GpuTensor {
        let tensor = GpuTensor::zeros(&self.context.gpu, dtype, len, self.context.page_len);
        self.outputs.push(tensor.clone());
        tensor
    }

    pub(super) fn record(&mut self, dispatch: Dispatch) {
        let bind_group = self.bind_group(&dispatch);
        let mut pass = self.encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(self.context.pipelines.get(dispatch.shader));
        pass.set_bind_group(0, &bind_group, &[]);

        // One axis may hold too few workgroups, so they are arranged in rows.
        let workgroups = dispatch.invocations.div_ceil(WORKGROUP_SIZE) as u32;
        let rows = workgroups.div_ceil(self.context.max_workgroups);
        pass.dispatch_workgroups(workgroups.div_ceil(rows), rows, 1);
    }

    /// Uploads the job of `dispatch`, and binds it together with the input, the slots and the output.
    fn bind_group(&self, dispatch: &Dispatch) -> wgpu::BindGroup {
        let gpu = &self.context.gpu;
        let job = dispatch.job();
        let job_buffer = gpu.storage_buffer(WORD_BYTES * job.len());
        gpu.queue.write_buffer(&job_buffer, 0, bytemuck::cast_slice(&job));

        // A buffer that is written cannot also be bound for reading, so when the slots are the output, the input is
        // bound in their place.
        let input = dispatch.input.buffer;
        let output = dispatch.output.buffer;
        let slots = if output == self.slots { input } else { self.slots };
        let resources = [&job_buffer, input, slots, output].map(wgpu::Buffer::as_entire_binding);
        gpu.bind_group(&self.context.pipelines.layout, resources)
    }
}

/// Turns each number into one word of a job.
pub(super) fn to_words(numbers: &[usize]) -> Vec<u32> {
    numbers.iter().map(|&number| number as u32).collect()
}

/// The number of words that hold `len` elements of `dtype`.
pub(super) fn word_count(len: usize, dtype: DType) -> usize {
    (len * dtype.size_bytes()).div_ceil(WORD_BYTES)
}
