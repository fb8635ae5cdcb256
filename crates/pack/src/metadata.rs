//! Writing the `zarr.json` that describes each group and array of a store.

use std::path::Path;

use serde_json::{Value, json};

use crate::disk;
use crate::error::{Error, Result};

/// The metadata of a group with these attributes.
pub(crate) fn group_metadata(attributes: Value) -> Value {
    json!({"zarr_format": 3, "node_type": "group", "attributes": attributes})
}

/// The metadata of a group that has no attributes, and only holds other nodes.
pub(crate) fn plain_group_metadata() -> Value {
    group_metadata(json!({}))
}

/// Makes a node's folder and its `zarr.json`, and returns that file's checksum.
pub(crate) fn write_metadata(folder: &Path, metadata: &Value) -> Result<u32> {
    let path = folder.join("zarr.json");
    let text = metadata.to_string();
    disk::create_folder(folder)?;
    std::fs::write(&path, &text).map_err(Error::writing(&path))?;
    Ok(patchlens_formats::zarr::checksum(text.as_bytes()))
}
