//! One cell of a table: telling numbers and lists from text, without changing how a number was written.

use patchlens_compute::Tensor;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::python_json::NON_FINITE;

/// The spellings of NaN and infinity that count as numbers in a CSV file.
const NON_FINITE_SPELLINGS: [&str; 8] = ["nan", "NaN", "inf", "-inf", "Inf", "-Inf", "Infinity", "-Infinity"];

/// The usual words for a missing number, in any letter case.
const MISSING_VALUE_WORDS: [&str; 5] = ["na", "n/a", "#n/a", "null", "none"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    #[default]
    Empty,
    Text(String),
    /// A number, as it was written.
    Number(String),
    /// A list of numbers, or of lists of one length, as int64 or float64.
    List(#[serde(with = "super::saved_list")] Box<Tensor>),
}

impl Cell {
    /// Reads a cell of a CSV file. Only a number in its usual spelling counts as one. So `007` and `+4` stay text, and
    /// ids keep their exact spelling.
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        if text.is_empty() {
            return Self::Empty;
        }
        if is_number(text) {
            return Self::Number(text.into());
        }
        if text.starts_with('[')
            && let Ok(json) = serde_json::from_str(text)
            && let Some(tensor) = tensor_from_lists(&json)
        {
            return Self::List(Box::new(tensor));
        }
        Self::Text(text.into())
    }

    /// The cell for a JSON value. What is neither a number nor a list of numbers becomes text.
    pub(super) fn from_json(value: Value) -> Self {
        match value {
            Value::Null => Self::Empty,
            Value::String(text) if NON_FINITE.contains(&text.as_str()) => Self::Number(text),
            Value::String(text) => Self::Text(text),
            Value::Number(number) => Self::Number(number.to_string()),
            other => match tensor_from_lists(&other) {
                Some(tensor) => Self::List(Box::new(tensor)),
                None => Self::Text(other.to_string()),
            },
        }
    }

    /// Whether the cell is one of the usual words for a missing number, such as `N/A`.
    pub fn is_missing_value(&self) -> bool {
        matches!(self, Self::Text(text) if MISSING_VALUE_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text)))
    }

    /// Reads a text such as `1,5` as a number with a decimal comma.
    pub fn as_decimal_comma_number(&self) -> Option<Self> {
        let Self::Text(text) = self else { return None };
        let (whole, fraction) = text.split_once(',')?;
        match Self::parse(&format!("{whole}.{fraction}")) {
            number @ Self::Number(_) => Some(number),
            _ => None,
        }
    }

    /// The cell as text. A list is written in brackets.
    pub fn text(&self) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Text(text) | Self::Number(text) => text.clone(),
            Self::List(tensor) => nested_list_text(tensor, tensor.shape(), 0),
        }
    }
}

/// Whether `text` is a number as JSON spells them. The zero before a point may be left out, as in `-.5`.
fn is_number(text: &str) -> bool {
    let is_json_number = |text: &str| serde_json::from_str::<serde_json::Number>(text).is_ok();
    if text.trim_start_matches('-').starts_with('.') {
        return is_json_number(&text.replacen('.', "0.", 1));
    }
    NON_FINITE_SPELLINGS.contains(&text) || is_json_number(text)
}

/// Converts a JSON list to a tensor. Returns `None` unless it is a list of numbers, or a rectangular nested list of
/// them.
fn tensor_from_lists(value: &Value) -> Option<Tensor> {
    let mut shape = Vec::new();
    let mut items = vec![value];
    while let Some(Value::Array(first)) = items.first() {
        let len = first.len();
        let mut inner_items = Vec::new();
        for item in &items {
            match item {
                Value::Array(list) if list.len() == len => inner_items.extend(list),
                _ => return None,
            }
        }
        shape.push(len);
        items = inner_items;
    }
    if shape.is_empty() {
        return None;
    }
    if let Some(integers) = items.iter().map(|item| item.as_i64()).collect::<Option<Vec<i64>>>() {
        return Some(Tensor::from_values(&shape, &integers));
    }
    let floats: Vec<f64> = items.into_iter().map(as_float).collect::<Option<_>>()?;
    Some(Tensor::from_values(&shape, &floats))
}

fn as_float(value: &Value) -> Option<f64> {
    match value {
        Value::String(text) if NON_FINITE.contains(&text.as_str()) => text.parse().ok(),
        _ => value.as_f64(),
    }
}

/// Writes the part of `tensor` that has `shape` and starts at element number `first`.
fn nested_list_text(tensor: &Tensor, shape: &[usize], first: usize) -> String {
    let Some((&len, item_shape)) = shape.split_first() else { return tensor.format(first) };
    let item_len: usize = item_shape.iter().product();
    let items: Vec<String> =
        (0..len).map(|number| nested_list_text(tensor, item_shape, first + number * item_len)).collect();
    format!("[{}]", items.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_usual_spellings_are_numbers() {
        for text in ["4", "-.5", "1e-3", "nan"] {
            assert_eq!(Cell::parse(text), Cell::Number(text.into()));
        }
        for text in ["007", "+4", "1.", "."] {
            assert_eq!(Cell::parse(text), Cell::Text(text.into()));
        }
    }

    #[test]
    fn only_lists_of_one_shape_are_tensors() {
        assert_eq!(Cell::parse("[[1,2],[3,4]]").text(), "[[1, 2], [3, 4]]");
        assert_eq!(Cell::parse("[[1,2],[3]]"), Cell::Text("[[1,2],[3]]".into()));
    }
}
