//! Changes a recipe's steps and outputs for the page. The edit is made to the text, so comments are kept.

use patchlens_protocol::request::EditRecipe;
use patchlens_protocol::{Edit, EditedRecipe, RecipeChoice};
use patchlens_recipe::Declaration;
use patchlens_recipe::edit::{Draft, Editor};

use super::choice::{document, with_settings_written};
use crate::failure::Result;
use crate::samples::Samples;

/// The names that a new step refers to if the dataset has no fields, or no columns.
const PLACEHOLDER_FIELD: &str = "image";
const PLACEHOLDER_COLUMN: &str = "label";

pub(crate) fn edit(samples: &Samples, request: &EditRecipe) -> Result<EditedRecipe> {
    // Settings name steps by number, so they are written into the text before the numbers change.
    let written = with_settings_written(samples, &request.recipe)?;
    let document = document(samples, &written)?;
    let mut editor = Editor::new(&document)?;
    let step_to_show = match request.edit {
        Edit::Add { op, after } => {
            let declaration = Declaration::all().nth(op).expect("the page has the same list");
            let schema = samples.dataset().schema();
            let field = Draft::read(&document)
                .and_then(|draft| draft.field_for_new_step(declaration, after.unwrap_or(usize::MAX), schema));
            let column = schema.columns.first().map_or(PLACEHOLDER_COLUMN, String::as_str);
            Some(editor.add(declaration, after, field.as_deref().unwrap_or(PLACEHOLDER_FIELD), column))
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
        Edit::SetOutputs { ref names } => {
            // The list may have been typed as TOML.
            let names = names.split(',').map(|name| name.trim_matches([' ', '"', '\'', '[', ']']));
            editor.set_outputs(&Vec::from_iter(names.filter(|name| !name.is_empty())));
            None
        }
    };
    let recipe = RecipeChoice { text: Some(editor.finish().text.to_string()), ..written };
    Ok(EditedRecipe { recipe, step: step_to_show })
}
