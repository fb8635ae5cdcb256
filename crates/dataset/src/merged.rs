//! Several datasets as one, such as the scans of two hospitals.

use std::collections::HashSet;
use std::sync::Arc;

use patchlens_hint::Message;

use crate::categories::CategoryCache;
use crate::facts::FactCache;
use crate::labels::unless_faulty;
use crate::{Alignment, Dataset, Entry, Error, Field, Result, Schema, abridged, natural_order};

/// The column that says which dataset a sample comes from.
const SOURCE_COLUMN: &str = "source";

/// The samples of several datasets, with the fields and columns of them all.
pub struct Merged {
    parts: Vec<Arc<dyn Dataset>>,
    /// A name for each part, without a slash. No two are the same.
    labels: Vec<String>,
    /// Whether each id starts with its part's label, because two parts share an id.
    has_labelled_ids: bool,
    schema: Schema,
    /// The number of the column with each sample's label, unless a part has a column of that name itself.
    source_column: Option<usize>,
    samples: Vec<SampleOfPart>,
    /// The unit of the first part that has one, to which the others are converted.
    unit: Option<String>,
    notes: Vec<Message>,
    categories: CategoryCache,
    facts: FactCache,
}

/// Where a sample of a [`Merged`] dataset comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleOfPart {
    pub part: usize,
    /// The sample's number in that part.
    pub sample: usize,
}

struct NamedSample {
    id: String,
    place: SampleOfPart,
}

impl Merged {
    /// It is an error if a field means something else in one part than in another.
    pub fn new(parts: Vec<Arc<dyn Dataset>>) -> Result<Self> {
        let labels = distinct_labels(&parts);
        let mut schema =
            Schema::united(parts.iter().map(|part| part.schema())).map_err(|fields| Error::Unjoinable {
                location: names_of(&parts),
                cause: format!("they differ in the role or the classes of {}", abridged(fields)),
            })?;
        let mut source_column = None;
        if schema.column(SOURCE_COLUMN).is_none() && !schema.fields.contains_key(SOURCE_COLUMN) {
            source_column = Some(schema.columns.len());
            schema.columns.push(SOURCE_COLUMN.into());
        }
        widen_columns_with_gaps(&mut schema, &parts);

        let mut named = Vec::new();
        for (part, dataset) in parts.iter().enumerate() {
            for sample in 0..dataset.sample_count() {
                named.push(NamedSample { id: dataset.entry(sample)?.id, place: SampleOfPart { part, sample } });
            }
        }
        let mut notes = notes_on_missing_fields(&schema, &parts);
        let shared_id = first_shared_id(&named);
        if let Some(id) = &shared_id {
            notes.push(format!("two sources have a sample {id}, so each id starts with its source's name").into());
            for sample in &mut named {
                sample.id = format!("{}/{}", labels[sample.place.part], sample.id);
            }
        }
        named.sort_by(|a, b| natural_order(&a.id, &b.id));
        Ok(Self {
            unit: first_unit(&parts)?,
            parts,
            labels,
            has_labelled_ids: shared_id.is_some(),
            schema,
            source_column,
            samples: named.into_iter().map(|sample| sample.place).collect(),
            notes,
            categories: CategoryCache::default(),
            facts: FactCache::default(),
        })
    }

    pub fn notes(&self) -> &[Message] {
        &self.notes
    }

    pub fn origin(&self, sample: usize) -> SampleOfPart {
        self.samples[sample]
    }
}

fn names_of(parts: &[Arc<dyn Dataset>]) -> String {
    Vec::from_iter(parts.iter().map(|part| part.name())).join(" + ")
}

/// The name of each part's folder or file. If two have the same, each also gets its number from 1.
fn distinct_labels(parts: &[Arc<dyn Dataset>]) -> Vec<String> {
    let label_of = |part: &Arc<dyn Dataset>| {
        let name = part.name();
        let last = name.trim_end_matches('/').rsplit(['/', '\\']).next().unwrap_or_default();
        last.trim_end_matches(".zarr").to_owned()
    };
    let labels: Vec<String> = parts.iter().map(label_of).collect();
    if HashSet::<&String>::from_iter(&labels).len() == labels.len() {
        return labels;
    }
    (1..).zip(labels).map(|(number, label)| format!("{label}-{number}")).collect()
}

fn first_shared_id(samples: &[NamedSample]) -> Option<String> {
    let mut seen = HashSet::with_capacity(samples.len());
    for sample in samples {
        let is_new = seen.insert(&sample.id);
        if !is_new {
            return Some(sample.id.clone());
        }
    }
    None
}

/// A column of integers that some part lacks, or has as floats, is float64.
fn widen_columns_with_gaps(schema: &mut Schema, parts: &[Arc<dyn Dataset>]) {
    for (name, dtype) in &mut schema.numbers {
        let dtype_in = |schema: &Schema| schema.numbers.get(&schema.columns[schema.column(name)?]).copied();
        if parts.iter().any(|part| dtype_in(part.schema()) != Some(*dtype)) {
            *dtype = patchlens_compute::DType::Float64;
        }
    }
}

fn notes_on_missing_fields(schema: &Schema, parts: &[Arc<dyn Dataset>]) -> Vec<Message> {
    let mut notes = Vec::new();
    for part in parts {
        let missing = abridged(schema.fields.keys().filter(|&name| !part.schema().fields.contains_key(name)));
        if !missing.is_empty() {
            notes.push(format!("{} has no {missing}, which another source has", part.name()).into());
        }
    }
    notes
}

fn first_unit(parts: &[Arc<dyn Dataset>]) -> Result<Option<String>> {
    for part in parts.iter().filter(|part| part.sample_count() > 0) {
        let Some((name, _)) = part.schema().fields.iter().find(|(_, meaning)| meaning.role.is_spatial()) else {
            continue;
        };
        if let Some(unit) = unless_faulty(part.field(0, name))?.flatten().and_then(|field| field.geometry.unit.clone())
        {
            return Ok(Some(unit));
        }
    }
    Ok(None)
}

impl Dataset for Merged {
    fn name(&self) -> String {
        names_of(&self.parts)
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn sample_count(&self) -> usize {
        self.samples.len()
    }

    fn entry(&self, sample: usize) -> Result<Entry> {
        let SampleOfPart { part, sample } = self.samples[sample];
        let dataset = &self.parts[part];
        let mut entry = dataset.entry(sample)?.converted(dataset.schema(), &self.schema);
        if let Some(column) = self.source_column {
            entry.columns[column].clone_from(&self.labels[part]);
        }
        if self.has_labelled_ids {
            entry.id = format!("{}/{}", self.labels[part], entry.id);
        }
        Ok(entry)
    }

    fn field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        let SampleOfPart { part, sample } = self.samples[sample];
        let Some(mut field) = self.parts[part].field(sample, name)? else { return Ok(None) };
        if let Some(geometry) = self.unit.as_ref().and_then(|unit| field.geometry.converted_to(unit)) {
            Arc::make_mut(&mut field).geometry = geometry;
        }
        Ok(Some(field))
    }

    fn own_field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        let SampleOfPart { part, sample } = self.samples[sample];
        self.parts[part].own_field(sample, name)
    }

    fn alignment(&self, sample: usize, name: &str) -> Result<Alignment> {
        let SampleOfPart { part, sample } = self.samples[sample];
        self.parts[part].alignment(sample, name)
    }

    fn categories(&self, column: usize) -> Result<Arc<[String]>> {
        self.categories.get(self, column)
    }

    fn facts(&self) -> &FactCache {
        &self.facts
    }

    fn id_in_source<'a>(&self, id: &'a str) -> &'a str {
        id.split_once('/').filter(|_| self.has_labelled_ids).map_or(id, |(_label, id)| id)
    }
}
