//! Assembling a tensor from an array's pieces, with crop, pad, transpose and channel folding done on the way.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{Buffers, DType, Fresh, Tensor};

use crate::{Array, Content, Extent, Piece, Region, Result};

/// Neighbouring pieces are read together up to this size, so that they are still in the L2 cache when they are used.
const BATCH_BYTES: u64 = 256 << 10;

/// Pieces that share their rows are placed together up to this size, as memory is written fastest from start to end.
const ABREAST_BYTES: u64 = 768 << 10;

/// How the channels of a mask become one uint8, chunk by chunk, so that they are never in memory together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    Any,
    /// The number, from 1, of the first channel that is set.
    FirstSet,
}

impl Fold {
    /// Whether a read can do this fold. Otherwise it takes a kernel.
    pub fn suits(self, dtype: DType, channels: usize) -> bool {
        !dtype.is_float() && (self == Self::Any || channels <= usize::from(u8::MAX))
    }
}

/// What to read from an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selection {
    /// A box, along the array's axes. Any part of it outside the array is zeros.
    pub origin: Vec<i64>,
    pub shape: Vec<usize>,
    /// The array's axes in the order that the result has them, less a folded one.
    pub order: Vec<usize>,
    pub fold: Option<(usize, Fold)>,
}

impl Selection {
    pub fn of(region: &Region) -> Self {
        let origin = region.start.iter().map(|&start| start as i64).collect();
        Self { origin, shape: region.shape_usize(), order: (0..region.shape.len()).collect(), fold: None }
    }

    /// The part of the box that lies within an array of `array_shape`.
    pub fn region(&self, array_shape: &[u64]) -> Region {
        let clamp = |axis: usize, index: i64| (index.max(0) as u64).min(array_shape[axis]);
        let start: Vec<u64> = (0..array_shape.len()).map(|axis| clamp(axis, self.origin[axis])).collect();
        let len = |axis: usize| clamp(axis, self.origin[axis] + self.shape[axis] as i64) - start[axis];
        Region { shape: (0..start.len()).map(len).collect(), start }
    }

    pub fn output_shape(&self) -> Vec<usize> {
        self.order.iter().map(|&axis| self.shape[axis]).collect()
    }

    pub fn output_dtype(&self, array: DType) -> DType {
        if self.fold.is_some() { DType::Uint8 } else { array }
    }
}

/// A planned read. Between `plan` and `load`, a caller may fetch its extents in any way it likes.
pub struct Read<'a> {
    array: &'a dyn Array,
    selection: &'a Selection,
    region: Region,
    /// Where `region` lies in the result. A folded axis has a stride of zero.
    target: Layout,
    pieces: Vec<Piece>,
}

/// Reads a region that lies within `array`.
pub fn read_region(array: &dyn Array, region: &Region) -> Result<Tensor> {
    Read::plan(array, &Selection::of(region))?.load(&Fresh)
}

impl<'a> Read<'a> {
    pub fn plan(array: &'a dyn Array, selection: &'a Selection) -> Result<Self> {
        let region = selection.region(&array.info().shape);
        let mut strides = vec![0; selection.shape.len()];
        for (&axis, stride) in selection.order.iter().zip(Layout::row_major(&selection.output_shape()).strides) {
            strides[axis] = stride;
        }
        let padding = selection.origin.iter().map(|origin| (-origin).max(0) as usize);
        let pieces = if region.is_empty() { Vec::new() } else { array.plan(&region)? };
        Ok(Self { array, selection, region, target: Layout { offset: 0, strides }.at(padding), pieces })
    }

    pub fn extents(&self) -> impl Iterator<Item = &Extent> {
        self.pieces.iter().filter_map(Piece::extent)
    }

    /// Whether the result is all zeros, which is known without reading.
    pub fn is_blank(&self) -> bool {
        self.pieces.is_empty() && self.array.info().fill == [0; 8]
    }

    pub fn load(&self, buffers: &dyn Buffers) -> Result<Tensor> {
        let mut out = self.scratch(buffers);
        self.load_into(out.bytes_mut()).map(|()| out)
    }

    /// `out` has the size of the result.
    pub fn load_into(&self, out: &mut [u8]) -> Result<()> {
        if let [piece @ Piece { content: Content::Held, .. }] = &self.pieces[..]
            && piece.region == self.region
            && piece.layout == self.target
            && *self.selection == Selection::of(&self.region)
        {
            return self.array.decode_into(piece, out);
        }
        self.clear(out);
        let mut scratch = Vec::new();
        self.batches()
            .try_for_each(|batch| self.decode(batch, &mut scratch, |row, decoded| self.place(row, decoded, out)))
    }

    fn scratch(&self, buffers: &dyn Buffers) -> Tensor {
        Tensor::scratch(self.selection.output_dtype(self.array.info().dtype), &self.selection.output_shape(), buffers)
    }

    /// The result before any piece is placed. This and the three public methods after it are `load` taken apart, for
    /// a caller that decodes on several threads.
    pub fn start(&self, buffers: &dyn Buffers) -> Tensor {
        let mut out = self.scratch(buffers);
        self.clear(out.bytes_mut());
        out
    }

    /// Writes what no piece will.
    fn clear(&self, out: &mut [u8]) {
        let stored: u64 = self.pieces.iter().map(|piece| piece.region.intersection(&self.region).len()).sum();
        let is_covered = stored >= self.selection.shape.iter().product::<usize>() as u64;
        if self.selection.fold.is_some() || self.is_scattered() || !is_covered {
            out.fill(0);
        }
        if stored < self.region.len() && self.array.info().fill != [0; 8] {
            self.place_fill(out);
        }
    }

    /// Whether each piece is one channel of interleaved ones. Those are slow to place, and a mask's are mostly zeros.
    fn is_scattered(&self) -> bool {
        let Some(&last) = self.selection.order.last() else { return false };
        self.region.shape[last] > 1 && self.pieces.first().is_some_and(|piece| piece.region.shape[last] == 1)
    }

    /// Groups of pieces that lie end to end in one file.
    pub fn batches(&self) -> impl Iterator<Item = &[Piece]> {
        let mut batch_bytes = 0;
        self.pieces.chunk_by(move |left, right| {
            let Some((last, next)) = left.extent().zip(right.extent()) else { return false };
            batch_bytes += last.size_bytes() as u64;
            let follows = last.range.end == next.range.start && Arc::ptr_eq(&last.blob, &next.blob);
            let most = if self.are_abreast(left, right) { ABREAST_BYTES } else { BATCH_BYTES };
            let joins = follows && batch_bytes + next.size_bytes() as u64 <= most;
            batch_bytes *= u64::from(joins);
            joins
        })
    }

    /// Whether each row of the result runs on from one piece into the other.
    fn are_abreast(&self, left: &Piece, right: &Piece) -> bool {
        let (Some(last), None) = (self.region.start.len().checked_sub(1), self.selection.fold) else { return false };
        let (ours, theirs) = (&left.region, &right.region);
        (self.target.strides[last], left.layout.strides[last], ours.end(last)) == (1, 1, theirs.start[last])
            && ours.shape[last] > 1
            && left.layout.strides == right.layout.strides
            && (&ours.start[..last], &ours.shape[..last]) == (&theirs.start[..last], &theirs.shape[..last])
    }

    /// Reads a batch, and calls `decoded` with each row of its pieces that are to be placed together.
    pub fn decode(
        &self,
        batch: &[Piece],
        scratch: &mut Vec<u8>,
        mut decoded: impl FnMut(&[Piece], &[Cow<[u8]>]),
    ) -> Result<()> {
        let mut bytes = match (batch.first().and_then(Piece::extent), batch.last().and_then(Piece::extent)) {
            (Some(first), Some(last)) => {
                Extent { range: first.range.start..last.range.end, ..first.clone() }.read(scratch)?
            }
            _ => &[],
        };
        for row in batch.chunk_by(|left, right| self.are_abreast(left, right)) {
            let piece_bytes = row[0].region.len().saturating_mul(self.array.info().dtype.size_bytes() as u64);
            for row in row.chunks((ABREAST_BYTES / piece_bytes.max(1)).max(1) as usize) {
                let decode = |piece: &Piece| {
                    let own;
                    (own, bytes) = bytes.split_at(piece.extent().map_or(0, Extent::size_bytes));
                    self.array.decode(piece, own)
                };
                decoded(row, &row.iter().map(decode).collect::<Result<Vec<_>>>()?);
            }
        }
        Ok(())
    }

    pub fn place(&self, row: &[Piece], decoded: &[Cow<[u8]>], out: &mut [u8]) {
        let mut parts = row.iter().zip(decoded).map(|(piece, decoded)| {
            let part = piece.region.intersection(&self.region);
            (piece.layout.at(part.offset_in(&piece.region)), part, &**decoded)
        });
        let Some((from, first, source)) = parts.next() else { return };
        if row.len() == 1 {
            if !(self.is_scattered() && strided::is_zero(source)) {
                self.place_part(&first, source, from, out);
            }
            return;
        }
        let (size, to) = (self.array.info().dtype.size_bytes(), self.target.at(first.offset_in(&self.region)));
        let (last, rows) = (first.shape.len() - 1, Layout { offset: 0, strides: from.strides.clone() });
        let parts = [(from, first.clone(), source)].into_iter().chain(parts);
        let sources = Vec::from_iter(
            parts.map(|(from, part, source)| (&source[from.offset * size..], part.shape[last] as usize)),
        );
        strided::copy_abreast(size, &first.shape_usize()[..last], (&sources, &rows), (out, &to));
    }

    /// Gives the fill value to the chunks that are not stored.
    fn place_fill(&self, out: &mut [u8]) {
        let info = self.array.info();
        let stored: std::collections::HashSet<_> =
            self.pieces.iter().map(|piece| piece.region.intersection(&self.region)).collect();
        let everywhere = Layout { offset: 0, strides: vec![0; info.shape.len()] };
        let chunk_shape = if stored.is_empty() { &info.shape } else { &info.chunk_shape };
        for part in self.region.split(chunk_shape).filter(|part| !stored.contains(part)) {
            self.place_part(&part, &info.fill, everywhere.clone(), out);
        }
    }

    fn place_part(&self, part: &Region, source: &[u8], mut from: Layout, out: &mut [u8]) {
        let element_bytes = self.array.info().dtype.size_bytes();
        let (mut shape, to) = (part.shape_usize(), self.target.at(part.offset_in(&self.region)));
        let Some((axis, fold)) = self.selection.fold else {
            return strided::copy(element_bytes, &shape, (source, &from), (out, &to));
        };
        let first = part.start[axis] as i64 - self.selection.origin[axis];
        for channel in first..first + std::mem::replace(&mut shape[axis], 1) as i64 {
            let id = if fold == Fold::Any { 1 } else { channel as u8 + 1 };
            strided::mark(element_bytes, &shape, id, (source, &from), (out, &to));
            from.offset += from.strides[axis];
        }
    }
}
