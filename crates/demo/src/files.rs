//! The demos' files, in the formats that real datasets come in.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use glam::Vec3;
use image::{ImageFormat, Rgb, RgbImage};
use patchlens_compute::Tensor;
use patchlens_formats::npz::NpzWriter;

use crate::Result;

pub(crate) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result {
    path.parent().map(fs::create_dir_all).transpose()?;
    Ok(fs::write(path, bytes)?)
}

/// Each tensor has its name, and whether it is compressed.
pub(crate) fn hdf5(path: &Path, datasets: &[(&str, &Tensor, bool)]) -> Result {
    path.parent().map(fs::create_dir_all).transpose()?;
    Ok(patchlens_pack::libhdf5::write(path, datasets)?)
}

pub(crate) fn npz(path: &Path, arrays: &[(&str, &Tensor)]) -> Result {
    let mut npz = NpzWriter::new(Cursor::new(Vec::new()));
    arrays.iter().try_for_each(|(name, tensor)| npz.tensor(name, tensor))?;
    write(path, npz.finish()?.into_inner())
}

pub(crate) fn tar(path: &Path, members: &[(String, Vec<u8>)]) -> Result {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, name, &bytes[..])?;
    }
    write(path, tar.into_inner()?)
}

pub(crate) fn json_lines(path: &Path, rows: &[serde_json::Value]) -> Result {
    write(path, rows.iter().map(|row| format!("{row}\n")).collect::<String>())
}

/// `colour` runs from 0 to 1, and is given each pixel's column and row.
pub(crate) fn painted([width, height]: [u32; 2], colour: impl Fn(f32, f32) -> Vec3) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| Rgb((colour(x as f32, y as f32) * 255.0).to_array().map(|part| part as u8)))
}

pub(crate) fn encoded(image: &RgbImage, format: ImageFormat) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format)?;
    Ok(bytes.into_inner())
}

pub(crate) fn pixels(image: &RgbImage) -> Tensor {
    Tensor::from_values(&[image.height() as usize, image.width() as usize, 3], image.as_raw())
}
