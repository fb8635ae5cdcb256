//! The rules of listing that all sources share: which files are hidden, how a tree of folders is walked, and where the
//! walk stops because a folder is Zarr.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Child, Source};
use crate::error::none_if_missing;
use crate::{Error, Result, natural_order};

/// The names of the metadata files that mark a folder as a Zarr group or array. The first is that of version 3.
const ZARR_MARKERS: [&str; 3] = ["zarr.json", ".zgroup", ".zarray"];

/// The files of version 2 of Zarr, which are listed although their names start with a dot.
const ZARR_DOT_FILES: [&str; 4] = [".zarray", ".zattrs", ".zgroup", ".zmetadata"];

/// What operating systems and file servers leave among people's files.
const SYSTEM_FILES: [&str; 7] =
    ["__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found", "Thumbs.db", "desktop.ini"];

/// Symbolic links can make a server's folder endless.
const MAX_DEPTH: usize = 256;

/// Why a key with `..` in it is refused.
pub(super) const LEADS_OUT: &str = "the path leads out of the source";

/// Whether listings leave out a file or folder of this name.
pub fn is_hidden(name: &str) -> bool {
    let is_dot_file = name.starts_with('.') && name != ".." && !ZARR_DOT_FILES.contains(&name);
    is_dot_file || SYSTEM_FILES.contains(&name)
}

/// Whether a file of this name makes its folder a Zarr group or array.
pub(crate) fn is_zarr_marker(name: &str) -> bool {
    ZARR_MARKERS.contains(&name)
}

/// Whether this is the name of the layout file, which says how a folder's files make up samples.
pub(super) fn is_layout_file(name: &str) -> bool {
    name.eq_ignore_ascii_case("dataset.toml")
}

pub(super) fn in_natural_order(mut keys: Vec<String>) -> Vec<String> {
    keys.sort_by(|a, b| natural_order(a, b));
    keys
}

/// Drops the keys of patchlens stores, because a store that was packed into its source's folder is no part of that
/// source.
pub(super) fn without_stores(source: &(impl Source + ?Sized), mut keys: Vec<String>) -> Vec<String> {
    let read_json = |key: &str| -> Option<Value> {
        let bytes = source.open(key).ok()?.read_all().ok()?;
        serde_json::from_slice(&bytes).ok()
    };
    let is_store = |key: &str| key.ends_with("/zarr.json") && read_json(key).is_some_and(|json| is_store_root(&json));
    keys.retain(|key| !is_store(key));
    keys
}

/// Whether a `zarr.json` is that of a patchlens store, finished or not.
pub(super) fn is_store_root(metadata: &Value) -> bool {
    metadata["attributes"]["patchlens"].get("format_version").is_some() || metadata["node_type"] == "unfinished"
}

/// Every key, in natural order, from a function that lists one folder. For a Zarr folder, only the key of its metadata
/// file is listed.
pub(super) fn walk(children_of: &dyn Fn(&str) -> Result<Vec<Child>>) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        let children = children_of(&folder)?;
        let marker = ZARR_MARKERS.into_iter().find(|marker| children.iter().any(|child| child.name == *marker));
        if let Some(marker) = marker {
            // A source that is itself Zarr may still have a layout file.
            if folder.is_empty() {
                keys.extend(children.into_iter().map(|child| child.name).filter(|name| is_layout_file(name)));
            }
            keys.push(format!("{folder}{marker}"));
            continue;
        }
        for Child { name, is_folder, .. } in children {
            if !is_folder {
                keys.push([folder.as_str(), &name].concat());
                continue;
            }
            check_depth(&folder)?;
            // A pack that is under way keeps its work in such a folder.
            if !name.ends_with(".unfinished") {
                folders.push(format!("{folder}{name}/"));
            }
        }
    }
    Ok(in_natural_order(keys))
}

/// Fails if `folder` is too deep for the folders within it to be entered.
fn check_depth(folder: &str) -> Result<()> {
    if folder.matches('/').count() < MAX_DEPTH {
        return Ok(());
    }
    let top = folder.split('/').next().unwrap_or("");
    Err(Error::unsupported(top, format!("its folders nest past the limit of {MAX_DEPTH}")))
}

/// What lies directly in `folder`, for a source that has no folders of its own but only a map of `files` by their keys.
pub fn children_among<T>(files: &BTreeMap<String, T>, folder: &str, size_bytes: impl Fn(&T) -> u64) -> Vec<Child> {
    let mut children = Vec::new();
    let mut remaining = files.range(folder.to_owned()..);
    while let Some((key, file)) = remaining.next()
        && let Some(rest) = strip_folder(key, folder)
    {
        let child = match rest.split_once('/') {
            Some((name, _)) => {
                // `0` is the character after `/`, so this skips everything that the subfolder holds.
                remaining = files.range(format!("{folder}{name}0")..);
                Child { name: name.into(), is_folder: true, size_bytes: None }
            }
            None => Child { name: rest.into(), is_folder: false, size_bytes: Some(size_bytes(file)) },
        };
        if !is_hidden(&child.name) {
            children.push(child);
        }
    }
    children
}

/// What follows `folder` in `key`. The top folder is not compared: with AVX-512, glibc's `memcmp` takes a hundred times
/// as long for a string that owns no memory.
fn strip_folder<'a>(key: &'a str, folder: &str) -> Option<&'a str> {
    if folder.is_empty() { Some(key) } else { key.strip_prefix(folder) }
}

/// Which of the [`ZARR_MARKERS`] is in `folder`, found by asking for each, as some servers list no folders.
pub(crate) fn zarr_marker_in(source: &dyn Source, folder: &str) -> Result<Option<&'static str>> {
    for marker in ZARR_MARKERS {
        let read = source.open(&format!("{folder}{marker}")).and_then(|blob| blob.read_all());
        // Some servers answer every path with a page, but that page is not JSON.
        if none_if_missing(read)?.is_some_and(|bytes| bytes.trim_ascii_start().starts_with(b"{")) {
            return Ok(Some(marker));
        }
    }
    Ok(None)
}
