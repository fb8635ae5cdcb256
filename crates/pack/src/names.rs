//! Turns HDF5's names, which may be any bytes, into names that Zarr, JSON and file systems allow.
//!
//! A name is changed only if it must be. It then starts with an escaped byte such as `%2F`, so that a reader can tell
//! that it is escaped.

use std::fmt::Write;

/// File systems take names of up to this many bytes.
const MAX_NAME_BYTES: usize = 255;

/// A name that is too long is cut to this many bytes, and a hash is appended.
const SHORTENED_NAME_BYTES: usize = 100;

/// The names of the metadata files of Zarr's versions, which no group or array may have.
const METADATA_FILES: [&str; 5] = ["zarr.json", ".zarray", ".zattrs", ".zgroup", ".zmetadata"];

/// The attribute in which a tree's node says what Zarr's own metadata cannot.
pub(crate) const NOTES_ATTRIBUTE: &str = "patchlens";

/// The name of a group or an array in the store.
pub(crate) struct NodeName {
    /// The name of the node's folder.
    pub(crate) folder: String,
    /// The whole name, if the folder's had to be shortened.
    pub(crate) unshortened: Option<String>,
}

/// The name for an attribute, or for a member of a JSON object.
pub(crate) fn json_key(bytes: &[u8]) -> String {
    escape_unless(bytes, |name| name != NOTES_ATTRIBUTE)
}

/// The name for a group or an array.
pub(crate) fn node_name(bytes: &[u8]) -> NodeName {
    let name = escape_unless(bytes, is_allowed_for_node);
    if name.len() <= MAX_NAME_BYTES {
        return NodeName { folder: name, unshortened: None };
    }
    let start = &name[..name.floor_char_boundary(SHORTENED_NAME_BYTES)];
    let folder = format!("{start}~{:016x}", xxhash_rust::xxh3::xxh3_64(bytes));
    NodeName { folder, unshortened: Some(name) }
}

/// Joins two paths within a store, either of which may be empty.
pub(crate) fn join(group: &str, within: &str) -> String {
    if group.is_empty() || within.is_empty() { format!("{group}{within}") } else { format!("{group}/{within}") }
}

/// The paths of the groups above a node, from the outermost and without the root: `a` and `a/b` for `a/b/c`.
pub(crate) fn parent_groups(path: &str) -> impl Iterator<Item = String> {
    path.match_indices('/').map(|(end, _)| path[..end].to_owned())
}

fn is_allowed_for_node(name: &str) -> bool {
    let is_forbidden = METADATA_FILES.iter().any(|file| file.eq_ignore_ascii_case(name))
        || name.starts_with("__")
        || name.bytes().all(|byte| byte == b'.')
        || name.contains(['/', '\\'])
        || name.contains(char::is_control);
    !is_forbidden
}

/// Percent-escapes a name, unless it is UTF-8, is allowed, and cannot be mistaken for an escaped name.
fn escape_unless(bytes: &[u8], is_allowed: impl Fn(&str) -> bool) -> String {
    let looks_escaped = matches!(bytes, [b'%', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit());
    if let Ok(name) = str::from_utf8(bytes)
        && !looks_escaped
        && is_allowed(name)
    {
        return name.into();
    }
    let mut escaped = String::new();
    for (position, &byte) in bytes.iter().enumerate() {
        let is_safe = byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if position > 0 && is_safe {
            escaped.push(byte.into());
        } else {
            write!(escaped, "%{byte:02X}").expect("a string takes any text");
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_escaped_only_if_it_must_be() {
        assert_eq!(node_name("knie ä".as_bytes()).folder, "knie ä");
        assert_eq!(node_name(b"zarr.json").folder, "%7Aarr.json");
        assert_eq!(node_name(b"%7Aarr.json").folder, "%257Aarr.json");
        assert_eq!(json_key(b"patchlens"), "%70atchlens");
    }
}
