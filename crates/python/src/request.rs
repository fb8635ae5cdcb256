//! Reads the engine's request out of the dataclasses of `patchlens._request`, which have the same fields as the types
//! here.

use std::path::PathBuf;

use patchlens_dataset::document::Document;
use patchlens_dataset::{Comparison, Condition};
use patchlens_engine::Error;
use patchlens_engine::internal::{Ids, Join, Request, Selection, SkipPolicy, SourceRequest, recipe_named};
use patchlens_recipe::{Setting, SettingValue};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList};

use crate::errors::to_exception;

/// The arguments of a `patchlens.Dataset` that decide what its examples are.
#[derive(FromPyObject)]
pub(crate) struct RequestArgument {
    source: PathBuf,
    more_sources: Vec<PathBuf>,
    joins: Vec<JoinArgument>,
    files: Vec<String>,
    layout: Option<String>,
    conditions: Vec<ConditionArgument>,
    ids: Option<IdsArgument>,
    exclude: Option<IdsArgument>,
    recipe: RecipeText,
    settings: Vec<SettingArgument>,
    seed: u64,
    skips_faulty_samples: bool,
}

#[derive(FromPyObject)]
struct JoinArgument {
    field: Option<String>,
    location: PathBuf,
}

#[derive(FromPyObject)]
enum ConditionArgument {
    /// Such as `age>=40`.
    Text(String),
    OneOf {
        column: String,
        values: Vec<String>,
    },
}

#[derive(FromPyObject)]
enum IdsArgument {
    File(PathBuf),
    Listed(Vec<String>),
}

/// A recipe's text, and what messages call it.
#[derive(FromPyObject, IntoPyObject)]
pub(crate) struct RecipeText {
    name: String,
    text: String,
}

#[derive(FromPyObject)]
enum SettingArgument {
    /// The text is read as `--set` reads it.
    Text { key: String, text: String },
    Typed {
        key: String,
        #[pyo3(from_py_with = setting_value)]
        value: SettingValue,
    },
}

impl TryFrom<RequestArgument> for Request {
    type Error = Error;

    fn try_from(argument: RequestArgument) -> Result<Self, Error> {
        let selection = Selection {
            conditions: argument.conditions.into_iter().map(Condition::try_from).collect::<Result<_, _>>()?,
            ids: argument.ids.map(Ids::from),
            exclude: Vec::from_iter(argument.exclude.map(Ids::from)),
        };
        Ok(Self {
            source: SourceRequest {
                location: argument.source,
                files: argument.files,
                layout: argument.layout,
                joins: argument
                    .joins
                    .into_iter()
                    .map(|JoinArgument { field, location }| Join { field, location })
                    .collect(),
                selection,
            },
            more_locations: argument.more_sources,
            recipe: Document::new(&argument.recipe.name, &argument.recipe.text),
            settings: argument.settings.into_iter().map(Setting::from).collect(),
            seed: argument.seed,
            skip_policy: if argument.skips_faulty_samples { SkipPolicy::Replace } else { SkipPolicy::Fail },
        })
    }
}

impl TryFrom<ConditionArgument> for Condition {
    type Error = Error;

    fn try_from(argument: ConditionArgument) -> Result<Self, Error> {
        match argument {
            ConditionArgument::Text(text) => text.parse().map_err(|cause| Error::request(format!("{text}: {cause}"))),
            ConditionArgument::OneOf { column, values } => Ok(Self::new(&column, Comparison::OneOf(values))),
        }
    }
}

impl From<IdsArgument> for Ids {
    fn from(argument: IdsArgument) -> Self {
        match argument {
            IdsArgument::File(path) => Self::File(path),
            IdsArgument::Listed(ids) => Self::Listed(ids),
        }
    }
}

impl From<SettingArgument> for Setting {
    fn from(argument: SettingArgument) -> Self {
        match argument {
            SettingArgument::Text { key, text } => Self::from_text(&key, &text),
            SettingArgument::Typed { key, value } => Self::new(&key, value),
        }
    }
}

/// Converts a bool, an int, a float, a str, or a list or a dict of those.
fn setting_value(value: &Bound<PyAny>) -> PyResult<SettingValue> {
    // A bool is also an int, so it is tested for first.
    if value.is_instance_of::<PyBool>() {
        return Ok(SettingValue::Boolean(value.extract()?));
    }
    if value.is_instance_of::<PyInt>() {
        return Ok(SettingValue::Integer(value.extract()?));
    }
    if value.is_instance_of::<PyFloat>() {
        // Every NaN becomes the one that `nan` is in a recipe, so that its bits cannot reach an array.
        let number: f64 = value.extract()?;
        return Ok(SettingValue::Float(if number.is_nan() { f64::NAN } else { number }));
    }
    if let Ok(list) = value.cast::<PyList>() {
        let items = list.iter().map(|item| setting_value(&item));
        return Ok(SettingValue::Array(items.collect::<PyResult<_>>()?));
    }
    if let Ok(dict) = value.cast::<PyDict>() {
        let entries = dict.iter().map(|(key, item)| Ok((key.extract::<String>()?, setting_value(&item)?)));
        return Ok(SettingValue::Table(entries.collect::<PyResult<_>>()?));
    }
    Ok(SettingValue::String(value.extract()?))
}

/// The built-in recipe of this name, or else this file.
#[pyfunction]
pub(crate) fn read_recipe(py: Python, name: &str) -> PyResult<RecipeText> {
    let document = recipe_named(name).map_err(|error| to_exception(py, error))?;
    Ok(RecipeText { name: document.name.to_string(), text: document.text.to_string() })
}
