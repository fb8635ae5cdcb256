//! A [`Condition`] as it applies to one dataset, whose own values decide what the condition's text means.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::HashSet;

use indexmap::IndexSet;
use patchlens_value_list::ColumnValues;

use super::{Comparison, Condition};
use crate::lookup::shared_id;
use crate::{Entry, Result, Schema};

/// A longer number may lose digits as a float, so it is only compared as text.
const MAX_EXACT_NUMBER_LEN: usize = 15;

/// Tests the samples of one dataset against a condition.
pub(crate) struct Matcher {
    comparison: Comparison,
    /// The number of the column, or `None` for the id.
    column: Option<usize>,
    is_numeric: bool,
    /// The values that the condition lists. There are none if it has a bound.
    values: IndexSet<String>,
    /// The values that also stand for all the rows of a file, as `slide` does for `slide#0` and `slide#1`.
    shared_ids: HashSet<String>,
}

impl Matcher {
    /// `entries` are those of the whole dataset, so that a condition means the same whatever others come before it. They
    /// are read only if the meaning depends on them.
    pub(crate) fn new<E: Borrow<Entry>>(
        condition: &Condition,
        schema: &Schema,
        entries: impl Iterator<Item = Result<E>> + Clone,
    ) -> Result<Self> {
        let column = condition.column_in(schema)?;
        let mut matcher = Self {
            comparison: condition.comparison().clone(),
            column,
            is_numeric: column.is_some_and(|column| schema.is_numeric(column)),
            values: IndexSet::new(),
            shared_ids: HashSet::new(),
        };
        let (Comparison::OneOf(lists) | Comparison::NoneOf(lists)) = condition.comparison() else { return Ok(matcher) };

        let mut column_values = ColumnValues::default();
        if lists.iter().any(|list| ColumnValues::could_matter_to(list)) {
            for entry in entries.clone() {
                let entry = entry?;
                let cell = matcher.cell(entry.borrow());
                column_values.add(cell);
                if condition.is_on_id() {
                    column_values.add(shared_id(cell));
                }
            }
        }
        matcher.values = lists.iter().flat_map(|list| column_values.split(list)).collect();
        if lists.is_empty() {
            // As text, a list of nothing is `column=`, which asks for an empty cell.
            matcher.values.insert(String::new());
        }

        if condition.is_on_id() {
            // A value that is exactly some sample's id means that sample and no other.
            let mut shared_ids: HashSet<String> = matcher.values.iter().cloned().collect();
            for entry in entries {
                shared_ids.remove(matcher.cell(entry?.borrow()));
            }
            matcher.shared_ids = shared_ids;
        }
        Ok(matcher)
    }

    /// Whether the sample with this entry passes.
    pub(crate) fn holds(&self, entry: &Entry) -> bool {
        let cell = self.cell(entry);
        let is_listed = || self.values_matching(cell).next().is_some();
        match &self.comparison {
            Comparison::OneOf(_) => is_listed(),
            Comparison::NoneOf(_) => !is_listed(),
            Comparison::LessThan(bound) => order_of(cell, bound).is_some_and(Ordering::is_lt),
            Comparison::AtMost(bound) => order_of(cell, bound).is_some_and(Ordering::is_le),
            Comparison::GreaterThan(bound) => order_of(cell, bound).is_some_and(Ordering::is_gt),
            Comparison::AtLeast(bound) => order_of(cell, bound).is_some_and(Ordering::is_ge),
        }
    }

    /// The text that a sample has in the condition's column.
    pub(super) fn cell<'a>(&self, entry: &'a Entry) -> &'a str {
        self.column.map_or(&entry.id, |column| &entry.columns[column])
    }

    /// The values that the condition lists.
    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(String::as_str)
    }

    /// The items of [`Self::values`] that match `cell`.
    pub(super) fn values_matching<'a>(&'a self, cell: &'a str) -> impl Iterator<Item = &'a str> {
        let as_text = self.values.get(cell).into_iter().chain(self.shared_ids.get(shared_id(cell)));
        let numbers = self.is_numeric.then_some(&self.values).into_iter().flatten();
        as_text.chain(numbers.filter(move |value| is_same_number(value, cell))).map(String::as_str)
    }
}

fn is_same_number(a: &str, b: &str) -> bool {
    if a.len() > MAX_EXACT_NUMBER_LEN || b.len() > MAX_EXACT_NUMBER_LEN {
        return false;
    }
    a.parse::<f64>().is_ok_and(|a| b.parse() == Ok(a))
}

/// How a cell compares with a bound. `None` for an empty cell, for NaN, and for a word that is compared with a number.
fn order_of(cell: &str, bound: &str) -> Option<Ordering> {
    if cell.is_empty() {
        return None;
    }
    let bound = bound.trim();
    // A timestamp in nanoseconds has more digits than a float.
    if let (Ok(cell), Ok(bound)) = (cell.parse::<i128>(), bound.parse::<i128>()) {
        return Some(cell.cmp(&bound));
    }
    let starts_with_digit = cell.starts_with(|first: char| first.is_ascii_digit());
    match (cell.parse::<f64>(), bound.parse::<f64>()) {
        (Ok(cell), Ok(bound)) => cell.partial_cmp(&bound),
        (Err(_), Ok(_)) if !starts_with_digit => None,
        _ => Some(natord::compare(cell, bound)),
    }
}
