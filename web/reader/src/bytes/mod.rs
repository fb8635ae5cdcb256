//! Files on a server or on the user's disk. Ranges are fetched side by side into a cache, and readers then find them
//! there. What nobody foresaw is fetched synchronously.

mod cache;
mod http;
mod sources;

use std::any::Any;
use std::cell::RefCell;
use std::ops::Range;

pub(crate) use cache::Run;
use cache::{Cache, Snapshot};
use futures::{StreamExt, TryStreamExt, stream};
use http::Answer;
pub(crate) use http::pause;
use js_sys::Uint8Array;
use patchlens_formats::{Blob, Error, Extent, Result};
pub(crate) use sources::{keep_dropped, open};
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::JsFuture;

/// Ranges this near to each other share a request, up to a size that still lets requests run side by side.
const MAX_GAP_BYTES: u64 = 32 << 10;
const MAX_REQUEST_BYTES: u64 = 4 << 20;
const REQUESTS_AT_ONCE: usize = 24;

/// A dropped file and `patchlens view` give this many ranges at once.
const MAX_JOINED_RANGES: usize = 256;

/// The least that a synchronous read fetches. While a file is read from start to end, each fetches twice the last.
const BLOCK_BYTES: u64 = 32 << 10;

const WHOLE: Range<u64> = 0..u64::MAX;

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

/// Empties the cache. After an error it may hold damaged bytes, which a retry must not find again.
pub(crate) fn forget() {
    CACHE.take();
}

/// What has been fetched and found so far, for [`learn`].
pub(crate) fn findings() -> Vec<u8> {
    let findings =
        (CACHE.with_borrow(Cache::snapshot), sources::TAR_INDEXES.with_borrow(Clone::clone), http::HAS_RANGES.get());
    postcard::to_allocvec(&findings).expect("it is plain data")
}

pub(crate) fn learn(findings: &[u8]) {
    let (snapshot, indexes, has_ranges): (Snapshot, sources::TarIndexes, _) =
        postcard::from_bytes(findings).expect("a worker wrote it");
    CACHE.with_borrow_mut(|cache| cache.learn(snapshot));
    sources::TAR_INDEXES.with_borrow_mut(|known| known.extend(indexes));
    http::HAS_RANGES.set(http::HAS_RANGES.get().or(has_ranges));
}

#[derive(Clone)]
struct Fetched {
    name: String,
    /// Or the key of a dropped file.
    url: String,
    is_dropped: bool,
    joins_ranges: bool,
}

impl Fetched {
    fn part(&self, range: &Range<u64>) -> Result<(web_sys::Blob, u64), JsValue> {
        let file = sources::dropped(&self.url).ok_or(JsValue::NULL)?;
        Ok((file.slice_with_f64_and_f64(range.start as f64, file.size().min(range.end as f64))?, file.size() as u64))
    }

    fn accept(&self, answer: Result<Answer, String>) -> Result<Option<Run>> {
        CACHE.with_borrow_mut(|cache| match answer.map_err(|cause| Error::unreachable(&self.name, cause))? {
            Answer::Missing => {
                cache.file(&self.url).is_missing = true;
                Ok(None)
            }
            Answer::Bytes(offset, bytes, size_bytes) => {
                let file = cache.file(&self.url);
                file.size_bytes = size_bytes.or(file.size_bytes);
                Ok(Some(cache.insert(&self.url, offset, &bytes)))
            }
        })
    }

    async fn get(&self, range: Range<u64>) -> Result<Option<Run>> {
        let read = async || {
            let (part, size_bytes) = self.part(&range)?;
            Ok(Answer::Bytes(
                range.start,
                Uint8Array::new(&JsFuture::from(part.array_buffer()).await?).to_vec(),
                Some(size_bytes),
            ))
        };
        self.accept(if self.is_dropped {
            read().await.map_err(changed)
        } else {
            http::get(&self.url, Some(&range).filter(|range| **range != WHOLE)).await
        })
    }

    /// Several ranges at the price of one, which lie within the file.
    async fn get_joined(&self, ranges: &[Range<u64>]) -> Result<Vec<Run>> {
        let read = async || {
            let parts =
                ranges.iter().map(|range| Ok(self.part(range)?.0)).collect::<Result<js_sys::Array, JsValue>>()?;
            Ok(Uint8Array::new(&JsFuture::from(web_sys::Blob::new_with_blob_sequence(&parts)?.array_buffer()).await?)
                .to_vec())
        };
        let list = Vec::from_iter(ranges.iter().map(|range| format!("{}-{}", range.start, range.end))).join(",");
        let bytes = match self.is_dropped {
            true => read().await.map_err(changed),
            false => match http::get(&format!("{}?ranges={list}", self.url), None).await {
                Ok(Answer::Bytes(_, bytes, _)) => Ok(bytes),
                other => return self.accept(other).map(Vec::from_iter),
            },
        };
        let bytes = bytes.map_err(|cause| Error::unreachable(&self.name, cause))?;
        let mut rest = &bytes[..];
        let keep = |range: &Range<u64>| {
            let run = rest
                .split_off(..(range.end - range.start) as usize)
                .ok_or_else(|| Error::truncated(&self.name, range.end))?;
            Ok(CACHE.with_borrow_mut(|cache| cache.insert(&self.url, range.start, run)))
        };
        ranges.iter().map(keep).collect()
    }

    fn get_now(&self, range: Range<u64>) -> Result<Option<Run>> {
        let read = || {
            let (part, size_bytes) = self.part(&range)?;
            Ok(Answer::Bytes(
                range.start,
                Uint8Array::new(&web_sys::FileReaderSync::new()?.read_as_array_buffer(&part)?.into()).to_vec(),
                Some(size_bytes),
            ))
        };
        self.accept(if self.is_dropped {
            read().map_err(changed)
        } else {
            http::get_now(&self.url, Some(&range).filter(|range| **range != WHOLE))
        })
    }

    fn known_size(&self) -> Result<Option<u64>> {
        match CACHE.with_borrow_mut(|cache| {
            Some(cache.file(&self.url)).filter(|file| !file.is_missing).map(|file| file.size_bytes)
        }) {
            Some(None) if self.is_dropped => Ok(sources::dropped(&self.url).map(|file| file.size() as u64)),
            known => known.ok_or_else(|| Error::Missing { place: self.name.clone() }),
        }
    }

    /// The runs that cover as much of `range` as there is.
    fn runs(&self, range: &Range<u64>) -> Result<Vec<(u64, Run)>> {
        let find = || CACHE.with_borrow_mut(|cache| cache.find(&self.url, range));
        let runs = match find() {
            Some(runs) => runs,
            None => {
                let _held =
                    self.get_now(CACHE.with_borrow_mut(|cache| widened(&mut cache.file(&self.url).last, range)))?;
                find().unwrap_or_default()
            }
        };
        self.known_size().map(|_| runs)
    }
}

fn widened(last: &mut Range<u64>, range: &Range<u64>) -> Range<u64> {
    if *range == WHOLE {
        return WHOLE;
    }
    let follows = (last.start..last.end + BLOCK_BYTES).contains(&range.start) && !last.is_empty();
    let len = if follows { (2 * (last.end - last.start)).min(MAX_REQUEST_BYTES) } else { BLOCK_BYTES };
    let start = range.start / 4096 * 4096;
    *last = start..range.end.max(start.saturating_add(len));
    last.clone()
}

fn changed(_: JsValue) -> String {
    "it cannot be read, as it has changed or gone since it was dropped; drop it again".into()
}

impl Blob for Fetched {
    fn name(&self) -> &str {
        &self.name
    }

    fn size_bytes(&self) -> Result<u64> {
        if self.known_size()?.is_none() {
            self.runs(&(0..1))?;
        }
        if self.known_size()?.is_none() {
            let size_bytes = http::size_now(&self.url).map_err(|cause| Error::unreachable(&self.name, cause))?;
            CACHE.with_borrow_mut(|cache| cache.file(&self.url).size_bytes = size_bytes);
        }
        self.known_size()?.ok_or_else(|| Error::Missing { place: self.name.clone() })
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let (range, mut reached) = (offset..offset.saturating_add(buffer.len() as u64), offset);
        for (start, run) in self.runs(&range)? {
            let (first, end) = (start.max(offset), range.end.min(start + run.len() as u64));
            buffer[(first - offset) as usize..(end - offset) as usize]
                .copy_from_slice(&run[(first - start) as usize..(end - start) as usize]);
            reached = end;
        }
        if reached == range.end { Ok(()) } else { Err(Error::truncated(&self.name, range.end)) }
    }

    fn read_all(&self) -> Result<Vec<u8>> {
        let _held = self.runs(&WHOLE)?;
        let mut bytes = vec![0; self.size_bytes()? as usize];
        self.read_at(0, &mut bytes).map(|()| bytes)
    }
}

/// The cached bytes of `extents`, held, and the extents that are missing. What is compressed cannot be foreseen.
pub(crate) fn hold<'a>(extents: impl IntoIterator<Item = &'a Extent>) -> (Vec<Run>, Vec<Extent>) {
    let (mut held, mut missing) = (Vec::new(), Vec::new());
    for extent in extents.into_iter().map(Extent::outermost) {
        let Some(file) = fetched(&extent) else { continue };
        match CACHE.with_borrow_mut(|cache| cache.find(&file.url, &extent.range)) {
            Some(runs) => held.extend(runs.into_iter().map(|(_, run)| run)),
            None => missing.push(extent),
        }
    }
    (held, missing)
}

fn fetched(extent: &Extent) -> Option<&Fetched> {
    (&*extent.blob as &dyn Any).downcast_ref()
}

/// Brings `extents` into the cache. A file that is not there is for its reader to report.
pub(crate) async fn fetch<'a>(extents: impl IntoIterator<Item = &'a Extent>) -> Result<Vec<Run>> {
    let (mut held, missing) = hold(extents);
    let mut missing =
        Vec::from_iter(missing.iter().filter_map(|extent| Some((fetched(extent)?, extent.range.clone()))));
    missing.sort_by(|(a, first), (b, second)| (&a.url, first.start).cmp(&(&b.url, second.start)));
    missing.dedup_by(|(file, next), (joined_file, joined)| {
        let is_near = next.start <= joined.end.saturating_add(MAX_GAP_BYTES)
            && next.end.saturating_sub(joined.start) <= MAX_REQUEST_BYTES;
        let joins = file.url == joined_file.url && (is_near || next.end <= joined.end);
        joined.end = if joins { joined.end.max(next.end) } else { joined.end };
        joins
    });
    let (mut size_bytes, mut count) = (0u64, 0);
    let requests = missing.chunk_by(|(file, last), (other, next)| {
        (size_bytes, count) = (size_bytes.saturating_add(last.end - last.start), count + 1);
        let fits = size_bytes.saturating_add(next.end - next.start) <= MAX_REQUEST_BYTES && count < MAX_JOINED_RANGES;
        let joins = file.joins_ranges && file.url == other.url && fits;
        (size_bytes, count) = if joins { (size_bytes, count) } else { (0, 0) };
        joins
    });
    let get = async |request: &[(&Fetched, Range<u64>)]| match request {
        [(file, range)] => file.get(range.clone()).await.map(Vec::from_iter),
        _ => request[0].0.get_joined(&Vec::from_iter(request.iter().map(|(_, range)| range.clone()))).await,
    };
    held.extend(stream::iter(requests).map(get).buffer_unordered(REQUESTS_AT_ONCE).try_concat().await?);
    Ok(held)
}
