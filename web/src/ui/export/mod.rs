//! The header's Export menu: the recipe as a file, the command and the Python that reproduce the view, the data after
//! the recipe, and the view as a picture.

mod bad_samples;
mod code;
mod data;
mod recipe;
mod recipe_file;
mod task;

pub(super) use code::{save_listed_ids, session_for_commands};
use data::data_section;
use leptos::ev::Event;
use leptos::prelude::*;
use patchlens_view::link::Tab;
use recipe::RecipeExport;
use task::ExportTask;
use web_sys::Element;

use crate::state::App;
use crate::state::draw_status::DrawStatus;
use crate::state::strip::Strip;

#[component]
pub(super) fn ExportMenu(app: App, strip: Strip, status: DrawStatus) -> impl IntoView {
    let is_open = RwSignal::new(false);
    let task = ExportTask::new(app.source);
    let on_toggle = move |event: Event| {
        is_open.set(event_target::<Element>(&event).matches(":popover-open").unwrap_or(false));
        if !is_open.get_untracked() {
            task.forget_outcome();
        }
    };
    let recipe = RecipeExport::new(app, strip, task, is_open);
    let leaves_out_bad_samples = RwSignal::new(false);
    let sample_sections = move || {
        let catalogue = app.samples.loaded_catalogue()?;
        if !is_open.get() || app.recipe.choice.read().is_none() {
            return None;
        }
        Some((recipe.sections(&catalogue), data_section(app, strip, task, leaves_out_bad_samples)))
    };
    let is_without_picture = move || app.tab.get() == Some(Tab::Health);
    let save_picture = move |_| status.snapshot_name.set(Some(untrack(|| picture_name(app))));
    // An export goes on while the menu is closed, so its failure has to show outside the menu.
    let button_label = move || {
        if task.is_running() {
            "Exporting…"
        } else if task.has_failed() && !is_open.get() {
            "▲ Export failed ▾"
        } else {
            "Export ▾"
        }
    };
    view! {
        <button class="button primary" popovertarget="export">
            {button_label}
        </button>
        <div class="popover export" id="export" popover="auto" on:toggle=on_toggle>
            {sample_sections}
            <h2>"Picture"</h2>
            <div class="actions">
                <button class="button" disabled=is_without_picture on:click=save_picture>"The view as PNG"</button>
            </div>
            {task.status_line()}
        </div>
    }
}

/// A picture of the Sample tab is named after its sample.
fn picture_name(app: App) -> String {
    let id = if app.tab.get() == Some(Tab::Sample) { app.samples.chosen_id() } else { None };
    format!("{}.png", id.as_deref().unwrap_or("view"))
}
