//! A dataset on the Hugging Face hub as a [`Source`], through the same requests that `huggingface_hub` makes.
//!
//! Opening one lists its files with their sizes. After that, each file is an ordinary remote file.

use std::collections::BTreeMap;
use std::sync::Arc;

use patchlens_formats::{Blob, Child, Error, Result, Source, children_among, key_as_url_path};
use serde::Deserialize;
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use crate::client::{Client, Credential, Listener};
use crate::environment;
use crate::file::{RemoteFiles, Version};
use crate::hub_path::HubPath;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";

/// The limit on the number of pages of a listing. A page lists a thousand files, and a repository holds a hundred
/// thousand or so.
const MAX_PAGES: usize = 10_000;

/// The files at one path of a dataset's repository.
pub(crate) struct Repository {
    name: String,
    /// The name, for messages, of the folder that keys are relative to. It ends with `/`.
    folder_name: String,
    /// The URL of that folder, which also ends with `/`.
    folder_url: String,
    /// The version of each file, by its key.
    versions: BTreeMap<String, Version>,
    files: Arc<RemoteFiles>,
}

/// A file or a folder in the hub's JSON listing.
#[derive(Deserialize)]
struct Entry {
    r#type: String,
    path: String,
    #[serde(default)]
    size: u64,
    /// Git's hash of the contents.
    #[serde(default)]
    oid: String,
}

impl Repository {
    /// Lists the files at `location`, of which `after_scheme` is what follows `hf://`.
    pub(crate) fn open(location: &str, after_scheme: &str, listener: Listener) -> Result<Self> {
        let HubPath { repository, revision, path } = HubPath::parse(after_scheme)
            .ok_or_else(|| Error::unsupported(location, "expected hf://datasets/OWNER/NAME[@REVISION][/PATH]"))?;
        let endpoint = environment::variable("HF_ENDPOINT").unwrap_or(DEFAULT_ENDPOINT.into());
        let files = RemoteFiles::new(client_for(&endpoint, listener)?);
        let endpoint = endpoint.trim_end_matches('/');
        let revision = as_one_url_segment(&revision);

        // The path may be a file's, so its parent folder is listed instead.
        let (parent, last_name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let mut tree_url = format!("{endpoint}/api/datasets/{repository}/tree/{revision}");
        if !parent.is_empty() {
            tree_url = format!("{tree_url}/{}", as_one_url_segment(parent.trim_end_matches('/')));
        }
        let listed = list_files(&files.client, location, format!("{tree_url}?recursive=true&expand=false"))?;

        let is_file = listed.contains_key(&path);
        let folder = if is_file || path.is_empty() { parent.to_owned() } else { format!("{path}/") };
        let mut versions = BTreeMap::new();
        for (listed_path, version) in listed {
            if let Some(key) = listed_path.strip_prefix(&folder)
                && (!is_file || comes_with_file(key, last_name))
            {
                versions.insert(key.to_owned(), version);
            }
        }
        if versions.is_empty() {
            return Err(Error::Missing { location: location.into() });
        }

        let name = location.trim_end_matches('/').to_owned();
        let folder_name =
            if is_file { name.strip_suffix(last_name).unwrap_or(&name).to_owned() } else { format!("{name}/") };
        let folder_url = format!("{endpoint}/datasets/{repository}/resolve/{revision}/{}", key_as_url_path(&folder));
        Ok(Self { name, folder_name, folder_url, versions, files })
    }
}

/// A client that sends the user's token, if there is one, to `endpoint` alone.
fn client_for(endpoint: &str, listener: Listener) -> Result<Client> {
    let url =
        Url::parse(endpoint).map_err(|cause| Error::unsupported("HF_ENDPOINT", format!("this is no URL: {cause}")))?;
    let credential = environment::hub_token().map(|token| Credential { origin: url.origin(), token });
    Ok(Client::new(credential, listener))
}

fn as_one_url_segment(text: &str) -> String {
    key_as_url_path(text).replace('/', "%2F")
}

/// Follows the pages of a listing, and returns the version of each file by its path in the repository.
fn list_files(client: &Client, location: &str, first_page: String) -> Result<BTreeMap<String, Version>> {
    let mut versions = BTreeMap::new();
    let mut page_url = first_page;
    for _ in 0..MAX_PAGES {
        let response = client.get(location, &page_url, None)?;
        if response.status != 200 {
            return Err(response.to_error(location));
        }
        let entries: Vec<Entry> = serde_json::from_slice(&response.body)
            .map_err(|cause| Error::unreachable(location, format!("the hub's listing makes no sense: {cause}")))?;
        for entry in entries.into_iter().filter(|entry| entry.r#type == "file") {
            versions.insert(entry.path, Version { size_bytes: entry.size, hash: xxh3_64(entry.oid.as_bytes()) });
        }
        let link = response.header("link").and_then(next_page_link);
        match link.and_then(|link| response.url.join(link).ok()) {
            Some(url) => page_url = url.into(),
            None => break,
        }
    }
    Ok(versions)
}

/// The URL in a header such as `Link: <URL>; rel="next"`.
fn next_page_link(header: &str) -> Option<&str> {
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, relation)| relation.contains("\"next\"")).map(|(url, _)| url)
}

/// Whether `key` belongs to a source that was opened as the single file `file_name`. As on a disk, the file comes with
/// the folder's `dataset.toml`, and with the files beside it that differ only in their extension.
fn comes_with_file(key: &str, file_name: &str) -> bool {
    stem(key) == stem(file_name) || key == "dataset.toml"
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

impl Source for Repository {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        Ok(children_among(&self.versions, folder, |version| version.size_bytes))
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        let name = format!("{}{key}", self.folder_name);
        let Some(&version) = self.versions.get(key) else {
            return Err(Error::Missing { location: name });
        };
        let url = format!("{}{}", self.folder_url, key_as_url_path(key));
        Ok(self.files.open_listed(url, name, version))
    }
}
