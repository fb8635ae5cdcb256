//! A recipe as a form on the page, and the changes that the form makes.

use serde::{Deserialize, Serialize};

/// Pairs of a key and a value, as `--set` takes them.
pub type Settings = Vec<(String, String)>;

/// The recipe that the user has chosen: a starting text, and settings over it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecipeChoice {
    /// A built-in recipe, in place of the one that the source starts with.
    pub name: Option<String>,
    /// The edited text, which replaces the starting text.
    pub text: Option<String>,
    pub settings: Settings,
}

/// Everything that the recipe panel shows.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecipeForm {
    /// The built-in recipe or the file that the recipe started as.
    pub name: String,
    /// The recipe's text, with the settings written into it.
    pub text: String,
    /// The settings that could not be written into the text.
    pub unwritten: Settings,
    /// The steps of the text, wrong ones too.
    pub steps: Vec<StepForm>,
    /// The parameters that several steps' forms have, or none.
    pub params: Vec<ControlForm>,
    /// The items of `outputs` with commas between them. It is `None` if the text cannot be read as a form at all.
    pub outputs: Option<String>,
    /// The dataset's fields of labels that neither a step nor an output names.
    pub unused_labels: Vec<String>,
    pub mistake: Option<Mistake>,
}

/// What is wrong with a recipe, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mistake {
    pub message: String,
    /// The line of [`RecipeForm::text`], from 1.
    pub line: Option<usize>,
    pub step: Option<usize>,
}

/// One step of a recipe, with a control for each argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepForm {
    pub number: usize,
    pub op: String,
    pub doc: String,
    /// The fields that the step works on, as text.
    pub fields: String,
    /// The name of its result, if that does not replace the field.
    pub result: String,
    /// What the step makes or changes that is neither an output nor read by a later step.
    pub unused_results: Vec<String>,
    /// Whether the step is switched on.
    pub runs: bool,
    /// Whether the step is a rule for collating.
    pub is_rule: bool,
    pub controls: Vec<ControlForm>,
}

/// The control for a step's argument, or for a recipe's parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ControlForm {
    pub name: String,
    pub doc: String,
    /// The key of the setting that the control changes.
    pub key: String,
    pub value: String,
    /// Whether the control is shown even while its step is not the chosen one.
    pub is_always_shown: bool,
    /// Whether the control is the one that switches its whole step on and off.
    pub is_step_switch: bool,
    pub widget: Widget,
    /// What emptying the control does. If it needs a value this is `None`, and it goes back to the value in the text.
    pub when_emptied: Option<Edit>,
}

/// How a control takes its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Widget {
    Text,
    Switch,
    Choice(Vec<String>),
    Number { limits: [f64; 2], is_whole: bool },
}

/// A kind of step that can be added to a recipe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Op {
    pub name: String,
    pub doc: String,
    /// Whether it is a rule for collating.
    pub is_rule: bool,
}

/// A change to a recipe's text. Steps are identified by their numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edit {
    /// Adds the step at index `op` of [`crate::Catalogue::ops`].
    Add {
        op: usize,
        after: Option<usize>,
    },
    Remove {
        step: usize,
    },
    Move {
        step: usize,
        to: usize,
    },
    /// Gives an argument its default again.
    Unset {
        step: usize,
        argument: String,
    },
    /// Replaces `outputs` with these names, which have commas between them.
    SetOutputs {
        names: String,
    },
}

/// A recipe after an [`Edit`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EditedRecipe {
    pub recipe: RecipeChoice,
    /// The step that the page should show.
    pub step: Option<usize>,
}
