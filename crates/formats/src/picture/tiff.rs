//! TIFF. `image` converts its colour models, and its own decoder gives what `image` leaves out: signed and float
//! samples, any number of bands, palettes, and the pages of a stack.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use patchlens_compute::DType;
use patchlens_compute::strided::{self, Layout};
use tiff::ColorType;
use tiff::decoder::{Decoder, Limits};
use tiff::tags::{ByteOrder, SampleFormat, Tag};

use super::{Decoded, Encoding, Form, read_all, unpack};
use crate::Array;
use crate::source::Stream;

const PALETTE: u16 = 3;
const BLACK_IS_ZERO: u8 = 1;

/// The decoder refuses a palette, so it is shown the file with the byte that says so changed to say grey.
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
        if has_palette {
            if decoder.more_images() {
                return Err("it is a stack with a palette; save it as grey".into());
            }
            colours = (!keeps_ids).then(|| decoder.get_tag_u16_vec(Tag::ColorMap)).transpose()?;
            decoder = open(Some(photometric_byte(&mut decoder)?))?;
        }
        Ok(Self { decoder: decoder.with_limits(Limits::unlimited()), colours, has_palette, keeps_ids })
    }

    /// The present page's form and the bits of a sample, or `None` if it takes `image` to convert it.
    fn page(&mut self) -> Decoded<Option<(Form, u8)>> {
        let (channels, bits) = match self.decoder.colortype()? {
            ColorType::Gray(bits @ (1 | 2 | 4)) if self.has_palette || self.keeps_ids => (1, bits),
            ColorType::Gray(bits @ 8..) => (1, bits),
            ColorType::GrayA(bits @ 8..) => (2, bits),
            ColorType::RGB(bits @ 8..) => (3, bits),
            ColorType::RGBA(bits @ 8..) => (4, bits),
            ColorType::Multiband { bit_depth: bits @ 8.., num_samples } => (num_samples.into(), bits),
            _ => return Ok(None),
        };
        let kind = match self.decoder.image_buffer_layout()?.sample_format {
            SampleFormat::Int => 'i',
            SampleFormat::IEEEFP => 'f',
            _ => 'u',
        };
        let dtype = DType::from_kind(kind, usize::from(bits.max(8) / 8)).filter(|_| bits < 8 || bits % 8 == 0);
        let (width, height) = self.decoder.dimensions()?;
        let form =
            Form::flat([height.into(), width.into(), channels], dtype.ok_or(format!("it has {bits}-bit samples"))?);
        Ok(Some((form, bits)))
    }

    fn read(&mut self, form: &Form, bits: u8) -> Decoded<Vec<u8>> {
        let (layout, [rows, columns, channels]) =
            (self.decoder.image_buffer_layout()?, form.page.map(|len| len as usize));
        let mut values = vec![0; layout.complete_len];
        self.decoder.read_image_bytes(&mut values)?;
        let size = form.dtype.size_bytes();
        if bits < 8 {
            values = unpack(&values, columns, bits.into());
        } else if layout.planes > 1 && values.len() >= rows * columns * channels * size {
            let (planes, shape) = (values, [rows * columns, channels]);
            values = vec![0; rows * columns * channels * size];
            let from = Layout { offset: 0, strides: vec![1, rows * columns] };
            strided::copy(size, &shape, (&planes, &from), (&mut values, &Layout::row_major(&shape)));
        }
        let Some(colours) = &self.colours else { return Ok(values) };
        let part =
            |id: u8, n: usize| colours.get(n * colours.len() / 3 + usize::from(id)).map_or(0, |part| (part >> 8) as u8);
        Ok(values.iter().flat_map(|&id| [0, 1, 2].map(|n| part(id, n))).collect())
    }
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
    let mut count = 1;
    while pages.decoder.more_images() {
        pages.decoder.next_image()?;
        match pages.page()? {
            Some(page) if page == first => count += 1,
            _ if u64::from(pages.decoder.dimensions()?.0) < first.0.page[1] => break,
            _ => return Err("its pages differ in size or type".into()),
        }
    }
    let [rows, columns, channels] = first.0.page;
    Ok(Form { pages: count, page: [rows, columns, if pages.colours.is_some() { 3 } else { channels }], ..first.0 })
}

pub(super) fn pixels(bytes: &dyn Array, keeps_ids: bool, numbers: Range<u64>) -> Decoded<Vec<u8>> {
    let (mut pages, mut pixels) = (Pages::open(bytes, keeps_ids)?, Vec::new());
    let Some((form, bits)) = pages.page()? else {
        let decoder = Encoding::Tiff.decoder(Stream::of_array(bytes))?;
        let size_bytes = image::ImageDecoder::total_bytes(&decoder);
        return read_all(decoder, size_bytes);
    };
    for number in numbers {
        pages.decoder.seek_to_image(number as usize)?;
        pixels.extend(pages.read(&form, bits)?);
    }
    Ok(pixels)
}
