//! Packing samples.

mod arrays;
mod copy;
mod estimate;
mod flat;
mod folder;
mod held;
mod index;
mod levels;
mod merge;
mod ome;
mod plan;
mod publish;
mod run;
mod segment;
mod stock;
mod stream;
mod survey;

use std::collections::HashSet;

pub(crate) use copy::load_in_parallel;
use patchlens_compute::DType;
use patchlens_dataset::store::format::LayoutRecord;
use patchlens_dataset::{Dataset, Files, Schema, abridged};
use plan::Item;
use serde::{Deserialize, Serialize};
use stock::{Matched, Stock};
pub(crate) use survey::LeftOut;
pub use survey::Survey;

use crate::{Counts, Error, Existing, Output, Progress, Result, last_part};

/// What is to be done, which has touched nothing yet.
pub struct Plan<'a> {
    output: &'a Output,
    files: Option<&'a Files>,
    stock: Stock,
    description: Description,
    segments: Vec<Vec<Item>>,
    counts: Counts,
    /// For whoever runs the pack. The description's are for whoever reads the store.
    remarks: Vec<String>,
}

/// What a store will say of itself. It is also a part's report.
#[derive(Serialize, Deserialize)]
struct Description {
    schema: Schema,
    layout: LayoutRecord,
    source: String,
    notes: Vec<String>,
    #[serde(default)]
    listed_twice: Vec<String>,
    left_out: LeftOut,
    /// Those of the source's samples that it is to hold.
    ids: Vec<String>,
    renamed: Vec<String>,
    existing: Existing,
}

impl<'a> Plan<'a> {
    /// Surveys `samples`, and finds those that are packed already.
    pub fn new(output: &'a Output, files: &'a Files, samples: &[usize], progress: &dyn Progress) -> Result<Self> {
        let (stock, options, mut remarks) = (Stock::take(output)?, &output.options, Vec::new());
        let ids = (0..files.sample_count()).map(|sample| Ok(files.entry(sample)?.id)).collect::<Result<Vec<_>>>()?;
        // Files are deleted once they are packed, and a table may name those that have not been fetched.
        let (mut present, mut awaited) = (Vec::new(), Vec::new());
        for &sample in samples {
            match stock.newest(&ids[sample]) {
                Some(row) if files.source_of(sample).is_ok_and(|source| source.is_remnant_of(row.source())) => {}
                None if options.existing == Existing::Resume && !files.has_files(sample) => awaited.push(&ids[sample]),
                _ => present.push(sample),
            }
        }
        remarks.extend((!awaited.is_empty()).then(|| format!("there are no files yet for {}", abridged(awaited))));
        let mut survey = Survey::new(files, &present, progress)?;
        if !survey.skipped().is_empty() && (!options.skips || survey.samples.is_empty() && stock.published.is_empty()) {
            return Err(Error::Unsupported(survey.left_out.skipped));
        }
        remarks.extend(options.overrun(&survey.largest_chunk.0, survey.largest_chunk.1)?);
        let selected: HashSet<&usize> = samples.iter().collect();
        survey.left_out.unselected =
            (0..ids.len()).filter(|sample| !selected.contains(sample)).map(|sample| ids[sample].clone()).collect();

        let kept = stock.others(&survey.samples.iter().map(|sample| sample.id.as_str()).collect(), options.share);
        let earlier =
            kept.chunk_by(|a, b| std::sync::Arc::ptr_eq(&a.held, &b.held)).map(|rows| rows[0].held.segment.schema());
        let base = stock.base.iter().map(|root| &root.schema);
        let schema =
            plan::united(output, base.chain(earlier).chain((!survey.samples.is_empty()).then_some(&survey.schema)))?;
        let mut matched = stock.matched(files, &schema, &survey.samples, &kept)?;
        matched.remarks.extend(remarks);

        let (document, mut notes) = (&files.layout().document, survey.notes);
        let layout = LayoutRecord {
            name: last_part(&document.name),
            toml: document.text.to_string(),
            recipe: files.layout().recipe.clone(),
        };

        let known: HashSet<&String> = ids.iter().collect();
        let lost = abridged(output.planned().iter().filter(|id| !known.contains(id) && stock.newest(id).is_none()));
        notes.extend((!lost.is_empty()).then(|| format!("{lost} left the source before being packed")));
        let ids = survey.samples.into_iter().map(|sample| sample.id).collect();
        let (source, renamed) = (last_part(&files.name()), matched.renamed.clone());
        let description = Description {
            schema,
            layout,
            source,
            notes,
            listed_twice: files.health_context().listed_twice,
            left_out: survey.left_out,
            ids,
            renamed,
            existing: options.existing,
        };
        Ok(Self::of(output, Some(files), stock, description, matched))
    }

    fn of(
        output: &'a Output,
        files: Option<&'a Files>,
        stock: Stock,
        mut description: Description,
        matched: Matched,
    ) -> Self {
        let Matched { items, counts, remarks, .. } = matched;
        // Samples that were packed at different times may leave gaps in a column of whole numbers.
        let Schema { columns, numbers, .. } = &mut description.schema;
        for (column, name) in columns.iter().enumerate() {
            let cells = || items.iter().map(|item| &item.entry.columns[column]);
            if numbers.get(name) == Some(&DType::Int64) && cells().any(|cell| cell.parse::<i64>().is_err()) {
                match cells().any(|cell| cell.parse::<i64>().is_ok_and(|number| number.unsigned_abs() > 1 << 53)) {
                    true => numbers.shift_remove(name),
                    false => numbers.insert(name.clone(), DType::Float64),
                };
            }
        }
        Self { output, files, segments: stock.segments(items), stock, description, counts, remarks }
    }
}
