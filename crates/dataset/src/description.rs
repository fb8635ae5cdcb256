//! A summary of a dataset from its metadata alone: the ids, how often each value of a column occurs, and the shapes.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_compute::DType;
use serde::Serialize;

use crate::{Dataset, Error, Field, Geometry, Meaning, Result};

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
struct VariantCounts(IndexMap<VariantKey, ArrayVariant>);

impl VariantCounts {
    fn add(&mut self, field: &Field) {
        let info = field.info();
        let key = VariantKey {
            dtype: info.dtype,
            shape: info.shape.clone(),
            axes: field.geometry.axes.clone(),
            scale_bits: field.geometry.scale().into_iter().map(f64::to_bits).collect(),
        };
        let variant = self.0.entry(key).or_insert_with(|| ArrayVariant {
            dtype: info.dtype,
            shape: info.shape.clone(),
            geometry: field.geometry.clone(),
            samples: 0,
        });
        variant.samples += 1;
    }

    fn commonest_first(self) -> Vec<ArrayVariant> {
        let mut variants: Vec<ArrayVariant> = self.0.into_values().collect();
        variants.sort_by_key(|variant| Reverse(variant.samples));
        variants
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

impl Description {
    /// Opens every field of each of `samples`, and reads values only to decide the encoding of labels.
    pub fn of(dataset: &dyn Dataset, samples: &[usize]) -> Result<Self> {
        let schema = dataset.schema();
        let mut description = Self::default();
        let mut counts_by_field: Vec<VariantCounts> = schema.fields.keys().map(|_| VariantCounts::default()).collect();
        let mut meanings = schema.fields.clone();
        for &sample in samples {
            let entry = dataset.entry(sample)?;
            let mut first_error = None;
            for (column, value) in schema.columns.iter().zip(entry.columns) {
                let value_counts = description.columns.entry(column.clone()).or_default();
                *value_counts.entry(value).or_default() += 1;
            }
            for (name, counts) in schema.fields.keys().zip(&mut counts_by_field) {
                match readable_field(dataset, sample, name) {
                    Ok(Some(field)) => {
                        description.size_bytes = description.size_bytes.saturating_add(field.info().size_bytes());
                        counts.add(&field);
                        meanings[name].adopt_encoding_of(&field);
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
        }

        for ((name, mut meaning), counts) in meanings.into_iter().zip(counts_by_field) {
            meaning.settle_encoding();
            let variants = counts.commonest_first();
            if !variants.is_empty() {
                description.fields.insert(name, FieldDescription { meaning, variants });
            }
        }
        Ok(description)
    }
}
