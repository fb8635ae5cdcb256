//! The output side of a read: copying decoded pieces to their positions in the result, and writing the padding and the
//! fill value wherever no piece lies. A piece is a part of an array that is decoded by itself, such as a chunk.

use std::borrow::Cow;
use std::collections::HashSet;

use patchlens_compute::strided::{self, Layout};

use super::{ArrayRead, Fold, Selection};
use crate::{Piece, Region};

/// Where the part of `selection` that is within its array lies in the output. A folded axis has a stride of zero.
pub(super) fn layout_of(selection: &Selection) -> Layout {
    let output_strides = Layout::row_major(&selection.output_shape()).strides;
    let mut strides = vec![0; selection.shape.len()];
    for (&axis, stride) in selection.order.iter().zip(output_strides) {
        strides[axis] = stride;
    }
    let padding_before = selection.origin.iter().map(|origin| (-origin).max(0) as usize);
    Layout { offset: 0, strides }.at(padding_before)
}

/// The part of a decoded piece that a read wants.
struct WantedPart<'a> {
    region: Region,
    /// Where `region` lies in `elements`.
    layout: Layout,
    elements: &'a [u8],
}

impl ArrayRead<'_> {
    /// Writes what no piece will write: zeros for the padding, and the fill value for chunks that are not stored.
    pub(super) fn write_background(&self, out: &mut [u8]) {
        let stored_len: u64 = self.pieces.iter().map(|piece| piece.region.intersection(&self.region).len()).sum();
        let is_covered = stored_len >= self.selection.shape.iter().product::<usize>() as u64;
        if self.selection.fold.is_some() || self.interleaves_channels() || !is_covered {
            out.fill(0);
        }
        if stored_len < self.region.len() && !self.array.info().is_filled_with_zeros() {
            self.write_fill_value(out);
        }
    }

    fn write_fill_value(&self, out: &mut [u8]) {
        let info = self.array.info();
        let stored: HashSet<Region> = self.pieces.iter().map(|piece| piece.region.intersection(&self.region)).collect();
        let chunk_shape = if stored.is_empty() { &info.shape } else { &info.chunk_shape };
        for region in self.region.split(chunk_shape) {
            if !stored.contains(&region) {
                // With strides of zero, the single fill value is broadcast to every element.
                let layout = Layout { offset: 0, strides: vec![0; info.shape.len()] };
                self.copy_part(WantedPart { region, layout, elements: &info.fill }, out);
            }
        }
    }

    /// Whether each piece is a single channel, which the output interleaves with others. Such pieces are slow to copy,
    /// and a mask's are mostly zeros, so the output starts as zeros and pieces of zeros are skipped.
    fn interleaves_channels(&self) -> bool {
        let Some(&innermost) = self.selection.order.last() else { return false };
        self.region.shape[innermost] > 1 && self.pieces.first().is_some_and(|piece| piece.region.shape[innermost] == 1)
    }

    /// Whether each row of the output runs on from the piece `left` into the piece `right`.
    pub(super) fn are_side_by_side(&self, left: &Piece, right: &Piece) -> bool {
        let Some(last) = self.region.start.len().checked_sub(1) else { return false };
        self.selection.fold.is_none()
            && self.output_layout.strides[last] == 1
            && left.layout.strides[last] == 1
            && left.region.end(last) == right.region.start[last]
            && left.region.shape[last] > 1
            && left.layout.strides == right.layout.strides
            && left.region.start[..last] == right.region.start[..last]
            && left.region.shape[..last] == right.region.shape[..last]
    }

    /// Copies a group of pieces, as [`Self::decode`] passes it to its callback, to the output that
    /// [`Self::start_output`] made.
    pub fn copy_to_output(&self, pieces: &[Piece], decoded: &[Cow<[u8]>], out: &mut [u8]) {
        let mut parts = pieces.iter().zip(decoded).map(|(piece, elements)| self.wanted_part(piece, elements));
        let Some(first) = parts.next() else { return };
        if pieces.len() > 1 {
            self.copy_side_by_side(first, parts, out);
        } else if !(self.interleaves_channels() && strided::is_zero(first.elements)) {
            self.copy_part(first, out);
        }
    }

    fn wanted_part<'a>(&self, piece: &Piece, elements: &'a [u8]) -> WantedPart<'a> {
        let region = piece.region.intersection(&self.region);
        let layout = piece.layout.at(region.offset_in(&piece.region));
        WantedPart { region, layout, elements }
    }

    /// Copies parts that share their rows, a whole row of the output at a time.
    fn copy_side_by_side<'a>(&self, first: WantedPart<'a>, rest: impl Iterator<Item = WantedPart<'a>>, out: &mut [u8]) {
        let element_bytes = self.array.info().dtype.size_bytes();
        let shape = first.region.shape_usize();
        let last = shape.len() - 1;
        let from = Layout { offset: 0, strides: first.layout.strides.clone() };
        let to = self.output_layout.at(first.region.offset_in(&self.region));
        let elements_and_widths: Vec<(&[u8], usize)> = std::iter::once(first)
            .chain(rest)
            .map(|part| (&part.elements[part.layout.offset * element_bytes..], part.region.shape[last] as usize))
            .collect();
        strided::copy_abreast(element_bytes, &shape[..last], (&elements_and_widths, &from), (out, &to));
    }

    /// Copies one part or, if the selection folds its channels, marks each channel's id wherever that channel is set.
    fn copy_part(&self, part: WantedPart, out: &mut [u8]) {
        let element_bytes = self.array.info().dtype.size_bytes();
        let mut shape = part.region.shape_usize();
        let mut from = part.layout;
        let to = self.output_layout.at(part.region.offset_in(&self.region));
        let Some((channel_axis, fold)) = self.selection.fold else {
            strided::copy(element_bytes, &shape, (part.elements, &from), (out, &to));
            return;
        };
        let first_channel = part.region.start[channel_axis] as i64 - self.selection.origin[channel_axis];
        let channel_count = shape[channel_axis] as i64;
        shape[channel_axis] = 1;
        for channel in first_channel..first_channel + channel_count {
            let id = match fold {
                Fold::Any => 1,
                Fold::FirstSet => channel as u8 + 1,
            };
            strided::mark(element_bytes, &shape, id, (part.elements, &from), (out, &to));
            from.offset += from.strides[channel_axis];
        }
    }
}
