//! How a step is declared.
//!
//! One use of [`declare_step!`] gives a step both a struct of typed arguments, which its own code reads, and a
//! [`Declaration`], which drives the checking of recipes, the viewer's form and the reference.

mod argument;
mod checked;
mod kind;
mod lenient;
mod macros;
mod parameter;
pub(crate) mod takes;
mod types;

use std::sync::Arc;

pub(crate) use argument::{Argument, Binding};
pub(crate) use checked::CheckedValue;
pub use kind::ParameterKind;
pub(crate) use kind::{MAX_EXACT_ID, MAX_LEN};
pub(crate) use macros::{choices, declare_step};
pub use parameter::Parameter;
pub(crate) use parameter::{
    FIELD, FIELDS, GROUP, IMAGE_FIELDS, INTO, ParameterRole, REQUIRED_INTO, SPATIAL_FIELDS, WHEN, key_of,
};
pub(crate) use types::{AxisName, Choice, IdChange, OutsideValue, RandomRange, Statistic};

use crate::step::Operation;

/// The name, documentation and parameters of one kind of step, such as `crop`. Collation rules are declared in the same
/// way.
#[derive(Debug)]
pub struct Declaration {
    /// The name that a recipe gives as `op`.
    pub op: &'static str,
    /// What the step does, as Markdown.
    pub doc: &'static str,
    /// Every parameter except `group` and `when`, which need no declaring.
    pub parameters: &'static [Parameter],
    /// The names of parameters of which exactly one must be given.
    pub one_of: &'static [&'static str],
    pub(crate) is_for_labels: bool,
    /// Makes the step's struct of typed arguments from a binding for each of its parameters.
    pub(crate) build: fn(&[Binding]) -> Arc<dyn Operation>,
}

impl Declaration {
    /// Whether the step is meant for labels, so that an editor should first offer it a field of labels.
    pub fn is_for_labels(&self) -> bool {
        self.is_for_labels
    }

    /// The declared parameters, followed by `group` if the step can be in one, and by `when`.
    pub(crate) fn all_parameters(&self) -> impl Iterator<Item = &'static Parameter> {
        let has_chance = self.parameters.iter().any(|parameter| parameter.role == ParameterRole::Chance);
        let undeclared: &[Parameter] = if has_chance { &[GROUP, WHEN] } else { &[WHEN] };
        self.parameters.iter().chain(undeclared)
    }
}
