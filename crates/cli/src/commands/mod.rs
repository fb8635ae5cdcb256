//! One module for each command.

pub(crate) mod demo;
pub(crate) mod info;
pub(crate) mod init;
pub(crate) mod pack;
pub(crate) mod run;
pub(crate) mod view;

use std::path::PathBuf;

use anyhow::{Context, Result};
use patchlens_dataset::{Condition, IdList, LayoutChoice};

use crate::open::{self, Hdf5, Opened};
use crate::report;

/// The arguments that say which dataset to read.
#[derive(clap::Args)]
pub(crate) struct SourceArguments {
    /// A store, a folder of files, an archive or one file
    source: PathBuf,
    /// A built-in layout or a TOML file [default: SOURCE/dataset.toml, or the built-in that fits]
    #[arg(long, value_name = "L")]
    layout: Option<String>,
    /// Keep only the samples whose column K is V; also K!=V, K<V, K>V and lists such as K=a,b
    #[arg(long = "where", value_name = "K=V")]
    conditions: Vec<Condition>,
    /// Keep only the samples that this file lists, an id on each line
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// Leave out the samples that this file lists
    #[arg(long, value_name = "FILE")]
    exclude: Vec<PathBuf>,
}

impl SourceArguments {
    /// The dataset, and the samples that were asked for.
    fn open(&self, hdf5: Hdf5) -> Result<(Opened, Vec<usize>)> {
        let opened =
            open::source(&self.source, self.layout.as_deref().map_or(Ok(LayoutChoice::Own), open::layout)?, hdf5)?;
        let mut samples = patchlens_dataset::select(opened.dataset(), &self.conditions)?;
        for (path, excludes) in
            self.ids.iter().map(|path| (path, false)).chain(self.exclude.iter().map(|path| (path, true)))
        {
            let bytes =
                std::fs::read(path).with_context(|| format!("{}: cannot read the list of ids", path.display()))?;
            let list = IdList::new(&path.display().to_string(), &bytes)?;
            report::notes(list.apply(opened.dataset(), &mut samples, excludes)?.as_slice());
        }
        Ok((opened, samples))
    }
}
