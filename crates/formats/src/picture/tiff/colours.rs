//! Turning the stored samples of a picture into its colours: a palette, CMYK, YCbCr, or black and white.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::reserved;

use crate::{Array, ArrayInfo, InnerRead, Piece, PieceSource, Region, Result};

pub(super) enum Conversion {
    /// The red, green and blue of each index. The result gains an axis of channels.
    Palette(Vec<[u8; 3]>),
    /// Ones become 255.
    Bilevel,
    Cmyk,
    YCbCr,
}

impl Conversion {
    /// `colour_map` has all the reds, then the greens and then the blues. As in Pillow, each is cut from 16 bits to 8.
    pub(super) fn palette(colour_map: &[u64]) -> Self {
        let len = colour_map.len() / 3;
        let colour = |index: usize| [0, 1, 2].map(|channel| (colour_map[channel * len + index] >> 8) as u8);
        Self::Palette((0..len).map(colour).collect())
    }
}

/// An array of stored samples, seen as colours. Any samples of a pixel are along its last axis.
pub(super) struct Converted {
    stored: Arc<dyn Array>,
    conversion: Conversion,
    info: ArrayInfo,
}

impl Converted {
    pub(super) fn new(stored: Arc<dyn Array>, conversion: Conversion) -> Self {
        let mut info = ArrayInfo { fill: [0; 8], ..stored.info().clone() };
        for shape in [&mut info.shape, &mut info.chunk_shape] {
            match conversion {
                Conversion::Bilevel => {}
                Conversion::Palette(_) => shape.push(3),
                Conversion::Cmyk | Conversion::YCbCr => {
                    shape.pop();
                    shape.push(3);
                }
            }
        }
        Self { stored, conversion, info }
    }
}

impl Array for Converted {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    /// The one piece has every channel of the region's pixels.
    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let pixel_rank =
            if matches!(self.conversion, Conversion::Bilevel) { region.shape.len() } else { region.shape.len() - 1 };
        let with_all_channels = |shape: &[u64]| {
            let mut widened = Region::whole(shape);
            widened.start[..pixel_rank].copy_from_slice(&region.start[..pixel_rank]);
            widened.shape[..pixel_rank].copy_from_slice(&region.shape[..pixel_rank]);
            widened
        };
        let read = InnerRead::plan(self.stored.clone(), with_all_channels(&self.stored.info().shape))?;
        Ok(vec![Piece::row_major(with_all_channels(&self.info.shape), PieceSource::Derived([read].into()))])
    }

    fn decode<'a>(&'a self, piece: &Piece, stored: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let mut colours: Vec<u8> = reserved(piece.region.len() as usize * self.info.dtype.size_bytes());
        match &self.conversion {
            Conversion::Palette(palette) => {
                colours.extend(
                    stored.iter().flat_map(|&index| palette.get(usize::from(index)).copied().unwrap_or_default()),
                );
            }
            Conversion::Bilevel => colours.extend(stored.iter().map(|&bit| if bit == 0 { 0 } else { u8::MAX })),
            Conversion::YCbCr => colours.extend(stored.as_chunks().0.iter().flat_map(|&pixel| rgb_from_ycbcr(pixel))),
            Conversion::Cmyk if self.info.dtype.size_bytes() == 1 => {
                let rgb = |inks: &[u8; 4]| rgb_from_cmyk(inks.map(f32::from), 255.0).map(|value| value as u8);
                colours.extend(stored.as_chunks().0.iter().flat_map(rgb));
            }
            Conversion::Cmyk => {
                let ink = |bytes: [u8; 2]| f32::from(u16::from_le_bytes(bytes));
                let rgb = |inks: &[[u8; 2]; 4]| rgb_from_cmyk(inks.map(ink), 65535.0);
                let values = stored.as_chunks().0.as_chunks().0.iter().flat_map(rgb);
                colours.extend(values.flat_map(|value| (value as u16).to_le_bytes()));
            }
        }
        Ok(colours.into())
    }
}

fn rgb_from_cmyk([cyan, magenta, yellow, black]: [f32; 4], full: f32) -> [f32; 3] {
    [cyan, magenta, yellow].map(|ink| (full - ink) * (1.0 - black / full))
}

/// JPEG's conversion, with libjpeg's rounding. The factors are fixed-point numbers with 16 bits of fraction.
pub(super) fn rgb_from_ycbcr([luma, blue, red]: [u8; 3]) -> [u8; 3] {
    const HALF: i32 = 1 << 15;
    let blue = i32::from(blue) - 128;
    let red = i32::from(red) - 128;
    let differences = [91_881 * red, -22_554 * blue - 46_802 * red, 116_130 * blue];
    differences.map(|difference| (i32::from(luma) + ((difference + HALF) >> 16)).clamp(0, 255) as u8)
}
