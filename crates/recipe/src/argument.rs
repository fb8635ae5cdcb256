//! The kinds of value that steps take, and checking a TOML value against one.

use patchlens_dataset::document::{canonical, unknown};
use toml::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Field,
    Fields,
    /// A name that the step gives to something.
    Name,
    Column,
    Texts,
    Bool,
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
    /// A number, or two between which one is drawn.
    Range {
        min: f64,
        max: f64,
    },
    /// What to put where there is nothing. It may be NaN.
    Fill,
    /// A length for each spatial axis, or one for all.
    Shape,
    /// An index for each spatial axis.
    Point,
    /// An axis, by its letter or by its number, which counts from the end if negative.
    Axis,
    Axes,
    /// A number, one for each channel, or the name of a `measure` step.
    Statistic,
    /// Label ids, each with the id that it becomes.
    Mapping,
}

/// A checked value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Argument {
    Bool(bool),
    Numbers(Vec<f64>),
    Integers(Vec<i64>),
    Words(Vec<String>),
    Pairs(Vec<[i64; 2]>),
}

/// Past this, a length or an index no longer fits a kernel's coordinates.
pub(crate) const MAX_LEN: i64 = 1 << 30;

/// Every integer up to this is a float32.
pub(crate) const MAX_EXACT_ID: i64 = 1 << 24;

impl Kind {
    pub(crate) const ANY_NUMBER: Self = Self::Number { min: f64::NEG_INFINITY, max: f64::INFINITY };
    pub(crate) const SHARE: Self = Self::Number { min: 0.0, max: 1.0 };
    pub(crate) const LENGTH: Self = Self::Integer { min: 1, max: MAX_LEN };

    pub fn is_fields(self) -> bool {
        matches!(self, Self::Field | Self::Fields)
    }

    pub(crate) fn check(self, value: &Value) -> Result<Argument, String> {
        let word = value.as_str().map(str::trim).filter(|word| !word.is_empty());
        let one_word = || word.map(|word| Argument::Words(vec![word.to_owned()]));
        let wholes = |min, max, most: usize| {
            let all =
                integers(value).filter(|all| all.len() <= most && all.iter().all(|one| (min..=max).contains(one)));
            all.map(Argument::Integers)
        };
        let reals = |min, max, most: usize| {
            numbers(value).filter(|all| all.len() <= most && all.iter().all(|one| (min..=max).contains(one)))
        };
        let letters = |most: usize| {
            let letters = words(value)?.concat().to_lowercase();
            let are_letters = letters.len() <= most && letters.chars().all(|letter| letter.is_ascii_lowercase());
            are_letters.then(|| Argument::Words(letters.chars().map(String::from).collect()))
        };
        let checked = match self {
            Self::Name if word.is_some_and(|word| word.eq_ignore_ascii_case("id")) => {
                return Err("`id` is taken".into());
            }
            Self::Field => words(value).filter(|all| all.len() == 1).map(Argument::Words),
            Self::Name | Self::Column => one_word(),
            Self::Fields | Self::Texts => words(value).map(Argument::Words),
            Self::Bool => value.as_bool().or_else(|| word?.to_lowercase().parse().ok()).map(Argument::Bool),
            Self::Choice(choices) => match word {
                Some(word) if !choices.contains(&canonical(word).as_str()) => {
                    return Err(unknown("choice", word, choices));
                }
                _ => word.map(|word| Argument::Words(vec![canonical(word)])),
            },
            Self::Integer { min, max } => wholes(min, max, 1),
            Self::Integers { min, max } => wholes(min, max, usize::MAX),
            Self::Number { min, max } => reals(min, max, 1).map(Argument::Numbers),
            Self::Numbers { min, max } => reals(min, max, usize::MAX).map(Argument::Numbers),
            Self::Range { min, max } => reals(min, max, 2).filter(|ends| ends.is_sorted()).map(Argument::Numbers),
            Self::Fill => numbers(value).filter(|all| all.len() == 1).map(Argument::Numbers),
            Self::Shape => wholes(1, MAX_LEN, usize::MAX),
            Self::Point => wholes(-MAX_LEN, MAX_LEN, usize::MAX),
            Self::Axis => wholes(-32, 32, 1).or_else(|| letters(1)),
            Self::Axes => wholes(-32, 32, 32).or_else(|| letters(32)),
            Self::Statistic => reals(f64::MIN, f64::MAX, usize::MAX).map(Argument::Numbers).or_else(one_word),
            Self::Mapping => pairs(value).map(Argument::Pairs),
        };
        checked.ok_or_else(|| format!("expected {}, not {value}", self.description()))
    }

    pub(crate) fn description(self) -> String {
        let within = |min: f64, max: f64| match (min.abs() < 1e9, max.abs() < 1e9) {
            (true, true) => format!(" from {min} to {max}"),
            (true, false) => format!(" from {min}"),
            _ => String::new(),
        };
        match self {
            Self::Field => "a field's name".into(),
            Self::Fields => "a list of fields".into(),
            Self::Name => "a name".into(),
            Self::Column => "a column's name".into(),
            Self::Texts => "a list of texts".into(),
            Self::Bool => "true or false".into(),
            Self::Choice(choices) => {
                choices.iter().map(|choice| format!("`{choice}`")).collect::<Vec<_>>().join(" or ")
            }
            Self::Integer { min, max } => format!("a whole number{}", within(min as f64, max as f64)),
            Self::Integers { min, max } => format!("whole numbers{}", within(min as f64, max as f64)),
            Self::Number { min, max } => format!("a number{}", within(min, max)),
            Self::Numbers { min, max } => format!("numbers{}", within(min, max)),
            Self::Range { min, max } => format!("a number or [low, high]{}", within(min, max)),
            Self::Fill => "a number or nan".into(),
            Self::Shape => "lengths above zero, such as [128, 128, 64]".into(),
            Self::Point => "indices, such as [0, 16, 8]".into(),
            Self::Axis => "an axis's letter or number".into(),
            Self::Axes => "axes' letters, such as \"yx\", or their numbers".into(),
            Self::Statistic => "a number, a list of them, or the name of a `measure` step".into(),
            Self::Mapping => "ids and their new ids, such as { 4 = 3, 255 = 0 }".into(),
        }
    }
}

/// The items of a list, of a text such as `1,2` or `(1, 2)`, or the one value.
fn items(value: &Value, separators: &[char]) -> Option<Vec<Value>> {
    let items: Vec<Value> = match value {
        Value::Array(items) => items.clone(),
        Value::String(text) => {
            let parts = text.trim_matches(['(', ')', '[', ']', '{', '}', ' ']).split(separators).map(str::trim);
            parts.filter(|part| !part.is_empty()).map(Value::from).collect()
        }
        one => vec![one.clone()],
    };
    (!items.is_empty()).then_some(items)
}

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Integer(integer) => Some(*integer as f64),
        Value::Float(float) => Some(*float),
        Value::String(text) => text.trim().parse().ok(),
        _ => None,
    }
}

fn numbers(value: &Value) -> Option<Vec<f64>> {
    items(value, &[',', ' '])?.iter().map(number).collect()
}

fn whole(value: &Value) -> Option<i64> {
    number(value).filter(|number| number.fract() == 0.0).map(|number| number as i64)
}

/// They may also be written as `128x128x64`.
fn integers(value: &Value) -> Option<Vec<i64>> {
    items(value, &[',', 'x', '×', ' '])?.iter().map(whole).collect()
}

fn words(value: &Value) -> Option<Vec<String>> {
    let word = |item: &Value| item.as_str().map(str::to_owned).or_else(|| Some(item.as_integer()?.to_string()));
    items(value, &[','])?.iter().map(word).collect()
}

/// A table, a list of pairs, or a text such as `4=3, 255=0`. They come out sorted, with no id twice.
fn pairs(value: &Value) -> Option<Vec<[i64; 2]>> {
    let pair = |item: &Value| items(item, &['=', ':'])?.iter().map(whole).collect::<Option<Vec<_>>>()?.try_into().ok();
    let mut pairs: Vec<[i64; 2]> = match value {
        Value::Table(table) => {
            table.iter().map(|(from, to)| Some([from.parse().ok()?, whole(to)?])).collect::<Option<_>>()?
        }
        other => items(other, &[','])?.iter().map(pair).collect::<Option<_>>()?,
    };
    pairs.sort_unstable();
    let are_exact = pairs.as_flattened().iter().all(|id| (-MAX_EXACT_ID..=MAX_EXACT_ID).contains(id));
    (are_exact && pairs.is_sorted_by(|a, b| a[0] < b[0])).then_some(pairs)
}

impl std::fmt::Display for Argument {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts: Vec<String> = match self {
            Self::Bool(value) => vec![value.to_string()],
            Self::Numbers(values) => values.iter().map(f64::to_string).collect(),
            Self::Integers(values) => values.iter().map(i64::to_string).collect(),
            Self::Words(words) => words.clone(),
            Self::Pairs(pairs) => pairs.iter().map(|[from, to]| format!("{from}={to}")).collect(),
        };
        f.write_str(&parts.join(", "))
    }
}
