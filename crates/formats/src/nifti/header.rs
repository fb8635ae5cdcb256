//! The fields of the headers of NIfTI-1, NIfTI-2 and Analyze 7.5, in either byte order.
//!
//! NIfTI-1 gave new meanings to Analyze's unused bytes, and NIfTI-2 has the same fields in wider types. The names of
//! the fields are those of the standards.

use std::array::from_fn;
use std::io::Read;

use patchlens_world::AffineRows;

use crate::bytes::ByteOrder;

/// A header starts with its own size, which tells the version and the byte order.
const VERSION_1_BYTES: usize = 348;
const VERSION_2_BYTES: usize = 540;

/// NIfTI-2's magic ends in these bytes, which a transfer as text would change.
const VERSION_2_LINE_ENDS: [u8; 4] = *b"\r\n\x1a\n";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    Analyze,
    Nifti1,
    Nifti2,
}

pub(super) struct Header {
    pub(super) version: Version,
    pub(super) byte_order: ByteOrder,
    /// Whether the voxels follow the header in its own file.
    pub(super) is_single_file: bool,
    /// The length of each axis. There are one to seven, and none is zero.
    pub(super) shape: Vec<u64>,
    pub(super) datatype: i16,
    /// The qform's handedness, and then the size of a voxel along x, y and z.
    pub(super) pixdim: [f64; 4],
    pub(super) vox_offset: f64,
    pub(super) scl_slope: f64,
    pub(super) scl_inter: f64,
    /// The unit of space as OME-Zarr spells it, or an empty string if the header names none.
    pub(super) unit: &'static str,
    /// The sform and the qform, if their codes say that they are set.
    pub(super) sform: Option<AffineRows>,
    pub(super) qform: Option<Qform>,
}

/// A rotation, as the last three parts of a unit quaternion, and the position of the first voxel.
pub(super) struct Qform {
    pub(super) quatern: [f64; 3],
    pub(super) qoffset: [f64; 3],
}

impl Header {
    /// Reads exactly the header's bytes. The error says what is wrong with them.
    pub(super) fn read(stream: &mut dyn Read) -> Result<Self, Box<dyn std::error::Error>> {
        let mut bytes = vec![0; VERSION_1_BYTES];
        stream.read_exact(&mut bytes)?;
        let mut fields = Fields { byte_order: byte_order(&bytes), bytes };
        if fields.int(0) == VERSION_2_BYTES as i32 {
            fields.bytes.resize(VERSION_2_BYTES, 0);
            stream.read_exact(&mut fields.bytes[VERSION_1_BYTES..])?;
            return Ok(Self::version_2(&fields)?);
        }
        let header = match &fields.bytes[344..] {
            b"n+1\0" | b"ni1\0" => Self::version_1(&fields),
            _ if fields.int(0) == VERSION_1_BYTES as i32 => Self::analyze(&fields),
            _ => Err("it starts with no header of NIfTI or Analyze".into()),
        };
        Ok(header?)
    }

    pub(super) fn size_bytes(&self) -> u64 {
        if self.version == Version::Nifti2 { VERSION_2_BYTES as u64 } else { VERSION_1_BYTES as u64 }
    }

    fn version_1(fields: &Fields) -> Result<Self, String> {
        let sform = [280, 296, 312].map(|offset| fields.floats(offset));
        let qform = Qform { quatern: fields.floats(256), qoffset: fields.floats(268) };
        Ok(Self {
            version: Version::Nifti1,
            is_single_file: fields.bytes[345] == b'+',
            scl_slope: fields.float(112),
            scl_inter: fields.float(116),
            unit: unit_of_code(fields.bytes[123].into()),
            qform: if_set(fields.short(252).into(), qform),
            sform: if_set(fields.short(254).into(), sform),
            ..Self::analyze(fields)?
        })
    }

    fn version_2(fields: &Fields) -> Result<Self, String> {
        if !matches!(&fields.bytes[4..8], b"n+2\0" | b"ni2\0") {
            return Err("it lacks the magic of NIfTI-2".into());
        }
        if ![VERSION_2_LINE_ENDS, [0; 4]].iter().any(|ends| fields.bytes[8..12] == *ends) {
            return Err("its line ends were converted, as when a file is copied as text".into());
        }
        let sform = [400, 432, 464].map(|offset| fields.doubles(offset));
        let qform = Qform { quatern: fields.doubles(352), qoffset: fields.doubles(376) };
        let [scl_slope, scl_inter] = fields.doubles(176);
        Ok(Self {
            version: Version::Nifti2,
            byte_order: fields.byte_order,
            is_single_file: fields.bytes[5] == b'+',
            shape: shape_of_dim(from_fn(|number| fields.long(16 + 8 * number)))?,
            datatype: fields.short(12),
            pixdim: fields.doubles(104),
            vox_offset: fields.long(168) as f64,
            scl_slope,
            scl_inter,
            unit: unit_of_code(fields.int(500)),
            qform: if_set(fields.int(344), qform),
            sform: if_set(fields.int(348), sform),
        })
    }

    /// Analyze has a code for the orientation, but its writers disagree on left and right, so it is not read.
    fn analyze(fields: &Fields) -> Result<Self, String> {
        let Scaling { slope, intercept } = analyze_scaling(fields);
        Ok(Self {
            version: Version::Analyze,
            byte_order: fields.byte_order,
            is_single_file: false,
            shape: shape_of_dim(from_fn(|number| fields.short(40 + 2 * number).into()))?,
            datatype: fields.short(70),
            pixdim: fields.floats(76),
            vox_offset: fields.float(108),
            scl_slope: slope,
            scl_inter: intercept,
            unit: match &fields.bytes[56..58] {
                b"um" => "micrometer",
                b"mm" => "millimeter",
                b"cm" => "centimeter",
                _ => "",
            },
            sform: None,
            qform: None,
        })
    }
}

/// The order in which the header's size is a known one. Some writers leave the size unset, so otherwise it is the order
/// in which the number of axes is small.
fn byte_order(bytes: &[u8]) -> ByteOrder {
    let is_size = |to_bytes: fn(u32) -> [u8; 4]| {
        [VERSION_1_BYTES, VERSION_2_BYTES].iter().any(|&size| bytes.starts_with(&to_bytes(size as u32)))
    };
    ByteOrder::big_if(is_size(u32::to_be_bytes) || (!is_size(u32::to_le_bytes) && bytes[41] != 0))
}

/// `dim` has the number of axes, and then their lengths.
fn shape_of_dim(dim: [i64; 8]) -> Result<Vec<u64>, String> {
    let rank @ 1..=7 = dim[0] else { return Err(format!("it claims to have {} axes", dim[0])) };
    let lengths = &dim[1..=rank as usize];
    if lengths.iter().any(|&len| len < 1) {
        return Err(format!("its axes have the lengths {lengths:?}"));
    }
    Ok(lengths.iter().map(|&len| len as u64).collect())
}

/// The three low bits of `xyzt_units` give the unit of space, and the others that of time.
fn unit_of_code(xyzt_units: i32) -> &'static str {
    match xyzt_units & 0b111 {
        1 => "meter",
        2 => "millimeter",
        3 => "micrometer",
        _ => "",
    }
}

/// A transform counts only if its code is one of the five that name a world.
fn if_set<T>(code: i32, transform: T) -> Option<T> {
    if (1..=5).contains(&code) { Some(transform) } else { None }
}

struct Scaling {
    slope: f64,
    intercept: f64,
}

/// SPM keeps a slope and an intercept in two unused fields. Without them, the range of the stored values is mapped to
/// the calibrated range, if the header has both. This is also how nibabel reads Analyze.
fn analyze_scaling(fields: &Fields) -> Scaling {
    let [slope, intercept] = fields.floats(112);
    if slope.is_finite() && slope != 0.0 {
        return Scaling { slope, intercept: if intercept.is_finite() { intercept } else { 0.0 } };
    }
    let [cal_max, cal_min] = fields.floats(124);
    let [glmax, glmin] = [140, 144].map(|offset| f64::from(fields.int(offset)));
    let slope = (cal_max - cal_min) / (glmax - glmin);
    if slope.is_normal() {
        Scaling { slope, intercept: cal_min - slope * glmin }
    } else {
        Scaling { slope: 1.0, intercept: 0.0 }
    }
}

/// The bytes of a header, from which numbers of C's types are read by their offsets.
struct Fields {
    bytes: Vec<u8>,
    byte_order: ByteOrder,
}

impl Fields {
    fn little_endian<const N: usize>(&self, offset: usize) -> [u8; N] {
        let bytes = self.byte_order.to_little_endian(self.bytes[offset..offset + N].into(), N);
        from_fn(|number| bytes[number])
    }

    fn short(&self, offset: usize) -> i16 {
        i16::from_le_bytes(self.little_endian(offset))
    }

    fn int(&self, offset: usize) -> i32 {
        i32::from_le_bytes(self.little_endian(offset))
    }

    fn long(&self, offset: usize) -> i64 {
        i64::from_le_bytes(self.little_endian(offset))
    }

    fn float(&self, offset: usize) -> f64 {
        f32::from_le_bytes(self.little_endian(offset)).into()
    }

    fn floats<const N: usize>(&self, offset: usize) -> [f64; N] {
        from_fn(|number| self.float(offset + 4 * number))
    }

    fn doubles<const N: usize>(&self, offset: usize) -> [f64; N] {
        from_fn(|number| f64::from_le_bytes(self.little_endian(offset + 8 * number)))
    }
}
