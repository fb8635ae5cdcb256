//! What the server of `patchlens view` tells the page, in `api/session.json`.
//!
//! Beside that file are `data/`, which has the source's files and lists its folders, `keys.json`, and under `tar/` the
//! index of each tar file. For local files, `version` is a number that changes when any of them does. The names of the
//! fields here are the JSON's keys.
//!
//! All of this is also under `api/loads/ID/`, for an id that the page makes up. There a local file that has changed since
//! that id first saw it is refused.

use serde::{Deserialize, Serialize};

/// The source that is being viewed, and the options that came with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// What the page calls the dataset.
    pub name: String,
    /// What a command would call the dataset.
    pub source: String,
    /// Whether the source is one file, and not a folder.
    pub is_file: bool,
    /// The layout that was given. Without one, the source's own is used, or the built-in that fits.
    pub layout: Option<TomlFile>,
    /// The recipe that was given. Without one, a built-in recipe that suits the data is used.
    pub recipe: Option<TomlFile>,
    /// Whether the recipe is a file that the page can save to. A `GET` of `api/recipe` returns its text. A `PUT` of a
    /// JSON array of the old text and the new text replaces it.
    pub can_save: bool,
    /// Why that file cannot be read now. The recipe's text is then the one from when the server started.
    #[serde(default)]
    pub recipe_error: Option<String>,
    /// The globs of `--files`.
    pub files: Vec<String>,
    /// Whether some of the dataset's files were left out on purpose.
    pub is_partial: bool,
    /// Whether `data/KEY?ranges=0-8,90-99` is quick. It returns the ranges' bytes concatenated. The end of each range
    /// is exclusive.
    pub joins_ranges: bool,
}

/// A layout or a recipe, with the name that messages call it by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TomlFile {
    pub name: String,
    pub text: String,
}
