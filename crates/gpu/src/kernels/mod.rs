//! Recording the dispatches of each kernel, page by page. `name.wgsl` holds the shaders of `name.rs`.
//!
//! A kernel whose output page may depend on any input page runs once for each pair, and each run adds the part
//! that comes from its own input page.

mod arrange;
mod convert;
mod gather;
mod map;
mod reduce;
mod window;

use std::ops::Range;

use patchlens_compute::{DType, Moments};

use crate::tensor::storage;
use crate::{Evaluator, GpuTensor};

const WORKGROUP_SIZE: usize = 64;

/// The size of `Moments` in `common.wgsl`.
pub(crate) const MOMENTS_BYTES: usize = 20;

pub(crate) fn moments(bytes: &[u8; MOMENTS_BYTES]) -> Moments {
    let [count, rest @ ..]: [u32; 5] = bytemuck::pod_read_unaligned(bytes);
    let [mean, squares, min, max] = rest.map(f32::from_bits);
    if count == 0 {
        Moments::EMPTY
    } else {
        Moments { count: count.into(), mean: mean.into(), squares: squares.into(), min, max }
    }
}

/// The entry points, each of which is `run_` and this name.
const SHADERS: [&str; 9] = ["map", "measure", "merge", "nearest", "linear", "take", "join", "convert", "window"];

pub(crate) struct Pipelines {
    layout: wgpu::BindGroupLayout,
    pipelines: [wgpu::ComputePipeline; SHADERS.len()],
}

impl Pipelines {
    pub(crate) fn new(device: &wgpu::Device) -> Self {
        let entries = [0, 1, 2, 3].map(|binding| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only: binding < 3 },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        });
        let layout =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&layout)],
            ..Default::default()
        });
        let source = concat!(
            include_str!("common.wgsl"),
            include_str!("map.wgsl"),
            include_str!("reduce.wgsl"),
            include_str!("gather.wgsl"),
            include_str!("arrange.wgsl"),
            include_str!("convert.wgsl"),
            include_str!("window.wgsl")
        );
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: Some("kernels"),
            source: wgpu::ShaderSource::Wgsl(source.into()),
        });
        let pipelines = SHADERS.map(|name| {
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(name),
                layout: Some(&pipeline_layout),
                module: &module,
                entry_point: Some(&format!("run_{name}")),
                compilation_options: Default::default(),
                cache: None,
            })
        });
        Self { layout, pipelines }
    }
}

/// A buffer, and the elements of its array that it holds.
type Bound<'a> = (&'a wgpu::Buffer, Range<usize>);

struct Dispatch<'a> {
    shader: &'a str,
    invocations: usize,
    dtype: DType,
    input: Bound<'a>,
    output: Bound<'a>,
    /// What `job.words` means is up to the kernel.
    words: &'a [u32],
}

pub(crate) struct Recorder<'a> {
    evaluator: &'a Evaluator,
    slots: &'a wgpu::Buffer,
    encoder: wgpu::CommandEncoder,
    /// A tensor is destroyed when it is dropped, which must not be before its work is submitted.
    made: Vec<GpuTensor>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(evaluator: &'a Evaluator, slots: &'a wgpu::Buffer) -> Self {
        Self {
            evaluator,
            slots,
            encoder: evaluator.gpu.device.create_command_encoder(&Default::default()),
            made: Vec::new(),
        }
    }

    pub(crate) fn submit(self) {
        self.evaluator.gpu.queue.submit([self.encoder.finish()]);
    }

    fn zeros(&mut self, dtype: DType, len: usize) -> GpuTensor {
        let tensor = GpuTensor::zeros(&self.evaluator.gpu, dtype, len, self.evaluator.page_len);
        self.made.push(tensor.clone());
        tensor
    }

    fn dispatch(&mut self, Dispatch { shader, invocations, dtype, input, output, words }: Dispatch) {
        let Evaluator { gpu, pipelines, workgroups, .. } = self.evaluator;
        let header = [
            invocations,
            dtype.kind() as usize,
            dtype.size_bytes(),
            input.1.start,
            input.1.len(),
            output.1.start,
            output.1.len(),
        ];
        // The spare word keeps the shader's array from being empty.
        let job: Vec<u32> = header.iter().map(|&word| word as u32).chain(words.iter().copied()).chain([0]).collect();
        let job_buffer = storage(gpu, 4 * job.len());
        gpu.queue.write_buffer(&job_buffer, 0, bytemuck::cast_slice(&job));

        // A buffer that is written cannot also be bound for reading.
        let slots = if output.0 == self.slots { input.0 } else { self.slots };
        let buffers = [&job_buffer, input.0, slots, output.0];
        let entries = [0, 1, 2, 3]
            .map(|binding| wgpu::BindGroupEntry { binding, resource: buffers[binding as usize].as_entire_binding() });
        let group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipelines.layout,
            entries: &entries,
        });
        let mut pass = self.encoder.begin_compute_pass(&Default::default());
        let number = SHADERS.iter().position(|name| *name == shader).expect("every shader is listed");
        pass.set_pipeline(&pipelines.pipelines[number]);
        pass.set_bind_group(0, &group, &[]);
        let groups = invocations.div_ceil(WORKGROUP_SIZE) as u32;
        let rows = groups.div_ceil(*workgroups);
        pass.dispatch_workgroups(groups.div_ceil(rows), rows, 1);
    }
}

fn bound(page: &crate::tensor::Page) -> Bound<'_> {
    (&page.buffer, page.elements.clone())
}

/// Each number as one word of a job.
fn words(numbers: &[usize]) -> Vec<u32> {
    numbers.iter().map(|&number| number as u32).collect()
}

/// The words that hold `len` elements.
fn word_count(len: usize, dtype: DType) -> usize {
    (len * dtype.size_bytes()).div_ceil(4)
}
