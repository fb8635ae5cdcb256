//! How steps get and store values by name. A name in a recipe refers to an earlier step's result, or else to one of the
//! dataset's fields, or else to a column of numbers.

use indexmap::IndexSet;
use patchlens_compute::{DType, Tensor};
use patchlens_dataset::document::{Span, unknown};
use patchlens_dataset::{Role, Schema};
use patchlens_hint::{Hint, Message};

use super::added_outputs::is_added_output;
use super::planned::ResultType;
use super::planner::{Planner, Sample};
use super::value::{NamedValue, Value};
use super::value_error::ValueResult;
use crate::declare::{Parameter, ParameterKind, ParameterRole};
use crate::recipe::FieldAlias;
use crate::{Error, Recipe, Result, Step};

impl Planner<'_> {
    /// Calls `change` on each value that the step works on. The result replaces the value, or is stored under the
    /// step's `into` if it has one.
    pub(crate) fn change(
        &mut self,
        step: &Step,
        mut change: impl FnMut(&mut Self, &mut Value) -> ValueResult<()>,
    ) -> Result<()> {
        if step.result_name().is_some() && step.fields().is_none_or(|fields| fields.len() != 1) {
            return Err(self.mistake(step.result_span(), "`into` names one result, so give one field"));
        }
        let values = self.values_of(step)?;
        if step.result_name().is_some() && values.len() > 1 {
            return Err(self.mistake(step.result_span(), "`into` names one result, so join the images first"));
        }
        for NamedValue { name, mut value } in values {
            value.pending.steps.push(step.number);
            let changed = change(self, &mut value).and_then(|()| Ok(self.emitter.check_size(&value)?));
            changed.map_err(|error| self.blame(step.fields_span(), &name, error))?;
            self.store(step, step.result_name().unwrap_or(&name), value);
        }
        Ok(())
    }

    /// Copies of the values that a step works on, without any optional ones that are absent. A step that lists no
    /// fields works on every spatial value that the recipe uses.
    pub(crate) fn values_of(&mut self, step: &Step) -> Result<Vec<NamedValue>> {
        let Some(names) = step.fields() else { return self.spatial_values(step) };
        let mut values = Vec::new();
        let names: IndexSet<String> = if takes_several_fields(step) {
            names.iter().flat_map(|name| self.expanded(name)).collect()
        } else {
            names.iter().cloned().collect()
        };
        for name in names {
            if let Some(value) = self.require(&name, step.fields_span())? {
                values.push(NamedValue { name, value: value.clone() });
            }
        }
        Ok(values)
    }

    /// Stores the result of a step.
    pub(crate) fn store(&mut self, step: &Step, name: &str, mut value: Value) {
        value.is_drawn |= self.step_varies;
        let describe = || ResultType { shape: value.shape(), dtype: value.dtype() };
        self.records.step_results.entry(step.number).or_insert_with(describe);
        self.forget_images_called(name);
        self.values.insert(name.to_owned(), value);
    }

    /// Stores numbers that the planner worked out itself.
    pub(crate) fn store_constant(&mut self, name: &str, tensor: Tensor) {
        let value = self.emitter.constant(tensor);
        self.values.insert(name.to_owned(), value);
    }

    /// As [`Self::find`], except that an absent value is an error unless the recipe says that it is optional.
    pub(crate) fn require(&mut self, name: &str, span: &Span) -> Result<Option<&Value>> {
        if self.find(name, span)?.is_none() && !self.recipe.optional.contains(name) {
            return Err(self.absence_error(name, span));
        }
        Ok(self.values.get(name))
    }

    /// The value called `name` at this point in the recipe, if there is one. Its field is opened if no step has done so
    /// yet. An error points at `span`.
    pub(crate) fn find(&mut self, name: &str, span: &Span) -> Result<Option<&Value>> {
        if !self.values.contains_key(name) {
            let Sample { dataset, number, entry } = self.sample;
            let field_name = self.field_name(name).map_err(|cause| self.mistake(span, cause))?;
            let field = dataset.field(number, &field_name).map_err(|cause| Error::of_sample(&entry.id, cause))?;
            if let Some(field) = field {
                field.check().map_err(|cause| Error::of_sample(&entry.id, cause.into()))?;
                self.values.insert(name.to_owned(), Value::of_field(&field_name, field));
            } else if let Some(scalar) = number_in_column(self.sample, name) {
                self.store_constant(name, scalar);
            }
        }
        Ok(self.values.get(name))
    }

    /// The error for a name without a value: either this sample lacks the field, or the dataset has no such field.
    fn absence_error(&self, name: &str, span: &Span) -> Error {
        let schema = self.sample.dataset.schema();
        if let Ok(field) = self.field_name(name)
            && schema.fields.contains_key(&field)
        {
            let mut cause = Message::from(format!("the sample has no `{field}`"));
            if let Some(text) = schema.condition_for_field(self.sample.entry, &field) {
                cause = cause.then("; choose those that have one with ").hint(Hint::Condition { text });
            }
            return self.misfit(span, cause);
        }
        if is_added_output(name) {
            return self.mistake(span, format!("`{name}` is made after the last step, so only `outputs` can name it"));
        }
        let known: IndexSet<&String> =
            schema.fields.keys().chain(self.values.keys()).chain(schema.numbers.keys()).collect();
        self.mistake(span, unknown("field", name, &Vec::from_iter(known)))
    }

    fn field_name(&self, name: &str) -> Result<String, Message> {
        self.image_field_name(name).unwrap_or_else(|| self.recipe.field_name(self.sample.dataset.schema(), name))
    }

    /// The dataset's names for all the fields that `name` is or was made from.
    fn fields_behind(&self, name: &str) -> Vec<String> {
        match self.field_name(name) {
            Ok(field) => vec![field],
            Err(_) => self.recipe.images_called(self.sample.dataset, name).to_vec(),
        }
    }

    /// The values of a step that leaves out `fields`. The dataset's fields come first, in its order.
    fn spatial_values(&mut self, step: &Step) -> Result<Vec<NamedValue>> {
        let fields = &self.sample.dataset.schema().fields;
        let mut indexed_values = Vec::new();
        for name in self.names_in_use() {
            let field_index = self.fields_behind(&name).first().and_then(|field| fields.get_index_of(field));
            let is_spatial_field = field_index.is_some_and(|index| fields[index].role.is_spatial());
            if (self.values.contains_key(&name) || is_spatial_field)
                && let Some(value) = self.find(&name, step.fields_span())?
                && !value.geometry.spatial_axes().is_empty()
            {
                let value = value.clone();
                indexed_values.push((field_index.unwrap_or(usize::MAX), NamedValue { name, value }));
            }
        }
        if indexed_values.is_empty() {
            return Err(self.misfit(&step.span, "the sample has no field with spatial axes"));
        }
        if step.operation.works_on_images() {
            indexed_values.retain(|(_, field)| field.value.meaning.role == Role::Image);
            if indexed_values.is_empty() {
                return Err(self.misfit(&step.span, "the recipe uses no image; name what to change in `fields`"));
            }
        }
        indexed_values.sort_by_key(|(field_index, _)| *field_index);
        Ok(indexed_values.into_iter().map(|(_, value)| value).collect())
    }

    /// The names that the recipe uses. These are the names that it mentions, plus every other field if it lists no
    /// outputs or mentions no spatial field. If a step needs labels, every field of labels is included.
    fn names_in_use(&self) -> IndexSet<String> {
        let recipe = self.recipe;
        let fields = &self.sample.dataset.schema().fields;
        let used_by_steps = recipe.running_steps().flat_map(Step::used_names);
        let written = recipe.outputs.iter().chain(used_by_steps).chain(self.values.keys());
        let mut names: IndexSet<String> = written.flat_map(|name| self.expanded(name)).collect();

        let mentioned: Vec<String> = names.iter().flat_map(|name| self.fields_behind(name)).collect();
        let is_spatial = |field: &String| fields.get(field).is_some_and(|meaning| meaning.role.is_spatial());
        let uses_all = recipe.outputs.is_empty() || !mentioned.iter().any(is_spatial);
        let needs_labels = recipe.steps.iter().any(|step| step.operation.needs_labels());
        for (field, meaning) in fields {
            let is_used = uses_all || (needs_labels && meaning.is_data(Role::Labels));
            if is_used && !mentioned.contains(field) {
                names.insert(field.clone());
            }
        }
        names
    }
}

impl Recipe {
    /// The dataset's name for the field that the recipe calls `name`. If the dataset has no such field, the name is
    /// unchanged.
    pub(crate) fn field_name(&self, schema: &Schema, name: &str) -> Result<String, Message> {
        let fields = &schema.fields;
        let exact = fields.keys().find(|field| *field == name);
        let same_name = exact.or_else(|| fields.keys().find(|field| field.eq_ignore_ascii_case(name)));
        match self.aliases.get(name) {
            Some(FieldAlias::Named(field)) if fields.contains_key(field) => Ok(field.clone()),
            Some(FieldAlias::Named(field)) => Err(unknown("field", field, &Vec::from_iter(fields.keys())).into()),
            Some(FieldAlias::Role(role)) if same_name.is_none() => field_with_role(schema, name, *role),
            _ => Ok(same_name.map_or(name, String::as_str).to_owned()),
        }
    }
}

/// Whether the step has `fields`, and not just one `field`.
fn takes_several_fields(step: &Step) -> bool {
    let is_list = |parameter: &Parameter| parameter.kind == ParameterKind::Fields;
    step.declaration.all_parameters().any(|parameter| parameter.role == ParameterRole::WorksOn && is_list(parameter))
}

/// The name of the dataset's only field with this role, or `name` if no field has the role. Several such fields are an
/// error.
fn field_with_role(schema: &Schema, name: &str, role: Role) -> Result<String, Message> {
    let fields = schema.fields.iter();
    let candidates: Vec<&str> =
        fields.filter(|(_, meaning)| meaning.is_data(role)).map(|(field, _)| field.as_str()).collect();
    match candidates[..] {
        [] => Ok(name.to_owned()),
        [only] => Ok(only.to_owned()),
        [first, ..] => {
            let cause = format!("`{name}` could be {}; choose with ", candidates.join(" or "));
            Err(Message::from(cause).hint(Hint::Set { key: format!("fields.{name}"), value: first.to_owned() }))
        }
    }
}

/// The sample's value in the column `name` as a scalar, if that is a column of numbers. Text that is no number gives 0
/// in a column of integers, and otherwise NaN.
fn number_in_column(sample: Sample, name: &str) -> Option<Tensor> {
    let schema = sample.dataset.schema();
    let column = schema.column(name)?;
    let dtype = *schema.numbers.get(&schema.columns[column])?;
    let text = &sample.entry.columns[column];
    if dtype == DType::Int64 {
        return Some(Tensor::from_values(&[], &[text.parse::<i64>().unwrap_or(0)]));
    }
    // Every NaN must have the same bits, even one that was written with a sign.
    let number = text.parse::<f64>().ok().filter(|number| !number.is_nan()).unwrap_or(f64::NAN);
    Some(Tensor::from_values(&[], &[number]))
}
