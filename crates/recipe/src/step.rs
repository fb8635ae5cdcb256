//! A step of a recipe, with its arguments bound and checked.

use indexmap::IndexMap;
use patchlens_dataset::document::Span;

use crate::argument::Argument;
use crate::steps::{Declaration, Parameter, WHEN};

#[derive(Clone, Debug)]
pub struct Step {
    pub declaration: &'static Declaration,
    /// Counted from 1, with the collation rules after the steps. The repeats of a step share it.
    pub number: usize,
    /// How many steps of the same op come before it.
    pub(crate) occurrence: usize,
    pub(crate) span: Span,
    pub(crate) arguments: IndexMap<&'static str, Bound>,
}

#[derive(Clone, Debug)]
pub(crate) struct Bound {
    pub(crate) value: Argument,
    /// The key of the [`crate::Setting`] that changes it.
    pub(crate) key: String,
    /// Whether the recipe or a setting gave it, rather than its default.
    pub(crate) is_given: bool,
    pub(crate) span: Span,
}

/// An argument as a form shows it.
pub struct Control {
    pub parameter: &'static Parameter,
    /// The key of the [`crate::Setting`] that changes it.
    pub key: String,
    /// Empty if it has none.
    pub value: String,
    /// Whether the recipe or a setting gives it.
    pub is_given: bool,
}

impl Step {
    pub fn runs(&self) -> bool {
        self.flag("when")
    }

    pub fn controls(&self) -> impl Iterator<Item = Control> {
        self.declaration.parameters.iter().chain([&WHEN]).map(|parameter| {
            let (bound, key) = (self.arguments.get(parameter.name), self.setting_key(parameter.name));
            let (value, is_given) = bound.map(|bound| (bound.value.to_string(), bound.is_given)).unwrap_or_default();
            Control { parameter, key, value, is_given }
        })
    }

    /// The names in the arguments whose kind is `wanted`.
    pub(crate) fn names(&self, wanted: fn(crate::Kind) -> bool) -> impl Iterator<Item = &String> {
        let parameters = self.declaration.parameters.iter().filter(move |parameter| wanted(parameter.kind));
        parameters.flat_map(|parameter| self.words(parameter.name))
    }

    /// How a user would change an argument.
    pub(crate) fn setting_key(&self, name: &str) -> String {
        self.arguments.get(name).map_or_else(|| format!("{}.{name}", self.number), |bound| bound.key.clone())
    }

    pub(crate) fn span_of(&self, name: &str) -> Span {
        self.arguments.get(name).map_or(&self.span, |bound| &bound.span).clone()
    }

    pub(crate) fn argument(&self, name: &str) -> Option<&Argument> {
        self.arguments.get(name).map(|bound| &bound.value)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.arguments.contains_key(name)
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.argument(name) == Some(&Argument::Bool(true))
    }

    pub(crate) fn numbers(&self, name: &str) -> &[f64] {
        if let Some(Argument::Numbers(numbers)) = self.argument(name) { numbers } else { &[] }
    }

    pub(crate) fn number(&self, name: &str) -> Option<f64> {
        self.numbers(name).first().copied()
    }

    pub(crate) fn integers(&self, name: &str) -> &[i64] {
        if let Some(Argument::Integers(integers)) = self.argument(name) { integers } else { &[] }
    }

    pub(crate) fn integer(&self, name: &str) -> Option<i64> {
        self.integers(name).first().copied()
    }

    pub(crate) fn words(&self, name: &str) -> &[String] {
        if let Some(Argument::Words(words)) = self.argument(name) { words } else { &[] }
    }

    /// Empty if the argument is absent.
    pub(crate) fn word(&self, name: &str) -> &str {
        self.words(name).first().map_or("", String::as_str)
    }
}
