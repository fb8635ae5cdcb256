//! NIfTI-1, NIfTI-2 and Analyze 7.5 volumes, with the values and the order of axes that nibabel gives. A volume is one
//! file or a pair, and any of them may be gzipped.

mod geometry;
mod header;
mod pair;
mod scaled;

use std::fmt::Display;
use std::io::Read;
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use header::Header;
pub use pair::PairName;
use patchlens_compute::DType;
use scaled::Scaled;

use crate::array::Contiguous;
use crate::container::{ArrayFile, FileStart, Format, OpenRequest, Signature};
use crate::error::none_if_missing;
use crate::source::{Inflated, Stream, Wrapping};
use crate::{Array, ArrayInfo, Blob, Error, FileSet, Item, NumericArray, Result, Transposed, extension, unsupported};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// In a single file, the header is followed by this many bytes that say whether it has extensions.
const EXTENSION_FLAG_BYTES: u64 = 4;

pub(crate) const FORMAT: Format = Format {
    name: "NIfTI",
    signature: Signature::FirstBytes(is_gzipped_nifti),
    extensions: &["nii", "gz", "hdr", "img"],
    refused_extensions: &[],
    extension_from_first_bytes: |_| None,
    is_always_single_array: true,
    joins_series: false,
    open: NiftiFile::open,
};

/// Gzip's magic does not say what is inside, so the extension must agree.
fn is_gzipped_nifti(start: &FileStart) -> bool {
    start.bytes.starts_with(GZIP_MAGIC) && matches!(start.extension.as_str(), "nii" | "gz")
}

/// A file that has the header, the voxels, or both.
#[derive(Clone)]
struct Part {
    blob: Arc<dyn Blob>,
    is_gzipped: bool,
}

struct NiftiFile {
    files: FileSet,
    /// The file that was opened, which may be either of a pair.
    first: Part,
}

/// What one voxel holds.
struct VoxelType {
    dtype: DType,
    /// The number of colours, if the voxel is RGB or RGBA.
    colours: Option<u64>,
}

impl ArrayFile for NiftiFile {
    fn item(&self, _: &str) -> Result<Item> {
        let is_voxel_file = self.pair_name().is_some_and(|name| !name.is_header);
        let header_part = if is_voxel_file { self.partner()? } else { self.first.clone() };
        let header = header_part.read_header()?;
        let voxel_part = match (header.is_single_file, is_voxel_file) {
            (true, true) => return Err(header_part.damaged("it says that it holds the voxels itself")),
            (false, false) => self.partner()?,
            _ => self.first.clone(),
        };
        let voxel_type = header_part.voxel_type(&header)?;
        let mut array = voxel_part.stored_voxels(&header, &voxel_type)?;
        // The standard says that colours are never scaled.
        if voxel_type.colours.is_none() {
            header_part.check_scaling(&header)?;
            array = Scaled::wrap(array, header.scl_slope, header.scl_inter);
        }
        let qform = geometry::qform(&header);
        let affine = geometry::sform(&header).or(qform);
        let spacing = geometry::spacing(&header, affine);
        let has_spacing = spacing.iter().all(|size| size.is_normal());
        Ok(Item::Numbers(NumericArray {
            array,
            axes: geometry::axes(&header, voxel_type.colours.is_some()).map(Into::into),
            spacing: if has_spacing { Some((spacing, header.unit.into())) } else { None },
            origin: None,
            affine,
            qform: qform.filter(|_| qform != affine),
            levels: Vec::new(),
            channel_settings: Vec::new(),
        }))
    }
}

impl NiftiFile {
    fn open(request: OpenRequest) -> Result<Box<dyn ArrayFile>> {
        let first = Part { blob: request.files.first().clone(), is_gzipped: is_gzipped_nifti(&request.start) };
        Ok(Box::new(Self { files: request.files, first }))
    }

    fn pair_name(&self) -> Option<PairName<'_>> {
        PairName::parse(self.files.first_name())
    }

    /// The other file of the pair.
    fn partner(&self) -> Result<Part> {
        let Some(name) = self.pair_name() else {
            return Err(self.first.damaged("it has the header of a .hdr file, whose voxels are in an .img file"));
        };
        let candidates = name.partners();
        for candidate in &candidates {
            let opened = self.files.sibling(candidate).and_then(|blob| Ok((FileStart::read(&*blob)?, blob)));
            let Some((start, blob)) = none_if_missing(opened)? else { continue };
            if unsupported::may_be_pointer(&start.bytes) {
                unsupported::refuse_pointer(&*blob)?;
            }
            return Ok(Part { is_gzipped: extension(candidate) == "gz" && is_gzipped_nifti(&start), blob });
        }
        let lacking = if name.is_header { "voxels" } else { "header" };
        let cause =
            format!("it is one file of a pair, and {}, which has the {lacking}, is not beside it", candidates[0]);
        Err(Error::damaged(self.first.blob.name(), cause))
    }
}

impl Part {
    fn damaged(&self, cause: impl Display) -> Error {
        Error::damaged(self.blob.name(), format!("this is no sound NIfTI file ({cause})"))
    }

    fn read_header(&self) -> Result<Header> {
        let stream = Stream::of_blob(&*self.blob)?;
        let mut stream: Box<dyn Read + '_> =
            if self.is_gzipped { Box::new(MultiGzDecoder::new(stream)) } else { Box::new(stream) };
        let header = Header::read(&mut stream).map_err(|cause| self.damaged(cause))?;
        let offset = header.vox_offset;
        let is_offset_known = if !header.is_single_file {
            offset >= 0.0
        } else if (offset as u64) < header.size_bytes() + EXTENSION_FLAG_BYTES {
            // Some writers leave the offset unset. The voxels then follow the header, unless extensions come between.
            let mut has_extensions = [0];
            stream.read_exact(&mut has_extensions).map_err(|cause| self.damaged(cause))?;
            has_extensions == [0] && (offset as u64) < header.size_bytes()
        } else {
            true
        };
        if !is_offset_known {
            return Err(self.damaged(format!("vox_offset is {offset}, so it is unknown where the voxels start")));
        }
        Ok(header)
    }

    /// Fails if there is a slope and no usable intercept. Some readers then scale the values and others do not.
    fn check_scaling(&self, header: &Header) -> Result<()> {
        let slope = header.scl_slope;
        let intercept = header.scl_inter;
        let has_slope = slope.is_finite() && slope != 0.0;
        let changes_nothing = slope == 1.0 && intercept.is_nan();
        if has_slope && !intercept.is_finite() && !changes_nothing {
            return Err(self.damaged(format!("scl_slope is {slope} but scl_inter is {intercept}")));
        }
        Ok(())
    }

    fn voxel_type(&self, header: &Header) -> Result<VoxelType> {
        let refuse = |what: &str| Err(Error::unsupported(self.blob.name(), format!("it holds {what}")));
        let dtype = match header.datatype {
            2 => DType::Uint8,
            4 => DType::Int16,
            8 => DType::Int32,
            16 => DType::Float32,
            64 => DType::Float64,
            256 => DType::Int8,
            512 => DType::Uint16,
            768 => DType::Uint32,
            1024 => DType::Int64,
            1280 => DType::Uint64,
            128 | 2304 if !(2..=4).contains(&header.shape.len()) => {
                return refuse(&format!("colours along {} axes, and only 2 to 4 are read", header.shape.len()));
            }
            128 => return Ok(VoxelType { dtype: DType::Uint8, colours: Some(3) }),
            2304 => return Ok(VoxelType { dtype: DType::Uint8, colours: Some(4) }),
            1 => return refuse("single bits, not plain numbers"),
            32 | 1792 | 2048 => return refuse("complex values, not plain numbers"),
            1536 => return refuse("128-bit floats, not plain numbers"),
            unknown => return Err(self.damaged(format!("its datatype is {unknown}"))),
        };
        Ok(VoxelType { dtype, colours: None })
    }

    /// The voxels as the file has them, before the header's slope and intercept are applied.
    fn stored_voxels(&self, header: &Header, voxel_type: &VoxelType) -> Result<Arc<dyn Array>> {
        // A voxel's colours lie side by side, so in the file they are the innermost axis, which is the first.
        let shape = voxel_type.colours.iter().chain(&header.shape).copied().collect();
        let info = ArrayInfo::unchunked(shape, voxel_type.dtype);
        let mut order: Vec<usize> = (0..info.shape.len()).collect();
        if voxel_type.colours.is_some() {
            order.rotate_left(1);
        }
        let least_offset = if header.is_single_file { header.size_bytes() + EXTENSION_FLAG_BYTES } else { 0 };
        let offset = (header.vox_offset as u64).max(least_offset);
        let mut blob = self.blob.clone();
        if self.is_gzipped {
            let inflated_bytes = offset.saturating_add(info.size_bytes());
            blob = Arc::new(Inflated::new(blob, Wrapping::Gzip, inflated_bytes, Arc::default())?);
        }
        Ok(Transposed::wrap(Contiguous::column_major(blob, info, offset, header.byte_order)?, &order))
    }
}
