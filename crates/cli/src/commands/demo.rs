//! `patchlens demo`, which generates a small dataset of each kind, packs them, and views the first.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use patchlens_dataset::{Dataset, LayoutChoice};
use patchlens_demo::{DEMOS, Demo};
use patchlens_engine::Error;
use patchlens_engine::internal::{Hdf5Backend, Location, Opened, temporary_folder};
use patchlens_pack::samples::SamplesPlan;
use patchlens_pack::{Options, Output};

use super::view::{InitialView, ViewerArguments};
use crate::progress;
use crate::report::{self, printing_waits, quoted};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Where to keep the files and their stores [default: a temporary folder]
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
        Some(folder) if arguments.no_view => generate(folder, &DEMOS),
        folder => generate_and_view(folder.as_deref(), &DEMOS, &arguments.viewer),
    }
}

/// Generates the demos in `folder`, or else in a temporary one, and serves the first until the process is told to stop.
pub(super) fn generate_and_view(folder: Option<&Path>, demos: &[Demo], viewer: &ViewerArguments) -> Result<()> {
    let recipe = viewer.read_recipe()?;
    let temporary = temporary_folder()?;
    let folder = folder.unwrap_or(temporary.path());
    generate(folder, demos)?;
    let location = Location::open_live(&store_path(folder, &demos[0]), &[], printing_waits())?;
    viewer.serve(InitialView { location, globs: Vec::new(), layout: None, recipe, query: String::new() })
}

/// Writes each demo's files and its store into `folder`, unless an earlier run has, and says how to use them.
fn generate(folder: &Path, demos: &[Demo]) -> Result<()> {
    let missing = Vec::from_iter(demos.iter().filter(|demo| !store_path(folder, demo).exists()));
    for demo in &missing {
        require_replaceable(&folder.join(demo.name))?;
    }

    let bar = progress::bar("generating", missing.len() as u64, "{pos}/{len} datasets");
    for demo in missing {
        let source = folder.join(demo.name);
        demo.write(&source).map_err(|cause| anyhow!("{}: cannot write the demo: {cause}", source.display()))?;
        bar.inc(1);
        if has_samples(demo) {
            pack(&source, store_path(folder, demo))?;
        }
    }
    drop(bar);

    // Open the store only to validate it. It may have existed before, and be damaged or not a store at all.
    open(&store_path(folder, &demos[0]), Hdf5Backend::InPlace)?;
    print_commands(folder, demos);
    Ok(())
}

/// The demo of training runs has no samples, and so neither a recipe nor a store.
fn has_samples(demo: &Demo) -> bool {
    !demo.recipe.is_empty()
}

fn store_path(folder: &Path, demo: &Demo) -> PathBuf {
    folder.join(format!("{}.zarr", demo.name))
}

/// Only the files of an earlier demo may be written over.
fn require_replaceable(source: &Path) -> Result<()> {
    if source.exists() && !Demo::is_demo_folder(source) {
        let refusal = "something else is there, and is never replaced; choose another folder";
        return Err(Error::request(format!("{}: {refusal}", source.display())).into());
    }
    Ok(())
}

fn open(path: &Path, backend: Hdf5Backend) -> Result<Opened> {
    Ok(Location::open(path, &[], printing_waits())?.open_dataset(LayoutChoice::Own, backend)?)
}

fn pack(source: &Path, store: PathBuf) -> Result<()> {
    let opened = open(source, Hdf5Backend::Library)?;
    let output = Output::open(source, Options { output: store, ..Options::default() })?;
    let all_samples = Vec::from_iter(0..opened.sample_count());
    SamplesPlan::new(&output, &opened, &all_samples, &())?.run(&())?;
    Ok(())
}

fn print_commands(folder: &Path, demos: &[Demo]) {
    report::say(format_args!("{} holds these, each as files and as a store to view or run:", folder.display()));
    for demo in demos {
        let command = if has_samples(demo) {
            // A demo's recipe is a name, followed by its settings.
            format!("patchlens run {} --recipe {}", quoted(&store_path(folder, demo)), demo.recipe.join(" --set "))
        } else {
            format!("patchlens runs {}", quoted(&folder.join(demo.name)))
        };
        report::say(format_args!("  {:<34}{command}", demo.description));
    }
}
