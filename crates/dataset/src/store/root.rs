//! The `zarr.json` at the root of a store, which says whether the store is finished and what version it has.
//!
//! Its `patchlens` attribute is the store's *description*. That is a [`Root`](super::format::Root) in a store of
//! samples, and has another shape in a store that mirrors HDF5 files, so this module leaves it as JSON.

use patchlens_formats::zarr::checksum;
use patchlens_formats::{Error as FormatError, Source};
use serde::Serialize;
use serde_json::Value;

use super::format::{FORMAT_VERSION, TREE};
use crate::{Error, Result};

/// A description as it is written into a store: as JSON, with its own checksum added.
pub fn with_checksum(description: &impl Serialize) -> Value {
    let mut description = serde_json::json!(description);
    description["checksum"] = checksum_of(&description).into();
    description
}

fn checksum_of(description: &Value) -> u32 {
    checksum(description.to_string().as_bytes())
}

/// Reads a store's description, and checks its version and its checksum. `None` if the source is no store.
pub fn read_description(source: &dyn Source) -> Result<Option<Value>> {
    let Some(mut metadata) = read_root_metadata(source)? else { return Ok(None) };
    if metadata["node_type"] == "unfinished" {
        return Err(Error::Unfinished(source.name()));
    }
    let Some(Value::Object(mut members)) = metadata.pointer_mut("/attributes/patchlens").map(Value::take) else {
        return Ok(None);
    };
    let stated_checksum = members.shift_remove("checksum");
    let description = Value::from(members);

    if let Some(version) = description["format_version"].as_u64()
        && version > FORMAT_VERSION
    {
        let cause = format!(
            "the store has format version {version}, and this patchlens reads up to {FORMAT_VERSION}; upgrade patchlens"
        );
        return Err(Error::Store { location: source.name(), cause });
    }
    let is_group = metadata["zarr_format"] == 3 && metadata["node_type"] == "group";
    // A null checksum is accepted, so that a user can edit the description by hand.
    let passes_checksum = stated_checksum.is_some_and(|stated| stated.is_null() || stated == checksum_of(&description));
    if !is_group || !passes_checksum {
        let cause = "its zarr.json fails its checksum; restore it, or set `checksum` to null if you edited it".into();
        return Err(Error::Store { location: source.name(), cause });
    }
    Ok(Some(description))
}

/// The source's `zarr.json`. `None` if there is none, or if it does not parse and is plainly not a store's.
fn read_root_metadata(source: &dyn Source) -> Result<Option<Value>> {
    let bytes = match source.open("zarr.json").and_then(|blob| blob.read_all()) {
        Ok(bytes) => bytes,
        Err(FormatError::Missing { .. }) => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    match serde_json::from_slice(&bytes) {
        Ok(metadata) => Ok(Some(metadata)),
        Err(_) if is_from_another_tool(&bytes) || is_web_page(&bytes) => Ok(None),
        Err(cause) => {
            Err(Error::Store { location: source.name(), cause: format!("its zarr.json is damaged: {cause}") })
        }
    }
}

/// Whether text that is invalid JSON looks like another tool's Zarr metadata, which may have an unquoted NaN. Such a
/// file is not truncated, and has no `patchlens` attribute.
fn is_from_another_tool(bytes: &[u8]) -> bool {
    !String::from_utf8_lossy(bytes).contains("patchlens\":") && bytes.trim_ascii_end().ends_with(b"}")
}

/// Some web servers answer every path with a page.
fn is_web_page(bytes: &[u8]) -> bool {
    bytes.trim_ascii_start().starts_with(b"<")
}

pub(super) fn describes_tree(description: &Value) -> bool {
    description["layout"]["name"] == TREE && description.get(TREE).is_some()
}

/// Whether the source is a store that mirrors HDF5 files, and has no samples.
pub fn is_tree(source: &dyn Source) -> Result<bool> {
    Ok(read_description(source)?.is_some_and(|description| describes_tree(&description)))
}
