//! What a user asks for, in the one form that the command's flags, Python's arguments and the Rust builders all take.

use std::path::PathBuf;
use std::sync::Arc;

use patchlens_dataset::document::Document;
use patchlens_dataset::{Base, Files, Joined, LayoutChoice, Merged};
use patchlens_formats::{Adoption, hdf5, watching_for_outages};
use patchlens_recipe::{Recipe, Setting};

use super::readiness::{check_files, check_recipe};
use super::{
    Driver, Hdf5Backend, Join, Location, Notes, Opened, Selection, Shuffling, SkipPolicy, WaitListener,
    check_before_running, layout_named, within_memory,
};
use crate::{Error, Result};

/// Which dataset to read, and which of its samples.
#[derive(Clone, Debug, Default)]
pub struct SourceRequest {
    /// A store, a folder, an archive or one file, as a path or a URL.
    pub location: PathBuf,
    /// Globs that pick some of the source's files.
    pub files: Vec<String>,
    /// A built-in layout's name, or a file. Without one, the source's own layout is used, or the built-in that fits.
    pub layout: Option<String>,
    /// Tables and fields to add, which the selection can then use.
    pub joins: Vec<Join>,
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

    /// Refuses what only samples can have, for a source that is taken as a tree of arrays.
    pub fn refuse_for_tree(&self) -> Result<()> {
        if let Some(join) = self.joins.first() {
            let name = join.location.display();
            return Err(Error::request(format!("{name} cannot be joined to a tree of arrays, which has no samples")));
        }
        self.selection.refuse_for_tree()
    }

    /// Opens the dataset and selects its samples.
    pub fn open(&self, backend: Hdf5Backend, on_wait: WaitListener, notes: &mut Notes) -> Result<SelectedSamples> {
        let location = self.open_location(on_wait.clone())?;
        let opened = location.open_dataset(self.layout_choice()?, backend)?;
        self.join_and_select(opened, backend, &on_wait, notes)
    }

    /// Adds the request's tables and fields to its open dataset, and selects the samples.
    pub fn join_and_select(
        &self,
        mut opened: Opened,
        backend: Hdf5Backend,
        on_wait: &WaitListener,
        notes: &mut Notes,
    ) -> Result<SelectedSamples> {
        self.join(&mut opened, backend, on_wait, notes)?;
        let samples = self.selection.apply(opened.dataset(), notes)?;
        Ok(SelectedSamples { opened, samples })
    }

    fn join(
        &self,
        dataset: &mut Joined,
        backend: Hdf5Backend,
        on_wait: &WaitListener,
        notes: &mut Notes,
    ) -> Result<()> {
        for join in &self.joins {
            let addition = join.open(on_wait.clone())?;
            watching_for_outages(|| dataset.add(&addition, backend.opener()))?;
        }
        notes.remark_each(dataset.notes().iter().cloned());
        Ok(())
    }
}

/// Everything that decides what the examples are.
#[derive(Clone, Debug)]
pub struct Request {
    pub source: SourceRequest,
    /// More sources, whose samples follow those of the first. They are read with its globs and its layout.
    pub more_locations: Vec<PathBuf>,
    pub recipe: Document,
    /// Changes to the recipe's parameters and to the arguments of its steps.
    pub settings: Vec<Setting>,
    /// With the epoch and a sample's id, this decides every random draw.
    pub seed: u64,
    pub skip_policy: SkipPolicy,
}

/// A request whose source is open, and whose recipe has been checked against it.
pub struct CheckedRequest {
    dataset: Box<dyn patchlens_dataset::Dataset>,
    samples: Vec<usize>,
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
        if !self.more_locations.is_empty() {
            return self.check_merged(recipe, shuffling, &on_wait, notes);
        }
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
        let SelectedSamples { opened, samples } = selected;
        let dataset = opened.into_dataset();
        Ok(CheckedRequest { dataset, samples, recipe, seed: self.seed, skip_policy: self.skip_policy })
    }

    /// As [`Self::check`], for several sources that are taken as one.
    fn check_merged(
        &self,
        recipe: Recipe,
        shuffling: Shuffling,
        on_wait: &WaitListener,
        notes: &mut Notes,
    ) -> Result<CheckedRequest> {
        let mut parts = Vec::new();
        for path in std::iter::once(&self.source.location).chain(&self.more_locations) {
            let location = Location::open(path, &self.source.files, on_wait.clone())?;
            parts.push(location.open_dataset(self.source.layout_choice()?, Hdf5Backend::InPlace)?.base);
        }
        let merged = Arc::new(Merged::new(parts.iter().map(Base::dataset).collect())?);
        notes.remark_each(merged.notes().iter().cloned());
        let mut dataset = Joined::new(merged.clone());
        self.source.join(&mut dataset, Hdf5Backend::InPlace, on_wait, notes)?;
        let samples = self.source.selection.apply(&dataset, notes)?;

        let inputs = within_memory(|| check_recipe(&dataset, &samples, &recipe, self.skip_policy, notes))?;
        for (number, part) in parts.iter().enumerate() {
            let Base::Files(files) = part else { continue };
            let origins = samples.iter().map(|&sample| merged.origin(sample));
            let own: Vec<usize> = origins.filter(|origin| origin.part == number).map(|origin| origin.sample).collect();
            within_memory(|| check_files(files, &own, &inputs, self.skip_policy, shuffling, notes))?;
        }
        Ok(CheckedRequest {
            dataset: Box::new(dataset),
            samples,
            recipe,
            seed: self.seed,
            skip_policy: self.skip_policy,
        })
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
        let location = self.source.open_location(on_wait.clone())?;
        let opened = match Files::from_saved_listing(location.source.clone(), listing, adoption, hdf5::reader::open) {
            Some(files) => Base::Files(Arc::new(files)).into(),
            None => location.open_dataset(self.source.layout_choice()?, Hdf5Backend::InPlace)?,
        };
        let selected = self.source.join_and_select(opened, Hdf5Backend::InPlace, &on_wait, notes)?;
        self.check_selected(recipe, selected, Shuffling::Shuffled, notes)?.into_driver()
    }
}

impl CheckedRequest {
    /// Counts the examples. If the recipe cuts a grid of patches, that reads every sample's metadata.
    pub fn into_driver(self) -> Result<Driver<'static>> {
        Driver::new(self.dataset, self.recipe, self.samples, self.seed, self.skip_policy)
    }
}
