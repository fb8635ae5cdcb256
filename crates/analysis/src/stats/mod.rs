//! The statistics by which a pipeline is set up: of each channel's values, of the grids, and of the classes.
//!
//! Every value is read, as the float32 that a recipe would start from.

mod histogram;
mod moments;
mod summary;
mod tally;

use indexmap::IndexMap;
use patchlens_dataset::{Dataset, Result, abridged};
use rayon::prelude::*;
use serde::Serialize;
pub use summary::{ByAxis, ByChannel, Class, FieldStats, Foreground, Values};

use self::tally::{FieldTally, Truth};
use crate::read_error;
use crate::slabs::{shape_xyz, time_points};

/// The samples are cut into at most this many parts, whatever the number of threads. The parts are merged in order, so
/// the rounding is always the same.
const MAX_PARTS: usize = 256;

#[derive(Serialize)]
pub struct Stats {
    pub samples: usize,
    /// The fields that have axes in space.
    pub fields: IndexMap<String, FieldStats>,
    pub notes: Vec<String>,
}

#[derive(Default)]
struct Tally {
    fields: IndexMap<String, FieldTally>,
    /// The samples whose labels do not say which voxels of some field are foreground.
    without_foreground: Vec<String>,
}

impl Stats {
    /// Reads the samples on every core, and calls `on_sample` after each.
    pub fn of(dataset: &dyn Dataset, samples: &[usize], on_sample: impl Fn() + Sync) -> Result<Self> {
        let parts = Vec::from_iter(samples.chunks(samples.len().div_ceil(MAX_PARTS).max(1)));
        let tally_part = |part: &&[usize]| {
            let mut tally = Tally::default();
            for &sample in *part {
                tally.add(dataset, sample)?;
                on_sample();
            }
            Ok(tally)
        };
        let mut total = Tally::default();
        // Only a few parts for each thread are in memory at once.
        for wave in parts.chunks(4 * rayon::current_num_threads()) {
            for tally in wave.par_iter().map(tally_part).collect::<Vec<Result<Tally>>>() {
                total.merge(tally?);
            }
        }

        let mut notes = Vec::new();
        if !total.without_foreground.is_empty() {
            let ids = abridged(&total.without_foreground);
            notes.push(format!("the foreground leaves out what is not on the grid of its labels, in {ids}"));
        }
        let mut fields = IndexMap::new();
        for (name, meaning) in &dataset.schema().fields {
            if let Some(tally) = total.fields.get(name) {
                fields.insert(name.clone(), FieldStats::of(name, meaning, tally, &mut notes)?);
            }
        }
        Ok(Self { samples: samples.len(), fields, notes })
    }
}

impl Tally {
    fn add(&mut self, dataset: &dyn Dataset, sample: usize) -> Result<()> {
        let schema = dataset.schema();
        let labels = schema.truth().map(|name| dataset.field(sample, name)).transpose()?.flatten();
        let usable_labels = labels.as_deref().filter(|labels| labels.why_without_ids().is_none());
        let truth = schema.truth().zip(usable_labels).map(|(name, field)| Truth { name, field });

        let mut lacks_foreground = false;
        for (name, _) in schema.fields.iter().filter(|(_, meaning)| meaning.role.is_spatial()) {
            let Some(field) = dataset.field(sample, name)? else { continue };
            let fitting_truth = truth.filter(|truth| {
                shape_xyz(truth.field) == shape_xyz(&field)
                    && [1, time_points(&field)].contains(&time_points(truth.field))
            });
            lacks_foreground |= truth.is_some() && fitting_truth.is_none();
            let tally = self.fields.entry(name.clone()).or_default();
            tally.add(name, &field, fitting_truth).map_err(|error| read_error(dataset, sample, error))?;
        }
        if lacks_foreground {
            self.without_foreground.push(dataset.entry(sample)?.id);
        }
        Ok(())
    }

    fn merge(&mut self, other: Self) {
        for (name, tally) in other.fields {
            self.fields.entry(name).or_default().merge(tally);
        }
        self.without_foreground.extend(other.without_foreground);
    }
}
