//! Samples that have no labels on purpose, such as those of a test split. A layout's `[unlabelled]` admits them.

use std::collections::HashSet;

use patchlens_formats::table::Cell;
use patchlens_hint::{Hint, Message};

use crate::files::sample_list::SampleList;
use crate::layout::{Pattern, UnlabelledRule};
use crate::schema::{ABSENT, PRESENT, presence_column_name};
use crate::{Files, Layout};

impl Files {
    /// The name of the field that the layout's `[unlabelled]` is about, if this sample has a file for it.
    pub fn labels_field_of(&self, sample: usize) -> Option<&str> {
        let name = &self.layout.unlabelled.as_ref()?.field;
        self.list.group_of(sample).fields[self.layout.fields.get_index_of(name)?].as_ref()?;
        Some(name)
    }
}

impl SampleList {
    /// If some samples lack the field of `[unlabelled]` on purpose, makes it optional and adds a column that says which
    /// samples have it. Where files are missing only by accident the field stays required, so that they are an error.
    pub(in crate::files) fn admit_unlabelled(&mut self, layout: &mut Layout) {
        let Some(rule) = &layout.unlabelled else { return };
        let Some(field) = layout.fields.get_index_of(&rule.field) else { return };
        let is_labelled: Vec<bool> =
            (0..self.samples.len()).map(|sample| self.group_of(sample).fields[field].is_some()).collect();
        let unlabelled_count = is_labelled.iter().filter(|&&is_labelled| !is_labelled).count();
        if unlabelled_count == 0 || unlabelled_count == is_labelled.len() {
            return;
        }
        if !layout.fields[field].optional && !self.lacks_labels_on_purpose(rule, &is_labelled) {
            return;
        }
        layout.fields[field].optional = true;

        let name = presence_column_name(&rule.field, |name| self.columns.find(name).is_some());
        let column = self.columns.add(&name);
        for (sample, &is_labelled) in self.samples.iter_mut().zip(&is_labelled) {
            sample.set(column, Cell::Text(if is_labelled { PRESENT } else { ABSENT }.into()));
        }
        let count = format!("`{}` is absent in {unlabelled_count} of {} samples", rule.field, is_labelled.len());
        let advice =
            Message::from("; choose the others with ").hint(Hint::Condition { text: format!("{name}={PRESENT}") });
        self.note(Message::from(count).then(advice));
    }

    /// Whether a whole split has no labels, or a sample has none that `rule` excuses.
    fn lacks_labels_on_purpose(&self, rule: &UnlabelledRule, is_labelled: &[bool]) -> bool {
        let splits = self.split_cells();
        let labelled = (0..splits.len()).filter(|&sample| is_labelled[sample]);
        let labelled_splits: HashSet<&String> = labelled.map(|sample| &splits[sample]).collect();
        (0..splits.len()).filter(|&sample| !is_labelled[sample]).any(|sample| {
            // A row of a table may name a sample that has no file at all.
            let Some(first) = self.group_of(sample).first_field() else { return false };
            let split = &splits[sample];
            !labelled_splits.contains(split)
                || Pattern::any_matches(&rule.splits, split)
                || first.main.fits(&rule.files)
        })
    }
}
