//! A dataset on the Hugging Face hub as a [`Source`], through the same requests that `huggingface_hub` makes.
//!
//! Opening one finds the commit that its revision stands for, and lists that commit's files with their sizes. After
//! that, each file is an ordinary remote file, whose URL names the commit so that a push cannot change it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use patchlens_formats::{Blob, Child, Error, PairName, Result, Source, children_among, key_as_url_path};
use serde::Deserialize;
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use crate::client::{Client, Credential, Listener};
use crate::environment;
use crate::file::{HubListing, RemoteFiles, Stamp};
use crate::hub_path::{HubPath, is_commit, split_pin};
use crate::response::OK;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";

/// The limit on the number of pages of a listing. A page lists a thousand files, and a repository holds a hundred
/// thousand or so.
const MAX_PAGES: usize = 10_000;

type StampsByPath = BTreeMap<String, Stamp>;

/// The files at one path of a dataset's repository.
pub(crate) struct Repository {
    name: String,
    /// The name, for messages, of the folder that keys are relative to. It ends with `/`.
    folder_name: String,
    /// The URL of that folder, which also ends with `/`.
    folder_url: String,
    stamps: StampsByPath,
    /// Whether that URL names a commit. It does unless the server is a mirror that does not tell commits.
    is_pinned: bool,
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

/// What the hub says of a revision.
#[derive(Deserialize)]
struct RevisionInfo {
    sha: String,
}

/// How far down a listing goes.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    OneFolder,
    Recursive,
}

/// The requests about one dataset that come before any of its files is read.
pub(crate) struct Hub<'a> {
    /// What messages call the source.
    location: &'a str,
    path: HubPath,
    /// This has no `/` at its end.
    endpoint: String,
    files: Arc<RemoteFiles>,
}

impl<'a> Hub<'a> {
    /// `location` starts with `hf://`. No request is made yet.
    pub(crate) fn new(location: &'a str, listener: Listener) -> Result<Self> {
        let (location, pinned_commit) = split_pin(location);
        let parsed = location.split_once("://").and_then(|(_, after_scheme)| HubPath::parse(after_scheme));
        let mut path = parsed
            .ok_or_else(|| Error::unsupported(location, "expected hf://datasets/OWNER/NAME[@REVISION][/PATH]"))?;
        if let Some(commit) = pinned_commit {
            path.revision = commit.into();
        }
        let endpoint = environment::variable("HF_ENDPOINT").unwrap_or(DEFAULT_ENDPOINT.into());
        let files = RemoteFiles::new(client_for(&endpoint, listener)?);
        Ok(Self { location, path, endpoint: endpoint.trim_end_matches('/').into(), files })
    }

    fn api_url(&self, route: &str, revision: &str) -> String {
        format!("{}/api/datasets/{}/{route}/{}", self.endpoint, self.path.repository, as_one_url_segment(revision))
    }

    /// The commit that the revision stands for now, or `None` if the server is a mirror that does not say.
    pub(crate) fn commit(&self) -> Result<Option<String>> {
        if is_commit(&self.path.revision) {
            return Ok(Some(self.path.revision.clone()));
        }
        let url = format!("{}?expand=sha", self.api_url("revision", &self.path.revision));
        let response = self.files.client.get(self.location, &url, None)?;
        if response.status != OK {
            return match response.to_error(self.location) {
                Error::Missing { .. } => Ok(None),
                error => Err(error),
            };
        }
        let info = serde_json::from_slice::<RevisionInfo>(&response.body).ok();
        Ok(info.map(|info| info.sha).filter(|sha| is_commit(sha)))
    }

    /// Lists the files at the location.
    pub(crate) fn open(self) -> Result<Repository> {
        let commit = self.commit()?;
        if let Some(commit) = &commit {
            self.files.commit.get_or_init(|| commit.clone());
        }
        let revision = commit.as_deref().unwrap_or(&self.path.revision);
        let path = &self.path.path;
        let (parent, last_name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));

        // Only folders can be listed. A file is found in its parent, with the files that come with it.
        let mut listed = self.list(revision, path, Depth::Recursive)?;
        let is_file = !path.is_empty() && (listed.is_empty() || listed.contains_key(path));
        if is_file {
            listed = self.list(revision, parent.trim_end_matches('/'), Depth::OneFolder)?;
        }
        let folder = if is_file || path.is_empty() { parent.to_owned() } else { format!("{path}/") };
        let mut stamps = StampsByPath::new();
        for (listed_path, stamp) in listed {
            if let Some(key) = listed_path.strip_prefix(&folder)
                && (!is_file || comes_with_file(key, last_name))
            {
                stamps.insert(key.to_owned(), stamp);
            }
        }
        if stamps.is_empty() || (is_file && !stamps.contains_key(last_name)) {
            return Err(Error::missing(self.location));
        }

        let name = self.location.trim_end_matches('/').to_owned();
        let folder_name =
            if is_file { name.strip_suffix(last_name).unwrap_or(&name).to_owned() } else { format!("{name}/") };
        let folder_url = format!(
            "{}/datasets/{}/resolve/{}/{}",
            self.endpoint,
            self.path.repository,
            as_one_url_segment(revision),
            key_as_url_path(&folder)
        );
        Ok(Repository { name, folder_name, folder_url, stamps, is_pinned: commit.is_some(), files: self.files })
    }

    /// Follows the pages of a folder's listing, and returns the stamp of each file by its path in the repository. There
    /// are none if there is no such folder.
    fn list(&self, revision: &str, folder: &str, depth: Depth) -> Result<StampsByPath> {
        let location = self.location;
        let mut page_url = self.api_url("tree", revision);
        if !folder.is_empty() {
            page_url = format!("{page_url}/{}", as_one_url_segment(folder));
        }
        page_url += &format!("?recursive={}&expand=false", depth == Depth::Recursive);

        let makes_no_sense = |cause: &str| Error::unreachable(location, format!("the hub's listing {cause}"));
        let mut stamps = StampsByPath::new();
        let mut pages = HashSet::new();
        while pages.len() < MAX_PAGES {
            if !pages.insert(page_url.clone()) {
                return Err(makes_no_sense("leads back to one of its own pages"));
            }
            let response = self.files.client.get(location, &page_url, None)?;
            if response.status != OK {
                return match response.to_error(location) {
                    Error::Missing { .. } if pages.len() == 1 => Ok(stamps),
                    Error::Missing { .. } => Err(makes_no_sense("lacks one of its pages")),
                    error => Err(error),
                };
            }
            self.files.require_same_commit(location, &response)?;
            let entries: Vec<Entry> = serde_json::from_slice(&response.body)
                .map_err(|cause| makes_no_sense(&format!("makes no sense: {cause}")))?;
            for entry in entries.into_iter().filter(|entry| entry.r#type == "file") {
                stamps.insert(entry.path, Stamp { size_bytes: entry.size, hash: xxh3_64(entry.oid.as_bytes()) });
            }
            let Some(link) = response.header("link").and_then(next_page_link) else { return Ok(stamps) };
            page_url =
                response.url.join(link).map_err(|_| makes_no_sense("has a broken link to its next page"))?.into();
        }
        let cause = format!("its listing is past the limit of {MAX_PAGES} pages; give the path of one of its folders");
        Err(Error::unsupported(location, cause))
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

/// The URL in a header such as `Link: <URL>; rel="next"`.
fn next_page_link(header: &str) -> Option<&str> {
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, relation)| relation.contains("\"next\"")).map(|(url, _)| url)
}

/// Whether `key` belongs to a source that was opened as the single file `file_name`. As on a disk, the file comes with
/// the folder's `dataset.toml`, and with the files beside it that differ only in their extension.
fn comes_with_file(key: &str, file_name: &str) -> bool {
    stem(key) == stem(file_name) || PairName::are_partners(file_name, key) || key == "dataset.toml"
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

impl Source for Repository {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        Ok(children_among(&self.stamps, folder, |stamp| stamp.size_bytes))
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        let name = format!("{}{key}", self.folder_name);
        let Some(&stamp) = self.stamps.get(key) else {
            return Err(Error::Missing { location: name });
        };
        let url = format!("{}{}", self.folder_url, key_as_url_path(key));
        Ok(self.files.open_listed(url, name, HubListing { stamp, is_pinned: self.is_pinned }))
    }
}
