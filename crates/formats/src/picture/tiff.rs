//! TIFF. `image` converts its colour models, and its own decoder gives what `image` leaves out: signed and float
//! samples, any number of bands, palettes, and the pages of a stack.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use patchlens_compute::DType;
use patchlens_compute::strided::{self, Layout};
use tiff::ColorType;
use tiff::decoder::{Decoder, Limits};
use tiff::tags::{ByteOrder, SampleFormat, Tag};

use super::{Decoded, Encoding, Form, read_all, stack, unpack};
use crate::Array;
use crate::source::Stream;

const PALETTE: u16 = 3;
const IMAGE_DEPTH: u16 = 32997;
const BLACK_IS_ZERO: u8 = 1;

/// A tile's side may be this, or twice the page's. The decoder may set aside a whole tile, however small the page.
const MAX_TILE_SIDE: u64 = 8192;

/// The decoder refuses a palette, and drops the bands that follow red, green and blue. So it is shown such a file with
/// the byte that says what its samples are changed to say grey.
struct AsGrey<'a> {
    bytes: BufReader<Stream<'a>>,
    changed: Option<u64>,
}

impl Read for AsGrey<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (start, len) = (self.bytes.stream_position()?, self.bytes.read(buffer)?);
        if let Some(at) = self.changed.filter(|at| (start..start + len as u64).contains(at)) {
            buffer[(at - start) as usize] = BLACK_IS_ZERO;
        }
        Ok(len)
    }
}

impl Seek for AsGrey<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.bytes.seek(to)
    }
}

struct Pages<'a> {
    decoder: Decoder<AsGrey<'a>>,
    /// The palette's reds, then greens, then blues, if its colours are wanted.
    colours: Option<Vec<u16>>,
    has_palette: bool,
    keeps_ids: bool,
}

impl<'a> Pages<'a> {
    fn open(bytes: &'a dyn Array, keeps_ids: bool) -> Decoded<Self> {
        let open = |changed| Decoder::new(AsGrey { bytes: Stream::of_array(bytes), changed });
        let (mut decoder, mut colours) = (open(None)?, None);
        let has_palette = decoder.find_tag_unsigned(Tag::PhotometricInterpretation)? == Some(PALETTE);
        let is_plain_rgb = matches!(decoder.colortype(), Ok(ColorType::RGB(_) | ColorType::RGBA(_)));
        if has_palette || is_plain_rgb && samples(&mut decoder)? > decoder.colortype()?.num_samples().into() {
            colours = (has_palette && !keeps_ids).then(|| decoder.get_tag_u16_vec(Tag::ColorMap)).transpose()?;
            decoder = open(Some(photometric_byte(&mut decoder)?))?;
        }
        if decoder.find_tag_unsigned::<u64>(Tag::Unknown(IMAGE_DEPTH))? > Some(1) {
            return Err("its tiles are volumes; save it as a stack of pages".into());
        }
        Ok(Self { decoder, colours, has_palette, keeps_ids })
    }

    /// The present page's form and the bits of a sample, or `None` if it takes `image` to convert it.
    fn page(&mut self) -> Decoded<Option<(Form, u8)>> {
        let (width, height) = self.decoder.dimensions()?;
        for (tag, side) in [(Tag::TileWidth, width), (Tag::TileLength, height)] {
            if self.decoder.find_tag_unsigned(tag)? > Some(MAX_TILE_SIDE.max(2 * u64::from(side))) {
                return Err("its tiles are far larger than the image".into());
            }
        }
        let (channels, bits) = match self.decoder.colortype()? {
            ColorType::Gray(bits @ (1 | 2 | 4)) if self.has_palette || self.keeps_ids => (1, bits),
            ColorType::Gray(bits @ 8..) => (1, bits),
            ColorType::GrayA(bits @ 8..) => (2, bits),
            ColorType::RGB(bits @ 8..) | ColorType::YCbCr(bits @ 8) => (3, bits),
            ColorType::RGBA(bits @ 8..) => (4, bits),
            ColorType::Multiband { bit_depth: bits @ 8.., num_samples } => (num_samples.into(), bits),
            _ => return Ok(None),
        };
        if channels != samples(&mut self.decoder)? {
            return Err("it has bands that its colour model leaves out; save it as plain bands".into());
        }
        let kind = match self.decoder.image_buffer_layout()?.sample_format {
            SampleFormat::Int => 'i',
            SampleFormat::IEEEFP => 'f',
            _ => 'u',
        };
        let dtype = DType::from_kind(kind, usize::from(bits.max(8) / 8)).filter(|_| bits < 8 || bits % 8 == 0);
        let form =
            Form::flat([height.into(), width.into(), channels], dtype.ok_or(format!("it has {bits}-bit samples"))?);
        Ok(Some((form, bits)))
    }

    /// Interleaves bands that are stored apart. Given the whole page, the decoder overruns the last tiles of a band.
    fn read_planes(&mut self, form: &Form) -> Decoded<Vec<u8>> {
        let ([rows, columns, channels], size) = (form.page.map(|len| len as usize), form.dtype.size_bytes());
        let [width, height] = <[u32; 2]>::from(self.decoder.chunk_dimensions()).map(|len| (len as usize).max(1));
        let (mut values, mut chunk) = (vec![0; rows * columns * channels * size], 0);
        for channel in 0..channels {
            for (top, left) in
                (0..rows).step_by(height).flat_map(|top| (0..columns).step_by(width).map(move |left| (top, left)))
            {
                let (mut part, shape) =
                    (self.decoder.read_chunk(chunk)?, [height.min(rows - top), width.min(columns - left)]);
                let (part, stride) = (part.as_buffer(0), self.decoder.chunk_data_dimensions(chunk).0 as usize);
                if part.as_bytes().len() < ((shape[0] - 1) * stride + shape[1]) * size {
                    return Err("a tile is too small".into());
                }
                let to = Layout {
                    offset: (top * columns + left) * channels + channel,
                    strides: vec![columns * channels, channels],
                };
                strided::copy(
                    size,
                    &shape,
                    (part.as_bytes(), &Layout { offset: 0, strides: vec![stride, 1] }),
                    (&mut values, &to),
                );
                chunk += 1;
            }
        }
        Ok(values)
    }

    fn read(&mut self, form: &Form, bits: u8) -> Decoded<Vec<u8>> {
        let layout = self.decoder.image_buffer_layout()?;
        let mut values = if layout.planes > 1 {
            self.read_planes(form)?
        } else {
            let mut values = vec![0; layout.len];
            self.decoder.read_image_bytes(&mut values)?;
            if bits < 8 { unpack(&values, form.page[1] as usize, bits.into()) } else { values }
        };
        if self.decoder.colortype()? == ColorType::YCbCr(8) {
            values.as_chunks_mut().0.iter_mut().for_each(|pixel| *pixel = rgb_from_ycbcr(*pixel));
        }
        let Some(colours) = &self.colours else { return Ok(values) };
        let part =
            |id: u8, n: usize| colours.get(n * colours.len() / 3 + usize::from(id)).map_or(0, |part| (part >> 8) as u8);
        Ok(values.iter().flat_map(|&id| [0, 1, 2].map(|n| part(id, n))).collect())
    }
}

fn samples(decoder: &mut Decoder<AsGrey>) -> Decoded<u64> {
    Ok(decoder.find_tag_unsigned(Tag::SamplesPerPixel)?.unwrap_or(1))
}

/// JPEG's conversion, with libjpeg's rounding.
fn rgb_from_ycbcr([luma, blue, red]: [u8; 3]) -> [u8; 3] {
    let (blue, red) = (i32::from(blue) - 128, i32::from(red) - 128);
    [91_881 * red, -22_554 * blue - 46_802 * red, 116_130 * blue]
        .map(|part| (i32::from(luma) + ((part + (1 << 15)) >> 16)).clamp(0, 255) as u8)
}

/// Where the low byte of the first page's photometric interpretation is.
fn photometric_byte(decoder: &mut Decoder<AsGrey>) -> Decoded<u64> {
    decoder.goto_offset_u64(2)?;
    let (count_bytes, entry_bytes, value_at) = if decoder.read_short()? == 43 { (8, 20, 12) } else { (2, 12, 8) };
    let first = decoder.ifd_pointer().ok_or("it has no page")?.0 + count_bytes;
    for entry in (0..u64::from(u16::MAX)).map(|n| first + n * entry_bytes) {
        decoder.goto_offset_u64(entry)?;
        if decoder.read_short()? == Tag::PhotometricInterpretation.to_u16() {
            return Ok(entry + value_at + u64::from(decoder.byte_order() == ByteOrder::BigEndian));
        }
    }
    Err("its directory is damaged".into())
}

/// Pages like the first make a stack. A smaller one starts a pyramid or is a thumbnail, and ends it.
pub(super) fn form(bytes: &dyn Array, keeps_ids: bool) -> Decoded<Form> {
    let mut pages = Pages::open(bytes, keeps_ids)?;
    let Some(first) = pages.page()? else {
        if pages.decoder.more_images() {
            return Err("it is a stack that is neither grey nor RGB".into());
        }
        return Ok(Form::of(&Encoding::Tiff.decoder(Stream::of_array(bytes))?));
    };
    let (mut count, description) = (1, pages.decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default());
    while pages.decoder.more_images() {
        pages.decoder.next_image()?;
        match pages.page()? {
            Some(page) if page == first => count += 1,
            _ if u64::from(pages.decoder.dimensions()?.0) < first.0.page[1] => break,
            _ => return Err("its pages differ in size or type".into()),
        }
    }
    let [rows, columns, channels] = first.0.page;
    Ok(Form {
        stack: stack::axes(&description, count, channels)?,
        page: [rows, columns, if pages.colours.is_some() { 3 } else { channels }],
        ..first.0
    })
}

pub(super) fn pixels(bytes: &dyn Array, keeps_ids: bool, numbers: Range<u64>) -> Decoded<Vec<u8>> {
    let (mut pages, mut pixels) = (Pages::open(bytes, keeps_ids)?, Vec::new());
    let Some((form, bits)) = pages.page()? else {
        let decoder = Encoding::Tiff.decoder(Stream::of_array(bytes))?;
        let size_bytes = image::ImageDecoder::total_bytes(&decoder);
        return read_all(decoder, size_bytes);
    };
    // Not before: the limits also keep a damaged tag from asking for all the memory.
    pages.decoder = pages.decoder.with_limits(Limits::unlimited());
    for number in numbers {
        pages.decoder.seek_to_image(number as usize)?;
        pixels.extend(pages.read(&form, bits)?);
    }
    Ok(pixels)
}
