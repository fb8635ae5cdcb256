//! Works out the schema of a store whose samples were packed at different times, perhaps with different fields and
//! columns.

use patchlens_compute::DType;
use patchlens_dataset::{Schema, abridged};

use super::planned_sample::PlannedSample;
use crate::error::Result;
use crate::output::Output;

/// A float64 holds every whole number up to this exactly.
const MAX_EXACT_IN_FLOAT: u64 = 1 << 53;

/// As [`Schema::united`], with an error that names the output.
pub(super) fn unite<'a>(output: &Output, schemas: impl IntoIterator<Item = &'a Schema>) -> Result<Schema> {
    Schema::united(schemas).map_err(|clashes| {
        output.conflict(format!(
            "the field {} meant something else when it was packed before; pack this source into a store of its own",
            abridged(clashes)
        ))
    })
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
