//! Finding the samples of a dataset that pass some conditions.

use std::collections::BTreeSet;

use patchlens_hint::{Hint, Message};

use super::{Condition, Matcher};
use crate::{Dataset, Result, abridged};

/// The samples that passed every condition.
#[derive(Clone, Debug)]
pub struct Selected {
    /// The samples' numbers in the dataset, in ascending order. There is at least one, unless the dataset is empty.
    pub samples: Vec<usize>,
    /// A note for each condition that lists a value which no sample has, as that is probably a misspelling.
    pub notes: Vec<Message>,
}

/// The samples for which every condition holds. It is an error if a condition leaves none.
pub fn select(dataset: &dyn Dataset, conditions: &[Condition]) -> Result<Selected> {
    let mut selected = Selected { samples: (0..dataset.sample_count()).collect(), notes: Vec::new() };
    for condition in conditions {
        selected.narrow(dataset, &condition.read_for(dataset.schema()))?;
    }
    Ok(selected)
}

impl Selected {
    /// Drops the samples that fail `condition`.
    fn narrow(&mut self, dataset: &dyn Dataset, condition: &Condition) -> Result<()> {
        let entries = (0..dataset.sample_count()).map(|sample| dataset.entry(sample));
        let matcher = Matcher::new(condition, dataset.schema(), entries)?;
        let mut passed = Vec::new();
        // The failing values are only needed for the error that no sample matches, so collecting them stops once a
        // sample passes.
        let mut failed_cells = BTreeSet::new();
        let mut unmatched_values: BTreeSet<String> =
            matcher.values().filter(|value| !value.is_empty()).map(str::to_owned).collect();

        for &sample in &self.samples {
            let entry = dataset.entry(sample)?;
            let cell = matcher.cell(&entry);
            if !unmatched_values.is_empty() {
                for value in matcher.values_matching(cell) {
                    unmatched_values.remove(value);
                }
            }
            if matcher.holds(&entry) {
                passed.push(sample);
            } else if passed.is_empty() {
                failed_cells.insert(format!("`{cell}`"));
            }
        }

        let column = condition.column();
        if passed.is_empty() {
            let cells = abridged(failed_cells);
            return Err(condition.error(format!("no sample matches; the values of `{column}` are {cells}")));
        }
        if !unmatched_values.is_empty() {
            let values = abridged(unmatched_values.iter().map(|value| format!("`{value}`")));
            let note = Message::from(Hint::Condition { text: condition.text().to_owned() });
            self.notes.push(note.then(format!(": no sample's `{column}` is {values}")));
        }
        self.samples = passed;
        Ok(())
    }
}
