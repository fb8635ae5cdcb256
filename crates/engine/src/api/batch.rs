//! Examples and batches: named arrays and texts, with the ids of the samples that they come from.

use std::sync::Arc;

use indexmap::IndexMap;

use super::array::{Array, NamedArrays, find};
use crate::Result;
use crate::error::worded_for_rust;
use crate::internal::Driver;

/// The outputs of a recipe for one draw from one sample.
#[derive(Debug)]
pub struct Example {
    id: String,
    arrays: NamedArrays,
    texts: IndexMap<String, String>,
    warnings: Vec<String>,
}

impl Example {
    pub(super) fn new(example: patchlens_recipe::Example, driver: &Arc<Driver<'static>>) -> Self {
        Self {
            id: example.id,
            arrays: NamedArrays::new(example.tensors, driver),
            texts: example.texts,
            warnings: example.warnings.iter().map(worded_for_rust).collect(),
        }
    }

    /// The id of the sample that the example comes from.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The array of this name. It is an error if the example has none.
    pub fn array(&self, name: &str) -> Result<&Array> {
        self.arrays.get(name)
    }

    /// Every array with its name, in the recipe's order.
    pub fn arrays(&self) -> impl Iterator<Item = (&str, &Array)> {
        self.arrays.iter()
    }

    /// The text of this name, such as a caption. It is an error if the example has none.
    pub fn text(&self, name: &str) -> Result<&str> {
        find("text", name, &self.texts).map(String::as_str)
    }

    /// Warnings about results that the recipe asks for but that look wrong. If the example replaces one that was
    /// skipped, a warning names the skipped sample.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// Several examples, collated by the recipe's rules. Unless those say otherwise, an array's first axis is the example.
#[derive(Debug)]
pub struct Batch {
    ids: Vec<String>,
    arrays: NamedArrays,
    texts: IndexMap<String, Vec<String>>,
    warnings: Vec<String>,
}

impl Batch {
    pub(super) fn new(batch: patchlens_recipe::Batch, driver: &Arc<Driver<'static>>) -> Self {
        let mut warnings = Vec::new();
        for warning in &batch.warnings {
            warnings.push(format!("{}: {}", batch.ids[warning.row], worded_for_rust(&warning.message)));
        }
        Self { ids: batch.ids, arrays: NamedArrays::new(batch.tensors, driver), texts: batch.texts, warnings }
    }

    /// For each example, the id of its sample.
    pub fn ids(&self) -> &[String] {
        &self.ids
    }

    /// The array of this name. It is an error if the batch has none.
    pub fn array(&self, name: &str) -> Result<&Array> {
        self.arrays.get(name)
    }

    /// Every array with its name, in the recipe's order.
    pub fn arrays(&self) -> impl Iterator<Item = (&str, &Array)> {
        self.arrays.iter()
    }

    /// For each example, its text of this name. It is an error if the batch has none.
    pub fn texts(&self, name: &str) -> Result<&[String]> {
        find("text", name, &self.texts).map(Vec::as_slice)
    }

    /// The warnings of the examples, each after the id of its sample. See [`Example::warnings`].
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
