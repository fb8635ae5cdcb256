//! The kinds of value that a step's parameters take, and checking a TOML value against a kind.

use std::ops::RangeInclusive;

use patchlens_dataset::document::{canonical, unknown};
use patchlens_world::Orientation;
use toml::Value;

use super::checked::CheckedValue;
use super::lenient;
use super::types::AxisName;

/// The greatest length or index that fits in a kernel's coordinates.
pub(crate) const MAX_LEN: i64 = 1 << 30;

/// Every integer up to this one can be represented exactly as a float32.
pub(crate) const MAX_EXACT_ID: i64 = 1 << 24;

/// The most axes that one argument may name, and the greatest number by which it may name one.
const MAX_AXES: usize = 32;

/// A limit of this size or more is left out of a kind's description, as nobody would come near it.
const MAX_DESCRIBED_LIMIT: f64 = 1e9;

/// The word that stands for a field's least value.
const MINIMUM: &str = "min";

/// What a parameter accepts. A form chooses its widget by this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParameterKind {
    /// The name of one field.
    Field,
    /// The names of one or more fields.
    Fields,
    /// A name that the step gives to something.
    Name,
    /// The name of a group of steps.
    Group,
    /// The name of one of the dataset's columns.
    Column,
    Texts,
    Bool,
    /// One of these words.
    Choice(&'static [&'static str]),
    Integer {
        min: i64,
        max: i64,
    },
    Integers {
        min: i64,
        max: i64,
    },
    Number {
        min: f64,
        max: f64,
    },
    Numbers {
        min: f64,
        max: f64,
    },
    /// A fixed number, or a range `[low, high]` from which a number is drawn at random.
    Range {
        min: f64,
        max: f64,
    },
    /// A number to put where there is no data. It may be NaN.
    Fill,
    /// As `Fill`, or `min` for the field's least value.
    OutsideValue,
    /// An anatomical direction for each of three axes, such as RAS.
    Orientation,
    /// A length for each spatial axis, or one for all.
    Shape,
    /// An index for each spatial axis, or one for all.
    Point,
    /// An axis, by its letter or by its number, which counts from the end if it is negative.
    Axis,
    /// Several axes, all by letters or all by numbers.
    Axes,
    /// A number, one for each channel, or the name of a `measure` step.
    Statistic,
    /// Label ids, each with the id that it becomes.
    Mapping,
    /// Several lists of label ids.
    IdLists,
}

impl ParameterKind {
    /// Whether the value names one or more fields.
    pub fn names_fields(self) -> bool {
        matches!(self, Self::Field | Self::Fields)
    }

    /// Checks a value from a recipe or a setting. An error says what was expected.
    pub(crate) fn check(self, value: &Value) -> Result<CheckedValue, String> {
        match (self, lenient::text(value)) {
            (Self::Name, Some(name)) if name.eq_ignore_ascii_case("id") => Err("`id` is taken".into()),
            (Self::Choice(choices), Some(word)) if !choices.contains(&canonical(word).as_str()) => {
                Err(unknown("choice", word, choices))
            }
            _ => self.read(value).ok_or_else(|| format!("expected {}, not {value}", self.description())),
        }
    }

    /// The value in its canonical form, if it has the right type, count and range.
    fn read(self, value: &Value) -> Option<CheckedValue> {
        use CheckedValue::{Axes, Bool, Integers, Numbers, Words};
        let one_word = || Some(Words(vec![lenient::text(value)?.to_owned()]));
        match self {
            Self::Field => lenient::words(value).filter(|words| words.len() == 1).map(Words),
            Self::Fields | Self::Texts => lenient::words(value).map(Words),
            Self::Name | Self::Group | Self::Column => one_word(),
            Self::Bool => lenient::boolean(value).map(Bool),
            Self::Choice(_) => lenient::text(value).map(|word| Words(vec![canonical(word)])),
            Self::Integer { min, max } => integers_in(value, min..=max).filter(|all| all.len() == 1).map(Integers),
            Self::Integers { min, max } => integers_in(value, min..=max).map(Integers),
            Self::Number { min, max } => numbers_in(value, min..=max).filter(|all| all.len() == 1).map(Numbers),
            Self::Numbers { min, max } => numbers_in(value, min..=max).map(Numbers),
            Self::Range { min, max } => {
                numbers_in(value, min..=max).filter(|ends| ends.len() <= 2 && ends.is_sorted()).map(Numbers)
            }
            Self::Fill => lenient::numbers(value).filter(|all| all.len() == 1).map(Numbers),
            Self::OutsideValue if lenient::text(value).is_some_and(|word| canonical(word) == MINIMUM) => {
                Some(Words(vec![MINIMUM.into()]))
            }
            Self::OutsideValue => Self::Fill.read(value),
            Self::Orientation => Some(Words(vec![lenient::text(value)?.parse::<Orientation>().ok()?.to_string()])),
            Self::Shape => integers_in(value, 1..=MAX_LEN).map(Integers),
            Self::Point => integers_in(value, -MAX_LEN..=MAX_LEN).map(Integers),
            Self::Axis => axes(value, 1..=1).map(Axes),
            Self::Axes => axes(value, 0..=MAX_AXES).map(Axes),
            Self::Statistic => numbers_in(value, f64::MIN..=f64::MAX).map(Numbers).or_else(one_word),
            Self::Mapping => mapping(value),
            Self::IdLists => id_lists(value),
        }
    }

    /// What the kind accepts, in words for the reference and for errors.
    pub(crate) fn description(self) -> String {
        match self {
            Self::Field => "a field's name".into(),
            Self::Fields => "a list of fields".into(),
            Self::Name | Self::Group => "a name".into(),
            Self::Column => "a column's name".into(),
            Self::Texts => "a list of texts".into(),
            Self::Bool => "true or false".into(),
            Self::Choice(choices) => format!("`{}`", choices.join("` or `")),
            Self::Integer { min, max } => with_limits("a whole number", min as f64, max as f64),
            Self::Integers { min, max } => with_limits("whole numbers", min as f64, max as f64),
            Self::Number { min, max } => with_limits("a number", min, max),
            Self::Numbers { min, max } => with_limits("numbers", min, max),
            Self::Range { min, max } => with_limits("a number or [low, high]", min, max),
            Self::Fill => "a number or nan".into(),
            Self::OutsideValue => format!("a number, nan or \"{MINIMUM}\""),
            Self::Orientation => "one letter each of R or L, A or P, and S or I, in any order".into(),
            Self::Shape => "lengths above zero, such as [128, 128, 64]".into(),
            Self::Point => "indices, such as [0, 16, 8]".into(),
            Self::Axis => "an axis's letter or number".into(),
            Self::Axes => "axes' letters, such as \"yx\", or their numbers".into(),
            Self::Statistic => "a number, a list of them, or the name of a `measure` step".into(),
            Self::Mapping => "ids and their new ids, such as { 4 = 3, 255 = 0 }".into(),
            Self::IdLists => "lists of ids, such as [[1, 2], [2]]".into(),
        }
    }
}

fn with_limits(what: &str, min: f64, max: f64) -> String {
    if min.abs() >= MAX_DESCRIBED_LIMIT {
        what.to_owned()
    } else if max.abs() >= MAX_DESCRIBED_LIMIT {
        format!("{what} from {min}")
    } else {
        format!("{what} from {min} to {max}")
    }
}

fn integers_in(value: &Value, range: RangeInclusive<i64>) -> Option<Vec<i64>> {
    lenient::integers(value).filter(|integers| integers.iter().all(|integer| range.contains(integer)))
}

fn numbers_in(value: &Value, range: RangeInclusive<f64>) -> Option<Vec<f64>> {
    lenient::numbers(value).filter(|numbers| numbers.iter().all(|number| range.contains(number)))
}

/// Reads a list of axes, written all as numbers or all as letters. Returns `None` unless the list's length is in
/// `count`.
fn axes(value: &Value, count: RangeInclusive<usize>) -> Option<Vec<AxisName>> {
    let limit = MAX_AXES as i64;
    if let Some(numbers) = integers_in(value, -limit..=limit)
        && count.contains(&numbers.len())
    {
        return Some(numbers.into_iter().map(AxisName::Number).collect());
    }
    let letters = lenient::words(value)?.concat().to_lowercase();
    if count.contains(&letters.len()) && letters.chars().all(|letter| letter.is_ascii_lowercase()) {
        return Some(letters.chars().map(AxisName::Letter).collect());
    }
    None
}

/// The changes of ids in ascending order, if no id is changed twice and float32 holds every id exactly.
fn mapping(value: &Value) -> Option<CheckedValue> {
    let mut changes = lenient::id_changes(value)?;
    changes.sort_unstable();
    let exact_ids = -MAX_EXACT_ID..=MAX_EXACT_ID;
    let are_exact = changes.iter().all(|change| exact_ids.contains(&change.from) && exact_ids.contains(&change.to));
    let are_distinct = changes.is_sorted_by(|a, b| a.from < b.from);
    if are_exact && are_distinct { Some(CheckedValue::IdChanges(changes)) } else { None }
}

/// The lists of ids, if float32 holds every id exactly.
fn id_lists(value: &Value) -> Option<CheckedValue> {
    let lists = lenient::integer_lists(value)?;
    let are_exact = lists.iter().flatten().all(|id| (-MAX_EXACT_ID..=MAX_EXACT_ID).contains(id));
    if are_exact { Some(CheckedValue::IdLists(lists)) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Setting;

    fn check(kind: ParameterKind, text: &str) -> Option<String> {
        kind.check(&Setting::from_text("key", text).value).ok().map(|value| value.to_string())
    }

    #[test]
    fn a_value_may_be_typed_in_several_ways() {
        for text in ["[8, 4]", "8,4", "(8, 4)", "8x4", "8 4.0"] {
            assert_eq!(check(ParameterKind::Shape, text).as_deref(), Some("8, 4"), "{text}");
        }
        for text in ["{ 255 = 0, 4 = 3 }", "[[4, 3], [255, 0]]", "255:0, 4=3"] {
            assert_eq!(check(ParameterKind::Mapping, text).as_deref(), Some("4=3, 255=0"), "{text}");
        }
        for text in ["[[1, 2], [3]]", "[[1, 2], 3]", "[1,2], [3]", "[1, 2], 3"] {
            assert_eq!(check(ParameterKind::IdLists, text).as_deref(), Some("[[1, 2], [3]]"), "{text}");
        }
        assert_eq!(check(ParameterKind::Orientation, "pil").as_deref(), Some("PIL"));
        assert_eq!(check(ParameterKind::OutsideValue, "Min").as_deref(), Some("min"));
        assert_eq!(check(ParameterKind::Axes, "YX").as_deref(), Some("y, x"));
        assert_eq!(check(ParameterKind::Choice(&["centre"]), "Center").as_deref(), Some("centre"));
    }

    #[test]
    fn a_wrong_count_order_or_range_is_refused() {
        let range = ParameterKind::Range { min: 0.0, max: 9.0 };
        let cases = [
            (ParameterKind::Shape, "0"),
            (ParameterKind::Axis, "yx"),
            (ParameterKind::Axis, "[\"\"]"),
            (ParameterKind::Name, "ID"),
            (ParameterKind::Orientation, "RLS"),
            (ParameterKind::OutsideValue, "max"),
            (ParameterKind::Mapping, "4=3, 4=2"),
            (ParameterKind::IdLists, "[[1], []]"),
            (ParameterKind::IdLists, "[[[1]]]"),
            (range, "2, 1"),
            (range, "1, 2, 3"),
        ];
        for (kind, text) in cases {
            assert_eq!(check(kind, text), None, "{text}");
        }
    }
}
