//! One step of a parsed recipe, and the trait through which the rest of the crate asks what the step does.

use std::fmt::Debug;
use std::sync::Arc;

use patchlens_dataset::Dataset;
use patchlens_dataset::document::Span;
use patchlens_hint::Message;

use crate::Result;
use crate::collate::tokens::TokenRule;
use crate::declare::{Argument, Binding, CheckedValue, Declaration, Parameter, ParameterKind, ParameterRole};
use crate::plan::Planner;

/// What a step does. The struct of arguments that [`declare_step!`](crate::declare::declare_step) makes implements it.
///
/// Most steps need only [`Self::lower`]. The other methods tell the planner whatever else it must know, so that it
/// never looks at a step's op or arguments.
pub(crate) trait Operation: Debug + Send + Sync {
    /// Checks that the step fits the planner's values, and changes them to describe the step's result.
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()>;

    /// How many examples the step draws from each one that it is given.
    fn draw_count(&self) -> u64 {
        1
    }

    /// `Some` if the step makes an example of each position in a grid, so that their number depends on the sample. The
    /// span is that of the argument to blame if there are too many.
    fn patch_grid(&self) -> Option<&Span> {
        None
    }

    /// Whether the step looks at labels, which must then be cut and moved with the other fields even if they are not an
    /// output.
    fn needs_labels(&self) -> bool {
        false
    }

    /// Whether the step, if it lists no fields, works on the images alone and not on every spatial field.
    fn works_on_images(&self) -> bool {
        false
    }

    /// Whether the step keeps only a part of its fields. Earlier steps then take care to read no more than that part.
    fn cuts(&self) -> bool {
        false
    }

    /// Whether the step, although it draws at random, has only a few possible results, whose facts are worth keeping.
    fn has_few_outcomes(&self) -> bool {
        false
    }

    /// The name of the group that the step opens, if it opens one.
    fn opened_group(&self) -> Option<&Argument<String>> {
        None
    }

    /// The names of the results that the step calls after its fields, and which no argument gives.
    fn derived_names(&self, _step: &Step) -> Vec<String> {
        Vec::new()
    }

    /// Whether the step rounds its fields more coarsely than float32 does.
    fn rounds_values(&self) -> bool {
        false
    }

    /// Whether the step clips values, so that the viewer should report the fraction that it changes.
    fn clips_values(&self) -> bool {
        false
    }

    /// What the step has chosen for the whole of a dataset, if the user should know that.
    fn note(&self, _dataset: &dyn Dataset, _step: &Step) -> Result<Option<Message>> {
        Ok(None)
    }

    /// How the step collates tokens, if it is a rule for them.
    fn token_rule(&self, _step: &Step) -> Option<TokenRule> {
        None
    }
}

/// A step or a collation rule of a recipe, with its arguments checked.
#[derive(Clone, Debug)]
pub struct Step {
    pub declaration: &'static Declaration,
    /// The position of its table in the recipe, counted from 1, with the collation rules after the steps. A table with
    /// a range such as `{1..levels}` gives several steps of one number.
    pub number: usize,
    /// How many steps of the same op come before it.
    pub(crate) occurrence: usize,
    /// Where the recipe's text has its `op`.
    pub(crate) span: Span,
    pub(crate) operation: Arc<dyn Operation>,
    /// One for each parameter, in the declaration's order.
    bindings: Vec<Binding>,
}

/// An argument as a form shows it.
pub struct Control {
    pub parameter: &'static Parameter,
    /// The key of the [`Setting`](crate::Setting) that changes the argument.
    pub key: String,
    /// The value as text, which is empty if the argument is absent.
    pub value: String,
    /// Whether the recipe or a setting gives the value, rather than the parameter's default.
    pub is_given: bool,
}

impl Control {
    /// The control of an argument that has been checked.
    pub(crate) fn of(binding: &Binding) -> Self {
        Self {
            parameter: binding.parameter,
            key: binding.setting_key.clone(),
            value: binding.value.as_ref().map(CheckedValue::to_string).unwrap_or_default(),
            is_given: binding.is_given,
        }
    }
}

impl Step {
    /// The step's number and op, as in `3 noise`.
    pub(crate) fn name_in_timings(&self) -> String {
        format!("{} {}", self.number, self.declaration.op)
    }

    /// Makes a step whose `occurrence` is 0. The caller must set that if an earlier step has the same op.
    pub(crate) fn new(declaration: &'static Declaration, number: usize, span: Span, bindings: Vec<Binding>) -> Self {
        Self { declaration, number, occurrence: 0, span, operation: (declaration.build)(&bindings), bindings }
    }

    /// Whether the step's `when` is true.
    pub fn runs(&self) -> bool {
        self.value_for(ParameterRole::Switch) == Some(&CheckedValue::Bool(true))
    }

    /// Each of the step's arguments as a form shows it, ending with `when`.
    pub fn controls(&self) -> impl Iterator<Item = Control> {
        self.bindings.iter().map(Control::of)
    }

    /// Whether the step has a `field` or `fields` parameter.
    pub(crate) fn works_on_fields(&self) -> bool {
        self.binding_for(ParameterRole::WorksOn).is_some()
    }

    /// Whether the step is one that cuts or moves all of its fields alike. Such steps may leave out `fields`.
    pub(crate) fn moves_fields_together(&self) -> bool {
        let has_default_fields =
            self.binding_for(ParameterRole::WorksOn).is_some_and(|binding| !binding.parameter.is_required);
        has_default_fields && !self.declaration.is_rule()
    }

    /// The same step, but working on the values called `names` and replacing each with its result.
    pub(crate) fn in_place_on(&self, names: Vec<String>) -> Self {
        let mut step = self.clone();
        for binding in &mut step.bindings {
            match binding.parameter.role {
                ParameterRole::WorksOn => binding.value = Some(CheckedValue::Words(names.clone())),
                ParameterRole::Result => binding.value = None,
                _ => {}
            }
        }
        step
    }

    /// The names in `field` or `fields`, unless the recipe leaves that out.
    pub(crate) fn fields(&self) -> Option<&[String]> {
        self.value_for(ParameterRole::WorksOn).map(CheckedValue::words)
    }

    /// What an error about the step's fields points at.
    pub(crate) fn fields_span(&self) -> &Span {
        self.span_for(ParameterRole::WorksOn)
    }

    /// The name in `into`, if the recipe gives one.
    pub(crate) fn result_name(&self) -> Option<&str> {
        self.value_for(ParameterRole::Result)?.words().first().map(String::as_str)
    }

    /// What an error about `into` points at.
    pub(crate) fn result_span(&self) -> &Span {
        self.span_for(ParameterRole::Result)
    }

    /// The name of the group that the step is in, if it is in one.
    pub(crate) fn group(&self) -> Option<&str> {
        self.value_for(ParameterRole::Membership)?.words().first().map(String::as_str)
    }

    /// What an error about `group` points at.
    pub(crate) fn group_span(&self) -> &Span {
        self.span_for(ParameterRole::Membership)
    }

    /// The names of the fields that any of the step's arguments refer to.
    pub(crate) fn used_names(&self) -> impl Iterator<Item = &String> {
        self.words_of_kind(ParameterKind::names_fields)
    }

    /// The names that the step gives to things, such as its result or an extra output.
    pub(crate) fn introduced_names(&self) -> impl Iterator<Item = &String> {
        self.words_of_kind(|kind| kind == ParameterKind::Name)
    }

    /// The key of the setting with which a user would change one of the step's arguments.
    pub(crate) fn setting_key<T>(&self, argument: &Argument<T>) -> String {
        let binding = self.bindings.iter().find(|binding| binding.parameter.name == argument.name);
        binding.expect("the argument is this step's own").setting_key.clone()
    }

    fn words_of_kind(&self, is_wanted: fn(ParameterKind) -> bool) -> impl Iterator<Item = &String> {
        let wanted = self.bindings.iter().filter(move |binding| is_wanted(binding.parameter.kind));
        wanted.filter_map(|binding| binding.value.as_ref()).flat_map(CheckedValue::words)
    }

    fn binding_for(&self, role: ParameterRole) -> Option<&Binding> {
        self.bindings.iter().find(|binding| binding.parameter.role == role)
    }

    fn value_for(&self, role: ParameterRole) -> Option<&CheckedValue> {
        self.binding_for(role)?.value.as_ref()
    }

    fn span_for(&self, role: ParameterRole) -> &Span {
        self.binding_for(role).map_or(&self.span, |binding| &binding.span)
    }
}
