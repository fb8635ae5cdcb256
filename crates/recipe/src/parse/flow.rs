//! Following the names through a draft's steps: which field a new step should get, and which results nothing uses.

use indexmap::{IndexMap, IndexSet};
use patchlens_dataset::{Role, Schema};

use super::{Draft, DraftStep};
use crate::Declaration;
use crate::recipe::FieldAlias;

/// Something that a step makes or changes, which is neither an output nor read by a later step.
pub struct UnusedResult {
    pub step: usize,
    pub name: String,
}

impl Draft {
    /// The field for a new step after step `after`. It is the latest result before that which is labels, for a step
    /// that is meant for labels, or which is not, for any other. Failing that it is such a field of the dataset, and
    /// failing that the latest result of any kind.
    pub fn field_for_new_step(&self, declaration: &Declaration, after: usize, schema: &Schema) -> Option<String> {
        // The names in rising order of preference, each with whether it is labels.
        let mut candidates = IndexMap::new();
        for name in schema.fields.keys().rev().chain(self.outputs.iter().rev()).chain(self.aliases.keys().rev()) {
            if let Some(role) = self.role_of(name, schema) {
                candidates.shift_remove(name);
                candidates.insert(name, role == Role::Labels);
            }
        }
        for step in self.steps.iter().filter(|step| step.number <= after && step.runs()) {
            let Some(first_field) = step.fields.first() else { continue };
            let is_labels = candidates.shift_remove(first_field).unwrap_or(false);
            candidates.insert(first_field, is_labels);
            if let Some(result) = step.results.first() {
                candidates.shift_remove(result);
                candidates.insert(result, is_labels);
            }
        }
        let suitable = candidates.iter().rfind(|(_, is_labels)| **is_labels == declaration.is_for_labels());
        suitable.or(candidates.last()).map(|(name, _)| (*name).clone())
    }

    /// The role of the dataset's field that the recipe calls `name`, if there is one.
    fn role_of(&self, name: &str, schema: &Schema) -> Option<Role> {
        let role_of_field = |name: &str| {
            let (_, meaning) = schema.fields.iter().find(|(field, _)| field.eq_ignore_ascii_case(name))?;
            Some(meaning.role)
        };
        match self.aliases.get(name) {
            Some(FieldAlias::Named(field)) => role_of_field(field),
            Some(FieldAlias::Role(role)) => role_of_field(name).or(Some(*role)),
            Some(FieldAlias::Images { .. }) => Some(Role::Image),
            None => role_of_field(name),
        }
    }

    /// The dataset's fields of labels that neither a step nor `outputs` names, so that no batch has them. Labels do not
    /// count if those of the other view of their stereo pair are named.
    pub fn unused_labels<'a>(&self, schema: &'a Schema) -> Vec<&'a str> {
        let mut running = self.steps.iter().filter(|step| step.runs());
        let touches_nothing = running.clone().all(|step| step.fields.is_empty());
        if self.outputs.is_empty() && (touches_nothing || running.any(DraftStep::works_on_all_fields)) {
            return Vec::new();
        }
        let names = Vec::from_iter(self.steps.iter().flat_map(DraftStep::inputs).chain(&self.outputs));
        let is_named = |field: &str| names.iter().any(|name| self.may_refer_to_labels(name, field, schema));
        let labels = schema.fields.iter().filter(|(_, meaning)| meaning.role == Role::Labels);
        let unnamed = labels.filter(|(field, _)| !is_named(field));
        let unused = unnamed.filter(|(_, meaning)| meaning.pair.as_deref().is_none_or(|pair| !is_named(pair)));
        unused.map(|(field, _)| field.as_str()).collect()
    }

    /// Whether the recipe's `name` stands for the dataset's labels `field`, or could.
    fn may_refer_to_labels(&self, name: &str, field: &str, schema: &Schema) -> bool {
        let is_a_field = schema.fields.keys().any(|other| other.eq_ignore_ascii_case(name));
        match self.aliases.get(name) {
            Some(FieldAlias::Named(named)) => named == field,
            Some(FieldAlias::Role(role)) if !is_a_field => *role == Role::Labels,
            _ => name.eq_ignore_ascii_case(field),
        }
    }

    /// The results that go nowhere, in the order of their steps. Each is blamed on the last step that has it.
    pub fn unused_results(&self) -> Vec<UnusedResult> {
        // Without `outputs`, all that the steps touch is an output.
        if self.outputs.is_empty() {
            return Vec::new();
        }
        let mut used: IndexSet<&String> = self.outputs.iter().collect();
        let mut unused = Vec::new();
        for step in self.steps.iter().rev().filter(|step| step.runs()) {
            let results = if step.results.is_empty() { &step.fields } else { &step.results };
            for name in results.iter().rev() {
                // A collation rule makes its fields outputs.
                if used.insert(name) && !step.is_rule {
                    unused.push(UnusedResult { step: step.number, name: name.clone() });
                }
            }
            used.extend(step.inputs());
        }
        unused.reverse();
        unused
    }
}
