//! The planner, which lowers the steps of one example to reads and a graph of kernels.
//!
//! Steps only describe: each field is a [`Value`] that gathers pending geometry and arithmetic. Nothing is emitted
//! until something needs the numbers, which is how crops reach the reads and steps share kernels.

mod emit;
mod inputs;
mod names;
mod place;
mod preview;
mod value;
mod watch;

use std::cell::Cell;
use std::ops::Range;

use emit::Emitter;
use indexmap::{IndexMap, IndexSet};
pub(crate) use inputs::{Access, Guard, Loaded};
pub use inputs::{FieldRead, Input, Reader};
use patchlens_compute::{DType, Graph, Slot, ValueId};
use patchlens_dataset::{Dataset, Entry, Role};
pub(crate) use place::{NOWHERE, Pass};
pub use preview::Preview;
use rand_chacha::ChaCha8Rng;
pub(crate) use value::{Value, check_size};

pub use watch::{ClippedShare, InspectionPoint, Observation, Tile};

use crate::collate::Collation;
use crate::{Address, Error, Kind, Recipe, Result, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Training,
    /// The same example, with pictures of it in [`Plan::preview`]. They show this tile, or if every draw is alike this
    /// output, and there are none past the last.
    Preview(u64),
}

pub struct Plan {
    pub graph: Graph,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    /// The columns of text that the example has.
    pub texts: IndexMap<String, String>,
    pub preview: Option<Preview>,
    pub patch: Option<Patch>,
    pub tiles: Vec<Tile>,
    /// How many draws before it were empty.
    pub(crate) attempt: u32,
    /// For each step that ran, by its number, the shape and dtype that it left.
    pub results: IndexMap<usize, String>,
    /// By step number, the slot whose mean the step measured, and the slot whose std it did.
    #[deprecated(note = "use `measurements_new`")]
    pub measurements: Vec<(usize, [Option<Slot>; 2])>,
    // RENAME: measurements
    pub measurements_new: Vec<Measurement>,
    /// What looks wrong, though it is what the recipe asks for.
    pub flaws: Vec<patchlens_hint::Message>,
    /// For each node, the numbers of the steps that it does.
    pub(crate) node_steps: Vec<Vec<usize>>,
    /// The example is drawn again if this is all zeros.
    pub(crate) redraw_if_empty: Option<ValueId>,
    pub(crate) loaded: Loaded,
}

pub struct Output {
    pub name: String,
    pub value: ValueId,
    pub shape: Vec<usize>,
    pub dtype: DType,
    pub role: Role,
    /// A letter for each axis.
    pub axes: String,
    pub(crate) collation: Collation,
}

impl Output {
    fn new(name: String, node: ValueId, value: &Value, collation: Collation) -> Self {
        Self {
            name,
            value: node,
            shape: value.shape(),
            dtype: value.dtype(),
            role: value.meaning.role,
            axes: value.letters(),
            collation,
        }
    }
}

/// Where the first `sample_patch` cut, along the spatial axes that `axes` names.
#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    pub step: usize,
    pub axes: String,
    pub origin: Vec<i64>,
    pub shape: Vec<usize>,
    /// The lengths of what it was cut from.
    pub within: Vec<usize>,
}

impl Patch {
    /// The key of the setting that fixes the patch's origin.
    pub fn origin_setting_key(&self) -> String {
        format!("{}.origin", self.step)
    }
}

/// The statistics that one step measured, as slots among the results of the plan's graph.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    pub step: usize,
    pub mean: Option<Slot>,
    pub std: Option<Slot>,
}

/// Why a value could not be changed.
pub(crate) enum Fault {
    /// The rest of a sentence that starts with the value's name.
    Misfit(String),
    Other(Error),
}

pub(crate) type Lowered<T> = Result<T, Fault>;

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self::Misfit(cause)
    }
}

impl From<&str> for Fault {
    fn from(cause: &str) -> Self {
        Self::Misfit(cause.into())
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// The state of one example's planning, which each step's `lower` changes.
pub(crate) struct Planner<'a> {
    recipe: &'a Recipe,
    pub(crate) dataset: &'a dyn Dataset,
    sample: usize,
    pub(crate) entry: &'a Entry,
    address: Address,
    pub(crate) attempt: u32,
    values: IndexMap<String, Value>,
    pub(crate) emitter: Emitter<'a>,
    /// What `measure` steps have named.
    pub(crate) named_slots: IndexMap<String, Slot>,
    pub(crate) measurements: Vec<(usize, [Option<Slot>; 2])>,
    pub(crate) patch: Option<Patch>,
    pub(crate) tiles: Vec<Tile>,
    /// The number of places in the grids of patches so far.
    pub(crate) grid_places: u64,
    /// The field whose emptiness, after every step, calls for another draw.
    pub(crate) redraw_field: Option<String>,
    /// The values that are not stacked. Each is an output, whether the recipe lists it or not.
    pub(crate) collations: IndexMap<String, Collation>,
    pub(crate) flaws: Vec<patchlens_hint::Message>,
    results: IndexMap<usize, String>,
    /// Whether anything has been left to chance.
    pub(crate) has_drawn: Cell<bool>,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(
        recipe: &'a Recipe,
        dataset: &'a dyn Dataset,
        sample: usize,
        entry: &'a Entry,
        address: Address,
        access: Access<'a>,
    ) -> Self {
        let (values, named_slots, measurements, collations, flaws, results) = Default::default();
        Self {
            recipe,
            dataset,
            sample,
            entry,
            address,
            attempt: 0,
            values,
            emitter: Emitter::new(access),
            named_slots,
            measurements,
            patch: None,
            tiles: Vec::new(),
            grid_places: 1,
            redraw_field: None,
            collations,
            flaws,
            results,
            has_drawn: Cell::new(false),
        }
    }

    /// Reads only metadata, unless a step's draw or shape depends on values. So it is also the check of shapes.
    pub(crate) fn lower(&mut self, steps: &[Step]) -> Result<()> {
        steps.iter().filter(|step| step.runs()).try_for_each(|step| {
            self.emitter.step = step.number;
            (step.declaration.lower)(self, step)
        })
    }

    /// An error about this sample, pointing at an argument of `step`.
    pub(crate) fn error(&self, step: &Step, argument: &str, cause: impl std::fmt::Display) -> Error {
        self.misfit(step.span_of(argument), cause)
    }

    /// An error that any sample would meet.
    pub(crate) fn mistake(&self, step: &Step, argument: &str, cause: impl Into<patchlens_hint::Message>) -> Error {
        self.recipe.document.error(step.span_of(argument), cause).into()
    }

    fn misfit(&self, span: Range<usize>, cause: impl std::fmt::Display) -> Error {
        let id = self.entry.id.clone();
        Error::Misfit { mistake: self.recipe.document.error(span, format!("{id}: {cause}")), id }
    }

    pub(crate) fn generator(&self, step: &Step) -> ChaCha8Rng {
        self.has_drawn.set(true);
        // The patches of one grid share what is drawn before it, so that they still cover the sample.
        let is_shared = self.recipe.last_grid().is_some_and(|grid| step.number < self.recipe.steps[grid].number);
        let example =
            if is_shared { self.address.example % self.recipe.draws_per_sample() } else { self.address.example };
        Address { example, ..self.address }.generator(
            &self.entry.id,
            step.declaration.op,
            step.occurrence,
            self.attempt,
        )
    }

    /// Which of a grid's `places` along one axis this example has. Each call counts more slowly than the last.
    pub(crate) fn grid_place(&mut self, places: u64) -> u64 {
        let place = self.address.example / self.recipe.draws_per_sample() / self.grid_places % places;
        self.grid_places = self.grid_places.saturating_mul(places);
        place
    }

    pub(crate) fn finish(mut self, purpose: Purpose) -> Result<Plan> {
        let (recipe, schema, span) = (self.recipe, self.dataset.schema(), &self.recipe.outputs_span);
        let mut names: IndexSet<String> = recipe.outputs.iter().cloned().collect();
        if recipe.outputs.is_empty() && self.values.is_empty() {
            schema.fields.keys().try_for_each(|name| self.find(name, span.clone()).map(drop))?;
        }
        names.extend(self.values.keys().filter(|_| recipe.outputs.is_empty()).chain(self.collations.keys()).cloned());
        let is_free =
            |column: &&String| self.collations.values().all(|collation| collation.extra_output() != Some(column));
        names.extend(schema.columns.iter().filter(|_| recipe.has_columns).filter(is_free).cloned());

        let redraw_if_empty = match self.redraw_field.take().and_then(|name| self.values.get_full_mut(&name)) {
            Some((_, name, value)) => {
                let name = name.clone();
                Some(self.emitter.foreground(value).map_err(|fault| self.blame_at(span.clone(), &name, fault))?)
            }
            None => None,
        };
        let (mut outputs, mut values, mut texts) = (Vec::new(), Vec::new(), IndexMap::new());
        for name in names {
            let is_value = self.find(&name, span.clone())?.is_some();
            if let Some(column) = schema.column(&name).filter(|_| !is_value) {
                texts.insert(name, self.entry.columns[column].clone());
            } else if let Some(mut value) = self.open(&name, span.clone())?.cloned() {
                let mut emit = |emitter: &mut Emitter| {
                    emitter.place(&mut value)?;
                    values.push(value.clone());
                    emitter.reveal_invalid(&mut value)?;
                    emitter.compute(&mut value)
                };
                let node = emit(&mut self.emitter).map_err(|fault| self.blame_at(span.clone(), &name, fault))?;
                let collation = self.collations.swap_remove(&name).unwrap_or_default();
                outputs.push(Output::new(name, node, &value, collation));
            }
        }
        let mut taken: IndexSet<&String> = outputs.iter().map(|output| &output.name).chain(texts.keys()).collect();
        if let Some(name) =
            outputs.iter().filter_map(|output| output.collation.extra_output()).find(|name| !taken.insert(name))
        {
            let rule =
                recipe.steps.iter().rfind(|step| step.names(|kind| kind == Kind::Name).any(|other| other == name));
            let span = rule.map_or(span, |rule| &rule.span).clone();
            return Err(recipe
                .document
                .error(span, format!("`{name}` is taken by another output; choose another name"))
                .into());
        }
        self.flaws.extend(misalignment(&outputs, &values).map(Into::into));
        let mut preview = None;
        if let Purpose::Preview(number) = purpose {
            let varies = self.has_drawn.get() || self.patch.is_some();
            let place = if varies || number < self.tiles.len() as u64 {
                0
            } else if self.tiles.is_empty() {
                number
            } else {
                u64::MAX
            };
            if let Some((output, labels)) = preview::choose(&values, place) {
                let planned = preview::plan(&mut self.emitter, &values[output], labels, number);
                preview = planned.map_err(|fault| self.blame_at(span.clone(), "the preview", fault))?;
                preview.iter_mut().for_each(|preview| preview.output = (!varies).then_some(output));
            }
        }
        Ok(Plan { texts, redraw_if_empty, ..self.into_plan(outputs, preview) })
    }

    fn into_plan(self, outputs: Vec<Output>, preview: Option<Preview>) -> Plan {
        let Self {
            emitter: Emitter { graph, inputs, node_steps, loaded, .. },
            patch,
            tiles,
            attempt,
            results,
            measurements,
            flaws,
            ..
        } = self;
        let (texts, redraw_if_empty) = Default::default();
        Plan {
            graph,
            inputs,
            outputs,
            texts,
            preview,
            patch,
            tiles,
            attempt,
            results,
            measurements_new: measurements.iter().map(|&(step, [mean, std])| Measurement { step, mean, std }).collect(),
            measurements,
            flaws,
            node_steps,
            redraw_if_empty,
            loaded,
        }
    }
}

/// Names labels or depth that have been cut, flipped or turned as no image has.
fn misalignment(outputs: &[Output], values: &[Value]) -> Option<String> {
    let named =
        || outputs.iter().map(|output| &output.name).zip(values).filter(|(_, value)| !value.spatial_axes().is_empty());
    let images = || named().filter(|(_, value)| value.meaning.role == Role::Image);
    let is_astray =
        |value: &Value| !value.meaning.role.is_interpolated() && images().all(|(_, image)| image.moves != value.moves);
    let ((image, moved), (name, value)) = (images().next()?, named().find(|(_, value)| is_astray(value))?);
    let step =
        moved.moves.iter().chain(&value.moves).find(|step| moved.moves.contains(step) != value.moves.contains(step))?;
    Some(format!(
        "step {step} moves only one of `{image}` and `{name}`, so they no longer line up; list both, or leave out `fields`"
    ))
}
