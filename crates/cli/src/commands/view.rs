//! `patchlens view`, which serves the viewer for one source. The samples are found in the browser, and not here.

use std::path::{Path, PathBuf};

use anyhow::Result;
use patchlens_dataset::document::Document;
use patchlens_dataset::{Condition, store};
use patchlens_engine::internal::{Location, layout_for_a_store, layout_named, recipe_named};
use patchlens_protocol::session::{Session, TomlFile};
use patchlens_recipe::Recipe;
use patchlens_view::link::View;

use crate::report::printing_waits;
use crate::server::{self, ServedSource};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A store, a folder, an archive or one file: a path, an HTTP URL or hf://datasets/OWNER/NAME [default: the demo]
    source: Option<PathBuf>,
    /// Of the files with its extension, use only those that this matches, such as 'data/00?.tar'
    #[arg(long, value_name = "GLOB", requires = "source")]
    files: Vec<String>,
    /// For files: a built-in layout or a TOML file
    #[arg(long, value_name = "L", requires = "source")]
    layout: Option<String>,
    /// Start with only the samples whose column K is V
    #[arg(long = "where", value_name = "K=V", requires = "source")]
    conditions: Vec<Condition>,
    #[command(flatten)]
    viewer: ViewerArguments,
}

// The flags that `demo` shares. A doc comment here would become text in `--help`.
#[derive(clap::Args)]
pub(super) struct ViewerArguments {
    /// A built-in recipe or a TOML file [default: the layout's, or volume-patches fitted to the first sample]
    #[arg(long, value_name = "R")]
    recipe: Option<String>,
    #[command(flatten)]
    server: server::Arguments,
}

/// What the viewer opens with.
pub(super) struct InitialView {
    pub(super) location: Location,
    /// The `--files` that the location was opened with, for the commands that the viewer exports.
    pub(super) globs: Vec<String>,
    pub(super) layout: Option<Document>,
    pub(super) recipe: Option<Document>,
    /// The query of the URL to open.
    pub(super) query: String,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let Some(source) = &arguments.source else {
        return super::demo::generate_and_view(None, &patchlens_demo::DEMOS[..1], &arguments.viewer);
    };
    let recipe = arguments.viewer.read_recipe()?;
    let location = Location::open_live(source, &arguments.files, printing_waits())?;
    let is_store = store::read_description(&*location.source)?.is_some();
    let layout = match &arguments.layout {
        Some(name) => Some(layout_named(name)?.document),
        None => None,
    };
    if is_store && layout.is_some() {
        return Err(layout_for_a_store(location.path.display()).into());
    }
    let filter = patchlens_view::filter::joined(arguments.conditions.iter().map(|condition| condition.text().into()));
    let query = View { filter, ..View::default() }.to_query();
    arguments.viewer.serve(InitialView { location, globs: arguments.files, layout, recipe, query })
}

impl ViewerArguments {
    /// Reads and parses the recipe, if one is named, so that a mistake in it shows before the server starts.
    pub(super) fn read_recipe(&self) -> Result<Option<Document>> {
        let Some(name) = &self.recipe else { return Ok(None) };
        let document = recipe_named(name)?;
        Recipe::parse(&document, &[])?;
        Ok(Some(document))
    }

    /// Serves until the process is told to stop.
    pub(super) fn serve(&self, view: InitialView) -> Result<()> {
        let location = view.location;
        let is_recipe_a_file = self.recipe.as_ref().is_some_and(|name| Recipe::built_in(name).is_none());
        let session = Session {
            name: short_name(&location.path),
            source: location.path.to_string_lossy().into(),
            is_file: location.is_file(),
            files: view.globs.clone(),
            can_save: is_recipe_a_file,
            recipe_error: None,
            layout: view.layout.map(as_toml),
            recipe: view.recipe.map(as_toml),
            is_partial: location.source.is_partial(),
            joins_ranges: !location.is_remote,
        };
        server::serve(session, ServedSource::new(location, view.globs), &view.query, &self.server)
    }
}

/// The last component of a path. A path such as `.` has no name of its own, so it is resolved first.
fn short_name(path: &Path) -> String {
    let resolved = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let name = path.file_name().or(resolved.file_name()).unwrap_or(resolved.as_os_str());
    name.to_string_lossy().into()
}

fn as_toml(document: Document) -> TomlFile {
    TomlFile { name: document.name.to_string(), text: document.text.to_string() }
}
