//! The recipe that the page has chosen: its text, its form, edits to it, and the settings that make it fit the data.

mod choice;
mod edits;
mod form;
mod starting_recipe;
mod suggested_settings;
mod training_start;

pub(crate) use choice::{mistake, parse, with_settings_written};
pub(crate) use edits::edit;
pub(crate) use form::form;
pub(crate) use suggested_settings::suggest_settings;
pub(crate) use training_start::starting_recipes;
