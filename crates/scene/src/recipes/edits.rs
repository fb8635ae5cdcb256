//! Adds, moves and removes a recipe's steps for the page. The edit is made to the text, so comments are kept.

use patchlens_dataset::Role;
use patchlens_protocol::request::EditRecipe;
use patchlens_protocol::{Edit, EditedRecipe, RecipeChoice};
use patchlens_recipe::edit::Editor;
use patchlens_recipe::{Declaration, Recipe};

use super::choice::{document, parse, with_settings_written};
use crate::failure::Result;
use crate::samples::Samples;

/// The names that a new step refers to if the dataset has no fields, or no columns.
const PLACEHOLDER_FIELD: &str = "image";
const PLACEHOLDER_COLUMN: &str = "label";

pub(crate) fn edit(samples: &Samples, request: &EditRecipe) -> Result<EditedRecipe> {
    // Settings name steps by number, so they are written into the text before the numbers change.
    let written = with_settings_written(samples, &request.recipe)?;
    let mut editor = Editor::new(&document(samples, &written)?)?;
    let step_to_show = match request.edit {
        Edit::Add { op, after } => {
            let declaration = Declaration::all().nth(op).expect("the page has the same list");
            let recipe = parse(samples, &written).ok();
            let field = field_for_new_step(samples, recipe.as_ref(), declaration, after);
            let column = samples.dataset().schema().columns.first().map_or(PLACEHOLDER_COLUMN, String::as_str);
            Some(editor.add(declaration, after, field, column))
        }
        Edit::Remove { step } => {
            editor.remove(step);
            None
        }
        Edit::Move { step, to } => {
            editor.move_step(step, to);
            Some(to)
        }
        Edit::Unset { step, ref argument } => {
            editor.unset(step, argument);
            Some(step)
        }
    };
    let recipe = RecipeChoice { text: Some(editor.finish().text.to_string()), ..written };
    Ok(EditedRecipe { recipe, step: step_to_show })
}

/// Guesses which field a new step should work on. A step that only works on labels gets the labels. Any other gets the
/// field of the step that it follows, or failing that the dataset's first field. `recipe` is `None` if the text has a
/// mistake.
fn field_for_new_step<'a>(
    samples: &'a Samples,
    recipe: Option<&'a Recipe>,
    declaration: &Declaration,
    after: Option<usize>,
) -> &'a str {
    if declaration.is_for_labels() {
        let recipes_labels = recipe.and_then(|recipe| recipe.name_for_role(Role::Labels));
        if let Some(labels) = recipes_labels.or(samples.first_field_name(Role::Labels)) {
            return labels;
        }
    }
    if let Some(field) = recipe.and_then(|recipe| recipe.field_after(after.unwrap_or(usize::MAX))) {
        return field;
    }
    samples.dataset().schema().fields.keys().next().map_or(PLACEHOLDER_FIELD, String::as_str)
}
