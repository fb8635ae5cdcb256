//! A recipe as a form, and the changes that the form makes.

use serde::{Deserialize, Serialize};

/// Pairs of a key and a value, as `--set` takes them.
pub type Settings = Vec<(String, String)>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecipeChoice {
    /// A built-in recipe, in place of the one that the source starts with.
    pub name: Option<String>,
    /// What it has been rewritten as.
    pub text: Option<String>,
    pub settings: Settings,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecipeForm {
    /// The built-in recipe or the file that it started as.
    pub name: String,
    /// With the settings written into it, but for those that have no place there.
    pub text: String,
    pub unwritten: Settings,
    /// There are none if the text itself is wrong.
    pub steps: Vec<StepForm>,
    /// The parameters that no step's form has.
    pub params: Vec<ControlForm>,
    pub mistake: Option<Mistake>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mistake {
    pub message: String,
    /// In [`RecipeForm::text`], from 1.
    pub line: Option<usize>,
    pub step: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepForm {
    pub number: usize,
    pub op: String,
    pub doc: String,
    pub fields: String,
    pub runs: bool,
    /// Whether it is a rule for collating.
    pub is_rule: bool,
    pub controls: Vec<ControlForm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ControlForm {
    pub name: String,
    pub doc: String,
    /// The setting that changes it.
    pub key: String,
    pub value: String,
    /// Whether it is shown before its step is chosen.
    pub is_plain: bool,
    pub widget: Widget,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Widget {
    Text,
    Switch,
    Choice(Vec<String>),
    Number { limits: [f64; 2], is_whole: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Op {
    pub name: String,
    pub doc: String,
    pub is_rule: bool,
}

/// Steps go by their numbers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Edit {
    /// One of [`super::Catalogue::ops`].
    Add {
        op: usize,
        after: Option<usize>,
    },
    Remove(usize),
    Move {
        step: usize,
        to: usize,
    },
    /// Gives an argument its default again.
    Unset(usize, String),
}
