//! Plans a pack of samples: what the store will hold, in which segments, and which of that work is this pack's.
//!
//! A segment is a folder of the store that holds some samples. A pack may be split into *parts*, which are separate
//! processes that each write a range of the samples.

use std::collections::HashSet;
use std::ops::Range;

use patchlens_dataset::store::format::LayoutRecord;
use patchlens_dataset::{Dataset, Opened, Schema, abridged};
use patchlens_hint::Message;

use super::context::PackContext;
use super::description::StoreDescription;
use super::inventory::PackedInventory;
use super::left_out::LeftOut;
use super::matching::{MatchedSamples, Matcher, require_joined_fields};
use super::packed_segment::{PackedSample, segment_schemas};
use super::planned_sample::{PlannedSample, total_bytes};
use super::survey::Survey;
use super::{schema, segmenting};
use crate::error::{Error, Result};
use crate::options::Existing;
use crate::outcome::{Counts, Outcome};
use crate::output::Output;
use crate::progress::Progress;
use crate::provenance::base_name;

/// When the work is divided among parts, a sample costs as much as this many bytes besides its values.
const SAMPLE_OVERHEAD_BYTES: u64 = 64 << 10;

/// What a pack of samples is to do. Making the plan writes nothing.
pub struct SamplesPlan<'a> {
    pub(super) output: &'a Output,
    /// The source. A merge has none.
    dataset: Option<&'a Opened>,
    pub(super) inventory: PackedInventory,
    pub(super) description: StoreDescription,
    /// The samples of each segment. The segments of the store that is added to come first, under the same numbers.
    pub(super) segments: Vec<Vec<PlannedSample>>,
    pub(super) counts: Counts,
    /// Notes for whoever runs the pack. Unlike those of the description, they are not written to the store.
    run_notes: Vec<Message>,
}

impl<'a> SamplesPlan<'a> {
    /// Surveys the source's samples with these numbers, and finds those that are packed already.
    pub fn new(output: &'a Output, dataset: &'a Opened, samples: &[usize], progress: &dyn Progress) -> Result<Self> {
        let options = &output.options;
        let inventory = PackedInventory::read(output)?;
        let all_ids: Vec<String> =
            (0..dataset.sample_count()).map(|number| Ok(dataset.entry(number)?.id)).collect::<Result<_>>()?;
        for &sample in samples {
            if let Some(packed) = inventory.newest(&all_ids[sample]) {
                require_joined_fields(dataset, sample, packed)?;
            }
        }
        let availability = Availability::of(samples, &all_ids, dataset, &inventory, options.existing);

        let mut survey = Survey::new(dataset, &availability.present, progress)?;
        let has_nothing_to_store = survey.samples.is_empty() && inventory.published.is_empty();
        if !survey.skipped().is_empty() && (!options.skips_unsupported || has_nothing_to_store) {
            return Err(Error::Unsupported(survey.left_out.skipped));
        }
        let memory_warning = options.memory_warning(&survey.largest_chunk)?;
        survey.left_out.unselected = unselected_ids(&all_ids, samples);
        if let Some(store) = dataset.store() {
            survey.left_out.inherit(LeftOut::of_record(&store.left_out_record()?.unwrap_or_default()));
        }

        let surveyed_ids = survey.samples.iter().map(|sample| sample.id.as_str()).collect();
        let others = inventory.all_except(&surveyed_ids, options.share);
        let schema = store_schema(output, &inventory, &others, &survey)?;
        let matcher = Matcher { inventory: &inventory, dataset, schema: &schema };
        let mut matched = matcher.match_all(&survey.samples, &others)?;
        if !availability.awaited.is_empty() {
            matched.notes.push(format!("there are no files yet for {}", abridged(availability.awaited)).into());
        }
        if let Some(warning) = memory_warning {
            matched.notes.push(warning);
        }
        if let Some(note) = vanished_samples_note(output, &all_ids, &inventory) {
            survey.notes.push(note);
        }

        let description = StoreDescription {
            schema,
            layout: layout_record(dataset),
            source: base_name(&dataset.name()),
            notes: survey.notes,
            listed_twice: dataset.health_context()?.listed_twice,
            left_out: survey.left_out,
            ids: survey.samples.into_iter().map(|sample| sample.id).collect(),
            renamed: matched.renamed.clone(),
            existing: options.existing,
        };
        Ok(Self::from_matched(output, Some(dataset), inventory, description, matched))
    }

    /// Finishes a plan whose samples have been decided.
    pub(super) fn from_matched(
        output: &'a Output,
        dataset: Option<&'a Opened>,
        inventory: PackedInventory,
        mut description: StoreDescription,
        matched: MatchedSamples,
    ) -> Self {
        schema::widen_integer_columns(&mut description.schema, &matched.samples);
        let segments = segmenting::assign(&inventory.published, matched.samples);
        Self { output, dataset, inventory, description, segments, counts: matched.counts, run_notes: matched.notes }
    }

    /// Whether the store already has the segment with this number, exactly as it is planned.
    fn is_published_as_planned(&self, number: usize) -> bool {
        let Some(published) = self.inventory.published.get(number) else { return false };
        let planned = &self.segments[number];
        let schema = &self.description.schema;
        published.sample_count() == planned.len()
            && published.samples().zip(planned).all(|(packed, planned)| planned.is_recorded_as(&packed, schema))
    }

    /// For each segment, the range of its samples that this pack has to write.
    ///
    /// The samples to write are taken in order, and their total cost is divided evenly among the parts. A run of
    /// samples that share their files is never split, and goes to the part in which its midpoint falls.
    pub(super) fn own_ranges(&self) -> Vec<Range<usize>> {
        let to_write: Vec<&[PlannedSample]> = (0..self.segments.len())
            .map(|number| if self.is_published_as_planned(number) { &[] } else { &self.segments[number][..] })
            .collect();
        let total_cost = to_write.iter().map(|samples| cost(samples)).fold(0, u64::saturating_add);

        let mut ranges = Vec::new();
        let mut cost_so_far = 0;
        for samples in to_write {
            let mut own = 0..0;
            let mut start = 0;
            for same_files in samples.chunk_by(PlannedSample::has_same_files) {
                let end = start + same_files.len();
                let middle = (cost_so_far + cost(same_files) / 2).min(total_cost - 1);
                if self.output.options.share.includes(middle, total_cost) {
                    own = if own.is_empty() { start..end } else { own.start..end };
                }
                cost_so_far = cost_so_far.saturating_add(cost(same_files));
                start = end;
            }
            ranges.push(own);
        }
        ranges
    }

    /// The samples that this pack has to read from the source.
    pub(super) fn unread_samples(&self) -> Vec<&PlannedSample> {
        let own_samples = self.segments.iter().zip(self.own_ranges()).flat_map(|(samples, range)| &samples[range]);
        own_samples.filter(|sample| sample.is_unread()).collect()
    }

    /// The size of the values that are still to be read.
    pub fn size_bytes(&self) -> u64 {
        total_bytes(self.unread_samples())
    }

    pub(super) fn context<'b>(&'b self, progress: &'b dyn Progress) -> PackContext<'b> {
        PackContext { dataset: self.dataset, schema: &self.description.schema, options: &self.output.options, progress }
    }

    /// The outcome that the pack will have if no more samples are skipped, without the size of the store.
    pub(super) fn expected_outcome(&self) -> Outcome {
        let mut counts = self.counts;
        if self.output.options.share.is_part() {
            let new = self.unread_samples().len() as u64;
            let own: u64 = self.own_ranges().iter().map(|range| range.len() as u64).sum();
            counts = Counts { new, unchanged: own - new, ..Counts::default() };
        }
        Outcome {
            counts,
            read_bytes: self.size_bytes(),
            stored_bytes: None,
            skipped: self.description.left_out.skipped.clone(),
            notes: self.description.notes.iter().chain(&self.run_notes).cloned().collect(),
        }
    }
}

/// What writing these samples costs, in bytes, for dividing the work among parts.
fn cost(samples: &[PlannedSample]) -> u64 {
    samples.iter().map(|sample| sample.size.total_bytes + SAMPLE_OVERHEAD_BYTES).fold(0, u64::saturating_add)
}

/// Which of the selected samples have their files.
///
/// A dataset that does not fit the disk is fetched, packed and deleted a few samples at a time. So a table may name
/// both samples whose files have gone and samples whose files have not come yet.
#[derive(Default)]
struct Availability<'a> {
    /// The numbers of the samples to survey. Those that are packed, and have since lost files, are not among them.
    present: Vec<usize>,
    /// The ids of the samples that are not packed and have no files yet.
    awaited: Vec<&'a str>,
}

impl<'a> Availability<'a> {
    fn of(
        selected: &[usize],
        all_ids: &'a [String],
        dataset: &Opened,
        inventory: &PackedInventory,
        existing: Existing,
    ) -> Self {
        let mut availability = Self::default();
        for &number in selected {
            let id = &all_ids[number];
            match inventory.newest(id) {
                Some(packed) if dataset.source_of(number).is_ok_and(|source| source.is_remnant_of(packed.source())) => {
                }
                None if existing == Existing::Resume && !dataset.has_files(number) => availability.awaited.push(id),
                _ => availability.present.push(number),
            }
        }
        availability
    }
}

fn unselected_ids(all_ids: &[String], selected: &[usize]) -> Vec<String> {
    let selected: HashSet<&usize> = selected.iter().collect();
    (0..all_ids.len()).filter(|number| !selected.contains(number)).map(|number| all_ids[number].clone()).collect()
}

/// The union of the schemas of the existing store, of the `others` that stay packed, and of the surveyed samples.
fn store_schema(
    output: &Output,
    inventory: &PackedInventory,
    others: &[PackedSample],
    survey: &Survey,
) -> Result<Schema> {
    let mut schemas = Vec::new();
    if let Some(root) = &inventory.base {
        schemas.push(&root.schema);
    }
    schemas.extend(segment_schemas(others));
    if !survey.samples.is_empty() {
        schemas.push(&survey.schema);
    }
    schema::unite(output, schemas)
}

/// A note on the samples that an unfinished pack was to hold, and that are now neither packed nor in the source.
fn vanished_samples_note(output: &Output, all_ids: &[String], inventory: &PackedInventory) -> Option<Message> {
    let in_source: HashSet<&String> = all_ids.iter().collect();
    let ids = abridged(output.planned_earlier().iter().filter(|id| !in_source.contains(id) && !inventory.contains(id)));
    if ids.is_empty() { None } else { Some(format!("{ids} left the source before being packed").into()) }
}

fn layout_record(dataset: &Opened) -> LayoutRecord {
    let layout = dataset.layout();
    LayoutRecord { name: base_name(&layout.name), ..layout }
}
