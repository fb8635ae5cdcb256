//! The input side of a read: fetching the bytes of each piece (a part of an array that is decoded by itself, such as a
//! chunk), and handing them to the array to decode. Pieces that lie end to end in a file are fetched together, as one
//! batch.

use std::borrow::Cow;
use std::slice;
use std::sync::Arc;

use patchlens_compute::{Fresh, Tensor, zeroed};

use super::{ArrayRead, Selection, output};
use crate::{
    Array, ArrayInfo, Extent, InMemory, InnerRead, Piece, PieceSource, RegionCache, Result, watching_for_outages,
};

/// Neighbouring pieces are read together up to this size, so that they are still in the L2 cache when they are used.
const BATCH_BYTES: u64 = 256 << 10;

/// Pieces that lie side by side in the output are copied there together up to this size, because memory is written
/// fastest from start to end.
const SIDE_BY_SIDE_BYTES: u64 = 768 << 10;

impl ArrayRead<'_> {
    /// The pieces, in groups that lie end to end in one file. A piece that is not a byte range of a file is a batch by
    /// itself.
    pub fn batches(&self) -> impl Iterator<Item = &[Piece]> {
        let mut rest = &self.pieces[..];
        std::iter::from_fn(move || {
            if rest.is_empty() {
                return None;
            }
            rest.split_off(..self.first_batch_len(rest))
        })
    }

    /// How many of the leading `pieces` belong in one batch.
    fn first_batch_len(&self, pieces: &[Piece]) -> usize {
        let mut batch_bytes = 0;
        for len in 1..pieces.len() {
            let Some(last) = pieces[len - 1].extent() else { return len };
            let Some(next) = pieces[len].extent() else { return len };
            if last.range.end != next.range.start || !Arc::ptr_eq(&last.blob, &next.blob) {
                return len;
            }
            batch_bytes += last.size_bytes() as u64;
            let are_side_by_side = self.are_side_by_side(&pieces[len - 1], &pieces[len]);
            let max_bytes = if are_side_by_side { SIDE_BY_SIDE_BYTES } else { BATCH_BYTES };
            if batch_bytes + next.size_bytes() as u64 > max_bytes {
                return len;
            }
        }
        pieces.len()
    }

    /// Reads one of [`Self::batches`] into `scratch` and decodes it. `on_decoded` gets each group of pieces that is to
    /// be copied to the output together, with their elements.
    pub fn decode(
        &self,
        batch: &[Piece],
        scratch: &mut Vec<u8>,
        on_decoded: impl FnMut(&[Piece], &[Cow<[u8]>]),
    ) -> Result<()> {
        watching_for_outages(|| self.read_and_decode(batch, scratch, on_decoded))
    }

    fn read_and_decode(
        &self,
        batch: &[Piece],
        scratch: &mut Vec<u8>,
        mut on_decoded: impl FnMut(&[Piece], &[Cow<[u8]>]),
    ) -> Result<()> {
        let Some(extent) = extent_of_batch(batch) else {
            for piece in batch {
                with_elements(self.array, piece, |elements| on_decoded(slice::from_ref(piece), &[elements]))?;
            }
            return Ok(());
        };
        let mut bytes = extent.read(scratch)?;
        let element_bytes = self.array.info().dtype.size_bytes() as u64;
        for side_by_side in batch.chunk_by(|left, right| self.are_side_by_side(left, right)) {
            let piece_bytes = side_by_side[0].region.len().saturating_mul(element_bytes);
            let group_len = (SIDE_BY_SIDE_BYTES / piece_bytes.max(1)).max(1) as usize;
            for group in side_by_side.chunks(group_len) {
                let mut decoded = Vec::with_capacity(group.len());
                for piece in group {
                    let (encoded, rest) = bytes.split_at(piece.extent().map_or(0, Extent::size_bytes));
                    bytes = rest;
                    decoded.push(self.array.decode(piece, encoded)?);
                }
                on_decoded(group, &decoded);
            }
        }
        Ok(())
    }
}

/// The one range of a file that holds all of a batch, if its pieces are ranges of a file.
fn extent_of_batch(batch: &[Piece]) -> Option<Extent> {
    let first = batch.first()?.extent()?;
    let last = batch.last()?.extent()?;
    Some(Extent { blob: first.blob.clone(), range: first.range.start..last.range.end })
}

/// Fetches and decodes a single piece, and passes its elements to `visit`.
fn with_elements(array: &dyn Array, piece: &Piece, visit: impl FnOnce(Cow<[u8]>)) -> Result<()> {
    match &piece.source {
        PieceSource::Range(extent, _) => visit(array.decode(piece, extent.read(&mut Vec::new())?)?),
        PieceSource::File(file) => match file.read()? {
            Some(bytes) => visit(array.decode(piece, &bytes)?),
            None => visit(fill_values(array.info(), piece.region.len() as usize).into()),
        },
        PieceSource::Derived(reads) => visit(array.decode(piece, &load_end_to_end(reads)?)?),
        PieceSource::Copied(read) => visit(load_tensor(read)?.bytes().into()),
        PieceSource::Cached { read, cache } => visit(load_through_cache(read, &**cache)?.bytes().into()),
        PieceSource::Computed => visit(array.decode(piece, &[])?),
    }
    Ok(())
}

/// Whether [`load_piece_into`] may be used for `piece`.
pub(super) fn can_load_in_place(piece: &Piece) -> bool {
    matches!(piece.source, PieceSource::Derived(_) | PieceSource::Copied(_) | PieceSource::Computed)
}

/// Fetches a piece and decodes it straight into `out`, which has the piece's size and layout.
pub(super) fn load_piece_into(array: &dyn Array, piece: &Piece, out: &mut [u8]) -> Result<()> {
    match &piece.source {
        PieceSource::Copied(read) => load_into(read, out),
        _ => array.decode_into(piece, &load_end_to_end(piece.inner_reads())?, out),
    }
}

/// `len` elements that all have the array's fill value.
fn fill_values(info: &ArrayInfo, len: usize) -> Vec<u8> {
    let element_bytes = info.dtype.size_bytes();
    let mut bytes = zeroed(len * element_bytes);
    if !info.is_filled_with_zeros() {
        for element in bytes.chunks_exact_mut(element_bytes) {
            element.copy_from_slice(&info.fill[..element_bytes]);
        }
    }
    bytes
}

fn load_into(inner: &InnerRead, out: &mut [u8]) -> Result<()> {
    let selection = Selection::of(&inner.region);
    let read = ArrayRead {
        array: &*inner.array,
        selection: &selection,
        region: inner.region.clone(),
        output_layout: output::layout_of(&selection),
        pieces: Cow::Borrowed(&inner.pieces),
    };
    read.load_into(out)
}

fn load_tensor(inner: &InnerRead) -> Result<Tensor> {
    let mut out = Tensor::scratch(inner.array.info().dtype, &inner.region.shape_usize(), &Fresh);
    load_into(inner, out.bytes_mut())?;
    Ok(out)
}

fn load_end_to_end(reads: &[InnerRead]) -> Result<Vec<u8>> {
    let mut bytes = zeroed(reads.iter().map(InnerRead::size_bytes).sum());
    let mut start = 0;
    for read in reads {
        let end = start + read.size_bytes();
        load_into(read, &mut bytes[start..end])?;
        start = end;
    }
    Ok(bytes)
}

fn load_through_cache(inner: &InnerRead, cache: &dyn RegionCache) -> Result<Arc<InMemory>> {
    if let Some(values) = cache.get(&inner.region) {
        return Ok(values);
    }
    let values = Arc::new(InMemory::from(load_tensor(inner)?));
    cache.put(&inner.region, values.clone());
    Ok(values)
}
