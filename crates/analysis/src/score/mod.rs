//! Scores a field of predicted labels against the true ones, for each sample and class.

mod mask;
mod metrics;
mod nearest;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub use metrics::Metrics;
use patchlens_dataset::{Dataset, Field, Fit, Meaning, Result, Role, abridged};
use rayon::prelude::*;

use self::mask::ClassMasks;
use self::metrics::Grid;
use crate::slabs::{shape_xyz, time_points};
use crate::{background_doubt, read_error, refusal, sample_error};

/// What is compared with what.
pub struct Scoring {
    truth: String,
    prediction: String,
    /// How far apart the surfaces may be for the surface Dice, in the unit of the distances.
    tolerance: f64,
}

/// What is scored: a class, or several that the layout names together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Class(i64),
    Region(String),
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Class(id) => id.fmt(formatter),
            Self::Region(name) => name.fmt(formatter),
        }
    }
}

pub struct SampleScores {
    /// The sample's number in the dataset.
    pub sample: usize,
    pub id: String,
    /// A target that neither mask has is absent.
    pub by_target: BTreeMap<Target, Metrics>,
    unit: String,
    /// How the prediction came to lie on the grid, if it did not lie there already.
    treatment: Option<&'static str>,
    true_ids: Vec<i64>,
    predicted_ids: Vec<i64>,
    /// Whether the first channel of the true labels may be the background, although it counts as a class.
    may_score_background: bool,
}

impl SampleScores {
    /// The mean over the classes. Regions are left out, since they would count their classes again.
    pub fn mean(&self) -> Option<Metrics> {
        let classes = self.by_target.iter().filter(|(target, _)| matches!(target, Target::Class(_)));
        Metrics::mean(classes.map(|(_, metrics)| *metrics))
    }
}

pub struct Scores {
    /// The samples that have both fields.
    pub samples: Vec<SampleScores>,
    /// Every target that has a name, or that some sample has.
    pub targets: BTreeSet<Target>,
    /// The unit of every distance.
    pub unit: String,
    pub notes: Vec<String>,
}

impl Scoring {
    /// A field that is not named is found by its role.
    pub fn new(dataset: &dyn Dataset, truth: Option<&str>, prediction: Option<&str>, tolerance: f64) -> Result<Self> {
        let schema = dataset.schema();
        let labels_field = |name: Option<&str>, if_absent: &str| {
            let name = name.ok_or_else(|| refusal(dataset.name(), if_absent))?;
            match schema.fields.get(name) {
                Some(meaning) if meaning.role == Role::Labels => Ok(name.to_owned()),
                Some(_) => Err(refusal(name, "only ids of classes can be scored, and this field holds other values")),
                None => {
                    Err(refusal(name, format!("no such field; the dataset has {}", abridged(schema.fields.keys()))))
                }
            }
        };
        let truth = labels_field(truth.or(schema.truth()), "there are no true labels to score against")?;
        let prediction =
            labels_field(prediction.or(schema.prediction()), "there is no prediction; join one, as prediction=PATH")?;
        if !(tolerance >= 0.0 && tolerance.is_finite()) {
            return Err(refusal(tolerance.to_string(), "the tolerance must be a distance from 0"));
        }
        Ok(Self { truth, prediction, tolerance })
    }

    pub fn truth<'a>(&self, dataset: &'a dyn Dataset) -> &'a Meaning {
        &dataset.schema().fields[&self.truth]
    }

    /// Scores the samples on every core, and calls `on_sample` after each.
    pub fn run(&self, dataset: &dyn Dataset, samples: &[usize], on_sample: impl Fn() + Sync) -> Result<Scores> {
        let score = |&sample: &usize| self.score_sample(dataset, sample).inspect(|_| on_sample());
        let results: Vec<Result<Option<SampleScores>>> = samples.par_iter().map(score).collect();
        let mut scored = Vec::new();
        let mut unscored_ids = Vec::new();
        for (&sample, result) in samples.iter().zip(results) {
            match result? {
                Some(scores) => scored.push(scores),
                None => unscored_ids.push(dataset.entry(sample)?.id),
            }
        }

        let Self { truth, prediction, .. } = self;
        let Some(first) = scored.first() else {
            return Err(refusal(dataset.name(), format!("no sample has both `{truth}` and `{prediction}`")));
        };
        if let Some(other) = scored.iter().find(|other| other.unit != first.unit) {
            let cause = format!("its distances are in {}, but those of {} in {}", other.unit, first.id, first.unit);
            return Err(sample_error(dataset, other.sample, cause));
        }
        let mut notes = self.notes_on_fits(&scored);
        notes.extend(self.notes_on_classes(&scored));
        if !unscored_ids.is_empty() {
            notes.push(format!("not scored, for lack of `{truth}` or `{prediction}`: {}", abridged(unscored_ids)));
        }
        let mut targets = BTreeSet::from_iter(self.truth(dataset).class_ids().map(Target::Class));
        targets.extend(scored.iter().flat_map(|scores| scores.by_target.keys().cloned()));
        Ok(Scores { unit: first.unit.clone(), samples: scored, targets, notes })
    }

    /// `None` if the sample lacks one of the two fields.
    fn score_sample(&self, dataset: &dyn Dataset, sample: usize) -> Result<Option<SampleScores>> {
        let Some(prediction) = dataset.field(sample, &self.prediction)? else { return Ok(None) };
        let Some(truth) = dataset.field(sample, &self.truth)? else { return Ok(None) };
        if shape_xyz(&truth) != shape_xyz(&prediction) {
            let [true_shape, predicted_shape] = [&truth, &prediction].map(|field| field.spatial_shape());
            let cause =
                format!("`{}` has the shape {predicted_shape:?}, and `{}` {true_shape:?}", self.prediction, self.truth);
            return Err(sample_error(dataset, sample, cause));
        }
        if time_points(&truth) > 1 || time_points(&prediction) > 1 {
            return Err(sample_error(dataset, sample, "labels with several time points cannot be scored".into()));
        }
        let (true_masks, predicted_masks) =
            rayon::join(|| ClassMasks::read(&truth, &self.truth), || ClassMasks::read(&prediction, &self.prediction));
        let true_masks = true_masks.map_err(|error| read_error(dataset, sample, error))?;
        let predicted_masks = predicted_masks.map_err(|error| read_error(dataset, sample, error))?;

        // If one side's first channel is the background and is not known as such, all its classes are off by one.
        let is_undeclared = |field: &Field| field.is_one_hot() && !field.meaning.background;
        let may_score_background =
            is_undeclared(&truth) && truth.meaning.classes.is_empty() && true_masks.cover(&truth);
        if may_score_background && !predicted_masks.cover(&prediction) {
            return Err(sample_error(dataset, sample, background_doubt(&self.truth)));
        }
        if is_undeclared(&prediction) && predicted_masks.cover(&prediction) && !true_masks.cover(&truth) {
            return Err(sample_error(dataset, sample, background_doubt(&self.prediction)));
        }

        let mut ids_by_target = BTreeMap::new();
        for &id in true_masks.by_id.keys().chain(predicted_masks.by_id.keys()) {
            ids_by_target.insert(Target::Class(id), vec![id]);
        }
        for (name, ids) in &truth.meaning.regions {
            ids_by_target.insert(Target::Region(name.clone()), ids.clone());
        }
        let grid = Grid::of(&truth);
        let score = |(target, ids): (Target, Vec<i64>)| {
            let [truth, prediction] =
                [&true_masks, &predicted_masks].map(|masks| masks.union(&ids).without(&true_masks.ignored));
            Some((target, Metrics::of(&truth, &prediction, &grid, self.tolerance)?))
        };
        Ok(Some(SampleScores {
            sample,
            id: dataset.entry(sample)?.id,
            by_target: ids_by_target.into_par_iter().filter_map(score).collect(),
            unit: grid.unit,
            treatment: self.treatment(dataset, sample, &truth)?,
            true_ids: true_masks.by_id.into_keys().collect(),
            predicted_ids: predicted_masks.by_id.into_keys().collect(),
            may_score_background,
        }))
    }

    /// What was done to put a sample's prediction on the grid, in words that follow "was".
    fn treatment(&self, dataset: &dyn Dataset, sample: usize, truth: &Field) -> Result<Option<&'static str>> {
        let fit = dataset.alignment(sample, &self.prediction)?.fit;
        let own = dataset.own_field(sample, &self.prediction)?;
        let is_spaced_otherwise =
            own.is_some_and(|own| own.geometry.spacing.is_some() && !Grid::of(&own).has_steps_of(&Grid::of(truth)));
        let by_index = (fit == Fit::WithoutOverlap || is_spaced_otherwise).then_some("matched by index");
        Ok(fit.movement().or(by_index))
    }

    /// Says if the two fields seem to number their classes differently, or to count the background as one.
    fn notes_on_classes(&self, scored: &[SampleScores]) -> Vec<String> {
        let Self { truth, prediction, .. } = self;
        let mut notes = Vec::new();
        let true_ids = BTreeSet::from_iter(scored.iter().flat_map(|scores| &scores.true_ids));
        let predicted_ids = BTreeSet::from_iter(scored.iter().flat_map(|scores| &scores.predicted_ids));
        let only_predicted = abridged(predicted_ids.difference(&true_ids));
        if !only_predicted.is_empty() && !true_ids.is_empty() {
            let doubt =
                format!("`{prediction}` has the ids {only_predicted}, but `{truth}` has only {}", abridged(&true_ids));
            notes.push(format!("{doubt}; classes are matched by their ids"));
        }
        if scored.iter().all(|scores| scores.may_score_background) {
            notes.push(background_doubt(truth));
        }
        notes
    }

    /// Says which predictions did not lie on their image's grid, since their scores depend on what was done about it.
    fn notes_on_fits(&self, scored: &[SampleScores]) -> Vec<String> {
        let mut ids_by_treatment: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for scores in scored {
            if let Some(treatment) = scores.treatment {
                ids_by_treatment.entry(treatment).or_default().push(&scores.id);
            }
        }
        let note = |(treatment, ids): (&str, Vec<&str>)| {
            format!("`{}` is not on its image's grid, and was {treatment}: {}", self.prediction, abridged(ids))
        };
        ids_by_treatment.into_iter().map(note).collect()
    }
}
