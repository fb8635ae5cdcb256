//! What a parameter can accept. In [`declare_step!`](super::declare_step), one of these follows the `=` of each field.
//!
//! Each function pairs a [`ParameterKind`], which checks a recipe's value, with the Rust type in which the step
//! receives it. A parameter is required, unless [`Takes::or`] or [`Takes::optional`] follows.

use std::marker::PhantomData;

use patchlens_compute::DType;
use patchlens_world::Orientation;

use super::kind::{MAX_LEN, ParameterKind};
use super::parameter::{Parameter, ParameterRole, REQUIRED_INTO};
use super::types::{AxisName, Choice, IdChange, OutsideValue, RandomRange, Statistic};

/// A parameter that has no name yet, and whose checked value is a `T`.
pub(crate) struct Takes<T> {
    unnamed: Parameter,
    value_type: PhantomData<T>,
}

impl<T> Takes<T> {
    const fn new(unnamed: Parameter) -> Self {
        Self { unnamed, value_type: PhantomData }
    }

    const fn kind(kind: ParameterKind) -> Self {
        Self::new(Parameter::required("", kind, ""))
    }

    /// Gives the parameter a default, written as TOML.
    pub(crate) const fn or(self, default: &'static str) -> Self {
        Self::new(Parameter { default: Some(default), is_required: false, ..self.unnamed })
    }

    /// Lets a recipe leave the parameter out.
    pub(crate) const fn optional(self) -> Takes<Option<T>> {
        Takes::new(Parameter { is_required: false, ..self.unnamed })
    }

    /// Sets the documentation of a parameter that several steps share, so that they need not repeat it.
    pub(crate) const fn described(self, doc: &'static str) -> Self {
        Self::new(Parameter { doc, ..self.unnamed })
    }

    /// The finished parameter. If `doc` is empty, the text from [`Self::described`] is kept.
    pub(crate) const fn parameter(self, name: &'static str, doc: &'static str) -> Parameter {
        let doc = if doc.is_empty() { self.unnamed.doc } else { doc };
        Parameter { name, doc, ..self.unnamed }
    }
}

/// `true` or `false`.
pub(crate) const fn flag() -> Takes<bool> {
    Takes::kind(ParameterKind::Bool)
}

/// One of the words of an enum that [`choices!`](super::choices) declares.
pub(crate) const fn choice<T: Choice>() -> Takes<T> {
    Takes::kind(ParameterKind::Choice(T::WORDS))
}

/// One of the dtypes that have these names.
pub(crate) const fn dtype(names: &'static [&'static str]) -> Takes<DType> {
    Takes::kind(ParameterKind::Choice(names))
}

pub(crate) const fn integer(min: i64, max: i64) -> Takes<i64> {
    Takes::kind(ParameterKind::Integer { min, max })
}

/// The id of a class or a token, whose magnitude is at most `max`.
pub(crate) const fn id(max: i64) -> Takes<i64> {
    Takes::new(Parameter { role: ParameterRole::Id, ..integer(-max, max).unnamed })
}

pub(crate) const fn integers(min: i64, max: i64) -> Takes<Vec<i64>> {
    Takes::kind(ParameterKind::Integers { min, max })
}

/// A whole number that cannot be negative.
pub(crate) const fn count(min: u32, max: u32) -> Takes<usize> {
    Takes::kind(ParameterKind::Integer { min: min as i64, max: max as i64 })
}

/// The length of one axis.
pub(crate) const fn length() -> Takes<usize> {
    Takes::kind(ParameterKind::Integer { min: 1, max: MAX_LEN })
}

/// A length above zero for each spatial axis, or one for all.
pub(crate) const fn shape() -> Takes<Vec<usize>> {
    Takes::kind(ParameterKind::Shape)
}

/// A length that may be zero for each spatial axis, or one for all.
pub(crate) const fn margins() -> Takes<Vec<usize>> {
    Takes::kind(ParameterKind::Integers { min: 0, max: MAX_LEN })
}

/// An index for each spatial axis, or one for all.
pub(crate) const fn point() -> Takes<Vec<i64>> {
    Takes::kind(ParameterKind::Point)
}

pub(crate) const fn number(min: f64, max: f64) -> Takes<f64> {
    Takes::kind(ParameterKind::Number { min, max })
}

pub(crate) const fn numbers(min: f64, max: f64) -> Takes<Vec<f64>> {
    Takes::kind(ParameterKind::Numbers { min, max })
}

/// A number from 0 to 1.
pub(crate) const fn share() -> Takes<f64> {
    number(0.0, 1.0)
}

/// The chance that a random step is applied. The step must draw that with `Planner::is_applied`.
pub(crate) const fn chance() -> Takes<f64> {
    Takes::new(Parameter { role: ParameterRole::Chance, ..share().unnamed })
}

/// As [`chance`], with the usual doc and a default of 1.
pub(crate) const fn probability() -> Takes<f64> {
    let usual = chance().or("1").described("The chance that it is applied.");
    Takes::new(Parameter { is_common: true, ..usual.unnamed })
}

/// A fixed number, or a range `[low, high]` from which a number is drawn at random.
pub(crate) const fn random_range(min: f64, max: f64) -> Takes<RandomRange> {
    Takes::kind(ParameterKind::Range { min, max })
}

/// A number to put where there is no data. It may be NaN.
pub(crate) const fn fill() -> Takes<f64> {
    Takes::kind(ParameterKind::Fill)
}

/// As [`fill`], or `min` for the field's least value.
pub(crate) const fn outside_value() -> Takes<OutsideValue> {
    Takes::kind(ParameterKind::OutsideValue)
}

/// Three letters, such as RAS.
pub(crate) const fn orientation() -> Takes<Orientation> {
    Takes::kind(ParameterKind::Orientation)
}

pub(crate) const fn axis() -> Takes<AxisName> {
    Takes::kind(ParameterKind::Axis)
}

pub(crate) const fn axes() -> Takes<Vec<AxisName>> {
    Takes::kind(ParameterKind::Axes)
}

/// The name of a field that the step reads besides those that it works on.
pub(crate) const fn field() -> Takes<String> {
    Takes::kind(ParameterKind::Field)
}

/// A name that the step gives to something, such as an extra output.
pub(crate) const fn name() -> Takes<String> {
    Takes::kind(ParameterKind::Name)
}

/// The name of a group of steps.
pub(crate) const fn group_name() -> Takes<String> {
    Takes::kind(ParameterKind::Group)
}

/// The `into` of a step that stores its result itself, and so needs the name among its own arguments.
pub(crate) const fn result_name() -> Takes<String> {
    Takes::new(REQUIRED_INTO)
}

/// The name of one of the dataset's columns.
pub(crate) const fn column() -> Takes<String> {
    Takes::kind(ParameterKind::Column)
}

pub(crate) const fn texts() -> Takes<Vec<String>> {
    Takes::kind(ParameterKind::Texts)
}

/// A number, one for each channel, or the name of a `measure` step.
pub(crate) const fn statistic() -> Takes<Statistic> {
    Takes::kind(ParameterKind::Statistic)
}

/// Several lists of label ids, none of which is empty.
pub(crate) const fn id_lists() -> Takes<Vec<Vec<i64>>> {
    Takes::kind(ParameterKind::IdLists)
}

/// Label ids, each with the id that it becomes. They are sorted, and no id is changed twice.
pub(crate) const fn id_changes() -> Takes<Vec<IdChange>> {
    Takes::kind(ParameterKind::Mapping)
}
