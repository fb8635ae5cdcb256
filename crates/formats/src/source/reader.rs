//! Bytes that are read by ranges, as the streams that other libraries want.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use super::Blob;
use crate::{Array, Region, Result, read_region};

type ReadAt<'a> = Box<dyn Fn(u64, &mut [u8]) -> Result<()> + 'a>;

pub(crate) struct Stream<'a> {
    read_at: ReadAt<'a>,
    size_bytes: u64,
    position: u64,
}

impl<'a> Stream<'a> {
    pub(crate) fn of_blob(blob: &'a dyn Blob) -> Result<Self> {
        Ok(Self {
            size_bytes: blob.size_bytes()?,
            read_at: Box::new(|at, buffer| blob.read_at(at, buffer)),
            position: 0,
        })
    }

    /// `bytes` is uint8 with one axis.
    pub(crate) fn of_array(bytes: &'a dyn Array) -> BufReader<Self> {
        let read_at = |at, buffer: &mut [u8]| {
            let region = Region { start: vec![at], shape: vec![buffer.len() as u64] };
            read_region(bytes, &region).map(|tensor| buffer.copy_from_slice(tensor.bytes()))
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
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size_bytes.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
