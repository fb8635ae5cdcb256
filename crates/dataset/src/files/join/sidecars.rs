//! Columns from sidecars, which are small files beside a sample's own, such as its caption or its class.

use patchlens_formats::table::{self, Cell, Table};
use patchlens_formats::{Source, extension};

use crate::Layout;
use crate::files::sample_list::SampleList;
use crate::layout::Pattern;

/// Reads each sample's sidecars, and stores their values as its cells, one for each column.
///
/// Sidecars belong to a group of files, which is usually one sample. If one cannot be read, the error is recorded in
/// the group, and only that group's samples fail when they are opened.
pub(super) fn join(list: &mut SampleList, layout: &Layout, source: &dyn Source) {
    for sample in &mut list.samples {
        let group = &mut list.groups[sample.group];
        // `group.sidecars` is in the same order as `layout.sidecars`.
        for ((column_name, patterns), file) in layout.sidecars.iter().zip(&group.sidecars) {
            let Some(file) = file else { continue };
            // A template may find several JSON files for one sample, whose members must not replace each other.
            let is_from_template = patterns.iter().any(Pattern::is_bound);
            let member_prefix = if is_from_template { format!("{column_name}_") } else { String::new() };
            match read_sidecar(source, &file.key, column_name, &member_prefix) {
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
/// A JSON object gives a cell for each of its members, whose name follows `member_prefix`. Any other file is one cell,
/// in the column `column_name`.
fn read_sidecar(
    source: &dyn Source,
    key: &str,
    column_name: &str,
    member_prefix: &str,
) -> patchlens_formats::Result<Vec<(String, Cell)>> {
    let blob = source.open(key)?;
    if extension(key) == "json"
        && let Some(members) = Table::read_json_object(&*blob)?
    {
        return Ok(members.into_iter().map(|(name, cell)| (format!("{member_prefix}{name}"), cell)).collect());
    }
    Ok(vec![(column_name.to_owned(), Cell::parse(&table::read_text(&*blob)?))])
}
