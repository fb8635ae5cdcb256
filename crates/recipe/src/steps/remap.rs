//! The step `remap`, which renumbers label ids, and updates the class names, the left-right pairs and the invalid
//! marker to match.

use std::collections::BTreeMap;

use patchlens_compute::{DType, Op, as_stored};

use super::labels::require_ids;
use crate::declare::{FIELDS, INTO, IdChange, MAX_EXACT_ID, declare_step, takes};
use crate::plan::{Planner, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

/// The most classes that are given names after a remap.
const MAX_NAMED_CLASSES: i64 = 1 << 16;

declare_step! {
    /// Changes ids, all at once. The dtype stays, unless it cannot hold a new id, when it becomes int64.
    #[step(op = "remap", works_on = FIELDS, result = INTO, for_labels = true)]
    struct Remap {
        /// What each id becomes.
        map: Vec<IdChange> = takes::id_changes(),
        /// What any other becomes. If absent, they stay.
        others: Option<i64> = takes::id(MAX_EXACT_ID).optional(),
    }
}

impl Operation for Remap {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        planner.change(step, |planner, value| {
            if value.class_axis().is_some() {
                return Err("has a channel for each class; use `encode_labels` with as = \"labels\" first".into());
            }
            planner.emitter.restore_invalid(value)?;
            require_ids(planner, value)?;
            change_ids(planner, value, &self.map, *self.others)?;
            value.invalid.marker = value.invalid.marker.and_then(|marker| self.new_invalid_marker(marker));
            self.update_classes(value);
            Ok(())
        })
    }
}

impl Remap {
    fn new_id(&self, id: i64) -> i64 {
        match self.map.binary_search_by_key(&id, |change| change.from) {
            Ok(index) => self.map[index].to,
            Err(_) => self.others.unwrap_or(id),
        }
    }

    /// The marker of invalid elements after the remap. It is `None` if they have been merged into the background or
    /// another class.
    fn new_invalid_marker(&self, marker: f64) -> Option<f64> {
        let listed = self.map.iter().find(|change| change.from as f64 == marker).map(|change| change.to);
        let Some(new_id) = listed.or(*self.others) else { return Some(marker) };
        let sources = self.map.iter().map(|change| change.to).chain(*self.others).filter(|&to| to == new_id).count();
        if new_id != 0 && sources == 1 { Some(new_id as f64) } else { None }
    }

    /// Carries the classes, and their left and right pairs, through the remap. The new classes are named by their ids.
    fn update_classes(&self, value: &mut Value) {
        let old_highest = if value.labels.is_binary { 1 } else { value.meaning.classes.len() as i64 };
        self.update_class_pairs(value, old_highest);
        let old_ids = (1..=old_highest).filter(|&id| value.labels.is_binary || value.meaning.class_name(id).is_some());
        let new_ids = old_ids.map(|id| self.new_id(id));
        let highest = new_ids.filter(|&id| Some(id as f64) != value.invalid.marker).max().unwrap_or(0);
        value.meaning.classes = (1..=highest.min(MAX_NAMED_CLASSES)).map(|id| id.to_string()).collect();
        value.meaning.regions.clear();
        value.labels.is_binary = false;
    }

    /// Works out the left-right pairs among the new ids. Sets `has_lost_pairs` if two ids are merged while their
    /// partners are not.
    fn update_class_pairs(&self, value: &mut Value, old_highest: i64) {
        let old_pairs = std::mem::take(&mut value.meaning.class_pairs);
        let old_mirror = |id: i64| match old_pairs.iter().find(|pair| pair.contains(&id)) {
            Some(&[left, right]) if id == left => right,
            Some(&[left, _]) => left,
            None => id,
        };
        let changed_ids = self.map.iter().map(|change| change.from);
        let known_ids = (0..=old_highest).chain(changed_ids).chain(old_pairs.as_flattened().iter().copied());

        let mut mirrors = BTreeMap::new();
        for id in known_ids {
            let mirror = self.new_id(old_mirror(id));
            let first_mirror = *mirrors.entry(self.new_id(id)).or_insert(mirror);
            if first_mirror != mirror {
                value.labels.has_lost_pairs = true;
            }
        }
        let pairs = mirrors.into_iter().filter(|(id, mirror)| id < mirror);
        value.meaning.class_pairs = pairs.map(|(id, mirror)| [id, mirror]).collect();
    }
}

/// Changes ids all at once, and every other id to `others` if that is given. The changes must be sorted. The dtype
/// stays, unless it cannot hold a new id, when it becomes int64.
pub(super) fn change_ids(
    planner: &mut Planner,
    value: &mut Value,
    changes: &[IdChange],
    others: Option<i64>,
) -> ValueResult<()> {
    planner.emitter.require_whole_numbers(value)?;
    let dtype = value.dtype();
    let mut new_ids = changes.iter().map(|change| change.to).chain(others);
    let holds_new_ids = new_ids.all(|id| as_stored(id as f64, dtype) == id as f64);
    let pairs = changes.iter().map(|change| [change.from as f32, change.to as f32]).collect();
    let other = others.map(|id| id as f32);
    planner.emitter.apply_to_all(value, Op::Remap { pairs, nan: other.unwrap_or(f32::NAN), other })?;
    planner.emitter.cast(value, if holds_new_ids { dtype } else { DType::Int64 })
}
