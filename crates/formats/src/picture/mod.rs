//! An encoded image (JPEG, PNG, WebP or TIFF) as a lazy array of pixels: rows, columns, and channels unless it is grey.
//! A TIFF stack (a file with several pages) has further axes, such as `z`. "Image" here means the encoded
//! file, and [`Picture`] is the array that decodes it.
//!
//! Pixels are as they are stored. EXIF orientation and colour profiles are not applied, as in `PIL.Image.open`.

mod decoder;
mod encoding;
mod file;
mod jpeg;
mod png;
mod structure;
mod tiff;

use std::borrow::Cow;
use std::io::Cursor;
use std::sync::Arc;

use decoder::{DecodeResult, MAX_IMAGE_BYTES};
pub use encoding::Encoding;
pub(crate) use file::FORMAT;
use patchlens_compute::DType;
use serde::{Deserialize, Serialize};
use structure::ImageStructure;
pub use structure::PixelValues;

use crate::source::Stream;
use crate::unsupported::UnreadFormat;
use crate::{
    Array, ArrayInfo, DiskLayout, Error, Extent, InnerRead, NumericArray, Piece, PieceSource, Region, Result,
    read_region, shape_text,
};

/// What an image's header says. A store keeps this beside the encoded bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageHeader {
    pub encoding: Encoding,
    pub shape: Vec<u64>,
    pub dtype: DType,
    /// Why the image does not decode, if that is known. Its shape may then be empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// An encoded image as an [`Array`] of its pixels. TIFF is decoded a strip or a tile at a time, and any other
/// encoding all at once.
pub struct Picture {
    /// What messages call the image.
    location: String,
    pub header: ImageHeader,
    /// The encoded image, as uint8 with one axis.
    pub bytes: Arc<dyn Array>,
    /// A letter for each axis, such as `yxc` or `zyx`.
    pub axes: String,
    /// Whether the file leaves the meaning of some axes open, so that their letters are a guess.
    pub has_guessed_axes: bool,
    /// Lower-resolution copies that the file has, each with its downsampling factor along each axis.
    levels: Vec<(Arc<dyn Array>, Vec<f64>)>,
    /// How many series (separate images) the file has, of which this is one. Only TIFF has more than one.
    pub series_count: usize,
    values: PixelValues,
    /// The pixels, if the image is a sound TIFF file.
    tiff: Option<Arc<dyn Array>>,
    info: ArrayInfo,
}

impl Picture {
    /// Reads the header. A damaged header is not an error. It is recorded in [`ImageHeader::problem`], so that the
    /// bytes can still be stored. Of a file with several series, this opens the first.
    pub fn open(location: String, bytes: Arc<dyn Array>, values: PixelValues) -> Result<Self> {
        Self::open_series(location, bytes, values, 0)
    }

    /// As [`Self::open`], for the series that has this number, from 0. A file with fewer series gives its last, so the
    /// caller must compare [`Self::series_count`] with what it expects.
    pub fn open_series(location: String, bytes: Arc<dyn Array>, values: PixelValues, series: usize) -> Result<Self> {
        let encoding = Encoding::of_array(&*bytes)?.unwrap_or(Encoding::Unknown);
        let structure = if encoding == Encoding::Tiff {
            match tiff::open(&location, &bytes, values, series) {
                Ok(image) => return Ok(Self::of_tiff(location, bytes, values, image)),
                Err(cause) => Err(cause),
            }
        } else {
            read_structure(encoding, &*bytes, values)
        };
        let header = match structure {
            Ok(structure) => ImageHeader { encoding, shape: structure.shape(), dtype: structure.dtype, problem: None },
            Err(cause) => {
                ImageHeader { encoding, shape: vec![0, 0], dtype: DType::Uint8, problem: Some(on_one_line(&*cause)) }
            }
        };
        Ok(Self::with_header(location, bytes, values, header))
    }

    /// The number of series in the file at `location`. It is 1 for anything but a sound TIFF file.
    pub fn count_series(location: &str, bytes: &dyn Array) -> Result<usize> {
        if Encoding::of_array(bytes)? != Some(Encoding::Tiff) {
            return Ok(1);
        }
        Ok(tiff::count_series(location, bytes).unwrap_or(1))
    }

    /// An image whose header is already known, so that nothing is read. It must not be a sound TIFF file.
    pub fn with_header(location: String, bytes: Arc<dyn Array>, values: PixelValues, header: ImageHeader) -> Self {
        let info = ArrayInfo::single_chunk(header.shape.clone(), header.dtype);
        let axes = if info.shape.len() == 2 { "yx" } else { "yxc" }.into();
        Self {
            location,
            header,
            bytes,
            axes,
            has_guessed_axes: false,
            levels: Vec::new(),
            series_count: 1,
            values,
            tiff: None,
            info,
        }
    }

    fn of_tiff(location: String, bytes: Arc<dyn Array>, values: PixelValues, image: tiff::TiffImage) -> Self {
        let tiff::TiffImage { array, axes, has_guessed_axes, levels, series_count } = image;
        let info = array.info().clone();
        let header =
            ImageHeader { encoding: Encoding::Tiff, shape: info.shape.clone(), dtype: info.dtype, problem: None };
        Self { location, header, bytes, axes, has_guessed_axes, levels, series_count, values, tiff: Some(array), info }
    }

    /// The pixels as an array of numbers, with any levels that the file has.
    pub fn as_numbers(self: &Arc<Self>) -> NumericArray {
        NumericArray { levels: self.levels.clone(), ..NumericArray::without_geometry(self.clone()) }
    }

    /// Fails if the image is known not to decode.
    pub fn check(&self) -> Result<()> {
        match &self.header.problem {
            Some(problem) => Err(self.undecodable(problem)),
            None => Ok(()),
        }
    }

    fn undecodable(&self, cause: &str) -> Error {
        Error::Undecodable { location: self.location.clone(), cause: cause.to_owned() }
    }

    /// Turns a decoder's failure into an error that names this image.
    fn name_failure<T>(&self, result: DecodeResult<T>) -> Result<T> {
        result.map_err(|cause| self.undecodable(&on_one_line(&*cause)))
    }

    fn all_encoded_bytes(&self) -> Region {
        Region::whole(&self.bytes.info().shape)
    }

    fn decode_pixels(&self, encoded: &[u8]) -> DecodeResult<Vec<u8>> {
        let size_bytes = self.info.size_bytes();
        match self.header.encoding {
            Encoding::Png => png::pixels(encoded, self.values, size_bytes),
            Encoding::Jpeg => decoder::read_all(jpeg::open_if_complete(encoded)?, size_bytes),
            other => decoder::read_all(decoder::open(other, Cursor::new(encoded))?, size_bytes),
        }
    }
}

impl Array for Picture {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn disk_layout(&self) -> DiskLayout {
        DiskLayout {
            filters: vec![self.header.encoding.name().into()],
            size_bytes: Some(self.bytes.info().size_bytes()),
            ..DiskLayout::chunked(&self.info)
        }
    }

    fn extents_before_plan(&self, _: &Region) -> Result<Vec<Extent>> {
        // A TIFF file's directories were read when it was opened.
        if self.tiff.is_some() { Ok(Vec::new()) } else { self.bytes.extents_before_plan(&self.all_encoded_bytes()) }
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        self.check()?;
        if let Some(tiff) = &self.tiff {
            return tiff.plan(region);
        }
        if self.info.size_bytes() > MAX_IMAGE_BYTES {
            let cause = format!("{} is past the limit of {MAX_IMAGE_BYTES} bytes", shape_text(&self.info.shape));
            return Err(self.undecodable(&cause));
        }
        let read = InnerRead::plan(self.bytes.clone(), self.all_encoded_bytes())?;
        Ok(vec![Piece::row_major(Region::whole(&self.info.shape), PieceSource::Derived([read].into()))])
    }

    fn decode<'a>(&'a self, piece: &Piece, encoded: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        if let Some(tiff) = &self.tiff {
            return tiff.decode(piece, encoded);
        }
        let pixels = self.name_failure(self.decode_pixels(encoded))?;
        if pixels.len() as u64 != piece.region.len() * self.info.dtype.size_bytes() as u64 {
            return Err(self.undecodable("its pixels do not fill its size"));
        }
        Ok(pixels.into())
    }

    /// A JPEG image is decoded straight into `out`.
    fn decode_into(&self, piece: &Piece, encoded: &[u8], out: &mut [u8]) -> Result<()> {
        if self.header.encoding != Encoding::Jpeg {
            out.copy_from_slice(&self.decode(piece, encoded)?);
            return Ok(());
        }
        // The decoder leaves some rows of a damaged image unwritten.
        out.fill(0);
        let jpeg = self.name_failure(jpeg::open_if_complete(encoded))?;
        self.name_failure(decoder::read_into(jpeg, out))
    }
}

/// Reads the header of an image that is decoded all at once.
fn read_structure(encoding: Encoding, bytes: &dyn Array, values: PixelValues) -> DecodeResult<ImageStructure> {
    if bytes.info().size_bytes() > MAX_IMAGE_BYTES {
        return Err(format!("it is past the limit of {MAX_IMAGE_BYTES} bytes").into());
    }
    match encoding {
        Encoding::Jpeg => Ok(ImageStructure { page: jpeg::read_shape(Stream::of_array(bytes))?, dtype: DType::Uint8 }),
        Encoding::Png => png::read_structure(bytes, values),
        Encoding::Unknown if let Some(format) = unread_format(bytes)? => {
            Err(format!("it is {}, which patchlens does not read; convert it to PNG", format.name).into())
        }
        other => Ok(ImageStructure::of_decoder(&decoder::open(other, Stream::of_array(bytes))?)),
    }
}

/// The format of some bytes that are no image, if it is one that patchlens knows of.
fn unread_format(bytes: &dyn Array) -> Result<Option<&'static UnreadFormat>> {
    let start = Region::of_range(0..bytes.info().size_bytes().min(UnreadFormat::SIGNATURE_BYTES));
    Ok(UnreadFormat::of_first_bytes(read_region(bytes, &start)?.bytes()))
}

fn on_one_line(cause: &dyn std::error::Error) -> String {
    cause.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}
