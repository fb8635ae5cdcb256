//! Telling the user of files that are in a format which patchlens does not read.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_formats::unsupported::{UnreadFormat, refuse_pointer};
use patchlens_formats::{Blob, Error as FormatError, Source};

use crate::lookup::stem;

/// How many files are opened to see their first bytes, when no layout fits.
const MAX_OPENED_FILES: usize = 16;

/// How many files are opened for a note, which every reader of the dataset has to wait for.
const MAX_OPENED_FILES_FOR_NOTE: usize = 2;

/// A file in a format that is not read.
struct UnreadFile<'a> {
    key: &'a str,
    format: &'static UnreadFormat,
}

/// The error for the commonest unread format among `keys`, or for a pointer to a file that has not been fetched.
pub(super) fn unread_format_error(source: &dyn Source, keys: &[&str]) -> Option<FormatError> {
    let mut files = by_extension(keys);
    let unnamed: Vec<&str> = keys.iter().copied().filter(|key| UnreadFormat::of_name(key).is_none()).collect();
    // Extensions decide, unless they account for only a few files, such as a checkpoint beside a folder of scans.
    if files.len() <= unnamed.len() {
        for key in evenly_spaced(&unnamed, MAX_OPENED_FILES) {
            let blob = match open_unless_pointer(source, key) {
                Ok(blob) => blob,
                Err(pointer @ FormatError::Damaged { .. }) => return Some(pointer),
                Err(_) => continue,
            };
            files.extend(UnreadFormat::of_contents(&*blob).ok().flatten().map(|format| UnreadFile { key, format }));
        }
    }

    let UnreadFile { key, format } = first_of_each_format(files).into_iter().next()?;
    let blob = match open_unless_pointer(source, key) {
        Ok(blob) => blob,
        Err(error) => return Some(error),
    };
    // A source that is one file, or some chosen files, gives no leave to convert their neighbours.
    let is_whole_folder = !source.is_partial() && source.name() != blob.name();
    Some(match blob.local_path() {
        Some(local) if is_whole_folder => format.refuse_all_in(local.folder, blob.name()),
        _ => format.refuse(blob.name()),
    })
}

/// A note for each unread format among the files that no field uses. Pickles are not named, as beside a dataset they are
/// nearly always a model's weights.
pub(super) fn notes_on_unread_formats(source: &dyn Source, unused_keys: &[String]) -> Vec<String> {
    let keys: Vec<&str> = unused_keys.iter().map(String::as_str).collect();
    let mut files = by_extension(&keys);
    // The slices of a DICOM series often have a number for a name, and no extension.
    let is_numbered = |key: &&str| stem(key) == *key && key.ends_with(|last: char| last.is_ascii_digit());
    for key in keys.iter().copied().filter(is_numbered).take(MAX_OPENED_FILES_FOR_NOTE) {
        if let Ok(Some(format)) = source.open(key).and_then(|blob| UnreadFormat::of_contents(&*blob)) {
            files.push(UnreadFile { key, format });
        }
    }
    files.retain(|file| !file.format.is_pickle);
    let note = |UnreadFile { key, format }: UnreadFile| {
        format!(
            "patchlens does not read {}, as in {key}; open that file by itself to learn how to convert it",
            format.name
        )
    };
    first_of_each_format(files).into_iter().map(note).collect()
}

fn open_unless_pointer(source: &dyn Source, key: &str) -> Result<Arc<dyn Blob>, FormatError> {
    let blob = source.open(key)?;
    refuse_pointer(&*blob)?;
    Ok(blob)
}

fn by_extension<'a>(keys: &[&'a str]) -> Vec<UnreadFile<'a>> {
    keys.iter().filter_map(|&key| Some(UnreadFile { key, format: UnreadFormat::of_name(key)? })).collect()
}

fn evenly_spaced<'a>(keys: &[&'a str], most: usize) -> Vec<&'a str> {
    keys.iter().copied().step_by(keys.len().div_ceil(most).max(1)).collect()
}

/// The first file of each format, with the commonest format first.
fn first_of_each_format(files: Vec<UnreadFile>) -> Vec<UnreadFile> {
    let mut by_format: IndexMap<&str, Vec<UnreadFile>> = IndexMap::new();
    for file in files {
        by_format.entry(file.format.name).or_default().push(file);
    }
    by_format.sort_by_key(|_, files| Reverse(files.len()));
    by_format.into_values().filter_map(|files| files.into_iter().next()).collect()
}
