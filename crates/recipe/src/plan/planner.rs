//! The state of planning one example. Each step's `lower` method records the step's effect here, and gets its random
//! generator and its error messages from here.

use indexmap::{IndexMap, IndexSet};
use patchlens_compute::{Measured, unit_uniform};
use patchlens_dataset::document::Span;
use patchlens_dataset::{Dataset, Entry};
use patchlens_hint::Message;
use rand_chacha::ChaCha8Rng;

use super::emit::Emitter;
use super::inputs::ReadContext;
use super::planned::{Measurement, Output, Patch, Plan, ResultType, Tile};
use super::value::Value;
use super::value_error::ValueError;
use crate::collate::Collation;
use crate::{Address, Error, Recipe, Result, Step};

/// The sample from which an example is made.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub(crate) dataset: &'a dyn Dataset,
    /// The sample's number in the dataset.
    pub(crate) number: usize,
    /// The sample's id and columns.
    pub(crate) entry: &'a Entry,
}

/// What steps record about their work, for the user to see. The fields are those of the same names in a [`Plan`].
#[derive(Default)]
pub(crate) struct StepRecords {
    pub(crate) patch: Option<Patch>,
    pub(crate) tiles: Vec<Tile>,
    pub(crate) measurements: Vec<Measurement>,
    pub(crate) warnings: Vec<Message>,
    pub(super) step_results: IndexMap<usize, ResultType>,
}

/// Plans one attempt at one example.
pub(crate) struct Planner<'a> {
    pub(crate) recipe: &'a Recipe,
    pub(crate) sample: Sample<'a>,
    pub(super) address: Address,
    /// How many earlier attempts at this example were rejected as empty.
    pub(crate) attempt: u32,
    /// Whether any step has asked for a random generator.
    pub(super) has_drawn: bool,
    /// Whether the step that is being lowered has asked for one, and may give any of a great many results.
    pub(super) step_varies: bool,
    /// Whether the plan will never be computed, so that no fact is worth finding unless a shape depends on it.
    pub(crate) needs_only_shapes: bool,
    /// How many patch positions the grid has so far: the product of the counts passed to [`Self::next_grid_position`].
    pub(crate) grid_positions: u64,
    /// The fields that steps have opened and the results that they have named, by the recipe's names.
    pub(super) values: IndexMap<String, Value>,
    pub(crate) emitter: Emitter<'a>,
    /// The measurements that `measure` steps have named.
    pub(crate) named_measurements: IndexMap<String, Measured>,
    /// The name of a value of labels. If they are empty after the last step, the example is drawn again.
    pub(crate) redraw_if_empty: Option<String>,
    /// The rules of the values that are not simply stacked. Each of these is an output, even if `outputs` omits it.
    pub(crate) collations: IndexMap<String, Collation>,
    /// The numbers of the steps that their groups have chosen to apply.
    pub(crate) chosen_steps: IndexSet<usize>,
    /// The numbers of the steps that have moved their fields as they would in any draw.
    pub(super) fixed_moves: Vec<usize>,
    pub(crate) records: StepRecords,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(
        recipe: &'a Recipe,
        sample: Sample<'a>,
        address: Address,
        attempt: u32,
        context: ReadContext<'a>,
    ) -> Self {
        Self {
            recipe,
            sample,
            address,
            attempt,
            has_drawn: false,
            step_varies: false,
            needs_only_shapes: false,
            grid_positions: 1,
            values: IndexMap::new(),
            emitter: Emitter::new(sample, context),
            named_measurements: IndexMap::new(),
            redraw_if_empty: None,
            collations: IndexMap::new(),
            chosen_steps: IndexSet::new(),
            fixed_moves: Vec::new(),
            records: StepRecords::default(),
        }
    }

    /// Lowers those of `steps` that run, which also checks that they fit the sample. Only metadata is read, unless a
    /// step's draw or shape depends on values.
    pub(crate) fn lower(&mut self, steps: &[Step]) -> Result<()> {
        for step in steps.iter().filter(|step| step.runs()) {
            self.emitter.step = step.number;
            let mut remaining_steps = self.recipe.running_steps().filter(|other| other.number >= step.number);
            self.emitter.will_cut = !self.needs_only_shapes && remaining_steps.any(|other| other.operation.cuts());
            self.step_varies = false;
            step.operation.lower(self, step)?;
            for value in self.values.values_mut() {
                value.geometry.narrow_kept_box();
            }
        }
        Ok(())
    }

    /// The source of a step's random draws for this example. Each call starts the same sequence again.
    pub(crate) fn generator(&mut self, step: &Step) -> ChaCha8Rng {
        self.has_drawn = true;
        self.step_varies = !step.operation.has_few_outcomes();
        let mut address = self.address;
        // The patches of one grid share what is drawn before the grid, so that together they still cover the sample.
        if self.has_grid_after(step) {
            address.example %= self.recipe.draws_per_sample();
        }
        let id = self.sample.dataset.id_in_source(&self.sample.entry.id);
        address.generator(id, step.declaration.op, step.occurrence, self.attempt)
    }

    /// Draws whether a step is applied. One that is in a group must have been chosen by that group as well.
    pub(crate) fn is_applied(&self, step: &Step, probability: f64, generator: &mut ChaCha8Rng) -> bool {
        let is_drawn = unit_uniform(generator) < probability;
        is_drawn && (step.group().is_none() || self.chosen_steps.contains(&step.number))
    }

    /// Whether a later step cuts a grid of patches.
    pub(crate) fn has_grid_after(&self, step: &Step) -> bool {
        self.recipe.last_grid_step().is_some_and(|grid| step.number < self.recipe.steps[grid.index].number)
    }

    /// Which of the `count` positions along one axis of a grid this example has. The example's number is decoded like a
    /// mixed-radix number, one digit for each call, so the axis of the first call varies fastest.
    pub(crate) fn next_grid_position(&mut self, count: u64) -> u64 {
        let position = self.address.example / self.recipe.draws_per_sample() / self.grid_positions % count;
        self.grid_positions = self.grid_positions.saturating_mul(count);
        position
    }

    /// An error for a step that does not fit this sample, though it may fit others. It points at `span` in the recipe.
    pub(crate) fn misfit(&self, span: &Span, cause: impl Into<Message>) -> Error {
        let id = self.sample.entry.id.clone();
        Error::Misfit { mistake: self.recipe.document.error(span.clone(), cause.into().about(&id)), id }
    }

    /// An error in the recipe itself, which any sample would meet.
    pub(crate) fn mistake(&self, span: &Span, cause: impl Into<Message>) -> Error {
        self.recipe.document.error(span.clone(), cause).into()
    }

    /// Turns a [`ValueError`] into an error that names the sample and the value `name`, and points at `span`.
    pub(crate) fn blame(&self, span: &Span, name: &str, error: ValueError) -> Error {
        match error {
            ValueError::Misfit(cause) => self.misfit(span, format!("`{name}` {cause}")),
            ValueError::Advised(cause) => self.misfit(span, Message::from(format!("`{name}` ")).then(cause)),
            ValueError::Other(error) => error,
        }
    }

    /// A plan of all that has been emitted. It has no texts and no preview, and is never drawn again.
    pub(super) fn into_plan(self, outputs: Vec<Output>) -> Plan {
        let Self { emitter, records, attempt, .. } = self;
        Plan {
            graph: emitter.graph,
            inputs: emitter.inputs,
            outputs,
            texts: IndexMap::new(),
            preview: None,
            patch: records.patch,
            tiles: records.tiles,
            step_results: records.step_results,
            measurements: records.measurements,
            warnings: records.warnings,
            attempt,
            node_steps: emitter.node_steps,
            redraw_if_empty: None,
            clip_checks: emitter.clip_checks,
            loaded: emitter.loaded,
        }
    }
}
