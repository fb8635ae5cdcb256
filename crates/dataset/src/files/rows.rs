//! Files whose arrays have a row for each sample.

use patchlens_formats::hdf5::MemberKind;
use patchlens_formats::table::Cell;
use patchlens_formats::{Error as FormatError, Item, Region, read_region};

use super::locate::{Opener, Stored, Within};
use super::samples::{Sample, Samples};
use crate::{Layout, Result};

/// Each sample is listed in memory.
const MAX_ROWS: u64 = if cfg!(target_pointer_width = "64") { 1 << 24 } else { 1 << 21 };

/// A row that shares its chunks with more than this many is slow to read out of order.
const MAX_QUICK_ROWS: u64 = 8;

impl Samples {
    /// Replaces each file's sample with one for each of its rows, and makes columns of its arrays with one axis.
    pub(super) fn split_rows(&mut self, layout: &Layout, opener: &Opener) -> Result<()> {
        // A split's file may be joined by the others later.
        let is_alone = matches!(&self.list[..], [only] if layout.from_id.iter().all(|pattern| pattern.captures(&only.id).is_none()));
        for whole in std::mem::take(&mut self.list) {
            let files = self.groups[whole.group].files[..layout.fields.len()].to_vec();
            let (mut opened, mut used, mut first) = (Vec::new(), Vec::new(), None);
            for (field, file) in files.iter().enumerate().filter_map(|(field, file)| Some((field, file.as_ref()?))) {
                let within = opener.open(file, layout)?;
                let (name, rule) = layout.field(field);
                match within.find(field)? {
                    Some(path) => {
                        let (stored, place) = (within.stored(&path)?, within.container.place(&path));
                        let count = stored.rows().unwrap_or(0);
                        self.shares_chunks |=
                            matches!(&stored, Stored::Rows(rows) if rows.info().chunk_shape[0] > MAX_QUICK_ROWS);
                        let (expected, other) = first.get_or_insert((count, name));
                        if count != *expected {
                            return Err(FormatError::damaged(
                                place,
                                format!("it has {count} rows, but `{other}` has {expected}"),
                            )
                            .into());
                        } else if count > MAX_ROWS - self.list.len() as u64 {
                            return Err(FormatError::unsupported(
                                place,
                                format!("it has {count} rows, which goes past the limit of {MAX_ROWS} samples"),
                            )
                            .into());
                        }
                        used.push((file, path));
                    }
                    None if rule.optional => {}
                    None => return Err(within.lacks(name, rule)),
                }
                if opened.iter().all(|(other, _)| *other != file) {
                    opened.push((file, within));
                }
            }

            let id = |row: u64| if is_alone { row.to_string() } else { format!("{}/{row}", whole.id) };
            let row = |row| Sample { row, id: id(row), ..whole.clone() };
            let mut rows: Vec<Sample> = (0..first.map_or(0, |(count, _)| count)).map(row).collect();
            for (file, within) in &opened {
                for (path, kind) in within.container.leaves()? {
                    if kind != MemberKind::Dataset || used.contains(&(*file, path.clone())) {
                        continue;
                    }
                    match cells(within, &path, rows.len() as u64)? {
                        Some(cells) => {
                            let column = self.column(&path);
                            rows.iter_mut().zip(cells).for_each(|(sample, cell)| sample.set(column, cell));
                        }
                        None => self.notes.push(format!("no field uses {}: /{path}", file.key).into()),
                    }
                }
            }
            self.list.extend(rows);
        }
        Ok(())
    }
}

/// The array at `path`, if it is a number or a text for each of `count` rows.
fn cells(within: &Within, path: &str, count: u64) -> Result<Option<Vec<Cell>>> {
    if !within
        .container
        .describe(path)
        .is_ok_and(|array| array.shape.first() == Some(&count) && array.shape[1..].iter().all(|&len| len == 1))
    {
        return Ok(None);
    }
    match within.container.item(path)? {
        Item::Numbers(numbers) => {
            let values = read_region(&*numbers.array, &Region::whole(&numbers.array.info().shape))?;
            // A whole float keeps its point, so that the column is floats whatever its values are.
            let cell = |index: usize| match values.format(index) {
                text if values.dtype().is_float() && text.parse::<i128>().is_ok() => Cell::Number(text + ".0"),
                text => Cell::Number(text),
            };
            Ok(Some((0..values.len()).map(cell).collect()))
        }
        Item::Strings(strings) => {
            let cell = |bytes| String::from_utf8(bytes).ok().map(|text| Cell::Text(text.trim_end_matches('\0').into()));
            (0..count).map(|row| Ok(cell((strings.get)(row)?))).collect()
        }
        Item::Other(_) => Ok(None),
    }
}
