//! The Export menu's sections about the recipe: downloading it, saving it to the file that `patchlens view --recipe`
//! was given, and the command and the Python that run it.

use leptos::prelude::*;
use patchlens_protocol::Catalogue;
use patchlens_view::export::{IDS_FILE, recipe_download_name};

use super::code::{ExportedCode, save_listed_ids};
use super::recipe_file::{FileState, RecipeFile, SAVED};
use super::task::ExportTask;
use crate::browser::save::download;
use crate::state::App;
use crate::state::strip::Strip;
use crate::ui::recipe::shown_mistake;
use crate::ui::widgets::{copy_button, rich_text};

/// The state behind the sections. It outlives the sections, which exist only while the menu is open.
#[derive(Clone, Copy)]
pub(super) struct RecipeExport {
    app: App,
    strip: Strip,
    task: ExportTask,
    file: RecipeFile,
    file_state: Memo<FileState>,
    /// `None` while the menu is closed.
    code: Memo<Option<ExportedCode>>,
}

impl RecipeExport {
    pub(super) fn new(app: App, strip: Strip, task: ExportTask, is_open: RwSignal<bool>) -> Self {
        let file = RecipeFile::new(app, task, is_open);
        let file_state = Memo::new(move |_| file.state());
        let code = Memo::new(move |_| if is_open.get() { ExportedCode::new(app, &file_state.get()) } else { None });
        // The message that the recipe is saved stays only for as long as that is true.
        Effect::new(move |was_saved: Option<bool>| {
            let is_saved = file.is_saved();
            if was_saved == Some(true) && !is_saved {
                task.retract(SAVED);
            }
            is_saved
        });
        Self { app, strip, task, file, file_state, code }
    }

    pub(super) fn sections(self, catalogue: &Catalogue) -> impl IntoView + use<> {
        let download_name = recipe_download_name(&catalogue.session);
        let save_button = match &catalogue.session.recipe {
            Some(file) if catalogue.session.can_save => Some(self.save_button(&file.name)),
            _ => None,
        };
        let mistake_warning = move || {
            let mistake = shown_mistake(self.app, self.strip)?;
            Some(view! { <p class="warning">"▲ The recipe does not run: " {rich_text(&mistake.message)}</p> })
        };
        view! {
            <h2>"Recipe"</h2>
            <div class="actions">
                <button class="button" disabled=move || self.is_waiting() on:click=move |_| self.download(download_name)>
                    {format!("Download {download_name}")}
                </button>
                {save_button}
            </div>
            {mistake_warning}
            {move || self.file_warning()}
            {self.snippet("Command line", "command", |code| code.command)}
            {self.snippet("Python", "python", |code| code.python)}
            {self.needed_files(download_name)}
        }
    }

    /// Whether the recipe's text is still being made, after a change.
    fn is_waiting(self) -> bool {
        self.app.recipe.current_form().is_none()
    }

    fn is_busy(self) -> bool {
        self.is_waiting() || self.task.is_running()
    }

    fn download(self, name: &str) {
        if let Some(form) = untrack(|| self.app.recipe.current_form()) {
            download(name, [&form.text]).ok();
        }
    }

    /// See [`RecipeFile::save`].
    fn save(self, overwritten: Option<String>) {
        if let Some(form) = untrack(|| self.app.recipe.current_form()) {
            self.task.start(Box::pin(async move { self.file.save(&form, overwritten).await }));
        }
    }

    fn save_button(self, file_name: &str) -> impl IntoView + use<> {
        view! {
            <button class="button clipped" disabled=move || self.is_busy() on:click=move |_| self.save(None)>
                {format!("Save to {file_name}")}
            </button>
        }
    }

    /// Says that the `--recipe` file cannot be read, or that it has changed, with a link to keep either version.
    fn file_warning(self) -> Option<AnyView> {
        let state = self.file_state.get();
        let verb = if matches!(state, FileState::MayHaveChanged { .. }) { "may have" } else { "has" };
        let text = match state {
            FileState::AsKnown => return None,
            FileState::Unreadable { reason } => {
                return Some(view! { <p class="warning">"▲ The file cannot be checked: " {reason}</p> }.into_any());
            }
            FileState::ChangedElsewhere { text } | FileState::MayHaveChanged { text } => StoredValue::new(text),
        };
        let load = move |_| {
            self.file.load(text.get_value());
            self.task.forget_outcome();
        };
        let overwrite = move |_| self.save(Some(text.get_value()));
        let warning = view! {
            <p class="warning">{format!("▲ The file {verb} changed since this recipe was made from it.")}</p>
            <div class="actions">
                <button class="button" on:click=load>"Use the file"</button>
                <button class="button" disabled=move || self.is_busy() on:click=overwrite>"Overwrite it"</button>
            </div>
        };
        Some(warning.into_any())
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
    fn needed_files(self, download_name: &'static str) -> impl IntoView {
        move || {
            let code = self.code.get().filter(|code| code.needs_recipe_file || code.needs_ids_file)?;
            let recipe_link = || view! { <button class="link" on:click=move |_| self.download(download_name)>{download_name}</button> };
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
