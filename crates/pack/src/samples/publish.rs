//! The last step: the store's root, and the moves that put finished segments in their places.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use patchlens_dataset::store::format::{FORMAT_VERSION, Provenance, Root, SegmentRecord};
use patchlens_dataset::store::sealed;
use patchlens_dataset::{abridged, natural_order};
use serde::Deserialize;
use serde_json::{Value, json};

use super::held::Held;
use super::{LeftOut, Plan};
use crate::commit::{self, Moves, Place};
use crate::output::NEW;
use crate::shards::{group_metadata, write_metadata};
use crate::{Error, GENERATOR, Outcome, Result};

/// The root stays small however often a store is added to. The latest notes are kept.
const MAX_NOTES: usize = 64;
const MAX_LISTED_TWICE: usize = 1000;

impl LeftOut {
    pub(crate) fn of_store(store: &std::path::Path) -> Result<Self> {
        let metadata: Option<Value> = commit::read_json(&store.join(Self::PATH).join("zarr.json"))?;
        Ok(metadata
            .and_then(|metadata| Self::deserialize(&metadata["attributes"]["patchlens"]).ok())
            .unwrap_or_default())
    }

    /// Adds what an earlier pack left out.
    fn inherit(&mut self, earlier: Self) {
        fn unite(earlier: Vec<String>, own: &mut Vec<String>) {
            *own = earlier.into_iter().chain(own.drain(..)).collect::<IndexSet<_>>().into_iter().collect();
        }
        unite(earlier.files, &mut self.files);
        unite(earlier.unselected, &mut self.unselected);
        for (earlier, own) in [(earlier.arrays, &mut self.arrays), (earlier.attributes, &mut self.attributes)] {
            earlier.into_iter().for_each(|(path, ids)| unite(ids, own.entry(path).or_default()));
        }
        let own: HashSet<String> = self.skipped.iter().map(|loss| loss.path.clone()).collect();
        self.skipped.extend(earlier.skipped.into_iter().filter(|loss| !own.contains(&loss.path)));
    }
}

impl Plan<'_> {
    pub(super) fn publish(self, segments: &[Arc<Held>], outcome: &mut Outcome) -> Result<()> {
        let (output, mut description, base) = (self.output, self.description, self.stock.base);
        if segments.is_empty() {
            return Err(match description.left_out.skipped {
                skipped if skipped.is_empty() => output.conflict("there is no sample to pack"),
                skipped => Error::Unsupported(skipped),
            });
        }
        let flagged = undecodable(segments)?;
        outcome.notes.extend(flagged.iter().cloned());
        outcome.stored_bytes = Some(segments.iter().map(|held| held.segment.stored_bytes()).sum());
        let mut notes: IndexSet<String> = description.notes.into_iter().chain(flagged).collect();
        if let Some(base) = base.as_ref().filter(|_| self.counts.kept > 0) {
            notes = base.provenance.notes.iter().cloned().chain(notes).collect();
            notes.drain(..notes.len().saturating_sub(MAX_NOTES));
            description.listed_twice.splice(..0, base.provenance.listed_twice.iter().cloned());
            description.left_out.inherit(LeftOut::of_store(&output.store)?);
        }
        let rows = Vec::from_iter(segments.iter().flat_map(Held::rows));
        let (ids, left_out) = (rows.iter().map(|row| row.id()).collect::<HashSet<_>>(), &mut description.left_out);
        left_out.unselected.retain(|id| !ids.contains(id.as_str()));
        left_out.skipped.retain(|loss| !ids.contains(loss.path.as_str()));
        left_out.skipped.sort_by(|a, b| natural_order(&a.path, &b.path));

        let (new, mut moves) = (output.staging.join(NEW), Moves::default());
        let place = |path: &str| {
            if base.is_some() { Place::Store(path.into()) } else { Place::Staging(format!("{NEW}/{path}")) }
        };
        let number = |record: &SegmentRecord| record.path.rsplit('/').next()?.parse::<u64>().ok();
        let first = base.iter().flat_map(|root| &root.segments).filter_map(number).max().map_or(0, |last| last + 1);
        let mut free = (first..)
            .map(|number| format!("segments/{number}"))
            .filter(|path| base.is_none() || !output.store.join(path).exists());
        let mut records = Vec::new();
        for held in segments {
            let mut record = held.segment.record().clone();
            if !held.is_published {
                let name = std::mem::replace(&mut record.path, free.next().expect("there is always another number"));
                moves.push(output.done_place(&name), place(&record.path));
            }
            records.push(record);
        }
        let list = (*left_out != LeftOut::default()).then(|| group_metadata(json!({"patchlens": left_out})));
        let root = Root {
            left_out: list.map(|list| write_metadata(&new.join(LeftOut::PATH), &list)).transpose()?,
            format_version: FORMAT_VERSION,
            schema: description.schema,
            layout: description.layout,
            provenance: Provenance {
                generator: GENERATOR.into(),
                source: description.source,
                codec: output.codec_name(),
                notes: notes.into_iter().collect(),
                listed_twice: IndexSet::<String>::from_iter(description.listed_twice)
                    .into_iter()
                    .take(MAX_LISTED_TWICE)
                    .collect(),
            },
            interleaved: !rows.is_sorted_by(|a, b| natural_order(a.id(), b.id()).is_le()),
            segments: records,
        };
        write_metadata(&new, &group_metadata(json!({"patchlens": sealed(&root)})))?;
        write_metadata(&new.join("segments"), &group_metadata(json!({})))?;
        if !(left_out.files.is_empty() && left_out.arrays.is_empty() && left_out.attributes.is_empty()) {
            let list = output.options.output.join(LeftOut::PATH).join("zarr.json");
            outcome.notes.push(format!("the store does not hold all of the source; {} lists the rest", list.display()));
        }

        let Some(base) = &base else { return output.replace(moves, Place::Staging(NEW.into())) };
        // Readers see the old store until its root is replaced, and the new one from then on.
        moves.push(Place::Staging(format!("{NEW}/zarr.json")), place("zarr.json"));
        let stays: HashSet<&str> = root.segments.iter().map(|record| record.path.as_str()).collect();
        base.segments
            .iter()
            .filter(|record| !stays.contains(record.path.as_str()))
            .for_each(|record| moves.discard(&record.path));
        if output.store.join(LeftOut::PATH).exists() {
            moves.discard(LeftOut::PATH);
        }
        moves.push(Place::Staging(format!("{NEW}/{}", LeftOut::PATH)), place(LeftOut::PATH));
        output.commit(&moves)
    }
}

/// A note for each field that has images that do not decode.
fn undecodable(segments: &[Arc<Held>]) -> Result<Vec<String>> {
    let mut ids = IndexMap::<&String, Vec<String>>::new();
    for held in segments {
        for (row, name) in
            held.rows().flat_map(|row| held.segment.schema().fields.keys().map(move |name| (row.clone(), name)))
        {
            if row.placement(name)?.and_then(|placement| placement.encoded?.problem).is_some() {
                ids.entry(name).or_default().push(row.id().into());
            }
        }
    }
    Ok(ids
        .iter()
        .map(|(field, ids)| format!("`{field}` does not decode and is kept as bytes, in {}", abridged(ids)))
        .collect())
}
