//! `patchlens info`, which describes a source as `pack` would take it: as samples, or as a tree of arrays.

mod samples;
mod tree;

use anyhow::Result;
use indicatif::DecimalBytes;
use patchlens_dataset::store;
use patchlens_engine::internal::{Hdf5Backend, Hdf5Tree, Location, Packable};
use patchlens_pack::tree::TreeSummary;

use super::source::SourceArguments;
use crate::progress::StageBars;
use crate::report::{self, printing_waits};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: SourceArguments,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// How the description is printed.
#[derive(Clone, Copy)]
enum Format {
    Text,
    Json,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let request = arguments.source.request();
    let format = if arguments.json { Format::Json } else { Format::Text };
    let location = request.open_location(printing_waits())?;

    let summary = if store::is_tree(&*location.source)? {
        summarise_packed_tree(&location)?
    } else {
        match report::printing_notes(|notes| Packable::open(&location, &request, None, notes))? {
            Packable::Samples(opened) => {
                let select =
                    |notes: &mut _| request.join_and_select(*opened, Hdf5Backend::Library, &printing_waits(), notes);
                return samples::describe(&location, &report::printing_notes(select)?, format);
            }
            Packable::Tree => summarise_hdf5_files(&location)?,
            Packable::Neither(misfit) => {
                report::note(format_args!("listing its arrays, as no layout of samples fits ({})", misfit.message()));
                tree::list_arrays(&location)?
            }
        }
    };
    request.refuse_for_tree()?;
    Ok(tree::describe(&location, &summary, format)?)
}

fn summarise_packed_tree(location: &Location) -> Result<TreeSummary> {
    if location.is_remote {
        return tree::list_arrays(location);
    }
    Ok(TreeSummary::of_store(&location.path)?.unwrap_or_default())
}

fn summarise_hdf5_files(location: &Location) -> Result<TreeSummary> {
    if location.is_remote {
        return tree::list_arrays(location);
    }
    let bars = StageBars::default();
    Ok(TreeSummary::of_source(&Hdf5Tree::open(location, &bars)?.source, &bars))
}

/// The `kind` in the JSON. Only a store has a stored size.
fn source_kind(stored_bytes: Option<u64>) -> &'static str {
    if stored_bytes.is_some() { "store" } else { "files" }
}

fn stored_size_text(stored_bytes: Option<u64>) -> String {
    match stored_bytes {
        Some(size_bytes) => format!("{} in the store", DecimalBytes(size_bytes)),
        None => "not packed".into(),
    }
}
