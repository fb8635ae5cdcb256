//! The health checks for labels: empty masks, ids that nobody declared, and how often each class occurs.
//!
//! A class is an id in a field of labels, or a value in a column that is called something like `label`. The *balance*
//! of a field or column is how often each of its classes occurs.

use std::collections::{BTreeMap, BTreeSet};

use super::checker::{Checker, Flagged, MeasuredField};
use super::label_values;
use super::report::{Balance, Class, Finding, Severity};
use crate::labels::Colour;
use crate::{LabelEncoding, abridged};

/// Labels without class names that have more distinct ids than this are taken for instance ids, and have no balance.
const MAX_CLASSES: usize = 64;

/// A column with more values than this holds no classes.
const MAX_COLUMN_CLASSES: usize = 2000;

/// A class of labels is rare if the commonest class has over this many times as many voxels.
const RARE_VOXELS_RATIO: f64 = 1000.0;

/// A class of a column is rare if the commonest class has over this many times as many samples.
const RARE_SAMPLES_RATIO: f64 = 20.0;

/// An id without a name is only suspect if at most one sample in this many has it.
const SAMPLES_PER_STRAY_ID: usize = 4;

/// The names of the columns that hold a sample's class.
const CLASS_COLUMNS: [&str; 5] = ["label", "class", "cls", "target", "category"];

/// How much there is of one class.
#[derive(Default)]
struct Occurrences {
    /// The number of voxels in labels, or of samples in a column.
    amount: u64,
    samples: Vec<usize>,
}

impl Occurrences {
    fn add(&mut self, sample: usize, amount: u64) {
        self.amount += amount;
        self.samples.push(sample);
    }
}

struct NamedClass {
    name: String,
    occurrences: Occurrences,
}

/// Checks a field of labels, and adds its balance to the report.
pub(super) fn check_field(checker: &mut Checker, field: &MeasuredField) {
    let name = field.name;
    let empty = field.arrays.iter().filter(|array| array.measurements.statistics.classes.is_empty());
    checker.warning(
        "empty",
        &format!("nothing is labelled in `{name}`"),
        empty.map(|array| Flagged::new(array.sample)),
    );

    let field = &label_values::check(checker, field);
    let mut by_id = count_ids(field);
    let has_classes = !field.meaning.classes.is_empty();
    if !has_classes && by_id.len() > MAX_CLASSES {
        checker.report.notes.push(format!(
            "`{name}` has {} different ids and no class names, so they are taken for instances, and were not checked \
             for stray ids or for balance",
            by_id.len()
        ));
        return;
    }

    let unknown_ids: Vec<i64> = by_id.keys().copied().filter(|&id| is_unknown(id, &by_id, field)).collect();
    let samples: BTreeSet<usize> = unknown_ids.iter().flat_map(|id| &by_id[id].samples).copied().collect();
    let which = if has_classes { "that no class has" } else { "that the others do not use" };
    let problem = format!("`{name}` has ids {which}: {}", abridged(&unknown_ids));
    checker.warning("unknown", &problem, samples.into_iter().map(Flagged::new));

    // The balance has every declared class, even one that never occurs, and no unknown id.
    for id in &unknown_ids {
        by_id.remove(id);
    }
    for id in field.meaning.class_ids() {
        by_id.entry(id).or_default();
    }
    let named = |(id, occurrences)| {
        let colour = if holds_colours(field) { Colour::name_of_unnamed_id(id) } else { None };
        let name = field.meaning.class_name(id).map(str::to_owned).or(colour).unwrap_or_else(|| id.to_string());
        NamedClass { name, occurrences }
    };
    add_balance(checker, name, by_id.into_iter().map(named).collect(), RARE_VOXELS_RATIO);
}

/// The occurrences of each id other than the background and the invalid value. The first class is id 1.
fn count_ids(field: &MeasuredField) -> BTreeMap<i64, Occurrences> {
    let mut by_id = BTreeMap::<i64, Occurrences>::new();
    for array in &field.arrays {
        let is_one_hot = array.measurements.statistics.encoding == Some(LabelEncoding::Channels);
        // Statistics count channel 0 as id 1, so a channel for the background puts every class one higher.
        let background_id = if is_one_hot && field.meaning.background { 1 } else { 0 };
        for &(id, voxels) in &array.measurements.statistics.classes {
            if id != background_id && Some(id as f64) != field.meaning.invalid {
                by_id.entry(id - background_id).or_default().add(array.sample, voxels);
            }
        }
    }
    by_id
}

/// Whether `id`, which is a key of `by_id`, is probably a mistake.
fn is_unknown(id: i64, by_id: &BTreeMap<i64, Occurrences>, field: &MeasuredField) -> bool {
    if Colour::is_unnamed_id(id) && holds_colours(field) {
        // These have a finding of their own.
        return false;
    }
    if !field.meaning.classes.is_empty() {
        return field.meaning.class_name(id).is_none();
    }
    // Without class names, an id is suspect if few samples have it and the id just below it is unused.
    let follows_another = id == 1 || by_id.contains_key(&id.wrapping_sub(1));
    let is_in_few_samples = SAMPLES_PER_STRAY_ID * by_id[&id].samples.len() <= field.arrays.len();
    !follows_another && is_in_few_samples
}

fn holds_colours(field: &MeasuredField) -> bool {
    field.arrays.iter().any(|array| array.measurements.statistics.encoding == Some(LabelEncoding::Colours))
}

/// Adds to the report the balance of each column that holds classes.
pub(super) fn check_columns(checker: &mut Checker) {
    for (column, name) in checker.schema.columns.iter().enumerate() {
        if !CLASS_COLUMNS.contains(&name.to_lowercase().as_str()) {
            continue;
        }
        let mut by_value = BTreeMap::<&str, Occurrences>::new();
        for (sample, entry) in checker.entries.iter().enumerate() {
            by_value.entry(&entry.columns[column]).or_default().add(sample, 1);
        }
        by_value.remove("");
        // A column in which most samples have a value of their own is a target for regression.
        if by_value.len() > MAX_COLUMN_CLASSES || 2 * by_value.len() > checker.entries.len() {
            continue;
        }
        let classes = by_value.into_iter().map(|(value, occurrences)| NamedClass { name: value.into(), occurrences });
        add_balance(checker, name, classes.collect(), RARE_SAMPLES_RATIO);
    }
}

/// Adds the balance of the field or column `name` to the report, with a warning if some classes are rare.
fn add_balance(checker: &mut Checker, name: &str, classes: Vec<NamedClass>, rare_ratio: f64) {
    if classes.is_empty() {
        return;
    }
    warn_of_rare_classes(checker, name, &classes, rare_ratio);
    let total = classes.iter().map(|class| class.occurrences.amount as f64).sum::<f64>().max(1.0);
    let with_share = |class: NamedClass| Class {
        name: class.name,
        samples: class.occurrences.samples.len() as u64,
        share: class.occurrences.amount as f64 / total,
    };
    checker.report.balance.push(Balance { name: name.into(), classes: classes.into_iter().map(with_share).collect() });
}

fn warn_of_rare_classes(checker: &mut Checker, name: &str, classes: &[NamedClass], rare_ratio: f64) {
    let amount = |class: &NamedClass| class.occurrences.amount as f64;
    let commonest = classes.iter().map(amount).fold(0.0, f64::max);
    let rare: Vec<&NamedClass> = classes.iter().filter(|class| commonest > rare_ratio * amount(class)).collect();
    if rare.is_empty() {
        return;
    }
    // The finding is made directly, because `Checker::warning` drops one without samples, and a class that never occurs
    // has none.
    let samples: BTreeSet<usize> = rare.iter().flat_map(|class| &class.occurrences.samples).copied().collect();
    let rare_names = abridged(rare.iter().map(|class| &class.name));
    let finding = Finding {
        kind: "balance".into(),
        severity: Severity::Warning,
        message: format!("in `{name}`, these are over {rare_ratio} times rarer than the commonest class: {rare_names}"),
        example: String::new(),
        samples: samples.into_iter().map(|sample| checker.id(sample).to_owned()).collect(),
    };
    checker.report.findings.push(finding);
}
