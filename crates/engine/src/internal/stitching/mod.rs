//! Puts a model's predictions for a recipe's examples back on the grids of their sources, and writes them.
//!
//! Each example is planned again from its name, which gives the map from its elements to its field's voxels. No step
//! needs code to undo it.

mod canvas;
mod destination;
mod footprint;
mod prediction;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use patchlens_compute::{Fresh, Tensor};
use patchlens_dataset::{Dataset, Field, Geometry, Role, abridged};
use patchlens_recipe::{Address, Plan, Purpose, Recipe};

use self::canvas::Canvas;
use self::destination::Destination;
use self::footprint::Footprint;
use self::prediction::Prediction;
use super::{Driver, within_memory};
use crate::{Error, Result};

/// Where and how predictions are written.
pub struct Stitching {
    pub folder: PathBuf,
    /// The score above which a voxel has the only class. Without one, a prediction with one channel holds ids.
    pub threshold: Option<f32>,
    pub overwrites: bool,
}

pub struct Stitcher {
    driver: Arc<Driver<'static>>,
    options: Stitching,
    /// The numbers of the selected samples that have not been written.
    unwritten: HashMap<String, usize>,
    written: HashSet<String>,
    open_samples: HashMap<String, OpenSample>,
}

/// A sample that has had some of its predictions.
struct OpenSample {
    canvas: Canvas,
    destination: Destination,
    example_count: u64,
    /// The numbers of the examples that have been added.
    added: HashSet<u64>,
}

/// How one example lies on its source.
struct PlacedExample {
    field: Arc<Field>,
    /// The lengths of the example's spatial axes, in their order.
    shape: Vec<usize>,
    footprint: Footprint,
}

impl Stitcher {
    /// Refuses a recipe whose first example cannot be put back.
    pub fn new(driver: Arc<Driver<'static>>, options: Stitching) -> Result<Self> {
        let unwritten = driver.with_samples(|dataset, samples| {
            // A faulty sample is reported when its turn comes, if it is not skipped.
            if let Some(&first) = samples.first()
                && let Ok(plan) = within_memory(|| Ok::<_, Error>(driver.recipe().check(dataset, first, &())?))
            {
                PlacedExample::of(&plan, dataset, first)?;
            }
            samples.iter().map(|&sample| Ok((dataset.entry(sample)?.id, sample))).collect::<Result<_>>()
        })?;
        Ok(Self { driver, options, unwritten, written: HashSet::new(), open_samples: HashMap::new() })
    }

    /// Adds the prediction for the example with this name, and writes its sample if that is then complete.
    ///
    /// Ranks fill their last batch with repeats, so an example that has been added before is passed over.
    pub fn add(&mut self, example: &str, prediction: Tensor) -> Result<()> {
        let unknown = || Error::request(format!("{example} is no example of this dataset"));
        let (id, address) = parse_example(example).ok_or_else(unknown)?;
        let is_repeat = self.open_samples.get(id).is_some_and(|open| open.added.contains(&address.example));
        if is_repeat || self.written.contains(id) {
            return Ok(());
        }
        let sample = *self.unwritten.get(id).ok_or_else(unknown)?;
        let driver = self.driver.clone();
        let is_complete = driver.with_samples(|dataset, _| {
            within_memory(|| self.paint(dataset, driver.recipe(), NamedExample { id, sample, address }, prediction))
        })?;
        if is_complete && let Some(open) = self.open_samples.remove(id) {
            within_memory(|| open.destination.write(&open.canvas.into_ids()))?;
            self.unwritten.remove(id);
            self.written.insert(id.to_owned());
        }
        Ok(())
    }

    /// Adds a prediction to its sample's canvas, and returns whether the sample then has them all.
    fn paint(&mut self, dataset: &dyn Dataset, recipe: &Recipe, example: NamedExample, values: Tensor) -> Result<bool> {
        let NamedExample { id, sample, address } = example;
        let refusal = |cause: String| Error::request(format!("{id}: the prediction {cause}"));
        let plan = recipe.draw(dataset, sample, address, Purpose::Training, &(), &Fresh)?.plan;
        let placed = PlacedExample::of(&plan, dataset, sample)?;
        let prediction = Prediction::new(values, &placed.shape, self.options.threshold).map_err(refusal)?;
        let open = match self.open_samples.entry(id.to_owned()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(vacant) => vacant.insert(OpenSample {
                destination: Destination::new(
                    &self.options.folder,
                    id,
                    &placed.field.geometry,
                    self.options.overwrites,
                )?,
                example_count: recipe.examples_of(dataset, sample, &())?,
                canvas: Canvas::new(shape_xyz(&placed.field), &prediction),
                added: HashSet::new(),
            }),
        };
        if address.example >= open.example_count {
            return Err(refusal(format!(
                "is for example {}, but the sample has {}",
                address.example, open.example_count
            )));
        }
        open.canvas.add(&placed.footprint, &prediction).map_err(refusal)?;
        open.added.insert(address.example);
        Ok(open.added.len() as u64 == open.example_count)
    }

    /// Frees the open samples. It is an error if there are any. Otherwise the result is a note on the samples that have
    /// had no prediction at all, if some have not.
    pub fn finish(&mut self) -> Result<Option<String>> {
        let describe = |(id, open): (String, OpenSample)| {
            format!("{id} ({} of {} examples)", open.added.len(), open.example_count)
        };
        let mut incomplete = Vec::from_iter(self.open_samples.drain().map(describe));
        let mut untouched = Vec::from_iter(self.unwritten.drain().map(|(id, _)| id));
        incomplete.sort();
        untouched.sort();
        if !incomplete.is_empty() {
            return Err(Error::other(format!("incomplete, and so not written: {}", abridged(incomplete))));
        }
        Ok((!untouched.is_empty()).then(|| format!("no prediction was added for {}", abridged(untouched))))
    }
}

/// An example as its name gives it.
struct NamedExample<'a> {
    id: &'a str,
    /// The sample's number in the dataset.
    sample: usize,
    address: Address,
}

/// Reads the output `example`, which is the id, the seed, the epoch and the example's number, with colons between.
fn parse_example(name: &str) -> Option<(&str, Address)> {
    let mut parts = name.rsplitn(4, ':');
    let [example, epoch, seed] = std::array::from_fn(|_| parts.next()?.parse().ok());
    Some((parts.next()?, Address { seed: seed?, epoch: epoch?, example: example? }))
}

fn shape_xyz(field: &Field) -> [usize; 3] {
    field.geometry.xyz(&field.info().shape, 1).map(|len| len as usize)
}

impl PlacedExample {
    /// A prediction goes with the example's first image, or else with its first output that has axes in space.
    fn of(plan: &Plan, dataset: &dyn Dataset, sample: usize) -> Result<Self> {
        let refusal = |cause: &str| Error::request(format!("predictions cannot be stitched, because {cause}"));
        if plan.is_mixed() {
            return Err(refusal("the recipe mixes examples with each other"));
        }
        let spatial_outputs = plan.outputs.iter().filter(|output| output.axes.chars().any(Geometry::is_space));
        let output = spatial_outputs.min_by_key(|output| output.role != Role::Image);
        let output = output.ok_or_else(|| refusal("no output has axes in space"))?;
        let refusal = |was_changed: &str| refusal(&format!("`{}` {was_changed}", output.name));

        let provenance = output.provenance.as_ref().map_err(|was_changed| refusal(was_changed))?;
        let field = dataset.field(sample, &provenance.field)?.ok_or_else(|| refusal("comes from no one field"))?;
        let spatial_lens = output.axes.chars().zip(&output.shape).filter(|&(letter, _)| Geometry::is_space(letter));
        let shape: Vec<usize> = spatial_lens.map(|(_, &len)| len).collect();
        if shape.contains(&0) {
            return Err(refusal("is empty"));
        }
        let footprint = Footprint::new(provenance, &shape, shape_xyz(&field));
        Ok(Self { field, shape, footprint: footprint.ok_or_else(|| refusal("is rotated or sheared"))? })
    }
}
