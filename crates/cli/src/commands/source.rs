//! The flags that `pack`, `run`, `info` and `check` share, which say what dataset to read.

use std::path::PathBuf;

use patchlens_dataset::Condition;
use patchlens_engine::internal::{Ids, Selection, SourceRequest};

/// The arguments that say which dataset to read.
#[derive(clap::Args)]
pub(super) struct SourceArguments {
    /// A store, a folder, an archive or one file: a path, an HTTP URL or hf://datasets/OWNER/NAME
    source: PathBuf,
    /// Of the files with its extension, use only those that this matches, such as 'data/00?.tar'
    #[arg(long, value_name = "GLOB")]
    files: Vec<String>,
    /// A built-in layout, a TOML file, or `tree` to mirror HDF5 files [default: SOURCE/dataset.toml, or the built-in that fits]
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
    pub(super) fn request(&self) -> SourceRequest {
        SourceRequest {
            location: self.source.clone(),
            files: self.files.clone(),
            layout: self.layout.clone(),
            selection: Selection {
                conditions: self.conditions.clone(),
                ids: self.ids.clone().map(Ids::File),
                exclude: self.exclude.iter().cloned().map(Ids::File).collect(),
            },
        }
    }
}
