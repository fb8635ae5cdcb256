//! A compressed stream as a file that can be read by ranges.

use std::cell::RefCell;
use std::io::{self, BufReader, Read, Write};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use flate2::CrcReader;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder};

use super::{Blob, Stream};
use crate::{Error, MAX_DEFLATE_RATIO, Result};

/// A header lies within this much of the start, and reading it does not inflate the rest.
const HEAD_BYTES: u64 = 8 << 10;

/// The whole stream is held in memory while it is read, or past this size in a temporary file.
const MAX_HELD_BYTES: u64 = if cfg!(target_arch = "wasm32") { 1 << 30 } else { 128 << 20 };
const MAX_BYTES: u64 = if cfg!(target_arch = "wasm32") { MAX_HELD_BYTES } else { 1 << 40 };

/// Besides the last stream. A viewer goes back and forth between an image and its labels.
const KEPT_BYTES: u64 = if cfg!(target_arch = "wasm32") { 256 << 20 } else { 0 };

/// And so many that had to be inflated again, as the arrays of an npz file are when each sample is a row of them all.
const KEPT_REREADS: usize = 7;

thread_local! {
    /// Each thread keeps the streams that it read last, the newest first, so memory follows the threads and not the
    /// open files.
    static LAST: RefCell<Vec<Kept>> = const { RefCell::new(Vec::new()) };
}

struct Kept {
    whole: Arc<Whole>,
    size_bytes: u64,
    is_reread: bool,
}

fn forget_streams(but: Option<&Arc<Whole>>) {
    let (mut total, mut held, mut rereads) = (0, 0, 0);
    let keeps = |kept: &Kept| {
        total += kept.size_bytes;
        // A larger one is in a file.
        held += if kept.size_bytes <= MAX_HELD_BYTES { kept.size_bytes } else { 0 };
        rereads += usize::from(kept.is_reread);
        (..KEPT_BYTES).contains(&total)
            || kept.is_reread && rereads <= KEPT_REREADS && held <= MAX_HELD_BYTES.min(256 << 20)
    };
    LAST.with_borrow_mut(|last| {
        last.retain(|kept| but.is_none_or(|but| !Arc::ptr_eq(but, &kept.whole)));
        last.retain(keeps);
    });
}

/// The inflated bytes of one stream, while some thread keeps them, and how often they have been inflated.
pub(crate) type Shared = Arc<Mutex<(Weak<Whole>, u64)>>;

pub(crate) enum Whole {
    Held(Vec<u8>),
    #[cfg(not(target_arch = "wasm32"))]
    Spilled(Arc<dyn Blob>),
}

#[derive(Clone, Copy)]
pub(crate) enum Wrapping {
    Gzip,
    Zip { crc32: u32 },
}

pub(crate) struct Inflated {
    stored: Arc<dyn Blob>,
    wrapping: Wrapping,
    size_bytes: u64,
    shared: Shared,
}

impl Inflated {
    /// The first `size_bytes` of what `stored` inflates to.
    pub(crate) fn new(stored: Arc<dyn Blob>, wrapping: Wrapping, size_bytes: u64, shared: Shared) -> Result<Self> {
        if size_bytes / MAX_DEFLATE_RATIO > stored.size_bytes()? {
            return Err(Error::truncated(stored.name(), size_bytes / MAX_DEFLATE_RATIO));
        }
        if size_bytes > MAX_BYTES {
            let cause =
                format!("it inflates to {size_bytes} bytes, past the limit of {MAX_BYTES}; decompress it first");
            return Err(Error::unsupported(stored.name(), cause));
        }
        Ok(Self { stored, wrapping, size_bytes, shared })
    }

    /// Writes the first `len` bytes to `out`.
    fn inflate(&self, len: u64, out: &mut impl Write) -> io::Result<()> {
        let stored = Stream::of_blob(&*self.stored).map_err(io::Error::other)?;
        let buffer_bytes = len.clamp(1 << 10, 256 << 10) as usize;
        let stored = BufReader::with_capacity(buffer_bytes, stored);
        let (stream, crc32): (Box<dyn Read>, _) = match self.wrapping {
            Wrapping::Gzip => (Box::new(MultiGzDecoder::new(stored)), None),
            Wrapping::Zip { crc32 } => (Box::new(DeflateDecoder::new(stored)), Some(crc32)),
        };
        let mut stream = CrcReader::new(stream);
        if io::copy(&mut BufReader::with_capacity(buffer_bytes, stream.by_ref().take(len)), out)? < len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        match crc32 {
            _ if len < self.size_bytes => Ok(()),
            // Gzip's checksum follows the data.
            None => io::copy(&mut stream.take(1 << 20), &mut io::sink()).map(drop),
            Some(crc32) if stream.crc().sum() == crc32 => Ok(()),
            Some(_) => Err(io::Error::other("it fails its checksum")),
        }
    }

    fn failure(&self, cause: io::Error) -> Error {
        let cause = match cause.raw_os_error() {
            Some(_) => {
                format!("it cannot be inflated into a temporary file ({cause}); set TMPDIR to somewhere with room")
            }
            None => format!("it does not decompress ({cause}); copy it again"),
        };
        Error::damaged(self.name(), cause)
    }

    fn start(&self, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(len as usize);
        self.inflate(len, &mut bytes).map(|()| bytes)
    }

    fn whole(&self) -> io::Result<Arc<Whole>> {
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let inflate = || {
            forget_streams(None);
            #[cfg(not(target_arch = "wasm32"))]
            if self.size_bytes > MAX_HELD_BYTES {
                return super::folder::temporary(self.name(), |file| self.inflate(self.size_bytes, file))
                    .map(Whole::Spilled);
            }
            self.start(self.size_bytes).map(Whole::Held)
        };
        let kept = shared.0.upgrade();
        let inflations = shared.1 + u64::from(kept.is_none());
        let whole = kept.map_or_else(|| inflate().map(Arc::new), Ok)?;
        *shared = (Arc::downgrade(&whole), inflations);
        forget_streams(Some(&whole));
        LAST.with_borrow_mut(|last| {
            last.insert(0, Kept { whole: whole.clone(), size_bytes: self.size_bytes, is_reread: inflations > 1 })
        });
        Ok(whole)
    }
}

impl Blob for Inflated {
    fn name(&self) -> &str {
        self.stored.name()
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.size_bytes)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        match offset.saturating_add(buffer.len() as u64) {
            end if end > self.size_bytes => return Err(Error::truncated(self.name(), end)),
            end @ ..=HEAD_BYTES => {
                buffer.copy_from_slice(&self.start(end).map_err(|cause| self.failure(cause))?[offset as usize..])
            }
            end => match &*self.whole().map_err(|cause| self.failure(cause))? {
                Whole::Held(bytes) => buffer.copy_from_slice(&bytes[offset as usize..end as usize]),
                #[cfg(not(target_arch = "wasm32"))]
                Whole::Spilled(file) => file.read_at(offset, buffer)?,
            },
        }
        Ok(())
    }
}
