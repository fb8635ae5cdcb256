//! HDF5's names as Zarr's. A name is changed only if it must be, and then it starts with an escaped byte.

use std::fmt::Write;

/// File systems take 255 bytes.
const MAX_BYTES: usize = 255;

/// The attribute that says what Zarr's own metadata cannot.
pub(crate) const NOTES: &str = "patchlens";

fn escaped_unless(bytes: &[u8], is_allowed: impl Fn(&str) -> bool) -> String {
    let looks_escaped = matches!(bytes, [b'%', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit());
    if let Some(name) = str::from_utf8(bytes).ok().filter(|name| !looks_escaped && is_allowed(name)) {
        return name.into();
    }
    bytes.iter().enumerate().fold(String::new(), |mut name, (place, &byte)| {
        match place > 0 && (byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            true => name.push(byte.into()),
            false => write!(name, "%{byte:02X}").expect("a string takes any text"),
        }
        name
    })
}

/// For an attribute, or a member of a JSON object.
pub(crate) fn key(bytes: &[u8]) -> String {
    escaped_unless(bytes, |name| name != NOTES)
}

/// For a group or an array. If that is too long for a folder, it is shortened, and the whole one follows.
pub(crate) fn node(bytes: &[u8]) -> (String, Option<String>) {
    let name = escaped_unless(bytes, |name| {
        let is_metadata = ["zarr.json", ".zarray", ".zattrs", ".zgroup", ".zmetadata"]
            .iter()
            .any(|taken| taken.eq_ignore_ascii_case(name));
        !(is_metadata
            || name.starts_with("__")
            || name.bytes().all(|byte| byte == b'.')
            || name.contains(['/', '\\'])
            || name.contains(char::is_control))
    });
    if name.len() <= MAX_BYTES {
        return (name, None);
    }
    let start = &name[..name.floor_char_boundary(100)];
    (format!("{start}~{:016x}", xxhash_rust::xxh3::xxh3_64(bytes)), Some(name))
}

/// Either may be empty.
pub(crate) fn joined(group: &str, within: &str) -> String {
    if group.is_empty() || within.is_empty() { format!("{group}{within}") } else { format!("{group}/{within}") }
}
