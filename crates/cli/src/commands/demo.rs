//! `patchlens demo`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use patchlens_dataset::{Dataset, LayoutChoice};
use patchlens_demo::{DEMOS, Demo};
use patchlens_pack::samples::Plan;
use patchlens_pack::{Options, Output};

use super::view::ViewerArguments;
use crate::open::{self, Hdf5, Opened};
use crate::place::{Place, temporary_folder};
use crate::report::{self, Usage};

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
        Some(folder) if arguments.no_view => generate(folder, &DEMOS).map(drop),
        folder => show(folder.as_deref(), &DEMOS, &arguments.viewer),
    }
}

pub(super) fn show(folder: Option<&Path>, demos: &[Demo], viewer: &ViewerArguments) -> Result<()> {
    let (recipe, temporary) = (viewer.recipe()?, temporary_folder()?);
    let store = generate(folder.unwrap_or(temporary.path()), demos)?;
    viewer.serve(&Place::open(&store, &[])?, None, recipe, "", &[])
}

/// Writes each set and its store into `folder`, unless an earlier demo has, and returns the first store.
fn generate(folder: &Path, demos: &[Demo]) -> Result<PathBuf> {
    let store = |demo: &Demo| folder.join(format!("{}.zarr", demo.name));
    let missing: Vec<&Demo> = demos.iter().filter(|demo| !store(demo).exists()).collect();
    if let Some(taken) =
        missing.iter().map(|demo| folder.join(demo.name)).find(|source| source.exists() && !Demo::is_in(source))
    {
        return Err(Usage(format!(
            "{}: something else is there, and is never replaced; choose another folder",
            taken.display()
        ))
        .into());
    }
    let bar = crate::progress::bar("generating", missing.len() as u64, "{pos}/{len} datasets");
    for demo in missing {
        let source = folder.join(demo.name);
        demo.write(&source).map_err(|cause| anyhow!("{}: cannot write the demo: {cause}", source.display()))?;
        bar.inc(1);
        if demo.recipe.is_empty() {
            continue;
        }
        let Opened::Files(files) = open::source(&Place::open(&source, &[])?, LayoutChoice::Own, Hdf5::Library)? else {
            unreachable!("a demo is files")
        };
        let output = Output::open(&source, Options { output: store(demo), ..Options::default() })?;
        Plan::new(&output, &files, &Vec::from_iter(0..files.sample_count()), &())?.run(&())?;
    }
    drop(bar);
    open::source(&Place::open(&store(&demos[0]), &[])?, LayoutChoice::Own, Hdf5::InPlace)?;
    report::say(&format!("{} holds these, each as files and as a store to view or run:", folder.display()));
    for demo in demos {
        if demo.recipe.is_empty() {
            report::say(&format!("  {:<34}patchlens runs {}", demo.about, report::quoted(&folder.join(demo.name))));
            continue;
        }
        report::say(&format!(
            "  {:<34}patchlens run {} --recipe {}",
            demo.about,
            report::quoted(&store(demo)),
            demo.recipe.join(" --set ")
        ));
    }
    Ok(store(&demos[0]))
}
