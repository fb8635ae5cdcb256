//! The health checks for exact duplicates, and for leaks: an array, a patient or an id that is in more than one split.

use std::collections::HashSet;

use indexmap::IndexMap;
use patchlens_compute::DType;

use super::checker::{Checker, Flagged, MeasuredField};
use super::report::Context;
use crate::lookup::shared_id;
use crate::{Role, Schema, abridged};

/// Likely names for the column in which no value may occur in two splits, in case the layout names no `group`. A name
/// also matches with the suffix `id`, as in `patient_id`.
const GROUP_COLUMNS: [&str; 4] = ["patient", "subject", "participant", "case"];

/// Only one field is searched for duplicates: the first image, or else the first depth map, or else the first array.
const COMPARED_ROLES: [Role; 3] = [Role::Image, Role::Depth, Role::Array];

/// Arrays with fewer elements than this, such as lists of tokens, may be equal by chance.
const MIN_DUPLICATE_LEN: u64 = 256;

/// What two arrays have in common if they are duplicates.
#[derive(PartialEq, Eq, Hash)]
struct Fingerprint<'a> {
    shape: &'a [u64],
    dtype: DType,
    digest: u64,
}

pub(super) fn check(checker: &mut Checker, fields: &[MeasuredField], context: &Context) {
    let first_with_role = |role: Role| fields.iter().find(|field| field.meaning.role == role);
    if let Some(field) = COMPARED_ROLES.into_iter().find_map(first_with_role) {
        check_duplicates(checker, field);
    }
    match group_column(checker.schema, context) {
        Some(column) => check_groups(checker, column),
        None if spans_splits(checker, &Vec::from_iter(0..checker.entries.len())) => {
            let note = "no column is known as the patient, so groups were not held against the splits; a layout's \
                        `group` names one";
            checker.report.notes.push(note.into());
        }
        None => {}
    }
    check_lists(checker, context);
}

/// Finds samples whose `field` is identical in shape, dtype and values. That is an error if they are in different
/// splits, and otherwise a warning.
fn check_duplicates(checker: &mut Checker, field: &MeasuredField) {
    let mut samples_by_fingerprint = IndexMap::<Fingerprint, Vec<usize>>::new();
    for array in &field.arrays {
        let measured = array.measurements;
        if measured.is_constant() || measured.shape.iter().product::<u64>() < MIN_DUPLICATE_LEN {
            continue;
        }
        let fingerprint =
            Fingerprint { shape: &measured.shape, dtype: measured.dtype, digest: measured.statistics.digest };
        samples_by_fingerprint.entry(fingerprint).or_default().push(array.sample);
    }

    let mut leaks = Vec::new();
    let mut duplicates = Vec::new();
    for samples in samples_by_fingerprint.values().filter(|samples| samples.len() > 1) {
        // Several rows of a table may name the same file on purpose. Their ids are then `slide#0`, `slide#1` and so on,
        // and `shared_id` strips the number.
        let first_id = shared_id(checker.id(samples[0]));
        let are_rows_of_one_file = samples.iter().all(|&sample| shared_id(checker.id(sample)) == first_id);
        if spans_splits(checker, samples) {
            flag_together(checker, samples, &mut leaks);
        } else if !are_rows_of_one_file {
            flag_together(checker, samples, &mut duplicates);
        }
    }
    let name = field.name;
    checker.error("leak", &format!("`{name}` is exactly that of a sample in another split"), leaks);
    checker.warning("duplicate", &format!("`{name}` is exactly that of another sample"), duplicates);
}

/// The column that the layout names as its `group`, or else one with a name such as `Patient ID`.
fn group_column(schema: &Schema, context: &Context) -> Option<usize> {
    if let Some(column) = context.group.as_deref().and_then(|name| schema.column(name)) {
        return Some(column);
    }
    let is_called = |name: &str, wanted: &str| {
        let letters = name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
        letters.trim_end_matches("id") == wanted
    };
    GROUP_COLUMNS.iter().find_map(|wanted| schema.columns.iter().position(|name| is_called(name, wanted)))
}

/// Finds the values of `column`, such as patients, that have samples in more than one split.
fn check_groups(checker: &mut Checker, column: usize) {
    let mut samples_by_value = IndexMap::<&str, Vec<usize>>::new();
    for (sample, entry) in checker.entries.iter().enumerate() {
        let value = &entry.columns[column];
        if !value.is_empty() {
            samples_by_value.entry(value).or_default().push(sample);
        }
    }
    samples_by_value.retain(|_, samples| spans_splits(checker, samples));

    let mut leaks = Vec::new();
    for samples in samples_by_value.values() {
        flag_together(checker, samples, &mut leaks);
    }
    let values = abridged(samples_by_value.keys());
    let problem = format!("more than one split holds {} {values}", checker.schema.columns[column]);
    checker.error("leak", &problem, leaks);
}

/// Reports the samples that are on the id lists of several splits, such as both `train.txt` and `val.txt`. Each was
/// assigned only to the first of those splits, so its columns do not show the leak.
fn check_lists(checker: &mut Checker, context: &Context) {
    let listed_twice: HashSet<&str> = context.listed_twice.iter().map(String::as_str).collect();
    let samples = (0..checker.entries.len()).filter(|&sample| listed_twice.contains(checker.id(sample)));
    let leaks: Vec<Flagged> = samples.map(Flagged::new).collect();
    checker.error("leak", "listed in more than one split", leaks);
}

fn spans_splits(checker: &Checker, samples: &[usize]) -> bool {
    let mut splits = samples.iter().map(|&sample| checker.split(sample)).filter(|split| !split.is_empty());
    let Some(first) = splits.next() else { return false };
    splits.any(|split| split != first)
}

/// Flags a set of samples that share an array or a patient. The first sample's detail lists the set's ids, abridged.
fn flag_together(checker: &Checker, samples: &[usize], flagged: &mut Vec<Flagged>) {
    let Some((&first, others)) = samples.split_first() else { return };
    flagged.push(Flagged::with_detail(first, abridged(samples.iter().map(|&sample| checker.id(sample)))));
    flagged.extend(others.iter().copied().map(Flagged::new));
}
