//! Just enough of a NIfTI-1 writer for the knee demo: a shape, a dtype, a spacing and the affine of a right knee.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use glam::Vec3;
use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{DType, Tensor};

use crate::Result;

/// The size of the header proper.
const HEADER_BYTES: u32 = 348;
/// Where the voxels start. The four bytes after the header say that it has no extensions.
const VOXELS_OFFSET: usize = 352;

// The offsets of the header's members, under the names that the specification gives them.
const SIZEOF_HDR: usize = 0;
const DIM: usize = 40;
const DATATYPE: usize = 70;
const BITPIX: usize = 72;
/// The offset of `pixdim[1]`, the first spacing.
const PIXDIM_1: usize = 80;
const VOX_OFFSET: usize = 108;
const XYZT_UNITS: usize = 123;
const SFORM_CODE: usize = 254;
/// The offset of `srow_x`, which `srow_y` and `srow_z` follow.
const SROW_X: usize = 280;
const MAGIC: usize = 344;

// The specification's codes.
const DATATYPE_UINT8: u16 = 2;
const DATATYPE_FLOAT32: u16 = 16;
const UNITS_MM: u8 = 2;
const XFORM_SCANNER_ANAT: u16 = 1;

/// Encodes a float32 or uint8 volume, whose axes are x, y and z, as a `.nii.gz` file.
pub(crate) fn encode(volume: &Tensor, spacing_mm: Vec3) -> Result<Vec<u8>> {
    let shape: [usize; 3] = volume.shape().try_into()?;
    let mut contents = header(shape, volume.dtype(), spacing_mm).to_vec();
    contents.extend(with_x_fastest(volume, shape));
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&contents)?;
    Ok(gzip.finish()?)
}

fn header(shape: [usize; 3], dtype: DType, spacing_mm: Vec3) -> [u8; VOXELS_OFFSET] {
    let [width, height, depth] = shape.map(|len| len as u16);
    // The number of axes comes first, and then the lengths of all seven that are possible.
    let dim = [3, width, height, depth, 1, 1, 1, 1];
    let datatype = if dtype == DType::Float32 { DATATYPE_FLOAT32 } else { DATATYPE_UINT8 };
    let bits_per_voxel = 8 * dtype.size_bytes() as u16;

    let mut header = [0; VOXELS_OFFSET];
    let mut set = |offset: usize, bytes: &[u8]| header[offset..][..bytes.len()].copy_from_slice(bytes);
    set(SIZEOF_HDR, &HEADER_BYTES.to_le_bytes());
    set(DIM, dim.map(u16::to_le_bytes).as_flattened());
    set(DATATYPE, &datatype.to_le_bytes());
    set(BITPIX, &bits_per_voxel.to_le_bytes());
    set(PIXDIM_1, spacing_mm.to_array().map(f32::to_le_bytes).as_flattened());
    set(VOX_OFFSET, &(VOXELS_OFFSET as f32).to_le_bytes());
    set(XYZT_UNITS, &[UNITS_MM]);
    set(SFORM_CODE, &XFORM_SCANNER_ANAT.to_le_bytes());
    set(SROW_X, &Vec::from_iter(affine(shape, spacing_mm).into_iter().flatten().flat_map(f32::to_le_bytes)));
    set(MAGIC, b"n+1\0");
    header
}

/// The rows of the map to the patient's right, front and top, with the middle of the volume at zero. The model's x runs
/// to the back, its y to the foot and its z to the outer side, which for a right knee is the orientation PIR.
fn affine(shape: [usize; 3], spacing_mm: Vec3) -> [[f32; 4]; 3] {
    let middle_mm = Vec3::from_array(shape.map(|len| (len as f32 - 1.0) / 2.0)) * spacing_mm;
    [
        [0.0, 0.0, spacing_mm.z, -middle_mm.z],
        [-spacing_mm.x, 0.0, 0.0, middle_mm.x],
        [0.0, -spacing_mm.y, 0.0, middle_mm.y],
    ]
}

/// The volume's bytes in NIfTI's order, in which x varies fastest. In a tensor it is z that does.
fn with_x_fastest(volume: &Tensor, shape: [usize; 3]) -> Vec<u8> {
    let [width, height, depth] = shape;
    let reversed_shape = [depth, height, width];
    let from = Layout::row_major(&shape).permuted(&[2, 1, 0]);
    let to = Layout::row_major(&reversed_shape);
    let mut bytes = vec![0; volume.bytes().len()];
    strided::copy(volume.dtype().size_bytes(), &reversed_shape, (volume.bytes(), &from), (&mut bytes, &to));
    bytes
}
