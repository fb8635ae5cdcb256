//! Recording the dispatches of each kernel, page by page. `name.wgsl` is the shader of the method `name`.
//!
//! A kernel whose output page may depend on any input page runs once for each pair, and each run adds the part
//! that comes from its own input page.

use std::ops::Range;

use patchlens_compute::{DType, Gather, Moments, Op, Probe, Sampling, Scalar, Window};

use crate::tensor::storage;
use crate::{Evaluator, GpuTensor};

const WORKGROUP_SIZE: usize = 64;

/// The elements that one invocation of `measure` reads, and the summaries that one of `merge` does.
const REDUCE_RUN: usize = 128;

/// Some drivers cut a long loop short without a word, so a window's taps are taken this many at a time.
const TAPS_PER_PASS: usize = 4096;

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

pub(crate) struct Pipelines {
    layout: wgpu::BindGroupLayout,
    map: wgpu::ComputePipeline,
    measure: wgpu::ComputePipeline,
    merge: wgpu::ComputePipeline,
    nearest: wgpu::ComputePipeline,
    linear: wgpu::ComputePipeline,
    window: wgpu::ComputePipeline,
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
            include_str!("window.wgsl")
        );
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: Some("kernels"),
            source: wgpu::ShaderSource::Wgsl(source.into()),
        });
        let [map, measure, merge, nearest, linear, window] = ["map", "measure", "merge", "nearest", "linear", "window"]
            .map(|name| {
                device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                    label: Some(name),
                    layout: Some(&pipeline_layout),
                    module: &module,
                    entry_point: Some(&format!("run_{name}")),
                    compilation_options: Default::default(),
                    cache: None,
                })
            });
        Self { layout, map, measure, merge, nearest, linear, window }
    }
}

/// A buffer, and the elements of its array that it holds.
type Bound<'a> = (&'a wgpu::Buffer, Range<usize>);

struct Dispatch<'a> {
    pipeline: &'a wgpu::ComputePipeline,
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
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(evaluator: &'a Evaluator, slots: &'a wgpu::Buffer) -> Self {
        Self { evaluator, slots, encoder: evaluator.gpu.device.create_command_encoder(&Default::default()) }
    }

    pub(crate) fn submit(self) {
        self.evaluator.gpu.queue.submit([self.encoder.finish()]);
    }

    fn zeros(&self, dtype: DType, len: usize) -> GpuTensor {
        GpuTensor::zeros(&self.evaluator.gpu, dtype, len, self.evaluator.page_len)
    }

    fn dispatch(&mut self, Dispatch { pipeline, invocations, dtype, input, output, words }: Dispatch) {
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
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &group, &[]);
        let groups = invocations.div_ceil(WORKGROUP_SIZE) as u32;
        let rows = groups.div_ceil(*workgroups);
        pass.dispatch_workgroups(groups.div_ceil(rows), rows, 1);
    }

    pub(crate) fn map(&mut self, input: &GpuTensor, program: &[Op]) -> GpuTensor {
        let (output, words) = (self.zeros(DType::Float32, input.len), encode(program));
        for (from, to) in input.pages.iter().zip(output.pages.iter()) {
            let (pipeline, invocations) = (&self.evaluator.pipelines.map, to.elements.len());
            self.dispatch(Dispatch {
                pipeline,
                invocations,
                dtype: input.dtype,
                input: bound(from),
                output: bound(to),
                words: &words,
            });
        }
        output
    }

    /// Each page is summarised in runs, and the summaries are merged as a tree, into the slot.
    pub(crate) fn reduce(&mut self, input: &GpuTensor, probe: &Probe) {
        let (Evaluator { gpu, pipelines, .. }, dtype) = (self.evaluator, input.dtype);
        for page in input.pages.iter() {
            let mut count = page.elements.len().div_ceil(REDUCE_RUN);
            let mut summaries = storage(gpu, count * MOMENTS_BYTES);
            let (pipeline, words) = (&pipelines.measure, &encode(&probe.program));
            self.dispatch(Dispatch {
                pipeline,
                invocations: count,
                dtype,
                input: bound(page),
                output: (&summaries, 0..count),
                words,
            });
            loop {
                let fewer = count.div_ceil(REDUCE_RUN);
                let (merged, first) = if fewer == 1 {
                    (self.slots.clone(), probe.slot)
                } else {
                    (storage(gpu, fewer * MOMENTS_BYTES), 0)
                };
                let (input, output) = ((&summaries, 0..count), (&merged, first..first + fewer));
                self.dispatch(Dispatch {
                    pipeline: &pipelines.merge,
                    invocations: fewer,
                    dtype,
                    input,
                    output,
                    words: &[],
                });
                if fewer == 1 {
                    break;
                }
                (summaries, count) = (merged, fewer);
            }
        }
    }

    pub(crate) fn gather(&mut self, input: &GpuTensor, gather: &Gather) -> GpuTensor {
        let output = self.zeros(gather.output_dtype(input.dtype), gather.output_shape.iter().product());
        let mut words: Vec<u32> = [gather.output_shape.len(), gather.coordinates.len()]
            .iter()
            .chain(&gather.output_shape)
            .map(|&n| n as u32)
            .collect();
        for (axis, stride) in gather.coordinates.iter().zip(gather.input_strides()) {
            words.extend([axis.len as u32, stride as u32, axis.fractional.into(), axis.origin as u32]);
            words.extend(axis.steps.iter().map(|&step| step as u32));
        }
        let pipelines = &self.evaluator.pipelines;
        let pipeline = if gather.sampling == Sampling::Linear { &pipelines.linear } else { &pipelines.nearest };
        for to in output.pages.iter() {
            let invocations = (to.elements.len() * output.dtype.size_bytes()).div_ceil(4);
            for from in input.pages.iter() {
                self.dispatch(Dispatch {
                    pipeline,
                    invocations,
                    dtype: input.dtype,
                    input: bound(from),
                    output: bound(to),
                    words: &words,
                });
            }
        }
        output
    }

    pub(crate) fn window(&mut self, input: &GpuTensor, window: &Window) -> GpuTensor {
        let output = self.zeros(DType::Float32, window.output_shape().iter().product());
        let (len, count, inner) = (window.input_shape[window.axis], window.spans.len(), window.inner());
        let taps = window.spans.iter().map(|[first, end]| end - first).max().unwrap_or(0);
        for to in output.pages.iter() {
            let reach = to.elements.start / (count * inner) * len * inner
                ..to.elements.end.div_ceil(count * inner) * len * inner;
            let pages =
                input.pages.iter().filter(|page| page.elements.start < reach.end && reach.start < page.elements.end);
            let passes: Vec<_> =
                (0..taps).step_by(TAPS_PER_PASS).flat_map(|tap| pages.clone().map(move |page| (tap, page))).collect();
            for (n, &(tap, from)) in passes.iter().enumerate() {
                let header = [
                    window.op as usize,
                    len,
                    count,
                    inner,
                    tap,
                    tap + TAPS_PER_PASS,
                    (n == 0).into(),
                    (n + 1 == passes.len()).into(),
                ];
                let words: Vec<u32> =
                    header.iter().chain(window.spans.as_flattened()).map(|&word| word as u32).collect();
                let (pipeline, invocations) = (&self.evaluator.pipelines.window, to.elements.len());
                self.dispatch(Dispatch {
                    pipeline,
                    invocations,
                    dtype: input.dtype,
                    input: bound(from),
                    output: bound(to),
                    words: &words,
                });
            }
        }
        output
    }
}

fn bound(page: &crate::tensor::Page) -> Bound<'_> {
    (&page.buffer, page.elements.clone())
}

/// A program as `map.wgsl` reads it: its length, and then five words for each op.
fn encode(program: &[Op]) -> Vec<u32> {
    let scalar = |scalar: Scalar| match scalar {
        Scalar::Constant(value) => [0, value.to_bits()],
        Scalar::Measured(slot) => [1, slot as u32],
    };
    let op = |op: &Op| match *op {
        Op::Clip { min, max } => [0, min.to_bits(), max.to_bits(), 0, 0],
        Op::NonZero => [1, 0, 0, 0, 0],
        Op::Standardise { mean, std } => {
            let ([a, b], [c, d]) = (scalar(mean), scalar(std));
            [2, a, b, c, d]
        }
        Op::Rescale(slot) => [3, slot as u32, 0, 0, 0],
        Op::IsChannel(channels) => [4, channels as u32, 0, 0, 0],
    };
    std::iter::once(program.len() as u32).chain(program.iter().flat_map(op)).collect()
}
