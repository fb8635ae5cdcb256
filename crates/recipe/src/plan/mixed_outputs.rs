//! What the rules `mixup` and `cutmix` need of the planner: the outputs to mix, and the key from which a batch draws.

use patchlens_compute::Tensor;
use rand_core::Rng;

use super::planner::Planner;
use super::value::NamedValue;
use crate::collate::{Collation, MIX_KEY, MixRole, MixRule, Mixing};
use crate::{Recipe, Result, Step};

impl Recipe {
    /// Whether the recipe lists `name` as a field that a sample may lack, and no step makes a result of that name.
    pub(crate) fn may_lack(&self, name: &str) -> bool {
        self.optional.contains(name) && self.steps.iter().flat_map(Step::introduced_names).all(|made| made != name)
    }
}

impl Planner<'_> {
    /// Stores a class's number, and remembers that there are `count` classes.
    pub(crate) fn store_class_number(&mut self, name: &str, number: Tensor, count: usize) {
        let mut value = self.emitter.constant(number);
        value.labels.id_bounds = Some(0..=count as i64 - 1);
        self.values.insert(name.to_owned(), value);
    }

    /// The outputs that [`Self::store_class_number`] has made.
    pub(crate) fn class_number_outputs(&self) -> Vec<NamedValue> {
        let mut outputs = Vec::new();
        for (name, value) in &self.values {
            if value.geometry.rank() == 0 && value.labels.id_bounds.is_some() && self.is_output(name) {
                outputs.push(NamedValue { name: name.clone(), value: value.clone() });
            }
        }
        outputs
    }

    /// The fields that a rule lists, or else all the outputs that have spatial axes.
    pub(crate) fn fields_to_mix(&mut self, step: &Step) -> Result<Vec<NamedValue>> {
        let mut fields = self.values_of(step)?;
        if step.fields().is_none() {
            fields.retain(|field| self.is_output(&field.name));
        }
        Ok(fields)
    }

    /// The name of an output of spatial labels that no rule mixes, if there is one.
    pub(crate) fn unmixed_labels(&mut self) -> Result<Option<String>> {
        let recipe = self.recipe;
        for name in &recipe.outputs {
            self.find(name, &recipe.outputs_span)?;
        }
        let unmixed = self.values.iter().find(|(name, value)| {
            let is_mixed = matches!(self.collations.get(*name), Some(Collation::Mix(_)));
            value.is_labels() && !value.geometry.spatial_axes().is_empty() && self.is_output(name) && !is_mixed
        });
        Ok(unmixed.map(|(name, _)| name.clone()))
    }

    /// Adds a rule to those from which a batch chooses, once its outputs have their collations. The first rule makes
    /// the output [`MIX_KEY`].
    pub(crate) fn add_mix_rule(&mut self, rule: MixRule) {
        let mut rules = match self.collations.get(MIX_KEY) {
            Some(Collation::Mix(MixRole::Key(mixing))) => mixing.rules.clone(),
            _ => {
                let key = self.address.generator(&self.sample.entry.id, MIX_KEY, 0, 0).next_u64();
                self.store_constant(MIX_KEY, Tensor::from_values(&[], &[key as i64]));
                Vec::new()
            }
        };
        rules.push(rule);
        let mut required = Vec::new();
        for (name, collation) in &self.collations {
            let is_mixed = matches!(collation, Collation::Mix(MixRole::Field(_) | MixRole::Class { .. }));
            if is_mixed && !self.recipe.may_lack(name) {
                required.push(name.clone());
            }
        }
        self.collations.insert(MIX_KEY.to_owned(), Collation::Mix(MixRole::Key(Mixing { rules, required })));
    }
}
