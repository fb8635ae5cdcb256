//! Packing samples.

mod arrays;
mod copy;
mod estimate;
mod flat;
mod folder;
mod held;
mod index;
mod levels;
mod ome;
mod plan;
mod publish;
mod run;
mod segment;
mod stream;
mod survey;

use std::collections::HashSet;

pub(crate) use copy::load_in_parallel;
use patchlens_compute::DType;
use patchlens_dataset::store::format::LayoutRecord;
use patchlens_dataset::{Dataset, Files, Schema, abridged};
use plan::{Item, Stock};
use serde::{Deserialize, Serialize};
pub(crate) use survey::LeftOut;
pub use survey::Survey;

use crate::{Counts, Error, Existing, Output, Progress, Result, commit, last_part};

/// Beside the unfinished work: the ids that it was to hold.
const PLANNED: &str = "planned.json";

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
    left_out: LeftOut,
    /// Those of the source's samples that it is to hold.
    ids: Vec<String>,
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
        let base = stock.base.iter().filter(|_| !kept.is_empty()).map(|root| &root.schema);
        let schema =
            plan::united(output, base.chain(earlier).chain((!survey.samples.is_empty()).then_some(&survey.schema)))?;
        let mut counts = Counts { kept: kept.len() as u64, ..Counts::default() };
        let mut items = kept.iter().map(|row| Item::held(row, &schema)).collect::<Result<Vec<_>>>()?;
        let sources: HashSet<&str> = survey.samples.iter().map(|sample| sample.source.stamp.as_str()).collect();
        let twins =
            abridged(kept.iter().filter(|row| sources.contains(row.source().stamp.as_str())).map(|row| row.id()));
        remarks.extend((!twins.is_empty()).then(|| format!("kept {twins}, whose files now go by other ids as well")));
        for surveyed in &survey.samples {
            items.push(stock.item(files, &schema, surveyed, &mut counts)?);
        }

        let (document, mut notes) = (&files.layout().document, survey.notes);
        let layout = LayoutRecord {
            name: last_part(&document.name),
            toml: document.text.to_string(),
            recipe: files.layout().recipe.clone(),
        };
        let planned =
            output.earlier_work().and_then(|_| commit::read_json::<Vec<String>>(&output.staging.join(PLANNED)).ok()?);
        let known: HashSet<&String> = ids.iter().collect();
        let lost = abridged(planned.iter().flatten().filter(|id| !known.contains(id) && stock.newest(id).is_none()));
        notes.extend((!lost.is_empty()).then(|| format!("{lost} left the source before being packed")));
        let ids = survey.samples.into_iter().map(|sample| sample.id).collect();
        let description =
            Description { schema, layout, source: last_part(&files.name()), notes, left_out: survey.left_out, ids };
        Ok(Self::of_items(output, Some(files), stock, description, items, counts, remarks))
    }

    /// Puts together what the parts packed. It needs no source.
    pub fn merging(output: &'a Output) -> Result<Self> {
        let (stock, mut reports) = (Stock::take(output)?, output.part_reports::<Description>()?);
        let mut description = reports.pop().expect("there is at least one part");
        let skipped = &mut description.left_out.skipped;
        for loss in reports.iter().flat_map(|report| &report.left_out.skipped) {
            skipped.extend((!skipped.contains(loss)).then(|| loss.clone()));
        }
        let is_skipped = |id: &&String| skipped.iter().any(|loss| loss.path == **id);
        let ids = description.ids.iter().chain(reports.iter().flat_map(|report| &report.ids));
        let missing =
            abridged(ids.filter(|id| stock.newest(id).is_none() && !is_skipped(id)).collect::<indexmap::IndexSet<_>>());
        if !missing.is_empty() {
            return Err(output.conflict(&format!(
                "no part packed {missing}, as they had different sources or flags; finish with --resume"
            )));
        }
        let rows = stock.others(&HashSet::new(), output.options.share);
        let schemas = stock.staged.iter().map(|held| held.segment.schema());
        description.schema = plan::united(output, std::iter::once(&description.schema).chain(schemas))?;
        let items = rows.iter().map(|row| Item::held(row, &description.schema)).collect::<Result<Vec<_>>>()?;
        let unchanged = description.ids.iter().filter(|id| stock.newest(id).is_some()).count() as u64;
        let counts = Counts { unchanged, kept: items.len() as u64 - unchanged, ..Counts::default() };
        Ok(Self::of_items(output, None, stock, description, items, counts, Vec::new()))
    }

    fn of_items(
        output: &'a Output,
        files: Option<&'a Files>,
        stock: Stock,
        mut description: Description,
        items: Vec<Item>,
        counts: Counts,
        remarks: Vec<String>,
    ) -> Self {
        // Samples that were packed at different times may leave gaps in a column of whole numbers.
        let Schema { columns, numbers, .. } = &mut description.schema;
        for (column, name) in columns.iter().enumerate().filter(|_| counts.kept > 0) {
            let cells = || items.iter().map(|item| &item.entry.columns[column]);
            if numbers.contains_key(name) && cells().any(|cell| cell.parse::<i64>().is_err()) {
                match cells().any(|cell| cell.parse::<i64>().is_ok_and(|number| number.unsigned_abs() > 1 << 53)) {
                    true => numbers.shift_remove(name),
                    false => numbers.insert(name.clone(), DType::Float64),
                };
            }
        }
        Self { output, files, segments: stock.segments(items), stock, description, counts, remarks }
    }
}
