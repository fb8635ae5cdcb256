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

/// What was wrong with each archive that was packed only in part. The store must have a record.
pub(super) fn damaged_archives(store: &dyn Source) -> Result<Vec<String>> {
    let damaged = |cause| Error::Store { location: store.name(), cause: format!("its {KEY} is damaged: {cause}") };
    let metadata: Value = serde_json::from_slice(&store.open(KEY)?.read_all()?).map_err(damaged)?;
    let skipped =
        Option::<Vec<Skipped>>::deserialize(&metadata["attributes"]["patchlens"]["skipped"]).map_err(damaged)?;
    let archives = skipped.into_iter().flatten().filter(|skipped| Archives::is_archive(&skipped.path));
    Ok(archives.map(|Skipped { path, reason }| format!("{path}: {reason}")).collect())
}
