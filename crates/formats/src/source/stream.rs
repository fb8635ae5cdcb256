//! An adapter from bytes that are read by ranges to `std::io::Read` and `Seek`, which other libraries' parsers want.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use super::Blob;
use crate::{Array, Region, Result, read_region};

/// Fills a buffer with the bytes from an offset on.
type ReadAt<'a> = Box<dyn Fn(u64, &mut [u8]) -> Result<()> + 'a>;

/// A file, or an array of bytes, as a stream.
pub(crate) struct Stream<'a> {
    read_at: ReadAt<'a>,
    size_bytes: u64,
    position: u64,
}

impl<'a> Stream<'a> {
    pub(crate) fn of_blob(blob: &'a dyn Blob) -> Result<Self> {
        let read_at = |offset, buffer: &mut [u8]| blob.read_at(offset, buffer);
        Ok(Self { size_bytes: blob.size_bytes()?, read_at: Box::new(read_at), position: 0 })
    }

    /// A buffered stream of `bytes`, which is uint8 with one axis.
    pub(crate) fn of_array(bytes: &'a dyn Array) -> BufReader<Self> {
        let read_at = move |offset, buffer: &mut [u8]| {
            let range = offset..offset + buffer.len() as u64;
            buffer.copy_from_slice(read_region(bytes, &Region::of_range(range))?.bytes());
            Ok(())
        };
        BufReader::new(Self { size_bytes: bytes.info().shape[0], read_at: Box::new(read_at), position: 0 })
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.size_bytes.saturating_sub(self.position).min(buffer.len() as u64);
        if len > 0 {
            (self.read_at)(self.position, &mut buffer[..len as usize]).map_err(io::Error::other)?;
        }
        self.position += len;
        Ok(len as usize)
    }
}

impl Seek for Stream<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = position_after_seek(to, self.position, self.size_bytes)?;
        Ok(self.position)
    }
}

/// Where a seek from `position` ends up, in a stream of `size_bytes`.
pub(crate) fn position_after_seek(to: SeekFrom, position: u64, size_bytes: u64) -> io::Result<u64> {
    let new_position = match to {
        SeekFrom::Start(offset) => Some(offset),
        SeekFrom::End(offset) => size_bytes.checked_add_signed(offset),
        SeekFrom::Current(offset) => position.checked_add_signed(offset),
    };
    Ok(new_position.ok_or(io::ErrorKind::InvalidInput)?)
}
