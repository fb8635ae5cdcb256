//! Columns from sidecars, which are small files beside a sample's own, such as its caption or its class.

use patchlens_formats::table::{self, Cell, Table};
use patchlens_formats::{Source, extension};

use crate::Layout;
use crate::files::sample_list::SampleList;

/// Reads each sample's sidecars, and stores their values as its cells, one for each column.
///
/// Sidecars belong to a group of files, which is usually one sample. If one cannot be read, the error is recorded in
/// the group, and only that group's samples fail when they are opened.
pub(super) fn join(list: &mut SampleList, layout: &Layout, source: &dyn Source) {
    for sample in &mut list.samples {
        let group = &mut list.groups[sample.group];
        // `group.sidecars` is in the same order as `layout.sidecars`.
        for (column_name, file) in layout.sidecars.keys().zip(&group.sidecars) {
            let Some(file) = file else { continue };
            match read_sidecar(source, &file.key, column_name) {
                Ok(cells) => {
                    for (name, cell) in cells {
                        // `add` returns the number of an existing column, and only creates one that is new.
                        sample.set(list.columns.add(&name), cell);
                    }
                }
                Err(error) => group.sidecar_error = Some(error.message()),
            }
        }
    }
}

/// The cells of a sidecar, each with the name of its column.
///
/// A JSON object gives a cell for each of its members. Any other file is one cell, in the column `column_name`.
fn read_sidecar(source: &dyn Source, key: &str, column_name: &str) -> patchlens_formats::Result<Vec<(String, Cell)>> {
    let blob = source.open(key)?;
    if extension(key) == "json"
        && let Some(members) = Table::read_json_object(&*blob)?
    {
        return Ok(members);
    }
    Ok(vec![(column_name.to_owned(), Cell::parse(&table::read_text(&*blob)?))])
}
