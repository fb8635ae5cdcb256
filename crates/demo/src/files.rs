//! Encoding the demos' arrays, pictures and tables as the bytes of files, in the formats that real datasets come in.

use std::io::Cursor;

use glam::Vec3;
use hdf5_writer::{ByteOrder, DatasetBuilder, Datatype, FilterDescription, Hdf5Builder, WriteOptions};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{Rgb, RgbImage};
use patchlens_compute::Tensor;
use patchlens_formats::npz::NpzWriter;

use crate::Result;

/// HDF5's number for its gzip filter.
const GZIP_FILTER_ID: u16 = 1;
/// The fastest level of gzip.
const GZIP_LEVEL: u32 = 1;
/// The most elements along each axis of a compressed chunk.
const MAX_CHUNK_SIDE: u64 = 32;

/// An array to be written to an HDF5 file.
pub(crate) struct Hdf5Array {
    name: String,
    tensor: Tensor,
    is_compressed: bool,
}

impl Hdf5Array {
    /// An array that is stored as it is, in one piece.
    pub(crate) fn contiguous(name: &str, tensor: Tensor) -> Self {
        Self { name: name.into(), tensor, is_compressed: false }
    }

    /// An array that is stored as chunks, each compressed with gzip.
    pub(crate) fn compressed(name: &str, tensor: Tensor) -> Self {
        Self { name: name.into(), tensor, is_compressed: true }
    }

    fn to_dataset(&self) -> DatasetBuilder {
        let dtype = self.tensor.dtype();
        let size = dtype.size_bytes() as u8;
        let byte_order = ByteOrder::LittleEndian;
        let datatype = if dtype.is_float() {
            Datatype::FloatingPoint { size, byte_order }
        } else {
            Datatype::FixedPoint { size, signed: dtype.kind() == 'i', byte_order }
        };
        let shape: Vec<u64> = self.tensor.shape().iter().map(|&len| len as u64).collect();
        let dataset = DatasetBuilder::new(self.name.as_str(), datatype, shape.clone()).raw_data(self.tensor.bytes());
        if !self.is_compressed {
            return dataset;
        }
        let chunk_shape: Vec<u64> = shape.iter().map(|&len| len.clamp(1, MAX_CHUNK_SIDE)).collect();
        let gzip = FilterDescription { id: GZIP_FILTER_ID, name: None, client_data: vec![GZIP_LEVEL] };
        dataset.chunked(chunk_shape).filter(gzip)
    }
}

/// A file to be put in a tar archive.
pub(crate) struct TarMember {
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
}

/// An HDF5 file that has `arrays` in its root group.
pub(crate) fn hdf5(arrays: &[Hdf5Array]) -> Result<Vec<u8>> {
    let mut file = Hdf5Builder::new();
    for array in arrays {
        file = file.dataset(array.to_dataset());
    }
    Ok(file.into_plan()?.encode(WriteOptions::default())?)
}

/// A NumPy `.npz` archive of arrays, each of which comes with its name.
pub(crate) fn npz(arrays: &[(&str, &Tensor)]) -> Result<Vec<u8>> {
    let mut archive = NpzWriter::new(Cursor::new(Vec::new()));
    for (name, tensor) in arrays {
        archive.tensor(name, tensor)?;
    }
    Ok(archive.finish()?.into_inner())
}

pub(crate) fn tar(members: &[TarMember]) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for member in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(member.bytes.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, &member.name, member.bytes.as_slice())?;
    }
    Ok(archive.into_inner()?)
}

/// A text that has each row as one line of JSON.
pub(crate) fn json_lines(rows: &[serde_json::Value]) -> Vec<u8> {
    rows.iter().map(|row| format!("{row}\n")).collect::<String>().into()
}

// Each image format calls its own encoder, because `RgbImage::write_to` would bring every encoder into the viewer.
pub(crate) fn png(image: &RgbImage) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_with_encoder(PngEncoder::new(&mut bytes))?;
    Ok(bytes.into_inner())
}

pub(crate) fn jpeg(image: &RgbImage) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_with_encoder(JpegEncoder::new(&mut bytes))?;
    Ok(bytes.into_inner())
}

/// Makes an image of `size`, which is its width and height. `colour_at` is given each pixel's column and row, and
/// returns its red, green and blue from 0 to 1.
pub(crate) fn paint_image(size: [u32; 2], colour_at: impl Fn(f32, f32) -> Vec3) -> RgbImage {
    let [width, height] = size;
    RgbImage::from_fn(width, height, |x, y| {
        let colour = colour_at(x as f32, y as f32) * 255.0;
        Rgb(colour.to_array().map(|channel| channel as u8))
    })
}

/// An image's pixels as a uint8 array of shape height × width × 3.
pub(crate) fn image_tensor(image: &RgbImage) -> Tensor {
    Tensor::from_values(&[image.height() as usize, image.width() as usize, 3], image.as_raw())
}
