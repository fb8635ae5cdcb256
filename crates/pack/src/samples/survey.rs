//! Looks at every sample's metadata before anything is written, so that a bad file costs seconds and not hours.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_dataset::store::format::SampleSource;
use patchlens_dataset::{Dataset, Error as DatasetError, Field, Opened, Role, Schema, abridged};
use patchlens_formats::{ArrayInfo, shape_text, watching_for_outages};
use patchlens_hint::{Hint, Message};

use super::flat;
use super::left_out::LeftOut;
use super::size::SampleSize;
use crate::error::{Error, Result};
use crate::loss::Loss;
use crate::options::LargestChunk;
use crate::progress::{Progress, Stage};

/// What the metadata of a source's samples says, without any of their values being read.
pub struct Survey {
    /// The source's schema, without the optional fields that no sample has.
    pub schema: Schema,
    /// What was assumed, what is left out, and what looks odd.
    pub notes: Vec<Message>,
    pub(crate) left_out: LeftOut,
    /// The samples that can be read.
    pub(crate) samples: Vec<SurveyedSample>,
    pub(super) largest_chunk: LargestChunk,
}

/// A sample whose fields all open.
pub(crate) struct SurveyedSample {
    /// The sample's number in the source.
    pub(crate) number: usize,
    pub(super) id: String,
    pub(super) source: SampleSource,
    pub(crate) size: SampleSize,
}

impl Survey {
    /// Surveys the samples with these numbers. One that cannot be read is listed as skipped, and does not fail the
    /// survey as an outage does.
    pub fn new(dataset: &Opened, samples: &[usize], progress: &dyn Progress) -> Result<Self> {
        Self::visiting(dataset, samples, progress, |_| Ok(()))
    }

    /// As [`Self::new`], and calls `visit` with the number of each sample while its fields are still open.
    pub fn visiting(
        dataset: &Opened,
        samples: &[usize],
        progress: &dyn Progress,
        mut visit: impl FnMut(usize) -> patchlens_dataset::Result<()>,
    ) -> Result<Self> {
        progress.begin(Stage::Surveying, samples.len() as u64);
        let _scan = dataset.begin_scan();
        let mut surveyor = Surveyor::new(dataset);
        for &number in samples {
            let id = dataset.entry(number)?.id;
            if let Err(error) = watching_for_outages(|| surveyor.add_sample(number, &id)) {
                if error.is_outage() {
                    return Err(error);
                }
                // A mistake in the layout would fail every sample, so it ends the survey if none has succeeded yet.
                if matches!(error, Error::Dataset(DatasetError::Document(_))) && surveyor.survey.samples.is_empty() {
                    return Err(error);
                }
                surveyor.survey.left_out.skipped.push(sample_loss(&id, &error));
            }
            visit(number)?;
            progress.advance(1);
        }
        surveyor.survey.schema.unit = dataset.unit()?.map(str::to_owned);
        Ok(surveyor.finish())
    }

    /// The samples and archives that cannot be read.
    pub fn skipped(&self) -> &[Loss] {
        &self.left_out.skipped
    }
}

/// The record of a sample that is skipped because of `error`.
pub(super) fn sample_loss(id: &str, error: &Error) -> Loss {
    let reason = match error {
        // The messages of these errors start with the id, which the loss has already.
        Error::Dataset(DatasetError::Sample { cause, .. } | DatasetError::MissingFile { cause, .. }) => cause.clone(),
        other => other.message(),
    };
    Loss { path: id.into(), reason }
}

/// The record of a damaged archive, from a message of the form `path: reason`.
fn archive_loss(message: &str) -> Loss {
    let (path, reason) = message.split_once(": ").unwrap_or((message, ""));
    Loss { path: path.into(), reason: reason.into() }
}

/// A survey in progress.
struct Surveyor<'a> {
    dataset: &'a Opened,
    survey: Survey,
    /// For each warning, the ids of the samples that it applies to.
    warnings: IndexMap<String, Vec<String>>,
    /// For each field, the axes that it has in the first sample that has it.
    first_axes: IndexMap<String, String>,
    /// The files whose unused contents have been listed.
    inspected_files: HashSet<String>,
}

/// A field of labels or depths, which should lie on the grid of one of its sample's images.
struct Overlay<'a> {
    name: &'a str,
    field: Arc<Field>,
}

impl<'a> Surveyor<'a> {
    fn new(dataset: &'a Opened) -> Self {
        let left_out = LeftOut {
            files: dataset.files().map_or(Vec::new(), |files| files.unused_files().into()),
            skipped: dataset.archive_damage().iter().map(|message| archive_loss(message)).collect(),
            ..LeftOut::default()
        };
        let survey = Survey {
            schema: dataset.schema().clone(),
            notes: dataset.source_notes(),
            left_out,
            samples: Vec::new(),
            largest_chunk: LargestChunk::default(),
        };
        Self {
            dataset,
            survey,
            warnings: IndexMap::new(),
            first_axes: IndexMap::new(),
            inspected_files: HashSet::new(),
        }
    }

    /// Opens each of a sample's fields, and adds the sample to the survey if they all open.
    fn add_sample(&mut self, number: usize, id: &str) -> Result<()> {
        let dataset = self.dataset;
        let source = dataset.source_of(number)?;
        let has_files_of_previous = self.survey.samples.last().is_some_and(|last| last.source.stamp == source.stamp);
        let mut size = SampleSize::default();
        let mut warnings = Vec::new();
        let mut images = Vec::new();
        let mut overlays = Vec::new();
        for name in dataset.schema().fields.keys() {
            let Some(field) = dataset.own_field(number, name)? else {
                warnings.push(missing_field_warning(name));
                continue;
            };
            let is_shared_with_previous = has_files_of_previous && dataset.is_in_files(name);
            if !is_shared_with_previous {
                if flat::is_flat(&field, dataset) {
                    size.add_flat(&field);
                } else {
                    size.add_array(&field);
                }
            }
            // An image that does not decode is stored as bytes, and has no grid to look at.
            if field.check().is_err() {
                continue;
            }
            self.survey.schema.fields[name].adopt_encoding_of(&field);
            self.track_largest_chunk(id, name, &field);
            self.warn_of_unusual_axes(name, &field, &mut warnings);
            let named_channels = field.meaning.channel_names.len() as u64;
            if named_channels > field.channels() {
                warnings.push(format!(
                    "the dataset names {named_channels} channels, but `{name}` has {}",
                    field.channels()
                ));
            }
            let Some(field) = dataset.field(number, name)? else { continue };
            match field.meaning.role {
                Role::Image => images.push(field),
                Role::Labels | Role::Depth => overlays.push(Overlay { name, field }),
                Role::Array => {}
            }
        }
        for overlay in overlays {
            overlay.warn_of_mismatches(&images, &mut warnings);
        }
        // A file that holds many samples is inspected only once.
        let is_new_file = self.inspected_files.insert(source.files.first().cloned().unwrap_or_default());
        if is_new_file {
            self.record_unused_contents(number, id, &mut warnings)?;
        }

        for warning in warnings {
            self.warnings.entry(warning).or_default().push(id.into());
        }
        self.survey.samples.push(SurveyedSample { number, id: id.into(), source, size });
        Ok(())
    }

    fn track_largest_chunk(&mut self, id: &str, name: &str, field: &Field) {
        let size_bytes = ArrayInfo::unchunked(field.info().chunk_shape.clone(), field.info().dtype).size_bytes();
        if size_bytes > self.survey.largest_chunk.size_bytes {
            let name = format!("{id}: an image or a chunk of `{name}`");
            self.survey.largest_chunk = LargestChunk { name, size_bytes };
        }
    }

    /// Warns if a field's axes, which may have been guessed from its shape, differ from those in the first sample.
    fn warn_of_unusual_axes(&mut self, name: &str, field: &Field, warnings: &mut Vec<String>) {
        let axes = &field.geometry.axes;
        let usual = self.first_axes.entry(name.into()).or_insert_with(|| axes.clone());
        if usual != axes && field.picture.is_none() && field.meaning.role.is_spatial() {
            warnings.push(format!("the axes of `{name}` are taken as {axes}, not {usual}"));
        }
    }

    /// Records the arrays and attributes in a sample's files that no field uses.
    fn record_unused_contents(&mut self, number: usize, id: &str, warnings: &mut Vec<String>) -> Result<()> {
        let Some(files) = self.dataset.files() else { return Ok(()) };
        let unused = files.left_out(number)?;
        warnings.extend(unused.notes());
        let left_out = &mut self.survey.left_out;
        for path in unused.arrays {
            left_out.arrays.entry(path).or_default().push(id.into());
        }
        for path in unused.attributes {
            left_out.attributes.entry(path).or_default().push(id.into());
        }
        Ok(())
    }

    /// Drops the fields that no sample has, and turns each warning into one note.
    fn finish(self) -> Survey {
        let Self { mut survey, mut warnings, .. } = self;
        for name in self.dataset.schema().fields.keys() {
            let warning = missing_field_warning(name);
            if warnings.get(&warning).is_some_and(|ids| ids.len() == survey.samples.len()) {
                warnings.shift_remove(&warning);
                survey.schema.fields.shift_remove(name);
            }
        }
        for meaning in survey.schema.fields.values_mut() {
            meaning.settle_encoding();
        }
        for (warning, ids) in warnings {
            let note = Message::from(format!("{warning}, in {}", abridged(ids)));
            // A store that is packed again brings the notes of its own survey.
            if !survey.notes.contains(&note) {
                survey.notes.push(note);
            }
        }
        if !survey.left_out.attributes.is_empty() {
            let attributes = abridged(survey.left_out.attributes.keys());
            let note = Message::from(format!("a store of samples keeps no attributes, such as {attributes}; "));
            survey.notes.push(note.hint(Hint::TreeLayout).then(" does"));
        }
        survey
    }
}

impl Overlay<'_> {
    /// Warns if the field lies on none of the images' grids, or if its number of channels does not match the declared
    /// classes.
    fn warn_of_mismatches(&self, images: &[Arc<Field>], warnings: &mut Vec<String>) {
        let Self { name, field } = self;
        if let Some(first_image) = images.first()
            && !images.iter().any(|image| image.shares_grid(field))
        {
            let own_shape = shape_text(&field.spatial_shape());
            let image_shape = shape_text(&first_image.spatial_shape());
            warnings.push(format!("`{name}` is {own_shape} but the image is {image_shape}"));
        }
        let classes = field.meaning.classes.len() as u64;
        let channels = field.channels_without_alpha();
        if field.is_one_hot() && classes > 0 && classes + u64::from(field.meaning.background) != channels {
            warnings.push(format!("`{name}` has {channels} channels but the layout names {classes} classes"));
        }
    }
}

fn missing_field_warning(name: &str) -> String {
    format!("there is no `{name}`")
}
