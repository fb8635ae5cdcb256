//! The file that `patchlens view --recipe` was given: whether it has changed elsewhere, saving to it, and reading it
//! again.
//!
//! A reload gives the page the file's new text, while the link may hold a recipe that was made from an older one. So
//! the link also has the checksum of the text that its recipe was made from.

use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::RecipeForm;
use patchlens_protocol::request::OutlineExample;
use patchlens_view::export::{checksum, with_line_ends_of};
use patchlens_view::link::View;
use patchlens_view::recipe_bases::{FileTexts, RecipeBases};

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
    /// The recipe comes from a link that does not say which text it was made from.
    MayHaveChanged {
        text: String,
    },
    Unreadable {
        reason: String,
    },
}

#[derive(Clone, Copy)]
pub(super) struct RecipeFile {
    app: App,
    bases: StoredValue<RecipeBases>,
    /// The base of the view's recipe. The view's copy of it is for links, and Back may put an older one there.
    base: RwSignal<Option<u32>>,
    /// What the file held when it was last looked at.
    last_read: RwSignal<Option<Result<String, String>>>,
}

impl RecipeFile {
    /// While the menu `is_open`, the file is read at first, after each export, and when the user comes back to the
    /// window.
    pub(super) fn new(app: App, task: ExportTask, is_open: RwSignal<bool>) -> Self {
        let file =
            Self { app, bases: StoredValue::default(), base: RwSignal::new(None), last_read: RwSignal::new(None) };
        let read = move || {
            if is_open.get() && !task.is_running() && file.known_text().is_some() {
                spawn_local(async move { file.last_read.set(Some(read_recipe_file().await)) });
            }
        };
        Effect::new(read);
        window_event_listener(ev::focus, move |_| untrack(read));
        Effect::new(move |last_known: Option<Option<u32>>| file.track_base(last_known.flatten()));
        file
    }

    /// What the file held when the page last took its text or wrote it, or `None` if there is no such file.
    fn known_text(self) -> Option<String> {
        let catalogue = self.app.samples.loaded_catalogue().filter(|catalogue| catalogue.session.can_save)?;
        let original = catalogue.session.recipe.as_ref()?;
        Some(self.app.recipe.saved_text.get().unwrap_or_else(|| original.text.clone()))
    }

    /// Keeps the base up to date, here and in the view. This runs in an effect. It returns the checksum of the known text,
    /// which is `last_known` at its next run.
    fn track_base(self, last_known: Option<u32>) -> Option<u32> {
        let known = checksum(&self.known_text()?);
        let opened = checksum(&self.app.samples.loaded_catalogue()?.session.recipe.as_ref()?.text);
        let View { mut recipe, recipe_file_checksum: linked_base, .. } = self.app.view.get();
        let is_text_of_file =
            recipe.name.is_none() && recipe.text.as_deref().is_some_and(|text| Some(checksum(text)) == linked_base);
        if last_known != Some(known) && is_text_of_file && linked_base != Some(known) {
            // The link's text is only what the file used to hold, so it has no work to lose.
            recipe.text = self.app.recipe.unedited(None).text;
            self.app.view.write().recipe = recipe.clone();
        }
        let base = self.bases.write_value().base_of(&recipe, linked_base, FileTexts { opened, known });
        if self.base.get_untracked() != base {
            self.base.set(base);
        }
        if linked_base != base {
            self.app.view.write().recipe_file_checksum = base;
        }
        Some(known)
    }

    /// This reads signals.
    pub(super) fn state(self) -> FileState {
        let Some(known_text) = self.known_text() else { return FileState::AsKnown };
        match (self.last_read.get().unwrap_or(Ok(known_text)), self.base.get()) {
            (Ok(text), Some(base)) if checksum(&text) == base => FileState::AsKnown,
            (Ok(text), Some(_)) => FileState::ChangedElsewhere { text },
            (Ok(text), None) => FileState::MayHaveChanged { text },
            (Err(reason), _) => FileState::Unreadable { reason },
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
        self.last_read.set(Some(Ok(text.clone())));
        self.app.recipe.saved_text.set(Some(text));
    }

    /// Writes the recipe to the file, which then becomes the recipe that the view starts from. A change that was made
    /// elsewhere is lost only if the user has chosen that, and `overwritten` is then its text.
    pub(super) async fn save(self, form: &RecipeForm, overwritten: Option<String>) -> ExportOutcome {
        let App { view, recipe, .. } = self.app;
        let chosen = view.read_untracked().recipe.clone();
        let base = self.base.get_untracked();
        self.check_recipe(form).await.map_err(|cause| format!("The recipe was not saved: {cause}"))?;

        let known_text = untrack(|| self.known_text()).unwrap_or_default();
        if overwritten.is_none() && base != Some(checksum(&known_text)) {
            let verb = if base.is_some() { "has" } else { "may have" };
            return Err(format!("The file was not saved: it {verb} changed since this recipe was made from it"));
        }
        let old_text = overwritten.unwrap_or(known_text);
        let new_text = with_line_ends_of(&old_text, &form.text);
        replace_recipe_file(&old_text, &new_text).await?;
        self.bases.write_value().record_save(base, checksum(&new_text));
        self.remember(new_text);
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
