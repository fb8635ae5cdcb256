//! Evaluating a graph of kernels with compute shaders: the GPU's counterpart of [`Graph::evaluate`]. This module walks
//! the graph and frees values that are no longer needed, and `kernels` records the work of each node.

use patchlens_compute::{DType, Graph, Kernel, Moments, Node, Tensor, ValueId};

use crate::context::{Error, Gpu, WORD_BYTES};
use crate::kernels::{KernelContext, MOMENTS_BYTES, Pipelines, Recorder, decode_moments, submit_recolour};
use crate::tensor::GpuTensor;

/// The size of an element of the widest dtypes, such as float64.
const MAX_ELEMENT_BYTES: u64 = 8;

/// The size limits of one dispatch of a shader. Larger work is split.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The size of the largest buffer that may be bound.
    pub binding_bytes: u64,
    /// The most workgroups along one axis of a dispatch.
    pub workgroups: u32,
}

/// Runs graphs of kernels on one device. Making an evaluator compiles the shaders, so it is worth keeping.
pub struct Evaluator {
    pub(crate) context: KernelContext,
}

/// Results that are still on the GPU, and perhaps still being computed.
pub struct GpuEvaluation {
    /// The values that were asked for, in the order in which they were asked for.
    pub values: Vec<GpuTensor>,
    /// The results of the graph's reductions.
    slots: wgpu::Buffer,
    slot_count: usize,
}

impl Evaluator {
    /// Makes an evaluator that splits work only where the device's own limits demand it.
    pub fn new(gpu: &Gpu) -> Self {
        let limits = gpu.device.limits();
        let binding_bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        Self::with_limits(gpu, Limits { binding_bytes, workgroups: limits.max_compute_workgroups_per_dimension })
    }

    /// Makes an evaluator with the given limits. Tests use tiny ones, so that small arrays are split too.
    pub fn with_limits(gpu: &Gpu, limits: Limits) -> Self {
        // Arrays are split into pages of `page_len` elements. A page of the widest dtype must fit one binding, and even
        // a page of single bytes must be a whole number of 32-bit words.
        let most_elements = limits.binding_bytes / MAX_ELEMENT_BYTES;
        let page_len = most_elements - most_elements % WORD_BYTES as u64;
        let context = KernelContext {
            gpu: gpu.clone(),
            pipelines: Pipelines::new(&gpu.device),
            page_len: page_len as usize,
            max_workgroups: limits.workgroups,
        };
        Self { context }
    }

    /// Copies an array to the GPU, to be an input of [`Self::submit`].
    pub fn upload(&self, dtype: DType, bytes: &[u8]) -> GpuTensor {
        GpuTensor::upload(&self.context.gpu, dtype, bytes, self.context.page_len)
    }

    /// Submits the work for `wanted`, without waiting for it. The inputs are not changed.
    ///
    /// Panics if an input that `wanted` depends on is absent.
    pub fn submit(&self, graph: &Graph, inputs: &[Option<GpuTensor>], wanted: &[ValueId]) -> GpuEvaluation {
        let slots = self.context.gpu.storage_buffer(graph.slot_count.max(1) * MOMENTS_BYTES);
        let mut live = LiveValues { values: vec![None; graph.nodes.len()], uses_left: graph.uses(wanted) };
        for (id, node) in graph.nodes.iter().enumerate() {
            if live.uses_left[id] == 0 {
                continue;
            }
            live.values[id] = match node {
                Node::Input(input) => inputs[*input].clone(),
                Node::Join { parts, outer } => {
                    let parts: Vec<GpuTensor> = parts.iter().map(|&part| live.claim(part)).collect();
                    Some(self.submit_join(&parts, *outer, &slots))
                }
                Node::MapPair { program, first, second, op } => {
                    let first = live.claim(*first);
                    let second = live.claim(*second);
                    let mut recorder = Recorder::new(&self.context, &slots);
                    let combined = recorder.map_pair(&first, &second, program, *op);
                    recorder.submit();
                    Some(combined)
                }
                Node::Apply(kernel, input) => self.submit_kernel(kernel, &live.claim(*input), &slots),
            };
        }
        let values = wanted.iter().map(|&id| live.values[id].clone().expect("a wanted value is kept")).collect();
        GpuEvaluation { values, slots, slot_count: graph.slot_count }
    }

    fn submit_join(&self, parts: &[GpuTensor], outer: usize, slots: &wgpu::Buffer) -> GpuTensor {
        let mut recorder = Recorder::new(&self.context, slots);
        let joined = recorder.join(parts, outer);
        recorder.submit();
        joined
    }

    /// Submits one kernel by itself, so that its input can be freed at once if nothing else needs it. A reduction
    /// fills `slots` and has no value.
    fn submit_kernel(&self, kernel: &Kernel, input: &GpuTensor, slots: &wgpu::Buffer) -> Option<GpuTensor> {
        let mut recorder = Recorder::new(&self.context, slots);
        let value = match kernel {
            Kernel::Gather(gather) => Some(recorder.gather(input, gather)),
            Kernel::WarpedGather(gather) => Some(recorder.warped_gather(input, gather)),
            Kernel::Take(take) => Some(recorder.take(input, take)),
            Kernel::Convert(dtype) => Some(recorder.convert(input, *dtype)),
            Kernel::Map(program) => Some(recorder.map(input, program)),
            Kernel::Window(window) => Some(recorder.window(input, window)),
            Kernel::Recolour(kernel) => return Some(submit_recolour(&self.context, input, kernel)),
            Kernel::Reduce(probes) => {
                for probe in probes {
                    recorder.reduce(input, probe);
                }
                None
            }
        };
        recorder.submit();
        value
    }

    /// Uploads the inputs, computes `wanted` and downloads the results, which are flat. A wanted value that is itself
    /// an input never visits the GPU, and comes back as it was given.
    pub async fn evaluate(
        &self,
        graph: &Graph,
        inputs: Vec<Option<Tensor>>,
        wanted: &[ValueId],
    ) -> Result<Vec<Tensor>, Error> {
        let is_computed = |id: &ValueId| !matches!(graph.nodes[*id], Node::Input(_));
        let computed: Vec<ValueId> = wanted.iter().copied().filter(is_computed).collect();
        let mut uploaded = vec![None; inputs.len()];
        for input in graph.inputs_used(&computed) {
            uploaded[input] = inputs[input].as_ref().map(|tensor| self.upload(tensor.dtype(), tensor.bytes()));
        }
        let mut results = self.submit(graph, &uploaded, &computed).values.into_iter();
        drop(uploaded);

        let mut values = Vec::new();
        for &id in wanted {
            if let Node::Input(input) = graph.nodes[id] {
                values.push(inputs[input].clone().expect("a wanted input is present"));
            } else {
                let result = results.next().expect("one result for each computed value");
                values.push(result.download(&self.context.gpu).await?);
            }
        }
        Ok(values)
    }
}

impl GpuEvaluation {
    /// Downloads the results of the graph's reductions. There is one entry, or slot, for each measurement. A slot that
    /// nothing needed has a count of zero.
    pub async fn slots(&self, gpu: &Gpu) -> Result<Vec<Moments>, Error> {
        let mut bytes = vec![0; self.slot_count * MOMENTS_BYTES];
        gpu.read_back(&self.slots, &mut bytes).await?;
        Ok(bytes.as_chunks().0.iter().map(decode_moments).collect())
    }
}

/// The values that later nodes, or the caller, still need. Both lists are indexed by [`ValueId`].
struct LiveValues {
    values: Vec<Option<GpuTensor>>,
    uses_left: Vec<usize>,
}

impl LiveValues {
    /// Gives a value to one of its users. The last user gets ownership, and frees its memory by dropping it.
    fn claim(&mut self, id: ValueId) -> GpuTensor {
        self.uses_left[id] -= 1;
        let value = if self.uses_left[id] == 0 { self.values[id].take() } else { self.values[id].clone() };
        value.expect("a node follows its input")
    }
}
