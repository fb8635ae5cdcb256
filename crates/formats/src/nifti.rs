//! NIfTI-1 volumes, plain or gzipped, with the values and axis order that nibabel gives.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use nifti::{Endianness, NiftiHeader, NiftiType};
use patchlens_compute::{DType, Fresh, convert};

use crate::contiguous::Contiguous;
use crate::parts::extents_under;
use crate::source::{Inflated, Stream, Wrapping};
use crate::{
    Array, ArrayInfo, Blob, Content, Error, Extent, Numbers, Piece, Region, Result, Stored, foreign, read_region,
};

const HEADER_BYTES: usize = 348;
const VERSION_2_BYTES: u32 = 540;

pub(crate) fn open(mut blob: Arc<dyn Blob>, is_gzipped: bool) -> Result<Numbers> {
    let name = blob.name().to_owned();
    let damaged =
        |cause: &dyn std::fmt::Display| Error::damaged(&name, format!("this is no sound NIfTI file ({cause})"));
    let (mut bytes, mut stream) = ([0; HEADER_BYTES], Stream::of_blob(&*blob)?);
    let read = if is_gzipped {
        MultiGzDecoder::new(&mut stream).read_exact(&mut bytes)
    } else {
        stream.read_exact(&mut bytes)
    };
    drop(stream);
    read.map_err(|cause| damaged(&cause))?;
    if [VERSION_2_BYTES.to_le_bytes(), VERSION_2_BYTES.to_be_bytes()].iter().any(|size| bytes.starts_with(size)) {
        return Err(foreign::nifti_2(&name));
    }
    let header = NiftiHeader::from_reader(&bytes[..]).map_err(|cause| damaged(&cause))?;
    if header.magic[1] != b'+' {
        return Err(Error::unsupported(
            &name,
            "its values are in a separate .img file; save it as one .nii with nibabel",
        ));
    }
    let dtype = match header.data_type().map_err(|cause| damaged(&cause))? {
        NiftiType::Uint8 => DType::Uint8,
        NiftiType::Uint16 => DType::Uint16,
        NiftiType::Uint32 => DType::Uint32,
        NiftiType::Uint64 => DType::Uint64,
        NiftiType::Int8 => DType::Int8,
        NiftiType::Int16 => DType::Int16,
        NiftiType::Int32 => DType::Int32,
        NiftiType::Int64 => DType::Int64,
        NiftiType::Float32 => DType::Float32,
        NiftiType::Float64 => DType::Float64,
        other => return Err(Error::unsupported(&name, format!("it holds {other:?} values, not plain numbers"))),
    };
    let shape: Vec<u64> = header.dim().map_err(|cause| damaged(&cause))?.iter().map(|&len| len.into()).collect();
    let (rank, info) = (shape.len(), ArrayInfo::unchunked(shape, dtype));
    let offset = (header.vox_offset as u64).max(HEADER_BYTES as u64 + 4);
    if is_gzipped {
        blob = Arc::new(Inflated::new(blob, Wrapping::Gzip, offset.saturating_add(info.size_bytes()), Arc::default())?);
    }
    let mut array = Contiguous::column_major(blob, info, offset, header.endianness == Endianness::Big)?;
    let (slope, intercept) = (f64::from(header.scl_slope), f64::from(header.scl_inter));
    if slope.is_normal() && intercept.is_finite() && (slope, intercept) != (1.0, 0.0) {
        let info = ArrayInfo { dtype: DType::Float64, ..array.info().clone() };
        array = Arc::new(Scaled { stored: array, info, slope, intercept });
    }
    let unit = ["", "meter", "millimeter", "micrometer"].get(usize::from(header.xyzt_units & 7)).unwrap_or(&"");
    Ok(Numbers {
        array,
        axes: ["xy", "xyz", "xyzc", "xyztc"].into_iter().find(|axes| axes.len() == rank).map(Into::into),
        levels: Vec::new(),
        spacing: Some((
            header.pixdim[1..=rank.min(3)].iter().map(|step| decimal(step.abs())).collect(),
            unit.to_string(),
        )),
        affine: affine(&header),
    })
}

/// 0.7, where widening would give 0.699999988.
fn decimal(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(value.into())
}

/// From the header's matrix, or else from its quaternion.
fn affine(header: &NiftiHeader) -> Option<[[f64; 4]; 3]> {
    let rows = if header.sform_code > 0 {
        [header.srow_x, header.srow_y, header.srow_z].map(|row| row.map(f64::from))
    } else if header.qform_code > 0 {
        let [b, c, d] = [header.quatern_b, header.quatern_c, header.quatern_d].map(f64::from);
        let a = (1.0 - b * b - c * c - d * d).max(0.0).sqrt();
        let rotation = [
            [a * a + b * b - c * c - d * d, 2.0 * (b * c - a * d), 2.0 * (b * d + a * c)],
            [2.0 * (b * c + a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d - a * b)],
            [2.0 * (b * d - a * c), 2.0 * (c * d + a * b), a * a + d * d - b * b - c * c],
        ];
        let [sign, x, y, z, ..] = header.pixdim.map(f64::from);
        let (z, origin) = (if sign < 0.0 { -z } else { z }, [header.quatern_x, header.quatern_y, header.quatern_z]);
        [0, 1, 2].map(|n| [rotation[n][0] * x, rotation[n][1] * y, rotation[n][2] * z, origin[n].into()])
    } else {
        return None;
    };
    rows.as_flattened().iter().all(|value| value.is_finite()).then_some(rows)
}

struct Scaled {
    stored: Arc<dyn Array>,
    info: ArrayInfo,
    slope: f64,
    intercept: f64,
}

impl Array for Scaled {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn stored(&self) -> Stored {
        Stored { filters: vec!["scaled".into()], ..self.stored.stored() }
    }

    fn indexes(&self, region: &Region) -> Result<Vec<Extent>> {
        extents_under(&*self.stored, region)
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        Ok(vec![Piece::row_major(region.clone(), Content::Held)])
    }

    fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let stored = convert(&read_region(&*self.stored, &piece.region)?, DType::Float64, &Fresh);
        Ok(stored
            .values::<f64>()
            .iter()
            .flat_map(|value| (value * self.slope + self.intercept).to_le_bytes())
            .collect())
    }
}
