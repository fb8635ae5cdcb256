//! The last step in opening files: deciding whether each column holds text, numbers, or lists of numbers.
//!
//! A *cell* is one sample's value in one column. A column of lists becomes a field, so the schema's columns are
//! numbered differently from a sample's cells.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use patchlens_compute::{DType, Fresh, Tensor, convert};
use patchlens_formats::table::Cell;
use serde::{Deserialize, Serialize};

use super::sample_list::{Sample, SampleList};
use crate::document::unknown;
use crate::layout::as_name;
use crate::schema::SPLIT_COLUMN;
use crate::{Layout, Meaning, Result, Role, Schema, abridged, natural_order};

/// An integer that is written with more characters than this may lose precision as a float64.
const MAX_EXACT_INTEGER_LEN: usize = 15;

/// A dataset's schema, and which of a sample's cells holds each of its columns and list fields.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SchemaCells {
    pub(super) schema: Schema,
    /// For each of the schema's columns, its index in [`Sample::cells`].
    pub(super) columns: Vec<usize>,
    /// For each field that is a list of numbers in a table, its index in [`Sample::cells`], by the field's name.
    pub(super) list_fields: IndexMap<String, usize>,
}

impl SampleList {
    /// Puts the samples in their final order, and makes their schema. A column without any value is left out.
    pub(super) fn finish(&mut self, layout: &Layout) -> Result<SchemaCells> {
        self.samples.sort_by(|a, b| natural_order(&a.id, &b.id));
        let mut result = SchemaCells::default();
        for (field, (name, rule)) in layout.fields.iter().enumerate() {
            if !rule.optional || self.groups.iter().any(|group| group.fields[field].is_some()) {
                result.schema.fields.insert(name.clone(), rule.meaning.clone());
            }
        }
        let column_names: Vec<String> = self.columns.iter().map(str::to_owned).collect();
        for (column, name) in column_names.into_iter().enumerate() {
            self.add_to_schema(&mut result, column, name);
        }

        if let Some(group) = &layout.group {
            let Some(column) = self.columns.find(&group.name) else {
                let cause = unknown("column", &group.name, &result.schema.columns);
                return Err(layout.document.error(group.span.clone(), cause).into());
            };
            let leaking = self.values_in_several_splits(column);
            if !leaking.is_empty() {
                self.note(format!("more than one split holds {} {}", group.name, abridged(leaking)));
            }
        }
        Ok(result)
    }

    /// Adds one column of cells to `result`: as a field if they are all lists, and otherwise as a column.
    fn add_to_schema(&mut self, result: &mut SchemaCells, column: usize, mut name: String) {
        if are_numbers_with_gaps(filled_cells(&self.samples, column)) {
            clear_gaps(cells_mut(&mut self.samples, column));
        }
        make_lists_uniform(&mut self.samples, column);
        let cells: Vec<&Cell> = filled_cells(&self.samples, column).collect();
        if cells.is_empty() {
            return;
        }
        let schema = &mut result.schema;
        if schema.fields.keys().any(|field| field.eq_ignore_ascii_case(&name)) {
            name += "_column";
        }
        if cells.iter().all(|cell| matches!(cell, Cell::List(_))) {
            schema.fields.insert(as_name(&name), Meaning { role: Role::Array, ..Meaning::default() });
            result.list_fields.insert(as_name(&name), column);
            return;
        }
        if let Some(dtype) = number_dtype(&cells, self.samples.len()) {
            schema.numbers.insert(name.clone(), dtype);
        }
        if let Some(word) = word_among_numbers(&cells) {
            self.note(format!("the column `{name}` is taken as text, as {word:?} is no plain number"));
        }
        schema.columns.push(name);
        result.columns.push(column);
    }

    /// The values of `column`, such as patients, that have samples in more than one split.
    fn values_in_several_splits(&self, column: usize) -> BTreeSet<String> {
        let mut leaking = BTreeSet::new();
        let Some(split_column) = self.columns.find(SPLIT_COLUMN) else { return leaking };
        let mut first_splits = HashMap::new();
        for sample in &self.samples {
            let value = sample.cell(column).text();
            let split = sample.cell(split_column).text();
            if value.is_empty() || split.is_empty() {
                continue;
            }
            let first_split = first_splits.entry(value.clone()).or_insert_with(|| split.clone());
            if *first_split != split {
                leaking.insert(value);
            }
        }
        leaking
    }
}

fn filled_cells(samples: &[Sample], column: usize) -> impl Iterator<Item = &Cell> + Clone {
    samples.iter().map(move |sample| sample.cell(column)).filter(|cell| **cell != Cell::Empty)
}

fn cells_mut(samples: &mut [Sample], column: usize) -> impl Iterator<Item = &mut Cell> {
    samples.iter_mut().filter_map(move |sample| sample.cells.get_mut(column))
}

fn is_number(cell: &Cell) -> bool {
    matches!(cell, Cell::Number(_))
}

/// Whether the filled `cells` are numbers, apart from words for a missing one such as `n/a`.
fn are_numbers_with_gaps<'a>(mut cells: impl Iterator<Item = &'a Cell> + Clone) -> bool {
    cells.clone().any(is_number) && cells.all(|cell| is_number(cell) || cell.is_missing_value())
}

fn clear_gaps<'a>(cells: impl Iterator<Item = &'a mut Cell>) {
    for cell in cells.filter(|cell| cell.is_missing_value()) {
        *cell = Cell::Empty;
    }
}

/// The dtype in a batch of a column with a cell for each sample, or `None` if it is text. Among numbers, the words for
/// a missing one are emptied.
pub(crate) fn column_dtype(cells: &mut [Cell]) -> Option<DType> {
    let is_filled = |cell: &&Cell| **cell != Cell::Empty;
    if !are_numbers_with_gaps(cells.iter().filter(is_filled)) {
        return None;
    }
    clear_gaps(cells.iter_mut());
    number_dtype(&Vec::from_iter(cells.iter().filter(is_filled)), cells.len())
}

/// Gives all the lists of a column one dtype, and gives an empty list the inner axes of the others.
fn make_lists_uniform(samples: &mut [Sample], column: usize) {
    let lists = || samples.iter().filter_map(|sample| sample.list(column));
    let dtype = if lists().any(|list| list.dtype().is_float()) { DType::Float64 } else { DType::Int64 };
    let mut empty_shape = vec![0];
    if let Some(example) = lists().find(|list| !list.is_empty()) {
        empty_shape.extend(&example.shape()[1..]);
    }
    for cell in cells_mut(samples, column) {
        let Cell::List(list) = cell else { continue };
        if list.shape() == [0] {
            **list = Tensor::zeros(dtype, &empty_shape);
        } else if list.dtype() != dtype {
            **list = convert(list, dtype, &Fresh);
        }
    }
}

/// The dtype in a batch of a column with these filled cells, or `None` if the column is text.
///
/// A column of integers with empty cells becomes float64, so that an empty cell can be NaN. If that could lose digits,
/// the column stays text.
fn number_dtype(cells: &[&Cell], sample_count: usize) -> Option<DType> {
    let mut numbers = Vec::new();
    for cell in cells {
        let Cell::Number(text) = cell else { return None };
        numbers.push(text.as_str());
    }
    if numbers.len() == sample_count && numbers.iter().all(|text| text.parse::<i64>().is_ok()) {
        return Some(DType::Int64);
    }
    if numbers.into_iter().any(is_long_integer) { None } else { Some(DType::Float64) }
}

fn is_long_integer(text: &str) -> bool {
    text.len() > MAX_EXACT_INTEGER_LEN && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit())
}

/// If at least half of the filled cells look like numbers, the text of a cell that prevents the column from being
/// numeric.
fn word_among_numbers(cells: &[&Cell]) -> Option<String> {
    let has_decimal_comma = |cell: &Cell| cell.as_decimal_comma_number().is_some();
    let number_count = cells.iter().filter(|cell| is_number(cell) || has_decimal_comma(cell)).count();
    if 2 * number_count < cells.len() {
        return None;
    }
    // Digits with leading zeros are ids, which are meant as text and need no note.
    let is_word = |cell: &Cell| matches!(cell, Cell::Text(text) if !text.bytes().all(|byte| byte.is_ascii_digit()));
    // Prefer the first word that is neither a marker of a missing value nor a number with a decimal comma.
    let is_like_number = |cell: &Cell| cell.is_missing_value() || has_decimal_comma(cell);
    let word = cells.iter().filter(|cell| is_word(cell)).min_by_key(|cell| is_like_number(cell))?;
    Some(word.text())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_cells<T>(texts: &[&str], test: impl Fn(&[&Cell]) -> T) -> T {
        let cells: Vec<Cell> = texts.iter().map(|text| Cell::parse(text)).collect();
        test(&Vec::from_iter(&cells))
    }

    #[test]
    fn whole_numbers_with_gaps_are_floats_unless_that_would_change_them() {
        let dtype_of_two = |texts| with_cells(texts, |cells| number_dtype(cells, 2));
        assert_eq!(dtype_of_two(&["1", "9007199254740993"]), Some(DType::Int64));
        assert_eq!(dtype_of_two(&["1"]), Some(DType::Float64));
        assert_eq!(dtype_of_two(&["9007199254740993"]), None);
        assert_eq!(dtype_of_two(&["1", "007"]), None);
    }

    #[test]
    fn the_word_that_is_least_like_a_number_is_named() {
        assert_eq!(with_cells(&["1", "2,5", "n/a", "old"], word_among_numbers).as_deref(), Some("old"));
        assert_eq!(with_cells(&["1", "007"], word_among_numbers), None);
        assert_eq!(with_cells(&["1", "cat", "dog"], word_among_numbers), None);
    }
}
