//! The samples of a source that is read in place. Each has an id, a *group* (the files that hold it), and *cells* (its
//! value in each column).
//!
//! The list starts with a sample for each group. The modules `rows`, `nested`, `join` and `columns` each add a method
//! to [`SampleList`] that develops it further.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use patchlens_compute::Tensor;
use patchlens_formats::table::Cell;
use patchlens_hint::Message;
use serde::{Deserialize, Serialize};

use super::group::FileGroup;
use crate::Layout;
use crate::layout::{Captures, Pattern};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sample {
    pub(super) id: String,
    /// The number of the sample's group in [`SampleList::groups`].
    pub(super) group: usize,
    /// What tells the sample from others in the same files. In a layout with rows it is the index along the arrays'
    /// first axis, in a nested layout it is the index into [`SampleList::nested_paths`], and otherwise it is the
    /// number of the sample's image among those of its file.
    pub(super) row: u64,
    /// The value in each column. Empty cells at the end may be left off.
    pub(super) cells: Vec<Cell>,
}

impl Sample {
    pub(super) fn new(id: String, group: usize) -> Self {
        Self { id, group, row: 0, cells: Vec::new() }
    }

    pub(super) fn cell(&self, column: usize) -> &Cell {
        self.cells.get(column).unwrap_or(&Cell::Empty)
    }

    /// The cell in `column`, if it is a list of numbers.
    pub(super) fn list(&self, column: usize) -> Option<&Tensor> {
        match self.cell(column) {
            Cell::List(list) => Some(list),
            _ => None,
        }
    }

    /// Replaces the cell in `column`, unless the new cell is empty.
    pub(super) fn set(&mut self, column: usize, cell: Cell) {
        if cell == Cell::Empty {
            return;
        }
        if self.cells.len() <= column {
            self.cells.resize(column + 1, Cell::Empty);
        }
        self.cells[column] = cell;
    }
}

/// The names of the columns of the samples' cells. Names that differ only in letter case are one column.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ColumnNames {
    /// Each name as it was first spelt, by that name in lower case.
    names: IndexMap<String, String>,
}

impl ColumnNames {
    /// Returns the number of the column `name`, and first adds it if it is new. The name `id` is reserved for the
    /// sample's id, so such a column is renamed to `source_id`.
    pub(super) fn add(&mut self, name: &str) -> usize {
        let name = if name.eq_ignore_ascii_case("id") { "source_id" } else { name };
        // Most calls name a column that is there, in lower case, which then need not be copied.
        if let Some(number) = self.names.get_index_of(name) {
            return number;
        }
        let entry = self.names.entry(name.to_lowercase());
        let number = entry.index();
        entry.or_insert_with(|| name.to_owned());
        number
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.names.get_index_of(&name.to_lowercase())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.names.values().map(String::as_str)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct SampleList {
    pub(super) groups: Vec<FileGroup>,
    pub(super) samples: Vec<Sample>,
    pub(super) columns: ColumnNames,
    /// For each sample of a nested layout, the path of each field within its file.
    pub(super) nested_paths: Vec<Vec<Option<String>>>,
    /// In a layout with `ome`, the path of each image within a group's file, by the group's number.
    pub(super) ome_image_paths: BTreeMap<usize, Vec<String>>,
    /// The number of series of each group whose TIFF files have several, by the group's number.
    pub(super) series_counts: BTreeMap<usize, usize>,
    /// Whether many rows share each chunk, so that they are slow to read out of order.
    pub(super) rows_share_chunks: bool,
    /// What was assumed and what was left out, to tell the user.
    pub(super) notes: Vec<Message>,
    /// The keys of the files of the samples that were dropped because no row of a table names them.
    pub(super) files_without_row: BTreeSet<String>,
    /// The ids that more than one list has.
    pub(super) listed_twice: Vec<String>,
}

impl SampleList {
    /// A sample for each group, with a cell for everything that the layout's patterns capture.
    pub(super) fn new(layout: &Layout, groups: Vec<FileGroup>) -> Self {
        let mut list = Self::default();
        let captured_columns = layout.captured_columns();
        for name in &captured_columns {
            list.columns.add(name);
        }
        for (number, group) in groups.iter().enumerate() {
            let mut sample = Sample::new(group.id.clone(), number);
            let names = captured_columns.iter().map(String::as_str);
            list.set_captured_cells(&mut sample, names, &group.captures);
            list.set_cells_from_id(&mut sample, &layout.from_id);
            if let Some(first_file) = group.files().next()
                && let Some(found) = first_file.first_match(&layout.from_path)
            {
                list.set_captured_cells(&mut sample, layout.from_path[found.alternative].names(), &found.captures);
            }
            list.samples.push(sample);
        }
        list.groups = groups;
        list
    }

    /// Finds the first of `patterns` that matches the sample's id, and sets a cell for each of its captures.
    fn set_cells_from_id(&mut self, sample: &mut Sample, patterns: &[Pattern]) {
        for pattern in patterns {
            if let Some(captures) = pattern.captures(&sample.id) {
                self.set_captured_cells(sample, pattern.names(), &captures);
                return;
            }
        }
    }

    /// Sets a cell for each of `names` that was captured. New columns are added in the order of `names`.
    fn set_captured_cells<'a>(
        &mut self,
        sample: &mut Sample,
        names: impl Iterator<Item = &'a str>,
        captures: &Captures,
    ) {
        for name in names {
            if let Some(value) = captures.get(name) {
                sample.set(self.columns.add(name), Cell::Text(value.clone()));
            }
        }
    }

    /// The files of the sample with this number.
    pub(super) fn group_of(&self, sample: usize) -> &FileGroup {
        &self.groups[self.samples[sample].group]
    }

    /// The paths of all the files of the sample with this number.
    pub(super) fn paths_of(&self, sample: usize) -> impl Iterator<Item = &str> {
        self.group_of(sample).files().map(|file| file.path.as_str())
    }

    pub(super) fn note(&mut self, note: impl Into<Message>) {
        self.notes.push(note.into());
    }
}
