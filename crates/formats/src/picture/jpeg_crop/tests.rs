//! Crops of generated files against the same boxes of their whole images. The files have random coefficients and random
//! Huffman tables, so they reach cases that an encoder of photographs seldom does.

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{PixelBox, crop, saves_time};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A box whose edges often lie on those of MCUs, or next to them.
    fn pixel_box(&mut self, shape: [usize; 2]) -> PixelBox {
        shape.map(|len| {
            let [a, b] = [(); 2].map(|()| (self.below(len + 8) & self.pick(&[!0, !7])).saturating_sub(self.below(2)));
            a.min(b).min(len - 1)..(a.max(b) + 1).min(len)
        })
    }
}

/// A Huffman table, with each symbol's code as a text of zeros and ones.
struct Table(Vec<(u8, String)>);

impl Table {
    /// Gives the symbols codes of random lengths, which leave room for all the later ones.
    fn random(symbols: &[u8], random: &mut Random) -> Self {
        let mut codes = Vec::new();
        let mut start = 0;
        let mut len = 1;
        for (number, &symbol) in symbols.iter().enumerate() {
            len = (len + random.pick(&[0, 0, 0, 1, 1, 3])).min(16);
            while start + (1 << (16 - len)) + symbols.len() - number + 12 >= 1 << 16 {
                len += 1;
            }
            codes.push((symbol, format!("{:0len$b}", start >> (16 - len))));
            start += 1 << (16 - len);
        }
        Self(codes)
    }

    fn segment(&self, class_and_slot: u8) -> Vec<u8> {
        let mut body = vec![class_and_slot];
        body.extend((1..=16).map(|len| self.0.iter().filter(|(_, code)| code.len() == len).count() as u8));
        body.extend(self.0.iter().map(|(symbol, _)| symbol));
        segment(0xc4, &body)
    }

    /// Appends one of the first `choices` symbols with a random value, and returns the symbol.
    fn write(&self, choices: usize, fits: impl Fn(u8) -> bool, random: &mut Random, bits: &mut String) -> u8 {
        let fitting = Vec::from_iter(self.0.iter().filter(|(symbol, _)| fits(*symbol)).take(choices));
        let (symbol, code) = random.pick(&fitting);
        bits.push_str(code);
        bits.extend((0..symbol & 15).map(|_| random.pick(&['0', '1'])));
        *symbol
    }
}

fn segment(marker: u8, body: &[u8]) -> Vec<u8> {
    [&[0xff, marker], &(body.len() as u16 + 2).to_be_bytes(), body].concat()
}

/// Moves the bits to the file, padded and stuffed.
fn flush(bits: &mut String, file: &mut Vec<u8>) {
    bits.push_str(&"1".repeat(bits.len().next_multiple_of(8) - bits.len()));
    for start in (0..bits.len()).step_by(8) {
        match u8::from_str_radix(&bits[start..start + 8], 2).unwrap() {
            0xff => file.extend([0xff, 0]),
            byte => file.push(byte),
        }
    }
    bits.clear();
}

fn write_block([dc, ac]: &[Table; 2], random: &mut Random, bits: &mut String) {
    dc.write(usize::MAX, |_| true, random, bits);
    let choices = random.pick(&[2, 4, usize::MAX]);
    let may_end_early = random.below(4) > 0;
    let mut passed = 1;
    while passed < 64 {
        let fits = |symbol: u8| if symbol == 0 { may_end_early } else { passed + (symbol >> 4) < 64 };
        match ac.write(choices, fits, random, bits) {
            0 => break,
            symbol => passed += (symbol >> 4) + 1,
        }
    }
}

struct Generated {
    file: Vec<u8>,
    shape: [usize; 2],
}

fn generate(random: &mut Random) -> Generated {
    let shape = [1 + random.below(56), 1 + random.below(72)];
    let sampling: &[u8] =
        random.pick(&[&[0x11][..], &[0x22], &[0x11; 3], &[0x21, 0x11, 0x11], &[0x12, 0x11, 0x11], &[0x22, 0x11, 0x11]]);
    let restart_interval = random.pick(&[0, 0, 0, 1, 2, 7, 1000]);
    let tables = [(); 2].map(|()| {
        // No DC table has every size, so a crop needs codes that the file lacks.
        let dc_symbols = &[2, 0, 5, 1, 6][..1 + random.below(5)];
        let mut ac_symbols = [0x00, 0x01, 0x02, 0x11, 0xf0, 0x03, 0x24, 0x05, 0xf1, 0x71, 0x0a, 0x36, 0x12];
        ac_symbols.swap(0, random.below(6));
        [Table::random(dc_symbols, random), Table::random(&ac_symbols, random)]
    });

    let mut frame = [&[8][..], &(shape[0] as u16).to_be_bytes(), &(shape[1] as u16).to_be_bytes()].concat();
    let mut scan = vec![sampling.len() as u8];
    frame.extend(&scan);
    let slots = Vec::from_iter(sampling.iter().map(|_| random.below(2)));
    for ((id, &blocks), &slot) in (1..).zip(sampling).zip(&slots) {
        frame.extend([id, blocks, 0]);
        scan.extend([id, 0x11 * slot as u8]);
    }
    scan.extend([0, 63, 0]);
    let mut file = [vec![0xff, 0xd8], segment(0xdb, &[&[0][..], &[2; 64]].concat()), segment(0xc0, &frame)].concat();
    for (slot, [dc, ac]) in (0..).zip(&tables) {
        file.extend([dc.segment(slot), ac.segment(0x10 + slot)].concat());
    }
    if restart_interval > 0 {
        file.extend(segment(0xdd, &(restart_interval as u16).to_be_bytes()));
    }
    file.extend(segment(0xda, &scan));

    let luma = if sampling.len() == 1 { [1, 1] } else { [sampling[0] & 15, sampling[0] >> 4].map(usize::from) };
    let mut bits = String::new();
    for mcu in 0..shape[0].div_ceil(8 * luma[0]) * shape[1].div_ceil(8 * luma[1]) {
        if mcu > 0 && mcu.is_multiple_of(restart_interval) {
            flush(&mut bits, &mut file);
            file.extend([0xff, 0xd0 + ((mcu / restart_interval - 1) % 8) as u8]);
        }
        for (&slot, block_count) in slots.iter().zip([luma[0] * luma[1], 1, 1]) {
            (0..block_count).for_each(|_| write_block(&tables[slot], random, &mut bits));
        }
    }
    flush(&mut bits, &mut file);
    file.extend([0xff, 0xd9]);
    Generated { file, shape }
}

/// Without vector instructions, the decoder runs as it does in wasm.
fn decode(file: &[u8], uses_vectors: bool) -> Option<Vec<u8>> {
    let options = DecoderOptions::default().set_strict_mode(false).set_use_unsafe(uses_vectors);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().ok()?;
    if decoder.input_colorspace() == Some(ColorSpace::Luma) {
        decoder.set_options(options.jpeg_set_out_colorspace(ColorSpace::Luma));
    }
    decoder.decode().ok()
}

/// The part that is `wanted` of the pixels of the box `held`.
fn cut(pixels: &[u8], held: &PixelBox, wanted: &PixelBox) -> Vec<u8> {
    let channels = pixels.len() / (held[0].len() * held[1].len());
    let row_of = |row: usize| {
        let first_pixel = (row - held[0].start) * held[1].len() + wanted[1].start - held[1].start;
        &pixels[first_pixel * channels..][..wanted[1].len() * channels]
    };
    wanted[0].clone().flat_map(row_of).copied().collect()
}

#[test]
fn a_crop_has_the_pixels_of_the_whole_image() {
    for seed in 0..150 {
        let mut random = Random(seed);
        let Generated { file, shape } = generate(&mut random);
        let whole = decode(&file, true).unwrap();
        for turn in 0..8 {
            let wanted = random.pixel_box(shape);
            let cropped = crop(&file, shape, &wanted).unwrap_or_else(|| panic!("seed {seed} is not cropped"));
            let pixels = decode(&cropped.file, turn % 2 == 0).unwrap();
            let expected = cut(&whole, &shape.map(|len| 0..len), &wanted);
            assert!(cut(&pixels, &cropped.pixels, &wanted) == expected, "seed {seed}, {wanted:?}");
        }
    }
}

#[test]
fn a_damaged_file_is_cropped_only_if_that_changes_no_pixel() {
    let mut cropped_count = 0;
    for seed in 0..80 {
        let mut random = Random(seed);
        let Generated { file: sound, shape } = generate(&mut random);
        for turn in 0..20 {
            let mut file = sound.clone();
            let at = random.below(file.len() - 2);
            match random.below(6) {
                0 => drop(file.drain(at..file.len() - 2)),
                1 => drop(file.drain(at..=at)),
                2 => drop(file.splice(at..at, [0xff, random.pick(&[0, 1, 0xc4, 0xd0, 0xd3, 0xd9, 0xda, 0xff])])),
                3 => file[at] = random.pick(&[0, 0xff]),
                _ => file[at] ^= 1 << random.below(8),
            }
            let wanted = random.pixel_box(shape);
            let Some(cropped) = crop(&file, shape, &wanted) else { continue };
            let Some(pixels) = decode(&cropped.file, true) else { continue };
            let expected = decode(&file, true).map(|whole| cut(&whole, &shape.map(|len| 0..len), &wanted));
            assert!(Some(cut(&pixels, &cropped.pixels, &wanted)) == expected, "seed {seed}, turn {turn}");
            cropped_count += 1;
        }
    }
    assert!(cropped_count > 200, "{cropped_count}");
}

#[test]
fn a_truncated_file_is_not_cropped_even_if_the_box_is_whole() {
    let Generated { file, shape } = generate(&mut Random(1));
    assert!(crop(&file, shape, &[0..1, 0..1]).is_some());
    for len in 0..file.len() {
        assert!(crop(&file[..len], shape, &[0..1, 0..1]).is_none(), "{len} bytes");
    }
}

#[test]
fn small_images_and_most_of_an_image_are_decoded_whole() {
    assert!(saves_time([480, 640], &[100..400, 200..600]));
    assert!(!saves_time([480, 640], &[10..470, 10..630]));
    assert!(!saves_time([64, 64], &[0..8, 0..8]));
}
