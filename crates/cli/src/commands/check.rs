//! `patchlens check`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::DecimalBytes;
use patchlens_dataset::store::is_tree;
use patchlens_pack::check::{Against, check};

use crate::place::{self, Place};
use crate::progress::Stages;
use crate::report;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What `patchlens pack` wrote
    store: PathBuf,
    /// Also compare every value with the source's; it may be only a part of what was packed
    #[arg(long, value_name = "SOURCE")]
    against: Option<PathBuf>,
    /// Of the source's files with its extension, use only those that this matches
    #[arg(long, value_name = "GLOB", requires = "against")]
    files: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(Arguments { store, against, files, json }: Arguments) -> Result<()> {
    place::require_finished(&store)?;
    let against = against.map(|source| Place::open(&source, &files)).transpose()?;
    let original = match &against {
        Some(source) if is_tree(&*Place::open(&store, &[])?.source)? => Some(Against::Tree(source.tree()?)),
        source => source.as_ref().map(|source| Against::Samples(source.source.clone())),
    };
    let found = check(&store, original.as_ref(), &Stages::default())?;
    let (name, mut out) = (store.display(), std::io::stdout());
    if json {
        writeln!(out, "{:#}", serde_json::json!(found))?;
    } else {
        report::notes(&found.notes);
        report::losses("not in the store", &found.skipped);
        found.problems.iter().try_for_each(|problem| writeln!(out, "{}", problem.replace(char::is_control, "?")))?;
    }
    anyhow::ensure!(found.problems.is_empty(), "{name}: {}", report::counted(found.problems.len() as u64, "problem"));
    if !json {
        let [chunks, shards] =
            [(found.chunks, "chunk"), (found.shards, "shard")].map(|(count, noun)| report::counted(count, noun));
        writeln!(
            out,
            "{name} is whole: {chunks} in {shards} ({}) match their checksums.",
            DecimalBytes(found.stored_bytes)
        )?;
        if let Some(source) = against {
            let compared = report::counted(found.compared, if found.is_tree { "file" } else { "sample" });
            writeln!(
                out,
                "Every value that it holds of {compared} ({}) equals that in {}.",
                DecimalBytes(found.compared_bytes),
                source.path.display()
            )?;
        }
    }
    Ok(())
}
