//! What a user asks for, in the one form that the command's flags, Python's arguments and the Rust builders all take.

use std::path::PathBuf;

use patchlens_dataset::document::Document;
use patchlens_dataset::{Files, LayoutChoice};
use patchlens_formats::{Adoption, hdf5};
use patchlens_recipe::{Recipe, Setting};

use super::{
    Driver, Hdf5Backend, Location, Notes, Opened, Selection, Shuffling, SkipPolicy, WaitListener, check_before_running,
    layout_named, within_memory,
};
use crate::Result;

/// Which dataset to read, and which of its samples.
#[derive(Clone, Debug, Default)]
pub struct SourceRequest {
    /// A store, a folder, an archive or one file, as a path or a URL.
    pub location: PathBuf,
    /// Globs that pick some of the source's files.
    pub files: Vec<String>,
    /// A built-in layout's name, or a file. Without one, the source's own layout is used, or the built-in that fits.
    pub layout: Option<String>,
    pub selection: Selection,
}

/// A dataset, and the samples of it that were asked for.
pub struct SelectedSamples {
    pub opened: Opened,
    pub samples: Vec<usize>,
}

impl SourceRequest {
    pub fn open_location(&self, on_wait: WaitListener) -> Result<Location> {
        Location::open(&self.location, &self.files, on_wait)
    }

    /// Reads the layout, if the request names one.
    pub fn layout_choice(&self) -> Result<LayoutChoice> {
        match &self.layout {
            Some(name) => Ok(LayoutChoice::Given(Box::new(layout_named(name)?))),
            None => Ok(LayoutChoice::Own),
        }
    }

    /// Opens the dataset and selects its samples.
    pub fn open(&self, backend: Hdf5Backend, on_wait: WaitListener, notes: &mut Notes) -> Result<SelectedSamples> {
        let location = self.open_location(on_wait)?;
        let opened = location.open_dataset(self.layout_choice()?, backend)?;
        let samples = self.selection.apply(opened.dataset(), notes)?;
        Ok(SelectedSamples { opened, samples })
    }
}

/// Everything that decides what the examples are.
#[derive(Clone, Debug)]
pub struct Request {
    pub source: SourceRequest,
    pub recipe: Document,
    /// Changes to the recipe's parameters and to the arguments of its steps.
    pub settings: Vec<Setting>,
    /// With the epoch and a sample's id, this decides every random draw.
    pub seed: u64,
    pub skip_policy: SkipPolicy,
}

/// A request whose source is open, and whose recipe has been checked against it.
pub struct CheckedRequest {
    selected: SelectedSamples,
    recipe: Recipe,
    seed: u64,
    skip_policy: SkipPolicy,
}

impl Request {
    /// Opens the source, selects its samples, and checks the recipe against them.
    ///
    /// `shuffling` only decides whether the user is warned of a source that is slow to shuffle.
    pub fn check(&self, shuffling: Shuffling, on_wait: WaitListener, notes: &mut Notes) -> Result<CheckedRequest> {
        let recipe = Recipe::parse(&self.recipe, &self.settings)?;
        let selected = self.source.open(Hdf5Backend::InPlace, on_wait, notes)?;
        self.check_selected(recipe, selected, shuffling, notes)
    }

    fn check_selected(
        &self,
        recipe: Recipe,
        selected: SelectedSamples,
        shuffling: Shuffling,
        notes: &mut Notes,
    ) -> Result<CheckedRequest> {
        within_memory(|| {
            check_before_running(&selected.opened, &selected.samples, &recipe, self.skip_policy, shuffling, notes)
        })?;
        Ok(CheckedRequest { selected, recipe, seed: self.seed, skip_policy: self.skip_policy })
    }

    /// The driver for a training loop, which may take the examples in any order.
    pub fn open(&self, on_wait: WaitListener, notes: &mut Notes) -> Result<Driver<'static>> {
        self.check(Shuffling::Shuffled, on_wait, notes)?.into_driver()
    }

    /// As [`Self::open`], with the listing that another driver of this request has saved. The source is listed anew only
    /// if that cannot be used.
    pub fn reopen(
        &self,
        listing: &[u8],
        adoption: Adoption,
        on_wait: WaitListener,
        notes: &mut Notes,
    ) -> Result<Driver<'static>> {
        let recipe = Recipe::parse(&self.recipe, &self.settings)?;
        let location = self.source.open_location(on_wait)?;
        let opened = match Files::from_saved_listing(location.source.clone(), listing, adoption, hdf5::reader::open) {
            Some(files) => Opened::Files(Box::new(files)),
            None => location.open_dataset(self.source.layout_choice()?, Hdf5Backend::InPlace)?,
        };
        let samples = self.source.selection.apply(opened.dataset(), notes)?;
        self.check_selected(recipe, SelectedSamples { opened, samples }, Shuffling::Shuffled, notes)?.into_driver()
    }
}

impl CheckedRequest {
    /// Counts the examples. If the recipe cuts a grid of patches, that reads every sample's metadata.
    pub fn into_driver(self) -> Result<Driver<'static>> {
        let SelectedSamples { opened, samples } = self.selected;
        Driver::new(opened.into_dataset(), self.recipe, samples, self.seed, self.skip_policy)
    }
}
