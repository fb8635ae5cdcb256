//! What a server tells the page, in `api/session.json`. Beside that are `data/`, which has the source's files and lists
//! its folders, `keys.json`, and under `tar/` the index of each tar file.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// What to call the dataset.
    pub name: String,
    /// What a command would call it.
    pub source: String,
    pub is_file: bool,
    /// Without one, it is the source's own or the built-in that fits.
    pub layout: Option<Toml>,
    /// Without one, it is the layout's, or else `volume-patches` fitted to the data.
    pub recipe: Option<Toml>,
    /// Whether the recipe is a file. `api/recipe` gives its text, and a `PUT` of that and a new one, as JSON, replaces it.
    pub can_save: bool,
    /// The globs of `--files`.
    pub files: Vec<String>,
    pub is_partial: bool,
    /// Whether `data/KEY?ranges=0-8,90-99` is quick. It gives those bytes, less each end, one run after another.
    pub joins_ranges: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Toml {
    pub name: String,
    pub text: String,
}
