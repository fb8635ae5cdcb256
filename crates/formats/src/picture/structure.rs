//! The shape and dtype of an encoded image's pixels. The headers of JPEG, PNG, WebP and TIFF are all parsed into an
//! [`ImageStructure`], from which a [`crate::Picture`] (the image as a lazy array) takes its shape.
//!
//! A stack is a TIFF file that holds several 2D images, called pages.

use image::ImageDecoder;
use patchlens_compute::DType;

/// How to decode the pixels of an image with a palette, or with fewer than 8 bits of grey.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PixelValues {
    /// What the image looks like: the palette's colours, or grey stretched to 8 bits.
    Colours,
    /// The numbers that are stored, which in a mask are the ids of its labels.
    Ids,
}

/// The shape of an image, or of one page of a stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct PageShape {
    pub(super) rows: u64,
    pub(super) columns: u64,
    pub(super) channels: u64,
}

/// One axis along which the pages of a stack are arranged. For example, 120 pages may be 3 time points of 40 slices
/// each, which makes an axis `t` of length 3 and an axis `z` of length 40.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct StackAxis {
    /// `t`, `z` or `c`.
    pub(super) letter: char,
    pub(super) len: u64,
}

/// All that an image's header says of its pixels.
pub(super) struct ImageStructure {
    pub(super) page: PageShape,
    pub(super) dtype: DType,
    /// The axes along which the pages are arranged, the outermost first. An image of one page has none.
    pub(super) stack: Vec<StackAxis>,
    /// Where the directory of each page of a TIFF file starts, from the second page on.
    pub(super) later_page_offsets: Vec<u64>,
}

impl ImageStructure {
    pub(super) fn single_page(page: PageShape, dtype: DType) -> Self {
        Self { page, dtype, stack: Vec::new(), later_page_offsets: Vec::new() }
    }

    /// The structure of the pixels that a decoder of the `image` crate will return.
    pub(super) fn of_decoder(decoder: &impl ImageDecoder) -> Self {
        let (width, height) = decoder.dimensions();
        let colour = decoder.color_type();
        let dtype = match colour.bytes_per_pixel() / colour.channel_count() {
            1 => DType::Uint8,
            2 => DType::Uint16,
            _ => DType::Float32,
        };
        let page = PageShape { rows: height.into(), columns: width.into(), channels: colour.channel_count().into() };
        Self::single_page(page, dtype)
    }

    /// The shape of the array of pixels. A single channel gets no axis.
    pub(super) fn shape(&self) -> Vec<u64> {
        let mut shape: Vec<u64> = self.stack.iter().map(|axis| axis.len).collect();
        shape.extend([self.page.rows, self.page.columns]);
        if self.page.channels > 1 {
            shape.push(self.page.channels);
        }
        shape
    }

    /// A letter for each axis of [`Self::shape`].
    pub(super) fn axes(&self) -> String {
        let mut axes: String = self.stack.iter().map(|axis| axis.letter).collect();
        axes.push_str(if self.page.channels > 1 { "yxc" } else { "yx" });
        axes
    }
}
