//! Samples from a layout's `[table]`, such as `labels.csv`.
//!
//! The table decides what the samples are. Each row makes a sample of the files that it names, and files that no row
//! names are left out. A table's *key* is the column that names each row's sample, and a *cell* is one value of a row.

use std::collections::{BTreeSet, HashMap};

use patchlens_formats::table::{Cell, Table};
use patchlens_formats::{Error as FormatError, Source, extension};

use super::names::{UnknownNames, lookup_of};
use crate::files::file::ListedFile;
use crate::files::group::FileGroup;
use crate::files::sample_list::{Sample, SampleList};
use crate::layout::TableRule;
use crate::lookup::{Lookup, Origin, REPEAT_MARK, stem};
use crate::schema::SPLIT_COLUMN;
use crate::{Layout, Result, abridged};

/// Takes the tables out of `unused`, and replaces the samples of `list` with one for each of their rows.
pub(super) fn join(
    list: &mut SampleList,
    layout: &Layout,
    source: &dyn Source,
    unused: &mut Vec<&ListedFile>,
    unknown_names: &mut UnknownNames,
) -> Result<()> {
    let Some(rule) = &layout.table else { return Ok(()) };
    let files = take_table_files(rule, unused);
    if files.is_empty() {
        if rule.optional {
            return Ok(());
        }
        let cause = format!("{} has no such table", source.name());
        return Err(layout.document.error(rule.files_span.clone(), cause).into());
    }
    let mut join = TableJoin::new(list, layout, source);
    for file in &files {
        let names = join.add_table(file, rule)?;
        unknown_names.add(file, names);
    }
    join.finish(&files);
    Ok(())
}

fn take_table_files<'a>(rule: &TableRule, unused: &mut Vec<&'a ListedFile>) -> Vec<&'a ListedFile> {
    let mut files: Vec<&ListedFile> = unused.iter().copied().filter(|file| file.fits(&rule.files)).collect();
    // A table that is saved in two formats is read once. JSON Lines comes first, as that is what a user converts a
    // table to if its own format cannot be read.
    files.sort_by_key(|file| (stem(&file.path), extension(&file.key) != "jsonl"));
    files.dedup_by_key(|file| stem(&file.path));
    unused.retain(|file| !files.contains(file));
    files
}

/// The state of a join, across all the files that the layout's table is spread over.
struct TableJoin<'a> {
    /// The samples that were found from the files alone. They are replaced only when the join finishes.
    list: &'a mut SampleList,
    layout: &'a Layout,
    source: &'a dyn Source,
    lookup: Lookup,
    /// The paths of all the samples' files.
    sample_paths: BTreeSet<String>,
    /// The number of the `split` column, if folder names or lists of ids have already created it.
    split_column: Option<usize>,
    /// Whether a row has named each sample of `list`.
    is_named: Vec<bool>,
    /// The samples that the rows have made.
    row_samples: Vec<Sample>,
    /// The ids of the samples whose split a row has changed.
    ids_with_changed_split: Vec<String>,
}

/// How the rows of one table find their samples, and where their cells go.
struct TableMapping<'a> {
    /// The folder that the table lies in.
    folder: &'a str,
    /// Whether any sample lies in that folder. The table then names only such samples.
    is_among_samples: bool,
    /// Whether the key column is called `id`.
    is_keyed_by_id: bool,
    /// The numbers of the samples, by their value in the key column. It is empty unless the samples already have a
    /// column with the key's name.
    samples_by_key: HashMap<String, Vec<usize>>,
    /// For each of the table's columns, the number of the matching column of the samples. It is `None` for the key.
    columns: Vec<Option<usize>>,
}

impl<'a> TableJoin<'a> {
    fn new(list: &'a mut SampleList, layout: &'a Layout, source: &'a dyn Source) -> Self {
        let sample_count = list.samples.len();
        Self {
            layout,
            source,
            lookup: lookup_of(list),
            sample_paths: (0..sample_count).flat_map(|sample| list.paths_of(sample)).map(str::to_owned).collect(),
            split_column: list.columns.find(SPLIT_COLUMN),
            is_named: vec![false; sample_count],
            row_samples: Vec::new(),
            ids_with_changed_split: Vec::new(),
            list,
        }
    }

    /// Makes samples of the rows of one file.
    ///
    /// If only some of the source's files were chosen, rows that name others are skipped, and their names are returned.
    fn add_table(&mut self, file: &ListedFile, rule: &TableRule) -> Result<Vec<String>> {
        let blob = self.source.open(&file.key)?;
        let table = Table::read(&*blob, &rule.expected())?;
        let mistake = |line: usize, cause: String| FormatError::damaged(format!("{}:{line}", blob.name()), cause);
        let Some(first_row) = table.rows.first() else {
            self.list.note(format!("{} has no rows", file.key));
            return Ok(Vec::new());
        };
        let Some(key) = table.column(&rule.keys) else {
            let cause = format!("there is no `{}` column", rule.keys.join("` or `"));
            return Err(mistake(first_row.line, cause).into());
        };
        let mapping = self.map_table(file, &table, key);

        let mut skipped_names = Vec::new();
        for row in table.rows {
            let name = row.cells.get(key).map(Cell::text).unwrap_or_default();
            if name.is_empty() {
                return Err(mistake(row.line, format!("the row has no `{}`", table.names[key])).into());
            }
            let named = self.samples_named(&name, &mapping);
            for &sample in &named {
                self.is_named[sample] = true;
                self.add_row_sample(self.list.samples[sample].clone(), &row.cells, &mapping);
            }
            if !named.is_empty() {
                continue;
            }
            if self.source.is_partial() {
                skipped_names.push(name);
            } else {
                let sample = self.sample_without_files(file, row.line, &name);
                self.add_row_sample(sample, &row.cells, &mapping);
            }
        }
        Ok(skipped_names)
    }

    /// Adds the table's columns to the samples' columns. `key` is the index of the table's key column.
    fn map_table<'f>(&mut self, file: &'f ListedFile, table: &Table, key: usize) -> TableMapping<'f> {
        let mut samples_by_key: HashMap<String, Vec<usize>> = HashMap::new();
        if let Some(column) = self.list.columns.find(&table.names[key]) {
            for (number, sample) in self.list.samples.iter().enumerate() {
                samples_by_key.entry(sample.cell(column).text()).or_default().push(number);
            }
        }
        let mut columns = Vec::new();
        for (number, name) in table.names.iter().enumerate() {
            columns.push(if number == key { None } else { Some(self.list.columns.add(name)) });
        }
        let folder = file.folder();
        // The paths are sorted, so if any is within the folder, the first path from the folder's name onwards is.
        let next_path = self.sample_paths.range(folder.to_owned()..).next();
        let is_among_samples = next_path.is_some_and(|path| path.starts_with(folder));
        let is_keyed_by_id = table.names[key].eq_ignore_ascii_case("id");
        TableMapping { folder, is_among_samples, is_keyed_by_id, samples_by_key, columns }
    }

    /// The numbers of the samples that a row means by `name`.
    fn samples_named(&self, name: &str, mapping: &TableMapping) -> Vec<usize> {
        let mut samples = match mapping.samples_by_key.get(name) {
            Some(samples) => samples.clone(),
            None => self.samples_with_name(name, mapping).to_vec(),
        };
        if mapping.is_among_samples {
            samples.retain(|&sample| self.list.paths_of(sample).any(|path| path.starts_with(mapping.folder)));
        }
        samples
    }

    /// One sample's id may be the name of another's file, so the key column's name decides which of the two is meant.
    fn samples_with_name(&self, name: &str, mapping: &TableMapping) -> &[usize] {
        if !mapping.is_keyed_by_id
            && let Some(samples) = self.lookup.find_file(&format!("{}{name}", mapping.folder))
        {
            return samples;
        }
        self.lookup.find(Origin { folder: mapping.folder, ..Origin::default() }, name)
    }

    /// The sample of a row that names no file of the source. It is listed like any other, and fails when it is opened.
    fn sample_without_files(&mut self, table: &ListedFile, line: usize, name: &str) -> Sample {
        let id = stem(&format!("{}{name}", table.folder())).to_owned();
        let mut group = FileGroup::empty(id.clone(), self.layout);
        group.missing_file_error_prefix = Some(format!("{}:{line} names {name}, which", table.key));
        self.list.groups.push(group);
        Sample::new(id, self.list.groups.len() - 1)
    }

    /// Gives `sample` the cells of a row, and adds it to the result.
    fn add_row_sample(&mut self, mut sample: Sample, cells: &[Cell], mapping: &TableMapping) {
        for (&column, cell) in mapping.columns.iter().zip(cells) {
            let Some(column) = column else { continue };
            if Some(column) == self.split_column && contradicts(sample.cell(column), cell) {
                self.ids_with_changed_split.push(sample.id.clone());
            }
            sample.set(column, cell.clone());
        }
        self.row_samples.push(sample);
    }

    /// Replaces the samples with those of the rows, unless there were no rows.
    fn finish(mut self, table_files: &[&ListedFile]) {
        if !self.ids_with_changed_split.is_empty() {
            let ids = abridged(&self.ids_with_changed_split);
            self.list.note(format!("the table moves {ids} to another split than a folder or a list gives"));
        }
        if self.row_samples.is_empty() {
            return;
        }
        self.report_unnamed_samples(table_files);
        number_repeated_ids(&mut self.row_samples);
        self.list.samples = self.row_samples;
    }

    /// Notes the samples that no row names, and records the files that nothing uses once they are left out.
    fn report_unnamed_samples(&mut self, table_files: &[&ListedFile]) {
        let groups_in_use: BTreeSet<usize> = self.row_samples.iter().map(|sample| sample.group).collect();
        let mut unnamed_ids = Vec::new();
        for (sample, &is_named) in self.list.samples.iter().zip(&self.is_named) {
            if is_named {
                continue;
            }
            unnamed_ids.push(&sample.id);
            if !groups_in_use.contains(&sample.group) {
                let files = self.list.groups[sample.group].files();
                self.list.files_without_row.extend(files.map(|file| file.key.clone()));
            }
        }
        let unnamed_ids = abridged(unnamed_ids);
        if !unnamed_ids.is_empty() {
            let tables = abridged(table_files.iter().map(|file| &file.key));
            self.list.note(format!("left out what no row of {tables} names: {unnamed_ids}"));
        }
    }
}

/// Whether the sample already had a value, and the row's value differs from it in more than letter case.
fn contradicts(old: &Cell, new: &Cell) -> bool {
    *old != Cell::Empty && !old.text().eq_ignore_ascii_case(&new.text())
}

/// Makes the ids of rows that name the same file unique, as `slide#0` and `slide#1`, in the order of the rows.
fn number_repeated_ids(samples: &mut [Sample]) {
    samples.sort_by(|a, b| a.id.cmp(&b.id));
    for with_one_id in samples.chunk_by_mut(|a, b| a.id == b.id) {
        if with_one_id.len() > 1 {
            for (number, sample) in with_one_id.iter_mut().enumerate() {
                sample.id += &format!("{REPEAT_MARK}{number}");
            }
        }
    }
}
