//! Reading numbers, words and lists from TOML values, in any of the ways that people type them.
//!
//! A value may come from a command line or a form's text box, so `128,128,64` and `128x128x64` are as good as `[128,
//! 128, 64]`, and one item is as good as a list of one. Each function returns `None` if the value cannot be read as its
//! type.

use toml::Value;

use super::types::IdChange;

/// The items of a TOML list, or of a text such as `1,2` or `(1, 2)`. Any other value counts as a list of one item.
/// Returns `None` for an empty list.
fn items(value: &Value, separators: &[char]) -> Option<Vec<Value>> {
    let items: Vec<Value> = match value {
        Value::Array(items) => items.clone(),
        Value::String(text) => {
            let inside = text.trim_matches(['(', ')', '[', ']', '{', '}', ' ']);
            inside.split(separators).map(str::trim).filter(|item| !item.is_empty()).map(Value::from).collect()
        }
        other => vec![other.clone()],
    };
    if items.is_empty() { None } else { Some(items) }
}

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Integer(integer) => Some(*integer as f64),
        Value::Float(float) => Some(*float),
        Value::String(text) => text.trim().parse().ok(),
        _ => None,
    }
}

pub(super) fn numbers(value: &Value) -> Option<Vec<f64>> {
    items(value, &[',', ' '])?.iter().map(number).collect()
}

fn integer(value: &Value) -> Option<i64> {
    number(value).filter(|number| number.fract() == 0.0).map(|number| number as i64)
}

pub(super) fn integers(value: &Value) -> Option<Vec<i64>> {
    items(value, &[',', 'x', '×', ' '])?.iter().map(integer).collect()
}

/// Lists of integers, any of which may be written as its only integer. In a text, the outer brackets are left out.
pub(super) fn integer_lists(value: &Value) -> Option<Vec<Vec<i64>>> {
    let lists = match value {
        Value::String(text) => items(&format!("[{text}]").parse().ok()?, &[])?,
        other => items(other, &[])?,
    };
    lists.iter().map(integers).collect()
}

pub(super) fn boolean(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| text(value)?.to_lowercase().parse().ok())
}

/// A string that is not blank, without the spaces around it.
pub(super) fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

/// A list of names, any of which may be written as an integer.
pub(super) fn words(value: &Value) -> Option<Vec<String>> {
    let word = |item: &Value| match item {
        Value::String(text) => Some(text.clone()),
        Value::Integer(integer) => Some(integer.to_string()),
        _ => None,
    };
    items(value, &[','])?.iter().map(word).collect()
}

/// Ids and their new ids, from a table, a list of pairs, or a text such as `4=3, 255=0`.
pub(super) fn id_changes(value: &Value) -> Option<Vec<IdChange>> {
    if let Value::Table(table) = value {
        return table.iter().map(|(from, to)| Some(IdChange { from: from.parse().ok()?, to: integer(to)? })).collect();
    }
    let change = |pair: &Value| match &items(pair, &['=', ':'])?[..] {
        [from, to] => Some(IdChange { from: integer(from)?, to: integer(to)? }),
        _ => None,
    };
    items(value, &[','])?.iter().map(change).collect()
}
