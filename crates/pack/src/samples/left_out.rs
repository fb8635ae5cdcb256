//! The record of what a source holds and its store of samples does not, so that nothing is lost without a trace.

use std::collections::HashSet;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::disk;
use crate::error::Result;
use crate::loss::Loss;

/// What a source holds and its store does not. `docs/format.md` specifies it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LeftOut {
    /// The files that no field uses.
    pub(crate) files: Vec<String>,
    /// For each array within a file that no field uses, the samples whose files have it.
    pub(crate) arrays: IndexMap<String, Vec<String>>,
    /// For each attribute within a file, the samples whose files have it.
    pub(crate) attributes: IndexMap<String, Vec<String>>,
    /// The samples and archives that could not be read.
    pub(crate) skipped: Vec<Loss>,
    /// The samples that were not asked for.
    pub(crate) unselected: Vec<String>,
}

impl LeftOut {
    /// The group of the store whose attributes hold the record.
    pub(crate) const PATH: &str = "left_out";

    /// Reads a store's record, which is empty if the store has no record or it does not have the expected keys and
    /// types.
    pub(crate) fn of_store(store: &Path) -> Result<Self> {
        let Some(metadata) = disk::read_json::<Value>(&store.join(Self::PATH).join("zarr.json"))? else {
            return Ok(Self::default());
        };
        Ok(Self::of_record(&metadata["attributes"]["patchlens"]))
    }

    /// As [`Self::of_store`], for the record itself.
    pub(super) fn of_record(record: &Value) -> Self {
        Self::deserialize(record).unwrap_or_default()
    }

    /// The files, arrays and attributes that no field uses.
    pub(crate) fn unused(&self) -> impl Iterator<Item = &String> {
        self.files.iter().chain(self.arrays.keys()).chain(self.attributes.keys())
    }

    /// Adds what an earlier pack into the same store left out.
    pub(super) fn inherit(&mut self, earlier: Self) {
        prepend_unique(earlier.files, &mut self.files);
        prepend_unique(earlier.unselected, &mut self.unselected);
        for (path, ids) in earlier.arrays {
            prepend_unique(ids, self.arrays.entry(path).or_default());
        }
        for (path, ids) in earlier.attributes {
            prepend_unique(ids, self.attributes.entry(path).or_default());
        }
        let skipped_again: HashSet<String> = self.skipped.iter().map(|loss| loss.path.clone()).collect();
        self.skipped.extend(earlier.skipped.into_iter().filter(|loss| !skipped_again.contains(&loss.path)));
    }
}

/// Puts `earlier` in front of `list`, and keeps only the first of any repeats.
fn prepend_unique(earlier: Vec<String>, list: &mut Vec<String>) {
    let united: IndexSet<String> = earlier.into_iter().chain(list.drain(..)).collect();
    list.extend(united);
}
