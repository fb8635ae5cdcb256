//! Collating examples that have left the library and come back as plain arrays, as they do through a PyTorch
//! `DataLoader` or a user's transform. Such examples no longer carry their collation rules, so a [`Collator`] remembers
//! them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use patchlens_compute::Buffers;
use patchlens_dataset::Dataset;

use super::array::BorrowedArray;
use super::batch::Batch;
use super::mixing::{MIX_KEY, lost_key};
use super::rule::Collation;
use super::tokens::{TokenRule, complete_added_tokens};
use crate::{Error, Example, Recipe, Result, Timings};

/// An example as a user's code hands it back.
pub struct BorrowedExample<'a> {
    /// The id of its sample.
    pub id: String,
    pub arrays: IndexMap<String, BorrowedArray<'a>>,
}

/// The collation rule of each output that one recipe has been seen to make. Threads may share it, as it has a lock.
pub struct Collator {
    rules: Mutex<IndexMap<String, Collation>>,
    /// The recipe's `tokens` rule, if it has one.
    token_rule: Option<TokenRule>,
    /// The fields that a sample may lack, whose rules are known only once an example has had them.
    optional_fields: Vec<String>,
}

impl Collator {
    /// Starts with the rules from a plan of the first of `samples` that the recipe fits. They are needed up front,
    /// because the process that collates may never have made an example itself.
    pub fn new(recipe: &Recipe, dataset: &dyn Dataset, samples: &[usize]) -> Self {
        let mut rules = IndexMap::new();
        if let Some(plan) = samples.iter().find_map(|&sample| recipe.check(dataset, sample, &()).ok()) {
            rules.extend(plan.outputs.into_iter().map(|output| (output.name, output.collation)));
        }
        let optional_fields = recipe.optional.iter().filter(|name| recipe.may_lack(name)).cloned().collect();
        Self { rules: Mutex::new(rules), token_rule: recipe.token_rule(), optional_fields }
    }

    /// Remembers the rules of any outputs that earlier examples lacked. Call this for each example that is handed out.
    pub fn remember_rules(&self, example: &Example) {
        let mut rules = self.lock_rules();
        for (name, rule) in example.tensors.keys().zip(&example.collations) {
            if !rules.contains_key(name) {
                rules.insert(name.clone(), rule.clone());
            }
        }
    }

    /// Collates examples by the remembered rules. Token lists that a user's code added are completed and padded like
    /// the recipe's own. Any other new array is stacked.
    pub fn collate(&self, examples: Vec<BorrowedExample>, buffers: &dyn Buffers) -> Result<Batch> {
        let rules = self.lock_rules().clone();
        if rules.contains_key(MIX_KEY) {
            examples.iter().try_for_each(|example| self.check_can_be_mixed(example, &rules))?;
        }
        let examples = examples.into_iter().map(|example| self.attach_rules(example, rules.clone()));
        Batch::collate(examples.collect::<Result<_>>()?, buffers)
    }

    /// Refuses an example of which a part would be left unmixed.
    fn check_can_be_mixed(&self, example: &BorrowedExample, rules: &IndexMap<String, Collation>) -> Result<()> {
        if !example.arrays.contains_key(MIX_KEY) {
            return Err(lost_key());
        }
        let is_unknown = |name: &&String| example.arrays.contains_key(*name) && !rules.contains_key(*name);
        if let Some(name) = self.optional_fields.iter().find(is_unknown) {
            let cause = format!("to mix `{name}`, collate the examples in the process that made them");
            return Err(Error::Collate(cause.into()));
        }
        Ok(())
    }

    fn attach_rules<'a>(
        &self,
        example: BorrowedExample<'a>,
        mut rules: IndexMap<String, Collation>,
    ) -> Result<Example<BorrowedArray<'a>>> {
        let BorrowedExample { id, mut arrays } = example;
        let sample_error = |cause: String| Error::Sample { id: id.clone(), cause: cause.into() };
        let warning = complete_added_tokens(self.token_rule.as_ref(), &mut arrays, &mut rules).map_err(sample_error)?;
        let mut collations = Vec::with_capacity(arrays.len());
        for (name, array) in &arrays {
            let rule = rules.get(name).cloned().unwrap_or_default();
            if !rule.fits_rank(array.shape.len()) {
                return Err(sample_error(format!("`{name}` has lost an axis that its [[collate]] rule needs")));
            }
            collations.push(rule);
        }
        Ok(Example {
            id,
            tensors: arrays,
            texts: IndexMap::new(),
            warnings: warning.into_iter().collect(),
            timings: Timings::default(),
            collations,
        })
    }

    fn lock_rules(&self) -> MutexGuard<'_, IndexMap<String, Collation>> {
        self.rules.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
