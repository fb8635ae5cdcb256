//! TIFF files. A file has *pages*, each with a directory that lists its tags and says where its strips or tiles lie.
//! One or more pages make a *series*, which is one image. Most files have only one.
//!
//! Opening a file takes these steps:
//!
//! 1. `directories` reads tags, which is all that the `tiff` crate is used for.
//! 2. `page` and `storage` find what each page holds, and where.
//! 3. `series` sorts the pages into series, each with its `axes`, its `voxel_size` and any coarser levels.
//! 4. `array` makes a chunked array of a series. A strip or a tile is decoded by `codec` and then `samples`.
//! 5. `colours` converts the few kinds of picture that are not wanted as they are stored.

mod array;
mod axes;
mod codec;
mod colours;
mod directories;
mod jpeg;
mod page;
mod samples;
mod series;
mod storage;
mod voxel_size;

use std::sync::Arc;

use array::SeriesArray;
use axes::Dimension;
use colours::{Conversion, Converted};
use directories::Directories;
use page::ColourModel;
use patchlens_compute::DType;
use series::Series;
use tiff::tags::Tag;
pub(super) use voxel_size::VoxelSize;

use super::PixelValues;
use super::decoder::DecodeResult;
use crate::{Array, ChannelSettings, InMemory, Region, read_region};

/// GDAL's tag for the value of missing pixels, as text.
const GDAL_NO_DATA: Tag = Tag::Unknown(42113);

const XMP: Tag = Tag::Unknown(700);

/// A file that lies in a chunked array, as in HDF5, is read once if it is no larger than this. Otherwise each of its
/// strips would decode a chunk of that array again.
const MAX_COPIED_BYTES: u64 = 64 << 20;

/// One series of a file, ready to be read.
pub(super) struct TiffImage {
    pub(super) array: Arc<dyn Array>,
    /// A letter for each axis.
    pub(super) axes: String,
    pub(super) has_guessed_axes: bool,
    pub(super) voxel_size: Option<VoxelSize>,
    pub(super) channel_settings: Vec<ChannelSettings>,
    /// The coarser levels, each with its downsampling factor along each axis.
    pub(super) levels: Vec<(Arc<dyn Array>, Vec<f64>)>,
    /// The number of series in the file.
    pub(super) series_count: usize,
}

/// The tags of a file's first page that may say how it is to be turned for display.
pub(super) struct OrientationTags {
    pub(super) orientation: Option<u64>,
    pub(super) xmp: Vec<u8>,
}

pub(super) fn orientation_tags(bytes: &dyn Array) -> DecodeResult<OrientationTags> {
    let mut file = Directories::open(bytes)?;
    let directory = file.read(file.header.first_directory)?;
    let orientation = file.number(&directory, Tag::Orientation)?;
    Ok(OrientationTags { orientation, xmp: file.bytes(&directory, XMP).unwrap_or_default() })
}

/// The number of series in the file at `location`.
pub(super) fn count_series(location: &str, bytes: &dyn Array) -> DecodeResult<usize> {
    let mut file = Directories::open(bytes)?;
    if series::is_described_as_single(&mut file)? {
        return Ok(1);
    }
    Ok(series::read_all(&mut file, location)?.len())
}

/// Opens the series with this number, from 0, or else the last. It reads every directory, and no pixels.
pub(super) fn open(
    location: &str,
    bytes: &Arc<dyn Array>,
    values: PixelValues,
    number: usize,
) -> DecodeResult<TiffImage> {
    let mut bytes = bytes.clone();
    if bytes.disk_layout().is_chunked && bytes.info().size_bytes() <= MAX_COPIED_BYTES {
        bytes = Arc::new(InMemory::from(read_region(&*bytes, &Region::whole(&bytes.info().shape))?));
    }
    let mut file = Directories::open(&*bytes)?;
    let mut all_series = series::read_all(&mut file, location)?;
    let series_count = all_series.len();
    let mut series = all_series.swap_remove(number.min(series_count - 1));
    let axes::Letters { text: mut axes, are_guessed: has_guessed_axes } = axes::letters(&series.axes)?;
    let voxel_size = VoxelSize::along(&axes, &series.scales);
    let channel_settings = std::mem::take(&mut series.channel_settings);
    let reduced = std::mem::take(&mut series.levels);

    let mut open_array = |series: Series| -> DecodeResult<Arc<dyn Array>> {
        let conversion = conversion(&mut file, &series, values)?;
        let fill = fill_value(&mut file, &series)?;
        let stored = Arc::new(SeriesArray::new(location, bytes.clone(), series, fill)?);
        Ok(match conversion {
            Some(conversion) => Arc::new(Converted::new(stored, conversion)),
            None => stored,
        })
    };
    let array = open_array(series)?;
    let shape = &array.info().shape;
    if shape.len() > axes.len() {
        axes.push('c');
    }
    let mut levels = Vec::new();
    for level in reduced {
        // A level only makes the viewer quicker, so one that cannot be read is left out.
        let Ok(level) = open_array(level) else { continue };
        let factors = shape.iter().zip(&level.info().shape).map(|(&full, &len)| downsampling_factor(full, len));
        let factors = factors.collect();
        levels.push((level, factors));
    }
    Ok(TiffImage { array, axes, has_guessed_axes, voxel_size, channel_settings, levels, series_count })
}

/// The ratio of two lengths. It is a whole number if the shorter is the longer divided by that number, and rounded.
fn downsampling_factor(full_len: u64, reduced_len: u64) -> f64 {
    let ratio = full_len as f64 / reduced_len as f64;
    let is_whole = (full_len as f64 / ratio.round() - reduced_len as f64).abs() < 1.0;
    if is_whole { ratio.round() } else { ratio }
}

/// How the stored samples of a series become its values, if they are not its values already.
///
/// A single picture looks as it does in Pillow. A stack is a measurement, whose palette only says how to display it.
fn conversion(file: &mut Directories, series: &Series, values: PixelValues) -> DecodeResult<Option<Conversion>> {
    let page = series.first_page();
    let format = page.format;
    let storage = page.storage()?;
    let dimensions: Vec<Dimension> = series.axes.iter().map(|axis| axis.dimension).collect();
    let is_grey_picture = dimensions == [Dimension::Rows, Dimension::Columns] && values == PixelValues::Colours;
    let is_colour_picture = dimensions == [Dimension::Rows, Dimension::Columns, Dimension::Samples];
    // JPEG converts YCbCr itself, unless each sample has a plane of its own.
    let has_raw_samples = !storage.codec.is_image() || storage.chunk_shape.samples == 1;

    Ok(match (format.colour_model, format.samples, storage.coding.dtype, format.bits_per_sample) {
        (ColourModel::Palette, 1, DType::Uint8, _) if is_grey_picture => {
            let directory = file.read(page.directory_offset)?;
            let colour_map = file.numbers(&directory, Tag::ColorMap)?;
            if colour_map.is_empty() { None } else { Some(Conversion::palette(&colour_map)) }
        }
        (_, 1, _, 1) if is_grey_picture => Some(Conversion::Bilevel),
        (ColourModel::Cmyk, 4, DType::Uint8 | DType::Uint16, 8 | 16) if is_colour_picture => Some(Conversion::Cmyk),
        (ColourModel::YCbCr, 3, DType::Uint8, 8)
            if has_raw_samples && dimensions.last() == Some(&Dimension::Samples) =>
        {
            Some(Conversion::YCbCr)
        }
        _ => None,
    })
}

/// The little-endian value of the strips and tiles that were never written: GDAL's value for missing pixels, or zero.
fn fill_value(file: &mut Directories, series: &Series) -> DecodeResult<[u8; 8]> {
    let storages = series.pages.iter().filter_map(|page| page.storage.as_ref().ok());
    let is_sparse = storages.flat_map(|storage| &storage.chunks).any(|chunk| chunk.is_empty());
    if !is_sparse {
        return Ok([0; 8]);
    }
    let directory = file.read(series.first_page().directory_offset)?;
    let text = file.text(&directory, GDAL_NO_DATA)?.replace(',', ".");
    let dtype = series.format().dtype()?;
    let bits = match (dtype, dtype.integer_range()) {
        (_, Some([least, most])) => {
            text.parse().ok().filter(|value| (least..=most).contains(value)).map(|value: i128| value as u64)
        }
        (DType::Float16, _) => text.parse().ok().map(|value| half::f16::from_f64(value).to_bits().into()),
        (DType::Float32, _) => text.parse().ok().map(|value: f64| (value as f32).to_bits().into()),
        _ => text.parse().ok().map(f64::to_bits),
    };
    let mut fill = bits.unwrap_or(0).to_le_bytes();
    fill[dtype.size_bytes()..].fill(0);
    Ok(fill)
}
