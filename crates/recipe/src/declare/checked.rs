//! An argument's value once it has passed its parameter's check, and its conversion to the type that the step declares.

use std::fmt;

use patchlens_compute::DType;
use patchlens_world::Orientation;

use super::types::{AxisName, Choice, IdChange, OutsideValue, RandomRange, Statistic};

/// A value in one canonical form, however it was written. A single number or word is a list of one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CheckedValue {
    Bool(bool),
    Numbers(Vec<f64>),
    Integers(Vec<i64>),
    Words(Vec<String>),
    Axes(Vec<AxisName>),
    IdChanges(Vec<IdChange>),
    IdLists(Vec<Vec<i64>>),
}

impl CheckedValue {
    /// The words of the value. There are none if it is of another form.
    pub(crate) fn words(&self) -> &[String] {
        if let Self::Words(words) = self { words } else { &[] }
    }
}

/// The value as a form shows it, which a setting can read back.
impl fmt::Display for CheckedValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items: Vec<String> = match self {
            Self::Bool(value) => vec![value.to_string()],
            Self::Numbers(numbers) => numbers.iter().map(f64::to_string).collect(),
            Self::Integers(integers) => integers.iter().map(i64::to_string).collect(),
            Self::Words(words) => words.clone(),
            Self::Axes(axes) => axes.iter().map(AxisName::to_string).collect(),
            Self::IdChanges(changes) => changes.iter().map(|IdChange { from, to }| format!("{from}={to}")).collect(),
            // Without the outer brackets, one list would be read back as a list for each of its ids.
            Self::IdLists(lists) => vec![format!("{lists:?}")],
        };
        formatter.write_str(&items.join(", "))
    }
}

/// A type in which a step can receive an argument. Both functions return `None` if the type does not suit.
pub(crate) trait FromChecked: Sized {
    fn from_checked(value: &CheckedValue) -> Option<Self>;

    /// The argument's value where a recipe leaves it out.
    fn when_absent() -> Option<Self> {
        None
    }
}

impl<T: FromChecked> FromChecked for Option<T> {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        T::from_checked(value).map(Some)
    }

    fn when_absent() -> Option<Self> {
        Some(None)
    }
}

impl FromChecked for bool {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        if let CheckedValue::Bool(value) = value { Some(*value) } else { None }
    }
}

impl FromChecked for Vec<f64> {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        if let CheckedValue::Numbers(numbers) = value { Some(numbers.clone()) } else { None }
    }
}

impl FromChecked for Vec<i64> {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        if let CheckedValue::Integers(integers) = value { Some(integers.clone()) } else { None }
    }
}

impl FromChecked for Vec<usize> {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        Vec::<i64>::from_checked(value)?.into_iter().map(|integer| integer.try_into().ok()).collect()
    }
}

impl FromChecked for Vec<String> {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        if let CheckedValue::Words(words) = value { Some(words.clone()) } else { None }
    }
}

impl FromChecked for Vec<AxisName> {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        if let CheckedValue::Axes(axes) = value { Some(axes.clone()) } else { None }
    }
}

impl FromChecked for Vec<IdChange> {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        if let CheckedValue::IdChanges(changes) = value { Some(changes.clone()) } else { None }
    }
}

impl FromChecked for Vec<Vec<i64>> {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        if let CheckedValue::IdLists(lists) = value { Some(lists.clone()) } else { None }
    }
}

/// The only item of a list. Returns `None` if the list has any other length.
fn single<T>(value: &CheckedValue) -> Option<T>
where
    Vec<T>: FromChecked,
{
    let [item] = Vec::<T>::from_checked(value)?.try_into().ok()?;
    Some(item)
}

impl FromChecked for f64 {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        single::<Self>(value)
    }
}

impl FromChecked for i64 {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        single::<Self>(value)
    }
}

impl FromChecked for usize {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        single::<Self>(value)
    }
}

impl FromChecked for String {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        single::<Self>(value)
    }
}

impl FromChecked for AxisName {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        single::<Self>(value)
    }
}

impl<T: Choice> FromChecked for T {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        T::from_word(&String::from_checked(value)?)
    }
}

impl FromChecked for DType {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        let name = String::from_checked(value)?;
        Self::ALL.into_iter().find(|dtype| dtype.name() == name)
    }
}

impl FromChecked for RandomRange {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        let ends = Vec::<f64>::from_checked(value)?;
        Some(Self { low: *ends.first()?, high: *ends.last()? })
    }
}

impl FromChecked for OutsideValue {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        match value {
            CheckedValue::Words(_) => Some(Self::Minimum),
            other => f64::from_checked(other).map(Self::Number),
        }
    }
}

impl FromChecked for Orientation {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        String::from_checked(value)?.parse().ok()
    }
}

impl FromChecked for Statistic {
    fn from_checked(value: &CheckedValue) -> Option<Self> {
        match value {
            CheckedValue::Numbers(numbers) => Some(Self::Numbers(numbers.clone())),
            other => String::from_checked(other).map(Self::Measurement),
        }
    }
}
