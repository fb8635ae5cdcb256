//! The kinds of value that steps take, and checking a TOML value against one.

use std::str::FromStr;

use patchlens_dataset::document::{canonical, unknown};
use toml::Value;

/// A value given from outside a recipe. Its key is a name in `[params]`, `N.key` for an argument of step N, or
/// `fields.NAME` for the field that stands in for one in `[roles]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub key: String,
    pub value: Value,
}

impl FromStr for Setting {
    type Err = String;

    /// The value is TOML, and anything else is a string.
    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
        Ok(Self { key: key.trim().to_owned(), value: value.trim().parse().unwrap_or_else(|_| value.trim().into()) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Field,
    Fields,
    /// A name that the step gives to something.
    Name,
    Bool,
    Choice(&'static [&'static str]),
    Integer {
        min: i64,
        max: i64,
    },
    Number {
        min: f64,
        max: f64,
    },
    /// A length for each spatial axis, or one for all.
    Shape,
    /// An index for each spatial axis.
    Point,
    /// An axis, by its letter or by its number, which counts from the end if negative.
    Axis,
    /// A number, or the name of a `measure` step.
    Statistic,
}

/// A checked value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Argument {
    Bool(bool),
    Number(f64),
    Integers(Vec<i64>),
    Words(Vec<String>),
}

/// Past this, a length or an index no longer fits a kernel's coordinates.
const MAX_LEN: i64 = 1 << 30;

impl Kind {
    pub(crate) const ANY_NUMBER: Self = Self::Number { min: f64::NEG_INFINITY, max: f64::INFINITY };

    pub(crate) fn check(self, value: &Value) -> Result<Argument, String> {
        let word = value.as_str().map(str::trim).filter(|word| !word.is_empty());
        let one_word = || word.map(|word| Argument::Words(vec![word.to_owned()]));
        let within = |min, max| integers(value).filter(|all| all.iter().all(|one| (min..=max).contains(one)));
        let checked = match self {
            Self::Field | Self::Name => one_word(),
            Self::Fields => match value {
                Value::Array(items) if !items.is_empty() => items
                    .iter()
                    .map(|item| item.as_str().map(str::to_owned))
                    .collect::<Option<_>>()
                    .map(Argument::Words),
                _ => one_word(),
            },
            Self::Bool => value.as_bool().or_else(|| word?.to_lowercase().parse().ok()).map(Argument::Bool),
            Self::Choice(choices) => match word {
                Some(word) if !choices.contains(&canonical(word).as_str()) => {
                    return Err(unknown("choice", word, choices));
                }
                _ => word.map(|word| Argument::Words(vec![canonical(word)])),
            },
            Self::Integer { min, max } => within(min, max).filter(|all| all.len() == 1).map(Argument::Integers),
            Self::Number { min, max } => {
                number(value).filter(|number| (min..=max).contains(number)).map(Argument::Number)
            }
            Self::Shape => within(1, MAX_LEN).map(Argument::Integers),
            Self::Point => within(-MAX_LEN, MAX_LEN).map(Argument::Integers),
            Self::Axis => within(-32, 32).filter(|all| all.len() == 1).map(Argument::Integers).or_else(|| {
                word.filter(|word| word.len() == 1).map(|letter| Argument::Words(vec![letter.to_lowercase()]))
            }),
            Self::Statistic => {
                number(value).filter(|number| number.is_finite()).map(Argument::Number).or_else(one_word)
            }
        };
        checked.ok_or_else(|| format!("expected {}, not {value}", self.description()))
    }

    pub(crate) fn description(self) -> String {
        match self {
            Self::Field => "a field's name".into(),
            Self::Fields => "a list of fields".into(),
            Self::Name => "a name".into(),
            Self::Bool => "true or false".into(),
            Self::Choice(choices) => {
                choices.iter().map(|choice| format!("`{choice}`")).collect::<Vec<_>>().join(" or ")
            }
            Self::Integer { min, max } => format!("a whole number from {min} to {max}"),
            Self::Number { min, max } if min.is_finite() && max.is_finite() => format!("a number from {min} to {max}"),
            Self::Number { .. } => "a number".into(),
            Self::Shape => "lengths above zero, such as [128, 128, 64]".into(),
            Self::Point => "indices, such as [0, 16, 8]".into(),
            Self::Axis => "an axis's letter or number".into(),
            Self::Statistic => "a number or the name of a `measure` step".into(),
        }
    }
}

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Integer(integer) => Some(*integer as f64),
        Value::Float(float) => Some(*float),
        Value::String(text) => text.trim().parse().ok(),
        _ => None,
    }
}

/// One integer, a list of them, or text such as `128,128,64`, `128x128x64` or `(128, 128, 64)`.
fn integers(value: &Value) -> Option<Vec<i64>> {
    let whole = |value: &Value| number(value).filter(|number| number.fract() == 0.0).map(|number| number as i64);
    let all: Option<Vec<i64>> = match value {
        Value::Array(items) => items.iter().map(whole).collect(),
        Value::String(text) => {
            let parts = text.trim_matches(['(', ')', '[', ']', ' ']).split([',', 'x', '×', ' ']);
            parts.filter(|part| !part.is_empty()).map(|part| part.parse().ok()).collect()
        }
        _ => whole(value).map(|one| vec![one]),
    };
    all.filter(|all| !all.is_empty())
}

impl std::fmt::Display for Argument {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(value) => write!(f, "{value}"),
            Self::Integers(values) => f.write_str(&values.iter().map(i64::to_string).collect::<Vec<_>>().join(", ")),
            Self::Words(words) => f.write_str(&words.join(", ")),
        }
    }
}
