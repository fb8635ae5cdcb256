//! The list of a source's files, with the members of its archives where a layout needs them.
//!
//! Listing an archive means reading its index, so that is put off until a layout cannot do without it.

use std::cell::OnceCell;
use std::collections::HashSet;

use patchlens_formats::Archives;

use super::file::{ListedFile, any_fits};
use crate::layout::Pattern;
use crate::{LAYOUT_FILE, Layout};

pub(super) struct Listing<'a> {
    pub(super) source: &'a Archives,
    /// The files that are not inside any archive. The archives themselves are among them.
    loose: FileList,
    has_archives: bool,
    /// The files with each archive replaced by its members, once that has been asked for.
    with_members: OnceCell<FileList>,
}

#[derive(Default)]
pub(super) struct FileList {
    pub(super) files: Vec<ListedFile>,
    /// What is wrong with each archive that could be listed only in part. Stores and health reports keep this as
    /// plain text.
    pub(super) damage: Vec<String>,
}

impl<'a> Listing<'a> {
    pub(super) fn new(source: &'a Archives, keys: Vec<String>) -> Self {
        let loose = FileList { files: keys.into_iter().map(ListedFile::loose).collect(), damage: Vec::new() };
        let has_archives = loose.files.iter().any(ListedFile::is_archive);
        Self { source, loose, has_archives, with_members: OnceCell::new() }
    }

    /// The source's own files, without looking into archives.
    pub(super) fn loose_files(&self) -> &[ListedFile] {
        &self.loose.files
    }

    pub(super) fn archives(&self) -> impl Iterator<Item = &ListedFile> {
        self.loose_files().iter().filter(|file| file.is_archive())
    }

    /// Every file, with the members of each archive in its place. A member that has been extracted beside its archive
    /// is listed only as the extracted file.
    pub(super) fn with_members(&self) -> &FileList {
        self.with_members.get_or_init(|| self.list_with_members())
    }

    fn list_with_members(&self) -> FileList {
        let loose_paths: HashSet<&str> = self.loose_files().iter().map(|file| file.path.as_str()).collect();
        let mut list = FileList::default();
        for file in self.loose_files() {
            if !file.is_archive() {
                list.files.push(file.clone());
                continue;
            }
            let archive = self.source.enter(&file.key);
            let members = archive.keys.iter().map(|key| file.member(key));
            list.files.extend(members.filter(|member| !loose_paths.contains(member.path.as_str())));
            if let Some(damage) = archive.damage {
                list.damage.push(damage.to_string());
            }
        }
        list
    }

    /// The files that `layout` is applied to.
    pub(super) fn for_layout(&self, layout: &Layout) -> &FileList {
        if self.needs_archives(layout) { self.with_members() } else { &self.loose }
    }

    /// Whether `layout` needs the members of archives. It does not if loose files match every required field, so an
    /// archive that lies beside its extracted contents is never opened.
    pub(super) fn needs_archives(&self, layout: &Layout) -> bool {
        if !self.has_archives {
            return false;
        }
        let rules = || layout.fields.values();
        if rules().flat_map(|rule| &rule.files).any(Pattern::names_archive) {
            return true;
        }
        let has_loose_files = |patterns: &[Pattern]| any_fits(self.loose_files(), patterns);
        if !rules().any(|rule| has_loose_files(&rule.files)) {
            return true;
        }
        let mut required = rules().filter(|rule| !rule.optional && rule.template.is_none());
        required.any(|rule| !has_loose_files(&rule.files))
    }

    /// Removes the source's `dataset.toml` from the listing, and returns its key.
    ///
    /// It may lie in a subfolder, or in the source's only archive, as long as all other files do too. Every path is
    /// then made relative to its folder.
    pub(super) fn take_layout_file(&mut self) -> Option<String> {
        let files = match self.loose_files() {
            [only] if only.is_archive() => &self.with_members().files,
            files => files,
        };
        let layout_files = files.iter().filter(|file| file.name().eq_ignore_ascii_case(LAYOUT_FILE));
        let topmost = layout_files.min_by_key(|file| file.path.len())?.clone();
        if !are_all_within(files, topmost.folder()) {
            return None;
        }
        self.change_lists(|files| files.retain(|file| *file != topmost));
        self.start_paths_at(topmost.folder());
        Some(topmost.key)
    }

    /// If `layout` matches no file, the fewest of the paths' common leading folders without which it would.
    pub(super) fn folder_to_descend_to(&self, layout: &Layout) -> Option<String> {
        let files = &self.for_layout(layout).files;
        if layout.fields.values().any(|rule| any_fits(files, &rule.files)) {
            return None;
        }
        common_folder_that_fits(files, &layout.first_field().files)
    }

    /// Strips the prefix `folder` from every path that has it.
    pub(super) fn start_paths_at(&mut self, folder: &str) {
        self.change_lists(|files| {
            for file in files {
                if file.path.starts_with(folder) {
                    file.path.replace_range(..folder.len(), "");
                }
            }
        });
    }

    /// Applies `change` to the list of loose files, and to the list with archives' members if that has been made.
    fn change_lists(&mut self, change: impl Fn(&mut Vec<ListedFile>)) {
        change(&mut self.loose.files);
        if let Some(list) = self.with_members.get_mut() {
            change(&mut list.files);
        }
    }
}

fn are_all_within(files: &[ListedFile], folder: &str) -> bool {
    files.iter().all(|file| file.path.starts_with(folder))
}

/// The topmost folder that holds all of `files`, and from which the path of some file matches one of `patterns`.
fn common_folder_that_fits(files: &[ListedFile], patterns: &[Pattern]) -> Option<String> {
    let first_path = &files.first()?.path;
    for (slash, _) in first_path.match_indices('/') {
        let folder = &first_path[..=slash];
        if !are_all_within(files, folder) {
            break;
        }
        if files.iter().any(|file| Pattern::any_matches(patterns, &file.path[folder.len()..])) {
            return Some(folder.to_owned());
        }
    }
    None
}
