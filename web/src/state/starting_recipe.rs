//! Puts the name of the recipe that the page starts with into the view, so that every link says which recipe it means.

use leptos::prelude::*;
use patchlens_view::link::View;

use super::app::App;

impl App {
    /// From here on, a view without a recipe's name gets one as soon as its samples have been found.
    pub(super) fn keep_recipe_named(self) {
        Effect::new(move || {
            let named = self.with_recipe_named(&self.view.read());
            if let Some(named) = named {
                self.recipe.restart_history(named.recipe.clone());
                self.view.set(named);
            }
        });
    }

    /// `view` with its recipe named. It is `None` if the view has a name or needs none, or if its samples are not the
    /// ones that have been found. This reads signals.
    pub(super) fn with_recipe_named(self, view: &View) -> Option<View> {
        if view.recipe.name.is_some() {
            return None;
        }
        let catalogue = self.samples.loaded_catalogue()?;
        let recipes = catalogue.starting_recipes.as_ref()?;
        let open_samples_key = self.source.workers().source()?.samples_key;
        if view.source != self.view.read_untracked().source || view.samples_key != open_samples_key {
            return None;
        }
        let mut named = view.clone();
        named.name_recipe(recipes);
        Some(named)
    }
}
