//! Reads from a store's record of what its source had besides, which `docs/format.md` specifies.

use patchlens_formats::{Archives, Source};
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Result};

const KEY: &str = "left_out/zarr.json";

/// A sample or an archive that `pack` could not read.
#[derive(Deserialize)]
struct Skipped {
    path: String,
    reason: String,
}

fn damaged(store: &dyn Source, cause: serde_json::Error) -> Error {
    Error::Store { location: store.name(), cause: format!("its {KEY} is damaged: {cause}") }
}

/// The record of a store that has one.
pub(super) fn read_record(store: &dyn Source) -> Result<Value> {
    let json = store.open(KEY)?.read_all()?;
    let metadata: Value = serde_json::from_slice(&json).map_err(|cause| damaged(store, cause))?;
    Ok(metadata["attributes"]["patchlens"].clone())
}

/// What was wrong with each archive that was packed only in part. The store must have a record.
pub(super) fn damaged_archives(store: &dyn Source) -> Result<Vec<String>> {
    let record = read_record(store)?;
    let skipped = Option::<Vec<Skipped>>::deserialize(&record["skipped"]).map_err(|cause| damaged(store, cause))?;
    let archives = skipped.into_iter().flatten().filter(|skipped| Archives::is_archive(&skipped.path));
    Ok(archives.map(|Skipped { path, reason }| format!("{path}: {reason}")).collect())
}
