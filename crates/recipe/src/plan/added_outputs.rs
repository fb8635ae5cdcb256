//! The outputs `affine` and `example`, which say where an example lies and which draw it is.
//!
//! A recipe gets one by naming it in `outputs`. A field, a column or a step's result of the same name takes precedence.

use indexmap::IndexSet;
use patchlens_compute::Tensor;
use patchlens_world::WorldMap;

use super::planner::Planner;
use super::value::Value;
use super::value_error::ValueResult;
use crate::collate::Collation;
use crate::{Address, Result};

const AFFINE: &str = "affine";
const EXAMPLE: &str = "example";

/// Whether the planner can add an output of this name.
pub(super) fn is_added_output(name: &str) -> bool {
    name == AFFINE || name == EXAMPLE
}

impl Planner<'_> {
    /// Whether `name` is the output `example`.
    pub(super) fn names_the_example(&mut self, name: &str) -> Result<bool> {
        Ok(name == EXAMPLE && self.is_free(name)?)
    }

    /// The output `example`: the sample's id, the seed, the epoch and the example's number, with colons between them.
    pub(super) fn example_name(&self) -> String {
        let Address { seed, epoch, example } = self.address;
        format!("{}:{seed}:{epoch}:{example}", self.sample.entry.id)
    }

    /// Makes the value `affine`, if it is among the `outputs`. Every step must have been lowered.
    pub(super) fn add_affine(&mut self, outputs: &IndexSet<String>) -> Result<()> {
        if !outputs.contains(AFFINE) || !self.is_free(AFFINE)? {
            return Ok(());
        }
        let span = &self.recipe.outputs_span;
        let Some(name) = self.first_spatial_name(outputs)? else {
            return Err(self.misfit(span, "`affine` needs a field with spatial axes, and the sample has none"));
        };
        let field = &self.values[&name];
        let collation = self.collations.get(&name);
        let affine = affine_of(field, collation).map_err(|error| self.blame(span, &name, error))?;
        // The tiles of a batch and their affines must be laid out alike.
        let joins_tiles = field.geometry.has_tiles() && field.geometry.axis('n') == Some(0);
        if joins_tiles && matches!(collation, Some(Collation::Concat { .. })) {
            self.collations.insert(AFFINE.to_owned(), Collation::Concat { counts: None });
        }
        self.store_constant(AFFINE, affine);
        Ok(())
    }

    /// Whether neither the dataset nor the recipe has anything of this name, even something that this sample lacks.
    fn is_free(&mut self, name: &str) -> Result<bool> {
        let recipe = self.recipe;
        let schema = self.sample.dataset.schema();
        let is_field = recipe.field_name(schema, name).is_ok_and(|field| schema.fields.contains_key(&field));
        let is_declared = is_field || schema.column(name).is_some() || recipe.optional.contains(name);
        Ok(!is_declared && self.find(name, &recipe.outputs_span)?.is_none())
    }

    /// The name of the first value with spatial axes: among the outputs, or else among those that steps have worked on,
    /// or else among the dataset's fields.
    fn first_spatial_name(&mut self, outputs: &IndexSet<String>) -> Result<Option<String>> {
        let fields = self.sample.dataset.schema().fields.keys();
        let candidates: Vec<String> = outputs.iter().chain(self.values.keys()).chain(fields).cloned().collect();
        for name in candidates {
            let value = self.find(&name, &self.recipe.outputs_span)?;
            if value.is_some_and(|value| !value.geometry.spatial_axes().is_empty()) {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }
}

/// A field's matrix of 4×4, or one for each of its tiles.
fn affine_of(field: &Value, collation: Option<&Collation>) -> ValueResult<Tensor> {
    let geometry = &field.geometry;
    let places = |axis: usize| geometry.spatial_axes().contains(&axis) || geometry.axis('n') == Some(axis);
    if collation.is_some_and(|collation| collation.shifted_axes().iter().copied().any(places)) {
        return Err("is padded on the left in a batch, which would move it away from its `affine`".into());
    }
    let worlds = geometry.world_of_each_tile()?;
    let entries: Vec<f64> = worlds.iter().flat_map(matrix_entries).collect();
    let shape = if geometry.has_tiles() { vec![worlds.len(), 4, 4] } else { vec![4, 4] };
    Ok(Tensor::from_values(&shape, &entries))
}

/// The entries of a map's 4×4 matrix, row by row.
fn matrix_entries(world: &WorldMap) -> impl Iterator<Item = f64> + use<> {
    // Adding zero turns the −0 that a flip leaves into 0.
    world.rows().into_iter().flatten().map(|entry| entry + 0.0).chain([0.0, 0.0, 0.0, 1.0])
}
