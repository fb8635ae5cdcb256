//! Reading a lazy array: plan its pieces (the parts, such as chunks, that are decoded separately), fetch and decode
//! them, and assemble one tensor. Cropping, padding, transposing and folding channels (merging a mask's channels into
//! one) are done on the way, as each piece is copied to the output.

mod input;
mod output;
mod selection;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use patchlens_compute::strided::Layout;
use patchlens_compute::{Buffers, Fresh, Tensor};
pub use selection::{Fold, Selection};

use crate::{Array, Extent, Piece, Region, Result, watching_for_outages};

/// A planned read. Between `plan` and `load`, a caller may prefetch its extents (byte ranges) in any way that it likes.
///
/// [`Self::load`] does everything on the calling thread. A caller with several threads does the same steps itself:
/// [`Self::start_output`], then for each of [`Self::batches`] a [`Self::decode`] that calls [`Self::copy_to_output`].
pub struct ArrayRead<'a> {
    array: &'a dyn Array,
    selection: &'a Selection,
    /// The part of the selection that lies within the array.
    region: Region,
    /// Where `region` lies in the output. A folded axis has a stride of zero.
    output_layout: Layout,
    pieces: Cow<'a, [Piece]>,
}

/// Reads a region that lies within `array`.
pub fn read_region(array: &dyn Array, region: &Region) -> Result<Tensor> {
    ArrayRead::plan(array, &Selection::of(region))?.load(&Fresh)
}

/// Everything that a read of `region` would fetch.
pub fn extents_to_fetch(array: &dyn Array, region: &Region) -> Result<Vec<Extent>> {
    let pieces = if region.is_empty() { Vec::new() } else { array.plan(region)? };
    let mut extents = array.extents_before_plan(region)?;
    extents.extend(extents_of(&pieces).into_iter().cloned());
    Ok(extents)
}

fn extents_of(pieces: &[Piece]) -> Vec<&Extent> {
    let mut extents = Vec::new();
    for piece in pieces {
        piece.collect_extents(&mut extents);
    }
    extents
}

impl<'a> ArrayRead<'a> {
    pub fn plan(array: &'a dyn Array, selection: &'a Selection) -> Result<Self> {
        let region = selection.region(&array.info().shape);
        let pieces = if region.is_empty() { Vec::new() } else { watching_for_outages(|| array.plan(&region))? };
        Ok(Self { array, selection, region, output_layout: output::layout_of(selection), pieces: pieces.into() })
    }

    /// The byte ranges that [`Self::load`] will read.
    pub fn extents(&self) -> impl Iterator<Item = &Extent> {
        extents_of(&self.pieces).into_iter()
    }

    /// Whether the result is known without reading to be all zeros, because nothing is stored there.
    pub fn is_all_zeros(&self) -> bool {
        self.pieces.is_empty() && self.array.info().is_filled_with_zeros()
    }

    /// Reads and decodes every piece, into a tensor from `buffers`.
    pub fn load(&self, buffers: &dyn Buffers) -> Result<Tensor> {
        let mut out = self.unwritten_output(buffers);
        self.load_into(out.bytes_mut())?;
        Ok(out)
    }

    /// Reads and decodes every piece into `out`, which has the size of the result.
    pub fn load_into(&self, out: &mut [u8]) -> Result<()> {
        if let Some(piece) = self.piece_that_is_the_output() {
            return watching_for_outages(|| input::load_piece_into(self.array, piece, out));
        }
        self.write_background(out);
        let mut scratch = Vec::new();
        for batch in self.batches() {
            self.decode(batch, &mut scratch, |pieces, decoded| self.copy_to_output(pieces, decoded, out))?;
        }
        Ok(())
    }

    /// The output before any piece is copied to it: its padding and fill value are written, and the rest is arbitrary.
    pub fn start_output(&self, buffers: &dyn Buffers) -> Tensor {
        let mut out = self.unwritten_output(buffers);
        self.write_background(out.bytes_mut());
        out
    }

    fn unwritten_output(&self, buffers: &dyn Buffers) -> Tensor {
        let dtype = self.selection.output_dtype(self.array.info().dtype);
        Tensor::scratch(dtype, &self.selection.output_shape(), buffers)
    }

    /// The only piece, if it can be decoded straight into the output. A whole image is the usual case.
    fn piece_that_is_the_output(&self) -> Option<&Piece> {
        let [piece] = &self.pieces[..] else { return None };
        let is_the_output = input::can_load_in_place(piece)
            && piece.region == self.region
            && piece.layout == self.output_layout
            && *self.selection == Selection::of(&self.region);
        if is_the_output { Some(piece) } else { None }
    }
}
