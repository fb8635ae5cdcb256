//! The shape and dtype of an encoded image's pixels. The headers of JPEG, PNG and WebP are all parsed into an
//! [`ImageStructure`], from which a [`crate::Picture`] (the image as a lazy array) takes its shape.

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

/// The shape of an image.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct PageShape {
    pub(super) rows: u64,
    pub(super) columns: u64,
    pub(super) channels: u64,
}

/// All that an image's header says of its pixels.
pub(super) struct ImageStructure {
    pub(super) page: PageShape,
    pub(super) dtype: DType,
}

impl ImageStructure {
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
        Self { page, dtype }
    }

    /// The shape of the array of pixels. A single channel gets no axis.
    pub(super) fn shape(&self) -> Vec<u64> {
        let mut shape = vec![self.page.rows, self.page.columns];
        if self.page.channels > 1 {
            shape.push(self.page.channels);
        }
        shape
    }
}
