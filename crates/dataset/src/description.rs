//! A summary of a dataset from its metadata alone: the ids, how often each value of a column occurs, and the shapes.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_compute::DType;
use serde::Serialize;

use crate::{Dataset, Error, Field, Geometry, Meaning, Result, abridged};

/// A smaller angle than this is the rounding of a header, and no tilt.
const MIN_OBLIQUITY_DEGREES: f64 = 0.1;

/// What some samples of a dataset hold.
#[derive(Default)]
pub struct Description {
    pub ids: Vec<String>,
    /// The size of all the arrays, once they are decoded.
    pub size_bytes: u64,
    /// For each column, the number of samples with each value.
    pub columns: IndexMap<String, IndexMap<String, u64>>,
    /// The fields that at least one sample has.
    pub fields: IndexMap<String, FieldDescription>,
    /// The samples with a field that cannot be opened. Such a field counts towards no variant.
    pub unreadable: Vec<UnreadableSample>,
    /// The samples to which each note on aligning or converting a field applies, by their numbers within `ids`.
    alignment_notes: IndexMap<String, Vec<usize>>,
}

/// A sample of which some file cannot be read.
#[derive(Serialize)]
pub struct UnreadableSample {
    pub id: String,
    /// The error of the first such file, which names it.
    pub reason: String,
}

/// What one field looks like across the samples.
#[derive(Serialize)]
pub struct FieldDescription {
    #[serde(flatten)]
    pub meaning: Meaning,
    /// The kinds of array that the samples have, with the commonest first.
    #[serde(rename = "forms")]
    pub variants: Vec<ArrayVariant>,
    /// The orientations of the samples that have an affine, with the commonest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub orientations: Vec<OrientationCount>,
}

/// An orientation that some samples share.
#[derive(Serialize)]
pub struct OrientationCount {
    /// The direction of each spatial axis in the field's order, such as `RAS`.
    pub orientation: String,
    pub samples: u64,
    /// How many of those samples are oblique.
    pub oblique: u64,
    /// The largest angle between an axis of one of them and its direction.
    pub max_obliquity_degrees: f64,
}

/// A dtype, shape and geometry that some samples share.
#[derive(Serialize)]
pub struct ArrayVariant {
    pub dtype: DType,
    pub shape: Vec<u64>,
    /// The geometry of the first sample with this variant. The others have the same axes and spacing, but their unit
    /// and affine may differ.
    #[serde(flatten)]
    pub geometry: Geometry,
    /// How many samples have this variant.
    pub samples: u64,
}

/// What two arrays must have in common to be one variant.
#[derive(PartialEq, Eq, Hash)]
struct VariantKey {
    dtype: DType,
    shape: Vec<u64>,
    axes: String,
    scale_bits: Vec<u64>,
}

/// The variants of one field that have been seen so far.
#[derive(Default)]
struct VariantCounts {
    variants: IndexMap<VariantKey, ArrayVariant>,
    orientations: IndexMap<String, OrientationCount>,
}

impl VariantCounts {
    fn add(&mut self, field: &Field) {
        let info = field.info();
        let key = VariantKey {
            dtype: info.dtype,
            shape: info.shape.clone(),
            axes: field.geometry.axes.clone(),
            scale_bits: field.geometry.scale().into_iter().map(f64::to_bits).collect(),
        };
        let variant = self.variants.entry(key).or_insert_with(|| ArrayVariant {
            dtype: info.dtype,
            shape: info.shape.clone(),
            geometry: field.geometry.clone(),
            samples: 0,
        });
        variant.samples += 1;
        self.add_orientation(&field.geometry);
    }

    fn add_orientation(&mut self, geometry: &Geometry) {
        let Some(orientation) = geometry.orientation_letters() else { return };
        let none_yet = OrientationCount { orientation, samples: 0, oblique: 0, max_obliquity_degrees: 0.0 };
        let count = self.orientations.entry(none_yet.orientation.clone()).or_insert(none_yet);
        count.samples += 1;
        let degrees = geometry.world().obliquity_degrees().unwrap_or(0.0);
        if degrees >= MIN_OBLIQUITY_DEGREES {
            count.oblique += 1;
            count.max_obliquity_degrees = count.max_obliquity_degrees.max((degrees * 10.0).round() / 10.0);
        }
    }

    fn into_description(self, meaning: Meaning) -> FieldDescription {
        let mut variants = Vec::from_iter(self.variants.into_values());
        variants.sort_by_key(|variant| Reverse(variant.samples));
        let mut orientations = Vec::from_iter(self.orientations.into_values());
        orientations.sort_by_key(|count| Reverse(count.samples));
        FieldDescription { meaning, variants, orientations }
    }
}

impl UnreadableSample {
    fn new(id: &str, error: Error) -> Self {
        let reason = match error {
            // The messages of these errors would start with the id again.
            Error::Sample { cause, .. } | Error::MissingFile { cause, .. } => cause,
            other => other.message(),
        };
        Self { id: id.to_owned(), reason: reason.to_string() }
    }
}

/// Opens a field, and fails for an image whose header does not decode, as that has no shape.
fn readable_field(dataset: &dyn Dataset, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
    let field = dataset.field(sample, name)?;
    if let Some(field) = &field {
        field.check()?;
    }
    Ok(field)
}

/// A [`Description`] that is made a sample at a time.
pub struct Describer<'a> {
    dataset: &'a dyn Dataset,
    description: Description,
    counts_by_field: Vec<VariantCounts>,
    meanings: IndexMap<String, Meaning>,
}

impl<'a> Describer<'a> {
    pub fn new(dataset: &'a dyn Dataset) -> Self {
        let fields = &dataset.schema().fields;
        let counts_by_field = fields.keys().map(|_| VariantCounts::default()).collect();
        Self { dataset, description: Description::default(), counts_by_field, meanings: fields.clone() }
    }

    /// Opens every field of a sample, and reads values only to decide the encoding of labels.
    pub fn add(&mut self, sample: usize) -> Result<()> {
        let dataset = self.dataset;
        let description = &mut self.description;
        let schema = dataset.schema();
        let entry = dataset.entry(sample)?;
        let mut first_error = None;
        for (column, value) in schema.columns.iter().zip(entry.columns) {
            let value_counts = description.columns.entry(column.clone()).or_default();
            *value_counts.entry(value).or_default() += 1;
        }
        for (name, counts) in schema.fields.keys().zip(&mut self.counts_by_field) {
            match readable_field(dataset, sample, name) {
                Ok(Some(field)) => {
                    description.size_bytes = description.size_bytes.saturating_add(field.info().size_bytes());
                    counts.add(&field);
                    self.meanings[name].adopt_encoding_of(&field);
                    if let Some(note) = dataset.alignment(sample, name)?.note(name) {
                        description.alignment_notes.entry(note).or_default().push(description.ids.len());
                    }
                }
                Ok(None) => {}
                Err(error) if error.is_outage() => return Err(error),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        if let Some(error) = first_error {
            description.unreadable.push(UnreadableSample::new(&entry.id, error));
        }
        description.ids.push(entry.id);
        Ok(())
    }

    pub fn finish(self) -> Description {
        let mut description = self.description;
        for ((name, mut meaning), counts) in self.meanings.into_iter().zip(self.counts_by_field) {
            meaning.settle_encoding();
            if !counts.variants.is_empty() {
                description.fields.insert(name, counts.into_description(meaning));
            }
        }
        description
    }
}

impl Description {
    /// Describes each of `samples`, as [`Describer::add`] does.
    pub fn of(dataset: &dyn Dataset, samples: &[usize]) -> Result<Self> {
        let mut describer = Describer::new(dataset);
        for &sample in samples {
            describer.add(sample)?;
        }
        Ok(describer.finish())
    }

    /// A note on each way in which a field is moved or converted, which names the samples.
    pub fn alignment_notes(&self) -> impl Iterator<Item = String> {
        let ids = |samples: &[usize]| abridged(samples.iter().map(|&sample| &self.ids[sample]));
        self.alignment_notes.iter().map(move |(note, samples)| format!("in {}, {note}", ids(samples)))
    }
}
