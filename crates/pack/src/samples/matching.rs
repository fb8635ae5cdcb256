//! Matches a source's samples with those that are packed already, to find which are new, changed or renamed.
//!
//! Nothing that is packed is discarded unless the user asks for that. A match that would lose data is an error.
//!
//! A sample's *stamp* is a hash of its files' names, sizes and times. Its *cells* are its values in the dataset's
//! columns.

use std::collections::HashMap;

use patchlens_dataset::{Dataset, Entry, Opened, Schema, abridged};
use patchlens_hint::{Hint, Message};

use super::difference::{are_alike, field_difference};
use super::inventory::PackedInventory;
use super::packed_segment::{PackedSample, segment_schemas};
use super::planned_sample::{Origin, PlannedSample};
use super::survey::SurveyedSample;
use crate::error::{Error, Result};
use crate::outcome::Counts;

/// The samples that the store is to hold: those of the source, and then those that only earlier packs had.
#[derive(Default)]
pub(super) struct MatchedSamples {
    pub(super) samples: Vec<PlannedSample>,
    pub(super) counts: Counts,
    /// What has changed since the earlier pack, for whoever runs this one.
    pub(super) notes: Vec<Message>,
    /// The former ids of packed samples that the source now calls something else.
    pub(super) renamed: Vec<String>,
}

/// The two sides of a match.
pub(super) struct Matcher<'a> {
    pub(super) inventory: &'a PackedInventory,
    pub(super) dataset: &'a Opened,
    /// The schema of the store that is being written.
    pub(super) schema: &'a Schema,
}

impl Matcher<'_> {
    /// Plans each of the `surveyed` samples, and each of the `others`, which are packed under ids that the source
    /// lacks.
    pub(super) fn match_all(&self, surveyed: &[SurveyedSample], others: &[PackedSample]) -> Result<MatchedSamples> {
        let mut matched = self.match_by_id(surveyed)?;
        if !others.is_empty() {
            self.rename_or_retain(others, &mut matched)?;
        }
        Ok(matched)
    }

    fn match_by_id(&self, surveyed: &[SurveyedSample]) -> Result<MatchedSamples> {
        let mut matched = MatchedSamples::default();
        let mut changed = Vec::new();
        let mut relabelled = Vec::new();
        for same_files in surveyed.chunk_by(|a, b| a.source.stamp == b.source.stamp) {
            let mut overwritten_rows = 0;
            for surveyed in same_files {
                let planned = self.plan_sample(surveyed)?;
                let earlier = self.inventory.newest(&surveyed.id).map(|packed| packed.entry(self.schema));
                if earlier.as_ref().is_some_and(|earlier| !keeps_cells(earlier, &planned.entry)) {
                    overwritten_rows += 1;
                }
                match earlier {
                    None => matched.counts.new += 1,
                    Some(_) if planned.is_unread() => changed.push(&surveyed.id),
                    Some(earlier) if earlier != planned.entry => relabelled.push(&surveyed.id),
                    Some(_) => matched.counts.unchanged += 1,
                }
                matched.samples.push(planned);
            }
            // Table rows that name the same file are given ids by their order. If all of them differ from the packed
            // rows, they probably come from another table, and would overwrite those rows.
            if overwritten_rows > 1 && overwritten_rows == same_files.len() {
                let ids = abridged(same_files.iter().map(|surveyed| &surveyed.id));
                let cause = "the store has other rows with these ids; put those first in the table, or ";
                return Err(conflict_with_advice(&ids, cause));
            }
        }

        matched.counts.changed = changed.len() as u64;
        if !changed.is_empty() {
            matched.notes.push(format!("{}, whose files have changed, was packed again", abridged(changed)).into());
        }
        matched.counts.relabelled = relabelled.len() as u64;
        if !relabelled.is_empty() {
            let ids = abridged(relabelled);
            matched.notes.push(format!("{ids}, whose cells have changed, was given the new ones").into());
        }
        Ok(matched)
    }

    /// Finds which of `others` are samples of the source under a former id. The rest stay in the store unchanged.
    ///
    /// An id changes when a table gains a row for its file, or when another sample comes to have the same one.
    fn rename_or_retain(&self, others: &[PackedSample], matched: &mut MatchedSamples) -> Result<()> {
        let mut positions_by_stamp = HashMap::<String, Vec<usize>>::new();
        for (position, planned) in matched.samples.iter().enumerate() {
            positions_by_stamp.entry(planned.source.stamp.clone()).or_default().push(position);
        }
        for packed in others {
            let with_same_files = positions_by_stamp.get(&packed.source().stamp).into_iter().flatten();
            let successor = with_same_files.copied().find(|&position| {
                let planned = &matched.samples[position];
                planned.source.lists == packed.source().lists && keeps_cells(&packed.entry(self.schema), &planned.entry)
            });
            if let Some(position) = successor {
                matched.samples[position].reuse(packed.clone());
                matched.renamed.push(packed.id().into());
            } else {
                matched.samples.push(PlannedSample::from_packed(packed, self.schema)?);
                matched.counts.retained += 1;
            }
        }
        if !matched.renamed.is_empty() {
            let ids = abridged(&matched.renamed);
            matched.notes.push(format!("what was packed as {ids} now has another id").into());
        }
        Ok(())
    }

    /// Plans one sample of the source, which is read only if no up-to-date version is packed.
    fn plan_sample(&self, surveyed: &SurveyedSample) -> Result<PlannedSample> {
        let versions = self.inventory.versions(&surveyed.id);
        let source = &surveyed.source;
        let mut planned = PlannedSample {
            entry: self.dataset.entry(surveyed.number)?.converted(self.dataset.schema(), self.schema),
            source: source.clone(),
            size: surveyed.size,
            origin: Origin::Source(surveyed.number),
            may_be_skipped: versions.is_empty(),
        };
        // The source loses its column that says which samples have labels once they all do, but the store keeps it.
        if let Some(field) = self.dataset.labels_field_of(surveyed.number) {
            planned.entry.mark_present(self.schema, field);
        }
        let Some(newest) = versions.first() else { return Ok(planned) };

        // The table or the list that gave a column may have been deleted since, so an empty cell keeps its old value.
        for (cell, earlier) in planned.entry.columns.iter_mut().zip(newest.entry(self.schema).columns) {
            if cell.is_empty() {
                *cell = earlier;
            }
        }
        let is_unchanged = |packed: &&PackedSample| {
            packed.source().stamp == source.stamp && (source.lists.is_empty() || source.lists == packed.source().lists)
        };
        if let Some(unchanged) = versions.iter().find(is_unchanged) {
            planned.source = unchanged.source().clone();
            planned.reuse(unchanged.clone());
            return Ok(planned);
        }

        self.require_nothing_lost(surveyed, newest)?;
        if !newest.source().overlaps(source) {
            // The files have other names and the same values, so they need not be packed again.
            planned.reuse(newest.clone());
        }
        Ok(planned)
    }

    /// Fails if putting `surveyed` in the place of `packed`, which has the same id, would lose a field or a sample.
    fn require_nothing_lost(&self, surveyed: &SurveyedSample, packed: &PackedSample) -> Result<()> {
        // A dataset's shards often number their samples alike, and then one would silently replace the other.
        let is_from_other_files = !packed.source().overlaps(&surveyed.source);
        for name in self.schema.fields.keys() {
            let in_store = packed.field(name)?;
            let in_source = self.dataset.own_field(surveyed.number, name)?;
            if is_from_other_files && self.differs(surveyed.number, packed, name)? {
                let file = packed.source().first_file_name();
                let cause = format!("the store has another sample with the same id, from another file ({file}); ");
                return Err(conflict_with_advice(&surveyed.id, &cause));
            }
            if in_store.is_some() && in_source.is_none() {
                let cause = format!("it no longer has `{name}`, which the store would lose; ");
                return Err(conflict_with_advice(&surveyed.id, &cause));
            }
        }
        Ok(())
    }

    /// Whether the field `name` of the source's `sample` is not the one that `packed` has.
    fn differs(&self, sample: usize, packed: &PackedSample, name: &str) -> Result<bool> {
        let mut in_store = packed.field(name)?;
        let in_source = self.dataset.own_field(sample, name)?;
        let alignment = self.dataset.alignment(sample, name)?;
        // A moved field has its place from its image. Earlier releases did not correct it along with that image.
        if let Some((stored, source)) = in_store.as_mut().zip(in_source.as_ref())
            && stored.geometry.axes == source.geometry.axes
            && let Some(source_map) = alignment.own_from_image
            && let Some(image) = packed.field(&alignment.image)?
            && stored.indices_from(&image).is_some_and(|stored_map| are_alike(&stored_map, &source_map))
        {
            stored.geometry = source.geometry.clone();
        }
        Ok(field_difference(in_store.as_ref(), in_source.as_deref(), &())?.is_some())
    }
}

/// Fails if a packed sample has a joined field that the source's `sample` now comes without. It would be taken for one
/// that has lost files, and be kept as it is however its other files had changed.
pub(super) fn require_joined_fields(dataset: &Opened, sample: usize, packed: &PackedSample) -> Result<()> {
    let schemas = segment_schemas(std::slice::from_ref(packed));
    for (name, _) in schemas.flat_map(|schema| &schema.fields).filter(|(_, meaning)| meaning.joined) {
        let is_absent = matches!(dataset.own_field(sample, name), Ok(None));
        if is_absent && dataset.has_files(sample) && packed.field(name)?.is_some() {
            let cause = format!("it was packed with the joined field `{name}`, and has none now; join that again, or ");
            return Err(conflict_with_advice(packed.id(), &cause));
        }
    }
    Ok(())
}

/// Whether every non-empty cell of `old` has the same value in `new`.
fn keeps_cells(old: &Entry, new: &Entry) -> bool {
    old.columns.iter().zip(&new.columns).all(|(old, new)| old.is_empty() || old == new)
}

/// The error for samples that clash with packed ones. The two ways round the clash follow straight after `cause`.
fn conflict_with_advice(ids: &str, cause: &str) -> Error {
    let advice = Message::from("leave it out with ").hint(Hint::Exclude).then(", or pack it into a store of its own");
    Error::Conflict(Message::from(cause).then(advice).about(ids))
}
