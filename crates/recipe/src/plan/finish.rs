//! The end of planning, after the last step: choosing the outputs, emitting them, and checking them against each other.

use indexmap::{IndexMap, IndexSet};
use patchlens_compute::ValueId;
use patchlens_dataset::Role;

use super::planned::{Output, Plan};
use super::planner::Planner;
use super::preview::{self, Preview};
use super::value::Value;
use super::value_error::ValueResult;
use crate::Result;

/// What a plan is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Training,
    /// The same example, with pictures of it in [`Plan::preview`].
    ///
    /// The number chooses the tile to show. For a recipe that has neither tiles nor random draws it chooses the output.
    /// If the recipe draws nothing at random, a number past the last tile or output gives no pictures.
    Preview(u64),
}

/// The outputs of an example as they are emitted.
#[derive(Default)]
struct EmittedOutputs {
    arrays: Vec<Output>,
    /// For each of the arrays, its value with only the geometry emitted. Previews are cut from these.
    values: Vec<Value>,
    texts: IndexMap<String, String>,
}

impl Planner<'_> {
    /// Emits the outputs, once all steps have been lowered.
    pub(crate) fn finish(mut self, purpose: Purpose) -> Result<Plan> {
        let names = self.output_names()?;
        self.add_affine(&names)?;
        let redraw_if_empty = self.emit_redraw_mask()?;
        let outputs = self.emit_outputs(names)?;
        self.check_extra_output_names(&outputs)?;
        self.emitter.drop_costly_clip_checks(&Vec::from_iter(outputs.arrays.iter().map(|output| output.node)));
        if let Some(warning) = misalignment_warning(&outputs) {
            self.records.warnings.push(warning.into());
        }
        let preview = match purpose {
            Purpose::Training => None,
            Purpose::Preview(number) => self.plan_preview(&outputs.values, number)?,
        };
        Ok(Plan { texts: outputs.texts, preview, redraw_if_empty, ..self.into_plan(outputs.arrays) })
    }

    /// The names of the outputs in their order: the recipe's `outputs`, the values that have a collation rule, and the
    /// columns.
    fn output_names(&mut self) -> Result<IndexSet<String>> {
        let recipe = self.recipe;
        let schema = self.sample.dataset.schema();
        let mut names: IndexSet<String> = recipe.outputs.iter().cloned().collect();
        if names.is_empty() {
            // Without `outputs`, everything that the steps touched or made is output. If they touched nothing, every
            // field is.
            if self.values.is_empty() {
                for field in schema.fields.keys() {
                    self.find(field, &recipe.outputs_span)?;
                }
            }
            names.extend(self.values.keys().cloned());
        }
        names.extend(self.collations.keys().cloned());
        if recipe.outputs_columns {
            // A column is left out if a collation rule adds counts or a mask of the same name.
            let is_free = |column: &&String| self.collations.values().all(|rule| rule.extra_output() != Some(column));
            names.extend(schema.columns.iter().filter(is_free).cloned());
        }
        Ok(names)
    }

    /// The node that is all zeros if the example must be drawn again, if a step asked for that.
    fn emit_redraw_mask(&mut self) -> Result<Option<ValueId>> {
        let Some(name) = self.redraw_if_empty.take() else { return Ok(None) };
        let Some(labels) = self.values.get_mut(&name) else { return Ok(None) };
        let node = self.emitter.foreground(labels);
        node.map(Some).map_err(|error| self.blame(&self.recipe.outputs_span, &name, error))
    }

    fn emit_outputs(&mut self, names: IndexSet<String>) -> Result<EmittedOutputs> {
        let span = &self.recipe.outputs_span;
        let schema = self.sample.dataset.schema();
        let mut outputs = EmittedOutputs::default();
        for name in names {
            if self.find(&name, span)?.is_none()
                && let Some(column) = schema.column(&name)
            {
                outputs.texts.insert(name, self.sample.entry.columns[column].clone());
            } else if self.names_the_example(&name)? {
                outputs.texts.insert(name, self.example_name());
            } else if let Some(value) = self.require(&name, span)?.cloned() {
                self.emit_array(&name, value, &mut outputs).map_err(|error| self.blame(span, &name, error))?;
            }
        }
        Ok(outputs)
    }

    fn emit_array(&mut self, name: &str, mut value: Value, outputs: &mut EmittedOutputs) -> ValueResult<()> {
        self.emitter.emit_geometry(&mut value)?;
        outputs.values.push(value.clone());
        self.emitter.restore_invalid(&mut value)?;
        let node = self.emitter.emit(&mut value)?;
        let collation = self.collations.swap_remove(name).unwrap_or_default();
        outputs.arrays.push(Output::new(name.to_owned(), node, &value, collation));
        Ok(())
    }

    /// Checks that the counts and masks that collation will add have names that no other output has.
    fn check_extra_output_names(&self, outputs: &EmittedOutputs) -> Result<()> {
        let mut taken: IndexSet<&String> =
            outputs.arrays.iter().map(|output| &output.name).chain(outputs.texts.keys()).collect();
        for name in outputs.arrays.iter().filter_map(|output| output.collation.extra_output()) {
            if taken.contains(name) {
                let rule = self.recipe.steps.iter().rfind(|step| step.introduced_names().any(|other| other == name));
                let span = rule.map_or(&self.recipe.outputs_span, |rule| &rule.span);
                return Err(self.mistake(span, format!("`{name}` is taken by another output; choose another name")));
            }
            taken.insert(name);
        }
        Ok(())
    }

    /// The pictures that [`Purpose::Preview`] asks for with this number.
    fn plan_preview(&mut self, values: &[Value], number: u64) -> Result<Option<Preview>> {
        let draws_differ = self.has_drawn || self.records.patch.is_some() || self.recipe.last_grid_step().is_some();
        let tile_count = self.records.tiles.len() as u64;
        let schema = self.sample.dataset.schema();
        let chosen = if draws_differ || number < tile_count {
            preview::choose_output(values, 0, schema)
        } else if tile_count == 0 {
            preview::choose_output(values, number, schema)
        } else {
            None
        };
        let Some(chosen) = chosen else { return Ok(None) };
        let planned = preview::plan(&mut self.emitter, &values[chosen.output], chosen.labels, number);
        let mut preview = planned.map_err(|error| self.blame(&self.recipe.outputs_span, "the preview", error))?;
        if !draws_differ && let Some(preview) = &mut preview {
            preview.output = Some(chosen.output);
        }
        Ok(preview)
    }
}

/// Warns if labels or depth have been cut, flipped or rotated by different steps than every image, and so line up with
/// none.
fn misalignment_warning(outputs: &EmittedOutputs) -> Option<String> {
    let role = |output: usize| outputs.values[output].meaning.role;
    let moves = |output: usize| &outputs.values[output].geometry.moved_by;
    let spatial =
        (0..outputs.values.len()).filter(|&output| !outputs.values[output].geometry.spatial_axes().is_empty());
    let images = spatial.clone().filter(|&output| role(output) == Role::Image);

    let image = images.clone().next()?;
    let matches_an_image = |output: usize| images.clone().any(|image| moves(image) == moves(output));
    let misaligned = spatial.clone().find(|&output| !role(output).is_interpolated() && !matches_an_image(output))?;
    let moves_only_one = |step: &&usize| moves(image).contains(step) != moves(misaligned).contains(step);
    let step = moves(image).iter().chain(moves(misaligned)).find(moves_only_one)?;
    Some(format!(
        "step {step} moves only one of `{}` and `{}`, so they no longer line up; list both, or leave out `fields`",
        outputs.arrays[image].name, outputs.arrays[misaligned].name
    ))
}
