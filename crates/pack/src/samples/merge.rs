//! Plans the merge of a pack of samples that was split into parts, which ran as separate processes. The merge needs
//! only the segments (folders of samples) and the reports that the parts wrote.

use std::collections::HashSet;

use patchlens_dataset::abridged;
use patchlens_hint::{Hint, Message};

use super::description::StoreDescription;
use super::inventory::PackedInventory;
use super::matching::MatchedSamples;
use super::packed_segment::{PackedSample, segment_schemas};
use super::plan::SamplesPlan;
use super::planned_sample::PlannedSample;
use super::schema;
use crate::error::Result;
use crate::options::Existing;
use crate::outcome::Counts;
use crate::output::Output;
use crate::parts;

impl<'a> SamplesPlan<'a> {
    /// Plans to make the store from what the parts have packed, without the source.
    pub fn merging(output: &'a Output) -> Result<Self> {
        let inventory = PackedInventory::read(output)?;
        let mut description = combine_reports(output, &inventory)?;
        let packed = samples_to_merge(output, &inventory, &description)?;

        let schemas = std::iter::once(&description.schema).chain(segment_schemas(&packed));
        description.schema = schema::unite(output, schemas)?;
        let samples = packed.iter().map(|sample| PlannedSample::from_packed(sample, &description.schema));
        let samples = samples.collect::<Result<Vec<_>>>()?;

        let unchanged = description.ids.iter().filter(|id| inventory.contains(id)).count() as u64;
        let counts = Counts { unchanged, retained: samples.len() as u64 - unchanged, ..Counts::default() };
        let matched = MatchedSamples { samples, counts, ..MatchedSamples::default() };
        Ok(Self::from_matched(output, None, inventory, description, matched))
    }
}

/// The newest part's description, with what the other parts skipped. Fails unless the parts add up to one pack.
fn combine_reports(output: &Output, inventory: &PackedInventory) -> Result<StoreDescription> {
    let mut other_reports = parts::read_reports::<StoreDescription>(output)?;
    let mut description = other_reports.pop().expect("there is at least one part");
    let skipped = &mut description.left_out.skipped;
    for loss in other_reports.iter().flat_map(|report| &report.left_out.skipped) {
        if !skipped.contains(loss) {
            skipped.push(loss.clone());
        }
    }

    let have_same_samples = other_reports.iter().all(|report| report.ids == description.ids);
    let is_accounted_for = |id: &String| inventory.contains(id) || skipped.iter().any(|loss| loss.path == *id);
    if !have_same_samples || !description.ids.iter().all(is_accounted_for) {
        let cause = "its parts had different sources or flags; run them again alike, or finish here with ";
        return Err(output.conflict(Message::from(cause).hint(Hint::Resume)));
    }
    Ok(description)
}

/// The packed samples that the store is to hold.
///
/// A stray is a sample that an earlier, unfinished pack left and that the parts were not given. The user must say
/// whether strays are kept, either to the merge or to the parts.
fn samples_to_merge(
    output: &Output,
    inventory: &PackedInventory,
    description: &StoreDescription,
) -> Result<Vec<PackedSample>> {
    let former_ids = description.renamed.iter().map(String::as_str).collect();
    let mut samples = inventory.all_except(&former_ids, output.options.share);

    let wanted: HashSet<&str> = description.ids.iter().map(String::as_str).collect();
    let is_stray = |id: &str| !wanted.contains(id) && !inventory.is_published(id);
    let strays = abridged(samples.iter().map(PackedSample::id).filter(|id| is_stray(id)));
    let existing = match output.options.existing {
        Existing::Refuse => description.existing,
        asked_of_merge => asked_of_merge,
    };
    match existing {
        Existing::Overwrite => samples.retain(|sample| !is_stray(sample.id())),
        Existing::Refuse if !strays.is_empty() => {
            let cause = Message::from(format!("an earlier pack left {strays}, which the parts were not given; add "))
                .hint(Hint::Resume)
                .then(" to keep that, or ")
                .hint(Hint::Overwrite)
                .then(" to drop it");
            return Err(output.conflict(cause));
        }
        Existing::Refuse | Existing::Resume => {}
    }
    Ok(samples)
}
