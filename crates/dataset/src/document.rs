//! The TOML files that users write, read so that each mistake has a file, a line and a suggestion.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use patchlens_hint::Message;
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub use crate::spelling::{canonical, unknown};

/// The one version of layouts and recipes so far.
const VERSION: i64 = 1;

const MAX_BYTES: usize = 4 << 20;

pub type Span = Range<usize>;
pub type Parsed<T> = Result<T, Box<Diagnostic>>;

#[derive(Clone, Debug)]
pub struct Document {
    pub name: Arc<str>,
    pub text: Arc<str>,
}

/// A mistake at a place in a document.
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

    pub fn line(&self) -> usize {
        1 + self.document.text.bytes().take(self.span.start).filter(|&byte| byte == b'\n').count()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.located_message().fmt(f)
    }
}

impl Document {
    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Enough of a file to hold a document, or to tell that it is past the limit.
    pub const READ_BYTES: u64 = MAX_BYTES as u64 + 1;

    pub fn from_bytes(name: &str, bytes: &[u8]) -> Parsed<Self> {
        if bytes.len() > MAX_BYTES {
            let cause = format!("this is past the limit of {MAX_BYTES} bytes for a layout or a recipe");
            return Err(Self::new(name, "").error(0..0, cause));
        }
        patchlens_formats::table::decode(name, bytes).map(|text| Self::new(name, &text)).map_err(|_| {
            let readable = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            let end = readable.find('\0').unwrap_or(readable.len());
            Self::new(name, readable).error(end..end, "this is not UTF-8 text; save the file as UTF-8")
        })
    }

    /// Whether another text says the same, whatever its comments and spacing.
    pub fn means(&self, text: &str) -> bool {
        self.text.parse::<toml::Table>().ok() == text.parse().ok()
    }

    pub fn error(&self, span: Span, message: impl Into<Message>) -> Box<Diagnostic> {
        Box::new(Diagnostic { document: self.clone(), span, message: message.into() })
    }

    /// Parses the text, and checks its `version` and that its other keys are among `keys`.
    pub fn root(&self, keys: &[&str]) -> Parsed<Table<'_>> {
        let table =
            DeTable::parse(&self.text).map_err(|error| self.error(error.span().unwrap_or(0..0), error.message()))?;
        let root = Table::new(self, 0..0, table.into_inner())?;
        if let Some(version) = root.get::<i64>("version")?.filter(|version| *version != VERSION) {
            return Err(root.error(
                "version",
                format!("this patchlens reads version {VERSION}, not {version}; upgrade patchlens"),
            ));
        }
        root.allow(&[&["version"], keys].concat())?;
        Ok(root)
    }
}

/// A table whose keys are found whatever their letter case or spelling.
pub struct Table<'a> {
    document: &'a Document,
    pub span: Span,
    entries: Vec<(Spanned<String>, Spanned<DeValue<'a>>)>,
}

impl<'a> Table<'a> {
    fn new(document: &'a Document, span: Span, table: DeTable<'a>) -> Parsed<Self> {
        let entry = |(key, value): (Spanned<std::borrow::Cow<str>>, _)| {
            (Spanned::new(key.span(), key.into_inner().into_owned()), value)
        };
        let mut entries: Vec<_> = table.into_iter().map(entry).collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let mut seen = std::collections::HashSet::new();
        match entries.iter().find(|(key, _)| !seen.insert(canonical(key.get_ref()))) {
            Some((key, _)) => {
                Err(document.error(key.span(), format!("`{key}` is given twice, in different spellings")))
            }
            None => Ok(Self { document, span, entries }),
        }
    }

    /// The keys as they were written.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|(key, _)| key.get_ref().as_str())
    }

    pub fn allow(&self, keys: &[&str]) -> Parsed<()> {
        match self.entries.iter().find(|(key, _)| !keys.contains(&canonical(key.get_ref()).as_str())) {
            Some((key, _)) => Err(self.document.error(key.span(), unknown("key", key.get_ref(), keys))),
            None => Ok(()),
        }
    }

    fn value(&self, key: &str) -> Option<&Spanned<DeValue<'a>>> {
        let key = canonical(key);
        self.entries.iter().find(|(other, _)| canonical(other.get_ref()) == key).map(|(_, value)| value)
    }

    /// Where the value of `key` is, or where the table is if it has none.
    pub fn span_of(&self, key: &str) -> Span {
        self.value(key).map_or(self.span.clone(), Spanned::span)
    }

    pub fn error(&self, key: &str, message: impl Into<Message>) -> Box<Diagnostic> {
        self.document.error(self.span_of(key), message)
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Parsed<Option<T>> {
        let parse = |value: &Spanned<DeValue>| T::deserialize(value.clone().into_deserializer());
        self.value(key).map(parse).transpose().map_err(|error| self.error(key, format!("`{key}`: {}", error.message())))
    }

    pub fn require<T: DeserializeOwned>(&self, key: &str) -> Parsed<T> {
        self.get(key)?.ok_or_else(|| self.error(key, format!("`{key}` is missing")))
    }

    /// A list, of which a single item may be written bare.
    pub fn list<T: DeserializeOwned>(&self, key: &str) -> Parsed<Vec<T>> {
        match self.value(key).map(Spanned::get_ref) {
            Some(DeValue::Array(_)) => self.require(key),
            _ => Ok(self.get(key)?.into_iter().collect()),
        }
    }

    /// One of `choices`, by its name.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Parsed<Option<T>> {
        let Some(name) = self.get::<String>(key)? else { return Ok(None) };
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        let found = choices.iter().find(|(choice, _)| *choice == canonical(&name));
        found.map(|(_, value)| Some(*value)).ok_or_else(|| self.error(key, unknown(key, &name, &names)))
    }

    pub fn table(&self, key: &str) -> Parsed<Option<Self>> {
        self.value(key).map(|value| self.nested(value, || format!("`{key}` must be a table: [{key}]"))).transpose()
    }

    pub fn tables(&self, key: &str) -> Parsed<Vec<Self>> {
        let message = || format!("`{key}` must be a list of tables, each headed [[{key}]]");
        match self.value(key).map(Spanned::get_ref) {
            None => Ok(Vec::new()),
            Some(DeValue::Array(items)) => items.iter().map(|item| self.nested(item, message)).collect(),
            Some(_) => Err(self.error(key, message())),
        }
    }

    fn nested(&self, value: &Spanned<DeValue<'a>>, message: impl Fn() -> String) -> Parsed<Self> {
        match value.get_ref() {
            DeValue::Table(table) => Self::new(self.document, value.span(), table.clone()),
            _ => Err(self.document.error(value.span(), message())),
        }
    }
}
