//! The root of a store, which says whether it is whole and of what version.

use patchlens_formats::zarr::checksum;
use patchlens_formats::{Error as FormatError, Source};
use serde::Serialize;
use serde_json::Value;

use super::format::{FORMAT_VERSION, TREE};
use crate::{Error, Result};

/// A description of a store, with its own checksum.
pub fn sealed(description: &impl Serialize) -> Value {
    let mut description = serde_json::json!(description);
    description["checksum"] = checksum(description.to_string().as_bytes()).into();
    description
}

/// The root's `patchlens` attribute, once it has been checked. `None` if the source is no store.
pub fn description(source: &dyn Source) -> Result<Option<Value>> {
    let bytes = match source.open("zarr.json").and_then(|blob| blob.read_all()) {
        Err(FormatError::Missing { .. }) => return Ok(None),
        bytes => bytes?,
    };
    let error = |cause: String| Err(Error::Store { place: source.name(), cause });
    let mut metadata: Value = match serde_json::from_slice(&bytes) {
        Ok(metadata) => metadata,
        // Other tools write a bare NaN, and some web servers answer every path with a page.
        Err(_)
            if !String::from_utf8_lossy(&bytes).contains("patchlens\":") && bytes.trim_ascii_end().ends_with(b"}")
                || bytes.trim_ascii_start().starts_with(b"<") =>
        {
            return Ok(None);
        }
        Err(cause) => return error(format!("its zarr.json is damaged: {cause}")),
    };
    if metadata["node_type"] == "unfinished" {
        return Err(Error::Unfinished(source.name()));
    }
    let Some(Value::Object(mut description)) = metadata.pointer_mut("/attributes/patchlens").map(Value::take) else {
        return Ok(None);
    };
    let (stated, description) = (description.shift_remove("checksum"), Value::from(description));
    if let Some(version) = description["format_version"].as_u64().filter(|&version| version > FORMAT_VERSION) {
        return error(format!(
            "the store has format version {version}, and this patchlens reads up to {FORMAT_VERSION}; upgrade patchlens"
        ));
    }
    let is_group = metadata["zarr_format"] == 3 && metadata["node_type"] == "group";
    if !(is_group
        && stated.is_some_and(|stated| stated.is_null() || stated == checksum(description.to_string().as_bytes())))
    {
        return error(
            "its zarr.json fails its checksum; restore it, or set `checksum` to null if you edited it".into(),
        );
    }
    Ok(Some(description))
}

pub(super) fn describes_tree(description: &Value) -> bool {
    description["layout"]["name"] == TREE && description.get(TREE).is_some()
}

/// Whether the source is a store that mirrors HDF5 files.
pub fn is_tree(source: &dyn Source) -> Result<bool> {
    Ok(description(source)?.is_some_and(|description| describes_tree(&description)))
}
