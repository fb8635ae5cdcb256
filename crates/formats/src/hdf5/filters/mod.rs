//! Undoing HDF5's filters, which compress, rearrange or checksum each chunk. Both back ends use these decoders, and so
//! does the reader of other tools' Zarr.

mod blocks;
mod fletcher32;
mod lzf;
mod scaled_floats;
mod shuffle;

use std::borrow::Cow;

use blocks::Bitshuffle;
use hdf5_reader::filters::apply_pipeline_with_limit;
use hdf5_reader::messages::filter_pipeline::FilterDescription;
use patchlens_compute::zeroed;
use scaled_floats::ScaledFloats;

use crate::blosc;
use crate::bytes::{MAX_DEFLATE_RATIO, decompress_at_most, max_intermediate_bytes};

/// A filter that patchlens can undo without libhdf5.
#[derive(Clone, Debug)]
pub struct Filter(Method);

#[derive(Clone, Debug)]
enum Method {
    Deflate,
    Shuffle { element_bytes: usize },
    Fletcher32,
    Lzf,
    Blosc,
    Lz4,
    Zstd,
    Bitshuffle(Bitshuffle),
    ScaledFloats(ScaledFloats),
    Packing(Packing),
}

/// Szip, n-bit, or scale-offset on integers. These pack numbers into fewer bits, and the `hdf5-reader` crate decodes them.
#[derive(Clone, Debug)]
struct Packing {
    description: FilterDescription,
    element_bytes: usize,
}

impl Filter {
    // The numbers under which the filters are registered with the HDF Group.
    pub(crate) const DEFLATE: u32 = 1;
    pub(crate) const SHUFFLE: u32 = 2;
    pub(crate) const FLETCHER32: u32 = 3;
    const SZIP: u32 = 4;
    const N_BIT: u32 = 5;
    const SCALE_OFFSET: u32 = 6;
    pub const LZF: u32 = 32000;
    pub const BLOSC: u32 = 32001;
    pub const LZ4: u32 = 32004;
    pub const BITSHUFFLE: u32 = 32008;
    pub const ZSTD: u32 = 32015;

    /// The filter with a registered `id` and the `parameters` that a file gives it, for a dataset whose elements have
    /// `element_bytes`. Returns `None` if patchlens cannot undo that filter.
    pub fn new(id: u32, parameters: &[u32], element_bytes: usize) -> Option<Self> {
        let packing = || {
            let description = FilterDescription { id: id as u16, name: None, client_data: parameters.into() };
            Method::Packing(Packing { description, element_bytes })
        };
        let method = match id {
            Self::DEFLATE => Method::Deflate,
            Self::SHUFFLE => match parameters {
                [size, ..] if *size > 0 => Method::Shuffle { element_bytes: *size as usize },
                _ => return None,
            },
            Self::FLETCHER32 => Method::Fletcher32,
            Self::SZIP | Self::N_BIT => packing(),
            Self::SCALE_OFFSET => ScaledFloats::from_parameters(parameters).map_or_else(packing, Method::ScaledFloats),
            Self::LZF => Method::Lzf,
            Self::BLOSC => Method::Blosc,
            Self::LZ4 => Method::Lz4,
            Self::ZSTD => Method::Zstd,
            Self::BITSHUFFLE => Method::Bitshuffle(Bitshuffle::from_parameters(parameters)?),
            _ => return None,
        };
        Some(Self(method))
    }

    /// The name that h5py's users know the filter by.
    pub(super) fn name(&self) -> &'static str {
        match &self.0 {
            Method::Deflate => "gzip",
            Method::Shuffle { .. } => "shuffle",
            Method::Fletcher32 => "fletcher32",
            Method::Lzf => "lzf",
            Method::Blosc => "blosc",
            Method::Lz4 => "lz4",
            Method::Zstd => "zstd",
            Method::Bitshuffle(_) => "bitshuffle",
            Method::ScaledFloats(_) => "scale-offset",
            Method::Packing(packing) => match packing.description.id.into() {
                Self::SZIP => "szip",
                Self::N_BIT => "n-bit",
                _ => "scale-offset",
            },
        }
    }

    /// Whether it is szip, n-bit or scale-offset.
    pub fn is_packing(&self) -> bool {
        matches!(self.0, Method::ScaledFloats(_) | Method::Packing(_))
    }

    /// Undoes the filter on a chunk that should not grow past `max_bytes`. The error finishes the sentence "the chunk
    /// …".
    pub fn undo(&self, bytes: &[u8], max_bytes: usize) -> Result<Vec<u8>, &'static str> {
        let decoded = match &self.0 {
            Method::Fletcher32 => return fletcher32::undo(bytes).ok_or("fails its checksum"),
            Method::Deflate => undo_deflate(bytes, max_bytes),
            Method::Shuffle { element_bytes } => Some(shuffle::undo(bytes, *element_bytes)),
            Method::Lzf => lzf::undo(bytes, max_bytes),
            Method::Blosc => undo_blosc(bytes, max_bytes),
            Method::Lz4 => blocks::undo_lz4(bytes, max_bytes),
            Method::Zstd => undo_zstd(bytes, max_bytes),
            Method::Bitshuffle(bitshuffle) => bitshuffle.undo(bytes, max_bytes),
            Method::ScaledFloats(floats) => floats.undo(bytes, max_bytes),
            Method::Packing(Packing { description, element_bytes }) => {
                let pipeline = std::slice::from_ref(description);
                apply_pipeline_with_limit(bytes, pipeline, 0, *element_bytes, None, Some(max_bytes)).ok()
            }
        };
        decoded.ok_or("does not decompress")
    }
}

/// Undoes a dataset's `filters` on a chunk that must decode to `size_bytes`. Bit `n` of `skipped_mask` is set if this
/// chunk skipped filter `n`. The error finishes the sentence "the chunk …".
pub(super) fn undo_all<'a>(
    filters: &[Filter],
    skipped_mask: u32,
    encoded: &'a [u8],
    size_bytes: usize,
) -> Result<Cow<'a, [u8]>, &'static str> {
    let max_bytes = max_intermediate_bytes(size_bytes);
    let mut bytes = Cow::Borrowed(encoded);
    for (bit, filter) in (0..u32::BITS).zip(filters).rev() {
        if skipped_mask & (1 << bit) == 0 {
            bytes = Cow::Owned(filter.undo(&bytes, max_bytes)?);
        }
    }
    if bytes.len() == size_bytes { Ok(bytes) } else { Err("has the wrong size") }
}

fn undo_deflate(bytes: &[u8], max_bytes: usize) -> Option<Vec<u8>> {
    let mut out = zeroed(max_bytes.min(bytes.len().saturating_mul(MAX_DEFLATE_RATIO as usize)));
    let len = libdeflater::Decompressor::new().zlib_decompress(bytes, &mut out).ok()?;
    out.truncate(len);
    Some(out)
}

fn undo_blosc(bytes: &[u8], max_bytes: usize) -> Option<Vec<u8>> {
    let size_bytes = blosc::size_bytes(bytes)?;
    if size_bytes > max_bytes {
        return None;
    }
    blosc::decompress(bytes, size_bytes)
}

fn undo_zstd(bytes: &[u8], max_bytes: usize) -> Option<Vec<u8>> {
    let decoder = zstd::Decoder::with_buffer(bytes).ok()?;
    decompress_at_most(decoder.single_frame(), max_bytes)
}
