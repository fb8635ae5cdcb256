//! NIfTI-1 volumes, uncompressed or gzipped, with the values and the order of axes that nibabel gives.

mod geometry;
mod scaled;

use std::fmt::Display;
use std::io::Read;
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use nifti::{Endianness, NiftiHeader, NiftiType};
use patchlens_compute::DType;
use scaled::Scaled;

use crate::array::Contiguous;
use crate::bytes::ByteOrder;
use crate::container::{ArrayFile, FileStart, Format, OpenRequest, Signature};
use crate::source::{Inflated, Stream, Wrapping};
use crate::{Array, ArrayInfo, Blob, Error, Item, NumericArray, Result, unsupported};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const EXTENSIONS: &[&str] = &["nii", "gz"];

/// A header starts with its own size, which tells the version.
const HEADER_BYTES: usize = 348;
const VERSION_2_HEADER_BYTES: u32 = 540;

/// The header is followed by four bytes that say whether it has extensions, so no voxel lies before this.
const MIN_VOXEL_OFFSET: u64 = HEADER_BYTES as u64 + 4;

pub(crate) const FORMAT: Format = Format {
    name: "NIfTI",
    signature: Signature::FirstBytes(is_gzipped_nifti),
    extensions: EXTENSIONS,
    refused_extensions: &["hdr"],
    extension_from_first_bytes: |_| None,
    is_always_single_array: true,
    joins_series: false,
    open: NiftiFile::open,
};

/// Gzip's magic does not say what is inside, so the extension must agree.
fn is_gzipped_nifti(start: &FileStart) -> bool {
    start.bytes.starts_with(GZIP_MAGIC) && EXTENSIONS.contains(&start.extension.as_str())
}

struct NiftiFile {
    blob: Arc<dyn Blob>,
    is_gzipped: bool,
}

impl ArrayFile for NiftiFile {
    fn item(&self, _: &str) -> Result<Item> {
        let header = self.read_header()?;
        self.check_scaling(&header)?;
        let array = Scaled::wrap(self.stored_voxels(&header)?, header.scl_slope.into(), header.scl_inter.into());
        let rank = array.info().shape.len();
        Ok(Item::Numbers(NumericArray {
            array,
            axes: geometry::axes(rank).map(Into::into),
            spacing: Some((geometry::spacing(&header, rank), geometry::unit(&header).into())),
            origin: None,
            affine: geometry::affine(&header),
            levels: Vec::new(),
        }))
    }
}

impl NiftiFile {
    fn open(request: OpenRequest) -> Result<Box<dyn ArrayFile>> {
        Ok(Box::new(Self { blob: request.files.first().clone(), is_gzipped: is_gzipped_nifti(&request.start) }))
    }

    fn damaged(&self, cause: impl Display) -> Error {
        Error::damaged(self.blob.name(), format!("this is no sound NIfTI file ({cause})"))
    }

    fn read_header(&self) -> Result<NiftiHeader> {
        let mut bytes = [0; HEADER_BYTES];
        let stream = Stream::of_blob(&*self.blob)?;
        let mut stream: Box<dyn Read + '_> =
            if self.is_gzipped { Box::new(MultiGzDecoder::new(stream)) } else { Box::new(stream) };
        stream.read_exact(&mut bytes).map_err(|cause| self.damaged(cause))?;
        let is_version_2 = bytes.starts_with(&VERSION_2_HEADER_BYTES.to_le_bytes())
            || bytes.starts_with(&VERSION_2_HEADER_BYTES.to_be_bytes());
        if is_version_2 {
            return Err(unsupported::nifti_2(self.blob.name()));
        }
        let header = NiftiHeader::from_reader(&bytes[..]).map_err(|cause| self.damaged(cause))?;
        // The magic is `n+1` if the voxels follow the header, and `ni1` if they are in another file.
        if header.magic[1] != b'+' {
            let cause = "its values are in a separate .img file; save it as one .nii with nibabel";
            return Err(Error::unsupported(self.blob.name(), cause));
        }
        // Some writers leave the offset unset. The voxels then follow the header, unless extensions come between.
        if (header.vox_offset as u64) < MIN_VOXEL_OFFSET {
            let mut has_extensions = [0];
            stream.read_exact(&mut has_extensions).map_err(|cause| self.damaged(cause))?;
            if has_extensions != [0] || header.vox_offset >= HEADER_BYTES as f32 {
                let offset = header.vox_offset;
                return Err(self.damaged(format!("vox_offset is {offset}, so it is unknown where the voxels start")));
            }
        }
        Ok(header)
    }

    /// Fails if there is a slope and no usable intercept. Some readers then scale the values and others do not.
    fn check_scaling(&self, header: &NiftiHeader) -> Result<()> {
        let slope = header.scl_slope;
        let intercept = header.scl_inter;
        let has_slope = slope.is_finite() && slope != 0.0;
        let changes_nothing = slope == 1.0 && intercept.is_nan();
        if has_slope && !intercept.is_finite() && !changes_nothing {
            return Err(self.damaged(format!("scl_slope is {slope} but scl_inter is {intercept}")));
        }
        Ok(())
    }

    fn dtype(&self, header: &NiftiHeader) -> Result<DType> {
        Ok(match header.data_type().map_err(|cause| self.damaged(cause))? {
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
            other => {
                let cause = format!("it holds {other:?} values, not plain numbers");
                return Err(Error::unsupported(self.blob.name(), cause));
            }
        })
    }

    /// The voxels as the file has them, before the header's slope and intercept are applied.
    fn stored_voxels(&self, header: &NiftiHeader) -> Result<Arc<dyn Array>> {
        let dtype = self.dtype(header)?;
        let shape = header.dim().map_err(|cause| self.damaged(cause))?.iter().map(|&len| len.into()).collect();
        let info = ArrayInfo::unchunked(shape, dtype);
        let offset = (header.vox_offset as u64).max(MIN_VOXEL_OFFSET);
        let mut blob = self.blob.clone();
        if self.is_gzipped {
            let inflated_bytes = offset.saturating_add(info.size_bytes());
            blob = Arc::new(Inflated::new(blob, Wrapping::Gzip, inflated_bytes, Arc::default())?);
        }
        Contiguous::column_major(blob, info, offset, ByteOrder::big_if(header.endianness == Endianness::Big))
    }
}
