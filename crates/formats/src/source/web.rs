//! A file or a folder on a web server. What fetches its bytes differs between a browser and a native program.

use std::collections::BTreeMap;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::listing::{is_hidden, marker_in, walk, without_stores};
use super::{Blob, Child, Source};
use crate::{Encoding, Error, Result, extension};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A key as the path of a URL.
pub fn escaped(key: &str) -> String {
    Vec::from_iter(key.split('/').map(|part| utf8_percent_encode(part, ESCAPED).to_string())).join("/")
}

/// Opens the file at a URL, without asking the server anything yet.
pub type Fetcher = Arc<dyn Fn(String) -> Arc<dyn Blob> + Send + Sync>;

pub struct Web {
    /// With a `/` at its end.
    folder: String,
    /// With its `?`, or empty. It may be a signature, which every file then needs.
    query: String,
    /// The name and the URL of the file that was named instead of a folder.
    only: Option<(String, String)>,
    fetcher: Fetcher,
}

/// A row of a folder's listing, as nginx gives it with `autoindex_format json`.
#[derive(Serialize, Deserialize)]
pub struct Listed {
    name: String,
    r#type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
}

impl From<Child> for Listed {
    fn from(child: Child) -> Self {
        Self {
            name: child.name,
            r#type: if child.is_folder { "directory" } else { "file" }.into(),
            size: child.size_bytes,
        }
    }
}

impl Web {
    /// A URL is a folder's if it ends with `/` or Zarr's extension. With no extension, its first bytes decide.
    pub fn new(url: &str, fetcher: Fetcher) -> Self {
        let url = url.split('#').next().unwrap_or(url);
        let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let (above, last) = path.rsplit_once('/').filter(|(above, _)| !above.ends_with('/')).unwrap_or((path, ""));
        let name = percent_decode_str(last).decode_utf8_lossy().into_owned();
        let file = match extension(last).as_str() {
            _ if last.is_empty() => None,
            _ if crate::zarr::MARKERS.contains(&last) => None,
            "zarr" | "zr" => None,
            ending if !ending.starts_with(char::is_alphabetic) => {
                extension_for(&*fetcher(url.into())).map(|ending| format!("{name}.{ending}"))
            }
            _ => Some(name),
        };
        let folder =
            if file.is_some() || crate::zarr::MARKERS.contains(&last) { above } else { path.trim_end_matches('/') };
        Self { folder: format!("{folder}/"), query: query.into(), only: file.map(|name| (name, url.into())), fetcher }
    }

    pub fn is_file(&self) -> bool {
        self.only.is_some()
    }

    pub fn url(&self, key: &str) -> String {
        format!("{}{}{}", self.folder, escaped(key), self.query)
    }

    /// What messages call the file of `key`.
    fn place(&self, key: &str) -> String {
        (self.fetcher)(self.url(key)).name().into()
    }
}

/// The extension that a file should have, if it starts as one that holds arrays.
fn extension_for(blob: &dyn Blob) -> Option<String> {
    let mut start = [0; Encoding::MAGIC_BYTES];
    blob.read_at(0, &mut start).ok()?;
    match start {
        [0x89, b'H', b'D', b'F', ..] => Some("h5".into()),
        [0x93, b'N', b'U', b'M', ..] => Some("npy".into()),
        [b'P', b'K', 3, 4, ..] => Some("zip".into()),
        _ => Some(Encoding::of(&start)?.name().to_lowercase()),
    }
}

/// What the links of an index page lead to, within its own folder.
fn linked(page: &str) -> Vec<Child> {
    let mut children = BTreeMap::new();
    for link in page.split("href=\"").skip(1).filter_map(|rest| Some(rest.split_once('"')?.0)) {
        let (has_scheme, link) = (link.contains(':') && !link.starts_with("./"), link.trim_start_matches("./"));
        let name =
            percent_decode_str(&link.trim_end_matches('/').replace("&amp;", "&")).decode_utf8_lossy().into_owned();
        if !(has_scheme || link.contains(['?', '#']) || name.contains('/') || name.is_empty()) {
            children.insert(name.clone(), Child { name, is_folder: link.ends_with('/'), size_bytes: None });
        }
    }
    children.into_values().collect()
}

impl Source for Web {
    fn name(&self) -> String {
        match &self.only {
            Some((_, url)) => (self.fetcher)(url.clone()).name().into(),
            None => (self.fetcher)(self.folder.clone()).name().trim_end_matches('/').into(),
        }
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        if let Some((name, _)) = &self.only {
            return Ok(vec![Child { name: name.clone(), is_folder: false, size_bytes: None }]);
        }
        let unlisted = || {
            Error::unsupported(
                self.place(folder),
                "the server has no folder here, or will not list it; give the URL of a file, or of Zarr with consolidated metadata",
            )
        };
        let page = (self.fetcher)(self.url(folder))
            .read_all()
            .map_err(|error| if let Error::Missing { .. } = error { unlisted() } else { error })?;
        let child = |row: Listed| Child { is_folder: row.r#type == "directory", name: row.name, size_bytes: row.size };
        let mut children = match serde_json::from_slice::<Vec<Listed>>(&page) {
            Ok(rows) => rows.into_iter().map(child).collect(),
            Err(_) => linked(&String::from_utf8_lossy(&page)),
        };
        children.retain(|child| !is_hidden(&child.name) && child.name != ".." && !child.name.contains('/'));
        Ok(children)
    }

    /// Index pages leave out the hidden files that mark version 2 of Zarr, so those are asked for.
    fn keys(&self) -> Result<Vec<String>> {
        let keys = walk(&|folder| {
            let may_be_zarr =
                self.only.is_none() && (folder.is_empty() || extension(folder.trim_end_matches('/')) == "zarr");
            match if may_be_zarr { marker_in(self, folder)? } else { None } {
                Some(key) => Ok(vec![Child { name: key[folder.len()..].into(), is_folder: false, size_bytes: None }]),
                None => self.children(folder),
            }
        });
        without_stores(self, keys?)
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        match &self.only {
            _ if key.split('/').any(|part| part == "..") => {
                Err(Error::damaged(self.place(key), "the path leads out of the source"))
            }
            Some((name, url)) if name == key => Ok((self.fetcher)(url.clone())),
            Some(_) => Err(Error::Missing { place: self.place(key) }),
            None => Ok((self.fetcher)(self.url(key))),
        }
    }
}
