//! A small picture of a field's middle slice, with its true proportions.

use std::array::from_fn;
use std::io::Cursor;
use std::sync::Arc;

use image::imageops::{self, FilterType};
use image::{DynamicImage, GrayImage, ImageFormat, RgbImage};
use patchlens_compute::{DType, Fresh, Tensor};
use patchlens_formats::{Array, InMemory, Picture, Read, Region, read_region};

use crate::{Brick, Layer, Shade, Tiling, wrapped};
use patchlens_dataset::statistics::Tally;
use patchlens_dataset::{Field, Result};

/// The most pixels along a side.
const SIDE: u64 = 160;

/// What a thumbnail of a field that is not packed may take, in reads and in bytes.
const MAX_COST: [u64; 2] = [400, 32 << 20];

/// It is of z if that takes no more reads than this, and otherwise of the plane that takes fewest.
const FEW_READS: u64 = 64;

/// Grey or RGB. For labels it is grey: 0 for the background, and otherwise the id wrapped into 1 to 255.
pub struct Thumbnail(DynamicImage);

impl Layer {
    /// The axis whose middle slice a thumbnail shows, unless every one costs too much.
    pub fn thumbnail_normal(&self) -> Option<usize> {
        let is_flat = |normal: &usize| self.shape()[*normal] == 1 || !self.shape().contains(&1);
        let costs = [2, 1, 0].into_iter().filter(is_flat).map(|normal| (self.glimpse(normal).brick_cost(), normal));
        let cheap = costs.filter(|(cost, _)| {
            !self.shape().contains(&0) && cost.iter().zip(MAX_COST).all(|(cost, most)| *cost <= most)
        });
        cheap.min_by_key(|([reads, _], _)| FEW_READS.max(*reads)).map(|(_, normal)| normal)
    }

    /// That of a store's thumbnail.
    pub fn flat_normal(&self) -> usize {
        [2, 1, 0].into_iter().find(|&normal| self.shape()[normal] == 1).unwrap_or(2)
    }

    /// Where a picture is decoded whole anyway, twice the voxels are taken and averaged.
    fn glimpse(&self, normal: usize) -> Tiling {
        let is_sharp = |tiling: &&Tiling| (0..3).any(|axis| axis != normal && tiling.shape[axis] >= SIDE / 2);
        let tiling =
            self.tilings.iter().filter(|tiling| tiling.is_stored()).rfind(is_sharp).unwrap_or(&self.tilings[0]);
        tiling.glimpse(Some(normal), if self.field.picture.is_some() { 3 * SIDE } else { SIDE })
    }

    pub fn thumbnail_brick(&self, normal: usize) -> Brick<'_> {
        let (tiling, shade) =
            (self.glimpse(normal), if self.is_colour() { Shade::Colour([0.0, 1.0]) } else { Shade::Channel(0) });
        self.brick(tiling, from_fn(|axis| if axis == normal { tiling.shape[axis] / 2 } else { 0 }), shade)
    }
}

impl Thumbnail {
    /// From a [`Layer::thumbnail_brick`] that has been read.
    pub fn new(layer: &Layer, normal: usize, brick: Brick) -> Option<Self> {
        let across = [[1, 2], [0, 2], [0, 1]][normal];
        let ([width, height], is_bytes) =
            (across.map(|axis| brick.shape[axis]), layer.field.info().dtype == DType::Uint8);
        let (channels, columns): (_, Vec<u8>) = if layer.is_labels() {
            (
                1,
                brick
                    .finish()
                    .map_or(vec![0; width * height], |ids| ids.values::<u32>().iter().copied().map(wrapped).collect()),
            )
        } else {
            let values = brick.values?.cast(DType::Float32);
            let window = || Tally::of_image(&values, values.len() as u64, layer.field.invalid()).finish().window;
            let [low, high] = if is_bytes && layer.is_colour() { [0.0, 255.0] } else { window().map(|end| end as f32) };
            (
                values.len() / (width * height),
                values.values::<f32>().iter().map(|value| (255.0 * (value - low) / (high - low) + 0.5) as u8).collect(),
            )
        };
        let at = |x: u32, y: u32| &columns[(x as usize * height + y as usize) * channels..];
        let image: DynamicImage = match channels {
            3 => RgbImage::from_fn(width as u32, height as u32, |x, y| from_fn(|part| at(x, y)[part]).into()).into(),
            _ => GrayImage::from_fn(width as u32, height as u32, |x, y| [at(x, y)[0]].into()).into(),
        };
        let scale = layer.field.geometry.xyz(&layer.field.geometry.scale(), 1.0);
        let extent = across.map(|axis| layer.shape()[axis] as f64 * scale[axis]);
        Some(Self::fitted(image, extent, layer.is_labels()))
    }

    /// From rows of shares of white, with one or three for each pixel, or else of label ids.
    pub fn of_rows([width, height]: [usize; 2], aspect: f64, values: &[f32], is_labels: bool) -> Option<Self> {
        let byte =
            |&value: &f32| if is_labels { wrapped(value.abs().ceil() as u32) } else { (255.0 * value + 0.5) as u8 };
        let image = of_bytes([width, height], values.iter().map(byte).collect())?;
        Some(Self::fitted(image, [aspect, 1.0], is_labels))
    }

    fn fitted(image: DynamicImage, extent: [f64; 2], is_labels: bool) -> Self {
        let longest = f64::from(image.width().max(image.height())).min(SIDE as f64);
        let [columns, rows] = extent.map(|own| (longest * own / extent[0].max(extent[1])).round().max(1.0) as u32);
        Self(match [columns, rows] == [image.width(), image.height()] {
            true => image,
            false if is_labels || columns > image.width() || rows > image.height() => {
                image.resize_exact(columns, rows, FilterType::Nearest)
            }
            false => image.thumbnail_exact(columns, rows),
        })
    }

    /// As a store keeps it: JPEG, or PNG for labels.
    pub fn encoded(field: &Field) -> Result<Vec<u8>> {
        let layer = Layer::plain("", field, &[]);
        let normal = layer.flat_normal();
        if field.info().shape.contains(&0) || field.meaning.packed {
            return Ok(Vec::new());
        }
        let (mut brick, mut bytes) = (layer.thumbnail_brick(normal), Cursor::new(Vec::new()));
        for (number, reading) in brick.readings().iter().enumerate() {
            brick.place(number, Read::plan(reading.array, &reading.selection)?.load(&Fresh)?);
        }
        let format = if layer.is_labels() { ImageFormat::Png } else { ImageFormat::Jpeg };
        Self::new(&layer, normal, brick).map(|Self(image)| image.write_to(&mut bytes, format));
        Ok(bytes.into_inner())
    }

    /// Through `formats`, as the decoders would otherwise be in a worker twice.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let bytes = Arc::new(InMemory::from(Tensor::from_values(&[bytes.len()], bytes)));
        let picture = Picture::open(String::new(), bytes, false).ok()?;
        picture.check().ok()?;
        let pixels = read_region(&picture, &Region::whole(&picture.info().shape)).ok()?;
        let &[height, width, ..] = pixels.shape() else { return None };
        of_bytes([width, height], pixels.bytes().into()).map(Self)
    }

    /// The width and the height, and RGBA pixels of the labels over the image.
    pub fn composed(
        image: Option<Self>,
        labels: Option<Self>,
        colour: impl Fn(u32) -> [u8; 4],
    ) -> Option<([usize; 2], Vec<u8>)> {
        let black =
            |Self(labels): &Self| image::RgbaImage::from_pixel(labels.width(), labels.height(), [0, 0, 0, 255].into());
        let mut pixels = image.map(|Self(image)| image.into_rgba8()).or(labels.as_ref().map(black))?;
        if let Some(Self(labels)) = labels {
            let ids =
                imageops::resize(&labels.into_luma8(), pixels.width(), pixels.height(), FilterType::Nearest).into_raw();
            tint(&mut pixels, ids.iter().map(|&id| id.into()), colour);
        }
        Some(([pixels.width() as usize, pixels.height() as usize], pixels.into_raw()))
    }
}

/// Rows of grey, or else of RGB.
fn of_bytes([width, height]: [usize; 2], bytes: Vec<u8>) -> Option<DynamicImage> {
    match bytes.len() == width * height {
        true => GrayImage::from_raw(width as u32, height as u32, bytes).map(Into::into),
        false => RgbImage::from_raw(width as u32, height as u32, bytes).map(Into::into),
    }
}

/// Lays ids over RGBA pixels. Labels that cover most of them are fainter, so that the image shows.
fn tint(pixels: &mut [u8], ids: impl ExactSizeIterator<Item = u32> + Clone, colour: impl Fn(u32) -> [u8; 4]) {
    let weight = if 2 * ids.clone().filter(|&id| id != 0).count() > ids.len() { 1 } else { 3 };
    for (pixel, id) in pixels.as_chunks_mut::<4>().0.iter_mut().zip(ids).filter(|(_, id)| *id != 0) {
        let label = colour(id);
        (0..3).for_each(|part| {
            pixel[part] = ((weight * u16::from(label[part]) + (5 - weight) * u16::from(pixel[part])) / 5) as u8
        });
    }
}
