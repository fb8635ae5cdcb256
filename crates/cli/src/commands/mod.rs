//! One module for each command.

pub(crate) mod demo;
pub(crate) mod info;
pub(crate) mod pack;
pub(crate) mod run;
pub(crate) mod view;

use std::path::PathBuf;

use patchlens_dataset::Condition;

/// The arguments that say which dataset to read.
#[derive(clap::Args)]
pub(crate) struct SourceArguments {
    /// A store, a folder of files, or one file
    source: PathBuf,
    /// A built-in layout or a TOML file [default: SOURCE/dataset.toml, or the first built-in that fits]
    #[arg(long, value_name = "L")]
    layout: Option<String>,
    /// Keep only the samples whose column K is V; also K!=V, K<V, K>V and lists such as K=a,b
    #[arg(long = "where", value_name = "K=V")]
    conditions: Vec<Condition>,
}

impl SourceArguments {
    /// The dataset, and the samples that were asked for.
    fn open(&self) -> anyhow::Result<(crate::open::Opened, Vec<usize>)> {
        let opened = crate::open::source(&self.source, self.layout.as_deref())?;
        let samples = patchlens_dataset::select(opened.dataset(), &self.conditions)?;
        Ok((opened, samples))
    }
}
