//! A gzipped file, or a deflated member of a zip file, as a file that can be read by ranges.
//!
//! A compressed stream can be inflated only from its start. So a read past the first few kilobytes inflates all of it,
//! and `inflated_cache` keeps the result for the reads that follow.

use std::io::{self, BufReader, Read, Write};
use std::sync::Arc;

use flate2::CrcReader;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder};
use patchlens_compute::reserved;

use super::inflated_cache::{InflatedBytes, MAX_IN_MEMORY_BYTES, SharedStream, get_or_inflate};
use super::{Blob, Stream};
use crate::bytes::MAX_DEFLATE_RATIO;
use crate::{Error, Result};

/// A read within this many bytes of the start, such as that of a header, does not inflate the rest of the stream.
const HEADER_BYTES: u64 = 8 << 10;

/// The limit on a stream's inflated size. A browser has no temporary file to put a large one in.
const MAX_BYTES: u64 = if cfg!(target_arch = "wasm32") { MAX_IN_MEMORY_BYTES } else { 1 << 40 };

const MIN_BUFFER_BYTES: u64 = 1 << 10;
const MAX_BUFFER_BYTES: u64 = 256 << 10;

/// To reach gzip's checksum, at most this much is inflated past the bytes that are wanted.
const MAX_TRAILING_BYTES: u64 = 1 << 20;

/// What surrounds a deflate stream, which decides where its checksum is.
#[derive(Clone, Copy)]
pub(crate) enum Wrapping {
    Gzip,
    Zip { crc32: u32 },
}

/// What a compressed file inflates to.
pub(crate) struct Inflated {
    compressed: Arc<dyn Blob>,
    wrapping: Wrapping,
    size_bytes: u64,
    shared: SharedStream,
}

impl Inflated {
    /// The first `size_bytes` of what `compressed` inflates to.
    pub(crate) fn new(
        compressed: Arc<dyn Blob>,
        wrapping: Wrapping,
        size_bytes: u64,
        shared: SharedStream,
    ) -> Result<Self> {
        let min_compressed_bytes = size_bytes / MAX_DEFLATE_RATIO;
        if min_compressed_bytes > compressed.size_bytes()? {
            return Err(Error::truncated(compressed.name(), min_compressed_bytes));
        }
        if size_bytes > MAX_BYTES {
            let cause =
                format!("it inflates to {size_bytes} bytes, past the limit of {MAX_BYTES}; decompress it first");
            return Err(Error::unsupported(compressed.name(), cause));
        }
        Ok(Self { compressed, wrapping, size_bytes, shared })
    }

    /// Writes the first `len` bytes to `out`. If that is all of them, the checksum is verified.
    fn inflate_to(&self, len: u64, out: &mut impl Write) -> io::Result<()> {
        let buffer_bytes = len.clamp(MIN_BUFFER_BYTES, MAX_BUFFER_BYTES) as usize;
        let compressed = Stream::of_blob(&*self.compressed).map_err(io::Error::other)?;
        let compressed = BufReader::with_capacity(buffer_bytes, compressed);
        let decoder: Box<dyn Read> = match self.wrapping {
            Wrapping::Gzip => Box::new(MultiGzDecoder::new(compressed)),
            Wrapping::Zip { .. } => Box::new(DeflateDecoder::new(compressed)),
        };
        let mut inflated = CrcReader::new(decoder);
        let copied_bytes = io::copy(&mut BufReader::with_capacity(buffer_bytes, inflated.by_ref().take(len)), out)?;
        if copied_bytes < len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if len < self.size_bytes {
            return Ok(());
        }
        match self.wrapping {
            // Gzip's checksum follows the data, and the decoder verifies it on getting there.
            Wrapping::Gzip => io::copy(&mut inflated.take(MAX_TRAILING_BYTES), &mut io::sink()).map(drop),
            Wrapping::Zip { crc32 } if inflated.crc().sum() == crc32 => Ok(()),
            Wrapping::Zip { .. } => Err(io::Error::other("it fails its checksum")),
        }
    }

    fn inflate_start(&self, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = reserved(len as usize);
        self.inflate_to(len, &mut bytes)?;
        Ok(bytes)
    }

    fn inflate_all(&self) -> io::Result<InflatedBytes> {
        #[cfg(not(target_arch = "wasm32"))]
        if self.size_bytes > MAX_IN_MEMORY_BYTES {
            let mut file = super::descriptor::making_room(tempfile::tempfile)?;
            self.inflate_to(self.size_bytes, &mut file)?;
            return Ok(InflatedBytes::InFile(file));
        }
        Ok(InflatedBytes::InMemory(self.inflate_start(self.size_bytes)?))
    }

    /// Turns a failure to inflate into an error for the user. An error straight from the operating system can come only
    /// from the temporary file.
    fn explain(&self, cause: io::Error) -> Error {
        if cause.raw_os_error().is_some() {
            let advice = "set TMPDIR to somewhere with room";
            return Error::outage(
                self.name(),
                format!("it cannot be inflated into a temporary file ({cause}); {advice}"),
            );
        }
        let damaged = Error::damaged(self.name(), format!("it does not decompress ({cause}); copy it again"));
        cause.downcast().ok().filter(Error::is_outage).unwrap_or(damaged)
    }
}

impl Blob for Inflated {
    fn name(&self) -> &str {
        self.compressed.name()
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.size_bytes)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let end = offset.saturating_add(buffer.len() as u64);
        if end > self.size_bytes {
            return Err(Error::truncated(self.name(), end));
        }
        if end <= HEADER_BYTES {
            let start = self.inflate_start(end).map_err(|cause| self.explain(cause))?;
            buffer.copy_from_slice(&start[offset as usize..]);
            return Ok(());
        }
        let inflated = get_or_inflate(&self.shared, self.size_bytes, || self.inflate_all());
        match &*inflated.map_err(|cause| self.explain(cause))? {
            InflatedBytes::InMemory(bytes) => buffer.copy_from_slice(&bytes[offset as usize..end as usize]),
            #[cfg(not(target_arch = "wasm32"))]
            InflatedBytes::InFile(file) => super::local_file::read_exact_at(file, self.name(), offset, buffer)?,
        }
        Ok(())
    }
}
