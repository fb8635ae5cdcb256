//! Opening the files of `tests/fixtures` from the disk, for the native tests.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use patchlens_dataset::store::Store;
use patchlens_dataset::{Files, LayoutChoice};
use patchlens_formats::Folder;
use patchlens_formats::hdf5::Backend;

/// The path of a fixture. Each package that includes this file lies two folders below the repository's root.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(name)
}

pub fn folder_at(path: &Path) -> Arc<Folder> {
    Arc::new(Folder::open(path).unwrap())
}

pub fn store_at(path: &Path) -> Store {
    Store::open(folder_at(path)).unwrap().unwrap()
}

pub fn files_at(path: &Path, backend: Backend) -> Files {
    Files::open(folder_at(path), LayoutChoice::Own, backend).unwrap()
}
