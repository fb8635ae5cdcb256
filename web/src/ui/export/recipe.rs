//! The Export menu's sections about the recipe: downloading it, saving it to the file that `patchlens view --recipe`
//! was given, and the command and the Python that run it.

use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::{Catalogue, RecipeChoice, RecipeForm};
use patchlens_view::export::{IDS_FILE, RECIPE_FILE};

use super::code::{ExportedCode, RecipeFileState, save_listed_ids};
use super::task::{ExportOutcome, ExportTask};
use crate::browser::save::{download, read_recipe_file, replace_recipe_file};
use crate::state::App;
use crate::ui::widgets::copy_button;

const FILE_CHANGED: &str = "▲ The file has changed since this page read it. Reload to use it.";

/// The state behind the sections. It outlives the sections, which exist only while the menu is open.
#[derive(Clone, Copy)]
pub(super) struct RecipeExport {
    app: App,
    task: ExportTask,
    /// Whether the `--recipe` file differed from what the page knows, when that was last checked.
    file_differed: RwSignal<bool>,
    /// `None` while the menu is closed.
    code: Memo<Option<ExportedCode>>,
}

/// What the `--recipe` file held when the page last read or wrote it, or `None` if there is no such file.
fn known_file_text(app: App) -> Option<String> {
    let catalogue = app.samples.loaded_catalogue().filter(|catalogue| catalogue.session.can_save)?;
    let saved_text = app.recipe.saved_text.get();
    let original = catalogue.session.recipe.as_ref()?;
    Some(saved_text.unwrap_or_else(|| original.text.clone()))
}

fn file_state(app: App, file_differed: RwSignal<bool>) -> RecipeFileState {
    let has_changed = file_differed.get() && known_file_text(app).is_some();
    if has_changed { RecipeFileState::ChangedElsewhere } else { RecipeFileState::AsKnown }
}

/// Writes the recipe to the `--recipe` file, which then becomes the recipe that the view starts from.
async fn save_to_file(app: App, form: Arc<RecipeForm>) -> ExportOutcome {
    let old_text = untrack(|| known_file_text(app)).unwrap_or_default();
    replace_recipe_file(&old_text, &form.text).await?;
    app.recipe.saved_text.set(Some(form.text.clone()));
    let saved = RecipeChoice { name: None, text: Some(form.text.clone()), settings: form.unwritten.clone() };
    app.view.write().recipe = saved;
    Ok("The recipe is saved.".into())
}

impl RecipeExport {
    /// The file is checked each time that the menu is opened.
    pub(super) fn new(app: App, task: ExportTask, is_open: RwSignal<bool>) -> Self {
        let file_differed = RwSignal::new(false);
        Effect::new(move || {
            if let Some(known_text) = known_file_text(app)
                && is_open.get()
            {
                spawn_local(async move { file_differed.set(read_recipe_file().await != Ok(known_text)) });
            }
        });
        let code = Memo::new(
            move |_| {
                if is_open.get() { ExportedCode::new(app, file_state(app, file_differed)) } else { None }
            },
        );
        Self { app, task, file_differed, code }
    }

    pub(super) fn sections(self, catalogue: &Catalogue) -> impl IntoView + use<> {
        let save_button = match &catalogue.session.recipe {
            Some(file) if catalogue.session.can_save => Some(self.save_button(&file.name)),
            _ => None,
        };
        let changed_warning = move || {
            let has_changed = file_state(self.app, self.file_differed) == RecipeFileState::ChangedElsewhere;
            has_changed.then(|| view! { <p class="warning">{FILE_CHANGED}</p> })
        };
        view! {
            <h2>"Recipe"</h2>
            <div class="actions">
                <button class="button" on:click=move |_| self.download()>{format!("Download {RECIPE_FILE}")}</button>
                {save_button}
            </div>
            {changed_warning}
            {self.snippet("Command line", "command", |code| code.command)}
            {self.snippet("Python", "python", |code| code.python)}
            {self.needed_files()}
        }
    }

    fn download(self) {
        if let Some(form) = untrack(|| self.app.recipe.current_form()) {
            download(RECIPE_FILE, [&form.text]).ok();
        }
    }

    fn save_button(self, file_name: &str) -> impl IntoView + use<> {
        let Self { app, task, .. } = self;
        let on_click = move |_| {
            if let Some(form) = untrack(|| app.recipe.current_form()) {
                task.start(Box::pin(save_to_file(app, form)));
            }
        };
        view! {
            <button class="button clipped" disabled=move || task.is_running() on:click=on_click>
                {format!("Save to {file_name}")}
            </button>
        }
    }

    /// The command or the Python, as `pick` chooses, with a button that copies it.
    fn snippet(self, title: &'static str, id: &'static str, pick: fn(ExportedCode) -> String) -> impl IntoView {
        let text = move || self.code.get().map(pick).unwrap_or_default();
        view! {
            <h2>{title} {copy_button("plain", "Copy", move || untrack(text))}</h2>
            <pre id=id tabindex="0">{text}</pre>
        }
    }

    /// Links to the files that the command and the Python name.
    fn needed_files(self) -> impl IntoView {
        move || {
            let code = self.code.get().filter(|code| code.needs_recipe_file || code.needs_ids_file)?;
            let recipe_link =
                || view! { <button class="link" on:click=move |_| self.download()>{RECIPE_FILE}</button> };
            let ids_link =
                || view! { <button class="link" on:click=move |_| save_listed_ids(self.app)>{IDS_FILE}</button> };
            Some(view! {
                <p class="links muted">
                    "Both need"
                    {code.needs_recipe_file.then(recipe_link)}
                    {code.needs_ids_file.then(ids_link)}
                </p>
            })
        }
    }
}
