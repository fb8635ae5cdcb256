//! The demos' files, in the formats that real datasets come in.

use std::io::Cursor;

use glam::Vec3;
use hdf5_writer::{ByteOrder, DatasetBuilder, Datatype, FilterDescription, Hdf5Builder, WriteOptions};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ImageFormat, Rgb, RgbImage};
use patchlens_compute::Tensor;
use patchlens_formats::npz::NpzWriter;

use crate::Result;

const GZIP: u16 = 1;

/// Each tensor has its name, and whether it is compressed.
pub(crate) fn hdf5(datasets: &[(&str, &Tensor, bool)]) -> Result<Vec<u8>> {
    let mut file = Hdf5Builder::new();
    for &(name, tensor, gzip) in datasets {
        let (size, byte_order) = (tensor.dtype().size_bytes() as u8, ByteOrder::LittleEndian);
        let datatype = match tensor.dtype().kind() {
            'f' => Datatype::FloatingPoint { size, byte_order },
            kind => Datatype::FixedPoint { size, signed: kind == 'i', byte_order },
        };
        let shape = Vec::from_iter(tensor.shape().iter().map(|&len| len as u64));
        let mut dataset = DatasetBuilder::new(name, datatype, shape.clone()).raw_data(tensor.bytes());
        if gzip {
            let chunk_shape = Vec::from_iter(shape.iter().map(|&len| len.clamp(1, 32)));
            dataset =
                dataset.chunked(chunk_shape).filter(FilterDescription { id: GZIP, name: None, client_data: vec![1] });
        }
        file = file.dataset(dataset);
    }
    Ok(file.into_plan()?.encode(WriteOptions::default())?)
}

pub(crate) fn npz(arrays: &[(&str, &Tensor)]) -> Result<Vec<u8>> {
    let mut npz = NpzWriter::new(Cursor::new(Vec::new()));
    arrays.iter().try_for_each(|(name, tensor)| npz.tensor(name, tensor))?;
    Ok(npz.finish()?.into_inner())
}

pub(crate) fn tar(members: &[(String, Vec<u8>)]) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, name, &bytes[..])?;
    }
    Ok(tar.into_inner()?)
}

pub(crate) fn json_lines(rows: &[serde_json::Value]) -> Vec<u8> {
    rows.iter().map(|row| format!("{row}\n")).collect::<String>().into()
}

/// `colour` runs from 0 to 1, and is given each pixel's column and row.
pub(crate) fn painted([width, height]: [u32; 2], colour: impl Fn(f32, f32) -> Vec3) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| Rgb((colour(x as f32, y as f32) * 255.0).to_array().map(|part| part as u8)))
}

pub(crate) fn encoded(image: &RgbImage, format: ImageFormat) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    // `write_to` would bring every encoder into the viewer.
    match format {
        ImageFormat::Png => image.write_with_encoder(PngEncoder::new(&mut bytes))?,
        _ => image.write_with_encoder(JpegEncoder::new(&mut bytes))?,
    }
    Ok(bytes.into_inner())
}

pub(crate) fn pixels(image: &RgbImage) -> Tensor {
    Tensor::from_values(&[image.height() as usize, image.width() as usize, 3], image.as_raw())
}
