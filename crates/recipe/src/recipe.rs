//! A parsed recipe, the built-in recipes, and what can be learnt from a recipe without a sample.

use indexmap::{IndexMap, IndexSet};
use patchlens_dataset::Role;
use patchlens_dataset::document::{Document, Span, canonical};

use crate::collate::tokens::TokenRule;
use crate::declare::Parameter;
use crate::step::Step;

/// The most examples that one sample may give in an epoch.
pub(crate) const MAX_EXAMPLES_PER_SAMPLE: u64 = 1 << 24;

/// A recipe that is compiled into the program from the crate's `recipes` folder.
struct BuiltIn {
    name: &'static str,
    text: &'static str,
}

macro_rules! built_in {
    ($name:literal) => {
        BuiltIn { name: $name, text: include_str!(concat!("../recipes/", $name, ".toml")) }
    };
}

const BUILT_IN: &[BuiltIn] = &[
    built_in!("volume-patches"),
    built_in!("feature-maps"),
    built_in!("stereo-scenes"),
    built_in!("image-tiles"),
    built_in!("image-batches"),
    built_in!("feature-bags"),
    built_in!("feature-grid"),
    built_in!("volume-segmentation"),
    built_in!("image-classification"),
    built_in!("image-segmentation"),
];

/// The steps that turn a sample into examples, checked and with all settings applied. [`Recipe::parse`] makes one.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The recipe's text, into which errors point.
    pub(crate) document: Document,
    /// The steps, and then the collation rules.
    pub(crate) steps: Vec<Step>,
    /// The names of what a batch holds. If there are none, it holds everything that the steps touch or make.
    pub(crate) outputs: Vec<String>,
    pub(crate) outputs_span: Span,
    /// Whether a batch also holds every column of the dataset.
    pub(crate) outputs_columns: bool,
    /// Whether spatial steps in a row are merged into one resampling of the field.
    pub(crate) one_resampling: bool,
    /// The fields that a sample may lack, and the names that steps introduce. Steps skip those that are absent.
    pub(crate) optional: IndexSet<String>,
    /// The recipe's names for fields that a dataset may call something else.
    pub(crate) aliases: IndexMap<String, FieldAlias>,
    pub(crate) params: Vec<Param>,
}

/// How a recipe's name for a field finds the dataset's field.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FieldAlias {
    /// The only field that has this role, unless a field has the recipe's own name. This comes from `[roles]`.
    Role(Role),
    /// The field of this name. This comes from `[fields]`, or from a setting of `fields.NAME`.
    Named(String),
    /// Each of the `chosen` fields, or every image if none is. This comes from the role `all images`, and the choice from
    /// `[fields]` or a setting.
    Images { chosen: Vec<String> },
}

/// One of a recipe's `[params]`, as a form shows it.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    /// The value as [`Setting::from_text`](crate::Setting::from_text) takes it.
    pub value: String,
    /// The values that it may have. If there are none, it may have any.
    pub choices: Vec<String>,
}

/// A step that makes an example of each position in a grid of patches.
pub(crate) struct GridStep<'a> {
    /// Where the step is in [`Recipe::steps`].
    pub(crate) index: usize,
    /// The argument to blame if the grid has too many positions.
    pub(crate) span: &'a Span,
}

impl Recipe {
    pub fn built_in_names() -> Vec<&'static str> {
        BUILT_IN.iter().map(|recipe| recipe.name).collect()
    }

    /// The text of the built-in recipe of this name, however the name is spelt.
    pub fn built_in(name: &str) -> Option<Document> {
        let recipe = BUILT_IN.iter().find(|recipe| canonical(recipe.name) == canonical(name))?;
        Some(Document::new(recipe.name, recipe.text))
    }

    pub fn params(&self) -> &[Param] {
        &self.params
    }

    /// The steps and then the collation rules, including those whose `when` is false.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// What the recipe does, as a text that does not depend on how it was written: on comments, spelling, the names of
    /// parameters, or whether a default is stated.
    ///
    /// Checkpoints hold a hash of it, so its form must not change. Defaults are left out, so that a step may gain more.
    pub fn canonical_text(&self) -> String {
        let mut lines = Vec::new();
        for step in self.running_steps() {
            lines.push(format!("step {} {}", step.declaration.op, step.occurrence));
            let stated = step.controls().filter(|control| control.value != default_text(control.parameter));
            let mut arguments = Vec::from_iter(stated.map(|own| format!("{} = {}", own.parameter.name, own.value)));
            arguments.sort();
            lines.extend(arguments);
        }
        let mut aliases = Vec::new();
        for (name, alias) in &self.aliases {
            aliases.push(match alias {
                FieldAlias::Role(role) => format!("role {name} = {}", role.name()),
                FieldAlias::Named(field) => format!("field {name} = {field}"),
                FieldAlias::Images { chosen } => format!("images {name} = {}", chosen.join(", ")),
            });
        }
        aliases.sort();
        lines.extend(aliases);
        lines.push(format!("outputs = {}", self.outputs.join(", ")));
        lines.push(format!("columns = {}", self.outputs_columns));
        if self.one_resampling {
            lines.push("one_resampling = true".into());
        }
        lines.join("\n")
    }

    /// The number of examples that every sample gives. It is `None` if the recipe cuts a grid of patches, so that the
    /// number depends on the sample's size; [`Self::examples_of`] then tells it.
    pub fn examples_per_sample(&self) -> Option<u64> {
        if self.last_grid_step().is_some() { None } else { Some(self.draws_per_sample()) }
    }

    /// The steps and collation rules whose `when` is true.
    pub(crate) fn running_steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.iter().filter(|step| step.runs())
    }

    /// How many examples the steps draw from each sample: the product of their counts. A grid of patches multiplies
    /// this further, by a number that depends on the sample.
    pub(crate) fn draws_per_sample(&self) -> u64 {
        self.running_steps().map(|step| step.operation.draw_count()).fold(1, u64::saturating_mul)
    }

    /// The last of the running steps that cut a grid of patches.
    pub(crate) fn last_grid_step(&self) -> Option<GridStep<'_>> {
        for (index, step) in self.steps.iter().enumerate().rev() {
            if let Some(span) = step.operation.patch_grid()
                && step.runs()
            {
                return Some(GridStep { index, span });
            }
        }
        None
    }

    /// The last of the running collation rules for tokens.
    pub(crate) fn token_rule(&self) -> Option<TokenRule> {
        self.running_steps().rev().find_map(|step| step.operation.token_rule(step))
    }
}

/// A parameter's default as a form shows it, which is empty if it has none.
fn default_text(parameter: &Parameter) -> String {
    let Some(default) = parameter.default else { return String::new() };
    let value = parameter.kind.check(&default.parse().expect("defaults are TOML"));
    value.expect("a default suits its parameter").to_string()
}

/// The message for a recipe that would give more than [`MAX_EXAMPLES_PER_SAMPLE`].
pub(crate) fn too_many_examples() -> String {
    format!("a sample may give {MAX_EXAMPLES_PER_SAMPLE} examples at most")
}
