//! Counts what `patchlens run` makes, skips and warns of, for the lines that it prints at its end.

use std::collections::{BTreeMap, BTreeSet};

use patchlens_recipe::Batch;

use crate::report::counted;

/// The counts of a run so far.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) made: BatchCounts,
    /// The ids of the samples of which some example was left out.
    pub(super) skipped_samples: BTreeSet<String>,
}

/// What the batches so far have held.
#[derive(Default)]
pub(super) struct BatchCounts {
    pub(super) batch_count: u64,
    example_count: u64,
    /// The occurrences of each warning, by its text.
    warnings: BTreeMap<String, Occurrences>,
}

/// The examples that have one warning.
struct Occurrences {
    count: u64,
    first_id: String,
}

impl BatchCounts {
    pub(super) fn add(&mut self, batch: &Batch) {
        self.batch_count += 1;
        self.example_count += batch.ids.len() as u64;
        for warning in &batch.warnings {
            let none_yet = || Occurrences { count: 0, first_id: batch.ids[warning.row].clone() };
            self.warnings.entry(warning.message.to_string()).or_insert_with(none_yet).count += 1;
        }
    }
}

impl Tally {
    pub(super) fn example_count(&self) -> u64 {
        self.made.example_count
    }

    pub(super) fn has_skipped_everything(&self) -> bool {
        self.made.example_count == 0 && !self.skipped_samples.is_empty()
    }

    /// A line for each different warning, however many examples have it.
    pub(super) fn warning_summaries(&self) -> impl Iterator<Item = String> {
        self.made.warnings.iter().map(|(warning, occurrences)| {
            format!("in {}, the first from {}, {warning}", counted(occurrences.count, "example"), occurrences.first_id)
        })
    }

    /// The start of a sentence, such as `8 examples in 2 batches, skipping 1 sample,`.
    pub(super) fn summary(&self) -> String {
        let examples = counted(self.made.example_count, "example");
        let mut summary = format!("{examples} in {}", counted(self.made.batch_count, "batch"));
        if !self.skipped_samples.is_empty() {
            summary += &format!(", skipping {},", counted(self.skipped_samples.len() as u64, "sample"));
        }
        summary
    }
}
