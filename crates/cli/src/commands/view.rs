//! `patchlens view`.

use std::path::PathBuf;

use anyhow::Result;
use patchlens_dataset::document::Document;
use patchlens_dataset::{Condition, LayoutChoice};
use patchlens_protocol::session::{Session, Toml};
use patchlens_recipe::Recipe;
use patchlens_view::link::View;

use crate::place::Place;
use crate::{open, server};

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

#[derive(clap::Args)]
pub(super) struct ViewerArguments {
    /// A built-in recipe or a TOML file [default: the layout's, or volume-patches fitted to the first sample]
    #[arg(long, value_name = "R")]
    recipe: Option<String>,
    #[command(flatten)]
    server: server::Arguments,
}

impl ViewerArguments {
    pub(super) fn recipe(&self) -> Result<Option<Document>> {
        let document = self.recipe.as_deref().map(open::recipe).transpose()?;
        document.as_ref().map(|document| Recipe::parse(document, &[])).transpose()?;
        Ok(document)
    }

    /// Serves until the process is told to stop. `query` is that of the URL to open.
    pub(super) fn serve(
        &self,
        place: &Place,
        layout: Option<Document>,
        recipe: Option<Document>,
        query: &str,
        files: &[String],
    ) -> Result<()> {
        let real = place.path.canonicalize().unwrap_or_else(|_| place.path.clone());
        let toml = |document: Document| Toml { name: document.name.to_string(), text: document.text.to_string() };
        let session = Session {
            name: place.path.file_name().or(real.file_name()).unwrap_or(real.as_os_str()).to_string_lossy().into(),
            source: place.path.to_string_lossy().into(),
            is_file: place.is_file(),
            files: files.into(),
            can_save: self.recipe.as_ref().is_some_and(|name| Recipe::built_in(name).is_none()),
            layout: layout.map(toml),
            recipe: recipe.map(toml),
            is_partial: place.source.is_partial(),
            joins_ranges: !place.is_remote,
        };
        server::serve(session, place.source.clone(), query, &self.server)
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let Some(source) = &arguments.source else {
        return super::demo::show(None, &patchlens_demo::DEMOS[..1], &arguments.viewer);
    };
    let (recipe, place) = (arguments.viewer.recipe()?, Place::open(source, &arguments.files)?);
    let is_store = patchlens_dataset::store::description(&*place.source)?.is_some();
    let layout = match arguments.layout.as_deref().map(open::layout).transpose()? {
        Some(LayoutChoice::Given(_)) if is_store => return Err(open::has_layout(&place)),
        Some(LayoutChoice::Given(layout)) => Some(layout.document),
        _ => None,
    };
    let filter = patchlens_view::filter::joined(arguments.conditions.iter().map(|condition| condition.text().into()));
    arguments.viewer.serve(&place, layout, recipe, &View { filter, ..View::default() }.to_query(), &arguments.files)
}
