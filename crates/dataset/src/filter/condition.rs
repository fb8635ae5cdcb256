//! A test of one column of a sample, such as `split=train` or `age>=40`.
//!
//! A *cell* is one sample's value in one column.

use std::str::FromStr;

use patchlens_value_list::{OPERATOR_CHARACTERS, split_quoted_column, written_column};

use crate::spelling::unknown;
use crate::{Error, Result, Schema};

/// The operators of a condition's text. Each comes before the shorter ones that it starts with.
const OPERATORS: [&str; 7] = ["==", "!=", "<=", ">=", "=", "<", ">"];

/// What a [`Condition`] asks of a sample's cell.
///
/// Cells are compared for equality as text, so `007` is not `7`, except in a column of numbers. They are ordered
/// numerically if both sides are numbers, and otherwise naturally, with `a9` before `a10`. An empty cell fails every
/// test of order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// The cell equals one of these values. A value with commas, such as `a,b`, is that one value if a sample has it,
    /// and otherwise a list.
    OneOf(Vec<String>),
    /// The opposite of [`Self::OneOf`].
    NoneOf(Vec<String>),
    LessThan(String),
    AtMost(String),
    GreaterThan(String),
    AtLeast(String),
}

impl Comparison {
    /// Reads an operator and what follows it. Returns `None` if `text` starts with no operator.
    fn parse(text: &str) -> Option<Self> {
        let operator = OPERATORS.into_iter().find(|operator| text.starts_with(operator))?;
        let operand = text[operator.len()..].to_owned();
        Some(match operator {
            "<" => Self::LessThan(operand),
            "<=" => Self::AtMost(operand),
            ">" => Self::GreaterThan(operand),
            ">=" => Self::AtLeast(operand),
            // Only the dataset can tell which commas separate values.
            "!=" => Self::NoneOf(vec![operand]),
            _ => Self::OneOf(vec![operand]),
        })
    }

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
/// The column's name may hold those characters too, and may stand between backticks.
#[derive(Clone, Debug)]
pub struct Condition {
    /// What messages call the condition.
    text: String,
    column: String,
    comparison: Comparison,
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let first = Self::quoted_reading(text).or_else(|| Self::plain_readings(text).next());
        first.ok_or_else(|| "expected COLUMN=VALUE, or one of != < <= > >= in place of =".to_owned())
    }
}

impl Condition {
    /// A condition on `column`, whose name may have any letter case. Spaces around the name and the values are ignored.
    pub fn new(column: &str, comparison: Comparison) -> Self {
        let operand = comparison.operand();
        Self {
            text: format!("{}{}{operand}", written_column(column), comparison.operator()),
            column: column.trim().to_owned(),
            comparison,
        }
    }

    /// What `text` means if it starts with a name between backticks.
    fn quoted_reading(text: &str) -> Option<Self> {
        let (column, rest) = split_quoted_column(text)?;
        Some(Self { text: text.to_owned(), column, comparison: Comparison::parse(rest)? })
    }

    /// What `text` means if the column's name ends at each of its operators in turn.
    fn plain_readings(text: &str) -> impl Iterator<Item = Self> {
        let is_of_name = |letter: char| !letter.is_whitespace() && !OPERATOR_CHARACTERS.contains(&letter);
        text.match_indices(OPERATOR_CHARACTERS).filter_map(move |(start, _)| {
            let (column, rest) = text.split_at(start);
            if !column.contains(is_of_name) {
                return None;
            }
            Some(Self { text: text.to_owned(), column: column.trim().to_owned(), comparison: Comparison::parse(rest)? })
        })
    }

    /// The condition as it applies to a dataset, whose columns decide where the name in `age>50=yes` ends. The longest
    /// name wins, except that `a>=3` is about `a` even if there is a column `a>`.
    pub(crate) fn read_for(&self, schema: &Schema) -> Self {
        let is_known = |reading: &Self| schema.column(&reading.column).is_some() || reading.is_on_id();
        if is_known(self) && Self::quoted_reading(&self.text).is_some() {
            return self.clone();
        }
        let longer = Self::plain_readings(&self.text).filter(|reading| reading.column.len() > self.column.len());
        let candidates = std::iter::once(self.clone()).chain(longer).filter(is_known);
        let best =
            candidates.max_by_key(|reading| (!reading.column.ends_with(OPERATOR_CHARACTERS), reading.column.len()));
        best.unwrap_or_else(|| self.clone())
    }

    /// The condition as it was written, or as it would be written.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn column(&self) -> &str {
        &self.column
    }

    pub(super) fn comparison(&self) -> &Comparison {
        &self.comparison
    }

    /// The number of the condition's column, or `None` for the id. It is an error if the schema has no such column.
    pub(super) fn column_in(&self, schema: &Schema) -> Result<Option<usize>> {
        let column = schema.column(&self.column);
        if column.is_some() || self.is_on_id() {
            return Ok(column);
        }
        let mut known = vec!["id"];
        known.extend(schema.columns.iter().map(String::as_str));
        Err(self.error(unknown("column", &self.column, &known)))
    }

    pub(super) fn error(&self, cause: String) -> Error {
        Error::Filter { condition: self.text.clone(), cause }
    }

    pub(super) fn is_on_id(&self) -> bool {
        self.column.eq_ignore_ascii_case("id")
    }
}

#[cfg(test)]
mod tests {
    use patchlens_compute::DType;

    use super::*;
    use crate::Entry;
    use crate::filter::Matcher;

    /// The `cells` that pass `condition`. Each is used as a sample's id, its numeric `age` and its text `name`.
    fn passing<'a>(condition: &Condition, cells: &[&'a str]) -> Vec<&'a str> {
        let schema = Schema {
            columns: vec!["age".into(), "name".into()],
            numbers: [("age".into(), DType::Float64)].into(),
            ..Schema::default()
        };
        let entry = |cell: &&str| Entry { id: cell.to_string(), columns: vec![cell.to_string(); 2] };
        let matcher = Matcher::new(condition, &schema, cells.iter().map(entry).map(Ok)).unwrap();
        cells.iter().copied().filter(|cell| matcher.holds(&entry(cell))).collect()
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
    }

    #[test]
    fn an_id_means_its_rows_unless_a_sample_has_exactly_that_id() {
        check("id=slide", &["slide#0", "slide#1", "slides"], &["slide#0", "slide#1"]);
        check("id=slide", &["slide", "slide#1", "slides"], &["slide"]);
        check("id=a,b", &["a", "a,b#0", "a,b#1"], &["a,b#0", "a,b#1"]);
    }

    #[test]
    fn a_value_with_a_comma_is_a_list_unless_a_sample_has_it() {
        check("name=a,b", &["a", "b", "c"], &["a", "b"]);
        check("name=a,b", &["a", "b", "a,b"], &["a,b"]);
        check("name!=a,b", &["a", "b", "a,b"], &["a", "b"]);
        let list = Condition::new("name", Comparison::OneOf(vec!["a".into(), "b".into()]));
        assert_eq!(passing(&list, &["a", "b", "a,b"]), ["a", "b"]);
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
    fn a_columns_name_may_hold_operators() {
        let columns = ["age", "age>50", "p<0.05", "a=b", "ok!", "x!y", ">2 cm", "age>", "a,b"];
        let schema = Schema { columns: columns.map(Into::into).into(), ..Schema::default() };
        let cases = [
            ("age>50", "age", ">50"),
            ("age>=50", "age", ">=50"),
            ("age>50=yes", "age>50", "=yes"),
            ("AGE>50 != yes", "AGE>50", "!= yes"),
            ("p<0.05<=1", "p<0.05", "<=1"),
            ("a=b=c=d", "a=b", "=c=d"),
            ("ok!=1", "ok!", "=1"),
            ("x!y>1", "x!y", ">1"),
            (">2 cm=no", ">2 cm", "=no"),
            ("`age>`=50", "age>", "=50"),
            ("`age`>50=yes", "age", ">50=yes"),
            ("a,b=1,2", "a,b", "=1,2"),
        ];
        for (text, column, rest) in cases {
            let read = text.parse::<Condition>().unwrap().read_for(&schema);
            assert_eq!((read.column(), Some(read.comparison.clone())), (column, Comparison::parse(rest)), "{text}");
        }
    }

    #[test]
    fn long_whole_numbers_are_ordered_exactly() {
        check("age>1700000000000000001", &["1700000000000000001", "1700000000000000002"], &["1700000000000000002"]);
    }

    #[test]
    fn text_without_a_column_or_an_operator_is_refused() {
        for text in ["train", " =train", "split!train"] {
            assert!(text.parse::<Condition>().is_err(), "{text}");
        }
    }
}
