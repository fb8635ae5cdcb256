//! The dataset as a whole: its samples, and the columns that they are filtered and sorted by.

use serde::{Deserialize, Serialize};

use crate::Op;
use crate::session::Session;

/// What the page learns once the samples have been found.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Catalogue {
    pub session: Session,
    pub ids: Vec<String>,
    /// If this is a demo: the condition that chooses its samples from those that `patchlens demo` makes.
    pub demo_condition: Option<String>,
    /// An example of a valid filter for this dataset, to show as a placeholder.
    pub example_filter: String,
    /// Whether the samples have something to draw.
    pub has_pictures: bool,
    /// Whether the samples may have grids or bags of features.
    pub has_maps: bool,
    /// What is wrong with each damaged file whose samples are lost, such as a cut archive.
    pub damage: Vec<String>,
    /// What was assumed, and what is missing.
    pub notes: Vec<String>,
    /// The names of the built-in recipes.
    pub recipes: Vec<String>,
    /// `None` if the page starts with the recipe that a view without a recipe's name stands for.
    pub starting_recipes: Option<StartingRecipes>,
    /// Every kind of step that a recipe can have.
    pub ops: Vec<Op>,
}

/// The names of the two built-in recipes that a view may start with, if it names none.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct StartingRecipes {
    /// The recipe for training on this dataset.
    pub suited: String,
    /// The recipe that a link refers to if it has settings, a step or a draw, and no recipe's name.
    pub unnamed: String,
}

/// The samples that a filter keeps.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SampleList {
    pub samples: Vec<usize>,
    /// The order that the samples are in, as the request gave it.
    pub sort: String,
    pub facets: Vec<Facet>,
    /// The columns that the samples can be sorted by.
    pub columns: Vec<String>,
    /// Whether every word of the filter is a condition that `--where` accepts, and none is search text.
    pub is_all_conditions: bool,
}

/// The distribution of one column's values. It counts the samples that pass the filter's conditions on the other
/// columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facet {
    pub column: String,
    pub counts: FacetCounts,
}

/// Samples counted by their value in a column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FacetCounts {
    Values(Vec<ValueCount>),
    /// A count for each equal part of `range`.
    Bins {
        range: [f64; 2],
        counts: Vec<u64>,
    },
}

/// How many samples have one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ValueCount {
    pub value: String,
    pub samples: u64,
}

/// A name and a value to show side by side: a column's cell, an attribute, or a layer's value at a voxel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact {
    pub name: String,
    pub value: String,
}

impl Fact {
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into() }
    }
}
