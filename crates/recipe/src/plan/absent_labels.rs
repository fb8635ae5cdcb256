//! Whether a step has no labels only because the recipe allows a sample to lack them.

use patchlens_dataset::Role;

use super::planner::Planner;
use crate::Step;
use crate::recipe::FieldAlias;

impl Planner<'_> {
    /// Whether a step, whose fields have been opened, would work on an optional field that the sample lacks and that may
    /// be labels.
    pub(crate) fn lacks_optional_labels(&self, step: &Step) -> bool {
        let recipe = self.recipe;
        let schema = self.sample.dataset.schema();
        let would_be_labels = |name: &String| {
            let meaning = recipe.field_name(schema, name).ok().and_then(|field| schema.fields.get(&field));
            match (meaning, recipe.aliases.get(name)) {
                (Some(meaning), _) => meaning.role == Role::Labels,
                (None, Some(FieldAlias::Role(role))) => *role == Role::Labels,
                // Nothing says what it would be, but the recipe wants it.
                (None, _) => step.fields().unwrap_or(&recipe.outputs).contains(name),
            }
        };
        let is_in_step = |name: &String| step.fields().is_none_or(|fields| fields.contains(name));
        let is_result = |name: &String| recipe.steps.iter().flat_map(Step::introduced_names).any(|made| made == name);
        let mut absent = recipe.optional.iter().filter(|name| !self.values.contains_key(*name));
        absent.any(|name| is_in_step(name) && !is_result(name) && would_be_labels(name))
    }
}
