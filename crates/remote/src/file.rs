//! A file on a server, as a [`Blob`] that is read by byte ranges.
//!
//! Reading a file's metadata takes many small reads that lie close together, so small reads go through a cache of
//! blocks. Each response is also checked to be of the same version of the file as the ones before it.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use patchlens_formats::{Blob, Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use crate::client::{Client, Response, redacted_url};

const BLOCK_BYTES: u64 = 32 << 10;
const MAX_CACHED_BLOCKS: NonZeroUsize = NonZeroUsize::new(2048).expect("it is not zero");
const MAX_REMEMBERED_FILES: NonZeroUsize = NonZeroUsize::new(4096).expect("it is not zero");

/// While a file is read from start to end, each request is twice as long as the last, up to this many blocks.
const MAX_BLOCKS_AHEAD: u64 = 128;

/// A longer read than this is bulk data, which is fetched exactly and not cached.
const MAX_CACHED_READ_BYTES: u64 = MAX_BLOCKS_AHEAD * BLOCK_BYTES / 4;

const RANGE_NOT_SATISFIABLE: u16 = 416;

/// What tells one version of a remote file from another.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Version {
    pub(crate) size_bytes: u64,
    /// A hash of the ETag, the modification time or the hub's content hash. It is zero if the server sends none of
    /// them.
    pub(crate) hash: u64,
}

/// The client and the caches that all the files of one source share.
pub(crate) struct RemoteFiles {
    pub(crate) client: Client,
    blocks: Mutex<LruCache<BlockKey, Arc<[u8]>>>,
    /// Keyed by URL, so that what was learnt outlives each opening of a file.
    states: Mutex<LruCache<Arc<str>, FileState>>,
}

#[derive(PartialEq, Eq, Hash)]
struct BlockKey {
    url: Arc<str>,
    number: u64,
}

/// What earlier requests have shown about one file.
#[derive(Default)]
struct FileState {
    version: Option<Version>,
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
        let blocks = Mutex::new(LruCache::new(MAX_CACHED_BLOCKS));
        let states = Mutex::new(LruCache::new(MAX_REMEMBERED_FILES));
        Arc::new(Self { client, blocks, states })
    }

    /// Opens a file of which only the URL is known. No request is made yet.
    pub(crate) fn open(self: &Arc<Self>, url: String) -> Arc<dyn Blob> {
        Arc::new(RemoteFile { files: self.clone(), name: redacted_url(&url), url: url.into(), listed_version: None })
    }

    /// Opens a file whose name and version are known from a listing.
    pub(crate) fn open_listed(self: &Arc<Self>, url: String, name: String, version: Version) -> Arc<dyn Blob> {
        Arc::new(RemoteFile { files: self.clone(), name, url: url.into(), listed_version: Some(version) })
    }
}

struct RemoteFile {
    files: Arc<RemoteFiles>,
    /// What messages call the file.
    name: String,
    url: Arc<str>,
    listed_version: Option<Version>,
}

impl RemoteFile {
    fn with_state<T>(&self, access: impl FnOnce(&mut FileState) -> T) -> T {
        let mut states = locked(&self.files.states);
        access(states.get_or_insert_mut(self.url.clone(), FileState::default))
    }

    fn block_key(&self, number: u64) -> BlockKey {
        BlockKey { url: self.url.clone(), number }
    }

    fn known_version(&self) -> Option<Version> {
        let seen = self.with_state(|state| state.version);
        self.listed_version.or(seen)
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

    /// Fetches as much of `range` as the file has, and fails if the file is no longer the one that was read before.
    fn fetch(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let response = self.get(Some(&range))?;
        let size_bytes = stated_file_size(&response, range.start).ok_or_else(|| response.to_error(&self.name))?;
        let tag = response.header("etag").or(response.header("last-modified"));
        let version = Version { size_bytes, hash: tag.map_or(0, |tag| xxh3_64(tag.as_bytes())) };
        let is_past_the_end = response.status == RANGE_NOT_SATISFIABLE && range.start > 0;
        // Without a listed version, the first response's version is stored, and later responses must match it.
        let is_unchanged = match self.listed_version {
            Some(listed) => listed.size_bytes == size_bytes,
            None if is_past_the_end => true,
            None => self.with_state(|state| *state.version.get_or_insert(version)) == version,
        };
        if !is_unchanged {
            return Err(Error::unreachable(&self.name, "the file changed while it was read; run this again"));
        }
        Ok(response.body)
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

/// The size of the whole file, according to the response to a request for the bytes from `first_byte`. It is `None` if
/// the response is not an answer to that request.
fn stated_file_size(response: &Response, first_byte: u64) -> Option<u64> {
    // The header reads `bytes 0-99/1234`, or `bytes */1234` for a range past the end.
    let content_range = response.header("content-range").and_then(|text| text.strip_prefix("bytes ")?.split_once('/'));
    match response.status {
        206 => {
            let (span, total) = content_range?;
            if span.starts_with(&format!("{first_byte}-")) { total.parse().ok() } else { None }
        }
        RANGE_NOT_SATISFIABLE => Some(content_range.and_then(|(_, total)| total.parse().ok()).unwrap_or(0)),
        200 if response.header("content-length") == Some(&response.body.len().to_string()) => {
            Some(response.body.len() as u64)
        }
        _ => None,
    }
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
        if self.known_version().is_none() {
            // Only a request shows the version, so the first block is evicted from the cache to force one.
            locked(&self.files.blocks).pop(&self.block_key(0));
            self.first_block(0..1)?;
        }
        let version = self.known_version().unwrap_or_default();
        Ok([version.size_bytes, version.hash])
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
        let response = self.get(None)?;
        let may_be_signed = self.listed_version.is_some() || self.url.contains('?');
        match response.status {
            200 => Ok(response.body),
            // An object store that cannot be listed answers 403 for a file that it does not have. For a signed URL,
            // though, that status may mean that the signature has expired.
            403 if !may_be_signed => Err(Error::Missing { location: self.name.clone() }),
            _ => Err(response.to_error(&self.name)),
        }
    }
}
