//! A file on a server, as a [`Blob`] that is read by byte ranges.
//!
//! Reading a file's metadata takes many small reads that lie close together, so small reads go through a cache of
//! blocks. Each response is also checked to be of the same version of the file as the ones before it.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use lru::LruCache;
use patchlens_formats::web::{FileVersion, FolderWatch, Inquiries, is_expected_to_change, is_folder_url};
use patchlens_formats::{Blob, Error, Result};
use url::Url;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::client::{Client, redacted_url};
use crate::encoding;
use crate::response::{FORBIDDEN, GONE, NOT_FOUND, OK, RANGE_NOT_SATISFIABLE, Response};

const BLOCK_BYTES: u64 = 32 << 10;
const MAX_CACHED_BLOCKS: NonZeroUsize = NonZeroUsize::new(2048).expect("it is not zero");
const MAX_REMEMBERED_FILES: NonZeroUsize = NonZeroUsize::new(4096).expect("it is not zero");
const MAX_EXPANDED_FILES: NonZeroUsize = NonZeroUsize::new(4).expect("it is not zero");

/// While a file is read from start to end, each request is twice as long as the last, up to this many blocks.
const MAX_BLOCKS_AHEAD: u64 = 128;

/// A longer read than this is bulk data, which is fetched exactly and not cached.
const MAX_CACHED_READ_BYTES: u64 = MAX_BLOCKS_AHEAD * BLOCK_BYTES / 4;

/// A remote file's [`Blob::stamp`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    pub(crate) size_bytes: u64,
    /// A hash of the ETag, the modification time or the hub's content hash. It is zero if the server sends none of
    /// them.
    pub(crate) hash: u64,
}

/// The client and the caches that all the files of one source share.
pub(crate) struct RemoteFiles {
    pub(crate) client: Client,
    /// This is set if the source is a folder on a plain web server.
    pub(crate) watch: OnceLock<FolderWatch>,
    /// The commit that every file must be of, if the source is on the hub.
    pub(crate) commit: OnceLock<String>,
    blocks: Mutex<LruCache<BlockKey, Arc<[u8]>>>,
    /// Keyed by URL, so that what was learnt outlives each opening of a file.
    states: Mutex<LruCache<Arc<str>, FileState>>,
    /// The version of every file that has been read, by a hash of its URL. None is ever forgotten, because a reader may
    /// keep a file's offsets for as long as it likes.
    versions: Mutex<HashMap<u128, FileVersion>>,
    /// The contents of files that the server keeps compressed, and so cannot give ranges of.
    expanded: Mutex<LruCache<Arc<str>, Arc<Vec<u8>>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct BlockKey {
    url: Arc<str>,
    number: u64,
}

/// What earlier requests have shown about one file, and could show again.
#[derive(Default)]
struct FileState {
    stamp: Option<Stamp>,
    /// The URL that the file's own URL last redirected to. A signed URL expires, so this may stop working.
    redirect_target: Option<String>,
    /// The numbers of the blocks that the last request fetched.
    last_blocks: Range<u64>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl RemoteFiles {
    pub(crate) fn new(client: Client) -> Arc<Self> {
        Arc::new(Self {
            client,
            watch: OnceLock::new(),
            commit: OnceLock::new(),
            blocks: Mutex::new(LruCache::new(MAX_CACHED_BLOCKS)),
            states: Mutex::new(LruCache::new(MAX_REMEMBERED_FILES)),
            versions: Mutex::default(),
            expanded: Mutex::new(LruCache::new(MAX_EXPANDED_FILES)),
        })
    }

    /// Opens a file of which only the URL is known. No request is made yet.
    pub(crate) fn open(self: &Arc<Self>, url: String) -> Arc<dyn Blob> {
        Arc::new(RemoteFile { files: self.clone(), name: redacted_url(&url), url: url.into(), listing: None })
    }

    /// Opens a file that the hub lists.
    pub(crate) fn open_listed(self: &Arc<Self>, url: String, name: String, listing: HubListing) -> Arc<dyn Blob> {
        Arc::new(RemoteFile { files: self.clone(), name, url: url.into(), listing: Some(listing) })
    }

    /// Fails if the hub says that `response` is of another commit than the ones before it.
    pub(crate) fn require_same_commit(&self, name: &str, response: &Response) -> Result<()> {
        match &response.commit {
            Some(commit) if self.commit.get_or_init(|| commit.clone()) != commit => {
                Err(Error::changed(name, "the dataset got a new commit on the hub while it was read"))
            }
            _ => Ok(()),
        }
    }

    /// Whether `version` agrees with all that has been seen of the file at `url`.
    fn merge_version(&self, url: &str, version: FileVersion) -> bool {
        locked(&self.versions).entry(xxh3_128(url.as_bytes())).or_default().merge(version)
    }

    fn has_read(&self, url: &str) -> bool {
        locked(&self.versions).contains_key(&xxh3_128(url.as_bytes()))
    }

    fn inquire(&self, url: &str, range: Option<&Range<u64>>) -> Result<Response, String> {
        let parsed = Url::parse(url).map_err(|cause| cause.to_string())?;
        self.client.try_get(&redacted_url(url), &parsed, range)
    }
}

impl Inquiries for RemoteFiles {
    fn status(&self, url: &str) -> Result<u16, String> {
        Ok(self.inquire(url, Some(&(0..1)))?.status)
    }

    fn listing(&self, url: &str) -> Result<Option<Vec<u8>>, String> {
        let response = self.inquire(url, None)?;
        Ok(if response.status == OK { Some(response.body) } else { None })
    }
}

/// What the hub's listing says of a file.
#[derive(Clone, Copy)]
pub(crate) struct HubListing {
    pub(crate) stamp: Stamp,
    /// Whether the file's URL names a commit, and so always gives the same bytes.
    pub(crate) is_pinned: bool,
}

struct RemoteFile {
    files: Arc<RemoteFiles>,
    /// What messages call the file.
    name: String,
    url: Arc<str>,
    listing: Option<HubListing>,
}

impl RemoteFile {
    fn with_state<T>(&self, access: impl FnOnce(&mut FileState) -> T) -> T {
        let mut states = locked(&self.files.states);
        access(states.get_or_insert_mut(self.url.clone(), FileState::default))
    }

    fn block_key(&self, number: u64) -> BlockKey {
        BlockKey { url: self.url.clone(), number }
    }

    fn known_stamp(&self) -> Option<Stamp> {
        match self.listing {
            Some(listing) => Some(listing.stamp),
            None => self.with_state(|state| state.stamp),
        }
    }

    /// Requests the file. Tries the target of the last redirect first, which saves a round trip, and falls back to the
    /// file's own URL if the target answers with an error status.
    fn get(&self, range: Option<&Range<u64>>) -> Result<Response> {
        let client = &self.files.client;
        let from_target = match self.with_state(|state| state.redirect_target.clone()) {
            Some(target) => Some(client.get(&self.name, &target, range)?),
            None => None,
        };
        let response = match from_target {
            Some(response) if response.status < 400 => response,
            _ => client.get(&self.name, &self.url, range)?,
        };
        let was_redirected = response.url.as_str() != &*self.url;
        let target = if was_redirected { Some(response.url.to_string()) } else { None };
        self.with_state(|state| state.redirect_target = target);
        Ok(response)
    }

    /// The error for a response that holds none of the file. It is [`Error::Missing`] only if the file never was there,
    /// as far as can be known.
    fn refusal(&self, response: &Response) -> Error {
        let status = response.status;
        let is_not_found = matches!(status, NOT_FOUND | GONE);
        // Servers that list no folders say so with all sorts of statuses.
        if is_folder_url(&self.url) {
            return Error::missing(&self.name);
        }
        if is_not_found && self.listing.is_some() {
            return Error::unreachable(
                &self.name,
                format!("the hub lists this file, but answers with status {status}"),
            );
        }
        if self.files.has_read(&self.url) {
            if is_not_found {
                return Error::changed(&self.name, format!("the file was removed while it was read (status {status})"));
            }
            return response.to_error(&self.name);
        }
        match self.files.watch.get() {
            Some(watch) if is_not_found || status == FORBIDDEN => {
                watch.explain_absence(&self.name, &self.url, status, &*self.files)
            }
            _ => response.to_error(&self.name),
        }
    }

    /// Fails unless `response`, by which the file has `size_bytes`, is of the version that was read before.
    fn require_unchanged(&self, response: &Response, size_bytes: u64) -> Result<()> {
        let version = response.version(size_bytes);
        let is_unchanged = match self.listing {
            Some(HubListing { stamp, is_pinned }) => {
                self.files.require_same_commit(&self.name, response)?;
                stamp.size_bytes == size_bytes && (is_pinned || self.files.merge_version(&self.url, version))
            }
            None => {
                if !version.has_validator() || !self.files.has_read(&self.url) {
                    self.require_same_store()?;
                }
                self.files.merge_version(&self.url, version)
            }
        };
        if is_unchanged { Ok(()) } else { Err(self.changed()) }
    }

    fn changed(&self) -> Error {
        Error::changed(&self.name, "the file changed while it was read")
    }

    /// If the file is a shard of a store, fails unless that store is still the one that was opened.
    fn require_same_store(&self) -> Result<()> {
        let Some(watch) = self.files.watch.get() else { return Ok(()) };
        let Some(root_url) = watch.store_root_above(&self.url) else { return Ok(()) };
        let root_name = redacted_url(&root_url);
        let root = self.files.client.get(&root_name, &root_url, None)?;
        match root.status {
            OK if self.files.merge_version(&root_url, root.version(root.body.len() as u64)) => {
                watch.require_same_store(&self.name, &root.body)
            }
            OK | NOT_FOUND | GONE => Err(FolderWatch::store_changed(&self.name)),
            _ => Err(root.to_error(&root_name)),
        }
    }

    /// Checks a response to a request for a range, and keeps what it shows of the file.
    fn accept_version(&self, response: &Response, size_bytes: u64) -> Result<()> {
        self.require_unchanged(response, size_bytes)?;
        let tag = response.header("etag").or(response.header("last-modified"));
        let stamp = Stamp { size_bytes, hash: tag.map_or(0, |tag| xxh3_64(tag.as_bytes())) };
        self.with_state(|state| state.stamp = state.stamp.or(Some(stamp)));
        if let Some(watch) = self.files.watch.get() {
            watch.record_found(&self.url);
        }
        Ok(())
    }

    /// Fetches as much of `range` as the file has, and fails if the file is no longer the one that was read before.
    fn fetch(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let expanded = locked(&self.files.expanded).get(&self.url).cloned();
        if let Some(contents) = expanded
            && self.known_stamp().is_some()
        {
            return Ok(part_of(&contents, &range));
        }
        let mut bytes = Vec::new();
        // A server may send less of a range than was asked for.
        loop {
            let rest = range.start + bytes.len() as u64..range.end;
            let response = self.get(Some(&rest))?;
            if response.is_of_compressed_file(&self.name) {
                return Ok(part_of(&self.fetch_expanded(&response, rest.start)?, &range));
            }
            let size_bytes = response.stated_file_size(rest.start).ok_or_else(|| self.refusal(&response))?;
            if response.status == RANGE_NOT_SATISFIABLE && rest.start > 0 {
                let has_shrunk = self.known_stamp().is_some_and(|stamp| rest.start < stamp.size_bytes);
                return if has_shrunk { Err(self.changed()) } else { Ok(bytes) };
            }
            self.accept_version(&response, size_bytes)?;
            let end = rest.start + response.body.len() as u64;
            let is_complete = end >= range.end.min(size_bytes);
            if !is_complete && response.body.is_empty() {
                return Err(response.to_error(&self.name));
            }
            if bytes.is_empty() {
                bytes = response.body;
            } else {
                bytes.extend(response.body);
            }
            if is_complete {
                return Ok(bytes);
            }
        }
    }

    /// Fetches and keeps all of a file that the server compresses. `partial` answered a request for the bytes from
    /// `first_byte`.
    fn fetch_expanded(&self, partial: &Response, first_byte: u64) -> Result<Arc<Vec<u8>>> {
        if partial.stated_file_size(first_byte).is_some_and(|size_bytes| size_bytes > encoding::MAX_EXPANDED_BYTES) {
            return Err(Error::unreachable(&self.name, encoding::too_large()));
        }
        let response = self.get_whole()?;
        self.accept_version(&response, response.body.len() as u64)?;
        let contents = Arc::new(response.body);
        locked(&self.files.expanded).put(self.url.clone(), contents.clone());
        Ok(contents)
    }

    fn get_whole(&self) -> Result<Response> {
        let response = self.get(None)?;
        if response.status == OK { Ok(response) } else { Err(self.refusal(&response)) }
    }

    /// The first of the `wanted` blocks. If it is not cached, one request fetches and caches them all, and reads ahead
    /// if the file is being read sequentially.
    fn first_block(&self, wanted: Range<u64>) -> Result<Arc<[u8]>> {
        if let Some(block) = locked(&self.files.blocks).get(&self.block_key(wanted.start)) {
            return Ok(block.clone());
        }
        let last = self.with_state(|state| state.last_blocks.clone());
        let is_sequential = last.end == wanted.start;
        let blocks_ahead = if is_sequential { (2 * (last.end - last.start)).min(MAX_BLOCKS_AHEAD) } else { 0 };
        let fetched = wanted.start..wanted.end.max(wanted.start + blocks_ahead);
        let bytes = self.fetch(fetched.start * BLOCK_BYTES..fetched.end * BLOCK_BYTES)?;
        self.with_state(|state| state.last_blocks = fetched);

        let blocks = Vec::from_iter(bytes.chunks(BLOCK_BYTES as usize).map(Arc::<[u8]>::from));
        let mut cache = locked(&self.files.blocks);
        for (number, block) in (wanted.start..).zip(&blocks) {
            cache.put(self.block_key(number), block.clone());
        }
        Ok(blocks.first().cloned().unwrap_or_default())
    }
}

/// As much of `range` as `contents` has.
fn part_of(contents: &[u8], range: &Range<u64>) -> Vec<u8> {
    let within = |offset: u64| offset.min(contents.len() as u64) as usize;
    contents[within(range.start)..within(range.end)].to_vec()
}

impl Blob for RemoteFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn size_bytes(&self) -> Result<u64> {
        let [size_bytes, _hash] = self.stamp()?;
        Ok(size_bytes)
    }

    fn stamp(&self) -> Result<[u64; 2]> {
        if self.known_stamp().is_none() {
            // Only a request shows the stamp, so the first block is evicted from the cache to force one.
            locked(&self.files.blocks).pop(&self.block_key(0));
            self.first_block(0..1)?;
        }
        let stamp = self.known_stamp().unwrap_or_default();
        Ok([stamp.size_bytes, stamp.hash])
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        if buffer.len() as u64 > MAX_CACHED_READ_BYTES {
            let bytes = self.fetch(offset..end)?;
            buffer.copy_from_slice(bytes.get(..buffer.len()).ok_or_else(|| Error::truncated(&self.name, end))?);
            return Ok(());
        }
        let mut filled = 0;
        while filled < buffer.len() {
            let position = offset + filled as u64;
            let block = self.first_block(position / BLOCK_BYTES..end.div_ceil(BLOCK_BYTES))?;
            let available = block.get((position % BLOCK_BYTES) as usize..).unwrap_or_default();
            if available.is_empty() {
                return Err(Error::truncated(&self.name, end));
            }
            let count = available.len().min(buffer.len() - filled);
            buffer[filled..filled + count].copy_from_slice(&available[..count]);
            filled += count;
        }
        Ok(())
    }

    fn read_all(&self) -> Result<Vec<u8>> {
        let response = self.get_whole()?;
        if self.listing.is_some() || !is_expected_to_change(&self.url) {
            self.require_unchanged(&response, response.body.len() as u64)?;
        }
        if let Some(watch) = self.files.watch.get() {
            watch.record_contents(&self.url, &response.body);
        }
        Ok(response.body)
    }
}
