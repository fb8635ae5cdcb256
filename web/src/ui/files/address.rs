//! How the Files tab displays a node's address, which is its path within the source. In an address, `//` separates a
//! file from a path inside that file.

/// The path components that are left out for display. Splitting at `//` produces the empty one, and the others are the
/// metadata files by which a Zarr folder is addressed.
const HIDDEN_PARTS: [&str; 4] = ["", "zarr.json", ".zgroup", ".zarray"];

/// An address as a plain path: `scan.h5//images/raw` becomes `scan.h5/images/raw`.
pub(super) fn display_path(address: &str) -> String {
    let parts: Vec<&str> = address.split('/').filter(|part| !HIDDEN_PARTS.contains(part)).collect();
    parts.join("/")
}
