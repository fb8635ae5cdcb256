//! A look at every sample's metadata before anything is written, so that a bad file costs seconds and not hours.

use std::collections::HashSet;

use indexmap::IndexMap;
use patchlens_dataset::store::format::SampleSource;
use patchlens_dataset::{Dataset, Error as DatasetError, Field, Files, Role, Schema, abridged};
use patchlens_formats::{ArrayInfo, shape_text};
use serde::{Deserialize, Serialize};

use super::flat;
use crate::{Loss, Progress, Result, Stage};

/// What a sample costs to pack.
#[derive(Clone, Copy, Default)]
pub(super) struct Weight {
    /// Of every array once decoded, and of every image file that is kept as it is.
    pub(super) size_bytes: u64,
    pub(super) flat_bytes: u64,
    /// The flat fields once they are decoded too.
    pub(super) decoded_bytes: u64,
    /// Whether it has arrays of its own.
    pub(super) has_arrays: bool,
}

impl Weight {
    pub(super) fn add(&mut self, field: &Field, is_flat: bool) {
        if is_flat {
            let size_bytes = flat::stored(field).info().size_bytes();
            (self.size_bytes, self.flat_bytes) =
                (self.size_bytes.saturating_add(size_bytes), self.flat_bytes + size_bytes);
            self.decoded_bytes = self.decoded_bytes.saturating_add(field.info().size_bytes());
        } else {
            (self.size_bytes, self.has_arrays) = (self.size_bytes.saturating_add(field.info().size_bytes()), true);
        }
    }
}

pub(super) struct Surveyed {
    pub(super) sample: usize,
    pub(super) id: String,
    pub(super) source: SampleSource,
    pub(super) weight: Weight,
}

/// What a source holds and its store does not. `docs/format.md` specifies it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LeftOut {
    pub(crate) files: Vec<String>,
    /// For each path within a file, the samples whose files have it.
    pub(crate) arrays: IndexMap<String, Vec<String>>,
    pub(crate) attributes: IndexMap<String, Vec<String>>,
    pub(crate) skipped: Vec<Loss>,
    /// The samples that were not asked for.
    pub(crate) unselected: Vec<String>,
}

impl LeftOut {
    pub(crate) const PATH: &str = "left_out";
}

pub struct Survey {
    /// Less the optional fields that no sample has.
    pub schema: Schema,
    /// What was assumed, what is left out, and what looks odd.
    pub notes: Vec<String>,
    pub(crate) left_out: LeftOut,
    pub(super) samples: Vec<Surveyed>,
    /// The largest thing that must be decoded whole, and its size.
    pub(super) largest_chunk: (String, u64),
}

/// What is the same for each sample's survey.
struct Surveyor<'a> {
    files: &'a Files,
    survey: Survey,
    /// For each remark, the samples that it is true of.
    remarks: IndexMap<String, Vec<String>>,
    usual_axes: IndexMap<String, String>,
    seen_files: HashSet<String>,
}

fn lacking(field: &str) -> String {
    format!("there is no `{field}`")
}

/// A sample's error as what would be lost.
pub(super) fn loss(id: &str, error: &crate::Error) -> Loss {
    let reason = match error {
        crate::Error::Dataset(DatasetError::Sample { cause, .. } | DatasetError::Lacking { cause, .. }) => {
            cause.to_string()
        }
        other => other.to_string(),
    };
    Loss { path: id.into(), reason }
}

impl Survey {
    /// A sample that cannot be read is listed, and is no error.
    pub fn new(files: &Files, samples: &[usize], progress: &dyn Progress) -> Result<Self> {
        progress.begin(Stage::Surveying, samples.len() as u64);
        let damage = |damage: &String| {
            let (path, reason) = damage.split_once(": ").unwrap_or((damage, ""));
            Loss { path: path.into(), reason: reason.into() }
        };
        let left_out = LeftOut {
            files: files.unused().into(),
            skipped: files.damage().iter().map(damage).collect(),
            ..LeftOut::default()
        };
        let (schema, largest_chunk) = (files.schema().clone(), Default::default());
        let survey = Self { schema, notes: files.notes(), left_out, samples: Vec::new(), largest_chunk };
        let (remarks, usual_axes, seen_files) = Default::default();
        let mut surveyor = Surveyor { files, survey, remarks, usual_axes, seen_files };
        for &sample in samples {
            let id = files.entry(sample)?.id;
            match surveyor.look_at(sample, &id) {
                // A mistake in the layout is the same for every sample.
                Err(error @ crate::Error::Dataset(DatasetError::Document(_))) if surveyor.survey.samples.is_empty() => {
                    return Err(error);
                }
                Err(error) => surveyor.survey.left_out.skipped.push(loss(&id, &error)),
                Ok(()) => {}
            }
            progress.advance(1);
        }
        let Surveyor { mut survey, mut remarks, .. } = surveyor;
        survey.schema.fields.retain(|name, _| {
            let is_nowhere = remarks.get(&lacking(name)).is_some_and(|ids| ids.len() == survey.samples.len());
            !is_nowhere || remarks.shift_remove(&lacking(name)).is_none()
        });
        survey.notes.extend(remarks.iter().map(|(text, ids)| format!("{text}, in {}", abridged(ids))));
        if !survey.left_out.attributes.is_empty() {
            let attributes = abridged(survey.left_out.attributes.keys());
            survey
                .notes
                .push(format!("a store of samples keeps no attributes, such as {attributes}; --layout tree does"));
        }
        Ok(survey)
    }

    /// Each sample that can be read, and the size of what a store has of it.
    pub(crate) fn sizes(&self) -> impl Iterator<Item = (usize, u64)> {
        self.samples.iter().map(|surveyed| (surveyed.sample, surveyed.weight.size_bytes))
    }

    pub fn skipped(&self) -> &[Loss] {
        &self.left_out.skipped
    }
}

impl Surveyor<'_> {
    fn look_at(&mut self, sample: usize, id: &str) -> Result<()> {
        let (files, source) = (self.files, self.files.source_of(sample)?);
        let is_repeat = self.survey.samples.last().is_some_and(|last| last.source.stamp == source.stamp);
        let (mut weight, mut remarks, mut images, mut labels) = (Weight::default(), Vec::new(), Vec::new(), Vec::new());
        for name in files.schema().fields.keys() {
            let Some(field) = files.field(sample, name)? else {
                remarks.push(lacking(name));
                continue;
            };
            if !(is_repeat && files.is_in_files(name)) {
                weight.add(&field, flat::is_flat(&field, files));
            }
            if field.check().is_err() {
                continue;
            }
            let chunk_bytes = ArrayInfo::unchunked(field.info().chunk_shape.clone(), field.info().dtype).size_bytes();
            if chunk_bytes > self.survey.largest_chunk.1 {
                self.survey.largest_chunk = (format!("{id}: an image or a chunk of `{name}`"), chunk_bytes);
            }
            let usual = self.usual_axes.entry(name.clone()).or_insert_with(|| field.geometry.axes.clone());
            if *usual != field.geometry.axes && field.picture.is_none() && field.meaning.role.is_spatial() {
                remarks.push(format!("the axes of `{name}` are taken as {}, not {usual}", field.geometry.axes));
            }
            match field.meaning.role {
                Role::Image => images.push(field),
                Role::Labels | Role::Depth => labels.push((name, field)),
                Role::Array => {}
            }
        }
        for (name, field) in labels {
            if let Some(image) = images.first().filter(|_| !images.iter().any(|image| image.shares_grid(&field))) {
                let [own, image] = [&field, image].map(|field| shape_text(&field.spatial_shape()));
                remarks.push(format!("`{name}` is {own} but the image is {image}"));
            }
            let classes = field.meaning.classes.len() as u64;
            if field.is_one_hot() && classes > 0 && classes + u64::from(field.meaning.background) != field.channels() {
                remarks
                    .push(format!("`{name}` has {} channels but the layout names {classes} classes", field.channels()));
            }
        }
        // A file that holds many samples is looked into once.
        if self.seen_files.insert(source.files.first().cloned().unwrap_or_default()) {
            let (found, all) = (files.left_out(sample)?, &mut self.survey.left_out);
            remarks.extend(found.remarks());
            for (paths, record) in [(found.arrays, &mut all.arrays), (found.attributes, &mut all.attributes)] {
                paths.into_iter().for_each(|path| record.entry(path).or_default().push(id.into()));
            }
        }
        remarks.into_iter().for_each(|text| self.remarks.entry(text).or_default().push(id.into()));
        self.survey.samples.push(Surveyed { sample, id: id.into(), source, weight });
        Ok(())
    }
}
