//! What is packed already, and which of a source's samples that stands for. Nothing in it is given up unasked.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use patchlens_dataset::store::format::Root;
use patchlens_dataset::{Dataset, Entry, Files, Schema, abridged, natural_order};

use super::held::{Held, Row};
use super::plan::{Item, Origin};
use super::survey::Surveyed;
use crate::{Counts, Error, Output, Result, Share, check};

const CURE: &str = "leave it out with --exclude, or pack it into a store of its own";

pub(super) struct Stock {
    pub(super) base: Option<Root>,
    pub(super) published: Vec<Arc<Held>>,
    /// Each id's versions, the newest first.
    versions: HashMap<String, Vec<Row>>,
}

/// A source's samples beside those that are packed.
#[derive(Default)]
pub(super) struct Matched {
    pub(super) items: Vec<Item>,
    pub(super) counts: Counts,
    pub(super) remarks: Vec<String>,
    /// The ids that packed samples no longer go by.
    pub(super) renamed: Vec<String>,
}

/// Whether `new` says all that `old` does.
fn keeps_cells(old: &Entry, new: &Entry) -> bool {
    old.columns.iter().zip(&new.columns).all(|(old, new)| old.is_empty() || old == new)
}

impl Stock {
    pub(super) fn take(output: &Output) -> Result<Self> {
        let base: Option<Root> = output.base.clone().map(serde_json::from_value).transpose().map_err(|cause| {
            patchlens_formats::Error::damaged(
                output.options.output.display(),
                format!("its zarr.json is damaged: {cause}"),
            )
        })?;
        let published = base.as_ref().map_or(Ok(Vec::new()), |root| Held::published(output, root))?;
        let (staged, mut versions) = (Held::staged(output), HashMap::<_, Vec<_>>::new());
        for row in staged.iter().chain(&published).flat_map(Held::rows) {
            versions.entry(row.id().to_owned()).or_default().push(row);
        }
        Ok(Self { base, published, versions })
    }

    fn versions(&self, id: &str) -> &[Row] {
        self.versions.get(id).map_or(&[], Vec::as_slice)
    }

    pub(super) fn newest(&self, id: &str) -> Option<&Row> {
        self.versions(id).first()
    }

    pub(super) fn is_published(&self, id: &str) -> bool {
        self.versions(id).iter().any(|row| row.held.is_published)
    }

    /// The newest version of each sample that is not among `ids`. Other parts' work is not a part's to keep.
    pub(super) fn others(&self, ids: &HashSet<&str>, share: Share) -> Vec<Row> {
        let is_kept = |row: &&Row| row.held.is_published || !matches!(share, Share::Part { .. });
        let others = self.versions.iter().filter(|(id, _)| !ids.contains(id.as_str()));
        let mut rows = Vec::from_iter(others.filter_map(|(_, rows)| rows.iter().find(is_kept).cloned()));
        rows.sort_by(|a, b| natural_order(a.id(), b.id()));
        rows
    }

    /// `kept` are the packed samples whose ids the source lacks.
    pub(super) fn matched(
        &self,
        files: &Files,
        schema: &Schema,
        samples: &[Surveyed],
        kept: &[Row],
    ) -> Result<Matched> {
        let (mut matched, mut replaced, mut relabelled) = (Matched::default(), Vec::new(), Vec::new());
        for alike in samples.chunk_by(|a, b| a.source.stamp == b.source.stamp) {
            let mut overwritten = 0;
            for surveyed in alike {
                let (item, earlier) =
                    (self.item(files, schema, surveyed)?, self.newest(&surveyed.id).map(|row| row.entry(schema)));
                overwritten += usize::from(earlier.as_ref().is_some_and(|earlier| !keeps_cells(earlier, &item.entry)));
                match (&item.origin, earlier) {
                    (_, None) => matched.counts.new += 1,
                    (Origin::Files(_), _) => replaced.push(&surveyed.id),
                    (_, Some(earlier)) if earlier != item.entry => relabelled.push(&surveyed.id),
                    _ => matched.counts.unchanged += 1,
                }
                matched.items.push(item);
            }
            // The rows that name one file have ids by their order, so another table's rows would take their places.
            if overwritten > 1 && overwritten == alike.len() {
                let ids = abridged(alike.iter().map(|surveyed| &surveyed.id));
                return Err(Error::Conflict(format!(
                    "{ids}: the store has other rows with these ids; put those first in the table, or {CURE}"
                )));
            }
        }
        (matched.counts.changed, matched.counts.relabelled) = (replaced.len() as u64, relabelled.len() as u64);
        for (ids, what) in [
            (replaced, "whose files have changed, was packed again"),
            (relabelled, "whose cells have changed, was given the new ones"),
        ] {
            matched.remarks.extend((!ids.is_empty()).then(|| format!("{}, {what}", abridged(ids))));
        }

        // An id changes when a table gains a row for its file, or when another sample has the same one.
        let mut by_stamp = HashMap::<String, Vec<usize>>::new();
        if !kept.is_empty() {
            matched
                .items
                .iter()
                .enumerate()
                .for_each(|(number, item)| by_stamp.entry(item.source.stamp.clone()).or_default().push(number));
        }
        for row in kept {
            let is_same = |&number: &usize| {
                let item = &matched.items[number];
                item.source.lists == row.source().lists && keeps_cells(&row.entry(schema), &item.entry)
            };
            match by_stamp.get(&row.source().stamp).into_iter().flatten().copied().find(is_same) {
                Some(number) => {
                    (matched.items[number].origin, matched.items[number].may_be_skipped) =
                        (Origin::Held(row.clone()), false);
                    matched.renamed.push(row.id().into());
                }
                None => {
                    matched.items.push(Item::held(row, schema)?);
                    matched.counts.kept += 1;
                }
            }
        }
        matched.remarks.extend(
            (!matched.renamed.is_empty())
                .then(|| format!("what was packed as {} now has another id", abridged(&matched.renamed))),
        );
        Ok(matched)
    }

    /// A sample of the source, which is read only if it is not packed as it is now.
    fn item(&self, files: &Files, schema: &Schema, surveyed: &Surveyed) -> Result<Item> {
        let (Surveyed { sample, id, source, weight }, versions) = (surveyed, self.versions(&surveyed.id));
        let entry = files.entry(*sample)?.moved(files.schema(), schema);
        let mut item = Item {
            entry,
            source: source.clone(),
            weight: *weight,
            origin: Origin::Files(*sample),
            may_be_skipped: versions.is_empty(),
        };
        let Some(newest) = versions.first() else { return Ok(item) };
        // A table or a list may have been deleted since.
        for (cell, earlier) in
            item.entry.columns.iter_mut().zip(newest.entry(schema).columns).filter(|(cell, _)| cell.is_empty())
        {
            *cell = earlier;
        }
        let has_lists = |row: &Row| source.lists.is_empty() || source.lists == row.source().lists;
        if let Some(row) = versions.iter().find(|row| row.source().stamp == source.stamp && has_lists(row)) {
            return Ok(Item { origin: Origin::Held(row.clone()), source: row.source().clone(), ..item });
        }
        // Shards often number their samples alike, and then one would silently replace the other.
        let is_elsewhere = !newest.source().overlaps(source);
        for name in schema.fields.keys() {
            let (ours, theirs) = (newest.field(name)?, files.field(*sample, name)?);
            if is_elsewhere && check::field_difference(ours.as_ref(), theirs.as_deref(), &())?.is_some() {
                let place = newest.source().place();
                return Err(Error::Conflict(format!(
                    "{id}: the store has another sample with the same id, from another file ({place}); {CURE}"
                )));
            } else if ours.is_some() && theirs.is_none() {
                return Err(Error::Conflict(format!(
                    "{id}: it no longer has `{name}`, which the store would lose; {CURE}"
                )));
            }
        }
        Ok(if is_elsewhere { Item { origin: Origin::Held(newest.clone()), ..item } } else { item })
    }
}
