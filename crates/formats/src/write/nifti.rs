//! Writing a gzipped NIfTI-1 file. The names of the offsets are those of the standard's header.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use patchlens_compute::DType;
use patchlens_world::{DAffine3, DMat3, DQuat, DVec3, WorldMap, unit_factor};

use super::Raster;

const HEADER_BYTES: usize = 348;

/// The values follow the header and four bytes which say that it has no extensions.
const VALUES_OFFSET: usize = HEADER_BYTES + 4;

const DIM: usize = 40;
const DATATYPE: usize = 70;
const PIXDIM: usize = 76;
const VOX_OFFSET: usize = 108;
const XYZT_UNITS: usize = 123;
const QFORM_CODE: usize = 252;
const SFORM_CODE: usize = 254;
const QUATERN_B: usize = 256;
const SROW_X: usize = 280;
const MAGIC: usize = 344;

/// The code of a matrix that leads to the scanner's coordinates.
const SCANNER: i16 = 1;

/// The units that a header can name, in the order of their codes from 1.
const UNITS: [&str; 3] = ["meter", "millimeter", "micrometer"];

/// Axes whose cosines are below this are at right angles, which is all that a quaternion can say.
const MAX_COSINE: f64 = 1e-4;

struct Header([u8; VALUES_OFFSET]);

impl Header {
    fn put(&mut self, offset: usize, bytes: impl IntoIterator<Item = u8>) {
        for (target, byte) in self.0[offset..].iter_mut().zip(bytes) {
            *target = byte;
        }
    }

    fn put_shorts(&mut self, offset: usize, numbers: &[i16]) {
        self.put(offset, numbers.iter().flat_map(|number| number.to_le_bytes()));
    }

    fn put_floats(&mut self, offset: usize, numbers: &[f64]) {
        self.put(offset, numbers.iter().flat_map(|&number| (number as f32).to_le_bytes()));
    }

    fn put_place(&mut self, world: WorldMap) {
        let DAffine3 { matrix3, translation } = world.world_from_voxel;
        let steps = [matrix3.x_axis, matrix3.y_axis, matrix3.z_axis];
        let [x_size, y_size, z_size] = steps.map(DVec3::length);
        let handedness = matrix3.determinant().signum();
        self.put_floats(PIXDIM, &[handedness, x_size, y_size, z_size, 1.0, 1.0, 1.0, 1.0]);
        self.put_shorts(SFORM_CODE, &[SCANNER]);
        self.put_floats(SROW_X, world.rows().as_flattened());

        let [x, y, z] = steps.map(DVec3::normalize);
        if [x.dot(y), y.dot(z), z.dot(x)].iter().all(|cosine| cosine.abs() < MAX_COSINE) {
            let rotation = DQuat::from_mat3(&DMat3::from_cols(x, y, z * handedness)).normalize();
            // The header leaves out the quaternion's real part, and takes it to be positive.
            let imaginary = rotation.xyz() * rotation.w.signum();
            self.put_shorts(QFORM_CODE, &[SCANNER]);
            self.put_floats(QUATERN_B, [imaginary.to_array(), translation.to_array()].as_flattened());
        }
    }
}

/// The bytes of a `.nii.gz` file, with any channels as its fourth axis. An error is why the array cannot be one.
pub fn nifti(raster: &Raster) -> Result<Vec<u8>, String> {
    let [x_len, y_len, z_len] = raster.lens();
    let rank = if raster.channels() > 1 { 4 } else { 2 + usize::from(raster.is_volume) };
    let dim = [rank, x_len, y_len, z_len, raster.channels(), 1, 1, 1].map(i16::try_from);
    let dim: Vec<i16> = dim.into_iter().collect::<Result<_, _>>().map_err(|_| "a NIfTI file's axes end at 32,767")?;
    let dtype = raster.values.dtype();
    let datatype = match dtype {
        DType::Uint8 => 2,
        DType::Int32 => 8,
        DType::Float32 => 16,
        DType::Uint16 => 512,
        _ => return Err(format!("{dtype} is not written as NIfTI")),
    };

    let mut header = Header([0; VALUES_OFFSET]);
    header.put(0, (HEADER_BYTES as i32).to_le_bytes());
    header.put_shorts(DIM, &dim);
    header.put_shorts(DATATYPE, &[datatype, 8 * dtype.size_bytes() as i16]);
    // A slope of 1 follows the offset.
    header.put_floats(VOX_OFFSET, &[VALUES_OFFSET as f64, 1.0]);
    header.put(MAGIC, *b"n+1\0");

    let mut world = raster.world;
    let mut unit = raster.unit.unwrap_or_default();
    if let Some(factor) = unit_factor(unit, UNITS[1]).filter(|_| !UNITS.contains(&unit)) {
        world.world_from_voxel = DAffine3::from_scale(DVec3::splat(factor)) * world.world_from_voxel;
        unit = UNITS[1];
    }
    header.put(XYZT_UNITS, UNITS.iter().position(|&known| known == unit).map(|index| index as u8 + 1));
    header.put_place(world);

    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    let written = encoder.write_all(&header.0).and_then(|()| encoder.write_all(raster.values.bytes()));
    written.and_then(|()| encoder.finish()).map_err(|cause| cause.to_string())
}
