//! What a store records about the program and the files that it came from.

/// The program that wrote the store, and its version.
pub(crate) const GENERATOR: &str = concat!("patchlens ", env!("CARGO_PKG_VERSION"));

/// The last part of `path`. Stores are passed around, and should not reveal where someone keeps their files.
pub(crate) fn base_name(path: &str) -> String {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    absolute.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
