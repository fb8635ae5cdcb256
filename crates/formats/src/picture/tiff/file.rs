//! The streams that a TIFF decoder reads from. [`RecordingFile`] records which byte ranges are read, [`Excerpts`]
//! serves fetched ranges from memory, and [`AlteredReader`] overrides a few bytes of another stream.

use std::cell::RefCell;
use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::Array;
use crate::picture::decoder::EncodedReader;
use crate::source::{Stream, position_after_seek};

/// A file that can be read from its start any number of times.
pub(super) trait TiffFile {
    fn reader(&self) -> Box<dyn EncodedReader + '_>;
}

/// An array of bytes is read as it is needed.
impl TiffFile for &dyn Array {
    fn reader(&self) -> Box<dyn EncodedReader + '_> {
        Box::new(Stream::of_array(*self))
    }
}

/// A file that records which of its bytes are read.
pub(super) struct RecordingFile<'a> {
    bytes: &'a dyn Array,
    ranges_read: RefCell<Vec<Range<u64>>>,
}

impl<'a> RecordingFile<'a> {
    pub(super) fn new(bytes: &'a dyn Array) -> Self {
        Self { bytes, ranges_read: RefCell::default() }
    }

    /// Returns the ranges that have been read so far, and clears the record.
    pub(super) fn ranges_read(&self) -> Vec<Range<u64>> {
        self.ranges_read.take()
    }
}

impl TiffFile for RecordingFile<'_> {
    fn reader(&self) -> Box<dyn EncodedReader + '_> {
        Box::new(Stream::of_watched_array(self.bytes, |range| self.ranges_read.borrow_mut().push(range)))
    }
}

/// Some parts of a file, in memory. A reader that runs off the end of a part finds the end of the file.
pub(in crate::picture) struct Excerpts<'a> {
    file_bytes: u64,
    /// In the order of their offsets. They do not overlap.
    parts: Vec<Excerpt<'a>>,
}

struct Excerpt<'a> {
    offset: u64,
    bytes: &'a [u8],
}

impl<'a> Excerpts<'a> {
    /// `bytes` holds the `ranges` of a file of `file_bytes`, end to end.
    pub(in crate::picture) fn new(
        file_bytes: u64,
        ranges: impl Iterator<Item = Range<u64>>,
        mut bytes: &'a [u8],
    ) -> Self {
        let mut parts = Vec::new();
        for range in ranges {
            let (part, rest) = bytes.split_at((range.end - range.start) as usize);
            parts.push(Excerpt { offset: range.start, bytes: part });
            bytes = rest;
        }
        Self { file_bytes, parts }
    }

    /// The bytes from `offset` to the end of the part that holds it. There are none if no part does.
    fn bytes_from(&self, offset: u64) -> &'a [u8] {
        let parts_up_to = &self.parts[..self.parts.partition_point(|part| part.offset <= offset)];
        match parts_up_to.last() {
            Some(part) if offset - part.offset < part.bytes.len() as u64 => {
                &part.bytes[(offset - part.offset) as usize..]
            }
            _ => &[],
        }
    }
}

impl TiffFile for Excerpts<'_> {
    fn reader(&self) -> Box<dyn EncodedReader + '_> {
        Box::new(ExcerptReader { file: self, position: 0 })
    }
}

struct ExcerptReader<'a> {
    file: &'a Excerpts<'a>,
    position: u64,
}

impl Read for ExcerptReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.bytes_from(self.position).read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}

impl BufRead for ExcerptReader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.file.bytes_from(self.position))
    }

    fn consume(&mut self, len: usize) {
        self.position += len as u64;
    }
}

impl Seek for ExcerptReader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = position_after_seek(to, self.position, self.file.file_bytes)?;
        Ok(self.position)
    }
}

/// Bytes to show in place of those at `offset` of a file. The default changes nothing.
#[derive(Default)]
pub(super) struct Replacement {
    pub(super) offset: u64,
    pub(super) bytes: Vec<u8>,
}

/// A stream with a few bytes replaced, to make the decoder do what it has no option for.
pub(super) struct AlteredReader<'a> {
    pub(super) reader: Box<dyn EncodedReader + 'a>,
    pub(super) replacement: Replacement,
}

impl Read for AlteredReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.reader.stream_position()?;
        let len = self.reader.read(buffer)?;
        for (offset, &byte) in (self.replacement.offset..).zip(&self.replacement.bytes) {
            if (start..start + len as u64).contains(&offset) {
                buffer[(offset - start) as usize] = byte;
            }
        }
        Ok(len)
    }
}

impl Seek for AlteredReader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.reader.seek(to)
    }

    /// A buffered reader knows its position without dropping its buffer, as a seek would.
    fn stream_position(&mut self) -> io::Result<u64> {
        self.reader.stream_position()
    }
}
