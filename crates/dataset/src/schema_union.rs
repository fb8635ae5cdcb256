//! The schema of samples that come from several sources, perhaps with different fields and columns.

use indexmap::IndexSet;
use patchlens_compute::DType;

use crate::{Meaning, Schema};

impl Schema {
    /// The fields and columns of all the schemas, in the order in which they first appear. The unit is the first
    /// schema's, so adding samples never changes it.
    ///
    /// The error has the names of the fields that have two meanings.
    pub fn united<'a>(schemas: impl IntoIterator<Item = &'a Self>) -> Result<Self, IndexSet<&'a String>> {
        let mut united = Self::default();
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
        if clashes.is_empty() { Ok(united) } else { Err(clashes) }
    }
}

/// The meaning of a field that has both of these, or `None` if they contradict each other.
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
