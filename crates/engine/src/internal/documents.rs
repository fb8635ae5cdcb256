//! Finds the layout or the recipe that a user names, which is a built-in one or a TOML file.

use std::io::Read;
use std::path::Path;

use patchlens_dataset::document::{Document, unknown};
use patchlens_dataset::store::format::TREE;
use patchlens_dataset::{Error as DatasetError, Layout};
use patchlens_recipe::Recipe;

use crate::{Error, Result};

/// The built-in layout of this name, or else the one in this file.
pub fn layout_named(name: &str) -> Result<Layout> {
    if let Some(layout) = Layout::built_in(name) {
        return Ok(layout);
    }
    if name.eq_ignore_ascii_case(TREE) {
        return Err(Error::request("a tree has no samples, so it is only for `pack` and `info`"));
    }
    let mut built_in_names = Layout::built_in_names();
    built_in_names.push(TREE);
    let document = read_unless_misspelt("layout", name, &built_in_names)?;
    Ok(Layout::parse(document).map_err(DatasetError::from)?)
}

/// The text of the built-in recipe of this name, or else of this file.
pub fn recipe_named(name: &str) -> Result<Document> {
    match Recipe::built_in(name) {
        Some(document) => Ok(document),
        None => read_unless_misspelt("recipe", name, &Recipe::built_in_names()),
    }
}

/// Reads the file `name`. If there is none, and the name has no dot or slash, it is reported as a misspelt built-in
/// name instead.
fn read_unless_misspelt(noun: &str, name: &str, built_in_names: &[&str]) -> Result<Document> {
    if !Path::new(name).exists() && !name.contains(['.', '/', '\\']) {
        return Err(Error::request(unknown(noun, name, built_in_names)));
    }
    read_document(noun, name)
}

/// Reads a TOML file. `noun` is what a message calls it: "layout" or "recipe".
pub fn read_document(noun: &str, path: &str) -> Result<Document> {
    let bytes = read_at_most(path.as_ref(), Document::READ_BYTES)
        .map_err(|cause| Error::other(format!("{path}: cannot read the {noun}: {cause}")))?;
    Document::from_bytes(path, &bytes).map_err(|mistake| Error::other(mistake.located_message()))
}

/// Reads the start of a file. The file may be a pipe, which has no size to ask for.
pub(super) fn read_at_most(path: &Path, limit_bytes: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limit_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}
