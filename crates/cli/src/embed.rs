//! What the Python package borrows from the commands, so that it takes the same words and gives the same messages.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::Result;
use patchlens_dataset::document::Document;
use patchlens_dataset::{IdList, LayoutChoice};
use patchlens_formats::Source;
use patchlens_recipe::{Feed, Recipe};
use patchlens_runs::Runs;

use crate::open::{self, Hdf5};
use crate::place::Place;
use crate::report::Usage;
pub use crate::report::{gathering, is_usage};

pub enum Ids {
    File(PathBuf),
    Listed(Vec<String>),
}

/// The arguments of `patchlens run` that decide what the examples are.
pub struct Request {
    pub source: PathBuf,
    pub files: Vec<String>,
    pub layout: Option<String>,
    pub conditions: Vec<String>,
    /// Each with whether it excludes.
    pub lists: Vec<(Ids, bool)>,
    /// Its name and its text.
    pub recipe: (String, String),
    pub settings: Vec<String>,
    pub seed: u64,
    pub skips: bool,
}

fn parsed<T: FromStr<Err = String>>(words: &[String]) -> Result<Vec<T>, Usage> {
    words.iter().map(|word| word.parse().map_err(|cause| Usage(format!("{word}: {cause}")))).collect()
}

pub fn feed(request: Request) -> Result<Feed> {
    let recipe = Recipe::parse(&Document::new(&request.recipe.0, &request.recipe.1), &parsed(&request.settings)?)?;
    let layout = request.layout.as_deref().map_or(Ok(LayoutChoice::Own), open::layout)?;
    let opened = open::source(&Place::open(&request.source, &request.files)?, layout, Hdf5::InPlace)?;
    let list = |(ids, excludes): (Ids, bool)| {
        let list = match ids {
            Ids::File(path) => open::id_list(&path)?,
            Ids::Listed(ids) => IdList::new(if excludes { "exclude" } else { "ids" }, ids.join("\n").as_bytes())?,
        };
        Ok((list, excludes))
    };
    let samples = open::select(opened.dataset(), &parsed(&request.conditions)?, request.lists.into_iter().map(list))?;
    crate::ready::check(&opened, &samples, &recipe, request.skips, true)?;
    Ok(Feed::new(opened.into_dataset(), recipe, samples, request.seed, request.skips)?)
}

/// The name and the text of a built-in recipe, or of a file.
pub fn recipe(name: &str) -> Result<(String, String)> {
    open::recipe(name).map(|document| (document.name.to_string(), document.text.to_string()))
}

pub fn source(named: &Path) -> Result<Arc<dyn Source>> {
    Ok(Place::open(named, &[])?.source)
}

pub fn runs(folder: &Path) -> Result<Runs> {
    crate::commands::runs::open(folder)
}
