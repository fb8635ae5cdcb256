//! NumPy's `.npy` files.

use std::io::{self, BufReader, Read, Seek, Write};
use std::sync::Arc;

use npyz::{Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use patchlens_compute::{DType, Tensor};

use crate::contiguous::Contiguous;
use crate::source::Stream;
use crate::{ArrayInfo, Blob, Error, Item, Result, Strings, foreign};

/// NumPy's own limit.
const MAX_HEADER_BYTES: u64 = 10_000;

/// The parser's time doubles with each bracket that is open.
const MAX_HEADER_NESTING: i32 = 8;

pub(crate) fn open(blob: Arc<dyn Blob>) -> Result<Item> {
    let (header, offset) = header(&*blob)?;
    let (shape, name) = (header.shape().to_vec(), blob.name());
    let descr = match header.dtype() {
        _ if header.uses_pickled_array() => return Err(foreign::pickled_array(name)),
        npyz::DType::Plain(descr) => descr,
        _ => return Ok(Item::Other("records with named fields; save each field as an array of its own".into())),
    };
    let (big_endian, size) = (descr.endianness() == Endianness::Big, descr.size_field());
    let is_fortran = header.order() == Order::Fortran;
    if let (TypeChar::ByteStr | TypeChar::UnicodeStr, [] | [_]) = (descr.type_char(), &shape[..]) {
        let is_unicode = descr.type_char() == TypeChar::UnicodeStr;
        return Ok(Item::Strings(strings(blob, offset, shape, size, is_unicode.then_some(big_endian))?));
    }
    let kind = descr.type_char().to_str().chars().next().filter(|kind| "buif".contains(*kind));
    let Some(dtype) = kind.and_then(|kind| DType::from_kind(kind, size as usize)) else {
        return Ok(Item::Other(format!("values of type {descr}")));
    };
    let open = if is_fortran { Contiguous::column_major } else { Contiguous::row_major };
    Ok(open(blob, ArrayInfo::unchunked(shape, dtype), offset, big_endian)?.into())
}

/// The header, and where the values start.
fn header(blob: &dyn Blob) -> Result<(NpyHeader, u64)> {
    let read = |stream: Stream| {
        let mut stream = BufReader::with_capacity(256, stream);
        let mut text = [0; 12];
        stream.read_exact(&mut text)?;
        let len_bytes = if text[6] == 1 { 2 } else { 4 };
        let len = text[8..8 + len_bytes].iter().rfold(0, |len, &byte| len << 8 | u64::from(byte));
        if len > MAX_HEADER_BYTES {
            return Err(io::Error::other("its header is too long"));
        }
        let mut whole = vec![0; 8 + len_bytes + len as usize];
        stream.rewind().and_then(|()| stream.read_exact(&mut whole))?;
        check_header(&String::from_utf8_lossy(&whole[8 + len_bytes..])).map_err(io::Error::other)?;
        Ok((NpyHeader::from_reader(&whole[..])?, whole.len() as u64))
    };
    read(Stream::of_blob(blob)?).map_err(|cause| {
        let cause = cause.to_string();
        Error::damaged(blob.name(), format!("this is no sound .npy file ({})", cause.lines().next().unwrap_or("")))
    })
}

/// Refuses what the library would hang or overflow on.
fn check_header(text: &str) -> Result<(), &'static str> {
    let mut depth = 0;
    for letter in text.chars() {
        depth = 0.max(depth + i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter)));
        if depth > MAX_HEADER_NESTING {
            return Err("its header is nested too deeply");
        }
    }
    let shape = text.rsplit("shape").next().unwrap_or("").split(')').next().unwrap_or("");
    let words = shape.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let mut lens = words.filter(|word| word.starts_with(|first: char| first.is_ascii_digit()));
    // Python 2 marks a long integer with `L`.
    let times = |product: u64, len: &str| product.checked_mul(len.trim_end_matches('L').parse::<u64>().ok()?.max(1));
    lens.try_fold(1, times).map(drop).ok_or("its shape is impossibly large")
}

/// Text of `width` bytes, or with `unicode` of as many code points in that byte order, padded with zeros.
fn strings(blob: Arc<dyn Blob>, offset: u64, shape: Vec<u64>, width: u64, unicode: Option<bool>) -> Result<Strings> {
    let size_bytes = width.saturating_mul(if unicode.is_some() { 4 } else { 1 });
    let end = size_bytes.max(1).saturating_mul(shape.first().map_or(1, |len| (*len).max(1))).saturating_add(offset);
    if end > blob.size_bytes()? && shape != [0] {
        return Err(Error::truncated(blob.name(), end));
    }
    let get = move |index: u64| {
        let mut bytes = vec![0; size_bytes as usize];
        blob.read_at(offset + index * size_bytes, &mut bytes)?;
        if let Some(big_endian) = unicode {
            let number = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
            let letter = |unit: &[u8; 4]| char::from_u32(number(*unit)).unwrap_or(char::REPLACEMENT_CHARACTER);
            bytes = bytes.as_chunks().0.iter().map(letter).collect::<String>().into_bytes();
        }
        Ok(bytes)
    };
    Ok(Strings { shape, get: Box::new(get) })
}

pub fn write(writer: impl Write, tensor: &Tensor) -> io::Result<()> {
    let size_bytes = tensor.dtype().size_bytes();
    let descr = format!("{}{}{size_bytes}", if size_bytes == 1 { '|' } else { '<' }, tensor.dtype().kind());
    write_bytes(writer, &descr, tensor.shape(), tensor.bytes())
}

pub(crate) fn write_bytes(writer: impl Write, descr: &str, shape: &[usize], bytes: &[u8]) -> io::Result<()> {
    let dtype = npyz::DType::new_scalar(descr.parse().map_err(io::Error::other)?);
    let shape: Vec<u64> = shape.iter().map(|&len| len as u64).collect();
    let header = npyz::WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(writer);
    header.write_header_only()?.write_all(bytes)
}
