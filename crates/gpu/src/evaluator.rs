//! Evaluating a graph of kernels with compute shaders.

use patchlens_compute::{DType, Graph, Kernel, Moments, Node, Tensor, ValueId};

use crate::kernels::{self, Pipelines, Recorder};
use crate::tensor::storage;
use crate::{Error, Gpu, GpuTensor};

/// What one dispatch may take. Larger work is split.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub binding_bytes: u64,
    /// Along one axis of a dispatch.
    pub workgroups: u32,
}

pub struct Evaluator {
    pub(crate) gpu: Gpu,
    pub(crate) pipelines: Pipelines,
    /// Elements in a page, whatever the dtype, so that the pages of an element-wise kernel line up.
    pub(crate) page_len: usize,
    pub(crate) workgroups: u32,
}

/// Results that are still on the GPU, and perhaps still being computed.
pub struct GpuEvaluation {
    pub values: Vec<GpuTensor>,
    slots: wgpu::Buffer,
    slot_count: usize,
}

impl Evaluator {
    pub fn new(gpu: &Gpu) -> Self {
        let limits = gpu.device.limits();
        let binding_bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        Self::with_limits(gpu, Limits { binding_bytes, workgroups: limits.max_compute_workgroups_per_dimension })
    }

    pub fn with_limits(gpu: &Gpu, limits: Limits) -> Self {
        let page_len = (limits.binding_bytes / 8 / 4 * 4) as usize;
        Self { gpu: gpu.clone(), pipelines: Pipelines::new(&gpu.device), page_len, workgroups: limits.workgroups }
    }

    pub fn upload(&self, dtype: DType, bytes: &[u8]) -> GpuTensor {
        GpuTensor::upload(&self.gpu, dtype, bytes, self.page_len)
    }

    /// Submits the work for `wanted`, without waiting for it. The inputs are not changed.
    ///
    /// Panics if an input that `wanted` depends on is absent.
    pub fn submit(&self, graph: &Graph, inputs: &[Option<GpuTensor>], wanted: &[ValueId]) -> GpuEvaluation {
        let slots = storage(&self.gpu, graph.slot_count.max(1) * kernels::MOMENTS_BYTES);
        let mut uses = graph.uses(wanted);
        let mut values: Vec<Option<GpuTensor>> = vec![None; graph.nodes.len()];
        for (id, node) in graph.nodes.iter().enumerate() {
            values[id] = match node {
                _ if uses[id] == 0 => None,
                Node::Input(input) => inputs[*input].clone(),
                Node::Join { parts, outer } => {
                    let mut recorder = Recorder::new(self, &slots);
                    let held = parts.iter().map(|&part| values[part].as_ref().expect("a join follows its parts"));
                    let value = recorder.join(&held.collect::<Vec<_>>(), *outer);
                    recorder.submit();
                    for &part in parts {
                        uses[part] -= 1;
                        values[part].take_if(|_| uses[part] == 0);
                    }
                    Some(value)
                }
                Node::Apply(kernel, input) => {
                    uses[*input] -= 1;
                    let input = if uses[*input] == 0 { values[*input].take() } else { values[*input].clone() };
                    let input = input.expect("a node follows its input");
                    // Each kernel is submitted by itself, so that an input that is no longer needed can be freed.
                    let mut recorder = Recorder::new(self, &slots);
                    let value = match kernel {
                        Kernel::Gather(gather) => Some(recorder.gather(&input, gather)),
                        Kernel::Take(take) => Some(recorder.take(&input, take)),
                        Kernel::Convert(dtype) => Some(recorder.convert(&input, *dtype)),
                        Kernel::Map(program) => Some(recorder.map(&input, program)),
                        Kernel::Window(window) => Some(recorder.window(&input, window)),
                        Kernel::Reduce(probes) => {
                            probes.iter().for_each(|probe| recorder.reduce(&input, probe));
                            None
                        }
                    };
                    recorder.submit();
                    value
                }
            };
        }
        let values = wanted.iter().map(|&value| values[value].clone().expect("a wanted value is kept")).collect();
        GpuEvaluation { values, slots, slot_count: graph.slot_count }
    }

    /// Uploads, computes and downloads. The results are flat.
    pub async fn evaluate(
        &self,
        graph: &Graph,
        inputs: Vec<Option<Tensor>>,
        wanted: &[ValueId],
    ) -> Result<Vec<Tensor>, Error> {
        let untouched = |value: ValueId| if let Node::Input(input) = graph.nodes[value] { Some(input) } else { None };
        let computed: Vec<ValueId> = wanted.iter().copied().filter(|&value| untouched(value).is_none()).collect();
        let mut uploaded = vec![None; inputs.len()];
        for input in graph.inputs_used(&computed) {
            uploaded[input] = inputs[input].as_ref().map(|tensor| self.upload(tensor.dtype(), tensor.bytes()));
        }
        let mut results = self.submit(graph, &uploaded, &computed).values.into_iter();
        drop(uploaded);
        let mut values = Vec::new();
        for &value in wanted {
            values.push(match untouched(value) {
                Some(input) => inputs[input].clone().expect("a wanted input is present"),
                None => results.next().expect("one result for each computed value").download(&self.gpu).await?,
            });
        }
        Ok(values)
    }
}

impl GpuEvaluation {
    /// Reads the slots back. One that nothing needed has a count of zero.
    pub async fn slots(&self, gpu: &Gpu) -> Result<Vec<Moments>, Error> {
        let mut bytes = vec![0; self.slot_count * kernels::MOMENTS_BYTES];
        gpu.read_back(&self.slots, &mut bytes).await?;
        Ok(bytes.as_chunks().0.iter().map(kernels::moments).collect())
    }
}
