//! An example as numbers, and computing one from its plan, on the CPU or on another device.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};
use patchlens_compute::{Buffers, DType, Groups, Isa, Kernel, Node, Tensor, ValueId};
use patchlens_dataset::{Dataset, Role};
use patchlens_hint::Message;
use web_time::Instant;

use crate::collate::Collation;
use crate::{Address, Device, Draw, Error, Input, Output, Plan, Purpose, Recipe, Result, Step, Timings};

/// What a recipe makes of a sample in one draw. [`Batch::collate`](crate::Batch::collate) puts several together.
#[derive(Debug)]
pub struct Example<T = Tensor> {
    /// The id of its sample.
    pub id: String,
    /// The outputs that are arrays, by their names.
    pub tensors: IndexMap<String, T>,
    /// The outputs that are columns of text, by their names.
    pub texts: IndexMap<String, String>,
    /// What looks wrong about the example, though it is what the recipe asks for.
    pub warnings: Vec<Message>,
    pub timings: Timings,
    /// The rule for each of the tensors, in their order.
    pub(crate) collations: Vec<Collation>,
}

impl Recipe {
    /// Draws, reads and computes an example on the calling thread. Its kernels run on `device` if there is one.
    pub fn example(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
        device: Option<&dyn Device>,
        buffers: &dyn Buffers,
    ) -> Result<Example> {
        let mut draw = self.draw(dataset, sample, address, Purpose::Training, &(), buffers)?;
        let inputs = draw.take_inputs(&draw.plan.inputs_of_outputs(), &(), buffers)?;
        let notes = alignment_notes(dataset, sample, &draw.plan).map_err(|cause| Error::of_sample(&draw.id, cause))?;
        let mut example = self.compute(draw, inputs, device, buffers)?;
        example.warnings.extend(notes.into_iter().map(Message::from));
        Ok(example)
    }

    /// The last part of [`Self::example`], for a caller that has drawn the example and taken its inputs itself.
    pub fn compute(
        &self,
        draw: Draw,
        inputs: Vec<Option<Tensor>>,
        device: Option<&dyn Device>,
        buffers: &dyn Buffers,
    ) -> Result<Example> {
        let Draw { id, mut plan } = draw;
        let mut wanted = plan.output_nodes();
        wanted.extend(plan.clip_checks.iter().map(|check| check.picked));
        let mut timings = std::mem::take(&mut plan.loaded.timings);
        let mut values = if let Some(device) = device {
            let evaluate = || device.evaluate(&plan.graph, inputs, &wanted);
            timings.time("every step, on the GPU", evaluate).map_err(Error::Device)?
        } else {
            let mut clock = Instant::now();
            let inputs = inputs.into_iter().map(|input| input.map(Cow::Owned)).collect();
            let time_node = |node: ValueId| {
                // The few microseconds of a clip's check count towards the next stage.
                if !plan.clip_checks.iter().any(|check| check.has_node(node)) {
                    timings.lap(self.stage_name(&plan, node), &mut clock);
                }
            };
            plan.graph.evaluate(Isa::best(), inputs, &wanted, buffers, time_node).values
        };

        let Plan { outputs, texts, mut warnings, clip_checks, .. } = plan;
        for (check, picked) in clip_checks.iter().zip(values.split_off(outputs.len())) {
            warnings.extend(check.clip.warning(picked.values()));
            picked.recycle(buffers);
        }
        let mut tensors = IndexMap::with_capacity(outputs.len());
        let mut collations = Vec::with_capacity(outputs.len());
        for (output, value) in outputs.into_iter().zip(values) {
            if output.role == Role::Image
                && let Some(warning) = blank_image_warning(&output, &value)
            {
                warnings.push(warning.into());
            }
            tensors.insert(output.name, value.reshaped(&output.shape));
            collations.push(output.collation);
        }
        Ok(Example { id, tensors, texts, warnings, timings, collations })
    }

    /// The name of a node's stage in the timings: its kernel and its steps, as in `map: 5 clip + 6 normalise`.
    fn stage_name(&self, plan: &Plan, node: ValueId) -> String {
        let kernel = match plan.graph.nodes[node] {
            Node::Apply(Kernel::Gather(_) | Kernel::WarpedGather(_) | Kernel::Take(_), _) => "gather",
            Node::Apply(Kernel::Reduce(_), _) => "reduce",
            Node::Apply(Kernel::Window(_), _) => "window",
            Node::Apply(Kernel::Convert(_), _) => "convert",
            Node::Apply(Kernel::Recolour(_), _) => "recolour",
            Node::Join { .. } => "join",
            Node::Apply(Kernel::Map(_), _) | Node::MapPair { .. } | Node::Input(_) => "map",
        };
        let mut numbers = plan.node_steps[node].clone();
        numbers.dedup();
        let steps = numbers.iter().filter_map(|&number| self.steps.iter().find(|step| step.number == number));
        let names: Vec<String> = steps.map(Step::name_in_timings).collect();
        format!("{kernel}: {}", names.join(" + "))
    }
}

/// Says which of the fields that a plan reads were moved onto another grid, or converted to another unit.
fn alignment_notes(dataset: &dyn Dataset, sample: usize, plan: &Plan) -> patchlens_dataset::Result<IndexSet<String>> {
    let mut notes = IndexSet::new();
    for input in &plan.inputs {
        if let Input::Read(read) = input
            && (read.field.geometry.spacing.is_some() || read.field.geometry.affine.is_some())
        {
            notes.extend(dataset.alignment(sample, &read.name)?.note(&read.name));
        }
    }
    Ok(notes)
}

/// Warns of a float32 image that is all zeros, or all NaN in some channel, which nobody would mean to train on. This is
/// cheap, as each test stops at the first value that is fine.
fn blank_image_warning(output: &Output, image: &Tensor) -> Option<String> {
    let name = &output.name;
    if image.is_empty() || image.dtype() != DType::Float32 {
        None
    } else if image.values::<f32>().iter().all(|value| value.is_nan()) {
        Some(format!(
            "`{name}` is all NaN, as one NaN or infinity in a patch makes it when it is normalised or its contrast is changed"
        ))
    } else if let Some(channel) = first_channel_of_nan(output, image.values()) {
        Some(format!("channel {channel} of `{name}` is all NaN, as one NaN or infinity makes it when it is normalised"))
    } else if !image.any() {
        Some(format!("`{name}` is all zeros, as a constant patch is once normalised; check that no clip flattens it"))
    } else {
        None
    }
}

/// The first of an output's channels whose `values` are all NaN. There must be some values.
fn first_channel_of_nan(output: &Output, values: &[f32]) -> Option<usize> {
    let Groups { count, stride } = Groups::along(&output.shape, output.axes.find('c')?);
    let is_all_nan =
        |&channel: &usize| values.chunks(stride).skip(channel).step_by(count).flatten().all(|value| value.is_nan());
    (0..count).find(is_all_nan)
}
