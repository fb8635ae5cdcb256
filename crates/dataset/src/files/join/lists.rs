//! Columns from lists of ids. With `lists = "{split}.txt"`, the samples in `train.txt` get the split `train`.

use std::collections::BTreeSet;

use patchlens_formats::Source;
use patchlens_formats::table::{self, Cell};

use super::names::{UnknownNames, lookup_of};
use crate::files::file::ListedFile;
use crate::files::sample_list::SampleList;
use crate::layout::Captures;
use crate::lookup::Origin;
use crate::{Layout, Result, abridged};

/// A column's value that is captured from a list's file name, and is set on every sample of the list.
#[derive(PartialEq)]
struct ListCell {
    column: usize,
    value: String,
}

/// A file of ids, with what the layout's pattern captured from its name.
struct ListFile<'a> {
    file: &'a ListedFile,
    cells: Vec<ListCell>,
}

/// Removes the list files from `unused`, and sets columns of the listed samples from the captures in each file's name.
///
/// If a sample is on several lists with different values, the first list wins.
pub(super) fn join(
    list: &mut SampleList,
    layout: &Layout,
    source: &dyn Source,
    unused: &mut Vec<&ListedFile>,
    unknown_names: &mut UnknownNames,
) -> Result<()> {
    let mut list_files = Vec::new();
    for file in std::mem::take(unused) {
        match file.first_match(&layout.lists) {
            Some(found) => list_files.push(ListFile { file, cells: cells_of(found.captures, list) }),
            None => unused.push(file),
        }
    }
    if list_files.is_empty() {
        return Ok(());
    }

    let lookup = lookup_of(list);
    let mut first_cells: Vec<Option<&[ListCell]>> = vec![None; list.samples.len()];
    let mut listed_twice = BTreeSet::new();
    for ListFile { file, cells } in &list_files {
        // The paths in `train.txt` may be relative to `train/`.
        let first_value = cells.first().map_or("", |cell| &cell.value);
        let own_folder = format!("{}{first_value}/", file.folder());
        let text = table::read_text(&*source.open(&file.key)?)?;
        let matches = lookup.match_list(Origin { folder: file.folder(), subfolder: &own_folder }, &text, |_, _| true);
        for sample in matches.samples {
            let first = *first_cells[sample].get_or_insert(cells);
            if first != cells {
                listed_twice.insert(sample);
                continue;
            }
            for cell in cells {
                list.samples[sample].set(cell.column, Cell::Text(cell.value.clone()));
            }
        }
        unknown_names.add(file, matches.unknown_lines);
    }

    let file_names = abridged(list_files.iter().map(|list_file| &list_file.file.key));
    let unlisted = list.samples.iter().zip(&first_cells).filter(|(_, cells)| cells.is_none());
    let unlisted_ids = abridged(unlisted.map(|(sample, _)| &sample.id));
    if !unlisted_ids.is_empty() {
        list.note(format!("none of {file_names} lists {unlisted_ids}"));
    }
    list.listed_twice = listed_twice.into_iter().map(|sample| list.samples[sample].id.clone()).collect();
    let repeated_ids = abridged(&list.listed_twice);
    if !repeated_ids.is_empty() {
        list.note(format!("more than one of {file_names} lists {repeated_ids}; the first stands"));
    }
    Ok(())
}

/// The cells for a list's captures. Columns that `list` does not have yet are added to it.
fn cells_of(captures: Captures, list: &mut SampleList) -> Vec<ListCell> {
    captures.into_iter().map(|(name, value)| ListCell { column: list.columns.add(&name), value }).collect()
}
