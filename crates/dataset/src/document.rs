//! Reading the TOML files that users write: layouts, which say how a source's files become samples, and recipes, which
//! say how samples become training examples.
//!
//! Every value keeps its position in the text, so that a mistake is reported with a file, a line and a suggestion.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use patchlens_hint::Message;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

// `canonical` normalises a keyword's spelling, and `unknown` builds the message about an unrecognised name.
pub use crate::spelling::{canonical, unknown};

/// The one version of layouts and recipes so far.
const VERSION: i64 = 1;

const MAX_BYTES: usize = 4 << 20;

/// A range of bytes within a document's text.
pub type Span = Range<usize>;

/// What was read from a document, or the mistake that prevented it.
pub type Parsed<T> = Result<T, Box<Diagnostic>>;

/// The text of a layout or a recipe.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "SavedDocument", into = "SavedDocument")]
pub struct Document {
    /// What messages call the document: the path of its file, or the name of a built-in one.
    pub name: Arc<str>,
    pub text: Arc<str>,
}

/// A [`Document`] as serde writes and reads it.
#[derive(Serialize, Deserialize)]
struct SavedDocument {
    name: String,
    text: String,
}

impl From<Document> for SavedDocument {
    fn from(document: Document) -> Self {
        Self { name: document.name.to_string(), text: document.text.to_string() }
    }
}

impl From<SavedDocument> for Document {
    fn from(saved: SavedDocument) -> Self {
        Self::new(&saved.name, &saved.text)
    }
}

/// A mistake in a document, with the part of the text that has it.
#[derive(Debug, thiserror::Error)]
pub struct Diagnostic {
    pub document: Document,
    pub span: Span,
    pub message: Message,
}

impl Diagnostic {
    /// The message, with the document's name and the line in front.
    pub fn located_message(&self) -> Message {
        self.message.clone().about(format_args!("{}:{}", self.document.name, self.line()))
    }

    /// The line on which the mistake starts, counted from 1.
    pub fn line(&self) -> usize {
        let text_before = self.document.text.bytes().take(self.span.start);
        1 + text_before.filter(|&byte| byte == b'\n').count()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.located_message().fmt(formatter)
    }
}

impl Document {
    /// How much of a file to read: enough to hold a document, or to tell that the file is past the limit.
    pub const READ_BYTES: u64 = MAX_BYTES as u64 + 1;

    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Takes the contents of a file as a document. It is an error if they are too long, or are not text.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Parsed<Self> {
        if bytes.len() > MAX_BYTES {
            let cause = format!("this is past the limit of {MAX_BYTES} bytes for a layout or a recipe");
            return Err(Self::new(name, "").error(0..0, cause));
        }
        if let Ok(text) = patchlens_formats::table::decode_text(name, bytes) {
            return Ok(Self::new(name, &text));
        }
        // The error points to where the text stops being readable.
        let readable = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let end = readable.find('\0').unwrap_or(readable.len());
        Err(Self::new(name, readable).error(end..end, "this is not UTF-8 text; save the file as UTF-8"))
    }

    /// Whether another text has the same keys and values, whatever its comments and spacing. A text that fails to parse
    /// is equivalent to none.
    pub fn is_equivalent_to(&self, text: &str) -> bool {
        let parse = |text: &str| text.parse().map(toml::Value::Table);
        matches!((parse(&self.text), parse(text)), (Ok(own), Ok(other)) if are_equivalent(&own, &other))
    }

    /// A mistake at `span` of this document.
    pub fn error(&self, span: Span, message: impl Into<Message>) -> Box<Diagnostic> {
        Box::new(Diagnostic { document: self.clone(), span, message: message.into() })
    }

    /// Parses the text and returns its top-level table. It fails if `version` is not supported, or if the table has a
    /// key other than `version` and `keys`.
    pub fn root(&self, keys: &[&str]) -> Parsed<Table<'_>> {
        let syntax_error = |error: toml::de::Error| self.error(error.span().unwrap_or(0..0), error.message());
        let parsed = DeTable::parse(&self.text).map_err(syntax_error)?;
        let root = Table::new(self, 0..0, parsed.into_inner())?;
        let version = root.get("version")?.unwrap_or(VERSION);
        if version != VERSION {
            let cause = format!("this patchlens reads version {VERSION}, not {version}; upgrade patchlens");
            return Err(root.error("version", cause));
        }
        root.allow_only(&[&["version"], keys].concat())?;
        Ok(root)
    }
}

/// A TOML table whose keys are found in any spelling that [`canonical`] accepts.
pub struct Table<'a> {
    document: &'a Document,
    pub span: Span,
    /// The entries, in the order of the text.
    entries: Vec<TableEntry<'a>>,
}

struct TableEntry<'a> {
    /// The key as it was written.
    key: String,
    canonical_key: String,
    key_span: Span,
    value: Spanned<DeValue<'a>>,
}

impl<'a> Table<'a> {
    fn new(document: &'a Document, span: Span, table: DeTable<'a>) -> Parsed<Self> {
        let mut entries = Vec::new();
        for (key, value) in table {
            let key_span = key.span();
            let key = key.into_inner().into_owned();
            entries.push(TableEntry { canonical_key: canonical(&key), key, key_span, value });
        }
        entries.sort_by_key(|entry| entry.key_span.start);

        let mut seen = HashSet::new();
        for entry in &entries {
            if !seen.insert(&entry.canonical_key) {
                let cause = format!("`{}` is given twice, in different spellings", entry.key);
                return Err(document.error(entry.key_span.clone(), cause));
            }
        }
        Ok(Self { document, span, entries })
    }

    /// The keys as they were written.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.key.as_str())
    }

    /// Fails if the table has a key other than `keys`, which must be in canonical spelling.
    pub fn allow_only(&self, keys: &[&str]) -> Parsed<()> {
        for entry in &self.entries {
            if !keys.contains(&entry.canonical_key.as_str()) {
                return Err(self.document.error(entry.key_span.clone(), unknown("key", &entry.key, keys)));
            }
        }
        Ok(())
    }

    fn value(&self, key: &str) -> Option<&Spanned<DeValue<'a>>> {
        let key = canonical(key);
        let entry = self.entries.iter().find(|entry| entry.canonical_key == key)?;
        Some(&entry.value)
    }

    /// Where the value of `key` is, or where the table is if it has no such key.
    pub fn span_of(&self, key: &str) -> Span {
        self.value(key).map_or(self.span.clone(), Spanned::span)
    }

    /// A mistake in the value of `key`.
    pub fn error(&self, key: &str, message: impl Into<Message>) -> Box<Diagnostic> {
        self.document.error(self.span_of(key), message)
    }

    /// The value of a key that may be left out.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Parsed<Option<T>> {
        let Some(value) = self.value(key) else { return Ok(None) };
        match T::deserialize(value.clone().into_deserializer()) {
            Ok(value) => Ok(Some(value)),
            Err(error) => Err(self.error(key, format!("`{key}`: {}", error.message()))),
        }
    }

    /// The value of a key that must be there.
    pub fn require<T: DeserializeOwned>(&self, key: &str) -> Parsed<T> {
        self.get(key)?.ok_or_else(|| self.error(key, format!("`{key}` is missing")))
    }

    /// A list, which is empty if the key is left out. A single item may be written without brackets.
    pub fn list<T: DeserializeOwned>(&self, key: &str) -> Parsed<Vec<T>> {
        match self.value(key).map(Spanned::get_ref) {
            None => Ok(Vec::new()),
            Some(DeValue::Array(_)) => self.require(key),
            Some(_) => Ok(vec![self.require(key)?]),
        }
    }

    /// Looks the value of `key` up among the names of `choices`. It is `None` if the key is left out, and an error if
    /// the value is no choice's name.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Parsed<Option<T>> {
        let Some(given) = self.get::<String>(key)? else { return Ok(None) };
        let wanted = canonical(&given);
        if let Some((_, choice)) = choices.iter().find(|(name, _)| *name == wanted) {
            return Ok(Some(*choice));
        }
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        Err(self.error(key, unknown(key, &given, &names)))
    }

    /// The table that is headed `[key]`.
    pub fn table(&self, key: &str) -> Parsed<Option<Self>> {
        let Some(value) = self.value(key) else { return Ok(None) };
        self.subtable(value, || format!("`{key}` must be a table: [{key}]")).map(Some)
    }

    /// The tables that are each headed `[[key]]`.
    pub fn tables(&self, key: &str) -> Parsed<Vec<Self>> {
        let message = || format!("`{key}` must be a list of tables, each headed [[{key}]]");
        match self.value(key).map(Spanned::get_ref) {
            None => Ok(Vec::new()),
            Some(DeValue::Array(items)) => items.iter().map(|item| self.subtable(item, message)).collect(),
            Some(_) => Err(self.error(key, message())),
        }
    }

    /// Converts `value` to a table, or fails with `message` if it has another type.
    fn subtable(&self, value: &Spanned<DeValue<'a>>, message: impl Fn() -> String) -> Parsed<Self> {
        match value.get_ref() {
            DeValue::Table(table) => Self::new(self.document, value.span(), table.clone()),
            _ => Err(self.document.error(value.span(), message())),
        }
    }
}

/// Whether two values are equal, where `nan` equals itself.
fn are_equivalent(first: &toml::Value, second: &toml::Value) -> bool {
    use toml::Value::{Array, Float, Table};
    match (first, second) {
        (Float(first), Float(second)) if first.is_nan() => second.is_nan(),
        (Array(first), Array(second)) => {
            first.len() == second.len() && first.iter().zip(second).all(|(first, second)| are_equivalent(first, second))
        }
        (Table(first), Table(second)) => {
            first.len() == second.len()
                && first.iter().all(|(key, value)| second.get(key).is_some_and(|other| are_equivalent(value, other)))
        }
        _ => first == second,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_texts_that_parse_are_equivalent() {
        assert!(Document::new("a", "x = 1  # one").is_equivalent_to("x=1"));
        assert!(!Document::new("a", "x = 1").is_equivalent_to("x = 2"));
        assert!(Document::new("a", "y = 1\nx = [{ z = nan }]").is_equivalent_to("x=[{z=nan}]\ny=1"));
        assert!(!Document::new("a", "x = nan").is_equivalent_to("x = 1.0"));
        assert!(!Document::new("a", "x = ").is_equivalent_to("[y"));
    }
}
