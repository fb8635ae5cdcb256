//! Reading a TIFF file's directories and the values of their tags, with the `tiff` crate.
//!
//! A directory (an IFD) lists the tags of one page. Any value that does not fit in its entry lies elsewhere in the file.

use std::io::{self, Read, Seek, SeekFrom};

use tiff::Directory;
use tiff::decoder::Decoder;
use tiff::decoder::ifd::Entry;
use tiff::tags::{IfdPointer, Tag, Type};

use crate::bytes::ByteOrder;
use crate::picture::decoder::DecodeResult;
use crate::source::position_after_seek;
use crate::{Array, InMemory, Region, read_region};

/// Small reads are widened to this size, because a directory's values usually lie just after it.
const WINDOW_BYTES: u64 = 4 << 10;

/// Pages may share values, so a sound file's directories can add up to more than the file. Beyond this many times its
/// size, they are taken to be damaged. This bounds the time and the memory that opening a file takes.
const MAX_REREADS: u64 = 16;

/// What the first bytes of a file say.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) byte_order: ByteOrder,
    pub(super) is_big_tiff: bool,
    pub(super) first_directory: u64,
    pub(super) file_bytes: u64,
}

impl Header {
    fn read(bytes: &dyn Array) -> DecodeResult<Self> {
        let file_bytes = bytes.info().size_bytes();
        if file_bytes < 16 {
            return Err("it is truncated".into());
        }
        let start = read_region(bytes, &Region::of_range(0..16))?;
        let start = start.bytes();
        let byte_order = ByteOrder::big_if(start[0] == b'M');
        let is_big_tiff = number(&start[2..4], byte_order) == 43;
        let first_directory = number(if is_big_tiff { &start[8..16] } else { &start[4..8] }, byte_order);
        Ok(Self { byte_order, is_big_tiff, first_directory, file_bytes })
    }

    /// The size of an offset, which is also that of an entry's count and of its value.
    fn offset_bytes(self) -> usize {
        if self.is_big_tiff { 8 } else { 4 }
    }

    /// The size of the count of entries, with which a directory starts.
    fn entry_count_bytes(self) -> usize {
        if self.is_big_tiff { 8 } else { 2 }
    }

    /// A file of one pixel, in the same byte order and variant as this one.
    fn file_of_one_pixel(self) -> Vec<u8> {
        const TAGS: [Tag; 5] = [
            Tag::ImageWidth,
            Tag::ImageLength,
            Tag::PhotometricInterpretation,
            Tag::StripOffsets,
            Tag::StripByteCounts,
        ];
        let mut file = if self.byte_order == ByteOrder::Big { b"MM".to_vec() } else { b"II".to_vec() };
        let mut put = |value: u64, size_bytes: usize| match self.byte_order {
            ByteOrder::Little => file.extend(&value.to_le_bytes()[..size_bytes]),
            ByteOrder::Big => file.extend(&value.to_be_bytes()[8 - size_bytes..]),
        };
        let offset_bytes = self.offset_bytes();
        if self.is_big_tiff {
            for value in [43, 8, 0] {
                put(value, 2);
            }
        } else {
            put(42, 2);
        }
        put(2 * offset_bytes as u64, offset_bytes);
        put(TAGS.len() as u64, self.entry_count_bytes());
        for tag in TAGS {
            put(tag.to_u16().into(), 2);
            put(Type::SHORT.to_u16().into(), 2);
            put(1, offset_bytes);
            put(1, 2);
            put(0, offset_bytes - 2);
        }
        put(0, offset_bytes);
        file
    }
}

/// An open file whose directories can be read in any order.
pub(super) struct Directories<'a> {
    pub(super) header: Header,
    decoder: Decoder<MetadataReader<'a>>,
}

impl<'a> Directories<'a> {
    pub(super) fn open(bytes: &'a dyn Array) -> DecodeResult<Self> {
        let header = Header::read(bytes)?;
        // The decoder opens only a file whose first page it could decode itself. So it is opened on a stand-in, and
        // then given the real file.
        let stand_in = header.file_of_one_pixel();
        let stand_in = InMemory::from(patchlens_compute::Tensor::from_values(&[stand_in.len()], &stand_in));
        let mut decoder = Decoder::new(MetadataReader::new(FileBytes::StandIn(stand_in)))?;
        *decoder.inner() = MetadataReader::new(FileBytes::Real(bytes));
        Ok(Self { header, decoder })
    }

    pub(super) fn read(&mut self, offset: u64) -> DecodeResult<Directory> {
        Ok(self.decoder.read_directory(IfdPointer(offset))?)
    }

    /// The bytes of a tag's value, in the file's byte order. There are none if the tag is absent.
    pub(super) fn bytes(&mut self, directory: &Directory, tag: Tag) -> DecodeResult<Vec<u8>> {
        let Some(entry) = directory.get(tag) else { return Ok(Vec::new()) };
        let size_bytes = entry.count().saturating_mul(value_bytes(entry.field_type()) as u64);
        if size_bytes > self.header.file_bytes {
            return Err(format!("its tag {} is longer than the file", tag.to_u16()).into());
        }
        let mut bytes = vec![0; usize::try_from(size_bytes)?];
        self.decoder.read_directory_tags(directory).find_tag_bytes(tag, &mut bytes, 0)?;
        Ok(bytes)
    }

    /// The values of a tag of unsigned integers. There are none if the tag is absent.
    pub(super) fn numbers(&mut self, directory: &Directory, tag: Tag) -> DecodeResult<Vec<u64>> {
        let Some(entry) = directory.get(tag) else { return Ok(Vec::new()) };
        if matches!(entry.field_type(), Type::ASCII | Type::RATIONAL | Type::SRATIONAL | Type::FLOAT | Type::DOUBLE) {
            return Err(format!("its tag {} holds no integers", tag.to_u16()).into());
        }
        let bytes = self.bytes(directory, tag)?;
        let values = bytes.chunks_exact(value_bytes(entry.field_type()));
        Ok(values.map(|value| number(value, self.header.byte_order)).collect())
    }

    /// The first value of a tag of unsigned integers.
    pub(super) fn number(&mut self, directory: &Directory, tag: Tag) -> DecodeResult<Option<u64>> {
        Ok(self.numbers(directory, tag)?.first().copied())
    }

    /// The first value of a tag of unsigned fractions, as its numerator and its denominator.
    pub(super) fn fraction(&mut self, directory: &Directory, tag: Tag) -> DecodeResult<Option<[u64; 2]>> {
        if directory.get(tag).is_none_or(|entry| entry.field_type() != Type::RATIONAL || entry.count() == 0) {
            return Ok(None);
        }
        let bytes = self.bytes(directory, tag)?;
        Ok(Some([&bytes[..4], &bytes[4..8]].map(|part| number(part, self.header.byte_order))))
    }

    /// The text of a tag, which is empty if the tag is absent or holds no text.
    pub(super) fn text(&mut self, directory: &Directory, tag: Tag) -> DecodeResult<String> {
        if directory.get(tag).is_none_or(|entry| value_bytes(entry.field_type()) != 1) {
            return Ok(String::new());
        }
        let bytes = self.bytes(directory, tag)?;
        Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').trim().to_owned())
    }

    /// Every `ImageDescription` of the directory at `offset`. Micro-Manager and tifffile write that tag twice, and a
    /// [`Directory`] keeps only the last.
    pub(super) fn descriptions(&mut self, offset: u64) -> DecodeResult<Vec<String>> {
        let Header { byte_order, is_big_tiff, .. } = self.header;
        let offset_bytes = self.header.offset_bytes();
        let reader = self.decoder.inner();
        reader.position = offset;
        let mut entry_count = vec![0; self.header.entry_count_bytes()];
        reader.read_exact(&mut entry_count)?;

        let mut entries = Vec::new();
        let mut entry = vec![0; 4 + 2 * offset_bytes];
        for _ in 0..number(&entry_count, byte_order) {
            reader.read_exact(&mut entry)?;
            let is_description = number(&entry[..2], byte_order) == u64::from(Tag::ImageDescription.to_u16());
            if is_description && let Some(field_type) = Type::from_u16(number(&entry[2..4], byte_order) as u16) {
                let (count, value) = entry[4..].split_at(offset_bytes);
                let count = number(count, byte_order);
                entries.push(if is_big_tiff {
                    Entry::new_u64(field_type, count, value.try_into()?)
                } else {
                    Entry::new(field_type, count as u32, value.try_into()?)
                });
            }
        }

        let mut descriptions = Vec::new();
        for entry in entries {
            let mut directory = Directory::empty();
            directory.extend([(Tag::ImageDescription, entry)]);
            descriptions.push(self.text(&directory, Tag::ImageDescription)?);
        }
        Ok(descriptions)
    }
}

fn value_bytes(field_type: Type) -> usize {
    match field_type {
        Type::BYTE | Type::SBYTE | Type::ASCII | Type::UNDEFINED => 1,
        Type::SHORT | Type::SSHORT => 2,
        Type::LONG | Type::SLONG | Type::FLOAT | Type::IFD => 4,
        _ => 8,
    }
}

/// Reads up to eight bytes as an unsigned number.
fn number(bytes: &[u8], byte_order: ByteOrder) -> u64 {
    match byte_order {
        ByteOrder::Little => crate::bytes::little_endian_number(bytes),
        ByteOrder::Big => bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}

enum FileBytes<'a> {
    StandIn(InMemory),
    Real(&'a dyn Array),
}

impl FileBytes<'_> {
    fn array(&self) -> &dyn Array {
        match self {
            Self::StandIn(bytes) => bytes,
            Self::Real(bytes) => *bytes,
        }
    }
}

/// A stream for many small reads that lie close together. Unlike a `BufReader`, it keeps its buffer when it seeks.
struct MetadataReader<'a> {
    file: FileBytes<'a>,
    file_bytes: u64,
    position: u64,
    /// The bytes that were fetched last, and where they start.
    window: Vec<u8>,
    window_start: u64,
    /// How many more bytes may be read. See [`MAX_REREADS`].
    budget_bytes: u64,
}

impl<'a> MetadataReader<'a> {
    fn new(file: FileBytes<'a>) -> Self {
        let file_bytes = file.array().info().size_bytes();
        let budget_bytes = file_bytes.saturating_mul(MAX_REREADS);
        Self { file, file_bytes, position: 0, window: Vec::new(), window_start: 0, budget_bytes }
    }
}

impl Read for MetadataReader<'_> {
    /// Fills all of `buffer`, or fails.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.position;
        let end = start.saturating_add(buffer.len() as u64);
        if end > self.file_bytes {
            return Err(io::Error::other("it is truncated: a directory or a tag lies past the end of the file"));
        }
        let budget_bytes = self.budget_bytes.checked_sub(buffer.len() as u64);
        self.budget_bytes = budget_bytes.ok_or_else(|| io::Error::other("its directories overlap"))?;
        if start < self.window_start || end > self.window_start + self.window.len() as u64 {
            let range = start..end.max(start + WINDOW_BYTES).min(self.file_bytes);
            let window = read_region(self.file.array(), &Region::of_range(range)).map_err(io::Error::other)?;
            self.window = window.bytes().to_vec();
            self.window_start = start;
        }
        buffer.copy_from_slice(&self.window[(start - self.window_start) as usize..][..buffer.len()]);
        self.position = end;
        Ok(buffer.len())
    }
}

impl Seek for MetadataReader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = position_after_seek(to, self.position, self.file_bytes)?;
        Ok(self.position)
    }
}
