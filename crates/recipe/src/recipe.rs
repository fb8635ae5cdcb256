//! A recipe's text, checked against the declarations of its steps.

use indexmap::IndexMap;
use patchlens_dataset::Role;
use patchlens_dataset::document::{Document, Span, Table, canonical, unknown};
use toml::Value;

use crate::argument::Argument;
use crate::steps::{self, Declaration, Parameter};
use crate::{Error, Kind, Result, Setting};

const BUILT_IN: [(&str, &str); 1] = [("volume-patches", include_str!("../recipes/volume-patches.toml"))];

const MAX_STEPS: usize = 256;
const MAX_EXAMPLES_PER_SAMPLE: u64 = 1 << 24;

/// Every step takes this too.
pub(crate) const WHEN: Parameter = Parameter::new("when", Kind::Bool, "Whether the step runs.").or("true");

#[derive(Clone, Debug)]
pub struct Recipe {
    pub(crate) document: Document,
    pub(crate) steps: Vec<Step>,
    /// What a batch holds. If empty, it is everything that the steps touch or make.
    pub(crate) outputs: Vec<String>,
    pub(crate) outputs_span: Span,
    /// Fields that a sample may lack. Steps then pass over them.
    pub(crate) optional: Vec<String>,
    /// How the recipe's names for fields find a dataset's, where they differ.
    pub(crate) stand_ins: IndexMap<String, StandIn>,
}

#[derive(Clone, Debug)]
pub(crate) enum StandIn {
    /// The one field with this role, unless a field has the recipe's own name.
    Role(Role),
    Named(String),
}

#[derive(Clone, Debug)]
pub struct Step {
    pub declaration: &'static Declaration,
    /// Counted from 1.
    pub number: usize,
    /// How many steps of the same op come before it.
    pub(crate) occurrence: usize,
    pub(crate) span: Span,
    arguments: IndexMap<&'static str, Bound>,
}

#[derive(Clone, Debug)]
struct Bound {
    value: Argument,
    /// The key of the [`Setting`] that changes it.
    key: String,
    /// Whether the recipe or a setting gave it, rather than its default.
    is_given: bool,
    span: Span,
}

/// An argument as a form shows it.
pub struct Control {
    pub parameter: &'static Parameter,
    /// The key of the [`Setting`] that changes it.
    pub key: String,
    pub value: String,
}

/// A value, and what to blame if it is wrong.
#[derive(Clone)]
struct Given {
    value: Value,
    span: Span,
    setting: Option<String>,
}

impl Recipe {
    pub fn built_in_names() -> Vec<&'static str> {
        BUILT_IN.map(|(name, _)| name).into()
    }

    pub fn built_in(name: &str) -> Option<Document> {
        BUILT_IN
            .iter()
            .find(|(known, _)| canonical(known) == canonical(name))
            .map(|(name, text)| Document::new(name, text))
    }

    pub fn parse(document: &Document, settings: &[Setting]) -> Result<Self> {
        let root = document.root(&["params", "step", "outputs", "optional", "roles"])?;
        let tables = root.tables("step")?;
        if tables.len() > MAX_STEPS {
            return Err(root
                .error("step", format!("a recipe may have {MAX_STEPS} steps, and this has {}", tables.len()))
                .into());
        }
        let mut binder = Binder { document, params: IndexMap::new(), overrides: IndexMap::new() };
        if let Some(params) = root.table("params")? {
            for key in params.keys() {
                binder.params.insert(
                    canonical(key),
                    Given { value: params.require(key)?, span: params.span_of(key), setting: None },
                );
            }
        }
        settings.iter().try_for_each(|setting| binder.set(setting))?;

        let mut steps: Vec<Step> = Vec::new();
        for table in &tables {
            steps.push(binder.step(table, &steps)?);
        }
        let stand_ins = binder.stand_ins(root.table("roles")?)?;
        if let Some((key, _)) = binder.overrides.first() {
            return Err(Error::Setting {
                key: key.clone(),
                cause: "the recipe has no such step, or the step no such key".into(),
            });
        }
        let (outputs, outputs_span, optional) =
            (root.list("outputs")?, root.span_of("outputs"), root.list("optional")?);
        let recipe = Self { document: document.clone(), steps, outputs, outputs_span, optional, stand_ins };
        if recipe.examples_per_sample() > MAX_EXAMPLES_PER_SAMPLE {
            return Err(root
                .error("step", format!("a sample may give {MAX_EXAMPLES_PER_SAMPLE} examples at most"))
                .into());
        }
        Ok(recipe)
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn examples_per_sample(&self) -> u64 {
        let counts = self.steps.iter().filter(|step| step.runs()).filter_map(|step| step.integer("count"));
        counts.fold(1, |product: u64, count| product.saturating_mul(count as u64))
    }
}

struct Binder<'a> {
    document: &'a Document,
    params: IndexMap<String, Given>,
    /// Settings with a dot in their key that nothing has taken yet.
    overrides: IndexMap<String, Value>,
}

impl Binder<'_> {
    fn set(&mut self, Setting { key, value }: &Setting) -> Result<()> {
        if key.contains('.') {
            self.overrides.insert(canonical(key), value.clone());
        } else if let Some(param) = self.params.get_mut(&canonical(key)) {
            (param.value, param.setting) = (value.clone(), Some(key.clone()));
        } else {
            let known: Vec<&String> = self.params.keys().collect();
            return Err(Error::Setting { key: key.clone(), cause: unknown("parameter", key, &known) });
        }
        Ok(())
    }

    /// The `[roles]` table, and over it the settings of the form `fields.NAME`.
    fn stand_ins(&mut self, roles: Option<Table>) -> Result<IndexMap<String, StandIn>> {
        let mut stand_ins = IndexMap::new();
        for (roles, name) in roles.iter().flat_map(|roles| roles.keys().map(move |name| (roles, name))) {
            let role = roles.choice(name, &Role::ALL)?.expect("the key was just listed");
            let key = format!("fields.{}", canonical(name));
            let named = self.overrides.shift_remove(&key).map(|value| Kind::Field.check(&value));
            let named = named.transpose().map_err(|cause| Error::Setting { key, cause })?;
            stand_ins
                .insert(name.to_owned(), named.map_or(StandIn::Role(role), |field| StandIn::Named(field.to_string())));
        }
        Ok(stand_ins)
    }

    fn step(&mut self, table: &Table, earlier: &[Step]) -> Result<Step> {
        let ops: Vec<_> = steps::ALL.iter().map(|&declaration| (declaration.op, declaration)).collect();
        let Some(declaration) = table.choice("op", &ops)? else {
            return Err(table.error("op", "a step needs an `op`, such as op = \"clip\"").into());
        };
        let parameters = || declaration.parameters.iter().chain([&WHEN]);
        // `field` and `fields` are one slip of the finger apart, and mean the same for one name.
        let twin = |name: &str| {
            [("field", "fields"), ("fields", "field")].into_iter().find(|(own, _)| *own == name).map(|(_, twin)| twin)
        };
        let names = || parameters().map(|parameter| parameter.name);
        table.allow(&names().chain(names().filter_map(twin)).chain(["op"]).collect::<Vec<_>>())?;

        let number = earlier.len() + 1;
        let mut arguments = IndexMap::new();
        for parameter in parameters() {
            let is_written = |name: &&str| table.keys().any(|key| canonical(key) == *name);
            let written = [Some(parameter.name), twin(parameter.name)].into_iter().flatten().find(is_written);
            if let Some(bound) = self.bind(table, written, number, parameter)? {
                arguments.insert(parameter.name, bound);
            } else if parameter.is_required {
                let message =
                    format!("`{}` needs `{}`: {}", declaration.op, parameter.name, parameter.kind.description());
                return Err(table.error("op", message).into());
            }
        }
        let occurrence = earlier.iter().filter(|step| step.declaration.op == declaration.op).count();
        Ok(Step { declaration, number, occurrence, span: table.span_of("op"), arguments })
    }

    /// The value of one argument: from a setting, the step itself, `[params]` or the declaration's default.
    fn bind(
        &mut self,
        table: &Table,
        written: Option<&str>,
        number: usize,
        parameter: &Parameter,
    ) -> Result<Option<Bound>> {
        let mut key = format!("{number}.{}", parameter.name);
        let span = table.span_of(written.unwrap_or("op"));
        let mut given = written.map(|name| table.require(name)).transpose()?.map(|value| Given {
            value,
            span: span.clone(),
            setting: None,
        });
        if let Some(value) = self.overrides.shift_remove(&key) {
            given = Some(Given { value, span: span.clone(), setting: Some(key.clone()) });
        } else if let Some(name) = given.as_ref().and_then(|given| given.value.as_str()?.strip_prefix('$')) {
            key = canonical(name);
            let known: Vec<&String> = self.params.keys().collect();
            let param = self
                .params
                .get(&key)
                .ok_or_else(|| self.document.error(span.clone(), unknown("parameter", name, &known)))?;
            given = Some(param.clone());
        }
        let is_given = given.is_some();
        let default =
            |text: &str| Given { value: text.parse().expect("defaults are TOML"), span: span.clone(), setting: None };
        let Some(given) = given.or_else(|| parameter.default.map(default)) else { return Ok(None) };
        match (parameter.kind.check(&given.value), given.setting) {
            (Ok(value), _) => Ok(Some(Bound { value, key, is_given, span })),
            (Err(cause), Some(key)) => Err(Error::Setting { key, cause }),
            (Err(cause), None) => Err(self.document.error(given.span, format!("`{}`: {cause}", parameter.name)).into()),
        }
    }
}

impl Step {
    pub fn runs(&self) -> bool {
        self.flag("when")
    }

    /// The arguments that the recipe or a setting gives.
    pub fn controls(&self) -> impl Iterator<Item = Control> {
        self.declaration.parameters.iter().chain([&WHEN]).filter_map(|parameter| {
            let bound = self.arguments.get(parameter.name).filter(|bound| bound.is_given)?;
            Some(Control { parameter, key: bound.key.clone(), value: bound.value.to_string() })
        })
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

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.argument(name) == Some(&Argument::Bool(true))
    }

    pub(crate) fn number(&self, name: &str) -> Option<f64> {
        if let Some(Argument::Number(number)) = self.argument(name) { Some(*number) } else { None }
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
