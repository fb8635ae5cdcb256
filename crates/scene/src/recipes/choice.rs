//! Turns the page's [`RecipeChoice`], which is a starting text with settings over it, into a text or a parsed recipe.

use patchlens_dataset::document::Document;
use patchlens_protocol::{Mistake, RecipeChoice, Settings};
use patchlens_recipe::edit::{Editor, step_at};
use patchlens_recipe::{Error, Recipe, Setting};

use super::starting_recipe::starting_recipe;
use crate::failure::{Failure, Result};
use crate::samples::Samples;
use crate::wording::for_page;

/// The chosen recipe, with its settings applied.
pub(crate) fn parse(samples: &Samples, choice: &RecipeChoice) -> Result<Recipe> {
    let document = document(samples, choice)?;
    Recipe::parse(&document, &typed_settings(&choice.settings)).map_err(|error| Failure::new(mistake(&error).message))
}

/// The chosen recipe's text, without its settings.
pub(super) fn document(samples: &Samples, choice: &RecipeChoice) -> Result<Document> {
    let start = match (&choice.name, &samples.session.recipe) {
        (Some(name), _) => built_in(name)?,
        (None, Some(given)) => Document::new(&given.name, &given.text),
        (None, None) => built_in(starting_recipe(samples))?,
    };
    Ok(match &choice.text {
        Some(rewritten) => Document::new(&start.name, rewritten),
        None => start,
    })
}

fn built_in(name: &str) -> Result<Document> {
    Recipe::built_in(name).ok_or_else(|| Failure::new(format!("there is no recipe called {name}")))
}

pub(super) fn typed_settings(settings: &Settings) -> Vec<Setting> {
    settings.iter().map(|(key, value)| Setting::from_text(key, value)).collect()
}

/// The same recipe, with its settings written into its text. A setting that cannot be written into the text stays in
/// the list of settings.
pub(crate) fn with_settings_written(samples: &Samples, choice: &RecipeChoice) -> Result<RecipeChoice> {
    let document = document(samples, choice)?;
    let mut text = document.text.to_string();
    let mut unwritten = choice.settings.clone();
    if !choice.settings.is_empty()
        && let Ok(mut editor) = Editor::new(&document)
    {
        unwritten.clear();
        for (key, value) in &choice.settings {
            let is_written = editor.set(&Setting::from_text(key, value));
            if !is_written {
                unwritten.push((key.clone(), value.clone()));
            }
        }
        text = editor.finish().text.to_string();
    }
    Ok(RecipeChoice { name: choice.name.clone(), text: Some(text), settings: unwritten })
}

/// A recipe's error as the page shows it: with a line and a step, if the error has a location in the text.
pub(crate) fn mistake(error: &Error) -> Mistake {
    match error {
        Error::Document(diagnostic) | Error::Misfit { mistake: diagnostic, .. } => Mistake {
            message: for_page(&diagnostic.message),
            line: Some(diagnostic.line()),
            step: step_at(&diagnostic.document, diagnostic.span.start),
        },
        other => Mistake { message: for_page(&other.message()), line: None, step: None },
    }
}
