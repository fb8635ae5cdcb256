//! A test of one column of a sample, such as `split=train` or `age>=40`.
//!
//! A *cell* is one sample's value in one column.

use std::cmp::Ordering;
use std::str::FromStr;

use crate::lookup::shared_id;
use crate::spelling::unknown;
use crate::{Entry, Error, Result, Schema};

/// The operators of a condition's text. Each comes before the shorter ones that it starts with.
const OPERATORS: [&str; 7] = ["==", "!=", "<=", ">=", "=", "<", ">"];

/// A longer number may lose digits as a float, so it is only compared as text.
const MAX_EXACT_NUMBER_LEN: usize = 15;

/// What a [`Condition`] asks of a sample's cell.
///
/// Cells are compared for equality as text, so `007` is not `7`, except in a column of numbers. They are ordered
/// numerically if both sides are numbers, and otherwise naturally, with `a9` before `a10`. An empty cell fails every
/// test of order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// The cell equals one of these values. As in a condition's text, the value `a,b` matches the cells `a`, `b` and
    /// `a,b`.
    OneOf(Vec<String>),
    /// The opposite of [`Self::OneOf`].
    NoneOf(Vec<String>),
    LessThan(String),
    AtMost(String),
    GreaterThan(String),
    AtLeast(String),
}

impl Comparison {
    fn operator(&self) -> &'static str {
        match self {
            Self::OneOf(_) => "=",
            Self::NoneOf(_) => "!=",
            Self::LessThan(_) => "<",
            Self::AtMost(_) => "<=",
            Self::GreaterThan(_) => ">",
            Self::AtLeast(_) => ">=",
        }
    }

    /// What follows the operator in a condition's text.
    fn operand(&self) -> String {
        match self {
            Self::OneOf(values) | Self::NoneOf(values) => values.join(","),
            Self::LessThan(bound) | Self::AtMost(bound) | Self::GreaterThan(bound) | Self::AtLeast(bound) => {
                bound.clone()
            }
        }
    }
}

/// A test of one column. The id counts as a column too.
///
/// As text it is `column=a,b`, `column!=a,b`, or a column and a bound with `<`, `<=`, `>` or `>=` between them.
#[derive(Clone, Debug)]
pub struct Condition {
    /// What messages call the condition.
    text: String,
    column: String,
    comparison: Comparison,
    /// The bound, or the values with commas between them, without spaces at either end.
    operand: String,
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || "expected COLUMN=VALUE, or one of != < <= > >= in place of =".to_owned();
        let operator_start = text.find(['=', '!', '<', '>']).ok_or_else(malformed)?;
        let (column, rest) = text.split_at(operator_start);
        if column.trim().is_empty() {
            return Err(malformed());
        }
        let operator = OPERATORS.into_iter().find(|operator| rest.starts_with(operator)).ok_or_else(malformed)?;
        let operand = &rest[operator.len()..];
        let values = || operand.split(',').map(str::to_owned).collect();
        let comparison = match operator {
            "<" => Comparison::LessThan(operand.to_owned()),
            "<=" => Comparison::AtMost(operand.to_owned()),
            ">" => Comparison::GreaterThan(operand.to_owned()),
            ">=" => Comparison::AtLeast(operand.to_owned()),
            "!=" => Comparison::NoneOf(values()),
            _ => Comparison::OneOf(values()),
        };
        Ok(Self { text: text.to_owned(), ..Self::new(column, comparison) })
    }
}

impl Condition {
    /// A condition on `column`, whose name may have any letter case. Spaces around the name and the values are ignored.
    pub fn new(column: &str, comparison: Comparison) -> Self {
        let operand = comparison.operand();
        Self {
            text: format!("{column}{}{operand}", comparison.operator()),
            column: column.trim().to_owned(),
            comparison,
            operand: operand.trim().to_owned(),
        }
    }

    /// The condition as it was written, or as it would be written.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn column(&self) -> &str {
        &self.column
    }

    /// Whether the sample with this entry passes. It is an error if the schema has no such column.
    pub fn holds(&self, schema: &Schema, entry: &Entry) -> Result<bool> {
        let cell = self.cell(schema, entry)?;
        let is_listed = || self.values_matching(schema, cell).next().is_some();
        let order = || order_of(cell, &self.operand);
        Ok(match self.comparison {
            Comparison::OneOf(_) => is_listed(),
            Comparison::NoneOf(_) => !is_listed(),
            Comparison::LessThan(_) => order().is_some_and(Ordering::is_lt),
            Comparison::AtMost(_) => order().is_some_and(Ordering::is_le),
            Comparison::GreaterThan(_) => order().is_some_and(Ordering::is_gt),
            Comparison::AtLeast(_) => order().is_some_and(Ordering::is_ge),
        })
    }

    /// The text that a sample has in the condition's column.
    pub(super) fn cell<'a>(&self, schema: &Schema, entry: &'a Entry) -> Result<&'a str> {
        if let Some(column) = schema.column(&self.column) {
            return Ok(&entry.columns[column]);
        }
        if self.is_on_id() {
            return Ok(&entry.id);
        }
        let mut known = vec!["id"];
        known.extend(schema.columns.iter().map(String::as_str));
        Err(self.error(unknown("column", &self.column, &known)))
    }

    /// Whether the condition has a list of values, and not a bound.
    pub(super) fn has_values(&self) -> bool {
        matches!(self.comparison, Comparison::OneOf(_) | Comparison::NoneOf(_))
    }

    /// The values of a condition that has them, split at every comma.
    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        self.operand.split(',').map(str::trim)
    }

    /// The items of [`Self::values`] that match `cell`. A cell that contains commas matches consecutive values that
    /// spell it out, so `Smith, John` matches `name=Smith, John`.
    pub(super) fn values_matching<'a>(&'a self, schema: &Schema, cell: &'a str) -> impl Iterator<Item = &'a str> {
        let is_numeric = schema.column(&self.column).is_some_and(|column| schema.is_numeric(column));
        let spans_values = cell.contains(',') && format!(",{},", self.operand).contains(&format!(",{cell},"));
        self.values().filter(move |&value| {
            value == cell
                || (spans_values && cell.contains(value))
                || (self.is_on_id() && value == shared_id(cell))
                || (is_numeric && is_same_number(value, cell))
        })
    }

    pub(super) fn error(&self, cause: String) -> Error {
        Error::Filter { condition: self.text.clone(), cause }
    }

    fn is_on_id(&self) -> bool {
        self.column.eq_ignore_ascii_case("id")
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
    let starts_with_digit = cell.starts_with(|first: char| first.is_ascii_digit());
    match (cell.parse::<f64>(), bound.parse::<f64>()) {
        (Ok(cell), Ok(bound)) => cell.partial_cmp(&bound),
        (Err(_), Ok(_)) if !starts_with_digit => None,
        _ => Some(natord::compare(cell, bound)),
    }
}

#[cfg(test)]
mod tests {
    use patchlens_compute::DType;

    use super::*;

    /// The `cells` that pass `condition`. Each is used as a sample's id, its numeric `age` and its text `name`.
    fn passing<'a>(condition: &Condition, cells: &[&'a str]) -> Vec<&'a str> {
        let schema = Schema {
            columns: vec!["age".into(), "name".into()],
            numbers: [("age".into(), DType::Float64)].into(),
            ..Schema::default()
        };
        let passes = |cell: &&str| {
            let entry = Entry { id: cell.to_string(), columns: vec![cell.to_string(); 2] };
            condition.holds(&schema, &entry).unwrap()
        };
        cells.iter().copied().filter(passes).collect()
    }

    fn check(text: &str, cells: &[&str], expected: &[&str]) {
        assert_eq!(passing(&text.parse().unwrap(), cells), expected, "{text}");
    }

    #[test]
    fn equality_is_of_text_except_in_a_column_of_numbers() {
        check("name=7", &["7", "007", "7.0"], &["7"]);
        check("AGE == 7", &["7", "007", "7.0", "8"], &["7", "007", "7.0"]);
        check("age=9007199254740993", &["9007199254740992", "9007199254740993"], &["9007199254740993"]);
        check("name!=a, b", &["a", "b", "c", ""], &["c", ""]);
        check("name=Smith, John", &["Smith, John", "Smith, Jo"], &["Smith, John"]);
        check("id=slide", &["slide", "slide#1", "slides"], &["slide", "slide#1"]);
    }

    #[test]
    fn order_is_numeric_or_else_natural() {
        check("age<10", &["9.5", "10", "", "nan", "old", "9 years"], &["9.5", "9 years"]);
        check("name>=a9", &["a8", "a9", "a10"], &["a9", "a10"]);
    }

    #[test]
    fn a_built_condition_has_the_text_and_the_results_of_a_parsed_one() {
        let values = vec!["1".to_owned(), "3".to_owned()];
        let cases = [
            (Comparison::OneOf(values.clone()), "age=1,3", vec!["1", "3"]),
            (Comparison::NoneOf(values), "age!=1,3", vec!["2"]),
            (Comparison::LessThan("2".into()), "age<2", vec!["1"]),
            (Comparison::AtMost("2".into()), "age<=2", vec!["1", "2"]),
            (Comparison::GreaterThan("2".into()), "age>2", vec!["3"]),
            (Comparison::AtLeast("2".into()), "age>=2", vec!["2", "3"]),
        ];
        for (comparison, text, expected) in cases {
            let built = Condition::new("age", comparison);
            assert_eq!(built.text(), text);
            assert_eq!(passing(&built, &["1", "2", "3"]), expected, "{text}");
            check(text, &["1", "2", "3"], &expected);
        }
    }

    #[test]
    fn text_without_a_column_or_an_operator_is_refused() {
        for text in ["train", " =train", "split!train"] {
            assert!(text.parse::<Condition>().is_err(), "{text}");
        }
    }
}
