//! `patchlens demo`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use patchlens_dataset::Dataset;
use patchlens_pack::Options;

use super::view::{ViewerArguments, temporary_folder};
use crate::open::{self, Opened};
use crate::report::{self, Usage};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Where to keep the files and their store [default: a temporary folder]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Only generate and pack
    #[arg(long, requires = "folder")]
    no_view: bool,
    #[command(flatten)]
    viewer: ViewerArguments,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    match &arguments.folder {
        Some(folder) if arguments.no_view => generate(folder).map(drop),
        folder => show(folder.as_deref(), &arguments.viewer),
    }
}

pub(super) fn show(folder: Option<&Path>, viewer: &ViewerArguments) -> Result<()> {
    let (recipe, temporary) = (viewer.recipe()?, temporary_folder()?);
    let store = generate(folder.unwrap_or(temporary.path()))?;
    viewer.serve(&store, &store, recipe)
}

/// Writes the knee set and its store into `folder`, unless an earlier demo has, and returns the store.
fn generate(folder: &Path) -> Result<PathBuf> {
    let (source, store) = (folder.join("knee"), folder.join("knee.zarr"));
    if store.exists() {
        report::say(&format!("Using {}, which is there already.", store.display()));
        return open::source(&store, None).map(|_| store);
    }
    if source.exists() && !patchlens_demo::is_generated(&source) {
        return Err(Usage(format!(
            "{}: something else is there, and is never replaced; choose another folder",
            source.display()
        ))
        .into());
    }
    let bar = report::progress("generating", patchlens_demo::KNEE_SAMPLES as u64, "{pos}/{len} samples");
    patchlens_demo::knees(&source, || bar.inc(1))
        .with_context(|| format!("{}: cannot write the demo", source.display()))?;
    drop(bar);
    let Opened::Files(files) = open::source(&source, None)? else { unreachable!("the demo is HDF5 files") };
    let survey = super::pack::survey(&files, &Vec::from_iter(0..files.sample_count()))?;
    super::pack::write(&files, &survey, &Options { output: store.clone(), codec: None, overwrite: false })?;
    report::say(&format!("Generated {} and packed it as {}.", source.display(), store.display()));
    Ok(store)
}
