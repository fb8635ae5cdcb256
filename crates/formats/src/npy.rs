//! NumPy's `.npy` files: opening one as a lazy array of numbers or texts, and writing a tensor as one.

use std::io::{self, BufReader, Read, Seek, Write};
use std::sync::Arc;

use npyz::{Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use patchlens_compute::{DType, Tensor};

use crate::array::Contiguous;
use crate::bytes::{ByteOrder, CODE_POINT_BYTES, little_endian_number, utf8_from_utf32};
use crate::container::{ArrayFile, Format, OpenRequest, Signature};
use crate::source::Stream;
use crate::{ArrayInfo, Blob, Error, Item, Result, StringArray, unsupported};

const MAGIC: &[u8] = b"\x93NUM";

/// A file starts with six bytes of magic and two of version. Then come the length of the header's text, and the text.
const MAJOR_VERSION_OFFSET: usize = 6;
const TEXT_LEN_OFFSET: usize = 8;

/// NumPy's own limit on the header's text.
const MAX_HEADER_BYTES: u64 = 10_000;

/// The parser's time doubles with each bracket that is open.
const MAX_HEADER_NESTING: u32 = 8;

pub(crate) const FORMAT: Format = Format {
    name: "npy",
    signature: Signature::FirstBytes(|start| start.bytes.starts_with(MAGIC)),
    extensions: &["npy"],
    refused_extensions: &[],
    extension_from_first_bytes: |bytes| if bytes.starts_with(MAGIC) { Some("npy") } else { None },
    is_always_single_array: true,
    joins_series: false,
    open: NpyFile::open,
};

struct NpyFile {
    blob: Arc<dyn Blob>,
}

impl NpyFile {
    fn open(request: OpenRequest) -> Result<Box<dyn ArrayFile>> {
        let blob = request.files.first().clone();
        // A pickle starts with this opcode and the number of its protocol.
        if let [0x80, 2..=5, ..] = request.start.bytes[..] {
            return Err(unsupported::pickled_array(blob.name()));
        }
        Ok(Box::new(Self { blob }))
    }
}

impl ArrayFile for NpyFile {
    fn item(&self, _: &str) -> Result<Item> {
        open_item(self.blob.clone())
    }
}

/// Opens the array of a `.npy` file, which may be a member of a `.npz` file.
pub(crate) fn open_item(blob: Arc<dyn Blob>) -> Result<Item> {
    let ParsedHeader { header, values_offset } = read_header(&*blob)?;
    if header.uses_pickled_array() {
        return Err(unsupported::pickled_array(blob.name()));
    }
    let npyz::DType::Plain(descr) = header.dtype() else {
        return Ok(Item::Other("records with named fields; save each field as an array of its own".into()));
    };
    let shape = header.shape().to_vec();
    let byte_order = ByteOrder::big_if(descr.endianness() == Endianness::Big);
    let text_encoding = match descr.type_char() {
        TypeChar::ByteStr => Some(TextEncoding::Bytes),
        TypeChar::UnicodeStr => Some(TextEncoding::Utf32(byte_order)),
        _ => None,
    };
    if let Some(encoding) = text_encoding
        && shape.len() <= 1
    {
        return open_strings(blob, values_offset, shape, descr.size_field(), encoding).map(Item::Strings);
    }
    let Some(dtype) = number_type(&descr) else { return Ok(Item::Other(format!("values of type {descr}"))) };
    let info = ArrayInfo::unchunked(shape, dtype);
    let array = match header.order() {
        Order::Fortran => Contiguous::column_major(blob, info, values_offset, byte_order)?,
        Order::C => Contiguous::row_major(blob, info, values_offset, byte_order)?,
    };
    Ok(array.into())
}

fn number_type(descr: &npyz::TypeStr) -> Option<DType> {
    match descr.type_char().to_str().chars().next()? {
        kind @ ('b' | 'u' | 'i' | 'f') => DType::from_kind(kind, descr.size_field() as usize),
        _ => None,
    }
}

struct ParsedHeader {
    header: NpyHeader,
    values_offset: u64,
}

fn read_header(blob: &dyn Blob) -> Result<ParsedHeader> {
    parse_header(Stream::of_blob(blob)?).map_err(|cause| {
        let cause = cause.to_string();
        let first_line = cause.lines().next().unwrap_or("");
        Error::damaged(blob.name(), format!("this is no sound .npy file ({first_line})"))
    })
}

fn parse_header(stream: Stream) -> io::Result<ParsedHeader> {
    let mut stream = BufReader::with_capacity(256, stream);
    let mut start = [0; TEXT_LEN_OFFSET + size_of::<u32>()];
    stream.read_exact(&mut start)?;
    let len_bytes = if start[MAJOR_VERSION_OFFSET] == 1 { size_of::<u16>() } else { size_of::<u32>() };
    let text_offset = TEXT_LEN_OFFSET + len_bytes;
    let text_len = little_endian_number(&start[TEXT_LEN_OFFSET..text_offset]);
    if text_len > MAX_HEADER_BYTES {
        return Err(io::Error::other("its header is too long"));
    }
    let mut bytes = vec![0; text_offset + text_len as usize];
    stream.rewind()?;
    stream.read_exact(&mut bytes)?;
    blank_long_suffixes(&mut bytes[text_offset..]);

    // The parser would hang or overflow on the headers that are refused here.
    let text = String::from_utf8_lossy(&bytes[text_offset..]);
    if is_nested_too_deeply(&text) {
        return Err(io::Error::other("its header is nested too deeply"));
    }
    if element_count(&text).is_none() {
        return Err(io::Error::other("its shape is impossibly large"));
    }
    Ok(ParsedHeader { header: NpyHeader::from_reader(&bytes[..])?, values_offset: bytes.len() as u64 })
}

/// Python 2 marks a long integer with `L`, as in `(3L, 4L)`. The parser does not know that, so it becomes a space.
fn blank_long_suffixes(header: &mut [u8]) {
    for end in 2..header.len() {
        if let [b'0'..=b'9', suffix @ b'L', b',' | b')'] = &mut header[end - 2..=end] {
            *suffix = b' ';
        }
    }
}

fn is_nested_too_deeply(header: &str) -> bool {
    let mut depth = 0u32;
    for character in header.chars() {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_HEADER_NESTING {
            return true;
        }
    }
    false
}

/// The product of the lengths in a header's shape, with zero counted as one. It is `None` if that overflows.
fn element_count(header: &str) -> Option<u64> {
    let after_key = header.rsplit("shape").next().unwrap_or("");
    let shape = after_key.split(')').next().unwrap_or("");
    let mut count = 1u64;
    for word in shape.split(|character: char| !character.is_ascii_alphanumeric() && character != '_') {
        if word.starts_with(|first: char| first.is_ascii_digit()) {
            let len: u64 = word.parse().ok()?;
            count = count.checked_mul(len.max(1))?;
        }
    }
    Some(count)
}

#[derive(Clone, Copy)]
enum TextEncoding {
    Bytes,
    Utf32(ByteOrder),
}

/// Opens texts that are each padded with zeros to `width` bytes or code points.
fn open_strings(
    blob: Arc<dyn Blob>,
    offset: u64,
    shape: Vec<u64>,
    width: u64,
    encoding: TextEncoding,
) -> Result<StringArray> {
    let text_bytes = match encoding {
        TextEncoding::Bytes => width,
        TextEncoding::Utf32(_) => width.saturating_mul(CODE_POINT_BYTES as u64),
    };
    let count = shape.first().copied().unwrap_or(1);
    let end = text_bytes.max(1).saturating_mul(count.max(1)).saturating_add(offset);
    if end > blob.size_bytes()? && count > 0 {
        return Err(Error::truncated(blob.name(), end));
    }
    let get = move |number: u64| {
        let mut bytes = vec![0; text_bytes as usize];
        blob.read_at(offset + number * text_bytes, &mut bytes)?;
        Ok(match encoding {
            TextEncoding::Bytes => bytes,
            TextEncoding::Utf32(order) => utf8_from_utf32(&order.to_little_endian(bytes.into(), CODE_POINT_BYTES)),
        })
    };
    Ok(StringArray { shape, get: Box::new(get) })
}

/// Writes a tensor as a `.npy` file.
pub fn write(writer: impl Write, tensor: &Tensor) -> io::Result<()> {
    let element_bytes = tensor.dtype().size_bytes();
    let byte_order = if element_bytes == 1 { '|' } else { '<' };
    let descr = format!("{byte_order}{}{element_bytes}", tensor.dtype().kind());
    write_bytes(writer, &descr, tensor.shape(), tensor.bytes())
}

/// Writes elements in row-major order as a `.npy` file. `descr` is their type as NumPy spells it, such as `<f4`.
pub(crate) fn write_bytes(writer: impl Write, descr: &str, shape: &[usize], bytes: &[u8]) -> io::Result<()> {
    let dtype = npyz::DType::new_scalar(descr.parse().map_err(io::Error::other)?);
    let shape: Vec<u64> = shape.iter().map(|&len| len as u64).collect();
    let header = npyz::WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(writer);
    header.write_header_only()?.write_all(bytes)
}
