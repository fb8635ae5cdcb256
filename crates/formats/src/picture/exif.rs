//! Finding the EXIF orientation of an encoded image, which says how its stored pixels are to be turned for display.
//!
//! As in Pillow, an orientation in XMP counts if EXIF has none. Damaged metadata counts as none.

use std::io::{BufRead, Seek, SeekFrom};

use flate2::read::ZlibDecoder;
use serde::{Deserialize, Serialize};

use super::decoder::DecodeResult;
use super::{Encoding, jpeg, tiff};
use crate::bytes::decompress_at_most;
use crate::source::Stream;
use crate::{Array, InMemory};

/// What precedes EXIF in JPEG, and in the files of some writers of other encodings.
const EXIF_PREFIX: &[u8] = b"Exif\0\0";
const JPEG_XMP_PREFIX: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";

/// The keywords of PNG's text chunks that hold XMP, and EXIF in hexadecimal as ImageMagick writes it.
const PNG_XMP_KEYWORD: &[u8] = b"XML:com.adobe.xmp";
const PNG_EXIF_KEYWORD: &[u8] = b"Raw profile type exif";

/// No more than this is read of a chunk of metadata.
const MAX_METADATA_BYTES: u32 = 4 << 20;

/// The value of EXIF's tag `Orientation`, from 1 to 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u64", into = "u64")]
pub struct ExifOrientation(u8);

impl ExifOrientation {
    /// The pixels are displayed as they are stored.
    pub const UPRIGHT: Self = Self(1);

    /// Whether the stored rows are displayed as columns.
    pub(super) fn transposes(self) -> bool {
        self.0 >= 5
    }

    /// Whether the last stored row is displayed first, at the top or on the left.
    pub(super) fn reverses_rows(self) -> bool {
        matches!(self.0, 3 | 4 | 6 | 7)
    }

    /// Whether the last stored column is displayed first.
    pub(super) fn reverses_columns(self) -> bool {
        matches!(self.0, 2 | 3 | 7 | 8)
    }

    /// The orientation that the image in `bytes` states.
    pub(super) fn read(encoding: Encoding, bytes: &dyn Array) -> Self {
        let mut metadata = Metadata::default();
        // What was found before any damage still counts.
        let _ = match encoding {
            Encoding::Jpeg => metadata.read_jpeg(Stream::of_array(bytes)),
            Encoding::Png => metadata.read_png(Stream::of_array(bytes)),
            Encoding::Webp => metadata.read_webp(Stream::of_array(bytes)),
            Encoding::Tiff => metadata.read_tiff(bytes),
            Encoding::Unknown => Ok(()),
        };
        metadata.in_exif.or(metadata.in_xmp).and_then(|value| value.try_into().ok()).unwrap_or(Self::UPRIGHT)
    }
}

impl TryFrom<u64> for ExifOrientation {
    type Error = String;

    fn try_from(value: u64) -> Result<Self, String> {
        if (1..=8).contains(&value) { Ok(Self(value as u8)) } else { Err(format!("{value} is no EXIF orientation")) }
    }
}

impl From<ExifOrientation> for u64 {
    fn from(orientation: ExifOrientation) -> Self {
        orientation.0.into()
    }
}

/// The orientations that an image's metadata has stated so far.
#[derive(Default)]
struct Metadata {
    in_exif: Option<u64>,
    in_xmp: Option<u64>,
}

impl Metadata {
    /// EXIF is a TIFF file without pixels.
    fn add_exif(&mut self, exif: &[u8]) {
        let exif = InMemory::of_bytes(exif.strip_prefix(EXIF_PREFIX).unwrap_or(exif));
        self.in_exif = self.in_exif.or_else(|| tiff::orientation_tags(&*exif).ok()?.orientation);
    }

    /// XMP has the orientation as an attribute or as an element.
    fn add_xmp(&mut self, xmp: &[u8]) {
        let text = String::from_utf8_lossy(xmp);
        let value_after =
            |rest: &str| rest.strip_prefix("=\"").or(rest.strip_prefix('>'))?.chars().next()?.to_digit(10);
        self.in_xmp = self.in_xmp.or(text.split("tiff:Orientation").skip(1).find_map(value_after).map(u64::from));
    }

    fn read_jpeg(&mut self, bytes: impl BufRead + Seek) -> DecodeResult<()> {
        jpeg::for_each_metadata_segment(bytes, |segment| {
            if segment.starts_with(EXIF_PREFIX) {
                self.add_exif(segment);
            } else if segment.starts_with(JPEG_XMP_PREFIX) {
                self.add_xmp(segment);
            }
        })
    }

    fn read_tiff(&mut self, bytes: &dyn Array) -> DecodeResult<()> {
        let tags = tiff::orientation_tags(bytes)?;
        self.in_exif = tags.orientation;
        self.add_xmp(&tags.xmp);
        Ok(())
    }

    /// After the signature, each chunk has a length, a name, a body and a checksum. Metadata may follow the pixels.
    fn read_png(&mut self, mut bytes: impl BufRead + Seek) -> DecodeResult<()> {
        bytes.seek(SeekFrom::Start(8))?;
        loop {
            let body_bytes = u32::from_be_bytes(read_word(&mut bytes)?);
            match &read_word(&mut bytes)? {
                b"IEND" => return Ok(()),
                b"eXIf" => self.add_exif(&read_body(&mut bytes, body_bytes)?),
                name @ (b"tEXt" | b"zTXt" | b"iTXt") => self.add_png_text(name, &read_body(&mut bytes, body_bytes)?),
                _ => bytes.seek_relative(body_bytes.into())?,
            }
            bytes.seek_relative(4)?;
        }
    }

    fn add_png_text(&mut self, chunk_name: &[u8; 4], body: &[u8]) {
        let text_of = |keyword: &[u8]| png_text(chunk_name, body.strip_prefix(keyword)?.strip_prefix(b"\0")?);
        if let Some(xmp) = text_of(PNG_XMP_KEYWORD) {
            self.add_xmp(&xmp);
        } else if let Some(profile) = text_of(PNG_EXIF_KEYWORD) {
            // The digits follow an empty line, the profile's name and its length.
            let lines = profile.split(|&byte| byte == b'\n').skip(3);
            let digits: Vec<u32> = lines.flatten().filter_map(|&digit| char::from(digit).to_digit(16)).collect();
            self.add_exif(&Vec::from_iter(digits.as_chunks().0.iter().map(|[high, low]| (high * 16 + low) as u8)));
        }
    }

    /// After RIFF's header, each chunk has a name, a length, and a body that is padded to an even size.
    fn read_webp(&mut self, mut bytes: impl BufRead + Seek) -> DecodeResult<()> {
        bytes.seek(SeekFrom::Start(12))?;
        while let Ok(name) = read_word(&mut bytes) {
            let body_bytes = u32::from_le_bytes(read_word(&mut bytes)?);
            match &name {
                b"EXIF" => self.add_exif(&read_body(&mut bytes, body_bytes)?),
                b"XMP " => self.add_xmp(&read_body(&mut bytes, body_bytes)?),
                _ => bytes.seek_relative(body_bytes.into())?,
            }
            bytes.seek_relative((body_bytes % 2).into())?;
        }
        Ok(())
    }
}

/// The text of a PNG chunk, from what follows its keyword.
fn png_text(chunk_name: &[u8; 4], rest: &[u8]) -> Option<Vec<u8>> {
    let inflate = |compressed| decompress_at_most(ZlibDecoder::new(compressed), MAX_METADATA_BYTES as usize);
    match (chunk_name, rest) {
        (b"zTXt", [_method, compressed @ ..]) => inflate(compressed),
        (b"iTXt", [is_compressed, _method, rest @ ..]) => {
            // A language and a translated keyword come first.
            let text = rest.splitn(3, |&byte| byte == 0).nth(2)?;
            if *is_compressed == 0 { Some(text.to_vec()) } else { inflate(text) }
        }
        _ => Some(rest.to_vec()),
    }
}

fn read_word(bytes: &mut impl BufRead) -> DecodeResult<[u8; 4]> {
    let mut word = [0; 4];
    bytes.read_exact(&mut word)?;
    Ok(word)
}

/// Reads the start of a chunk's body, and skips the rest.
fn read_body(bytes: &mut (impl BufRead + Seek), body_bytes: u32) -> DecodeResult<Vec<u8>> {
    let wanted_bytes = body_bytes.min(MAX_METADATA_BYTES);
    let mut body = vec![0; wanted_bytes as usize];
    bytes.read_exact(&mut body)?;
    bytes.seek_relative((body_bytes - wanted_bytes).into())?;
    Ok(body)
}
