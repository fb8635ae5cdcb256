//! What a request's recipe does, in a form that a `Loader`'s state can compare with that of another process.

use std::collections::BTreeMap;

use patchlens_engine::Error;
use patchlens_engine::internal::Request;
use patchlens_recipe::Recipe;
use pyo3::prelude::*;

use crate::errors::to_exception;
use crate::request::RequestArgument;

#[derive(IntoPyObject)]
pub(crate) struct RecipeSummary {
    /// See [`Recipe::canonical_text`].
    canonical_text: String,
    /// The value of each of the recipe's parameters, as `--set` takes it.
    params: BTreeMap<String, String>,
}

#[pyfunction]
pub(crate) fn summarise_recipe(py: Python, request: RequestArgument) -> PyResult<RecipeSummary> {
    let parse = || -> Result<Recipe, Error> {
        let request = Request::try_from(request)?;
        Ok(Recipe::parse(&request.recipe, &request.settings)?)
    };
    let recipe = parse().map_err(|error| to_exception(py, error))?;
    let params = recipe.params().iter().map(|param| (param.name.clone(), param.value.clone())).collect();
    Ok(RecipeSummary { canonical_text: recipe.canonical_text(), params })
}
