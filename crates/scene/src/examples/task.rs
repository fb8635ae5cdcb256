//! Prepares one [`PatchJob`], the page's request for one example of one sample. It parses the recipe, finds which
//! example is meant, and moves the patch to where the user has pinned it. Previews, thumbnails and exports all start
//! from here.

use std::borrow::Cow;

use patchlens_compute::{Fresh, Isa, Moments, Tensor, ValueId};
use patchlens_protocol::{InspectedStep, PatchJob, StepSide};
use patchlens_recipe::{Address, Draw, Example, FieldRead, InspectionPoint, Observation, Patch, Purpose, Recipe};
use web_time::Instant;

use super::fetching_reader::{FetchingReader, without_location};
use crate::failure::Result;
use crate::recipes;
use crate::samples::Samples;

/// Whether what a task reads is kept for later tasks.
#[derive(Clone, Copy)]
pub(crate) enum ReadCaching {
    /// The sample is the one on show, and will be read again as the user edits the recipe.
    Keep,
    Discard,
}

/// One example of one sample, ready for the recipe to make its random choices (to *draw* it).
pub(crate) struct ExampleTask<'a> {
    samples: &'a Samples,
    job: &'a PatchJob,
    recipe: Recipe,
    pub(super) address: Address,
    reader: FetchingReader<'a>,
}

/// The results of evaluating part of a draw's graph.
pub(crate) struct Evaluated {
    pub(crate) values: Vec<Tensor>,
    pub(super) slots: Vec<Moments>,
    /// How long the kernels took, without the reading.
    pub(super) milliseconds: f64,
}

impl<'a> ExampleTask<'a> {
    pub(crate) async fn new(samples: &'a Samples, job: &'a PatchJob, caching: ReadCaching) -> Result<Self> {
        let dataset = samples.dataset();
        let mut recipe = recipes::parse(samples, &job.recipe)?;
        let reader = match caching {
            ReadCaching::Keep => FetchingReader::cached(samples, job),
            ReadCaching::Discard => FetchingReader::uncached(samples),
        };
        let examples_per_epoch = reader.complete(|| recipe.examples_of(dataset, job.sample, &reader)).await?;
        // Draws count through the sample's examples in one epoch, and then carry on into the next epoch.
        let address = Address {
            seed: job.seed,
            epoch: job.epoch.wrapping_add(job.draw_number / examples_per_epoch),
            example: job.draw_number % examples_per_epoch,
        };
        // Where the pinned box lies in the volume that is cut may depend on what earlier steps draw.
        let draw = || recipe.draw(dataset, job.sample, address, Purpose::Training, &reader, &Fresh);
        if let Some(origin) = job.pinned_origin
            && let Some(patch) = reader.complete(draw).await?.plan.patch
        {
            let mut pinned = job.recipe.clone();
            pinned.settings.push((patch.origin_setting_key(), origin_text(&patch, origin)));
            recipe = recipes::parse(samples, &pinned)?;
        }
        Ok(Self { samples, job, recipe, address, reader })
    }

    /// Plans the example with a preview of its outputs, or of the job's step. If there are several pictures to choose
    /// from, such as tiles, `picture` says which.
    pub(crate) async fn draw_preview(&self, picture: u64) -> Result<Draw> {
        let dataset = self.samples.dataset();
        let sample = self.job.sample;
        let draw = || match self.job.inspected.map(inspection_point) {
            Some(point) => self.recipe.inspect(dataset, sample, self.address, &self.reader, point, picture),
            None => self.recipe.draw(dataset, sample, self.address, Purpose::Preview(picture), &self.reader, &Fresh),
        };
        self.reader.complete(draw).await
    }

    /// Makes the example as training would get it.
    pub(super) async fn example(&self) -> Result<Example> {
        self.reader
            .example(&self.recipe, self.samples.dataset(), self.job.sample, self.address)
            .await
            .map_err(without_location)
    }

    pub(super) async fn observe(&self) -> Result<Observation> {
        let observe = || self.recipe.observe(self.samples.dataset(), self.job.sample, self.address, &self.reader);
        self.reader.complete(observe).await
    }

    /// A key that is equal for reads that give the same values.
    pub(super) fn read_key(&self, read: &FieldRead) -> u64 {
        self.reader.key(read)
    }

    /// Reads the inputs of the draw's graph whose indices are in `needed`. The result has one entry for each input of
    /// the graph.
    pub(super) async fn read_inputs(&self, draw: &mut Draw, needed: &[usize]) -> Result<Vec<Option<Tensor>>> {
        self.reader.complete(|| draw.take_inputs(needed, &self.reader, &Fresh)).await
    }

    /// Computes some values of the draw's graph on the CPU, reading only what they depend on.
    pub(crate) async fn evaluate(&self, draw: &mut Draw, wanted: &[ValueId]) -> Result<Evaluated> {
        let needed = draw.plan.graph.inputs_used(wanted);
        let inputs = self.read_inputs(draw, &needed).await?;
        let inputs = inputs.into_iter().map(|input| input.map(Cow::Owned)).collect();
        let started = Instant::now();
        let results = draw.plan.graph.evaluate(Isa::best(), inputs, wanted, &Fresh, |_| {});
        Ok(Evaluated { values: results.values, slots: results.slots, milliseconds: milliseconds_since(started) })
    }
}

pub(super) fn milliseconds_since(started: Instant) -> f64 {
    1e3 * started.elapsed().as_secs_f64()
}

/// Formats the x, y, z origin of a patch's box in the panes as the value of a setting, in the order of the patch's own axes.
fn origin_text(patch: &Patch, origin: [i64; 3]) -> String {
    let coordinates = match patch.field_map {
        Some(map) => {
            // The box may have been dragged past the part of the field that earlier steps have left.
            let mut origin = map.volume_origin(origin, &patch.shape);
            for (axis, start) in origin.iter_mut().enumerate() {
                let spare = patch.volume_shape[axis].checked_sub(patch.shape[axis]);
                *start = spare.map_or(patch.origin[axis], |spare| (*start).clamp(0, spare as i64));
            }
            origin
        }
        None => patch.axes.chars().filter_map(|letter| "xyz".find(letter)).map(|axis| origin[axis]).collect(),
    };
    coordinates.iter().map(i64::to_string).collect::<Vec<_>>().join(",")
}

fn inspection_point(inspected: InspectedStep) -> InspectionPoint {
    match inspected.side {
        StepSide::Before => InspectionPoint::Before(inspected.step),
        StepSide::After => InspectionPoint::After(inspected.step),
    }
}
