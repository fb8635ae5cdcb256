//! [`Dataset`] and its builder: random access to the examples that a recipe makes of a source.

use std::fmt;
use std::sync::Arc;

use patchlens_dataset::document::Document;
use patchlens_recipe::Setting;

use super::{Example, ParamValue, Source, ignore_waits, note_text};
use crate::internal::{Driver, Notes, Request, SkipPolicy, recipe_named};
use crate::{Error, Result};

/// A recipe with no steps, whose example is the whole sample.
const EMPTY_RECIPE: &str = "version = 1";

/// The examples that a recipe makes of a source's samples.
///
/// An example depends only on the seed, the epoch and its index. Clones are cheap and share the open source, and any
/// number of threads may ask for examples at once.
///
/// ```
/// use patchlens_engine::Dataset;
///
/// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures"))?;
/// let data = Dataset::builder("volumes").recipe("volume-patches").param("shape", 4).param("count", 3).open()?;
/// assert_eq!(data.len(), 6);
///
/// let example = data.example(0, 5)?;
/// assert_eq!(example.id(), "valid_1");
/// assert_eq!(example.array("mask")?.shape(), [4, 4, 4, 1]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Dataset {
    pub(super) driver: Arc<Driver<'static>>,
    notes: Arc<[String]>,
}

impl Dataset {
    /// Starts to describe a dataset, from a [`Source`] or just a path or a URL.
    pub fn builder(source: impl Into<Source>) -> DatasetBuilder {
        DatasetBuilder {
            source: source.into(),
            recipe: RecipeChoice::Text(EMPTY_RECIPE.into()),
            settings: Vec::new(),
            seed: 0,
            on_error: OnError::Stop,
        }
    }

    /// The number of examples in an epoch.
    pub fn len(&self) -> usize {
        self.driver.example_count() as usize
    }

    /// Whether there are no examples.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Makes the example that an unshuffled epoch has at `index`. Each epoch has its own random draws.
    pub fn example(&self, epoch: u64, index: usize) -> Result<Example> {
        if index >= self.len() {
            return Err(Error::request(format!("there are {} examples, so none has the index {index}", self.len())));
        }
        let example = self.driver.example(epoch, index as u64)?;
        Ok(Example::new(example, &self.driver))
    }

    /// What was assumed or left out in opening the source. Show these to whoever trains on it.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Dataset")
            .field("source", &self.driver.dataset_name())
            .field("len", &self.len())
            .finish()
    }
}

/// What becomes of an example whose own sample cannot be read, or does not fit the recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnError {
    /// The example is an error.
    Stop,
    /// An example of another sample takes its place, and has a warning that says so. Which one depends only on the
    /// seed, the epoch and the index, so every rank picks the same.
    Skip,
}

/// The choices that decide what a [`Dataset`]'s examples are. It comes from [`Dataset::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct DatasetBuilder {
    source: Source,
    recipe: RecipeChoice,
    settings: Vec<Setting>,
    seed: u64,
    on_error: OnError,
}

#[derive(Clone, Debug)]
enum RecipeChoice {
    NameOrPath(String),
    Text(String),
}

impl DatasetBuilder {
    /// Uses the built-in recipe of this name, or else this TOML file. Without a recipe, an example is a whole sample.
    pub fn recipe(mut self, name_or_path: impl Into<String>) -> Self {
        self.recipe = RecipeChoice::NameOrPath(name_or_path.into());
        self
    }

    /// Uses the recipe that has this TOML text.
    pub fn recipe_text(mut self, toml: impl Into<String>) -> Self {
        self.recipe = RecipeChoice::Text(toml.into());
        self
    }

    /// Changes one of the recipe's parameters, or with a key such as `3.max`, an argument of its third step.
    pub fn param(mut self, key: &str, value: impl Into<ParamValue>) -> Self {
        self.settings.push(Setting::new(key, value.into().0));
        self
    }

    /// With the epoch and a sample's id, the seed decides every random draw, and a loader's shuffle. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Sets what happens if a sample cannot be read or does not fit the recipe. The default is [`OnError::Stop`].
    pub fn on_error(mut self, on_error: OnError) -> Self {
        self.on_error = on_error;
        self
    }

    /// Opens the source, and checks the recipe against its first sample.
    ///
    /// ```
    /// use patchlens_engine::{Dataset, Fault};
    ///
    /// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures"))?;
    /// let patches = Dataset::builder("volumes.zarr").recipe("volume-patches");
    /// assert_eq!(patches.clone().param("shap", 8).open().unwrap_err().fault(), Fault::Request);
    ///
    /// let too_large = patches.param("shape", 500).open().unwrap_err();
    /// assert_eq!(too_large.fault(), Fault::Sample);
    /// assert_eq!(too_large.sample_id(), Some("train_1"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn open(self) -> Result<Dataset> {
        let recipe = match &self.recipe {
            RecipeChoice::NameOrPath(name) => recipe_named(name)?,
            RecipeChoice::Text(text) => Document::new("recipe", text),
        };
        let skip_policy = match self.on_error {
            OnError::Stop => SkipPolicy::Fail,
            OnError::Skip => SkipPolicy::Replace,
        };
        let request = Request {
            source: self.source.0,
            more_locations: Vec::new(),
            recipe,
            settings: self.settings,
            seed: self.seed,
            skip_policy,
        };
        let mut notes = Notes::default();
        let driver = request.open(ignore_waits(), &mut notes)?;
        Ok(Dataset { driver: Arc::new(driver), notes: notes.into_iter().map(note_text).collect() })
    }
}
