//! The list of values in a condition such as `label=cat,dog`, and the column's name before it. The engine reads them
//! and the page writes them, and both do it here.
//!
//! Commas separate the values, except within a value that some sample has. Double quotes keep neighbours apart that
//! would otherwise be read as one value. Within them a quote is written twice, as in CSV.
//!
//! ```
//! use patchlens_value_list::ColumnValues;
//!
//! let column = ColumnValues::from_iter(["a", "b", "c", "a,b"]);
//! assert_eq!(column.split("b, c"), ["b", "c"]);
//! assert_eq!(column.split("a,b,c"), ["a,b", "c"]);
//! assert_eq!(column.split(r#""a","b""#), ["a", "b"]);
//! ```

mod column_name;

use std::collections::HashSet;

pub use column_name::{OPERATOR_CHARACTERS, split_quoted_column, written_column};

/// The values that samples have in one column, as far as they decide how a list is read.
#[derive(Default)]
pub struct ColumnValues {
    /// The values that have a comma, a quote, or a space at an end. No other can be misread.
    unusual: HashSet<String>,
    /// The most commas in any of them.
    most_commas: usize,
}

/// The first value of a list, and the list after it. `rest` is `None` at the end of the list.
struct Head<'a, Value> {
    value: Value,
    rest: Option<&'a str>,
}

/// Whether double quotes in a text are syntax, or characters like any other.
#[derive(Clone, Copy, PartialEq)]
enum Quotes {
    Syntax,
    Literal,
}

impl ColumnValues {
    /// Whether the way that `list` is read can depend on the column's values.
    pub fn could_matter_to(list: &str) -> bool {
        list.contains([',', '"']) || list.trim() != list
    }

    /// Records that a sample has `value`.
    pub fn add(&mut self, value: &str) {
        if Self::could_matter_to(value) && !self.unusual.contains(value) {
            self.most_commas = self.most_commas.max(value.matches(',').count());
            self.unusual.insert(value.to_owned());
        }
    }

    /// The values of a list. There is at least one, which may be empty.
    pub fn split(&self, list: &str) -> Vec<String> {
        let mut values = Vec::new();
        self.split_into(&mut values, list, Quotes::Syntax);
        values
    }

    /// The plainest list that [`Self::split`] reads as `values`.
    pub fn join(&self, values: &[String]) -> String {
        let plain = values.join(",");
        if self.split(&plain) == values {
            return plain;
        }
        Vec::from_iter(values.iter().map(|value| format!("\"{}\"", value.replace('"', "\"\"")))).join(",")
    }

    fn split_into(&self, values: &mut Vec<String>, list: &str, quotes: Quotes) {
        let mut unread = Some(list);
        while let Some(list) = unread {
            if let Some(Head { value, rest }) = self.known_head(list) {
                values.push(value.to_owned());
                unread = rest;
            } else if quotes == Quotes::Syntax
                && let Some(Head { value, rest }) = quoted_head(list)
            {
                self.split_into(values, &value, Quotes::Literal);
                unread = rest;
            } else {
                let Head { value, rest } = head_up_to(list, list.find(',').unwrap_or(list.len()));
                values.push(value.trim().to_owned());
                unread = rest;
            }
        }
    }

    /// The longest of the column's unusual values with which `list` starts.
    fn known_head<'a>(&self, list: &'a str) -> Option<Head<'a, &'a str>> {
        let ends = list.match_indices(',').map(|(index, _)| index).chain([list.len()]);
        let known = ends.take(self.most_commas + 1).filter_map(|end| {
            let Head { value, rest } = head_up_to(list, end);
            let value = [value, value.trim()].into_iter().find(|value| self.unusual.contains(*value))?;
            Some(Head { value, rest })
        });
        known.last()
    }
}

impl<Value: AsRef<str>> FromIterator<Value> for ColumnValues {
    fn from_iter<Values: IntoIterator<Item = Value>>(values: Values) -> Self {
        let mut column = Self::default();
        for value in values {
            column.add(value.as_ref());
        }
        column
    }
}

/// Cuts a list at `end`, which is the index of a comma or the list's length.
fn head_up_to(list: &str, end: usize) -> Head<'_, &str> {
    Head { value: &list[..end], rest: list.get(end + 1..) }
}

/// The first value of a list without its quotes, if the whole of that value is in quotes.
fn quoted_head(list: &str) -> Option<Head<'_, String>> {
    let mut unread = list.trim_start().strip_prefix('"')?;
    let mut value = String::new();
    loop {
        let (text, after_quote) = unread.split_once('"')?;
        value.push_str(text);
        if let Some(after_pair) = after_quote.strip_prefix('"') {
            value.push('"');
            unread = after_pair;
            continue;
        }
        let rest = match after_quote.trim_start() {
            "" => None,
            more => Some(more.strip_prefix(',')?),
        };
        return Some(Head { value, rest });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_a_sample_has_stays_whole() {
        let column = ColumnValues::from_iter(["maillot", "maillot, tank suit", "5\"", "\"x\"", "cat "]);
        assert_eq!(column.split(" maillot, tank suit ,maillot"), ["maillot, tank suit", "maillot"]);
        assert_eq!(column.split("maillot, bikini"), ["maillot", "bikini"]);
        assert_eq!(column.split("5\",\"x\",\"y\",\"z"), ["5\"", "\"x\"", "y", "\"z"]);
        assert_eq!(column.split("cat ,dog ,"), ["cat ", "dog", ""]);
    }

    #[test]
    fn every_choice_among_confusable_values_is_read_back_as_it_was_written() {
        let all = ["a", "b", "a,b", "a, b", "b,a,b", "c\"", ",", "é,"];
        let column = ColumnValues::from_iter(all);
        for choice in 1..1 << all.len() {
            let chosen = all.iter().enumerate().filter(|(index, _)| (choice >> index) & 1 == 1);
            let values: Vec<String> = chosen.map(|(_, value)| value.to_string()).collect();
            assert_eq!(column.split(&column.join(&values)), values);
        }
        assert_eq!(column.join(&["b".into(), "a".into()]), "b,a");
    }
}
