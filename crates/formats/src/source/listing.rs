//! Which of a source's files count, and its folders where only the files are known.

use std::collections::BTreeMap;

use super::{Child, Source};
use crate::Result;
use crate::zarr::MARKERS;

/// Symbolic links can make a server's folder endless.
const MAX_DEPTH: usize = 256;

/// What systems and file servers leave among people's files.
const LITTER: [&str; 7] =
    ["__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found", "Thumbs.db", "desktop.ini"];

/// Whether a file or folder is hidden, or is litter. Zarr's own files are not.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with('.') && !["..", ".zarray", ".zattrs", ".zgroup", ".zmetadata"].contains(&name)
        || LITTER.contains(&name)
}

/// A folder's own description of its samples.
pub(super) fn is_layout(name: &str) -> bool {
    name.eq_ignore_ascii_case("dataset.toml")
}

/// A store that was packed into a folder is no part of it.
pub(super) fn without_stores(source: &(impl Source + ?Sized), mut keys: Vec<String>) -> Result<Vec<String>> {
    let is_store = |key: &str| {
        let metadata: serde_json::Value = serde_json::from_slice(&source.open(key).ok()?.read_all().ok()?).ok()?;
        Some(
            metadata["attributes"]["patchlens"].get("format_version").is_some()
                || metadata["node_type"] == "unfinished",
        )
    };
    keys.retain(|key| !key.ends_with("/zarr.json") || is_store(key) != Some(true));
    Ok(keys)
}

pub(super) fn sorted(mut keys: Vec<String>) -> Vec<String> {
    keys.sort_by(|a, b| crate::natural_order(a, b));
    keys
}

/// [`Source::keys`], folder by folder.
pub(super) fn walk(children: &dyn Fn(&str) -> Result<Vec<Child>>) -> Result<Vec<String>> {
    let (mut keys, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        let children = children(&folder)?;
        match MARKERS.iter().find(|marker| children.iter().any(|child| child.name == **marker)) {
            Some(marker) => {
                let beside =
                    children.iter().map(|child| &*child.name).filter(|name| folder.is_empty() && is_layout(name));
                keys.extend(beside.chain([*marker]).map(|name| format!("{folder}{name}")));
            }
            None => {
                for Child { name, is_folder, .. } in children {
                    if !is_folder {
                        keys.push(format!("{folder}{name}"));
                    } else if folder.matches('/').count() == MAX_DEPTH {
                        let top = folder.split('/').next().unwrap_or("");
                        return Err(crate::Error::unsupported(
                            top,
                            format!("its folders nest past the limit of {MAX_DEPTH}"),
                        ));
                    } else if !name.ends_with(".unfinished") {
                        folders.push(format!("{folder}{name}/"));
                    }
                }
            }
        }
    }
    Ok(sorted(keys))
}

/// What `folder` holds, of files that are known by their keys.
pub fn children_among<T>(files: &BTreeMap<String, T>, folder: &str, size_bytes: impl Fn(&T) -> u64) -> Vec<Child> {
    let (mut children, mut from) = (Vec::new(), folder.to_owned());
    while let Some((rest, file)) =
        files.range(from..).next().and_then(|(key, file)| Some((key.strip_prefix(folder)?, file)))
    {
        let (name, is_folder) = rest.split_once('/').map_or((rest, false), |(name, _)| (name, true));
        // `0` is the character after `/`, so this passes over all that a folder holds.
        from = format!("{folder}{name}{}", if is_folder { '0' } else { '\0' });
        children.extend((!is_hidden(name)).then(|| Child {
            name: name.into(),
            is_folder,
            size_bytes: (!is_folder).then(|| size_bytes(file)),
        }));
    }
    children
}

/// The key of the metadata of the Zarr node at `folder`, if there is one.
pub(crate) fn marker_in(source: &dyn Source, folder: &str) -> Result<Option<String>> {
    for key in MARKERS.map(|marker| format!("{folder}{marker}")) {
        match source.open(&key).and_then(|blob| blob.read_all()) {
            Err(crate::Error::Missing { .. }) => {}
            // Where a page answers for every path, it is not JSON.
            read if read.as_ref().is_ok_and(|bytes| !bytes.trim_ascii_start().starts_with(b"{")) => {}
            read => return read.map(|_| Some(key)),
        }
    }
    Ok(None)
}
