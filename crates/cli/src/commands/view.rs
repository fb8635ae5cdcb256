//! `patchlens view`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::DecimalBytes;
use patchlens_dataset::document::Document;
use patchlens_dataset::{Condition, LayoutChoice, select};
use patchlens_pack::samples::Plan;
use patchlens_pack::{Options, Output};
use patchlens_recipe::Recipe;

use crate::open::{self, Hdf5, Opened};
use crate::progress::Stages;
use crate::report;
use crate::server::{self, Site};

/// Files up to this size are packed into a temporary store. Larger ones deserve one that is kept.
const MAX_TEMPORARY_BYTES: u64 = 8_000_000_000;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A store, or files to pack into a temporary one [default: the demo]
    source: Option<PathBuf>,
    /// For files: a built-in layout or a TOML file
    #[arg(long, value_name = "L", requires = "source")]
    layout: Option<String>,
    /// For files: keep only the samples whose column K is V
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

    /// Serves `store` until the process is told to stop.
    pub(super) fn serve(&self, store: &Path, name: &Path, recipe: Option<Document>) -> Result<()> {
        let name = name.canonicalize().unwrap_or_else(|_| name.to_owned());
        let name = name.file_name().unwrap_or(name.as_os_str()).to_string_lossy().into_owned();
        server::serve(Site { store: store.to_owned(), name, recipe }, &self.server)
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let Some(source) = &arguments.source else {
        return super::demo::show(None, &patchlens_demo::DEMOS[..1], &arguments.viewer);
    };
    let recipe = arguments.viewer.recipe()?;
    let layout = arguments.layout.as_deref().map_or(Ok(LayoutChoice::Own), open::layout)?;
    let files = match open::source(source, layout, Hdf5::Library)? {
        Opened::Store(_) if !arguments.conditions.is_empty() => {
            return Err(
                report::Usage("a store is filtered in the viewer's own filter box; leave out --where".into()).into()
            );
        }
        Opened::Store(_) => return arguments.viewer.serve(source, source, recipe),
        Opened::Files(files) => files,
    };
    let (folder, stages) = (temporary_folder()?, Stages::default());
    let store = folder.path().join("store.zarr");
    let output = Output::open(source, Options { output: store.clone(), ..Options::default() })?;
    let plan = Plan::new(&output, &files, &select(&*files, &arguments.conditions)?, &stages)?;
    let (size, command) =
        (DecimalBytes(plan.size_bytes()), format!("patchlens pack {} -o OUT.zarr", report::quoted(source)));
    anyhow::ensure!(
        plan.size_bytes() <= MAX_TEMPORARY_BYTES,
        "{}: {size} is too much to pack for one look; view the store that this makes: {command}",
        source.display()
    );
    report::say(&format!("Packing {size} into a temporary store. To keep one: {command}"));
    let notes = plan.run(&stages)?.notes;
    drop((stages, output));
    report::notes(&notes);
    arguments.viewer.serve(&store, source, recipe)
}

/// A folder that only this user can enter, and that goes when it is dropped.
pub(super) fn temporary_folder() -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("patchlens-").tempdir().context("cannot make a temporary folder; set TMPDIR to somewhere with room")
}
