//! Reading as much of a recipe as can be read, whatever mistakes it has, so that a form can show it and mend them.

use indexmap::{IndexMap, IndexSet};
use patchlens_dataset::document::{Document, Table, canonical};
use toml::Value;

use super::binder::{Binder, declaration_of, written_key};
use super::params::{Params, Repeat, as_text};
use super::{MAX_STEPS, OUTPUTS_KEY, RULES_KEY, STEPS_KEY};
use crate::declare::{IMAGE_FIELDS, ParameterRole};
use crate::recipe::FieldAlias;
use crate::steps::{COLLATION_RULES, STEPS};
use crate::{Control, Declaration, Param, Parameter, ParameterKind};

/// A recipe as it is written, which may not be valid. [`Recipe::parse`](crate::Recipe::parse) tells its mistakes.
pub struct Draft {
    /// One for each table of a step, and then of a collation rule.
    pub steps: Vec<DraftStep>,
    pub params: Vec<Param>,
    /// The items of `outputs`, with their placeholders.
    pub written_outputs: Vec<String>,
    /// The names that those stand for.
    pub(super) outputs: Vec<String>,
    pub(super) aliases: IndexMap<String, FieldAlias>,
}

/// One table of a step or of a collation rule. Its lists of names cover all of its repeats.
#[derive(Default)]
pub struct DraftStep {
    pub number: usize,
    pub op: String,
    /// `None` if there is no such op.
    pub declaration: Option<&'static Declaration>,
    pub is_rule: bool,
    /// The arguments of the first repeat. A wrong one has its text as it is written.
    pub controls: Vec<Control>,
    /// The names in `field` or `fields`.
    pub fields: Vec<String>,
    /// The name in `into`.
    pub results: Vec<String>,
    /// The fields that other arguments name.
    pub(super) other_inputs: Vec<String>,
}

impl Draft {
    /// Returns `None` if the text is not TOML of a known version, or if its steps are not a list of tables.
    pub fn read(document: &Document) -> Option<Self> {
        let keys = Vec::from_iter(document.text.parse::<toml::Table>().ok()?.keys().map(|key| canonical(key)));
        let root = document.root(&Vec::from_iter(keys.iter().map(String::as_str))).ok()?;
        let params = root.table("params").ok().flatten().and_then(|table| Params::unchecked(&table).ok());
        let mut binder = Binder::new(document, params.unwrap_or_default(), &[]).ok()?;

        let mut steps = Vec::new();
        for (key, declarations) in [(STEPS_KEY, STEPS), (RULES_KEY, COLLATION_RULES)] {
            // The first step past the limit is kept, because it is the one that is blamed.
            for table in root.tables(key).ok()?.iter().take(MAX_STEPS + 1) {
                let step = DraftStep::read(&mut binder, table, declarations, steps.len() + 1);
                steps.push(DraftStep { is_rule: key == RULES_KEY, ..step });
            }
        }
        let outputs = binder.field_names(&root, OUTPUTS_KEY).unwrap_or_default();
        let used_names = Vec::from_iter(steps.iter().flat_map(DraftStep::inputs).chain(&outputs).cloned());
        Some(Self {
            steps,
            params: binder.params().for_form(),
            written_outputs: root.list::<Value>(OUTPUTS_KEY).unwrap_or_default().iter().map(as_text).collect(),
            outputs,
            aliases: binder.field_aliases(&root, used_names).unwrap_or_default(),
        })
    }
}

impl DraftStep {
    fn read(binder: &mut Binder, table: &Table, declarations: &[&'static Declaration], number: usize) -> Self {
        let Ok(declaration) = declaration_of(table, declarations) else {
            let op = table.get("op").ok().flatten().unwrap_or_default();
            return Self { number, op, ..Self::default() };
        };
        let mut step = Self { number, op: declaration.op.into(), declaration: Some(declaration), ..Self::default() };
        for parameter in declaration.all_parameters() {
            let Ok(bindings) = Repeat::each(|repeat| binder.bind(table, number, parameter, repeat)) else {
                step.controls.push(control_as_written(binder.params(), table, number, parameter));
                continue;
            };
            step.controls.push(match bindings.first() {
                Some(binding) => Control::of(binding),
                None => control_as_written(binder.params(), table, number, parameter),
            });
            let values = bindings.iter().filter_map(|binding| binding.value.as_ref());
            let names: IndexSet<String> = values.flat_map(|value| value.words()).cloned().collect();
            match parameter.role {
                ParameterRole::WorksOn => step.fields.extend(names),
                ParameterRole::Result => step.results.extend(names),
                _ if parameter.kind.names_fields() => step.other_inputs.extend(names),
                _ => {}
            }
        }
        step
    }

    /// Whether the step runs, or would once its mistakes are mended.
    pub fn runs(&self) -> bool {
        !self.controls.iter().any(|control| control.parameter.is_step_switch() && control.value == "false")
    }

    /// Whether the step leaves out `fields`, and so works on every spatial field.
    pub fn works_on_all_fields(&self) -> bool {
        self.controls.iter().any(|Control { parameter, is_given, .. }| {
            parameter.role == ParameterRole::WorksOn && !parameter.is_required && !is_given
        })
    }

    /// Whether the step leaves out `fields`, and is one of those that then work only on the images.
    pub fn works_on_all_images(&self) -> bool {
        self.controls.iter().any(|control| control.parameter.doc == IMAGE_FIELDS.doc && !control.is_given)
    }

    /// The name of the group that the step opens, if it does.
    pub fn opened_group(&self) -> Option<&str> {
        let names_a_group = |control: &&Control| control.parameter.kind == ParameterKind::Group;
        let name = self.controls.iter().filter(names_a_group).find(|control| !control.parameter.is_group_membership());
        name.map(|control| control.value.as_str())
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = &String> {
        self.fields.iter().chain(&self.other_inputs)
    }
}

/// The control of an argument that has no checked value. If a parameter supplies the argument, it changes that.
fn control_as_written(params: &Params, table: &Table, number: usize, parameter: &'static Parameter) -> Control {
    let mut key = format!("{number}.{}", parameter.name);
    let mut value = written_key(table, parameter).and_then(|key| table.require::<Value>(key).ok());
    if let Some(written) = &value
        && let Ok(resolved) = params.resolve(written, &table.span, &mut Repeat::default())
        && let Some(param) = resolved.param
    {
        key = param;
        value = Some(resolved.value.value);
    }
    Control { parameter, key, is_given: value.is_some(), value: value.as_ref().map(as_text).unwrap_or_default() }
}
