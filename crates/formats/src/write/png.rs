//! Writing ids as a grey PNG image.

use patchlens_compute::DType;

use super::Raster;

/// The bytes of a PNG file. An error is why the array cannot be one.
pub fn png(raster: &Raster) -> Result<Vec<u8>, String> {
    let [width, height, depth] = raster.lens();
    if depth > 1 || raster.channels() > 1 {
        return Err("a PNG file holds one plane".into());
    }
    let (bit_depth, samples) = match raster.values.dtype() {
        DType::Uint8 => (png::BitDepth::Eight, raster.values.bytes().to_vec()),
        DType::Uint16 => {
            (png::BitDepth::Sixteen, raster.values.values::<u16>().iter().flat_map(|id| id.to_be_bytes()).collect())
        }
        _ => return Err("a PNG file holds ids from 0 to 65,535".into()),
    };
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_depth(bit_depth);
    let mut writer = encoder.write_header().map_err(|cause| cause.to_string())?;
    writer.write_image_data(&samples).and_then(|()| writer.finish()).map_err(|cause| cause.to_string())?;
    Ok(file)
}
