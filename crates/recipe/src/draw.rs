//! One example: settling its random draws, reading its inputs and computing it.

use std::borrow::Cow;

use indexmap::IndexMap;
use patchlens_compute::{Buffers, DType, Fresh, Isa, Kernel, Node, Tensor, ValueId};
use patchlens_dataset::{Dataset, Role};
use web_time::Instant;

use crate::collate::Collation;
use crate::plan::{Access, Planner};
use crate::recipe::MAX_EXAMPLES_PER_SAMPLE;
use crate::{Address, Device, Error, Observation, Plan, Purpose, Reader, Recipe, Result, Timings};

/// An example whose draws are final, so that any device can compute it.
pub struct Draw {
    pub id: String,
    pub plan: Plan,
}

#[derive(Debug)]
pub struct Example<T = Tensor> {
    pub id: String,
    pub tensors: IndexMap<String, T>,
    pub texts: IndexMap<String, String>,
    /// What looks wrong with it, though it is what the recipe asks for.
    pub warnings: Vec<patchlens_hint::Message>,
    #[deprecated(note = "use `warnings`")]
    pub flaws: Vec<String>,
    pub timings: Timings,
    /// For each of the tensors.
    pub(crate) collations: Vec<Collation>,
}

impl Recipe {
    /// Checks that every step fits a sample. It reads values only for a step whose draw or shape depends on them.
    pub fn check(&self, dataset: &dyn Dataset, sample: usize, reader: &dyn Reader) -> Result<Plan> {
        let entry = dataset.entry(sample)?;
        let access = Access { id: &entry.id, reader, buffers: &Fresh };
        let mut planner = Planner::new(self, dataset, sample, &entry, Address::default(), access);
        planner.lower(&self.steps)?;
        planner.finish(Purpose::Training)
    }

    /// The number of examples that every sample gives, unless that depends on its size.
    pub fn examples_per_sample(&self) -> Option<u64> {
        self.last_grid().is_none().then(|| self.draws_per_sample())
    }

    pub(crate) fn last_grid(&self) -> Option<usize> {
        self.steps.iter().rposition(|step| step.runs() && step.word("position") == "grid")
    }

    pub fn examples_of(&self, dataset: &dyn Dataset, sample: usize, reader: &dyn Reader) -> Result<u64> {
        let Some(last) = self.last_grid() else { return Ok(self.draws_per_sample()) };
        let entry = dataset.entry(sample)?;
        let access = Access { id: &entry.id, reader, buffers: &Fresh };
        let mut planner = Planner::new(self, dataset, sample, &entry, Address::default(), access);
        planner.lower(&self.steps[..=last])?;
        match planner.grid_places.saturating_mul(self.draws_per_sample()) {
            count @ ..=MAX_EXAMPLES_PER_SAMPLE => Ok(count),
            _ => Err(planner.error(
                &self.steps[last],
                "shape",
                format!("a sample may give {MAX_EXAMPLES_PER_SAMPLE} examples at most"),
            )),
        }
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
        let entry = dataset.entry(sample)?;
        let access = Access { id: &entry.id, reader, buffers };
        for attempt in 0.. {
            let mut planner = Planner::new(self, dataset, sample, &entry, address, access);
            planner.attempt = attempt;
            planner.lower(&self.steps)?;
            let mut plan = planner.finish(purpose)?;
            clock += plan.loaded.timings.total();
            timings.lap("plan", &mut clock);
            let is_empty = plan.is_empty(access)?;
            timings.merge(std::mem::take(&mut plan.loaded.timings));
            if !is_empty {
                plan.loaded.timings = timings;
                return Ok(Draw { id: entry.id.clone(), plan });
            }
            plan.loaded.take(&plan.inputs, &[]).into_iter().flatten().for_each(|input| input.recycle(buffers));
            clock = Instant::now();
        }
        unreachable!("the last try is never redrawn")
    }

    /// Calls `look` with a planner at the start of the draw that stands, or of the first if a step fails.
    fn watch<T>(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
        reader: &dyn Reader,
        look: impl FnOnce(Planner) -> Result<T>,
    ) -> Result<T> {
        let attempt = match self.draw(dataset, sample, address, Purpose::Training, reader, &Fresh) {
            Err(Error::Pending) => return Err(Error::Pending),
            draw => draw.map_or(0, |draw| draw.plan.attempt),
        };
        let entry = dataset.entry(sample)?;
        let mut planner =
            Planner::new(self, dataset, sample, &entry, address, Access { id: &entry.id, reader, buffers: &Fresh });
        planner.attempt = attempt;
        look(planner)
    }

    /// A preview of what a step takes or leaves.
    // RENAME: inspect
    pub fn inspect_new(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
        reader: &dyn Reader,
        point: crate::InspectionPoint,
        tile: u64,
    ) -> Result<Draw> {
        let point = match point {
            crate::InspectionPoint::Before(number) => (number, false),
            crate::InspectionPoint::After(number) => (number, true),
        };
        self.inspect(dataset, sample, address, reader, point, tile)
    }

    pub(crate) fn token_rule(&self) -> Option<crate::collate::tokens::TokenRule> {
        self.steps
            .iter()
            .rfind(|step| step.runs() && step.declaration.op == "tokens")
            .map(crate::steps::collation::rule)
    }

    #[deprecated(note = "use `inspect_new`")]
    pub fn inspect(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
        reader: &dyn Reader,
        (number, is_after): (usize, bool),
        tile: u64,
    ) -> Result<Draw> {
        self.watch(dataset, sample, address, reader, |planner| {
            Ok(Draw { id: planner.entry.id.clone(), plan: planner.inspect(number, is_after, tile)? })
        })
    }

    pub fn observe(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
        reader: &dyn Reader,
    ) -> Result<Observation> {
        self.watch(dataset, sample, address, reader, |planner| planner.observe())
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
        let inputs = draw.take_inputs(&draw.plan.inputs_of_outputs(), &(), buffers)?;
        self.compute(draw, inputs, device, buffers)
    }

    /// The rest of [`Self::example`], for a caller that has taken the inputs of the outputs itself.
    pub fn compute(
        &self,
        draw: Draw,
        inputs: Vec<Option<Tensor>>,
        device: Option<&dyn Device>,
        buffers: &dyn Buffers,
    ) -> Result<Example> {
        let wanted: Vec<ValueId> = draw.plan.outputs.iter().map(|output| output.value).collect();
        let Draw { id, mut plan } = draw;
        let (mut clock, mut timings) = (Instant::now(), std::mem::take(&mut plan.loaded.timings));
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
        let Plan { outputs, texts, mut flaws, .. } = plan;
        let images = outputs.iter().zip(&values).filter(|(output, _)| output.role == Role::Image);
        flaws.extend(images.filter_map(|(output, image)| flaw(&output.name, image)).map(Into::into));
        let shaped = outputs
            .into_iter()
            .zip(values)
            .map(|(output, value)| ((output.name, value.reshaped(&output.shape)), output.collation));
        let (tensors, collations) = shaped.unzip();
        Ok(Example {
            id,
            tensors,
            texts,
            flaws: flaws.iter().map(ToString::to_string).collect(),
            warnings: flaws,
            timings,
            collations,
        })
    }

    /// What a node does, as `map: 5 clip + 6 normalise`.
    fn stage(&self, plan: &Plan, node: ValueId) -> String {
        let kernel = match plan.graph.nodes[node] {
            Node::Apply(Kernel::Gather(_) | Kernel::Take(_), _) => "gather",
            Node::Apply(Kernel::Reduce(_), _) => "reduce",
            Node::Apply(Kernel::Window(_), _) => "window",
            Node::Apply(Kernel::Convert(_), _) => "convert",
            Node::Join { .. } => "join",
            Node::Apply(Kernel::Map(_), _) | Node::Input(_) => "map",
        };
        let mut numbers = plan.node_steps[node].clone();
        numbers.dedup();
        let steps = numbers.iter().filter_map(|number| self.steps.iter().find(|step| step.number == *number));
        format!(
            "{kernel}: {}",
            steps.map(|step| format!("{} {}", step.number, step.declaration.op)).collect::<Vec<_>>().join(" + ")
        )
    }
}

impl Plan {
    pub fn inputs_of_outputs(&self) -> Vec<usize> {
        self.graph.inputs_used(&Vec::from_iter(self.outputs.iter().map(|output| output.value)))
    }

    /// Whether the example must be drawn again.
    fn is_empty(&mut self, access: Access) -> Result<bool> {
        let Some(mask) = self.redraw_if_empty else { return Ok(false) };
        if let Node::Input(input) = self.graph.nodes[mask] {
            self.loaded.load(&self.inputs, &[input], access)?;
            return Ok(!self.loaded.get(&self.inputs, input).is_some_and(Tensor::any));
        }
        let values = self.loaded.evaluate(&self.graph, &self.inputs, mask, access)?;
        let any = values.any();
        values.recycle(access.buffers);
        Ok(!any)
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
        self.plan.loaded.load(&self.plan.inputs, wanted, Access { id: &self.id, reader, buffers })?;
        Ok(self.plan.loaded.take(&self.plan.inputs, wanted))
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
