//! A small picture of a field's middle slice, with its true proportions. `pack` keeps one in the store for each large
//! field, and the viewer makes the others itself.
//!
//! A slice's *normal* is the axis that is perpendicular to it: 0, 1 or 2 for x, y or z.

use std::array::from_fn;
use std::io::Cursor;
use std::sync::Arc;

use image::imageops::{self, FilterType};
use image::{DynamicImage, GrayImage, ImageFormat, RgbImage, RgbaImage};
use patchlens_compute::{DType, Element, Fresh, Tensor};
use patchlens_dataset::statistics::Tally;
use patchlens_dataset::{Field, Result};
use patchlens_formats::{Array, ArrayRead, InMemory, Picture, PixelValues, Region, read_region};

use crate::brick::{Brick, DrawnChannels};
use crate::layer::Layer;
use crate::tiling::{BrickCost, Tiling};
use crate::voxel_values::id_as_byte;

/// The most pixels along a side.
const MAX_SIDE: u64 = 160;

/// What a thumbnail of a field that is not packed may cost.
const MAX_COST: BrickCost = BrickCost { reads: 400, size_bytes: 32 << 20 };

/// All slices that take at most this many reads count as equally cheap, so the order of `NORMALS` decides among them.
/// If none is that cheap, the slice with the fewest reads is used.
const FEW_READS: u64 = 64;

/// The axes to slice along, in order of preference.
const NORMALS: [usize; 3] = [2, 1, 0];

/// A grey or RGB picture. For labels it is grey: 0 for the background, and otherwise the id wrapped into 1 to 255.
pub struct Thumbnail(DynamicImage);

/// A picture that is ready for a canvas.
pub struct RgbaPicture {
    pub width: usize,
    /// Four bytes for each pixel, row by row.
    pub pixels: Vec<u8>,
}

/// What a thumbnail's bytes represent. Ids must not be averaged when it is resized.
#[derive(Clone, Copy, PartialEq)]
enum PixelMeaning {
    Intensity,
    LabelId,
}

impl Layer {
    /// The normal of the slice that a thumbnail shows. `None` if the layer is empty, or every slice costs too much to
    /// read.
    pub fn thumbnail_normal(&self) -> Option<usize> {
        let affordable = NORMALS.into_iter().filter(|&normal| self.can_have_thumbnail(normal));
        affordable.min_by_key(|&normal| self.thumbnail_tiling(normal).brick_cost().reads.max(FEW_READS))
    }

    /// Whether the slice along `normal` is a picture rather than a line, and is cheap enough to read for a thumbnail.
    pub fn can_have_thumbnail(&self, normal: usize) -> bool {
        let shape = self.shape();
        if shape.contains(&0) || (shape.contains(&1) && shape[normal] != 1) {
            return false;
        }
        let cost = self.thumbnail_tiling(normal).brick_cost();
        cost.reads <= MAX_COST.reads && cost.size_bytes <= MAX_COST.size_bytes
    }

    /// The axis whose middle slice a store's thumbnail shows: the one that a flat image lacks, or else z.
    pub fn stored_thumbnail_normal(&self) -> usize {
        NORMALS.into_iter().find(|&normal| self.shape()[normal] == 1).unwrap_or(2)
    }

    /// The brick to read for a thumbnail of the middle slice along `normal`.
    pub fn thumbnail_brick(&self, normal: usize) -> Brick<'_> {
        let tiling = self.thumbnail_tiling(normal);
        let drawn = if self.is_colour() { DrawnChannels::Colour([0.0, 1.0]) } else { DrawnChannels::Channel(0) };
        let mut index = [0; 3];
        index[normal] = tiling.shape[normal] / 2;
        self.brick(tiling, index, drawn)
    }

    fn thumbnail_tiling(&self, normal: usize) -> Tiling {
        let is_sharp = |tiling: &&Tiling| (0..3).any(|axis| axis != normal && tiling.shape[axis] >= MAX_SIDE / 2);
        let coarsest_sharp = self.tilings.iter().filter(|tiling| tiling.is_stored()).rfind(is_sharp);
        // An encoded image is decoded whole anyway, so more of its pixels are taken and then averaged.
        let max_side = if self.field.picture.is_some() { 3 * MAX_SIDE } else { MAX_SIDE };
        coarsest_sharp.unwrap_or(&self.tilings[0]).overview(Some(normal), max_side)
    }
}

impl Thumbnail {
    /// The thumbnail of a [`Layer::thumbnail_brick`] that has been read.
    pub fn new(layer: &Layer, normal: usize, brick: Brick) -> Option<Self> {
        let across = [[1, 2], [0, 2], [0, 1]][normal];
        let size = across.map(|axis| brick.shape[axis]);
        let scale = layer.field.geometry.xyz(&layer.field.geometry.scale(), 1.0);
        let extent = across.map(|axis| layer.shape()[axis] as f64 * scale[axis]);

        if layer.is_labels() {
            let ids = match brick.finish() {
                Some(ids) => ids.values::<u32>().iter().copied().map(id_as_byte).collect(),
                None => vec![0; size[0] * size[1]],
            };
            return Some(Self::fitted(image_of_columns(size, 1, &ids), extent, PixelMeaning::LabelId));
        }
        let values = brick.into_floats()?;
        let channels = values.len() / (size[0] * size[1]);
        let image = image_of_columns(size, channels, &windowed_bytes(layer, &values));
        Some(Self::fitted(image, extent, PixelMeaning::Intensity))
    }

    /// The thumbnail of rows of intensities from 0 to 1, with one or three for each pixel.
    pub fn of_image_rows(size: [usize; 2], aspect: f64, values: &[f32]) -> Option<Self> {
        let bytes = values.iter().map(|value| (255.0 * value + 0.5) as u8).collect();
        Some(Self::fitted(image_of_rows(size, bytes)?, [aspect, 1.0], PixelMeaning::Intensity))
    }

    /// The thumbnail of rows of label ids.
    pub fn of_label_rows(size: [usize; 2], aspect: f64, ids: &[f32]) -> Option<Self> {
        let bytes = ids.iter().map(|id| id_as_byte(id.abs().to_id() as u32)).collect();
        Some(Self::fitted(image_of_rows(size, bytes)?, [aspect, 1.0], PixelMeaning::LabelId))
    }

    /// Resizes an image to the proportions of `extent`, within [`MAX_SIDE`].
    fn fitted(image: DynamicImage, extent: [f64; 2], meaning: PixelMeaning) -> Self {
        let longest = f64::from(image.width().max(image.height())).min(MAX_SIDE as f64);
        let [columns, rows] = extent.map(|len| (longest * len / extent[0].max(extent[1])).round().max(1.0) as u32);
        if [columns, rows] == [image.width(), image.height()] {
            Self(image)
        } else if meaning == PixelMeaning::LabelId || columns > image.width() || rows > image.height() {
            Self(image.resize_exact(columns, rows, FilterType::Nearest))
        } else {
            Self(image.thumbnail_exact(columns, rows))
        }
    }

    /// A field's thumbnail as a store keeps it: JPEG, or PNG for labels. It is empty if the field can have none.
    pub fn encoded(field: &Field) -> Result<Vec<u8>> {
        if field.info().shape.contains(&0) || field.meaning.packed {
            return Ok(Vec::new());
        }
        let layer = Layer::uncached("", field, &[]);
        let normal = layer.stored_thumbnail_normal();
        let mut brick = layer.thumbnail_brick(normal);
        for (number, read) in brick.reads().iter().enumerate() {
            brick.insert_part(number, ArrayRead::plan(read.array, &read.selection)?.load(&Fresh)?);
        }
        let format = if layer.is_labels() { ImageFormat::Png } else { ImageFormat::Jpeg };
        let mut bytes = Cursor::new(Vec::new());
        if let Some(Self(image)) = Self::new(&layer, normal, brick) {
            // A thumbnail is not worth failing a pack for, and the viewer draws its own if this one does not decode.
            image.write_to(&mut bytes, format).ok();
        }
        Ok(bytes.into_inner())
    }

    /// Decodes what [`Self::encoded`] made. It uses the decoders of `formats` rather than calling `image` directly, so
    /// that the browser's worker does not contain them twice.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let bytes = Arc::new(InMemory::from(Tensor::from_values(&[bytes.len()], bytes)));
        let picture = Picture::open(String::new(), bytes, PixelValues::Colours).ok()?;
        picture.check().ok()?;
        let pixels = read_region(&picture, &Region::whole(&picture.info().shape)).ok()?;
        let &[height, width, ..] = pixels.shape() else { return None };
        image_of_rows([width, height], pixels.bytes().into()).map(Self)
    }

    /// Lays labels over an image, or over black if there is no image. `colour` gives the RGBA colour of an id.
    pub fn compose(image: Option<Self>, labels: Option<Self>, colour: impl Fn(u32) -> [u8; 4]) -> Option<RgbaPicture> {
        let mut pixels = match (image, &labels) {
            (Some(Self(image)), _) => image.into_rgba8(),
            (None, Some(Self(labels))) => RgbaImage::from_pixel(labels.width(), labels.height(), [0, 0, 0, 255].into()),
            (None, None) => return None,
        };
        if let Some(Self(labels)) = labels {
            let ids = imageops::resize(&labels.into_luma8(), pixels.width(), pixels.height(), FilterType::Nearest);
            blend_labels(&mut pixels, &ids, colour);
        }
        Some(RgbaPicture { width: pixels.width() as usize, pixels: pixels.into_raw() })
    }
}

/// An image's values as bytes. Colours of uint8 are unchanged. Other values are scaled so that their display window, a
/// range between two percentiles, becomes 0 to 255.
fn windowed_bytes(layer: &Layer, values: &Tensor) -> Vec<u8> {
    let [low, high] = if layer.field.info().dtype == DType::Uint8 && layer.is_colour() {
        [0.0, 255.0]
    } else {
        let statistics = Tally::of_image(values, values.len() as u64, layer.field.invalid()).finish();
        statistics.window.map(|end| end as f32)
    };
    values.values::<f32>().iter().map(|value| (255.0 * (value - low) / (high - low) + 0.5) as u8).collect()
}

/// An image of bytes that come column by column, as a brick has them. It is RGB for three channels, and else grey.
fn image_of_columns(size: [usize; 2], channels: usize, bytes: &[u8]) -> DynamicImage {
    let [width, height] = size;
    let pixel = |x: u32, y: u32| &bytes[(x as usize * height + y as usize) * channels..];
    if channels == 3 {
        RgbImage::from_fn(width as u32, height as u32, |x, y| from_fn(|channel| pixel(x, y)[channel]).into()).into()
    } else {
        GrayImage::from_fn(width as u32, height as u32, |x, y| [pixel(x, y)[0]].into()).into()
    }
}

/// An image of bytes that come row by row. It is grey if there is one for each pixel, and else RGB.
fn image_of_rows(size: [usize; 2], bytes: Vec<u8>) -> Option<DynamicImage> {
    let [width, height] = size;
    if bytes.len() == width * height {
        GrayImage::from_raw(width as u32, height as u32, bytes).map(Into::into)
    } else {
        RgbImage::from_raw(width as u32, height as u32, bytes).map(Into::into)
    }
}

/// Blends each id's colour into its RGBA pixel. Labels that cover most pixels are fainter, so that the image shows.
fn blend_labels(pixels: &mut [u8], ids: &[u8], colour: impl Fn(u32) -> [u8; 4]) {
    let labelled = ids.iter().filter(|&&id| id != 0).count();
    // The labels' opacity, in fifths.
    let label_fifths = if 2 * labelled > ids.len() { 1 } else { 3 };
    for (pixel, &id) in pixels.as_chunks_mut::<4>().0.iter_mut().zip(ids) {
        if id == 0 {
            continue;
        }
        let label = colour(id.into());
        for channel in 0..3 {
            let blend = label_fifths * u16::from(label[channel]) + (5 - label_fifths) * u16::from(pixel[channel]);
            pixel[channel] = (blend / 5) as u8;
        }
    }
}
