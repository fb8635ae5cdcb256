//! Tables and lists that people write beside their data.

mod delimited;
pub(crate) mod json;

use indexmap::IndexSet;
use patchlens_compute::Tensor;

pub use json::parse as parse_json;

use crate::{Blob, Error, Result, foreign};

/// A table is read whole.
const MAX_BYTES: u64 = if cfg!(target_pointer_width = "64") { 4 << 30 } else { 512 << 20 };

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    #[default]
    Empty,
    Text(String),
    /// As it was written.
    Number(String),
    /// A list of numbers, or of lists of one length, as int64 or float64.
    List(Box<Tensor>),
}

impl Cell {
    /// Text that is a number in its usual spelling is one. `007` and `+4` are not, so that ids survive.
    pub fn parse(text: &str) -> Self {
        match text.trim() {
            "" => Self::Empty,
            text @ ("nan" | "NaN" | "inf" | "-inf" | "Inf" | "-Inf" | "Infinity" | "-Infinity") => {
                Self::Number(text.into())
            }
            text if serde_json::from_str::<serde_json::Number>(&with_units(text)).is_ok() => Self::Number(text.into()),
            text => text
                .starts_with('[')
                .then(|| json::list(&serde_json::from_str(text).ok()?))
                .flatten()
                .unwrap_or_else(|| Self::Text(text.into())),
        }
    }

    /// Whether it is one of the usual words for a missing number.
    pub fn is_gap(&self) -> bool {
        let words = ["na", "n/a", "#n/a", "null", "none"];
        matches!(self, Self::Text(text) if words.iter().any(|word| word.eq_ignore_ascii_case(text)))
    }

    /// The number that a text is, if its comma is a decimal mark.
    pub fn with_point(&self) -> Option<Self> {
        let Self::Text(text) = self else { return None };
        let (whole, fraction) = text.split_once(',')?;
        Some(Self::parse(&format!("{whole}.{fraction}"))).filter(|cell| matches!(cell, Self::Number(_)))
    }

    pub fn text(&self) -> String {
        fn nested(tensor: &Tensor, shape: &[usize], first: usize) -> String {
            let Some((&len, inner)) = shape.split_first() else { return tensor.format(first) };
            let item = |n: usize| nested(tensor, inner, first + n * inner.iter().product::<usize>());
            format!("[{}]", (0..len).map(item).collect::<Vec<_>>().join(", "))
        }
        match self {
            Self::Empty => String::new(),
            Self::Text(text) | Self::Number(text) => text.clone(),
            Self::List(tensor) => nested(tensor, tensor.shape(), 0),
        }
    }
}

#[derive(Default)]
pub struct Table {
    pub names: IndexSet<String>,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// In the file, from 1.
    pub line: usize,
    /// There may be fewer than the table has names.
    pub cells: Vec<Cell>,
}

/// What a table must be like.
pub struct Expected<'a> {
    /// Names for the column that says whose row it is. The header is the first row that has one.
    pub keys: &'a [String],
    /// In a JSON file, the member that holds the rows.
    pub member: Option<&'a str>,
    /// The columns' names, if the rows of a JSON file are lists.
    pub header: &'a [String],
}

impl Table {
    /// JSON Lines, JSON or CSV, by the file's extension.
    pub fn read(blob: &dyn Blob, expected: &Expected) -> Result<Self> {
        if let Some(refusal) = foreign::refusal(blob.name()) {
            return Err(refusal);
        }
        let table = match crate::extension(blob.name()).as_str() {
            "jsonl" | "ndjson" => json::lines(&text(blob)?),
            "json" => json::document(&text(blob)?, expected),
            _ => delimited::read(&text(blob)?, expected.keys),
        };
        let distinct = |table: Table| {
            let mut seen = std::collections::HashSet::new();
            match table.names.iter().find(|name| !seen.insert(name.to_lowercase())) {
                Some(name) => {
                    Err((1, format!("two columns are called `{name}`, in different letter cases; rename one")))
                }
                None => Ok(table),
            }
        };
        table.and_then(distinct).map_err(|(line, cause)| Error::damaged(format!("{}:{line}", blob.name()), cause))
    }

    /// The members of a file that is one JSON object, or `None` if it is other JSON.
    pub fn record(blob: &dyn Blob) -> Result<Option<Vec<(String, Cell)>>> {
        json::record(&text(blob)?).map_err(|(line, cause)| Error::damaged(format!("{}:{line}", blob.name()), cause))
    }

    /// The first of `names` that is a column, in any letter case and with spaces for underscores.
    pub fn column(&self, names: &[String]) -> Option<usize> {
        names.iter().find_map(|name| self.names.iter().position(|other| is_named(other, name)))
    }
}

/// `-.5` as `-0.5`.
fn with_units(text: &str) -> String {
    text.trim_start_matches('-').strip_prefix('.').map_or_else(|| text.to_owned(), |_| text.replacen('.', "0.", 1))
}

/// A mistake, and its line.
type Parsed<T> = std::result::Result<T, (usize, String)>;

fn is_named(header: &str, name: &str) -> bool {
    let letters = |name: &str| name.replace([' ', '_', '-'], "").to_lowercase();
    letters(header) == letters(name)
}

/// A file's text, which is UTF-8 unless it starts with a byte order mark that says otherwise.
pub fn text(blob: &dyn Blob) -> Result<String> {
    if blob.size_bytes()? > MAX_BYTES {
        return Err(Error::unsupported(blob.name(), format!("a table or a list may have {MAX_BYTES} bytes at most")));
    }
    decode(blob.name(), &blob.read_all()?)
}

pub fn decode(name: &str, bytes: &[u8]) -> Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(Error::damaged(name, "this is not UTF-8 text; save the file as UTF-8")),
    }
}
