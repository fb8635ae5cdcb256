//! What a server tells the page, in `api/session.json`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// What to call the dataset.
    pub name: String,
    /// The store's URL, relative to this file's.
    pub store: String,
    /// Without one, the viewer fits `volume-patches` to the data.
    pub recipe: Option<RecipeText>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecipeText {
    pub name: String,
    pub toml: String,
}
