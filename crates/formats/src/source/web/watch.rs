//! Two questions about a folder on a web server that no single response answers: whether a file that the server does
//! not give is really absent, and whether the store in the folder is still the one that was opened.
//!
//! The first matters because Zarr reads an absent chunk as the fill value. A bucket that cannot be listed answers 403
//! for what it lacks, but also for everything once a signature has expired. So the server is asked again for the
//! *witness*, which is the first file that it gave.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use super::version::hash_of;
use super::{children_in_listing, is_folder_url, unescaped, without_query};
use crate::lock::lock;
use crate::names::{file_name_of, folder_of};
use crate::source::listing::{is_store_root, is_zarr_marker};
use crate::{Error, Result};

const OK: u16 = 200;
const PARTIAL_CONTENT: u16 = 206;
const FORBIDDEN: u16 = 403;
const NOT_FOUND: u16 = 404;
const RANGE_NOT_SATISFIABLE: u16 = 416;

/// A name that no folder has, which shows what the server answers for an absent file.
const ABSENT_NAME: &str = "patchlens-absent-file";

/// The requests that a [`FolderWatch`] needs. An error says why the server gave no answer, after any retries.
pub trait Inquiries {
    /// The status with which the server now answers a request for the file, or for its first byte.
    fn status(&self, url: &str) -> Result<u16, String>;

    /// The page at a folder's URL, or `None` if the server declines to give one.
    fn listing(&self, url: &str) -> Result<Option<Vec<u8>>, String>;
}

type Names = Arc<HashSet<String>>;

/// What has been learnt of the folder that a source is.
pub struct FolderWatch {
    /// This ends with `/`, and has no query.
    folder_url: String,
    query: String,
    /// Whether the query came with the URL of one file, and so may be a signature for that file alone.
    may_sign_one_file: bool,
    witness_url: OnceLock<String>,
    /// A hash of the `zarr.json` at the top, if that is the root of a store.
    store_root_hash: OnceLock<u64>,
    lists_folders: OnceLock<bool>,
    /// The names in each folder that has been asked for, by its URL.
    listings: Mutex<HashMap<String, Names>>,
    /// Whether the server answers 404 for a file that it lacks, so that its 403 is a true refusal.
    admits_absence: OnceLock<bool>,
}

impl FolderWatch {
    pub(super) fn new(folder_url: String, query: String, may_sign_one_file: bool) -> Self {
        Self {
            folder_url,
            query,
            may_sign_one_file,
            witness_url: OnceLock::new(),
            store_root_hash: OnceLock::new(),
            lists_folders: OnceLock::new(),
            listings: Mutex::default(),
            admits_absence: OnceLock::new(),
        }
    }

    /// Notes that the server has given bytes of the file at `url`.
    pub fn record_found(&self, url: &str) {
        if !is_folder_url(url) {
            self.witness_url.get_or_init(|| url.into());
        }
    }

    /// Notes that the file at `url` has been read whole.
    pub fn record_contents(&self, url: &str, bytes: &[u8]) {
        self.record_found(url);
        if self.store_root_hash.get().is_none()
            && without_query(url).strip_prefix(&self.folder_url) == Some("zarr.json")
            && serde_json::from_slice(bytes).is_ok_and(|metadata| is_store_root(&metadata))
        {
            self.store_root_hash.get_or_init(|| hash_of(bytes));
        }
    }

    /// The URL that [`Self::explain_absence`] may ask the status of, for a caller that can ask ahead.
    pub fn witness_url(&self) -> Option<&str> {
        self.witness_url.get().map(String::as_str)
    }

    /// The URL of the store's root, if the folder is a store and `url` is that of one of its shards.
    ///
    /// A shard passes its own checksums even if it is another store's. So when one is first met, the root has to be
    /// fetched again and given to [`Self::require_same_store`].
    pub fn store_root_above(&self, url: &str) -> Option<String> {
        self.store_root_hash.get()?;
        let path = without_query(url).strip_prefix(&self.folder_url)?;
        let is_shard = path.contains('/') && !path.ends_with('/') && !is_zarr_marker(file_name_of(path));
        if is_shard { Some(format!("{}zarr.json{}", self.folder_url, self.query)) } else { None }
    }

    /// Fails unless `root` holds what the store's root did when it was opened. `name` is what messages call the shard.
    pub fn require_same_store(&self, name: &str, root: &[u8]) -> Result<()> {
        if self.store_root_hash.get() == Some(&hash_of(root)) { Ok(()) } else { Err(Self::store_changed(name)) }
    }

    /// The error for a shard whose store is no longer the one that was opened.
    pub fn store_changed(name: &str) -> Error {
        Error::changed(name, "its store was replaced or changed on the server while it was read")
    }

    /// The error for a file that the server answered with `status`, which is 403, 404 or 410. It is [`Error::Missing`]
    /// only if the file can be taken as absent. `name` is what messages call the file.
    pub fn explain_absence(&self, name: &str, url: &str, status: u16, server: &dyn Inquiries) -> Error {
        match self.doubt_of_absence(without_query(url), status, server) {
            Ok(None) => Error::missing(name),
            Ok(Some(cause)) | Err(cause) => Error::unreachable(name, cause),
        }
    }

    /// Why the file cannot be taken as absent, if it cannot. `path` is its URL without the query.
    fn doubt_of_absence(&self, path: &str, status: u16, server: &dyn Inquiries) -> Result<Option<String>, String> {
        if path.ends_with('/') {
            return Ok(None);
        }
        let refusal = format!("the server refused with status {status}");
        let file_name = file_name_of(path);
        if status == FORBIDDEN && self.may_sign_one_file {
            return Ok(Some(format!("{refusal}; the URL's signature must cover the whole folder")));
        }
        // These are asked for to learn whether the source is Zarr at all, and some servers refuse every hidden file.
        if is_zarr_marker(file_name) && folder_of(path) == self.folder_url && self.witness_url().is_none() {
            return Ok(None);
        }
        if self.is_listed(path, server)? {
            return Ok(Some(format!("the server lists this file, but answers with status {status}")));
        }
        let Some(witness_url) = self.witness_url() else { return Ok(None) };
        // Most of version 2's hidden files are absent in any Zarr folder, so their 404 is not worth a request.
        if status != FORBIDDEN && file_name.starts_with('.') {
            return Ok(None);
        }
        if !matches!(server.status(witness_url)?, OK | PARTIAL_CONTENT | RANGE_NOT_SATISFIABLE) {
            let witness = unescaped(without_query(witness_url).strip_prefix(&self.folder_url).unwrap_or("a file"));
            return Ok(Some(format!(
                "the server answers with status {status}, and no longer gives {witness} either; the URL's signature \
                 may have expired, or the files were removed"
            )));
        }
        let is_marker_at_top = is_zarr_marker(file_name) && folder_of(path) == self.folder_url;
        if status == FORBIDDEN && !is_marker_at_top && self.admits_absence(witness_url, server)? {
            return Ok(Some(refusal));
        }
        Ok(None)
    }

    fn is_listed(&self, path: &str, server: &dyn Inquiries) -> Result<bool, String> {
        // A server that knows no folders may fail in any way when it is asked for one.
        let lists_top = || self.names_in(&self.folder_url, server).is_ok_and(|names| !names.is_empty());
        if !*self.lists_folders.get_or_init(lists_top) {
            return Ok(false);
        }
        Ok(self.names_in(folder_of(path), server)?.contains(&unescaped(file_name_of(path))))
    }

    /// The names of the files that the server lists in a folder. It is asked only once.
    fn names_in(&self, folder_url: &str, server: &dyn Inquiries) -> Result<Names, String> {
        if let Some(names) = lock(&self.listings).get(folder_url) {
            return Ok(names.clone());
        }
        let page = server.listing(&format!("{folder_url}{}", self.query))?.unwrap_or_default();
        let names: Names = Arc::new(children_in_listing(&page).into_iter().map(|child| child.name).collect());
        lock(&self.listings).insert(folder_url.into(), names.clone());
        Ok(names)
    }

    fn admits_absence(&self, witness_url: &str, server: &dyn Inquiries) -> Result<bool, String> {
        if let Some(&admits) = self.admits_absence.get() {
            return Ok(admits);
        }
        let url = format!("{}{ABSENT_NAME}{}", folder_of(without_query(witness_url)), self.query);
        let admits = server.status(&url)? == NOT_FOUND;
        Ok(*self.admits_absence.get_or_init(|| admits))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOP: &str = "http://host/a.zarr/";

    /// A server that has `zarr.json` and `c/0`.
    struct Server {
        lists: bool,
        status_of_absent: u16,
        status_of_present: u16,
    }

    impl Inquiries for Server {
        fn status(&self, url: &str) -> Result<u16, String> {
            Ok(if url.ends_with("zarr.json") { self.status_of_present } else { self.status_of_absent })
        }

        fn listing(&self, url: &str) -> Result<Option<Vec<u8>>, String> {
            let page = if url == TOP { r#"<a href="c/">"# } else { r#"<a href="0">"# };
            Ok(if self.lists { Some(page.into()) } else { None })
        }
    }

    fn explained(server: &Server, key: &str, status: u16) -> String {
        let watch = FolderWatch::new(TOP.into(), String::new(), false);
        watch.record_found(&format!("{TOP}zarr.json"));
        watch.explain_absence(key, &format!("{TOP}{key}"), status, server).to_string()
    }

    #[test]
    fn a_listed_file_is_never_absent() {
        let server = Server { lists: true, status_of_absent: NOT_FOUND, status_of_present: OK };
        assert_eq!(
            explained(&server, "c/0", NOT_FOUND),
            "c/0: the server lists this file, but answers with status 404"
        );
        assert_eq!(explained(&server, "c/1", NOT_FOUND), "c/1: no such file");
    }

    #[test]
    fn a_refusal_is_an_absence_only_on_a_bucket_that_still_answers() {
        let bucket = Server { lists: false, status_of_absent: FORBIDDEN, status_of_present: OK };
        assert_eq!(explained(&bucket, "c/1", FORBIDDEN), "c/1: no such file");
        let expired = Server { status_of_present: FORBIDDEN, ..bucket };
        assert!(explained(&expired, "c/1", FORBIDDEN).contains("no longer gives zarr.json either"));
        let frank = Server { status_of_absent: NOT_FOUND, ..bucket };
        assert_eq!(explained(&frank, "c/0", FORBIDDEN), "c/0: the server refused with status 403");
    }
}
