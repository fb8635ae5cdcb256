//! A summary of a dataset, from its metadata alone.

use indexmap::IndexMap;
use patchlens_compute::DType;
use serde::Serialize;

use crate::{Dataset, Geometry, Meaning, Result};

pub struct Description {
    pub ids: Vec<String>,
    /// Of every array, once decoded.
    pub size_bytes: u64,
    /// For each column, the number of samples with each value.
    pub columns: IndexMap<String, IndexMap<String, u64>>,
    /// The fields that at least one sample has.
    pub fields: IndexMap<String, FieldDescription>,
}

#[derive(Serialize)]
pub struct FieldDescription {
    #[serde(flatten)]
    pub meaning: Meaning,
    /// The commonest first.
    pub forms: Vec<Form>,
}

/// A shape, dtype and geometry that some samples share.
#[derive(Serialize)]
pub struct Form {
    pub dtype: DType,
    pub shape: Vec<u64>,
    #[serde(flatten)]
    pub geometry: Geometry,
    pub samples: u64,
}

impl Description {
    pub fn of(dataset: &dyn Dataset, samples: &[usize]) -> Result<Self> {
        let schema = dataset.schema();
        let mut description =
            Self { ids: Vec::new(), size_bytes: 0, columns: IndexMap::new(), fields: IndexMap::new() };
        let mut forms: Vec<IndexMap<_, Form>> = schema.fields.keys().map(|_| IndexMap::new()).collect();
        for &sample in samples {
            let entry = dataset.entry(sample)?;
            description.ids.push(entry.id);
            for (column, value) in schema.columns.iter().zip(entry.columns) {
                *description.columns.entry(column.clone()).or_default().entry(value).or_default() += 1;
            }
            for (name, forms) in schema.fields.keys().zip(&mut forms) {
                let Some(field) = dataset.field(sample, name)? else { continue };
                let (info, geometry) = (field.info(), &field.geometry);
                description.size_bytes = description.size_bytes.saturating_add(info.size_bytes());
                let spacing: Vec<u64> = geometry.scale().into_iter().map(f64::to_bits).collect();
                let form =
                    || Form { dtype: info.dtype, shape: info.shape.clone(), geometry: geometry.clone(), samples: 0 };
                forms
                    .entry((info.dtype, info.shape.clone(), geometry.axes.clone(), spacing))
                    .or_insert_with(form)
                    .samples += 1;
            }
        }
        for ((name, meaning), forms) in schema.fields.iter().zip(forms).filter(|(_, forms)| !forms.is_empty()) {
            let mut forms: Vec<Form> = forms.into_values().collect();
            forms.sort_by_key(|form| std::cmp::Reverse(form.samples));
            description.fields.insert(name.clone(), FieldDescription { meaning: meaning.clone(), forms });
        }
        Ok(description)
    }
}
