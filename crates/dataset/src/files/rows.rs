//! Layouts with `rows = true`, in which each array of a file has a row for each sample, as MNIST's have.
//!
//! A *group* is the files that belong together. Before this step, each group counts as a single sample.

use patchlens_compute::Tensor;
use patchlens_formats::table::Cell;
use patchlens_formats::{Error as FormatError, Item, Region, StringArray, read_region};

use super::field_array::FieldArray;
use super::file::FieldFiles;
use super::open_file::{OpenFile, Opener};
use super::sample_list::{Sample, SampleList};
use crate::{Error, Layout, Result};

/// Every sample is listed in memory, which limits their number.
const MAX_ROWS: u64 = if cfg!(target_pointer_width = "64") { 1 << 24 } else { 1 << 21 };

/// Rows are slow to read out of order if more than this many share a chunk.
const MAX_QUICK_ROWS_PER_CHUNK: u64 = 8;

/// What the files of one group hold.
struct GroupRows<'a> {
    /// Each distinct file, once.
    files: Vec<RowFile<'a>>,
    /// The number of rows of the first field that was found, which all the others must have too.
    count: Option<RowCount<'a>>,
}

struct RowFile<'a> {
    names: &'a FieldFiles,
    opened: OpenFile<'a>,
    /// The paths of the arrays that are fields.
    field_paths: Vec<String>,
}

#[derive(Clone, Copy)]
struct RowCount<'a> {
    rows: u64,
    field: &'a str,
}

impl SampleList {
    /// Replaces each group's sample with one for each of its rows. Arrays with one value in a row become columns.
    ///
    /// A file that does not open has lost its samples, as a damaged archive has. The result says what is wrong with each
    /// such file. It is an error if no other file has rows.
    pub(super) fn split_rows(&mut self, layout: &Layout, opener: &Opener) -> Result<Vec<String>> {
        let mut damage = Vec::new();
        // The rows of a source's only file get their numbers as ids. If the file is named after a split, the ids also
        // include that name, because the other splits' files may be added later.
        let is_lone_file = matches!(&self.samples[..], [only] if !layout.takes_columns_from(&only.id));
        for whole in std::mem::take(&mut self.samples) {
            let field_files = self.groups[whole.group].fields.clone();
            let files = match open_files(&field_files, layout, opener) {
                Err(error @ Error::Format(FormatError::Damaged { .. })) => {
                    damage.push(error);
                    continue;
                }
                files => files?,
            };
            let group_rows = self.find_rows(&field_files, files, layout)?;
            let mut rows = Vec::new();
            for row in 0..group_rows.count.map_or(0, |count| count.rows) {
                let id = if is_lone_file { row.to_string() } else { format!("{}/{row}", whole.id) };
                rows.push(Sample { id, row, group: whole.group, cells: whole.cells.clone() });
            }
            for file in &group_rows.files {
                self.add_columns_of(file, &mut rows)?;
            }
            self.samples.extend(rows);
        }
        if self.samples.is_empty() && !damage.is_empty() {
            return Err(damage.swap_remove(0));
        }
        Ok(damage.iter().map(Error::to_string).collect())
    }

    /// Finds each field's array in the files of one group, and checks that they all have the same number of rows.
    fn find_rows<'a>(
        &mut self,
        field_files: &'a [Option<FieldFiles>],
        files: Vec<RowFile<'a>>,
        layout: &'a Layout,
    ) -> Result<GroupRows<'a>> {
        let mut group_rows = GroupRows { files, count: None };
        for (field, names) in field_files.iter().enumerate() {
            let Some(file) = group_rows.files.iter_mut().find(|file| Some(file.names) == names.as_ref()) else {
                continue;
            };
            let path = match file.opened.find_field(field)? {
                Some(path) => path,
                None if layout.fields[field].optional => continue,
                None => return Err(file.opened.missing_field(field)),
            };

            let array = file.opened.field_array(&path)?;
            if let FieldArray::Rows(rows) = &array {
                self.rows_share_chunks |= rows.info().chunk_shape[0] > MAX_QUICK_ROWS_PER_CHUNK;
            }
            let rows = array.row_count().unwrap_or(0);
            let expected = *group_rows.count.get_or_insert(RowCount { rows, field: layout.field_name(field) });
            self.check_row_count(rows, expected, file.opened.container.display_path(&path))?;
            file.field_paths.push(path);
        }
        Ok(group_rows)
    }

    fn check_row_count(&self, rows: u64, expected: RowCount, location: String) -> Result<()> {
        if rows != expected.rows {
            let cause = format!("it has {rows} rows, but `{}` has {}", expected.field, expected.rows);
            return Err(FormatError::damaged(location, cause).into());
        }
        if rows > MAX_ROWS - self.samples.len() as u64 {
            let cause = format!("it has {rows} rows, which goes past the limit of {MAX_ROWS} samples");
            return Err(FormatError::unsupported(location, cause).into());
        }
        Ok(())
    }

    /// Makes a column of each array of `file` that is not a field. An array that cannot be a column is reported in a
    /// note.
    fn add_columns_of(&mut self, file: &RowFile, rows: &mut [Sample]) -> Result<()> {
        for path in file.opened.array_paths()? {
            if file.field_paths.contains(&path) {
                continue;
            }
            let Some(cells) = read_column(&file.opened, &path, rows.len() as u64)? else {
                self.note(format!("no field uses {}: /{path}", file.names.main.key));
                continue;
            };
            let column = self.columns.add(&path);
            for (sample, cell) in rows.iter_mut().zip(cells) {
                sample.set(column, cell);
            }
        }
        Ok(())
    }
}

/// Opens each distinct file of one group.
fn open_files<'a>(
    field_files: &'a [Option<FieldFiles>],
    layout: &'a Layout,
    opener: &Opener,
) -> Result<Vec<RowFile<'a>>> {
    let mut files: Vec<RowFile> = Vec::new();
    for names in field_files.iter().flatten() {
        if files.iter().all(|file| file.names != names) {
            files.push(RowFile { names, opened: opener.open(names, layout)?, field_paths: Vec::new() });
        }
    }
    Ok(files)
}

/// The cells of the array at `path`, if it has one number or one text in each of `row_count` rows.
fn read_column(file: &OpenFile, path: &str, row_count: u64) -> Result<Option<Vec<Cell>>> {
    let Ok(array) = file.container.describe(path) else { return Ok(None) };
    let is_column = array.shape.first() == Some(&row_count) && array.shape[1..].iter().all(|&len| len == 1);
    if !is_column {
        return Ok(None);
    }
    match file.container.item(path)? {
        Item::Numbers(numbers) => {
            let values = read_region(&*numbers.array, &Region::whole(&numbers.array.info().shape))?;
            Ok(Some((0..values.len()).map(|row| number_cell(&values, row)).collect()))
        }
        Item::Strings(strings) => text_cells(&strings, row_count),
        Item::Other(_) => Ok(None),
    }
}

fn number_cell(values: &Tensor, row: usize) -> Cell {
    let mut text = values.format(row);
    // Write 3.0 rather than 3, so that a column of floats is not later taken for integers.
    if values.dtype().is_float() && text.parse::<i128>().is_ok() {
        text += ".0";
    }
    Cell::Number(text)
}

/// A text cell for each row. `None` if any string is not UTF-8, such as an encoded image.
fn text_cells(strings: &StringArray, row_count: u64) -> Result<Option<Vec<Cell>>> {
    let mut cells = Vec::new();
    for row in 0..row_count {
        let Ok(text) = String::from_utf8((strings.get)(row)?) else { return Ok(None) };
        cells.push(Cell::Text(text.trim_end_matches('\0').into()));
    }
    Ok(Some(cells))
}
