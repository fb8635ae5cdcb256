//! The last step of a pack of samples: writing the store's root, and moving the finished segments (folders of samples)
//! into the store.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use patchlens_dataset::store::format::{FORMAT_VERSION, Provenance, Root, SegmentRecord};
use patchlens_dataset::store::with_checksum;
use patchlens_dataset::{abridged, natural_order};
use patchlens_hint::Message;
use serde_json::json;

use super::left_out::LeftOut;
use super::packed_segment::{PackedSample, PackedSegment};
use super::plan::SamplesPlan;
use crate::error::{Error, Result};
use crate::metadata::{group_metadata, plain_group_metadata, write_metadata};
use crate::moves::{Moves, OutputPath};
use crate::outcome::Outcome;
use crate::output::Output;
use crate::provenance::GENERATOR;

/// The root must stay small however often a store is added to, so it keeps only the latest notes.
const MAX_NOTES: usize = 64;

/// For the same reason, the root names only the first of the ids that are listed in two splits.
const MAX_LISTED_TWICE: usize = 1000;

impl SamplesPlan<'_> {
    /// Makes `segments` the contents of the store, and adds the store's size and the last notes to `outcome`.
    pub(super) fn publish(self, segments: &[Arc<PackedSegment>], outcome: &mut Outcome) -> Result<()> {
        let Self { output, description, inventory, counts, .. } = self;
        let base = inventory.base.as_ref();
        let mut left_out = description.left_out;
        if segments.is_empty() && left_out.skipped.is_empty() {
            return Err(output.conflict("there is no sample to pack"));
        }
        if segments.is_empty() {
            return Err(Error::Unsupported(left_out.skipped));
        }
        let undecodable = undecodable_image_notes(segments)?;
        outcome.notes.extend(undecodable.iter().cloned());
        outcome.stored_bytes = Some(segments.iter().map(|segment| segment.reader.stored_bytes()).sum());

        let mut provenance = Provenance {
            generator: GENERATOR.into(),
            source: description.source,
            codec: output.codec_name(),
            notes: without_repeats(description.notes.iter().chain(&undecodable).map(Message::to_string)),
            listed_twice: without_repeats(description.listed_twice),
        };
        // The earlier packs' notes and omissions still apply to the samples that are retained from them.
        if let Some(base) = base
            && counts.retained > 0
        {
            inherit_provenance(&mut provenance, &base.provenance);
            left_out.inherit(LeftOut::of_store(&output.store)?);
        }
        provenance.listed_twice.truncate(MAX_LISTED_TWICE);
        let samples: Vec<PackedSample> = segments.iter().flat_map(PackedSegment::samples).collect();
        remove_packed_samples(&mut left_out, &samples);

        let mut moves = Moves::default();
        let root = Root {
            format_version: FORMAT_VERSION,
            schema: description.schema,
            layout: description.layout,
            provenance,
            segments: number_segments(output, base, segments, &mut moves),
            interleaved: !samples.is_sorted_by(|a, b| natural_order(a.id(), b.id()).is_le()),
            left_out: write_left_out(output, &left_out)?,
        };
        write_metadata(&output.new_folder(), &group_metadata(json!({"patchlens": with_checksum(&root)})))?;
        write_metadata(&output.new_folder().join("segments"), &plain_group_metadata())?;
        if left_out.unused().next().is_some() {
            let list = output.options.output.join(LeftOut::PATH).join("zarr.json");
            let note = format!("the store does not hold all of the source; {} lists the rest", list.display());
            outcome.notes.push(note.into());
        }

        match base {
            Some(base) => update_store(output, base, &root, moves),
            None => output.replace_store(moves, OutputPath::new_folder()),
        }
    }
}

/// The texts in their order, with only the first of any that are equal.
fn without_repeats(texts: impl IntoIterator<Item = String>) -> Vec<String> {
    IndexSet::<String>::from_iter(texts).into_iter().collect()
}

/// Puts the notes and ids of the store that is added to before this pack's own.
fn inherit_provenance(provenance: &mut Provenance, earlier: &Provenance) {
    let mut notes = without_repeats(earlier.notes.iter().chain(&provenance.notes).cloned());
    notes.drain(..notes.len().saturating_sub(MAX_NOTES));
    provenance.notes = notes;
    provenance.listed_twice = without_repeats(earlier.listed_twice.iter().chain(&provenance.listed_twice).cloned());
}

/// Removes the store's samples from the lists of unselected and skipped samples, and sorts the skipped list.
fn remove_packed_samples(left_out: &mut LeftOut, samples: &[PackedSample]) {
    let ids: HashSet<&str> = samples.iter().map(PackedSample::id).collect();
    left_out.unselected.retain(|id| !ids.contains(id.as_str()));
    left_out.skipped.retain(|loss| !ids.contains(loss.path.as_str()));
    left_out.skipped.sort_by(|a, b| natural_order(&a.path, &b.path));
}

/// Writes the record of what is left out, and returns its checksum. A store that lacks nothing has no such record.
fn write_left_out(output: &Output, left_out: &LeftOut) -> Result<Option<u32>> {
    if *left_out == LeftOut::default() {
        return Ok(None);
    }
    let metadata = group_metadata(json!({"patchlens": left_out}));
    write_metadata(&output.new_folder().join(LeftOut::PATH), &metadata).map(Some)
}

/// Returns the root's record of each segment. A segment that is not in the store yet gets a new number, and the move to
/// its path in the store is added to `moves`.
fn number_segments(
    output: &Output,
    base: Option<&Root>,
    segments: &[Arc<PackedSegment>],
    moves: &mut Moves,
) -> Vec<SegmentRecord> {
    let number_of = |record: &SegmentRecord| record.path.rsplit('/').next()?.parse::<u64>().ok();
    let last_number = base.iter().flat_map(|root| &root.segments).filter_map(number_of).max();
    let first_number = last_number.map_or(0, |last| last + 1);
    let mut free_paths = (first_number..)
        .map(|number| format!("segments/{number}"))
        .filter(|path| base.is_none() || !output.store.join(path).exists());

    let mut records = Vec::new();
    for segment in segments {
        let mut record = segment.reader.record().clone();
        if !segment.is_published() {
            let staged = OutputPath::in_done_folder(&record.path);
            record.path = free_paths.next().expect("there is always another number");
            let destination = match base {
                Some(_) => OutputPath::Store(record.path.clone()),
                None => OutputPath::in_new_folder(&record.path),
            };
            moves.push(staged, destination);
        }
        records.push(record);
    }
    records
}

/// Changes the store from `old_root` to `new_root` in place, after the `moves` that bring in the new segments.
fn update_store(output: &Output, old_root: &Root, new_root: &Root, mut moves: Moves) -> Result<()> {
    // Readers see the old store until its root is replaced, and the new one from then on.
    moves.push(OutputPath::in_new_folder("zarr.json"), OutputPath::Store("zarr.json".into()));
    let still_used: HashSet<&str> = new_root.segments.iter().map(|record| record.path.as_str()).collect();
    for record in &old_root.segments {
        if !still_used.contains(record.path.as_str()) {
            moves.discard(&record.path);
        }
    }
    if output.store.join(LeftOut::PATH).exists() {
        moves.discard(LeftOut::PATH);
    }
    moves.push(OutputPath::in_new_folder(LeftOut::PATH), OutputPath::Store(LeftOut::PATH.into()));
    output.commit(&moves)
}

/// A note for each field that has images that do not decode.
fn undecodable_image_notes(segments: &[Arc<PackedSegment>]) -> Result<Vec<Message>> {
    let mut ids_by_field = IndexMap::<&String, Vec<String>>::new();
    for segment in segments {
        for sample in segment.samples() {
            for name in segment.schema().fields.keys() {
                let image_header = sample.placement(name)?.and_then(|placement| placement.encoded);
                if image_header.is_some_and(|header| header.problem.is_some()) {
                    ids_by_field.entry(name).or_default().push(sample.id().into());
                }
            }
        }
    }
    let note = |(field, ids)| format!("`{field}` does not decode and is kept as bytes, in {}", abridged(ids)).into();
    Ok(ids_by_field.into_iter().map(note).collect())
}
