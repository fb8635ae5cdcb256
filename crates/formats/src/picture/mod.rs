//! An encoded image as a lazy array: rows, columns, and channels unless it is grey.
//!
//! Pixels are as they are stored. EXIF orientation and colour profiles are not applied, as in `PIL.Image.open`.

mod jpeg;
mod png;
mod stack;
mod tiff;

use std::borrow::Cow;
use std::io::{BufRead, Cursor, Seek};
use std::sync::Arc;

use image::{ImageDecoder, ImageFormat, ImageReader};
use patchlens_compute::{DType, Tensor};
use serde::{Deserialize, Serialize};

use crate::parts::extents_under;
use crate::source::Stream;
use crate::{Array, ArrayInfo, Content, Error, Extent, Piece, Region, Result, Stored, read_region, shape_text};

/// An image is decoded whole.
const MAX_BYTES: u64 = if cfg!(target_pointer_width = "64") { 2 << 30 } else { 512 << 20 };

/// The cause of a failure, from whichever decoder.
type Decoded<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Jpeg,
    Png,
    Webp,
    Tiff,
    /// Bytes that should have been an image.
    Unknown,
}

impl Encoding {
    pub(crate) const MAGIC_BYTES: usize = 12;

    pub fn name(self) -> &'static str {
        match self {
            Self::Jpeg => "JPEG",
            Self::Png => "PNG",
            Self::Webp => "WebP",
            Self::Tiff => "TIFF",
            Self::Unknown => "unknown",
        }
    }

    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0xff, 0xd8, 0xff, ..] => Some(Self::Jpeg),
            [0x89, b'P', b'N', b'G', ..] => Some(Self::Png),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(Self::Webp),
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Some(Self::Tiff),
            _ => None,
        }
    }

    /// `None` unless the array is bytes along one axis that begin as an image does.
    pub fn of_array(array: &dyn Array) -> Result<Option<Self>> {
        let (&[len], DType::Uint8) = (&array.info().shape[..], array.info().dtype) else { return Ok(None) };
        Ok(Self::of(read_region(array, &Region::whole(&[len.min(Self::MAGIC_BYTES as u64)]))?.bytes()))
    }

    fn decoder<'a>(self, bytes: impl BufRead + Seek + 'a) -> Decoded<impl ImageDecoder + 'a> {
        let format = match self {
            Self::Jpeg => ImageFormat::Jpeg,
            Self::Png => ImageFormat::Png,
            Self::Webp => ImageFormat::WebP,
            Self::Tiff => ImageFormat::Tiff,
            Self::Unknown => return Err("it is not JPEG, PNG, TIFF or WebP".into()),
        };
        let mut reader = ImageReader::with_format(Box::new(bytes) as Box<dyn Encoded + 'a>, format);
        reader.no_limits();
        Ok(reader.into_decoder()?)
    }
}

/// The decoders are compiled anew for each type of reader, so there is only this one.
trait Encoded: BufRead + Seek {}

impl<T: BufRead + Seek> Encoded for T {}

/// What an image's header says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub encoding: Encoding,
    pub shape: Vec<u64>,
    pub dtype: DType,
    /// Why it does not decode, if that is known. Its shape may then be empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

pub struct Picture {
    place: String,
    pub header: Header,
    /// The encoded image.
    pub bytes: Arc<dyn Array>,
    pub axes: String,
    /// Whether a palette's indices are the values, rather than its colours.
    keeps_ids: bool,
    info: ArrayInfo,
}

impl Picture {
    /// Reads the header. One that is damaged is a [`Header::problem`], so that the bytes can still be kept.
    pub fn open(place: String, bytes: Arc<dyn Array>, keeps_ids: bool) -> Result<Self> {
        let encoding = Encoding::of_array(&*bytes)?.unwrap_or(Encoding::Unknown);
        let found = match encoding {
            _ if encoding != Encoding::Tiff && bytes.info().size_bytes() > MAX_BYTES => {
                Err(format!("it is past the limit of {MAX_BYTES} bytes").into())
            }
            Encoding::Jpeg => jpeg::frame(Stream::of_array(&*bytes)).map(|shape| Form::flat(shape, DType::Uint8)),
            Encoding::Tiff => tiff::form(&*bytes, keeps_ids),
            Encoding::Png => png::form(&*bytes, keeps_ids),
            _ => encoding.decoder(Stream::of_array(&*bytes)).map(|decoder| Form::of(&decoder)),
        };
        let (form, problem) = match found {
            Ok(form) => (form, None),
            Err(cause) => (Form::flat([0, 0, 1], DType::Uint8), Some(one_line(&*cause))),
        };
        let shape = form.shape();
        let mut picture =
            Self::described(place, bytes, keeps_ids, Header { encoding, shape, dtype: form.dtype, problem });
        if !form.stack.is_empty() {
            picture.axes = form
                .stack
                .iter()
                .map(|(letter, _)| *letter)
                .chain("yxc".chars())
                .take(picture.info.shape.len())
                .collect();
            picture.info.chunk_shape[0] = 1;
        }
        Ok(picture)
    }

    /// A flat image whose header is known, so that nothing is read.
    pub fn described(place: String, bytes: Arc<dyn Array>, keeps_ids: bool, header: Header) -> Self {
        let chunk_shape = header.shape.iter().map(|&len| len.max(1)).collect();
        let info = ArrayInfo { chunk_shape, ..ArrayInfo::unchunked(header.shape.clone(), header.dtype) };
        Self { place, axes: if info.shape.len() == 2 { "yx" } else { "yxc" }.into(), header, bytes, keeps_ids, info }
    }

    /// Fails if the image is known not to decode.
    pub fn check(&self) -> Result<()> {
        self.header.problem.as_ref().map_or(Ok(()), |problem| Err(self.undecodable(problem)))
    }

    fn undecodable(&self, cause: &str) -> Error {
        Error::Undecodable { place: self.place.clone(), cause: cause.to_owned() }
    }

    fn is_stack(&self) -> bool {
        !self.axes.starts_with('y')
    }

    fn encoded(&self) -> Result<Tensor> {
        read_region(&*self.bytes, &Region::whole(&self.bytes.info().shape))
    }

    fn pixels(&self, encoded: &[u8]) -> Decoded<Vec<u8>> {
        match self.header.encoding {
            Encoding::Jpeg => jpeg::check_whole(encoded)?,
            Encoding::Png => return png::pixels(encoded, self.keeps_ids, self.info.size_bytes()),
            _ => {}
        }
        read_all(self.header.encoding.decoder(Cursor::new(encoded))?, self.info.size_bytes())
    }
}

impl Array for Picture {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn stored(&self) -> Stored {
        let filters = vec![self.header.encoding.name().into()];
        Stored { filters, size_bytes: Some(self.bytes.info().size_bytes()), ..Stored::in_chunks(&self.info) }
    }

    /// Where the pages of a stack lie is found as they are read.
    fn indexes(&self, _: &Region) -> Result<Vec<Extent>> {
        if self.is_stack() {
            return Ok(Vec::new());
        }
        extents_under(&*self.bytes, &Region::whole(&self.bytes.info().shape))
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        self.check()?;
        let mut pages = Region::whole(&self.info.shape);
        if self.is_stack() {
            (pages.start[0], pages.shape[0]) = (region.start[0], region.shape[0]);
        }
        if ArrayInfo::unchunked(pages.shape.clone(), self.info.dtype).size_bytes() > MAX_BYTES {
            let cause = format!("{} is past the limit of {MAX_BYTES} bytes", shape_text(&pages.shape));
            return Err(self.undecodable(&cause));
        }
        Ok(vec![Piece::row_major(pages, Content::Held)])
    }

    fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let pixels = if self.header.encoding == Encoding::Tiff {
            let inner: u64 = self.info.shape[..self.axes.find('y').unwrap_or(0)].iter().skip(1).product();
            let pages = if self.is_stack() { piece.region.start[0] * inner..piece.region.end(0) * inner } else { 0..1 };
            tiff::pixels(&*self.bytes, self.keeps_ids, pages)
        } else {
            self.pixels(self.encoded()?.bytes())
        };
        match pixels.map_err(|cause| self.undecodable(&one_line(&*cause)))? {
            pixels if pixels.len() as u64 == piece.region.len() * self.info.dtype.size_bytes() as u64 => {
                Ok(pixels.into())
            }
            _ => Err(self.undecodable("its pixels do not fill its size")),
        }
    }

    fn decode_into(&self, piece: &Piece, out: &mut [u8]) -> Result<()> {
        if self.header.encoding != Encoding::Jpeg {
            return self.decode(piece, &[]).map(|pixels| out.copy_from_slice(&pixels));
        }
        // The decoder leaves some rows of a damaged image unwritten.
        out.fill(0);
        let encoded = self.encoded()?;
        let decoder =
            jpeg::check_whole(encoded.bytes()).and_then(|()| Encoding::Jpeg.decoder(Cursor::new(encoded.bytes())));
        decoder.and_then(|decoder| read_into(decoder, out)).map_err(|cause| self.undecodable(&one_line(&*cause)))
    }
}

#[derive(PartialEq)]
struct Form {
    /// The axes that the pages stand for.
    stack: Vec<(char, u64)>,
    /// Rows, columns and channels.
    page: [u64; 3],
    dtype: DType,
}

impl Form {
    fn flat(page: [u64; 3], dtype: DType) -> Self {
        Self { stack: Vec::new(), page, dtype }
    }

    fn of(decoder: &impl ImageDecoder) -> Self {
        let ((width, height), colour) = (decoder.dimensions(), decoder.color_type());
        let dtype = match colour.bytes_per_pixel() / colour.channel_count() {
            1 => DType::Uint8,
            2 => DType::Uint16,
            _ => DType::Float32,
        };
        Self::flat([height.into(), width.into(), colour.channel_count().into()], dtype)
    }

    fn shape(&self) -> Vec<u64> {
        let page = &self.page[..if self.page[2] > 1 { 3 } else { 2 }];
        self.stack.iter().map(|(_, len)| len).chain(page).copied().collect()
    }
}

fn read_all(decoder: impl ImageDecoder, size_bytes: u64) -> Decoded<Vec<u8>> {
    let mut pixels = vec![0; size_bytes as usize];
    read_into(decoder, &mut pixels).map(|()| pixels)
}

fn read_into(decoder: impl ImageDecoder, pixels: &mut [u8]) -> Decoded<()> {
    if decoder.total_bytes() != pixels.len() as u64 {
        return Err("its headers disagree on its size".into());
    }
    Ok(decoder.read_image(pixels)?)
}

fn one_line(cause: &dyn std::error::Error) -> String {
    cause.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Values of `bits` each, from rows that are packed from the high bit and end on a whole byte.
fn unpack(rows: &[u8], width: usize, bits: usize) -> Vec<u8> {
    let value = |row: &[u8], n: usize| row[n * bits / 8] >> (8 - bits - n * bits % 8) & (0xff >> (8 - bits));
    rows.chunks_exact((width * bits).div_ceil(8).max(1))
        .flat_map(|row| (0..width).map(move |n| value(row, n)))
        .collect()
}
