//! The names of a source's files, before anything is opened: one file, and the files that together hold one field.

use std::hash::{Hash, Hasher};

use patchlens_formats::Archives;
use serde::{Deserialize, Serialize};

use crate::layout::{Captures, Pattern, Sketch};
use crate::lookup::stem;

/// A file of the source, or a member of one of its archives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ListedFile {
    /// The key with which the source opens the file, such as `data/000.tar/a/b.h5`.
    pub(super) key: String,
    /// Where the file would be if its archive were extracted in place, such as `data/a/b.h5`. Patterns match this.
    pub(super) path: String,
    /// The length of the prefix of `key` that is the archive's own key, or 0 if the file is in no archive.
    archive_key_len: usize,
    /// The sketch of `key`, which serves for `path` too. Hardly a pattern is tried once the samples have been found.
    #[serde(skip, default = "Sketch::unknown")]
    sketch: Sketch,
}

/// No two files of a source have the same key.
impl PartialEq for ListedFile {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for ListedFile {}

impl Hash for ListedFile {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

/// How a file fits a list of alternative patterns.
pub(super) struct PatternMatch {
    /// The number of the first pattern that matches.
    pub(super) alternative: usize,
    pub(super) captures: Captures,
}

impl ListedFile {
    /// A file that is in no archive.
    pub(super) fn loose(key: String) -> Self {
        Self { path: key.clone(), sketch: Sketch::of(&key), key, archive_key_len: 0 }
    }

    /// The member of this archive that is called `name`.
    pub(super) fn member(&self, name: &str) -> Self {
        let key = [self.key.as_str(), name].join("/");
        Self { path: [self.folder(), name].concat(), archive_key_len: self.key.len(), sketch: Sketch::of(&key), key }
    }

    /// The first of `patterns` that the file fits.
    pub(super) fn first_match(&self, patterns: &[Pattern]) -> Option<PatternMatch> {
        patterns.iter().enumerate().find_map(|(alternative, pattern)| {
            Some(PatternMatch {
                alternative,
                captures: pattern.captures_sketched(self.name_for(pattern), self.sketch)?,
            })
        })
    }

    pub(super) fn fits(&self, patterns: &[Pattern]) -> bool {
        patterns.iter().any(|pattern| pattern.matches_sketched(self.name_for(pattern), self.sketch))
    }

    /// What `pattern` is matched with: the file's key if it names an archive, and otherwise its path.
    fn name_for(&self, pattern: &Pattern) -> &str {
        if pattern.names_archive() { &self.key } else { &self.path }
    }

    /// The text that distinguishes this file from others with the same captures: its archive's name, or else the
    /// folders that the leading `**/` of `pattern` matched.
    pub(super) fn distinguishing_prefix(&self, pattern: &Pattern) -> &str {
        match self.archive_key() {
            Some(archive) => stem(archive),
            None => pattern.skipped_folders(&self.path),
        }
    }

    fn archive_key(&self) -> Option<&str> {
        if self.archive_key_len > 0 { Some(&self.key[..self.archive_key_len]) } else { None }
    }

    /// The key of the file that the source itself holds: this one, or its archive.
    pub(super) fn outermost_key(&self) -> &str {
        self.archive_key().unwrap_or(&self.key)
    }

    /// The folder of the file's path, with a `/` at its end unless it is empty.
    pub(super) fn folder(&self) -> &str {
        match self.path.rfind('/') {
            Some(slash) => &self.path[..=slash],
            None => "",
        }
    }

    /// The file's path without its folder.
    pub(super) fn name(&self) -> &str {
        &self.path[self.folder().len()..]
    }

    pub(super) fn is_archive(&self) -> bool {
        let is_archive = |extension: &str| Archives::EXTENSIONS.iter().any(|own| own.eq_ignore_ascii_case(extension));
        self.key.rsplit_once('.').is_some_and(|(_, extension)| is_archive(extension))
    }
}

/// The first of `files` that fits one of `patterns`.
pub(super) fn first_fitting<'a>(files: &'a [ListedFile], patterns: &[Pattern]) -> Option<&'a ListedFile> {
    files.iter().find(|file| file.fits(patterns))
}

pub(super) fn any_fits(files: &[ListedFile], patterns: &[Pattern]) -> bool {
    first_fitting(files, patterns).is_some()
}

/// The files that together hold one field of a sample.
///
/// Most fields are in one file. A format may also spread a field over several, such as a header and its data, or a
/// series of slices. All of them count when a pack asks whether a sample has changed. A file that a format opens by
/// itself is covered by that check only if it is also listed here.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FieldFiles {
    /// The file that the layout's pattern found. It decides the format, and messages name it.
    pub(super) main: ListedFile,
    /// The other files, in the order in which the format takes them.
    pub(super) others: Vec<ListedFile>,
    /// A file that is found by the main file's name: the other file of a pair, or a JSON file with the spacing.
    pub(super) companion: Option<Box<ListedFile>>,
}

impl FieldFiles {
    pub(super) fn single(file: ListedFile) -> Self {
        Self { main: file, others: Vec::new(), companion: None }
    }

    /// Every file, with the main one first.
    pub(super) fn iter(&self) -> impl Iterator<Item = &ListedFile> {
        std::iter::once(&self.main).chain(&self.others).chain(self.companion.as_deref())
    }
}
