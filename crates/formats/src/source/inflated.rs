//! A compressed stream as a file that can be read by ranges.

use std::cell::RefCell;
use std::io::{self, BufReader, Read};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder};

use super::{Blob, Stream};
use crate::{Error, Result};

/// A header lies within this much of the start, and reading it does not inflate the rest.
const HEAD_BYTES: u64 = 8 << 10;

/// The whole stream is held in memory while it is read.
const MAX_BYTES: u64 = if cfg!(target_pointer_width = "64") { 16 << 30 } else { 1 << 30 };

/// Deflate cannot shrink anything more than this.
const MAX_RATIO: u64 = 1032;

thread_local! {
    /// Each thread keeps the stream that it read last, so memory follows the threads and not the open files.
    static LAST: RefCell<Option<Arc<Vec<u8>>>> = const { RefCell::new(None) };
}

/// The inflated bytes of one stream, while some thread keeps them.
pub(crate) type Shared = Arc<Mutex<Weak<Vec<u8>>>>;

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
        if size_bytes / MAX_RATIO > stored.size_bytes()? {
            return Err(Error::truncated(stored.name(), size_bytes / MAX_RATIO));
        }
        if size_bytes > MAX_BYTES {
            let cause =
                format!("it inflates to {size_bytes} bytes, past the limit of {MAX_BYTES}; decompress it first");
            return Err(Error::unsupported(stored.name(), cause));
        }
        Ok(Self { stored, wrapping, size_bytes, shared })
    }

    fn inflate(&self, len: u64) -> Result<Vec<u8>> {
        let stored = BufReader::with_capacity(len.clamp(1 << 10, 256 << 10) as usize, Stream::of_blob(&*self.stored)?);
        let mut stream: Box<dyn Read> = match self.wrapping {
            Wrapping::Gzip => Box::new(MultiGzDecoder::new(stored)),
            Wrapping::Zip { .. } => Box::new(DeflateDecoder::new(stored)),
        };
        let mut bytes = vec![0; len as usize];
        let mut read = || {
            stream.read_exact(&mut bytes)?;
            match self.wrapping {
                _ if len < self.size_bytes => Ok(()),
                // Gzip's checksum follows the data.
                Wrapping::Gzip => io::copy(&mut stream.by_ref().take(1 << 20), &mut io::sink()).map(drop),
                Wrapping::Zip { crc32 } => {
                    let mut found = flate2::Crc::new();
                    found.update(&bytes);
                    if found.sum() == crc32 { Ok(()) } else { Err(io::Error::other("it fails its checksum")) }
                }
            }
        };
        read()
            .map_err(|cause| Error::damaged(self.name(), format!("it does not decompress ({cause}); copy it again")))?;
        Ok(bytes)
    }

    fn whole(&self) -> Result<Arc<Vec<u8>>> {
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = shared.upgrade().map_or_else(
            || {
                LAST.take();
                self.inflate(self.size_bytes).map(Arc::new)
            },
            Ok,
        )?;
        *shared = Arc::downgrade(&bytes);
        LAST.set(Some(bytes.clone()));
        Ok(bytes)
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
            end @ ..=HEAD_BYTES => buffer.copy_from_slice(&self.inflate(end)?[offset as usize..]),
            end => buffer.copy_from_slice(&self.whole()?[offset as usize..end as usize]),
        }
        Ok(())
    }
}
