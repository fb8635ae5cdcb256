//! Joining a table, whose rows give the samples that they name more columns.

use std::collections::HashMap;

use patchlens_formats::table::{Cell, ExpectedTable, Row, Table, without_formula_guard};
use patchlens_formats::{Blob, Source};

use super::{Joined, nnunet_splits, refusal};
use crate::files::column_dtype;
use crate::filter::lookup_by_id;
use crate::lookup::{Lookup, Origin};
use crate::{Dataset, Entry, Result, abridged};

/// The usual names of a column that says which sample a row is about, from the surest.
const KEY_COLUMNS: [&str; 11] =
    ["id", "sample_id", "case_id", "image_id", "file_name", "file", "path", "sample", "case", "image", "name"];

/// A column that a table has added, or has changed.
pub(super) struct JoinedColumn {
    /// Its number in the schema.
    pub(super) number: usize,
    /// A cell for each sample.
    pub(super) cells: Vec<String>,
}

/// How the key of a row leads to samples.
enum Index {
    /// The key is an id, or the name of a file.
    Names(Box<Lookup>),
    /// The key is a column that the dataset has too, such as the patient.
    Values(HashMap<String, Vec<usize>>),
}

impl Index {
    fn samples(&self, key: &str) -> &[usize] {
        let find = |key: &str| match self {
            Self::Names(lookup) => lookup.find(Origin::default(), key),
            Self::Values(samples) => samples.get(key).map_or(&[][..], Vec::as_slice),
        };
        match find(key) {
            [] => find(without_formula_guard(key)),
            found => found,
        }
    }
}

impl Joined {
    pub(super) fn add_table(&mut self, source: &dyn Source) -> Result<()> {
        let name = source.name();
        let file = only_file(source)?;
        let keys: Vec<String> = KEY_COLUMNS.map(String::from).into_iter().chain(self.schema.columns.clone()).collect();
        let table = match nnunet_splits::read(&*file)? {
            Some(table) => table,
            None => Table::read(&*file, &ExpectedTable { keys: &keys, member: None, header: &[] })?,
        };
        if table.rows.is_empty() {
            return Err(refusal(name, "the table has no rows"));
        }
        let Some(key) = table.column(&keys) else {
            return Err(refusal(name, "there is no `id` column, nor one that the dataset has too"));
        };

        let entries: Vec<Entry> = (0..self.sample_count()).map(|sample| self.entry(sample)).collect::<Result<_>>()?;
        let rows = self.match_rows(&name, &table, key, &entries)?;
        for (column, title) in table.names.iter().enumerate().filter(|&(column, _)| column != key) {
            let cells = rows.iter().map(|row| row.map(|row| cell_of(row, column)));
            self.add_column(&name, title, cells, &entries);
        }
        Ok(())
    }

    /// The row of each sample. It is an error if no sample has one, or if one has two that differ.
    fn match_rows<'a>(
        &mut self,
        name: &str,
        table: &'a Table,
        key: usize,
        entries: &[Entry],
    ) -> Result<Vec<Option<&'a Row>>> {
        let index = match self.schema.column(&table.names[key]) {
            Some(column) => Index::Values(samples_by_value(entries, column)),
            None => Index::Names(Box::new(lookup_by_id(&self.schema, entries))),
        };
        let says_the_same = |row: &Row, other: &Row| {
            (0..table.names.len()).all(|column| column == key || cell_of(row, column) == cell_of(other, column))
        };
        let mut rows: Vec<Option<&Row>> = vec![None; entries.len()];
        let mut unknown_keys = Vec::new();
        for row in &table.rows {
            let text = cell_of(row, key).text();
            if text.is_empty() {
                return Err(refusal(format!("{name}:{}", row.line), format!("the row has no `{}`", table.names[key])));
            }
            let samples = index.samples(&text);
            for &sample in samples {
                let first = rows[sample].get_or_insert(row);
                if !says_the_same(first, row) {
                    let cause = format!("{} has other values on line {}", entries[sample].id, first.line);
                    return Err(refusal(format!("{name}:{}", row.line), cause));
                }
            }
            if samples.is_empty() {
                unknown_keys.push(text);
            }
        }

        let without_row = entries.iter().zip(&rows).filter(|(_, row)| row.is_none());
        let without_row = abridged(without_row.map(|(entry, _)| &entry.id));
        let unknown = abridged(&unknown_keys);
        if unknown_keys.len() == table.rows.len() {
            let cause = format!("no row names a sample: `{}` has {unknown}, and the ids are", table.names[key]);
            return Err(refusal(name, format!("{cause} {without_row}")));
        }
        if !unknown.is_empty() {
            self.notes.push(format!("{name} has rows that fit no one sample: {unknown}").into());
        }
        if !without_row.is_empty() {
            self.notes.push(format!("{name} has no row for {without_row}").into());
        }
        Ok(rows)
    }

    /// Adds a column with a cell for each sample that has a row. If the dataset has that column, the others keep theirs.
    fn add_column<'a>(
        &mut self,
        table_name: &str,
        title: &str,
        new_cells: impl Iterator<Item = Option<&'a Cell>>,
        entries: &[Entry],
    ) {
        let is_taken = title.eq_ignore_ascii_case("id")
            || self.schema.fields.keys().any(|field| field.eq_ignore_ascii_case(title));
        let title = if is_taken { format!("{title}_column") } else { title.to_owned() };
        let number = self.schema.column(&title).unwrap_or(self.schema.columns.len());
        let mut cells = Vec::with_capacity(entries.len());
        let mut changed_ids = Vec::new();
        for (entry, new_cell) in entries.iter().zip(new_cells) {
            let old_text = entry.columns.get(number).map_or("", String::as_str);
            if !old_text.is_empty() && new_cell.is_some_and(|cell| cell.text() != old_text) {
                changed_ids.push(&entry.id);
            }
            cells.push(new_cell.cloned().unwrap_or_else(|| Cell::parse(old_text)));
        }
        if !changed_ids.is_empty() {
            self.notes.push(format!("{table_name} changes the `{title}` of {}", abridged(changed_ids)).into());
        }

        if number == self.schema.columns.len() {
            self.schema.columns.push(title);
        }
        let title = self.schema.columns[number].clone();
        match column_dtype(&mut cells) {
            Some(dtype) => self.schema.numbers.insert(title, dtype),
            None => self.schema.numbers.shift_remove(&title),
        };
        self.columns.push(JoinedColumn { number, cells: cells.iter().map(Cell::text).collect() });
    }
}

/// The file that a source names. Such a source may also list that file's companions.
fn only_file(source: &dyn Source) -> Result<std::sync::Arc<dyn Blob>> {
    for child in source.children("")?.into_iter().filter(|child| !child.is_folder) {
        let file = source.open(&child.name)?;
        if file.name() == source.name() {
            return Ok(file);
        }
    }
    let cause = "this is no table; to add its files as a field, give that a name, as in prediction=PATH";
    Err(refusal(source.name(), cause))
}

fn cell_of(row: &Row, column: usize) -> &Cell {
    row.cells.get(column).unwrap_or(&Cell::Empty)
}

fn samples_by_value(entries: &[Entry], column: usize) -> HashMap<String, Vec<usize>> {
    let mut samples: HashMap<String, Vec<usize>> = HashMap::new();
    for (sample, entry) in entries.iter().enumerate() {
        samples.entry(entry.columns[column].clone()).or_default().push(sample);
    }
    samples
}
