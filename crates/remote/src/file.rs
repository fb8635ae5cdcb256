//! A remote file. Small reads share cached blocks, as metadata is many of them close together.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use patchlens_formats::{Blob, Error, Result};

use crate::client::{Client, Response, refusal, shown};

const BLOCK_BYTES: u64 = 32 << 10;
const BLOCKS: NonZeroUsize = NonZeroUsize::new(2048).expect("it is not zero");
const KNOWN_FILES: NonZeroUsize = NonZeroUsize::new(4096).expect("it is not zero");

/// While a file is read from start to end, each request is twice the last, up to this many blocks.
const MAX_BLOCKS_AHEAD: u64 = 128;

/// All that one source has fetched.
pub(crate) struct Files {
    pub(crate) client: Client,
    blocks: Mutex<LruCache<BlockKey, Arc<[u8]>>>,
    known: Mutex<LruCache<Arc<str>, Known>>,
}

/// A URL, and the number of a block.
type BlockKey = (Arc<str>, u64);

#[derive(Clone, Default)]
struct Known {
    /// Its size, and a hash of the version that the server names.
    stamp: Option<[u64; 2]>,
    /// Where it was redirected to. A signed URL expires, so this may stop working.
    target: Option<String>,
    /// The blocks of the last request.
    last: Range<u64>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Files {
    pub(crate) fn new(client: Client) -> Arc<Self> {
        Arc::new(Self {
            client,
            blocks: Mutex::new(LruCache::new(BLOCKS)),
            known: Mutex::new(LruCache::new(KNOWN_FILES)),
        })
    }

    /// `listed` is its name and its stamp, if a listing gave those.
    pub(crate) fn open(self: &Arc<Self>, url: String, listed: Option<(String, [u64; 2])>) -> Arc<dyn Blob> {
        let (name, listed) = listed.map_or_else(|| (shown(&url), None), |(name, stamp)| (name, Some(stamp)));
        Arc::new(File { files: self.clone(), name, url: url.into(), listed })
    }
}

struct File {
    files: Arc<Files>,
    name: String,
    url: Arc<str>,
    listed: Option<[u64; 2]>,
}

impl File {
    fn known<T>(&self, look: impl FnOnce(&mut Known) -> T) -> T {
        look(locked(&self.files.known).get_or_insert_mut(self.url.clone(), Known::default))
    }

    fn get(&self, range: Option<&Range<u64>>) -> Result<Response> {
        let client = &self.files.client;
        let direct = self
            .known(|known| known.target.clone())
            .map(|target| client.get(&self.name, &target, range))
            .transpose()?;
        let answer =
            direct.filter(|answer| answer.status < 400).map_or_else(|| client.get(&self.name, &self.url, range), Ok)?;
        self.known(|known| known.target = Some(answer.url.to_string()).filter(|target| **target != *self.url));
        Ok(answer)
    }

    /// As much of `range` as there is.
    fn fetch(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let answer = self.get(Some(&range))?;
        let stated = answer.header("content-range").and_then(|text| text.strip_prefix("bytes ")?.split_once('/'));
        let size_bytes = match (answer.status, stated) {
            (206, Some((span, total))) if span.starts_with(&format!("{}-", range.start)) => total.parse().ok(),
            (416, stated) => Some(stated.and_then(|(_, total)| total.parse().ok()).unwrap_or(0)),
            (200, _) if answer.header("content-length") == Some(&answer.body.len().to_string()) => {
                Some(answer.body.len() as u64)
            }
            _ => None,
        };
        let size_bytes = size_bytes.ok_or_else(|| refusal(&self.name, &answer))?;
        let version = answer.header("etag").or(answer.header("last-modified"));
        let stamp = [size_bytes, version.map_or(0, |version| xxhash_rust::xxh3::xxh3_64(version.as_bytes()))];
        let is_same = match self.listed {
            Some([listed_bytes, _]) => listed_bytes == size_bytes,
            None => {
                answer.status == 416 && range.start > 0
                    || self.known(|known| *known.stamp.get_or_insert(stamp) == stamp)
            }
        };
        if is_same {
            Ok(answer.body)
        } else {
            Err(Error::unreachable(&self.name, "the file changed while it was read; run this again"))
        }
    }

    fn block(&self, number: u64, until: u64) -> Result<Arc<[u8]>> {
        if let Some(block) = locked(&self.files.blocks).get(&(self.url.clone(), number)) {
            return Ok(block.clone());
        }
        let last = self.known(|known| known.last.clone());
        let ahead = if last.end == number { (2 * (last.end - last.start)).min(MAX_BLOCKS_AHEAD) } else { 0 };
        let span = number..until.max(number + ahead);
        let bytes = self.fetch(span.start * BLOCK_BYTES..span.end * BLOCK_BYTES)?;
        self.known(|known| known.last = span);
        let (mut blocks, mut first) = (locked(&self.files.blocks), None);
        for (number, block) in (number..).zip(bytes.chunks(BLOCK_BYTES as usize).map(Arc::<[u8]>::from)) {
            first.get_or_insert_with(|| block.clone());
            blocks.put((self.url.clone(), number), block);
        }
        Ok(first.unwrap_or_default())
    }
}

impl Blob for File {
    fn name(&self) -> &str {
        &self.name
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.stamp()?[0])
    }

    fn stamp(&self) -> Result<[u64; 2]> {
        if self.listed.or(self.known(|known| known.stamp)).is_none() {
            locked(&self.files.blocks).pop(&(self.url.clone(), 0));
            self.block(0, 1)?;
        }
        Ok(self.listed.or(self.known(|known| known.stamp)).unwrap_or_default())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        let truncated = || Error::truncated(&self.name, end);
        if buffer.len() as u64 > MAX_BLOCKS_AHEAD * BLOCK_BYTES / 4 {
            buffer.copy_from_slice(self.fetch(offset..end)?.get(..buffer.len()).ok_or_else(truncated)?);
            return Ok(());
        }
        let (mut at, mut rest) = (offset, buffer);
        while !rest.is_empty() {
            let block = self.block(at / BLOCK_BYTES, end.div_ceil(BLOCK_BYTES))?;
            let part =
                block.get((at % BLOCK_BYTES) as usize..).filter(|part| !part.is_empty()).ok_or_else(truncated)?;
            let len = part.len().min(rest.len());
            rest.split_off_mut(..len).expect("it is that long").copy_from_slice(&part[..len]);
            at += len as u64;
        }
        Ok(())
    }

    fn read_all(&self) -> Result<Vec<u8>> {
        match self.get(None)? {
            answer if answer.status == 200 => Ok(answer.body),
            // Object stores that cannot be listed refuse what they do not have. A signature may have expired, though.
            answer if answer.status == 403 && self.listed.is_none() && !self.url.contains('?') => {
                Err(Error::Missing { place: self.name.clone() })
            }
            answer => Err(refusal(&self.name, &answer)),
        }
    }
}
