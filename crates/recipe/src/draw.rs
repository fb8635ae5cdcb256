//! Planning a recipe for one sample: checking that it fits, counting its examples, and settling the random draws of
//! one.
//!
//! The result is a [`Draw`], which [`Recipe::compute`] turns into numbers.

use patchlens_compute::{Buffers, Fresh, Node, Tensor};
use patchlens_dataset::Dataset;
use web_time::Instant;

use crate::plan::{Planner, ReadContext, Sample};
use crate::recipe::{MAX_EXAMPLES_PER_SAMPLE, too_many_examples};
use crate::{Address, Error, FieldRead, InspectionPoint, Observation, Plan, Purpose, Reader, Recipe, Result, Timings};

/// The plan of an example whose random draws are final, so that any device can compute it.
pub struct Draw {
    /// The id of its sample.
    pub id: String,
    pub plan: Plan,
}

impl Draw {
    /// Reads the inputs at the indices `wanted`, and moves every loaded input out of the plan. The result is indexed
    /// like [`Plan::inputs`].
    pub fn take_inputs(
        &mut self,
        wanted: &[usize],
        reader: &dyn Reader,
        buffers: &dyn Buffers,
    ) -> Result<Vec<Option<Tensor>>> {
        let plan = &mut self.plan;
        plan.loaded.load(&plan.inputs, wanted, ReadContext { sample_id: &self.id, reader, buffers })?;
        Ok(plan.loaded.take(&plan.inputs, wanted))
    }
}

impl Recipe {
    /// Checks that every step fits a sample, and returns a plan of its first example. Values are read only for a step
    /// whose draw or shape depends on them.
    pub fn check(&self, dataset: &dyn Dataset, sample: usize, reader: &dyn Reader) -> Result<Plan> {
        self.with_planner(dataset, sample, Address::default(), 0, reader, |mut planner| {
            planner.lower(&self.steps)?;
            planner.finish(Purpose::Training)
        })
    }

    /// The number of examples that a sample gives in an epoch. If the recipe cuts a grid, this plans the steps up to
    /// it.
    pub fn examples_of(&self, dataset: &dyn Dataset, sample: usize, reader: &dyn Reader) -> Result<u64> {
        let Some(grid) = self.last_grid_step() else { return Ok(self.draws_per_sample()) };
        let count = |mut planner: Planner| {
            planner.lower(&self.steps[..=grid.index])?;
            let count = planner.grid_positions.saturating_mul(self.draws_per_sample());
            if count > MAX_EXAMPLES_PER_SAMPLE {
                return Err(planner.misfit(grid.span, too_many_examples()));
            }
            Ok(count)
        };
        // Every sample is counted before training starts, so no mean is worked out unless a shape depends on values.
        let from_shapes = self.with_planner(dataset, sample, Address::default(), 0, &NoReads, |mut planner| {
            planner.needs_only_shapes = true;
            count(planner)
        });
        from_shapes.or_else(|_| self.with_planner(dataset, sample, Address::default(), 0, reader, count))
    }

    /// Plans one example. If a step rejects empty labels, this reads just enough of each attempt to check its labels,
    /// and draws again until an attempt is accepted.
    pub fn draw(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
        purpose: Purpose,
        reader: &dyn Reader,
        buffers: &dyn Buffers,
    ) -> Result<Draw> {
        let mut clock = Instant::now();
        let mut timings = Timings::default();
        let entry = dataset.entry(sample)?;
        let sample = Sample { dataset, number: sample, entry: &entry };
        let context = ReadContext { sample_id: &entry.id, reader, buffers };
        // The loop terminates, because a step always accepts its last allowed attempt.
        let mut attempt = 0;
        loop {
            let mut planner = Planner::new(self, sample, address, attempt, context);
            planner.emitter.checks_clips = purpose == Purpose::Training;
            planner.lower(&self.steps)?;
            let mut plan = planner.finish(purpose)?;
            // Whatever was read or evaluated during planning has been timed as its own stage.
            clock += plan.loaded.timings.total();
            timings.lap("plan", &mut clock);

            let must_redraw = must_redraw(&mut plan, context)?;
            timings.merge(std::mem::take(&mut plan.loaded.timings));
            if !must_redraw {
                plan.loaded.timings = timings;
                return Ok(Draw { id: entry.id.clone(), plan });
            }
            for input in plan.loaded.take(&plan.inputs, &[]).into_iter().flatten() {
                input.recycle(buffers);
            }
            clock = Instant::now();
            attempt += 1;
        }
    }

    /// Plans a preview of one tile of a step's input or result, in the example at `address`.
    pub fn inspect(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
        reader: &dyn Reader,
        point: InspectionPoint,
        tile: u64,
    ) -> Result<Draw> {
        let attempt = self.final_attempt(dataset, sample, address, reader)?;
        self.with_planner(dataset, sample, address, attempt, reader, |planner| {
            Ok(Draw { id: planner.sample.entry.id.clone(), plan: planner.inspect(point, tile)? })
        })
    }

    /// Finds out what the example at `address` takes from its sample, and what it loses.
    pub fn observe(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
        reader: &dyn Reader,
    ) -> Result<Observation> {
        let attempt = self.final_attempt(dataset, sample, address, reader)?;
        let mut observation =
            self.with_planner(dataset, sample, address, attempt, reader, |planner| planner.observe())?;
        if observation.patch.is_some() {
            observation.classes =
                self.with_planner(dataset, sample, address, attempt, reader, |planner| planner.patch_classes())?;
        }
        Ok(observation)
    }

    /// The number of the attempt that [`Self::draw`] accepts for an example. If a step fails, this returns 0 and not
    /// the error, so that the earlier steps can still be inspected.
    fn final_attempt(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
        reader: &dyn Reader,
    ) -> Result<u32> {
        match self.draw(dataset, sample, address, Purpose::Training, reader, &Fresh) {
            Ok(draw) => Ok(draw.plan.attempt),
            Err(Error::Pending) => Err(Error::Pending),
            Err(_) => Ok(0),
        }
    }

    /// Calls `work` with a planner that has lowered no step yet, and that reads into fresh buffers.
    fn with_planner<T>(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        address: Address,
        attempt: u32,
        reader: &dyn Reader,
        work: impl FnOnce(Planner) -> Result<T>,
    ) -> Result<T> {
        let entry = dataset.entry(sample)?;
        let context = ReadContext { sample_id: &entry.id, reader, buffers: &Fresh };
        work(Planner::new(self, Sample { dataset, number: sample, entry: &entry }, address, attempt, context))
    }
}

/// A reader that stops the planner at its first read.
struct NoReads;

impl Reader for NoReads {
    fn prepare(&self, _: &[&FieldRead]) -> Result<()> {
        Err(Error::Pending)
    }
}

/// Whether a step wants the example drawn again because its labels are empty. What this reads stays in the plan.
fn must_redraw(plan: &mut Plan, context: ReadContext) -> Result<bool> {
    let Some(node) = plan.redraw_if_empty else { return Ok(false) };
    // If the labels come straight from a read, they are checked in place, without a copy.
    if let Node::Input(input) = plan.graph.nodes[node] {
        plan.loaded.load(&plan.inputs, &[input], context)?;
        return Ok(!plan.loaded.get(&plan.inputs, input).is_some_and(Tensor::any));
    }
    let foreground = plan.loaded.evaluate(&plan.graph, &plan.inputs, node, context)?;
    let is_empty = !foreground.any();
    foreground.recycle(context.buffers);
    Ok(is_empty)
}
