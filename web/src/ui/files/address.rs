//! How the Files tab writes a node's address for people to read.

/// The parts of an address that only say how its file is entered. An empty part comes from the `//` that enters one.
const HIDDEN_PARTS: [&str; 4] = ["", "zarr.json", ".zgroup", ".zarray"];

/// An address as a plain path: `scan.h5//images/raw` becomes `scan.h5/images/raw`.
pub(super) fn display_path(address: &str) -> String {
    let parts: Vec<&str> = address.split('/').filter(|part| !HIDDEN_PARTS.contains(part)).collect();
    parts.join("/")
}
