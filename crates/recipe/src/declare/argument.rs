//! The value that a step of a recipe has for one of its parameters, first untyped and then typed.

use std::ops::Deref;

use patchlens_dataset::document::Span;

use super::checked::{CheckedValue, FromChecked};
use super::parameter::Parameter;

/// A parameter of one step, with its checked value and where that came from.
#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub(crate) parameter: &'static Parameter,
    /// `None` for an optional parameter that was left out.
    pub(crate) value: Option<CheckedValue>,
    /// The key of the [`Setting`](crate::Setting) that changes the value.
    pub(crate) setting_key: String,
    /// Whether the recipe or a setting gave the value, rather than the parameter's default.
    pub(crate) is_given: bool,
    /// The value's position in the recipe's text, or that of the step's `op` if the value is not written there.
    pub(crate) span: Span,
}

/// A typed argument of a step. It dereferences to its value, and knows what an error about it should point at.
#[derive(Clone, Debug)]
pub(crate) struct Argument<T> {
    value: T,
    /// The parameter's key in a recipe.
    pub(crate) name: &'static str,
    /// The value's position in the recipe's text, or that of the step's `op` if the value is not written there.
    pub(crate) span: Span,
}

impl<T: FromChecked> Argument<T> {
    /// The argument for the parameter called `name`. The step's declaration guarantees that it exists and is a `T`.
    pub(crate) fn new(bindings: &[Binding], name: &'static str) -> Self {
        let binding = bindings.iter().find(|binding| binding.parameter.name == name);
        let binding = binding.expect("every declared parameter has a binding");
        let value = match &binding.value {
            Some(checked) => T::from_checked(checked),
            None => T::when_absent(),
        };
        Self { value: value.expect("a parameter's kind agrees with its type"), name, span: binding.span.clone() }
    }
}

impl<T> Argument<Option<T>> {
    /// The argument without its `Option`, if the recipe gives it.
    pub(crate) fn given(&self) -> Option<Argument<&T>> {
        Some(Argument { value: self.value.as_ref()?, name: self.name, span: self.span.clone() })
    }
}

impl<T> Deref for Argument<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
