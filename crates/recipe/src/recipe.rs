//! A recipe's text, checked against the declarations of its steps.

use indexmap::{IndexMap, IndexSet};
use patchlens_dataset::Role;
use patchlens_dataset::document::{Document, Span, Table, canonical};
use toml::Value;

use crate::params::{Given, Param, Params, Repeat};
use crate::step::Bound;
use crate::steps::{self, Declaration, Parameter, WHEN};
use crate::{Error, Kind, Result, Setting, Step};

macro_rules! built_in {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../recipes/", $name, ".toml")))),*] };
}

const BUILT_IN: &[(&str, &str)] = built_in![
    "volume-patches",
    "feature-maps",
    "stereo-scenes",
    "image-tiles",
    "image-batches",
    "feature-bags",
    "feature-grid"
];

const MAX_STEPS: usize = 256;
pub(crate) const MAX_EXAMPLES_PER_SAMPLE: u64 = 1 << 24;

#[derive(Clone, Debug)]
pub struct Recipe {
    pub(crate) document: Document,
    /// The steps, and then the collation rules.
    pub(crate) steps: Vec<Step>,
    /// What a batch holds. If empty, it is everything that the steps touch or make.
    pub(crate) outputs: Vec<String>,
    pub(crate) outputs_span: Span,
    /// Whether a batch also holds every column.
    pub(crate) has_columns: bool,
    /// Fields that a sample may lack, and what steps make. Steps pass over those that are absent.
    pub(crate) optional: IndexSet<String>,
    /// How the recipe's names for fields find a dataset's, where they differ.
    pub(crate) stand_ins: IndexMap<String, StandIn>,
    params: Vec<Param>,
}

#[derive(Clone, Debug)]
pub(crate) enum StandIn {
    /// The one field with this role, unless a field has the recipe's own name.
    Role(Role),
    Named(String),
}

impl Recipe {
    pub fn built_in_names() -> Vec<&'static str> {
        BUILT_IN.iter().map(|(name, _)| *name).collect()
    }

    pub fn built_in(name: &str) -> Option<Document> {
        BUILT_IN
            .iter()
            .find(|(known, _)| canonical(known) == canonical(name))
            .map(|(name, text)| Document::new(name, text))
    }

    pub fn parse(document: &Document, settings: &[Setting]) -> Result<Self> {
        let root = document.root(&["params", "step", "collate", "outputs", "columns", "optional", "roles"])?;
        let mut binder = Binder { document, params: Params::parse(root.table("params")?)?, overrides: IndexMap::new() };
        for setting in settings {
            match setting.key.contains('.') {
                true => drop(binder.overrides.insert(canonical(&setting.key), (setting.value.clone(), false))),
                false => binder.params.set(setting)?,
            }
        }

        let (mut steps, mut number) = (Vec::new(), 0);
        for (key, declarations) in [("step", steps::STEPS), ("collate", steps::COLLATIONS)] {
            for table in root.tables(key)? {
                number += 1;
                for mut step in Repeat::each(|repeat| binder.step(&table, declarations, number, repeat))? {
                    step.occurrence =
                        steps.iter().filter(|other: &&Step| other.declaration.op == step.declaration.op).count();
                    steps.push(step);
                }
                if steps.len().max(number) > MAX_STEPS {
                    return Err(table
                        .error("op", format!("a recipe may have {MAX_STEPS} steps, and this has more"))
                        .into());
                }
            }
        }
        let stand_ins = binder.stand_ins(root.table("roles")?, &steps)?;
        if let Some((key, _)) = binder.overrides.iter().find(|(_, (_, is_used))| !is_used) {
            return Err(Error::Setting { key: key.clone(), cause: "the recipe has no such step, key or field".into() });
        }

        let made = steps.iter().flat_map(|step| step.names(|kind| kind == Kind::Name)).cloned();
        let (outputs, optional) =
            (binder.names(&root, "outputs")?, binder.names(&root, "optional")?.into_iter().chain(made).collect());
        let has_columns = root.get("columns")?.unwrap_or(outputs.is_empty());
        let recipe = Self {
            document: document.clone(),
            steps,
            outputs,
            outputs_span: root.span_of("outputs"),
            has_columns,
            optional,
            stand_ins,
            params: binder.params.list(),
        };
        if recipe.draws_per_sample() > MAX_EXAMPLES_PER_SAMPLE {
            return Err(root
                .error("step", format!("a sample may give {MAX_EXAMPLES_PER_SAMPLE} examples at most"))
                .into());
        }
        Ok(recipe)
    }

    pub fn params(&self) -> &[Param] {
        &self.params
    }

    /// The recipe's own name for the field of that role, if it has one.
    pub fn stand_in(&self, role: Role) -> Option<&str> {
        self.stand_ins
            .iter()
            .find(|(_, own)| matches!(own, StandIn::Role(own) if *own == role))
            .map(|(name, _)| &**name)
    }

    /// The first name that a step after step `number` could work on.
    pub fn field_after(&self, number: usize) -> Option<&str> {
        let earlier = self
            .steps
            .iter()
            .rev()
            .filter(|step| step.number <= number && step.runs() && (step.has("field") || step.has("fields")));
        let named = earlier
            .flat_map(|step| ["into", "field", "fields"].map(|key| step.word(key)))
            .find(|name| !name.is_empty());
        named.or(self.stand_ins.keys().chain(&self.outputs).next().map(String::as_str))
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The product of the steps' counts. A grid of patches multiplies it by a number that depends on the sample.
    pub(crate) fn draws_per_sample(&self) -> u64 {
        let counts = self.steps.iter().filter(|step| step.runs()).filter_map(|step| step.integer("count"));
        counts.fold(1, |product: u64, count| product.saturating_mul(count as u64))
    }
}

struct Binder<'a> {
    document: &'a Document,
    params: Params,
    /// Settings with a dot in their key, and whether something has taken each.
    overrides: IndexMap<String, (Value, bool)>,
}

impl Binder<'_> {
    fn take_override(&mut self, key: &str) -> Option<Value> {
        let (value, is_used) = self.overrides.get_mut(key)?;
        *is_used = true;
        Some(value.clone())
    }

    fn names(&self, root: &Table, key: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for name in root.list::<String>(key)? {
            let fill = |repeat: &mut Repeat| {
                let filled = self.params.fill(&name.as_str().into(), repeat).and_then(|name| Kind::Field.check(&name));
                Ok(filled.map_err(|cause| root.error(key, cause))?.to_string())
            };
            names.extend(Repeat::each(fill)?);
        }
        Ok(names)
    }

    /// The `[roles]` table, and over it the settings of the form `fields.NAME`.
    fn stand_ins(&mut self, roles: Option<Table>, steps: &[Step]) -> Result<IndexMap<String, StandIn>> {
        let mut stand_ins = IndexMap::new();
        for (roles, name) in roles.iter().flat_map(|roles| roles.keys().map(move |name| (roles, name))) {
            stand_ins.insert(
                name.to_owned(),
                StandIn::Role(roles.choice(name, &Role::ALL)?.expect("the key was just listed")),
            );
        }
        let used = steps.iter().flat_map(|step| step.names(Kind::is_fields));
        for name in stand_ins.keys().chain(used).cloned().collect::<IndexSet<String>>() {
            let key = format!("fields.{}", canonical(&name));
            if let Some(value) = self.take_override(&key) {
                let field = Kind::Field.check(&value).map_err(|cause| Error::Setting { key, cause })?;
                stand_ins.insert(name, StandIn::Named(field.to_string()));
            }
        }
        Ok(stand_ins)
    }

    fn step(
        &mut self,
        table: &Table,
        declarations: &[&'static Declaration],
        number: usize,
        repeat: &mut Repeat,
    ) -> Result<Step> {
        let ops: Vec<_> = declarations.iter().map(|&declaration| (declaration.op, declaration)).collect();
        let Some(declaration) = table.choice("op", &ops)? else {
            return Err(table.error("op", format!("a step needs an `op`, such as op = \"{}\"", ops[0].0)).into());
        };
        let parameters = || declaration.parameters.iter().chain([&WHEN]);
        // `field` and `fields` are one slip of the finger apart, and mean the same for one name.
        let twin = |name: &str| {
            [("field", "fields"), ("fields", "field")].into_iter().find(|(own, _)| *own == name).map(|(_, twin)| twin)
        };
        let names = || parameters().map(|parameter| parameter.name);
        table.allow(&names().chain(names().filter_map(twin)).chain(["op"]).collect::<Vec<_>>())?;

        let mut arguments = IndexMap::new();
        for parameter in parameters() {
            let is_written = |name: &&str| table.keys().any(|key| canonical(key) == *name);
            let written = [Some(parameter.name), twin(parameter.name)].into_iter().flatten().find(is_written);
            if let Some(bound) = self.bind(table, written, number, parameter, repeat)? {
                arguments.insert(parameter.name, bound);
            } else if parameter.is_required {
                let message =
                    format!("`{}` needs `{}`: {}", declaration.op, parameter.name, parameter.kind.description());
                return Err(table.error("op", message).into());
            }
        }
        let step = Step { declaration, number, occurrence: 0, span: table.span_of("op"), arguments };
        let given: Vec<&str> = declaration.one_of.iter().copied().filter(|name| step.has(name)).collect();
        if !declaration.one_of.is_empty() && given.len() != 1 {
            let message = format!("`{}` needs either `{}`", declaration.op, declaration.one_of.join("` or `"));
            return Err(self.document.error(step.span_of(given.first().unwrap_or(&"op")), message).into());
        }
        Ok(step)
    }

    /// The value of one argument: from a setting, the step itself, `[params]` or the declaration's default.
    fn bind(
        &mut self,
        table: &Table,
        written: Option<&str>,
        number: usize,
        parameter: &Parameter,
        repeat: &mut Repeat,
    ) -> Result<Option<Bound>> {
        let mut key = format!("{number}.{}", parameter.name);
        let span = table.span_of(written.unwrap_or("op"));
        let here = |value: Value| Given { value, span: span.clone(), setting: None };
        let mistake = |cause: String| self.document.error(span.clone(), cause);
        let mut given = None;
        if let Some(value) = written.map(|name| table.require::<Value>(name)).transpose()? {
            let name = value.as_str().and_then(|text| text.strip_prefix('$'));
            given = Some(match (name, name.and_then(|text| self.params.compare(text))) {
                (_, Some(holds)) => here(holds.map_err(mistake)?.into()),
                (Some(name), None) => {
                    self.params.get(name).map_err(mistake).inspect(|_| key = canonical(name))?.clone()
                }
                (None, None) => here(self.params.fill(&value, repeat).map_err(mistake)?),
            });
        }
        let own_key = format!("{number}.{}", parameter.name);
        if let Some(value) = self.take_override(&own_key) {
            (given, key) = (Some(Given { setting: Some(own_key.clone()), ..here(value) }), own_key);
        }
        let is_given = given.is_some();
        let Some(given) =
            given.or_else(|| parameter.default.map(|text| here(text.parse().expect("defaults are TOML"))))
        else {
            return Ok(None);
        };
        match (parameter.kind.check(&given.value), given.setting) {
            (Ok(value), _) => Ok(Some(Bound { value, key, is_given, span })),
            (Err(cause), Some(key)) => Err(Error::Setting { key, cause }),
            (Err(cause), None) => Err(self.document.error(given.span, format!("`{}`: {cause}", parameter.name)).into()),
        }
    }
}
