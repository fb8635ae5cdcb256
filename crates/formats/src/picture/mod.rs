//! An encoded image (JPEG, PNG, WebP or TIFF) as a lazy array of pixels: rows, columns, and channels unless it is grey.
//! A TIFF stack (a file with several pages) has further axes, such as `z`. "Image" here means the encoded
//! file, and [`Picture`] is the array that decodes it.
//!
//! Pixels are as they are stored, as in `PIL.Image.open`. Colour profiles are never applied, and EXIF orientation only by
//! [`Picture::with_exif_applied`].

mod decoder;
mod encoding;
mod exif;
mod file;
mod jpeg;
mod jpeg_crop;
mod oriented;
mod png;
mod structure;
mod tiff;

use std::borrow::Cow;
use std::io::Cursor;
use std::sync::Arc;

use decoder::{DecodeResult, HEADERS_DISAGREE, MAX_IMAGE_BYTES};
pub use encoding::Encoding;
pub use exif::ExifOrientation;
pub(crate) use file::FORMAT;
use oriented::{ImageAxes, oriented};
use patchlens_compute::DType;
use serde::{Deserialize, Serialize};
use structure::ImageStructure;
pub use structure::PixelValues;

use crate::source::Stream;
use crate::unsupported::UnreadFormat;
use crate::{
    Array, ArrayInfo, ChannelSettings, DiskLayout, Error, Extent, InnerRead, NumericArray, Piece, PieceSource, Region,
    Result, read_region, shape_text, watching_for_outages,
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
    /// The EXIF orientation by which the stored pixels are turned, if they are. `shape` is that of the turned image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied_orientation: Option<ExifOrientation>,
}

impl ImageHeader {
    fn new(encoding: Encoding, shape: Vec<u64>, dtype: DType) -> Self {
        Self { encoding, shape, dtype, problem: None, applied_orientation: None }
    }
}

/// An encoded image as an [`Array`] of its pixels. TIFF is decoded a strip or a tile at a time, JPEG as far as a read
/// needs it, and any other encoding all at once.
#[derive(Clone)]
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
    voxel_size: Option<tiff::VoxelSize>,
    channel_settings: Vec<ChannelSettings>,
    /// The pixels, if another array gives them: that of a sound TIFF file, or a turned view of the stored image.
    pixels: Option<Arc<dyn Array>>,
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
            Ok(structure) => ImageHeader::new(encoding, structure.shape(), structure.dtype),
            Err(cause) => ImageHeader {
                problem: Some(on_one_line(&*cause)),
                ..ImageHeader::new(encoding, vec![0, 0], DType::Uint8)
            },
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
    pub fn with_header(location: String, bytes: Arc<dyn Array>, values: PixelValues, mut header: ImageHeader) -> Self {
        if let Some(orientation) = header.applied_orientation.take()
            && header.shape.len() >= 2
        {
            if orientation.transposes() {
                header.shape.swap(0, 1);
            }
            return Self::with_header(location, bytes, values, header).turned(orientation);
        }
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
            voxel_size: None,
            channel_settings: Vec::new(),
            pixels: None,
            info,
        }
    }

    fn of_tiff(location: String, bytes: Arc<dyn Array>, values: PixelValues, image: tiff::TiffImage) -> Self {
        let tiff::TiffImage { array, axes, has_guessed_axes, voxel_size, channel_settings, levels, series_count } =
            image;
        let info = array.info().clone();
        let header = ImageHeader::new(Encoding::Tiff, info.shape.clone(), info.dtype);
        let pixels = Some(array);
        Self {
            location,
            header,
            bytes,
            axes,
            has_guessed_axes,
            levels,
            series_count,
            values,
            voxel_size,
            channel_settings,
            pixels,
            info,
        }
    }

    /// The pixels as an array of numbers, with the axes, voxel size, levels and channels' settings that the file has.
    pub fn as_numbers(self: &Arc<Self>) -> NumericArray {
        let mut numbers = NumericArray { levels: self.levels.clone(), ..NumericArray::without_geometry(self.clone()) };
        if let Some(tiff::VoxelSize { spacing, origin, unit }) = self.voxel_size.clone() {
            numbers.axes = Some(self.axes.clone());
            numbers.spacing = Some((spacing, unit));
            numbers.origin = Some(origin).filter(|origin| origin.iter().any(|&position| position != 0.0));
        }
        if !self.channel_settings.is_empty() {
            numbers.axes = Some(self.axes.clone());
            numbers.channel_settings.clone_from(&self.channel_settings);
        }
        numbers
    }

    /// The EXIF orientation that the file states, unless it has been applied. This reads the file's metadata.
    pub fn unapplied_orientation(&self) -> Result<ExifOrientation> {
        if self.header.applied_orientation.is_some() || self.header.problem.is_some() {
            return Ok(ExifOrientation::UPRIGHT);
        }
        watching_for_outages(|| Ok(ExifOrientation::read(self.header.encoding, &*self.bytes)))
    }

    /// The image as its EXIF orientation says that it is displayed, which is what Pillow's `exif_transpose` gives.
    pub fn with_exif_applied(self) -> Result<Self> {
        let orientation = self.unapplied_orientation()?;
        Ok(if orientation == ExifOrientation::UPRIGHT { self } else { self.turned(orientation) })
    }

    fn turned(mut self, orientation: ExifOrientation) -> Self {
        let (Some(y), Some(x)) = (self.axes.find('y'), self.axes.find('x')) else { return self };
        let axes = ImageAxes { y, x };
        let pixels = oriented(Arc::new(self.clone()), axes, orientation);
        for (level, factors) in &mut self.levels {
            *level = oriented(level.clone(), axes, orientation);
            if orientation.transposes() {
                factors.swap(y, x);
            }
        }
        if let Some(voxel_size) = &mut self.voxel_size {
            // The origin was that of a corner which has now moved.
            voxel_size.origin.fill(0.0);
            if orientation.transposes() {
                let [y, x] = [y, x].map(|axis| self.axes[..axis].matches(['x', 'y', 'z']).count());
                voxel_size.spacing.swap(y, x);
            }
        }
        self.info = pixels.info().clone();
        self.header.shape.clone_from(&self.info.shape);
        self.header.applied_orientation = Some(orientation);
        self.pixels = Some(pixels);
        self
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

    /// The rows, columns and channels of a JPEG image. A store's header may be damaged, and then says something else.
    fn jpeg_shape(&self) -> Option<[usize; 3]> {
        if self.header.encoding != Encoding::Jpeg || self.info.dtype != DType::Uint8 {
            return None;
        }
        match self.info.shape[..] {
            [rows, columns] => Some([rows as usize, columns as usize, 1]),
            [rows, columns, 3] => Some([rows as usize, columns as usize, 3]),
            _ => None,
        }
    }

    /// What is decoded for a read of `region`: all of the image, or all channels of a box of a JPEG image.
    fn region_to_decode(&self, region: &Region) -> Region {
        let mut decoded = Region::whole(&self.info.shape);
        if let Some([rows, columns, _]) = self.jpeg_shape()
            && jpeg_crop::saves_time([rows, columns], &pixel_box(region))
        {
            decoded.start[..2].copy_from_slice(&region.start[..2]);
            decoded.shape[..2].copy_from_slice(&region.shape[..2]);
        }
        decoded
    }

    fn decode_jpeg(&self, encoded: &[u8], region: &Region, out: &mut [u8]) -> DecodeResult<()> {
        let shape = self.jpeg_shape().ok_or(HEADERS_DISAGREE)?;
        jpeg::decode_box(encoded, shape, &pixel_box(region), out)
    }

    fn decode_pixels(&self, encoded: &[u8], region: &Region) -> DecodeResult<Vec<u8>> {
        let size_bytes = self.info.size_bytes();
        match self.header.encoding {
            Encoding::Png => png::pixels(encoded, self.values, size_bytes),
            Encoding::Jpeg => {
                let mut pixels = patchlens_compute::zeroed(region.len() as usize);
                self.decode_jpeg(encoded, region, &mut pixels)?;
                Ok(pixels)
            }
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
        let is_sound_tiff = self.header.encoding == Encoding::Tiff && self.pixels.is_some();
        if is_sound_tiff { Ok(Vec::new()) } else { self.bytes.extents_before_plan(&self.all_encoded_bytes()) }
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        self.check()?;
        if let Some(pixels) = &self.pixels {
            return pixels.plan(region);
        }
        if self.info.size_bytes() > MAX_IMAGE_BYTES {
            let cause = format!("{} is past the limit of {MAX_IMAGE_BYTES} bytes", shape_text(&self.info.shape));
            return Err(self.undecodable(&cause));
        }
        let read = InnerRead::plan(self.bytes.clone(), self.all_encoded_bytes())?;
        Ok(vec![Piece::row_major(self.region_to_decode(region), PieceSource::Derived([read].into()))])
    }

    fn decode<'a>(&'a self, piece: &Piece, encoded: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        if let Some(pixels) = &self.pixels {
            return pixels.decode(piece, encoded);
        }
        let pixels = self.name_failure(self.decode_pixels(encoded, &piece.region))?;
        if pixels.len() as u64 != piece.region.len() * self.info.dtype.size_bytes() as u64 {
            return Err(self.undecodable("its pixels do not fill its size"));
        }
        Ok(pixels.into())
    }

    /// A JPEG image that is not turned is decoded straight into `out`.
    fn decode_into(&self, piece: &Piece, encoded: &[u8], out: &mut [u8]) -> Result<()> {
        if self.header.encoding != Encoding::Jpeg || self.pixels.is_some() {
            out.copy_from_slice(&self.decode(piece, encoded)?);
            return Ok(());
        }
        self.name_failure(self.decode_jpeg(encoded, &piece.region, out))
    }
}

/// The rows and the columns of a region of an image.
fn pixel_box(region: &Region) -> jpeg_crop::PixelBox {
    [0, 1].map(|axis| region.start[axis] as usize..region.end(axis) as usize)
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
