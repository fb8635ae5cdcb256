//! Gathers what [`patchlens_view::export`] needs to write the command and the Python that reproduce the view.

use leptos::prelude::*;
use patchlens_protocol::Catalogue;
use patchlens_protocol::session::Session;
use patchlens_view::export::{BatchExport, IDS_FILE, recipe_download_name};
use patchlens_view::filter;
use patchlens_view::link::{DEMO_PREFIX, Tab, View};

use super::recipe_file::FileState;
use crate::browser::save::download;
use crate::state::App;

/// The folder that an exported command generates the demos in. In the page they exist only in memory.
const DEMO_FOLDER: &str = "demos";

/// Two ways to make the view's batches outside the browser.
#[derive(Clone, PartialEq)]
pub(super) struct ExportedCode {
    pub(super) command: String,
    pub(super) python: String,
    /// Whether both name a copy of the recipe, which the user must then download.
    pub(super) needs_recipe_file: bool,
    /// Whether both name [`IDS_FILE`], because the filter cannot be written as conditions.
    pub(super) needs_ids_file: bool,
}

impl ExportedCode {
    /// Returns `None` while the samples or the recipe's form are loading. This reads signals.
    pub(super) fn new(app: App, recipe_file: &FileState) -> Option<Self> {
        let catalogue = app.samples.loaded_catalogue()?;
        let list = app.samples.loaded_list()?;
        let choice = app.recipe.choice.get()?;
        let form = app.recipe.current_form()?;
        let view = app.view.get();

        let has_lost_its_file = *recipe_file != FileState::AsKnown && choice.name.is_none();
        let needs_recipe_file = has_lost_its_file || choice.text != app.recipe.unedited(choice.name.clone()).text;
        let run = BatchExport {
            session: &session_for_commands(app, &catalogue),
            view: &view,
            recipe: if needs_recipe_file { recipe_download_name(&catalogue.session) } else { &form.name },
            settings: if needs_recipe_file { &form.unwritten } else { &choice.settings },
            conditions: if list.is_all_conditions { Some(conditions(&view, &catalogue)) } else { None },
            has_lost_samples: !catalogue.damage.is_empty(),
        };

        let last_batch = if app.tab.get() == Some(Tab::Batch) { Some(view.batch) } else { None };
        let mut command = run.command(last_batch);
        if is_demo(&view) {
            command = format!("patchlens demo {DEMO_FOLDER} --no-view && {command}");
        }
        Some(Self { command, python: run.python(), needs_recipe_file, needs_ids_file: !list.is_all_conditions })
    }
}

fn is_demo(view: &View) -> bool {
    view.source.as_ref().is_some_and(|source| source.starts_with(DEMO_PREFIX))
}

/// The conditions that choose the listed samples.
fn conditions(view: &View, catalogue: &Catalogue) -> Vec<String> {
    let mut conditions = filter::words(&view.filter);
    if is_demo(view)
        && let Some(demo_condition) = &catalogue.demo_condition
    {
        conditions.insert(0, demo_condition.clone());
    }
    conditions
}

/// The session, with its source named as a command would have to name it.
pub(crate) fn session_for_commands(app: App, catalogue: &Catalogue) -> Session {
    let mut session = catalogue.session.clone();
    if is_demo(&app.view.read()) {
        session.source = format!("{DEMO_FOLDER}/{}", session.source);
    }
    session
}

/// Downloads the ids of the samples that pass the filter, one to a line.
pub(crate) fn save_listed_ids(app: App) {
    let Some(catalogue) = untrack(|| app.samples.loaded_catalogue()) else { return };
    let Some(list) = untrack(|| app.samples.loaded_list()) else { return };
    let lines: String = list.samples.iter().map(|&sample| format!("{}\n", catalogue.ids[sample])).collect();
    download(IDS_FILE, [lines]).ok();
}
