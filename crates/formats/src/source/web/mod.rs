//! A file or a folder on a web server as a source: making URLs of keys, and reading a server's listings.
//!
//! Fetching the bytes is not done here, because it differs between a browser and a native program. The rules by which
//! both judge a server's answers are.

mod version;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
pub use version::{FileVersion, compressions_in, is_expected_to_change};
pub use watch::{FolderWatch, Inquiries};

use super::listing::{LEADS_OUT, is_hidden, is_zarr_marker, walk, without_stores, zarr_marker_in};
use super::{Blob, Child, Source};
use crate::container::{FileStart, extension_from_first_bytes};
use crate::error::none_if_missing;
use crate::{Error, PairName, Result, extension};

/// Every character but those that a URL never reserves.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A key as the path of a URL.
pub fn key_as_url_path(key: &str) -> String {
    let parts: Vec<String> = key.split('/').map(|part| utf8_percent_encode(part, ESCAPED).to_string()).collect();
    parts.join("/")
}

fn unescaped(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn without_query(url: &str) -> &str {
    url.split_once('?').map_or(url, |(path, _)| path)
}

/// Whether `url` is that of a folder's listing.
pub fn is_folder_url(url: &str) -> bool {
    without_query(url).ends_with('/')
}

/// Opens the file at a URL, without asking the server anything yet.
pub type OpenUrl = Arc<dyn Fn(String) -> Arc<dyn Blob> + Send + Sync>;

/// A [`Source`] of files on a web server.
pub struct Web {
    /// The URL of the top folder, with a `/` at its end and no query.
    folder_url: String,
    /// The query with its `?`, or nothing. It may hold a signature, so it is added to every file's URL.
    query: String,
    /// The file that was given instead of a folder, if one was.
    single_file: Option<SingleFile>,
    /// Whether the URL that was given is that of the folder's Zarr metadata.
    is_named_by_marker: bool,
    open_url: OpenUrl,
}

struct SingleFile {
    key: String,
    url: String,
}

/// A row of a folder's listing, as nginx gives it with `autoindex_format json`.
#[derive(Serialize, Deserialize)]
pub struct ListingRow {
    name: String,
    /// `directory` or `file`.
    r#type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
}

impl From<Child> for ListingRow {
    fn from(child: Child) -> Self {
        let r#type = if child.is_folder { "directory" } else { "file" }.into();
        Self { name: child.name, r#type, size: child.size_bytes }
    }
}

impl ListingRow {
    fn into_child(self) -> Child {
        Child { is_folder: self.r#type == "directory", name: self.name, size_bytes: self.size }
    }
}

impl Web {
    /// A URL is a folder's if it ends with `/` or with Zarr's extension. For a URL without an extension, the first
    /// bytes are fetched, and it is a file's if they match a known format.
    pub fn new(url: &str, open_url: OpenUrl) -> Self {
        let url = url.split('#').next().unwrap_or(url);
        let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let (parent, last_part) = match path.rsplit_once('/') {
            // The slashes after the scheme do not count, so a bare host has no last part.
            Some((parent, last_part)) if !parent.ends_with('/') => (parent, last_part),
            _ => (path, ""),
        };
        let single_file = file_key(url, last_part, &open_url).map(|key| SingleFile { key, url: url.into() });
        let is_named_by_marker = is_zarr_marker(last_part);
        let folder = if single_file.is_some() || is_named_by_marker { parent } else { path.trim_end_matches('/') };
        Self { folder_url: format!("{folder}/"), query: query.into(), single_file, is_named_by_marker, open_url }
    }

    /// A new watch for the code that fetches this source's files. A source that is one file needs none.
    pub fn watch(&self) -> Option<FolderWatch> {
        if self.is_file() {
            return None;
        }
        let may_sign_one_file = self.is_named_by_marker && !self.query.is_empty();
        Some(FolderWatch::new(self.folder_url.clone(), self.query.clone(), may_sign_one_file))
    }

    /// Whether the source is one file, and not a folder.
    pub fn is_file(&self) -> bool {
        self.single_file.is_some()
    }

    pub fn url(&self, key: &str) -> String {
        format!("{}{}{}", self.folder_url, key_as_url_path(key), self.query)
    }

    fn blob_at(&self, key: &str) -> Arc<dyn Blob> {
        (self.open_url)(self.url(key))
    }

    /// The other file of the `.hdr` and `.img` pair that `key` belongs to, if the server has it.
    fn partner_of(&self, key: &str) -> Result<Option<String>> {
        for partner in PairName::parse(key).map(PairName::partners).unwrap_or_default() {
            if none_if_missing(self.blob_at(&partner).size_bytes())?.is_some() {
                return Ok(Some(partner));
            }
        }
        Ok(None)
    }

    /// Lists `folder` as [`Source::children`] does, except that only the metadata file of a Zarr folder is listed.
    /// Index pages leave out the hidden files that mark version 2 of Zarr, so the server is asked for those by name.
    fn children_or_zarr_marker(&self, folder: &str) -> Result<Vec<Child>> {
        let may_be_zarr = folder.is_empty() || extension(folder.trim_end_matches('/')) == "zarr";
        if may_be_zarr
            && !self.is_file()
            && let Some(marker) = zarr_marker_in(self, folder)?
        {
            return Ok(vec![Child::file_of_unknown_size(marker)]);
        }
        self.children(folder)
    }
}

/// The key for the file at `url`, whose path ends with `last_part`. It is `None` if the URL is a folder's.
fn file_key(url: &str, last_part: &str, open_url: &OpenUrl) -> Option<String> {
    let extension = extension(last_part);
    if last_part.is_empty() || is_zarr_marker(last_part) || matches!(extension.as_str(), "zarr" | "zr") {
        return None;
    }
    let name = unescaped(last_part);
    // What follows the dot in a name such as `v1.2` is no extension.
    if extension.starts_with(char::is_alphabetic) {
        return Some(name);
    }
    let mut start = [0; FileStart::MAX_BYTES];
    // If the read fails, or matches no format, the URL is treated as a folder's.
    open_url(url.into()).read_at(0, &mut start).ok()?;
    Some(format!("{name}.{}", extension_from_first_bytes(&start)?))
}

/// What a folder's listing names, be it HTML or nginx's JSON.
fn children_in_listing(page: &[u8]) -> Vec<Child> {
    match serde_json::from_slice::<Vec<ListingRow>>(page) {
        Ok(rows) => rows.into_iter().map(ListingRow::into_child).collect(),
        Err(_) => children_linked_from(&String::from_utf8_lossy(page)),
    }
}

/// The files and folders that the links of an HTML index page lead to, within the page's own folder.
fn children_linked_from(page: &str) -> Vec<Child> {
    let mut children = BTreeMap::new();
    for after_href in page.split("href=\"").skip(1) {
        let Some((link, _)) = after_href.split_once('"') else { continue };
        let has_scheme = link.contains(':') && !link.starts_with("./");
        let link = link.trim_start_matches("./");
        let name = unescaped(&link.trim_end_matches('/').replace("&amp;", "&"));
        if has_scheme || link.contains(['?', '#']) || name.contains('/') || name.is_empty() {
            continue;
        }
        children.insert(name.clone(), Child { name, is_folder: link.ends_with('/'), size_bytes: None });
    }
    children.into_values().collect()
}

impl Source for Web {
    fn name(&self) -> String {
        match &self.single_file {
            Some(file) => (self.open_url)(file.url.clone()).name().into(),
            None => (self.open_url)(self.folder_url.clone()).name().trim_end_matches('/').into(),
        }
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        if let Some(file) = &self.single_file {
            let keys = [file.key.clone()].into_iter().chain(self.partner_of(&file.key)?);
            return Ok(keys.map(|key| Child::file_of_unknown_size(&key)).collect());
        }
        let listing = self.blob_at(folder);
        let Some(page) = none_if_missing(listing.read_all())? else {
            let mut cause = String::from(
                "the server has no folder here, or will not list it; \
                 give the URL of a file, or of Zarr with consolidated metadata",
            );
            if !self.query.is_empty() {
                cause += "; if the server answers 403, the URL's signature may have expired";
            }
            return Err(Error::unsupported(listing.name(), cause));
        };
        let mut children = children_in_listing(&page);
        children.retain(|child| !is_hidden(&child.name) && child.name != ".." && !child.name.contains('/'));
        Ok(children)
    }

    fn keys(&self) -> Result<Vec<String>> {
        let keys = walk(&|folder| self.children_or_zarr_marker(folder))?;
        Ok(without_stores(self, keys))
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        if key.split('/').any(|part| part == "..") {
            return Err(Error::damaged(self.blob_at(key).name(), LEADS_OUT));
        }
        match &self.single_file {
            Some(file) if file.key == key => Ok((self.open_url)(file.url.clone())),
            Some(file) if !PairName::are_partners(&file.key, key) => Err(Error::missing(self.blob_at(key).name())),
            _ => Ok(self.blob_at(key)),
        }
    }
}
