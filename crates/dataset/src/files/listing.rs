//! A source's files, with the members of its archives where a layout needs them.

use std::cell::OnceCell;
use std::collections::HashSet;

use patchlens_formats::{Archives, extension};

use super::LAYOUT_FILE;
use crate::Layout;
use crate::layout::{Captures, Pattern};
use crate::lookup::stem;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct File {
    /// What opens it: `data/000.tar/a/b.h5`.
    pub(super) key: String,
    /// Where it would be if its archive were extracted in place: `data/a/b.h5`.
    pub(super) path: String,
    /// How much of the key is its archive's.
    archive_len: usize,
}

impl File {
    /// What the first of `patterns` that fits captures, and which that is.
    pub(super) fn fit(&self, patterns: &[Pattern]) -> Option<(usize, Captures)> {
        let captures =
            |pattern: &Pattern| pattern.captures(if pattern.names_archive() { &self.key } else { &self.path });
        patterns.iter().enumerate().find_map(|(rank, pattern)| Some((rank, captures(pattern)?)))
    }

    /// What tells it from a file that a pattern takes for the same: its archive, or else the folders that `**/` passed.
    pub(super) fn place(&self, pattern: &Pattern) -> String {
        if self.archive_len > 0 {
            stem(&self.key[..self.archive_len]).into()
        } else {
            pattern.passed_folders(&self.path)
        }
    }

    /// Its key, or its archive's.
    pub(super) fn outermost(&self) -> &str {
        if self.archive_len > 0 { &self.key[..self.archive_len] } else { &self.key }
    }

    /// With a `/` at its end, unless it is empty.
    pub(super) fn folder(&self) -> &str {
        &self.path[..self.path.rfind('/').map_or(0, |slash| slash + 1)]
    }

    fn is_archive(&self) -> bool {
        Archives::EXTENSIONS.contains(&extension(&self.key).as_str())
    }
}

pub(super) fn any_fits(files: &[File], patterns: &[Pattern]) -> bool {
    files.iter().any(|file| file.fit(patterns).is_some())
}

pub(super) struct Listing<'a> {
    pub(super) source: &'a Archives,
    pub(super) loose: Vec<File>,
    /// With what is wrong with each damaged archive.
    all: OnceCell<(Vec<File>, Vec<String>)>,
}

impl<'a> Listing<'a> {
    pub(super) fn new(source: &'a Archives, keys: Vec<String>) -> Self {
        Self {
            source,
            loose: keys.into_iter().map(|key| File { path: key.clone(), key, archive_len: 0 }).collect(),
            all: OnceCell::new(),
        }
    }

    /// Takes out the source's own layout, and gives its key. If that lies in a folder or archive that holds everything
    /// else too, paths start there.
    pub(super) fn take_layout(&mut self) -> Option<String> {
        let is_layout = |file: &&File| file.path[file.folder().len()..].eq_ignore_ascii_case(LAYOUT_FILE);
        let files = if matches!(&self.loose[..], [only] if only.is_archive()) { self.all().0 } else { &self.loose };
        let own = files.iter().filter(is_layout).min_by_key(|file| file.path.len())?.clone();
        files.iter().all(|file| file.path.starts_with(own.folder())).then_some(())?;
        self.lists().for_each(|files| files.retain(|file| *file != own));
        self.descend(own.folder());
        Some(own.key)
    }

    /// Passes over folders that hold everything, until `layout` finds its files.
    pub(super) fn descend_for(&mut self, layout: &Layout) {
        let files = self.files(layout).0;
        let Some(first) = files.first().filter(|_| !layout.fields.values().any(|rule| any_fits(files, &rule.files)))
        else {
            return;
        };
        let tops = first.path.match_indices('/').map(|(slash, _)| &first.path[..=slash]);
        let fits = |top: &&str| {
            files.iter().any(|file| {
                layout.fields[0].files.iter().any(|pattern| pattern.captures(&file.path[top.len()..]).is_some())
            })
        };
        let top =
            tops.take_while(|top| files.iter().all(|file| file.path.starts_with(top))).find(fits).map(str::to_owned);
        top.inspect(|top| self.descend(top));
    }

    fn descend(&mut self, top: &str) {
        self.lists()
            .flatten()
            .filter(|file| file.path.starts_with(top))
            .for_each(|file| file.path.replace_range(..top.len(), ""));
    }

    fn lists(&mut self) -> impl Iterator<Item = &mut Vec<File>> {
        [&mut self.loose].into_iter().chain(self.all.get_mut().map(|(all, _)| all))
    }

    pub(super) fn archives(&self) -> impl Iterator<Item = &File> {
        self.loose.iter().filter(|file| file.is_archive())
    }

    /// Archives are left shut if loose files give every field, so that a download beside its contents costs nothing.
    pub(super) fn needs_archives(&self, layout: &Layout) -> bool {
        let rules = || layout.fields.values();
        let is_loose = |files: &[Pattern]| any_fits(&self.loose, files);
        self.archives().next().is_some()
            && (rules().flat_map(|rule| &rule.files).any(Pattern::names_archive)
                || !rules().any(|rule| is_loose(&rule.files))
                || rules().any(|rule| !rule.optional && rule.template.is_none() && !is_loose(&rule.files)))
    }

    /// The files that a layout sees, and what is wrong with the archives that they come from.
    pub(super) fn files(&self, layout: &Layout) -> (&[File], &[String]) {
        if self.needs_archives(layout) { self.all() } else { (&self.loose, &[]) }
    }

    /// Every file, with the members of each archive in its place. One that has been extracted already is left out.
    pub(super) fn all(&self) -> (&[File], &[String]) {
        let (all, damage) = self.all.get_or_init(|| {
            let extracted: HashSet<&str> = self.loose.iter().map(|file| file.path.as_str()).collect();
            let (mut all, mut damage) = (Vec::new(), Vec::new());
            for file in &self.loose {
                if !file.is_archive() {
                    all.push(file.clone());
                    continue;
                }
                let member = |name: String| File {
                    key: format!("{}/{name}", file.key),
                    path: format!("{}{name}", file.folder()),
                    archive_len: file.key.len(),
                };
                let (names, problem) = self.source.enter(&file.key);
                all.extend(names.into_iter().map(member).filter(|member| !extracted.contains(&*member.path)));
                damage.extend(problem);
            }
            (all, damage)
        });
        (all, damage)
    }
}
