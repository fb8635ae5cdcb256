//! Giving each parameter of each step its value.
//!
//! A setting such as `3.shape` takes precedence. Next comes the step's own table, which may refer to `[params]`, and
//! last the parameter's default.

use indexmap::{IndexMap, IndexSet};
use patchlens_dataset::Role;
use patchlens_dataset::document::{Document, Span, Table, canonical};
use toml::Value;

use super::FIELDS_KEY;
use super::params::{Params, Repeat, SourcedValue};
use crate::declare::{Binding, Declaration, FIELD, FIELDS, Parameter, ParameterKind};
use crate::recipe::FieldAlias;
use crate::{Error, Result, Setting, Step};

/// The role of a name that stands for every image field, in its canonical spelling.
const ALL_IMAGES: &str = "all_images";

/// The other key under which a step's table may give the parameter `name`. `field` and `fields` are easily confused,
/// and mean the same for a single name.
pub(crate) fn other_spelling(name: &str) -> Option<&'static str> {
    if name == FIELD.name {
        Some(FIELDS.name)
    } else if name == FIELDS.name {
        Some(FIELD.name)
    } else {
        None
    }
}

/// The sources of values for one recipe's steps.
pub(super) struct Binder<'a> {
    document: &'a Document,
    params: Params,
    /// The settings that have a dot in their key, such as `3.shape` and `fields.image`, by their canonical keys.
    overrides: IndexMap<String, Override>,
}

struct Override {
    value: Value,
    is_used: bool,
}

impl<'a> Binder<'a> {
    pub(super) fn new(document: &'a Document, mut params: Params, settings: &[Setting]) -> Result<Self> {
        let mut overrides = IndexMap::new();
        for setting in settings {
            if setting.key.contains('.') {
                overrides.insert(canonical(&setting.key), Override { value: setting.value.clone(), is_used: false });
            } else {
                params.set(setting)?;
            }
        }
        Ok(Self { document, params, overrides })
    }

    pub(super) fn params(&self) -> &Params {
        &self.params
    }

    /// Fails if a setting's key matched nothing. Call this once the steps and the aliases have been read.
    pub(super) fn check_settings_were_used(&self) -> Result<()> {
        match self.overrides.iter().find(|(_, setting)| !setting.is_used) {
            Some((key, _)) => {
                Err(Error::Setting { key: key.clone(), cause: "the recipe has no such step, key or field".into() })
            }
            None => Ok(()),
        }
    }

    /// The names in one of the recipe's top-level lists, such as `outputs`, with their placeholders filled in.
    pub(super) fn field_names(&self, root: &Table, key: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for template in root.list::<String>(key)? {
            let template = Value::from(template);
            names.extend(Repeat::each(|repeat| {
                let name = self.params.substitute(&template, repeat).and_then(|name| ParameterKind::Field.check(&name));
                Ok(name.map_err(|cause| root.error(key, cause))?.to_string())
            })?);
        }
        Ok(names)
    }

    /// The aliases from the tables `[roles]` and `[fields]` and from settings of the form `fields.NAME`, of which each
    /// takes precedence over the one before. `used_names` are the names in the recipe's steps and outputs.
    pub(super) fn field_aliases(
        &mut self,
        root: &Table,
        used_names: Vec<String>,
    ) -> Result<IndexMap<String, FieldAlias>> {
        let mut aliases = IndexMap::new();
        if let Some(roles) = root.table("roles")? {
            let mut choices = Vec::from(Role::ALL.map(|(name, role)| (name, Some(role))));
            choices.push((ALL_IMAGES, None));
            for name in roles.keys() {
                let role = roles.choice(name, &choices)?.expect("the table has each of its own keys");
                let alias = role.map_or(FieldAlias::Images { chosen: Vec::new() }, FieldAlias::Role);
                aliases.insert(name.to_owned(), alias);
            }
        }
        let names: IndexSet<String> = aliases.keys().cloned().chain(used_names).collect();
        if let Some(fields) = root.table(FIELDS_KEY)? {
            let keys = Vec::from_iter(names.iter().map(|name| canonical(name)));
            fields.allow_only(&Vec::from_iter(keys.iter().map(String::as_str)))?;
            for name in &names {
                if let Some(value) = fields.get::<Value>(name)? {
                    let alias = chosen_alias(aliases.get(name), &value).map_err(|cause| fields.error(name, cause))?;
                    aliases.insert(name.clone(), alias);
                }
            }
        }
        for name in names {
            let key = format!("{FIELDS_KEY}.{}", canonical(&name));
            if let Some(value) = self.use_override(&key) {
                let alias = chosen_alias(aliases.get(&name), &value).map_err(|cause| Error::Setting { key, cause })?;
                aliases.insert(name, alias);
            }
        }
        Ok(aliases)
    }

    /// Parses the step in `table`, whose op must be among `declarations`. If the table has a range such as
    /// `{1..levels}`, `repeat` says which number of the range to fill in.
    pub(super) fn step(
        &mut self,
        table: &Table,
        declarations: &[&'static Declaration],
        number: usize,
        repeat: &mut Repeat,
    ) -> Result<Step> {
        let declaration = declaration_of(table, declarations)?;
        check_keys(table, declaration)?;
        let mut bindings = Vec::new();
        for parameter in declaration.all_parameters() {
            let binding = self.bind(table, number, parameter, repeat)?;
            if binding.value.is_none() && parameter.is_required {
                let cause =
                    format!("`{}` needs `{}`: {}", declaration.op, parameter.name, parameter.kind.description());
                return Err(table.error("op", cause).into());
            }
            bindings.push(binding);
        }
        let op_span = table.span_of("op");
        self.check_one_of(declaration, &bindings, &op_span)?;
        Ok(Step::new(declaration, number, op_span, bindings))
    }

    /// Checks that exactly one of the declaration's alternative parameters is given, if it has any.
    fn check_one_of(&self, declaration: &Declaration, bindings: &[Binding], op_span: &Span) -> Result<()> {
        let is_alternative = |binding: &&Binding| declaration.one_of.contains(&binding.parameter.name);
        let given: Vec<&Binding> = bindings.iter().filter(is_alternative).filter(|one| one.value.is_some()).collect();
        if declaration.one_of.is_empty() || given.len() == 1 {
            return Ok(());
        }
        let span = given.first().map_or(op_span, |binding| &binding.span);
        let cause = format!("`{}` needs either `{}`", declaration.op, declaration.one_of.join("` or `"));
        Err(self.document.error(span.clone(), cause).into())
    }

    /// Finds and checks the value of one parameter of step `number`.
    pub(super) fn bind(
        &mut self,
        table: &Table,
        number: usize,
        parameter: &'static Parameter,
        repeat: &mut Repeat,
    ) -> Result<Binding> {
        let written_key = written_key(table, parameter);
        let span = table.span_of(written_key.unwrap_or("op"));
        let own_key = format!("{number}.{}", parameter.name);

        let mut source = None;
        let mut setting_key = own_key.clone();
        if let Some(key) = written_key {
            let written: Value = table.require(key)?;
            let resolved = self
                .params
                .resolve(&written, &span, repeat)
                .map_err(|cause| self.document.error(span.clone(), cause))?;
            source = Some(resolved.value);
            setting_key = resolved.param.unwrap_or(setting_key);
        }
        if let Some(value) = self.use_override(&own_key) {
            source = Some(SourcedValue { value, span: span.clone(), setting_key: Some(own_key.clone()) });
            setting_key = own_key;
        }
        let is_given = source.is_some();
        if !is_given && let Some(default) = parameter.default {
            source = Some(SourcedValue::written(default.parse().expect("defaults are TOML"), &span));
        }

        let mut value = None;
        if let Some(source) = source {
            let checked = parameter.kind.check(&source.value);
            value = Some(checked.map_err(|cause| self.blame_source(source, parameter, cause))?);
        }
        Ok(Binding { parameter, value, setting_key, is_given, span })
    }

    /// The error for a wrong value, which names the setting or points at the text that the value came from.
    fn blame_source(&self, source: SourcedValue, parameter: &Parameter, cause: String) -> Error {
        match source.setting_key {
            Some(key) => Error::Setting { key, cause },
            None => self.document.error(source.span, format!("`{}`: {cause}", parameter.name)).into(),
        }
    }

    /// The value of the setting with this canonical key, if there is one. Marks the setting as used.
    fn use_override(&mut self, key: &str) -> Option<Value> {
        let setting = self.overrides.get_mut(key)?;
        setting.is_used = true;
        Some(setting.value.clone())
    }
}

/// The alias of a name for which `value` chooses a field. A name for all the images may be given several.
fn chosen_alias(earlier: Option<&FieldAlias>, value: &Value) -> Result<FieldAlias, String> {
    if let Some(FieldAlias::Images { .. }) = earlier {
        let fields = ParameterKind::Fields.check(value)?;
        let distinct: IndexSet<&String> = fields.words().iter().collect();
        return Ok(FieldAlias::Images { chosen: distinct.into_iter().cloned().collect() });
    }
    Ok(FieldAlias::Named(ParameterKind::Field.check(value)?.to_string()))
}

/// The declaration that a step's `op` names.
pub(super) fn declaration_of(table: &Table, declarations: &[&'static Declaration]) -> Result<&'static Declaration> {
    let by_op: Vec<_> = declarations.iter().map(|&declaration| (declaration.op, declaration)).collect();
    table.choice("op", &by_op)?.ok_or_else(|| {
        table.error("op", format!("a step needs an `op`, such as op = \"{}\"", declarations[0].op)).into()
    })
}

/// Checks that a step's table has no key that its declaration does not know.
fn check_keys(table: &Table, declaration: &Declaration) -> Result<()> {
    let mut keys: Vec<&str> = declaration.all_parameters().map(|parameter| parameter.name).collect();
    keys.extend(declaration.all_parameters().filter_map(|parameter| other_spelling(parameter.name)));
    keys.push("op");
    Ok(table.allow_only(&keys)?)
}

/// The key under which a step's table gives a parameter, if it does.
pub(super) fn written_key(table: &Table, parameter: &Parameter) -> Option<&'static str> {
    let is_written = |name: &&str| table.keys().any(|key| canonical(key) == *name);
    std::iter::once(parameter.name).chain(other_spelling(parameter.name)).find(is_written)
}
