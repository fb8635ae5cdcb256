//! Deciding what a store's segments will be, and where each of their samples comes from.
//!
//! The segments depend on the source and on the store that is added to, and not on what earlier runs finished. So a
//! pack that was stopped, or done in parts, ends with the same bytes as one that ran through.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use patchlens_dataset::store::format::{Root, SampleSource};
use patchlens_dataset::{Dataset, Entry, Files, Schema, abridged, natural_order};

use super::held::{Held, Row};
use super::survey::{Surveyed, Weight};
use crate::{Counts, Output, Result, Share, check};

/// A segment ends at whichever of these it reaches first: samples, those with arrays of their own, bytes, and flat bytes.
/// Its metadata is read whole, so it must stay small, and its flat data is done again if a pack is stopped.
const SEGMENT_LIMITS: [u64; 4] = [8192, 32, 8 << 30, 1 << 30];

#[derive(Clone)]
pub(super) struct Item {
    pub(super) entry: Entry,
    pub(super) source: SampleSource,
    pub(super) weight: Weight,
    pub(super) origin: Origin,
    /// Not if that would drop what was packed before.
    pub(super) may_be_skipped: bool,
}

#[derive(Clone)]
pub(super) enum Origin {
    Files(usize),
    Held(Row),
}

impl Item {
    pub(super) fn held(row: &Row, schema: &Schema) -> Result<Self> {
        // Only a segment that is still to be made needs weights.
        let weight = if row.held.is_published { Weight::default() } else { row.weight()? };
        let (entry, source) = (row.entry(schema), row.source().clone());
        Ok(Self { entry, source, weight, origin: Origin::Held(row.clone()), may_be_skipped: false })
    }

    /// The row that has this very sample, with its columns as they are now.
    pub(super) fn current(&self, schema: &Schema) -> Option<&Row> {
        let Origin::Held(row) = &self.origin else { return None };
        (*row.source() == self.source && row.entry(schema) == self.entry).then_some(row)
    }
}

/// The segment that is just these items, if there is one.
pub(super) fn whole(items: &[Item], schema: &Schema) -> Option<Arc<Held>> {
    let held = &items.first()?.current(schema)?.held;
    let is_there = |(number, item): (usize, &Item)| {
        item.current(schema).is_some_and(|row| Arc::ptr_eq(&row.held, held) && row.number == number)
    };
    let fits = held.len() == items.len() && (held.is_published || held.segment.schema() == schema);
    (fits && items.iter().enumerate().all(is_there)).then(|| held.clone())
}

/// What is packed already.
pub(super) struct Stock {
    pub(super) base: Option<Root>,
    pub(super) published: Vec<Arc<Held>>,
    pub(super) staged: Vec<Arc<Held>>,
    /// Each id's versions, the newest first.
    versions: HashMap<String, Vec<Row>>,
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
        Ok(Self { base, published, staged, versions })
    }

    pub(super) fn newest(&self, id: &str) -> Option<&Row> {
        self.versions.get(id)?.first()
    }

    /// The newest version of each sample that is not among `ids`. Other parts' work is not a part's to keep.
    pub(super) fn others(&self, ids: &HashSet<&str>, share: Share) -> Vec<Row> {
        let is_kept = |row: &&Row| row.held.is_published || !matches!(share, Share::Part { .. });
        let others = self.versions.iter().filter(|(id, _)| !ids.contains(id.as_str()));
        let mut rows = Vec::from_iter(others.filter_map(|(_, rows)| rows.iter().find(is_kept).cloned()));
        rows.sort_by(|a, b| natural_order(a.id(), b.id()));
        rows
    }

    /// A sample of the source, which is read only if it is not packed as it is now.
    pub(super) fn item(
        &self,
        files: &Files,
        schema: &Schema,
        surveyed: &Surveyed,
        counts: &mut Counts,
    ) -> Result<Item> {
        let Surveyed { sample, id, source, weight } = surveyed;
        let versions = self.versions.get(id).map_or(&[][..], Vec::as_slice);
        let is_same = |row: &&Row| (&row.source().stamp, &row.source().lists) == (&source.stamp, &source.lists);
        let mut item = Item {
            entry: files.entry(*sample)?.moved(files.schema(), schema),
            source: source.clone(),
            weight: *weight,
            origin: Origin::Files(*sample),
            may_be_skipped: versions.is_empty(),
        };
        match (versions.iter().find(is_same), versions.first()) {
            (Some(row), _) => (item.origin, item.source) = (Origin::Held(row.clone()), row.source().clone()),
            // Shards often number their samples alike, and then one would silently replace the other.
            (None, Some(row)) if !row.source().overlaps(source) => {
                for name in schema.fields.keys() {
                    let (ours, theirs) = (row.field(name)?, files.field(*sample, name)?);
                    if check::field_difference(ours.as_ref(), theirs.as_deref(), &())?.is_some() {
                        return Err(crate::Error::Conflict(format!(
                            "{id}: it was packed from {}, and {} is another sample with the same id; give it an id of its own, or leave it out with --exclude",
                            row.source().place(),
                            source.place()
                        )));
                    }
                }
                item.origin = Origin::Held(row.clone());
            }
            _ => {}
        }
        *match (&item.origin, versions) {
            (Origin::Held(_), _) => &mut counts.unchanged,
            (_, []) => &mut counts.new,
            _ => &mut counts.changed,
        } += 1;
        Ok(item)
    }

    /// A sample stays in its segment of the store, and the others make new ones.
    pub(super) fn segments(&self, items: Vec<Item>) -> Vec<Vec<Item>> {
        let homes = self
            .published
            .iter()
            .enumerate()
            .flat_map(|(number, held)| held.rows().map(move |row| (row.id().to_owned(), number)));
        let (homes, mut segments, mut new) =
            (homes.collect::<HashMap<_, _>>(), vec![Vec::new(); self.published.len()], Vec::new());
        for item in items {
            homes.get(&item.entry.id).map_or(&mut new, |&number| &mut segments[number]).push(item);
        }
        segments
            .iter_mut()
            .chain([&mut new])
            .for_each(|items| items.sort_by(|a, b| natural_order(&a.entry.id, &b.entry.id)));
        let mut room = [0; 4];
        for item in new {
            // Samples that share their files share their arrays, which must be in one segment.
            let last = segments.last().and_then(|items| items.last());
            if segments.len() == self.published.len()
                || room.contains(&0) && last.is_none_or(|last| last.source.stamp != item.source.stamp)
            {
                segments.push(Vec::new());
                room = SEGMENT_LIMITS;
            }
            let Weight { size_bytes, flat_bytes, has_arrays, .. } = item.weight;
            room.iter_mut()
                .zip([1, has_arrays.into(), size_bytes, flat_bytes])
                .for_each(|(room, used)| *room = room.saturating_sub(used));
            segments.last_mut().expect("one was just begun").push(item);
        }
        segments
    }
}

/// The fields and columns of all the schemas. The first has the last word on their order.
pub(super) fn united<'a>(output: &Output, schemas: impl IntoIterator<Item = &'a Schema>) -> Result<Schema> {
    let (mut all, mut clashes) = (Schema::default(), Vec::new());
    for schema in schemas {
        for (name, meaning) in &schema.fields {
            clashes
                .extend((all.fields.entry(name.clone()).or_insert_with(|| meaning.clone()) != meaning).then_some(name));
        }
        for name in &schema.columns {
            match (all.column(name), schema.numbers.get(name)) {
                (None, dtype) => {
                    all.columns.push(name.clone());
                    all.numbers.extend(dtype.map(|dtype| (name.clone(), *dtype)));
                }
                (Some(column), None) => _ = all.numbers.shift_remove(&all.columns[column]),
                (Some(_), Some(_)) => {}
            }
        }
    }
    match abridged(clashes.iter().collect::<indexmap::IndexSet<_>>()) {
        fields if fields.is_empty() => Ok(all),
        fields => Err(output.conflict(&format!("the field {fields} meant something else when it was packed before; give it a `role` in a dataset.toml, and start again with --overwrite"))),
    }
}
