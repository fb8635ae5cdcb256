//! One example: settling its random draws, reading its inputs and computing it.

use std::borrow::Cow;

use indexmap::IndexMap;
use patchlens_compute::{Buffers, DType, Element, Evaluation, Isa, Kernel, Node, Tensor, ValueId, with_element};
use patchlens_dataset::{Dataset, Role};
use patchlens_formats::Read;
use web_time::Instant;

use crate::{Address, Device, Error, FieldRead, Input, Plan, Purpose, Recipe, Result, Timings};

/// Every integer up to this is a float32.
const MAX_EXACT_ID: i64 = 1 << 24;

/// Gets the inputs of a plan. A reader that must await its bytes returns [`Error::Pending`].
pub trait Reader {
    /// Is told of reads that are all about to happen, so that it can fetch for them side by side.
    fn prepare(&self, _reads: &[&FieldRead]) -> Result<()> {
        Ok(())
    }

    fn read(&self, read: &FieldRead, buffers: &dyn Buffers) -> patchlens_formats::Result<Tensor> {
        Read::plan(read.field.array(), &read.selection)?.load(buffers)
    }
}

/// Reads on the calling thread.
impl Reader for () {}

/// An example whose draws are final, so that any device can compute it.
pub struct Draw {
    pub id: String,
    pub plan: Plan,
    /// The inputs read so far.
    inputs: Vec<Option<Tensor>>,
    timings: Timings,
}

#[derive(Debug)]
pub struct Example {
    pub id: String,
    pub tensors: IndexMap<String, Tensor>,
    /// What looks wrong with it, though it is what the recipe asks for.
    pub flaws: Vec<String>,
    pub timings: Timings,
}

impl Recipe {
    /// Checks that every step fits a sample, reading only its metadata.
    pub fn check(&self, dataset: &dyn Dataset, sample: usize) -> Result<Plan> {
        self.plan(dataset, sample, &dataset.entry(sample)?.id, Address::default(), 0, Purpose::Training)
    }

    /// Plans an example, reading just enough to know whether it must be drawn again.
    pub fn draw(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
        purpose: Purpose,
        reader: &dyn Reader,
        buffers: &dyn Buffers,
    ) -> Result<Draw> {
        let (mut clock, mut timings) = (Instant::now(), Timings::default());
        let id = dataset.entry(sample)?.id;
        for attempt in 0.. {
            let plan = self.plan(dataset, sample, &id, address, attempt, purpose)?;
            timings.lap("plan", &mut clock);
            let mut draw = Draw { id: id.clone(), inputs: plan.inputs.iter().map(|_| None).collect(), plan, timings };
            if !draw.is_empty(reader, buffers)? {
                return Ok(draw);
            }
            draw.inputs.into_iter().flatten().for_each(|input| input.recycle(buffers));
            (clock, timings) = (Instant::now(), draw.timings);
        }
        unreachable!("the last try is never redrawn")
    }

    /// Draws and computes an example on the calling thread, and on `device` if there is one.
    pub fn example(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
        device: Option<&dyn Device>,
        buffers: &dyn Buffers,
    ) -> Result<Example> {
        let mut draw = self.draw(dataset, sample, address, Purpose::Training, &(), buffers)?;
        let wanted: Vec<ValueId> = draw.plan.outputs.iter().map(|output| output.value).collect();
        let inputs = draw.take_inputs(&draw.plan.graph.inputs_used(&wanted), &(), buffers)?;
        let Draw { id, plan, mut timings, .. } = draw;
        let mut clock = Instant::now();
        let values = if let Some(device) = device {
            let values = device.evaluate(&plan.graph, inputs, &wanted).map_err(Error::Device)?;
            timings.lap("every step, on the GPU", &mut clock);
            values
        } else {
            let inputs = inputs.into_iter().map(|input| input.map(Cow::Owned)).collect();
            plan.graph
                .evaluate(Isa::best(), inputs, &wanted, buffers, |node| {
                    timings.lap(self.stage(&plan, node), &mut clock)
                })
                .values
        };
        let images = plan.outputs.iter().zip(&values).filter(|(output, _)| output.role == Role::Image);
        let flaws = images.filter_map(|(output, image)| flaw(&output.name, image)).collect();
        let tensors =
            plan.outputs.into_iter().zip(values).map(|(output, value)| (output.name, value.reshaped(&output.shape)));
        Ok(Example { id, tensors: tensors.collect(), flaws, timings })
    }

    /// What a node does, as `map: 5 clip + 6 normalise`.
    fn stage(&self, plan: &Plan, node: ValueId) -> String {
        let kernel = match plan.graph.nodes[node] {
            Node::Apply(Kernel::Gather(_), _) => "gather",
            Node::Apply(Kernel::Reduce(_), _) => "reduce",
            Node::Apply(Kernel::Window(_), _) => "window",
            _ => "map",
        };
        let mut numbers = plan.node_steps[node].clone();
        numbers.dedup();
        let steps: Vec<String> =
            numbers.iter().map(|number| format!("{number} {}", self.steps[number - 1].declaration.op)).collect();
        format!("{kernel}: {}", steps.join(" + "))
    }
}

impl Draw {
    /// Reads the inputs whose numbers are `wanted`, and hands over all that have been read.
    pub fn take_inputs(
        &mut self,
        wanted: &[usize],
        reader: &dyn Reader,
        buffers: &dyn Buffers,
    ) -> Result<Vec<Option<Tensor>>> {
        self.read(wanted, reader, buffers)?;
        Ok(self.inputs.iter_mut().map(Option::take).collect())
    }

    fn is_empty(&mut self, reader: &dyn Reader, buffers: &dyn Buffers) -> Result<bool> {
        let Some(mask) = self.plan.redraw_if_empty else { return Ok(false) };
        self.read(&self.plan.graph.inputs_used(&[mask]), reader, buffers)?;
        let mut clock = Instant::now();
        let any = if let Node::Input(input) = self.plan.graph.nodes[mask] {
            self.inputs[input].as_ref().is_some_and(Tensor::any)
        } else {
            let inputs = self.inputs.iter().map(|input| input.as_ref().map(Cow::Borrowed)).collect();
            let Evaluation { mut values, .. } = self.plan.graph.evaluate(Isa::best(), inputs, &[mask], buffers, |_| {});
            let any = values[0].any();
            values.remove(0).recycle(buffers);
            any
        };
        self.timings.lap("test for an empty mask", &mut clock);
        Ok(!any)
    }

    fn read(&mut self, wanted: &[usize], reader: &dyn Reader, buffers: &dyn Buffers) -> Result<()> {
        let mut missing = wanted.to_vec();
        missing.retain(|&input| self.inputs[input].is_none());
        let reads = missing
            .iter()
            .filter_map(|&input| if let Input::Read(read) = &self.plan.inputs[input] { Some(read) } else { None });
        reader.prepare(&reads.collect::<Vec<_>>())?;
        for input in missing {
            self.inputs[input] = Some(match &self.plan.inputs[input] {
                Input::Given(tensor) => tensor.clone(),
                Input::Read(read) => {
                    let mut clock = Instant::now();
                    let failed = |cause: String| Error::Sample { id: self.id.clone(), cause };
                    let tensor = reader.read(read, buffers).map_err(|cause| failed(cause.to_string()))?;
                    check_ids(read, &tensor).map_err(failed)?;
                    self.timings.lap(format!("read {}", read.name), &mut clock);
                    tensor
                }
            });
        }
        Ok(())
    }
}

/// Fails if the recipe would change or lose one of the label ids that were read.
fn check_ids(read: &FieldRead, ids: &Tensor) -> Result<(), String> {
    let first_outside = |range: std::ops::RangeInclusive<i64>| {
        let index =
            with_element!(ids.dtype(), T => ids.values::<T>().iter().position(|id| !range.contains(&id.to_id())));
        index.map(|index| format!("`{}` holds the id {}", read.name, ids.format(index)))
    };
    if let Some((classes, stray)) = read.classes.and_then(|classes| Some((classes, first_outside(0..=classes as i64)?)))
    {
        return Err(format!(
            "{stray}, which has no channel: the layout names {classes} classes; list them all in a dataset.toml"
        ));
    }
    let may_be_large = read.ids_become_floats && ids.dtype().size_bytes() >= 4 && !ids.dtype().is_float();
    match may_be_large.then(|| first_outside(-MAX_EXACT_ID..=MAX_EXACT_ID)).flatten() {
        Some(stray) => Err(format!("{stray}, which float32 would change; renumber the labels")),
        None => Ok(()),
    }
}

/// What is wrong with an image that nobody would mean to train on. Looking stops at the first value that is fine.
fn flaw(name: &str, image: &Tensor) -> Option<String> {
    if image.is_empty() || image.dtype() != DType::Float32 {
        None
    } else if image.values::<f32>().iter().all(|value| value.is_nan()) {
        Some(format!("`{name}` is all NaN, as one NaN in a patch makes it when it is normalised"))
    } else {
        (!image.any()).then(|| {
            format!("`{name}` is all zeros, as a constant patch is once normalised; check that no clip flattens it")
        })
    }
}
