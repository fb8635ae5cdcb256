//! Works out the schema of a store whose samples were packed at different times, perhaps with different fields and
//! columns.

use indexmap::IndexSet;
use patchlens_compute::DType;
use patchlens_dataset::{Meaning, Schema, abridged};

use super::planned_sample::PlannedSample;
use crate::error::Result;
use crate::output::Output;

/// A float64 holds every whole number up to this exactly.
const MAX_EXACT_IN_FLOAT: u64 = 1 << 53;

/// The fields and columns of all the schemas, in the order in which they first appear.
///
/// It is an error if one field has two meanings. The unit is the first schema's, so adding samples never changes it.
pub(super) fn unite<'a>(output: &Output, schemas: impl IntoIterator<Item = &'a Schema>) -> Result<Schema> {
    let mut united = Schema::default();
    let mut clashes = IndexSet::new();
    for (number, schema) in schemas.into_iter().enumerate() {
        if number == 0 {
            united.unit.clone_from(&schema.unit);
        }
        for (name, meaning) in &schema.fields {
            let first_meaning = united.fields.entry(name.clone()).or_insert_with(|| meaning.clone());
            match united_meaning(first_meaning, meaning) {
                Some(united) => *first_meaning = united,
                None => _ = clashes.insert(name),
            }
        }
        for name in &schema.columns {
            add_column(&mut united, name, schema.numbers.get(name).copied());
        }
    }
    if !clashes.is_empty() {
        return Err(output.conflict(format!(
            "the field {} meant something else when it was packed before; pack this source into a store of its own",
            abridged(clashes)
        )));
    }
    Ok(united)
}

/// The meaning of a field that was packed with both of these, or `None` if they contradict each other.
///
/// An encoding that was decided from the values gives way to a better founded one. So empty masks do not settle it, and
/// a store of the first release, which has none, gets one.
fn united_meaning(first: &Meaning, second: &Meaning) -> Option<Meaning> {
    let without_encoding = |meaning: &Meaning| Meaning { encoding: None, inferred: None, ..meaning.clone() };
    if without_encoding(first) != without_encoding(second) {
        return None;
    }
    let [first_basis, second_basis] = [first, second].map(EncodingBasis::of);
    if first_basis.min(second_basis) >= EncodingBasis::Evidence && first.encoding != second.encoding {
        return None;
    }
    Some(if second_basis > first_basis { second.clone() } else { first.clone() })
}

/// What a field's encoding rests on, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum EncodingBasis {
    /// No label was seen in any mask with several channels.
    Assumption,
    /// There is no encoding, so the store's reader decides on one from the stored values.
    Undecided,
    Evidence,
    Layout,
}

impl EncodingBasis {
    fn of(meaning: &Meaning) -> Self {
        match (meaning.encoding, meaning.inferred) {
            (None, _) => Self::Undecided,
            (Some(_), None) => Self::Layout,
            (Some(_), Some(inferred)) if inferred.has_evidence => Self::Evidence,
            (Some(_), Some(_)) => Self::Assumption,
        }
    }
}

/// Adds a column, whose `dtype` is `None` if it holds text. A column that is text in any schema is text in the result.
fn add_column(schema: &mut Schema, name: &str, dtype: Option<DType>) {
    if let Some(column) = schema.column(name) {
        if dtype.is_none() {
            schema.numbers.shift_remove(&schema.columns[column]);
        }
        return;
    }
    schema.columns.push(name.into());
    if let Some(dtype) = dtype {
        schema.numbers.insert(name.into(), dtype);
    }
}

/// Changes an integer column to float64 if any of its cells is not an integer, or to text if float64 would round its
/// numbers.
///
/// Samples that were packed at different times may leave gaps in such a column.
pub(super) fn widen_integer_columns(schema: &mut Schema, samples: &[PlannedSample]) {
    for (column, name) in schema.columns.iter().enumerate() {
        let integers = || samples.iter().map(|sample| sample.entry.columns[column].parse::<i64>());
        if schema.numbers.get(name) != Some(&DType::Int64) || integers().all(|cell| cell.is_ok()) {
            continue;
        }
        if integers().flatten().any(|number| number.unsigned_abs() > MAX_EXACT_IN_FLOAT) {
            schema.numbers.shift_remove(name);
        } else {
            schema.numbers.insert(name.clone(), DType::Float64);
        }
    }
}
