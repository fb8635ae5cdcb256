//! The file that `patchlens view --recipe` was given: whether it has changed elsewhere, saving to it, and reading it
//! again.
//!
//! A reload gives the page the file's new text, while the link may hold a recipe that was made from an older one. So
//! the link also has the checksum of the text that its recipe was made from.

use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::request::OutlineExample;
use patchlens_protocol::{RecipeChoice, RecipeForm};
use patchlens_view::export::checksum;

use super::task::{ExportOutcome, ExportTask};
use crate::browser::save::{read_recipe_file, replace_recipe_file};
use crate::state::App;
use crate::workers::Lane;

pub(super) const SAVED: &str = "The recipe is saved.";

/// How the file compares with the text that the page's recipe was made from.
#[derive(Clone, PartialEq)]
pub(super) enum FileState {
    /// It is the same, or there is no `--recipe` file.
    AsKnown,
    ChangedElsewhere {
        text: String,
    },
    Unreadable {
        reason: String,
    },
}

#[derive(Clone, Copy)]
pub(super) struct RecipeFile {
    app: App,
    /// The checksum of the text that the view's recipe was made from, while that is more than settings over the file.
    /// The view's copy of it is for links, and Back may put an older one there.
    base: RwSignal<Option<u32>>,
    /// What the file held when it was last looked at.
    last_read: RwSignal<Option<Result<String, String>>>,
}

impl RecipeFile {
    /// While the menu `is_open`, the file is read at first, after each export, and when the user comes back to the
    /// window.
    pub(super) fn new(app: App, task: ExportTask, is_open: RwSignal<bool>) -> Self {
        let file = Self { app, base: RwSignal::new(None), last_read: RwSignal::new(None) };
        let read = move || {
            if is_open.get() && !task.is_running() && file.known_text().is_some() {
                spawn_local(async move { file.last_read.set(Some(read_recipe_file().await)) });
            }
        };
        Effect::new(read);
        window_event_listener(ev::focus, move |_| untrack(read));
        Effect::new(move || file.track_base());
        file
    }

    /// What the file held when the page last took its text or wrote it, or `None` if there is no such file.
    fn known_text(self) -> Option<String> {
        let catalogue = self.app.samples.loaded_catalogue().filter(|catalogue| catalogue.session.can_save)?;
        let original = catalogue.session.recipe.as_ref()?;
        Some(self.app.recipe.saved_text.get().unwrap_or_else(|| original.text.clone()))
    }

    /// Keeps the base up to date, here and in the view. This runs in an effect.
    fn track_base(self) {
        let Some(known_text) = self.known_text() else { return self.base.set(None) };
        let known = checksum(&known_text);
        let view = self.app.view.get();
        let RecipeChoice { name, text, .. } = &view.recipe;
        let mut base = Some(self.base.get_untracked().or(view.recipe_file_checksum).unwrap_or(known));
        if name.is_none() && text.is_none() {
            base = None;
        } else if name.is_none() && base != Some(known) && text.as_deref().map(checksum) == base {
            // The link's text is only what the file used to hold, so it has no work to lose.
            let newer_text = self.app.recipe.unedited(None).text;
            self.app.view.write().recipe.text = newer_text;
            base = Some(known);
        }
        if self.base.get_untracked() != base {
            self.base.set(base);
        }
        if view.recipe_file_checksum != base {
            self.app.view.write().recipe_file_checksum = base;
        }
    }

    /// This reads signals.
    pub(super) fn state(self) -> FileState {
        let Some(known_text) = self.known_text() else { return FileState::AsKnown };
        let base = self.base.get().unwrap_or(checksum(&known_text));
        match self.last_read.get().unwrap_or(Ok(known_text)) {
            Ok(text) if checksum(&text) == base => FileState::AsKnown,
            Ok(text) => FileState::ChangedElsewhere { text },
            Err(reason) => FileState::Unreadable { reason },
        }
    }

    /// Whether the file holds the view's recipe. This reads signals.
    pub(super) fn is_saved(self) -> bool {
        self.state() == FileState::AsKnown && self.app.view.read().recipe == self.app.recipe.unedited(None)
    }

    /// Makes the file's new `text` the view's recipe. Undo brings the page's own back.
    pub(super) fn load(self, text: String) {
        self.remember(text);
        self.app.recipe.replace(untrack(|| self.app.recipe.unedited(None)), None);
    }

    fn remember(self, text: String) {
        self.base.set(Some(checksum(&text)));
        self.last_read.set(Some(Ok(text.clone())));
        self.app.recipe.saved_text.set(Some(text));
    }

    /// Writes the recipe to the file, which then becomes the recipe that the view starts from. A change that was made
    /// elsewhere is lost only if the user has chosen that, and `overwritten` is then its text.
    pub(super) async fn save(self, form: &RecipeForm, overwritten: Option<String>) -> ExportOutcome {
        let App { view, recipe, .. } = self.app;
        let chosen = view.read_untracked().recipe.clone();
        self.check_recipe(form).await.map_err(|cause| format!("The recipe was not saved: {cause}"))?;

        let known_text = untrack(|| self.known_text()).unwrap_or_default();
        if overwritten.is_none() && self.base.get_untracked().is_some_and(|base| base != checksum(&known_text)) {
            return Err("The file was not saved: it has changed since this recipe was made from it".into());
        }
        replace_recipe_file(&overwritten.unwrap_or(known_text), &form.text).await?;
        self.remember(form.text.clone());
        if view.read_untracked().recipe != chosen {
            return Ok("The recipe is saved without your latest changes.".into());
        }
        let saved = untrack(|| recipe.unedited(None));
        view.write().recipe = saved;
        Ok(SAVED.into())
    }

    /// Fails if the recipe has a mistake, or does not fit the chosen sample.
    async fn check_recipe(self, form: &RecipeForm) -> Result<(), String> {
        if let Some(mistake) = &form.mistake {
            return Err(mistake.message.clone());
        }
        let App { source, samples, recipe, .. } = self.app;
        let Some(job) = untrack(|| recipe.first_job(samples.chosen.get()?)) else { return Ok(()) };
        source.ask(Lane::SAMPLES, OutlineExample { job }).await?.map(drop).map_err(|mistake| mistake.message)
    }
}
