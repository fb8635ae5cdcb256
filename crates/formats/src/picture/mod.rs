//! An encoded image (JPEG, PNG, WebP or TIFF) as a lazy array of pixels: rows, columns, and channels unless it is grey.
//! A TIFF stack (a file with several pages) has further axes in front, such as `z`. "Image" here means the encoded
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
use std::ops::Range;
use std::sync::Arc;

use decoder::{DecodeResult, MAX_IMAGE_BYTES};
pub use encoding::Encoding;
pub(crate) use file::FORMAT;
use patchlens_compute::DType;
use serde::{Deserialize, Serialize};
pub use structure::PixelValues;
use structure::{ImageStructure, PageShape};

use crate::array::box_size_bytes;
use crate::source::Stream;
use crate::{
    Array, ArrayInfo, DiskLayout, Error, Extent, InnerRead, Piece, PieceSource, Region, Result, extents_to_fetch,
    shape_text,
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

/// An encoded image as an [`Array`] of its pixels. A whole image, or whole pages of a stack, are decoded at once.
pub struct Picture {
    /// What messages call the image.
    location: String,
    pub header: ImageHeader,
    /// The encoded image, as uint8 with one axis.
    pub bytes: Arc<dyn Array>,
    /// A letter for each axis, such as `yxc` or `zyx`.
    pub axes: String,
    values: PixelValues,
    /// Where the directory of each page of a TIFF file starts, from the second page on.
    later_page_offsets: Vec<u64>,
    info: ArrayInfo,
}

impl Picture {
    /// Reads the header. A damaged header is not an error. It is recorded in [`ImageHeader::problem`], so that the
    /// bytes can still be stored.
    pub fn open(location: String, bytes: Arc<dyn Array>, values: PixelValues) -> Result<Self> {
        let encoding = Encoding::of_array(&*bytes)?.unwrap_or(Encoding::Unknown);
        let mut problem = None;
        let structure = match read_structure(encoding, &*bytes, values) {
            Ok(structure) => structure,
            Err(cause) => {
                problem = Some(on_one_line(&*cause));
                ImageStructure::single_page(PageShape { rows: 0, columns: 0, channels: 1 }, DType::Uint8)
            }
        };
        let header = ImageHeader { encoding, shape: structure.shape(), dtype: structure.dtype, problem };
        let mut picture = Self::with_header(location, bytes, values, header);
        if !structure.stack.is_empty() {
            picture.axes = structure.axes();
            picture.info.chunk_shape[0] = 1;
            picture.later_page_offsets = structure.later_page_offsets;
        }
        Ok(picture)
    }

    /// An image of one page whose header is already known, so that nothing is read.
    pub fn with_header(location: String, bytes: Arc<dyn Array>, values: PixelValues, header: ImageHeader) -> Self {
        let info = ArrayInfo::single_chunk(header.shape.clone(), header.dtype);
        let axes = if info.shape.len() == 2 { "yx" } else { "yxc" }.into();
        Self { location, header, bytes, axes, values, later_page_offsets: Vec::new(), info }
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

    fn is_stack(&self) -> bool {
        !self.axes.starts_with('y')
    }

    fn all_encoded_bytes(&self) -> Region {
        Region::whole(&self.bytes.info().shape)
    }

    /// Widens `region` to what must be decoded for it: the whole image, or for a stack, every page in the region's
    /// range along the first axis.
    fn whole_pages(&self, region: &Region) -> Region {
        let mut pages = Region::whole(&self.info.shape);
        if self.is_stack() {
            pages.start[0] = region.start[0];
            pages.shape[0] = region.shape[0];
        }
        pages
    }

    /// The pages of a TIFF file that make a region from [`Self::whole_pages`].
    fn tiff_pages(&self, region: &Region) -> tiff::PageRange<'_> {
        let mut numbers = 0..1;
        if self.is_stack() {
            let stack_rank = self.axes.find('y').unwrap_or(0);
            let pages_per_index: u64 = self.info.shape[..stack_rank].iter().skip(1).product();
            numbers = region.start[0] * pages_per_index..region.end(0) * pages_per_index;
        }
        tiff::PageRange { numbers, later_page_offsets: &self.later_page_offsets, values: self.values }
    }

    /// The ranges of the encoded bytes that a region from [`Self::whole_pages`] is decoded from.
    fn encoded_ranges(&self, region: &Region) -> Result<Vec<Range<u64>>> {
        if self.header.encoding == Encoding::Tiff {
            return self.name_failure(tiff::byte_ranges(&*self.bytes, &self.tiff_pages(region)));
        }
        let whole_file = 0..self.bytes.info().size_bytes();
        Ok(vec![whole_file])
    }

    fn decode_pixels(&self, piece: &Piece, encoded: &[u8]) -> DecodeResult<Vec<u8>> {
        let size_bytes = self.info.size_bytes();
        match self.header.encoding {
            Encoding::Tiff => {
                let ranges = piece.inner_reads().iter().map(|read| read.region.start[0]..read.region.end(0));
                let file = tiff::Excerpts::new(self.bytes.info().size_bytes(), ranges, encoded);
                tiff::pixels(&file, &self.tiff_pages(&piece.region))
            }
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
        if self.header.encoding != Encoding::Tiff {
            return self.bytes.extents_before_plan(&self.all_encoded_bytes());
        }
        // Planning reads a TIFF file's directories, which may lie anywhere. A file of one page is needed in full
        // anyway. For a stack, planning fetches the directories itself.
        if self.is_stack() { Ok(Vec::new()) } else { extents_to_fetch(&*self.bytes, &self.all_encoded_bytes()) }
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        self.check()?;
        let pages = self.whole_pages(region);
        if box_size_bytes(&pages.shape, self.info.dtype) > MAX_IMAGE_BYTES {
            let cause = format!("{} is past the limit of {MAX_IMAGE_BYTES} bytes", shape_text(&pages.shape));
            return Err(self.undecodable(&cause));
        }
        let mut reads = Vec::new();
        for range in self.encoded_ranges(&pages)? {
            reads.push(InnerRead::plan(self.bytes.clone(), Region::of_range(range))?);
        }
        Ok(vec![Piece::row_major(pages, PieceSource::Derived(reads.into()))])
    }

    fn decode<'a>(&'a self, piece: &Piece, encoded: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let pixels = self.name_failure(self.decode_pixels(piece, encoded))?;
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

/// Reads an image's header.
fn read_structure(encoding: Encoding, bytes: &dyn Array, values: PixelValues) -> DecodeResult<ImageStructure> {
    // Only TIFF can be decoded from a part of its file.
    if encoding != Encoding::Tiff && bytes.info().size_bytes() > MAX_IMAGE_BYTES {
        return Err(format!("it is past the limit of {MAX_IMAGE_BYTES} bytes").into());
    }
    match encoding {
        Encoding::Jpeg => Ok(ImageStructure::single_page(jpeg::read_shape(Stream::of_array(bytes))?, DType::Uint8)),
        Encoding::Tiff => tiff::read_structure(bytes, values),
        Encoding::Png => png::read_structure(bytes, values),
        other => Ok(ImageStructure::of_decoder(&decoder::open(other, Stream::of_array(bytes))?)),
    }
}

fn on_one_line(cause: &dyn std::error::Error) -> String {
    cause.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}
