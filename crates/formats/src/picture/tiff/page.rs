//! Opening the pages of a TIFF file with the `tiff` crate, and reading what each page's directory says of its pixels.

use patchlens_compute::DType;
use tiff::ColorType;
use tiff::decoder::{Decoder, Limits};
use tiff::tags::{ByteOrder, SampleFormat, Tag};

use super::file::{AlteredReader, Replacement, TiffFile};
use crate::picture::decoder::DecodeResult;
use crate::picture::structure::{PageShape, PixelValues};

/// Values of the tag `PhotometricInterpretation`.
const BLACK_IS_ZERO: u8 = 1;
const PALETTE: u16 = 3;

/// The tag with which a page says that it is a volume.
const IMAGE_DEPTH: Tag = Tag::Unknown(32997);

/// A tile's side is limited to the larger of this and twice the page's side, because the decoder may allocate a whole
/// tile, however small the page is.
const MAX_TILE_SIDE: u64 = 8192;

/// A file starts with two bytes for its byte order, and then its version.
const VERSION_OFFSET: u64 = 2;
const BIG_TIFF_VERSION: u16 = 43;

/// The sizes that differ between classic TIFF and BigTIFF.
struct Variant {
    /// The size of an offset. It is also the position, in the file's header, of the first directory's offset.
    offset_bytes: usize,
    /// The size of the count of entries, with which a directory starts.
    count_bytes: u64,
    entry_bytes: u64,
    /// Where an entry's value starts within the entry.
    value_offset: u64,
}

const CLASSIC_TIFF: Variant = Variant { offset_bytes: 4, count_bytes: 2, entry_bytes: 12, value_offset: 8 };
const BIG_TIFF: Variant = Variant { offset_bytes: 8, count_bytes: 8, entry_bytes: 20, value_offset: 12 };

pub(super) type PageDecoder<'a> = Decoder<AlteredReader<'a>>;

/// What a page's directory says of its pixels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct PageFormat {
    pub(super) shape: PageShape,
    pub(super) dtype: DType,
    pub(super) bits_per_sample: u8,
}

/// An open TIFF file, with one of its pages as the current one.
pub(super) struct Pages<'a> {
    file: &'a dyn TiffFile,
    pub(super) decoder: PageDecoder<'a>,
    /// The palette's reds, then its greens, then its blues, if the file has a palette and its colours are wanted.
    pub(super) palette: Option<Vec<u16>>,
    /// Whether grey of fewer than 8 bits keeps its stored values instead of being scaled, because they are a palette's
    /// indices or labels' ids.
    keeps_narrow_samples: bool,
}

impl<'a> Pages<'a> {
    /// Opens a file at its first page.
    pub(super) fn open(file: &'a dyn TiffFile, values: PixelValues) -> DecodeResult<Self> {
        let mut decoder = open_decoder(file, Replacement::default())?;
        let has_palette = decoder.find_tag_unsigned(Tag::PhotometricInterpretation)? == Some(PALETTE);
        let mut palette = None;
        if has_palette && values == PixelValues::Colours {
            palette = Some(decoder.get_tag_u16_vec(Tag::ColorMap)?);
        }
        // The decoder refuses a palette, and drops any bands that follow red, green and blue. So the file's tag is
        // overridden to say grey, for which the decoder returns the samples unchanged.
        if has_palette || has_bands_beyond_rgb(&mut decoder)? {
            let as_grey = Replacement { offset: photometric_byte_offset(&mut decoder)?, bytes: vec![BLACK_IS_ZERO] };
            decoder = open_decoder(file, as_grey)?;
        }
        if decoder.find_tag_unsigned::<u64>(IMAGE_DEPTH)? > Some(1) {
            return Err("its tiles are volumes; save it as a stack of pages".into());
        }
        Ok(Self { file, decoder, palette, keeps_narrow_samples: has_palette || values == PixelValues::Ids })
    }

    /// Lifts the decoder's limits on memory, so that it can decode a large page. Do so only once the directory has been
    /// read, because the limits also keep a damaged tag from asking for all the memory.
    pub(super) fn without_limits(self) -> Self {
        Self { decoder: self.decoder.with_limits(Limits::unlimited()), ..self }
    }

    /// Moves to the page whose directory starts at `offset`, and leaves the decoder without limits.
    ///
    /// The decoder can reach a page only through the directories of all the pages before it. To skip them, the file's
    /// header is overridden to point at this page as the first.
    pub(super) fn go_to(&mut self, offset: u64) -> DecodeResult<()> {
        let offset_bytes = read_variant(&mut self.decoder)?.offset_bytes;
        let mut bytes = offset.to_le_bytes()[..offset_bytes].to_vec();
        if self.decoder.byte_order() == ByteOrder::BigEndian {
            bytes.reverse();
        }
        let as_first_page = Replacement { offset: offset_bytes as u64, bytes };
        self.decoder = open_decoder(self.file, as_first_page)?.with_limits(Limits::unlimited());
        Ok(())
    }

    /// The format of the current page, or `None` if the `image` crate is needed to convert its colours.
    pub(super) fn format(&mut self) -> DecodeResult<Option<PageFormat>> {
        let (width, height) = self.decoder.dimensions()?;
        self.check_tile_side(Tag::TileWidth, width)?;
        self.check_tile_side(Tag::TileLength, height)?;
        let colour = self.decoder.colortype()?;
        let channels = match colour {
            ColorType::Gray(1 | 2 | 4) if self.keeps_narrow_samples => 1,
            ColorType::Gray(8..) => 1,
            ColorType::GrayA(8..) => 2,
            ColorType::RGB(8..) | ColorType::YCbCr(8) => 3,
            ColorType::RGBA(8..) => 4,
            ColorType::Multiband { bit_depth: 8.., num_samples } => num_samples.into(),
            _ => return Ok(None),
        };
        if channels != samples_per_pixel(&mut self.decoder)? {
            return Err("it has bands that its colour model leaves out; save it as plain bands".into());
        }
        let bits_per_sample = colour.bit_depth();
        let sample_format = self.decoder.image_buffer_layout()?.sample_format;
        let Some(dtype) = sample_dtype(sample_format, bits_per_sample) else {
            return Err(format!("it has {bits_per_sample}-bit samples").into());
        };
        let shape = PageShape { rows: height.into(), columns: width.into(), channels };
        Ok(Some(PageFormat { shape, dtype, bits_per_sample }))
    }

    fn check_tile_side(&mut self, tile_side: Tag, page_side: u32) -> DecodeResult<()> {
        let max_side = MAX_TILE_SIDE.max(2 * u64::from(page_side));
        if self.decoder.find_tag_unsigned(tile_side)? > Some(max_side) {
            return Err("its tiles are far larger than the image".into());
        }
        Ok(())
    }
}

fn open_decoder(file: &dyn TiffFile, replacement: Replacement) -> DecodeResult<PageDecoder<'_>> {
    Ok(Decoder::new(AlteredReader { reader: file.reader(), replacement })?)
}

/// The type that holds a sample. A sample of fewer than 8 bits takes a byte, and a wider sample must be a multiple of 8
/// bits.
fn sample_dtype(format: SampleFormat, bits: u8) -> Option<DType> {
    if bits > 8 && !bits.is_multiple_of(8) {
        return None;
    }
    let kind = match format {
        SampleFormat::Int => 'i',
        SampleFormat::IEEEFP => 'f',
        _ => 'u',
    };
    DType::from_kind(kind, usize::from(bits.max(8) / 8))
}

fn samples_per_pixel(decoder: &mut PageDecoder) -> DecodeResult<u64> {
    Ok(decoder.find_tag_unsigned(Tag::SamplesPerPixel)?.unwrap_or(1))
}

fn has_bands_beyond_rgb(decoder: &mut PageDecoder) -> DecodeResult<bool> {
    let Ok(colour @ (ColorType::RGB(_) | ColorType::RGBA(_))) = decoder.colortype() else { return Ok(false) };
    Ok(samples_per_pixel(decoder)? > colour.num_samples().into())
}

fn read_variant(decoder: &mut PageDecoder) -> DecodeResult<Variant> {
    decoder.goto_offset_u64(VERSION_OFFSET)?;
    Ok(if decoder.read_short()? == BIG_TIFF_VERSION { BIG_TIFF } else { CLASSIC_TIFF })
}

/// Where the current page's directory starts.
pub(super) fn directory_offset(decoder: &mut PageDecoder) -> DecodeResult<u64> {
    Ok(decoder.ifd_pointer().ok_or("it has no page")?.0)
}

/// Where the low byte of the current page's photometric interpretation lies in the file.
fn photometric_byte_offset(decoder: &mut PageDecoder) -> DecodeResult<u64> {
    let variant = read_variant(decoder)?;
    let first_entry = directory_offset(decoder)? + variant.count_bytes;
    // The value has 16 bits, so its low byte comes second in a big-endian file.
    let low_byte = if decoder.byte_order() == ByteOrder::BigEndian { 1 } else { 0 };
    for number in 0..u64::from(u16::MAX) {
        let entry = first_entry + number * variant.entry_bytes;
        decoder.goto_offset_u64(entry)?;
        if decoder.read_short()? == Tag::PhotometricInterpretation.to_u16() {
            return Ok(entry + variant.value_offset + low_byte);
        }
    }
    Err("its directory is damaged".into())
}
