//! Deciding what a store's segments will be, and where each of their samples comes from.
//!
//! The segments depend on the source and on the store that is added to, and not on what earlier runs finished. So a
//! pack that was stopped, or done in parts, ends with the same bytes as one that ran through.

use std::collections::HashMap;
use std::sync::Arc;

use patchlens_dataset::store::format::SampleSource;
use patchlens_dataset::{Entry, Schema, abridged, natural_order};

use super::held::{Held, Row};
use super::stock::Stock;
use super::survey::Weight;
use crate::{Output, Result};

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

impl Stock {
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
        fields => Err(output.conflict(&format!("the field {fields} meant something else when it was packed before; pack this source into a store of its own"))),
    }
}
