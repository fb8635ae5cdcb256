//! What is known of a lazy array without reading its values: its shape and type, and how it lies in its file.

use patchlens_compute::DType;

/// An array of this size or more is assumed to have damaged metadata. Below this size, offsets cannot overflow.
pub(crate) const MAX_ARRAY_BYTES: u64 = 1 << 62;

/// A chunk is decoded whole, so its size has a limit: HDF5's own, or what a browser can spare.
pub(crate) const MAX_CHUNK_BYTES: u64 = if cfg!(target_pointer_width = "64") { 1 << 32 } else { 1 << 30 };

/// A read of this many bytes costs no more than a read of a few.
const SMALLEST_READ_BYTES: u64 = 8 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArrayInfo {
    pub shape: Vec<u64>,
    pub dtype: DType,
    /// The shape of a chunk, which must be decoded in full to read any of its elements. No length is zero.
    pub chunk_shape: Vec<u64>,
    /// The little-endian bytes of the fill value, padded with zeros. Elements that are not stored have this value.
    pub fill: [u8; 8],
}

impl ArrayInfo {
    /// An array of which any element can be read alone.
    pub fn unchunked(shape: Vec<u64>, dtype: DType) -> Self {
        Self { chunk_shape: vec![1; shape.len()], shape, dtype, fill: [0; 8] }
    }

    /// An array that is decoded all at once.
    pub(crate) fn single_chunk(shape: Vec<u64>, dtype: DType) -> Self {
        let chunk_shape = shape.iter().map(|&len| len.max(1)).collect();
        Self { shape, dtype, chunk_shape, fill: [0; 8] }
    }

    /// The size of the whole array once it is decoded.
    pub fn size_bytes(&self) -> u64 {
        box_size_bytes(&self.shape, self.dtype)
    }

    pub(crate) fn is_filled_with_zeros(&self) -> bool {
        self.fill == [0; 8]
    }
}

/// The size of a box of elements. It saturates, as a damaged file may state any shape.
pub(crate) fn box_size_bytes(shape: &[u64], dtype: DType) -> u64 {
    shape.iter().fold(dtype.size_bytes() as u64, |size, &len| size.saturating_mul(len))
}

/// How an array lies in its file, which decides what a read costs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DiskLayout {
    /// The shape of the smallest box that is worth a read: a chunk, or a few kilobytes of a contiguous array.
    pub grain: Vec<u64>,
    pub is_chunked: bool,
    /// The names of the filters and codecs that the values pass through.
    pub filters: Vec<String>,
    /// The size in the file, if that is known without reading.
    pub size_bytes: Option<u64>,
}

impl DiskLayout {
    /// The layout of an array whose elements follow one another in row-major order.
    pub(crate) fn contiguous(info: &ArrayInfo) -> Self {
        let mut grain = info.shape.clone();
        let mut elements_left = SMALLEST_READ_BYTES / info.dtype.size_bytes() as u64;
        for len in grain.iter_mut().rev() {
            *len = elements_left.min(*len).max(1);
            elements_left /= *len;
        }
        Self { grain, size_bytes: Some(info.size_bytes()), ..Self::default() }
    }

    pub(crate) fn chunked(info: &ArrayInfo) -> Self {
        Self { grain: info.chunk_shape.clone(), is_chunked: true, ..Self::default() }
    }
}
