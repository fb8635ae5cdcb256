//! The names of a source's files, before anything is opened: one file, and the files that together hold one field.

use patchlens_formats::{Archives, extension};

use crate::layout::{Captures, Pattern};
use crate::lookup::stem;

/// A file of the source, or a member of one of its archives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ListedFile {
    /// The key with which the source opens the file, such as `data/000.tar/a/b.h5`.
    pub(super) key: String,
    /// Where the file would be if its archive were extracted in place, such as `data/a/b.h5`. Patterns match this.
    pub(super) path: String,
    /// The length of the prefix of `key` that is the archive's own key, or 0 if the file is in no archive.
    archive_key_len: usize,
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
        Self { path: key.clone(), key, archive_key_len: 0 }
    }

    /// The member of this archive that is called `name`.
    pub(super) fn member(&self, name: &str) -> Self {
        Self {
            key: format!("{}/{name}", self.key),
            path: format!("{}{name}", self.folder()),
            archive_key_len: self.key.len(),
        }
    }

    /// The first of `patterns` that the file fits. A pattern that names an archive is matched with the file's key.
    pub(super) fn first_match(&self, patterns: &[Pattern]) -> Option<PatternMatch> {
        patterns.iter().enumerate().find_map(|(alternative, pattern)| {
            let name = if pattern.names_archive() { &self.key } else { &self.path };
            Some(PatternMatch { alternative, captures: pattern.captures(name)? })
        })
    }

    pub(super) fn fits(&self, patterns: &[Pattern]) -> bool {
        self.first_match(patterns).is_some()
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
        Archives::EXTENSIONS.contains(&extension(&self.key).as_str())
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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
