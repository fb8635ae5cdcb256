//! The planner, which lowers the steps of one example to reads and a graph of kernels.
//!
//! Steps only describe: each field is a [`Value`] that gathers pending geometry and arithmetic. Nothing is emitted
//! until something needs the numbers, which is how crops reach the reads and steps share kernels.

mod emit;
mod preview;
mod value;

use std::sync::Arc;

use emit::Emitter;
use indexmap::IndexMap;
use patchlens_compute::{DType, Graph, Slot, Tensor, ValueId};
use patchlens_dataset::document::unknown;
use patchlens_dataset::{Dataset, Field, Role};
use patchlens_formats::{Selection, shape_text};
pub use preview::Preview;
use rand_chacha::ChaCha8Rng;
pub(crate) use value::Value;

use crate::recipe::StandIn;
use crate::{Address, Error, Recipe, Result, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Training,
    /// The same example, with pictures of it in [`Plan::preview`].
    Preview,
}

pub struct Plan {
    pub graph: Graph,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub preview: Option<Preview>,
    pub patch: Option<Patch>,
    /// For each step that ran, by its number, the shape and dtype that it left.
    pub results: IndexMap<usize, String>,
    /// By step number, the slot whose mean the step measured, and the slot whose std it did.
    pub measurements: Vec<(usize, [Option<Slot>; 2])>,
    /// For each node, the numbers of the steps that it does.
    pub(crate) node_steps: Vec<Vec<usize>>,
    /// The example is drawn again if this is all zeros.
    pub(crate) redraw_if_empty: Option<ValueId>,
}

pub enum Input {
    Read(FieldRead),
    /// Numbers that the planner worked out itself.
    Given(Tensor),
}

pub struct FieldRead {
    pub name: String,
    pub field: Arc<Field>,
    pub selection: Selection,
    /// Whether these are label ids that become float32, which holds them exactly only up to 2²⁴.
    pub(crate) ids_become_floats: bool,
    /// If these are label ids that become channels, how many channels there are.
    pub(crate) classes: Option<usize>,
}

pub struct Output {
    pub name: String,
    pub value: ValueId,
    pub shape: Vec<usize>,
    pub dtype: DType,
    pub role: Role,
}

/// Where the first `sample_patch` cut, along the spatial axes that `axes` names.
#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    pub step: usize,
    pub axes: String,
    pub origin: Vec<i64>,
    pub shape: Vec<usize>,
}

/// The state of one example's planning, which each step's `lower` changes.
pub(crate) struct Planner<'a> {
    recipe: &'a Recipe,
    dataset: &'a dyn Dataset,
    sample: usize,
    id: &'a str,
    address: Address,
    pub(crate) attempt: u32,
    values: IndexMap<String, Value>,
    pub(crate) emitter: Emitter,
    /// What `measure` steps have named.
    pub(crate) named_slots: IndexMap<String, Slot>,
    pub(crate) measurements: Vec<(usize, [Option<Slot>; 2])>,
    pub(crate) patch: Option<Patch>,
    /// The field whose emptiness, after every step, calls for another draw.
    pub(crate) redraw_field: Option<String>,
    results: IndexMap<usize, String>,
}

impl Recipe {
    /// Plans one attempt at an example. It reads only metadata, so it is also the check of shapes.
    pub(crate) fn plan(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        id: &str,
        address: Address,
        attempt: u32,
        purpose: Purpose,
    ) -> Result<Plan> {
        let mut planner = Planner {
            recipe: self,
            dataset,
            sample,
            id,
            address,
            attempt,
            values: IndexMap::new(),
            emitter: Emitter::default(),
            named_slots: IndexMap::new(),
            measurements: Vec::new(),
            patch: None,
            redraw_field: None,
            results: IndexMap::new(),
        };
        for step in self.steps.iter().filter(|step| step.runs()) {
            planner.emitter.step = step.number;
            (step.declaration.lower)(&mut planner, step)?;
        }
        planner.finish(purpose)
    }
}

impl Planner<'_> {
    /// An error about this sample, pointing at an argument of `step`.
    pub(crate) fn error(&self, step: &Step, argument: &str, cause: impl std::fmt::Display) -> Error {
        self.recipe.document.error(step.span_of(argument), format!("{}: {cause}", self.id)).into()
    }

    pub(crate) fn generator(&self, step: &Step) -> ChaCha8Rng {
        self.address.generator(self.id, step.declaration.op, step.occurrence, self.attempt)
    }

    /// The named value as it is now, opening its field if no step has yet. `None` is an optional one that is absent.
    fn open(&mut self, name: &str, blame: std::ops::Range<usize>) -> Result<Option<&Value>> {
        if !self.values.contains_key(name) {
            let fields = &self.dataset.schema().fields;
            let source = self.stand_in(name).map_err(|cause| self.recipe.document.error(blame.clone(), cause))?;
            match self.dataset.field(self.sample, &source)? {
                Some(field) => drop(self.values.insert(name.to_owned(), Value::of_field(&source, field))),
                None if self.recipe.optional.iter().any(|optional| optional == name) => {}
                None if fields.contains_key(&source) => {
                    return Err(self
                        .recipe
                        .document
                        .error(blame, format!("{}: the sample has no `{source}`", self.id))
                        .into());
                }
                None => {
                    let known: indexmap::IndexSet<&String> = fields.keys().chain(self.values.keys()).collect();
                    return Err(self
                        .recipe
                        .document
                        .error(blame, unknown("field", name, &Vec::from_iter(known)))
                        .into());
                }
            }
        }
        Ok(self.values.get(name))
    }

    /// The dataset's name for a field of the recipe.
    fn stand_in(&self, name: &str) -> Result<String, String> {
        let fields = &self.dataset.schema().fields;
        match self.recipe.stand_ins.get(name) {
            Some(StandIn::Named(field)) if fields.contains_key(field) => Ok(field.clone()),
            Some(StandIn::Named(field)) => Err(unknown("field", field, &Vec::from_iter(fields.keys()))),
            Some(StandIn::Role(role)) if !fields.contains_key(name) => {
                match &fields
                    .iter()
                    .filter(|(_, meaning)| meaning.role == *role)
                    .map(|(field, _)| field.as_str())
                    .collect::<Vec<_>>()[..]
                {
                    [] => Ok(name.to_owned()),
                    [only] => Ok((*only).to_owned()),
                    several => Err(format!(
                        "`{name}` could be {}; choose with --set fields.{name}={}",
                        several.join(" or "),
                        several[0]
                    )),
                }
            }
            _ => Ok(name.to_owned()),
        }
    }

    /// The values that an argument of `step` names, less the absent ones.
    pub(crate) fn values(&mut self, step: &Step, argument: &str) -> Result<Vec<(String, Value)>> {
        let mut values = Vec::new();
        for name in step.words(argument).iter().collect::<indexmap::IndexSet<_>>() {
            values.extend(self.open(name, step.span_of(argument))?.map(|value| (name.clone(), value.clone())));
        }
        Ok(values)
    }

    /// Replaces each value that the step's `field` or `fields` names with `change` of it.
    pub(crate) fn change(
        &mut self,
        step: &Step,
        mut change: impl FnMut(&mut Self, &mut Value) -> Result<(), String>,
    ) -> Result<()> {
        let argument = if step.argument("fields").is_some() { "fields" } else { "field" };
        for (name, mut value) in self.values(step, argument)? {
            value.steps.push(step.number);
            let changed = change(self, &mut value).and_then(|()| value.check_size());
            changed.map_err(|cause| self.error(step, argument, format!("`{name}` {cause}")))?;
            self.results
                .entry(step.number)
                .or_insert_with(|| format!("{} {}", shape_text(&value.shape()), value.dtype()));
            self.values.insert(name, value);
        }
        Ok(())
    }

    /// Adds an output that the planner computed.
    pub(crate) fn give(&mut self, name: &str, tensor: Tensor) {
        let value = self.emitter.given(tensor);
        self.values.insert(name.to_owned(), value);
    }

    fn finish(mut self, purpose: Purpose) -> Result<Plan> {
        let recipe = self.recipe;
        let names: Vec<String> = match (recipe.outputs.is_empty(), self.values.is_empty()) {
            (false, _) => recipe.outputs.iter().cloned().collect::<indexmap::IndexSet<_>>().into_iter().collect(),
            (true, false) => self.values.keys().cloned().collect(),
            (true, true) => self.dataset.schema().fields.keys().cloned().collect(),
        };
        let id = self.id;
        let misfit = |name: &str, cause: String| {
            recipe.document.error(recipe.outputs_span.clone(), format!("{id}: `{name}` {cause}"))
        };
        let redraw_if_empty = match self.redraw_field.take().and_then(|name| self.values.get_full_mut(&name)) {
            Some((_, name, value)) => Some(self.emitter.zeros_of(value).map_err(|cause| misfit(name, cause))?),
            None => None,
        };

        let (mut outputs, mut values) = (Vec::new(), Vec::new());
        for name in names {
            let Some(mut value) = self.open(&name, recipe.outputs_span.clone())?.cloned() else { continue };
            self.emitter.place(&mut value).map_err(|cause| misfit(&name, cause))?;
            values.push(value.clone());
            let node = self.emitter.compute(&mut value).map_err(|cause| misfit(&name, cause))?;
            outputs.push(Output {
                name,
                value: node,
                shape: value.shape(),
                dtype: value.dtype(),
                role: value.meaning.role,
            });
        }
        let preview = match purpose {
            Purpose::Preview => {
                preview::plan(&mut self.emitter, &values).map_err(|cause| misfit("the preview", cause))?
            }
            Purpose::Training => None,
        };
        let Emitter { graph, inputs, node_steps, .. } = self.emitter;
        Ok(Plan {
            graph,
            inputs,
            outputs,
            preview,
            patch: self.patch,
            results: self.results,
            measurements: self.measurements,
            node_steps,
            redraw_if_empty,
        })
    }
}
