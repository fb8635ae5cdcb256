//! The tables and lists that people write beside their data, such as labels in a CSV file or metadata in JSON Lines.

mod cell;
mod delimited;
mod json;
mod python_json;
mod saved_list;
mod written;

use std::collections::HashSet;

pub use cell::Cell;
use indexmap::IndexSet;
pub use python_json::parse_python_json;

pub use written::{csv_text, without_formula_guard};

use crate::{Blob, Error, Result, extension, unsupported};

/// A table is read whole.
const MAX_BYTES: u64 = if cfg!(target_pointer_width = "64") { 4 << 30 } else { 512 << 20 };

#[derive(Default)]
pub struct Table {
    /// The columns' names, in order.
    pub names: IndexSet<String>,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// The row's line in its file, from 1.
    pub line: usize,
    /// There may be fewer cells than the table has columns.
    pub cells: Vec<Cell>,
}

/// What a dataset's layout file says of a table, which is needed to find its header and its rows.
pub struct ExpectedTable<'a> {
    /// Possible names for the column that says which sample a row belongs to. The header is the first row that has one
    /// of them.
    pub keys: &'a [String],
    /// In a JSON file, the member that holds the rows.
    pub member: Option<&'a str>,
    /// The columns' names, if the rows of a JSON file are lists.
    pub header: &'a [String],
}

/// A mistake in a text file, without the file's name, which [`Self::in_file`] adds.
#[derive(Debug, PartialEq, Eq)]
pub struct LineError {
    /// From 1.
    pub line: usize,
    pub cause: String,
}

impl LineError {
    fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }

    /// The error as `name:line: cause`.
    pub fn in_file(self, name: &str) -> Error {
        Error::damaged(format!("{name}:{}", self.line), self.cause)
    }
}

impl Table {
    /// Reads JSON Lines, JSON or CSV, according to the file's extension.
    pub fn read(blob: &dyn Blob, expected: &ExpectedTable) -> Result<Self> {
        if let Some(refusal) = unsupported::table_refusal(blob.name()) {
            unsupported::refuse_pointer(blob)?;
            return Err(refusal);
        }
        Self::parse(&read_text(blob)?, &extension(blob.name()), expected).map_err(|error| error.in_file(blob.name()))
    }

    fn parse(text: &str, extension: &str, expected: &ExpectedTable) -> Result<Self, LineError> {
        let table = match extension {
            "jsonl" | "ndjson" => json::parse_lines(text)?,
            "json" => json::parse_document(text, expected)?,
            _ => delimited::parse(text, expected.keys)?,
        };
        let mut lower_case_names = HashSet::new();
        for name in &table.names {
            if !lower_case_names.insert(name.to_lowercase()) {
                let cause = format!("two columns are called `{name}`, in different letter cases; rename one");
                return Err(LineError::new(1, cause));
            }
        }
        Ok(table)
    }

    /// The members of a file that is one JSON object, each by its name. It is `None` if the file is valid JSON but not
    /// an object.
    pub fn read_json_object(blob: &dyn Blob) -> Result<Option<Vec<(String, Cell)>>> {
        json::parse_object(&read_text(blob)?).map_err(|error| error.in_file(blob.name()))
    }

    /// Tries each of `names` in turn, and returns the index of the first matching column. Letter case, spaces, hyphens
    /// and underscores are ignored.
    pub fn column(&self, names: &[String]) -> Option<usize> {
        names.iter().find_map(|name| self.names.iter().position(|column| is_same_name(column, name)))
    }
}

fn is_same_name(a: &str, b: &str) -> bool {
    let letters = |name: &str| name.replace([' ', '_', '-'], "").to_lowercase();
    letters(a) == letters(b)
}

/// Reads all of a text file, as [`decode_text`] decodes it.
pub fn read_text(blob: &dyn Blob) -> Result<String> {
    if blob.size_bytes()? > MAX_BYTES {
        return Err(Error::unsupported(blob.name(), format!("a table or a list may have {MAX_BYTES} bytes at most")));
    }
    decode_text(blob.name(), &blob.read_all()?)
}

/// The text of the file called `name`, which is UTF-8 unless it starts with a byte order mark that says otherwise.
pub fn decode_text(name: &str, bytes: &[u8]) -> Result<String> {
    if let Some(refusal) = unsupported::pointer_refusal(name, bytes) {
        return Err(refusal);
    }
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    if has_errors || text.contains('\0') {
        return Err(Error::damaged(name, "this is not UTF-8 text; save the file as UTF-8"));
    }
    Ok(text.into_owned())
}
