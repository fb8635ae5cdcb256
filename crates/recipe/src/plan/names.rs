//! From the names in a recipe to values: the dataset's fields and columns, and what steps have made.

use std::ops::Range;

use indexmap::IndexSet;
use patchlens_compute::{DType, Tensor};
use patchlens_dataset::Role;
use patchlens_dataset::document::unknown;
use patchlens_formats::shape_text;

use super::{Fault, Lowered, Planner, Value};
use crate::recipe::StandIn;
use crate::{Error, Kind, Result, Step};

impl Planner<'_> {
    /// The named value as it is now, opening its field if no step has yet. `None` is an optional one that is absent.
    pub(super) fn open(&mut self, name: &str, blame: Range<usize>) -> Result<Option<&Value>> {
        if self.find(name, blame.clone())?.is_none() && !self.recipe.optional.contains(name) {
            let schema = self.dataset.schema();
            let known: IndexSet<&String> =
                schema.fields.keys().chain(self.values.keys()).chain(schema.numbers.keys()).collect();
            return Err(match self.stand_in(name) {
                Ok(field) if schema.fields.contains_key(&field) => {
                    self.misfit(blame, format!("the sample has no `{field}`"))
                }
                _ => self.recipe.document.error(blame, unknown("field", name, &Vec::from_iter(known))).into(),
            });
        }
        Ok(self.values.get(name))
    }

    /// As [`Self::open`], where nothing is an error for being absent.
    pub(crate) fn find(&mut self, name: &str, blame: Range<usize>) -> Result<Option<&Value>> {
        if !self.values.contains_key(name) {
            let (schema, id) = (self.dataset.schema(), &self.entry.id);
            let source = self.stand_in(name).map_err(|cause| self.recipe.document.error(blame, cause))?;
            if let Some(field) =
                self.dataset.field(self.sample, &source).map_err(|cause| Error::of_sample(id, cause))?
            {
                field.check().map_err(|cause| Error::of_sample(id, cause.into()))?;
                self.values.insert(name.to_owned(), Value::of_field(&source, field));
            } else if let Some((column, dtype)) =
                schema.column(name).and_then(|column| Some((column, schema.numbers.get(&schema.columns[column])?)))
            {
                let text = &self.entry.columns[column];
                self.give(
                    name,
                    match dtype {
                        DType::Int64 => Tensor::from_values(&[], &[text.parse::<i64>().unwrap_or(0)]),
                        _ => Tensor::from_values(
                            &[],
                            &[text.parse::<f64>().ok().filter(|number| !number.is_nan()).unwrap_or(f64::NAN)],
                        ),
                    },
                );
            }
        }
        Ok(self.values.get(name))
    }

    /// The dataset's name for a field of the recipe.
    fn stand_in(&self, name: &str) -> Result<String, String> {
        let fields = &self.dataset.schema().fields;
        let own = fields
            .keys()
            .find(|field| *field == name)
            .or_else(|| fields.keys().find(|field| field.eq_ignore_ascii_case(name)));
        match (self.recipe.stand_ins.get(name), own) {
            (Some(StandIn::Named(field)), _) if fields.contains_key(field) => Ok(field.clone()),
            (Some(StandIn::Named(field)), _) => Err(unknown("field", field, &Vec::from_iter(fields.keys()))),
            (Some(StandIn::Role(role)), None) => {
                let fitting =
                    fields.iter().filter(|(_, meaning)| meaning.role == *role).map(|(field, _)| field.as_str());
                match &fitting.collect::<Vec<_>>()[..] {
                    [] => Ok(name.to_owned()),
                    [only] => Ok((*only).to_owned()),
                    several => Err(format!(
                        "`{name}` could be {}; choose with --set fields.{name}={}",
                        several.join(" or "),
                        several[0]
                    )),
                }
            }
            (_, own) => Ok(own.map_or(name, String::as_str).to_owned()),
        }
    }

    /// The values that an argument of `step` names, less the absent ones. Without the argument, they are all the
    /// spatial ones that the recipe has a use for.
    pub(crate) fn values(&mut self, step: &Step, argument: &str) -> Result<Vec<(String, Value)>> {
        let (mut values, blame) = (Vec::new(), step.span_of(argument));
        if step.has(argument) {
            for name in step.words(argument).iter().collect::<IndexSet<_>>() {
                values.extend(self.open(name, blame.clone())?.map(|value| (name.clone(), value.clone())));
            }
            return Ok(values);
        }
        let (recipe, fields) = (self.recipe, &self.dataset.schema().fields);
        let named = recipe.steps.iter().filter(|step| step.runs()).flat_map(|step| step.names(Kind::is_fields));
        let mut names: IndexSet<String> =
            recipe.outputs.iter().chain(named).chain(self.values.keys()).cloned().collect();
        let taken: Vec<String> = names.iter().filter_map(|name| self.stand_in(name).ok()).collect();
        let is_all = recipe.outputs.is_empty()
            || !taken.iter().any(|name| fields.get(name).is_some_and(|meaning| meaning.role.is_spatial()));
        let seeks_labels =
            recipe.steps.iter().any(|step| step.word("position") == "foreground" || step.flag("skip_empty"));
        let others = fields.iter().filter(|(field, meaning)| {
            !taken.contains(field) && (is_all || seeks_labels && meaning.role == Role::Labels)
        });
        names.extend(others.map(|(field, _)| field.clone()));
        let mut ranked = Vec::new();
        for name in names {
            let source = self.stand_in(&name).ok().and_then(|field| fields.get_full(&field));
            if self.values.contains_key(&name) || source.is_some_and(|(.., meaning)| meaning.role.is_spatial()) {
                let value = self.find(&name, blame.clone())?.filter(|value| !value.spatial_axes().is_empty());
                ranked.extend(
                    value.map(|value| (source.map_or(usize::MAX, |(rank, ..)| rank), (name.clone(), value.clone()))),
                );
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        if ranked.is_empty() {
            return Err(self.error(step, "op", "the sample has no field with spatial axes"));
        }
        Ok(ranked.into_iter().map(|(_, named)| named).collect())
    }

    /// Replaces each value that the step's `field` or `fields` names with `change` of it, or puts that `into` another.
    pub(crate) fn change(
        &mut self,
        step: &Step,
        mut change: impl FnMut(&mut Self, &mut Value) -> Lowered<()>,
    ) -> Result<()> {
        let argument = if step.has("field") { "field" } else { "fields" };
        if step.has("into") && step.words(argument).len() != 1 {
            return Err(self.mistake(step, "into", "`into` names one result, so give one field"));
        }
        for (name, mut value) in self.values(step, argument)? {
            value.steps.push(step.number);
            let changed = change(self, &mut value).and_then(|()| Ok(value.check_size()?));
            changed.map_err(|fault| self.blame(step, argument, &name, fault))?;
            self.put(step, if step.has("into") { step.word("into") } else { &name }, value);
        }
        Ok(())
    }

    /// The error for a fault in the value called `name`.
    pub(crate) fn blame(&self, step: &Step, argument: &str, name: &str, fault: Fault) -> Error {
        self.blame_at(step.span_of(argument), name, fault)
    }

    pub(super) fn blame_at(&self, span: Range<usize>, name: &str, fault: Fault) -> Error {
        match fault {
            Fault::Misfit(cause) => self.misfit(span, format!("`{name}` {cause}")),
            Fault::Other(error) => error,
        }
    }

    pub(crate) fn put(&mut self, step: &Step, name: &str, value: Value) {
        self.results.entry(step.number).or_insert_with(|| format!("{} {}", shape_text(&value.shape()), value.dtype()));
        self.values.insert(name.to_owned(), value);
    }

    /// Adds a value that the planner computed.
    pub(crate) fn give(&mut self, name: &str, tensor: Tensor) {
        let value = self.emitter.given(tensor);
        self.values.insert(name.to_owned(), value);
    }
}
