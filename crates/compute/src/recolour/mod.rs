//! The kernel that changes an image's brightness, contrast, saturation and hue, makes it grey, or solarises it.
//!
//! All the changes are made to one tile of pixels before the next is loaded. A change of contrast needs the mean of the
//! image as it is by then, and so starts a second pass.

mod kernel;
mod level;
mod tile;

use alloc::borrow::Cow;
use core::num::Wrapping;

use fearless_simd::dispatch;
pub use kernel::{ColourChange, Recolour};

use self::level::Level;
use self::tile::{Tile, TilePosition};
use crate::dtype::DType;
use crate::op::Groups;
use crate::simd::{Isa, TILE};
use crate::tensor::{Buffers, Tensor};

/// One pass over an image.
struct Pass<'a, L> {
    channels: Groups,
    white: L,
    changes: &'a [ColourChange],
    mean_grey: L,
    /// Whether to add up the greys after the changes.
    sums_greys: bool,
}

/// Runs `kernel` on a uint8 or float32 image. An owned input is overwritten and becomes the output.
pub(crate) fn recolour(isa: Isa, input: Cow<'_, Tensor>, kernel: &Recolour, buffers: &dyn Buffers) -> Tensor {
    assert!(matches!(kernel.channels.count, 1 | 3), "an image to recolour has one channel or three");
    let mut image = match input {
        Cow::Owned(image) => image,
        Cow::Borrowed(source) => {
            let mut copy = Tensor::scratch(source.dtype(), source.shape(), buffers);
            copy.bytes_mut().copy_from_slice(source.bytes());
            copy
        }
    };
    match image.dtype() {
        _ if image.is_empty() => {}
        DType::Uint8 => recolour_in_place(isa, image.values_mut::<u8>(), kernel, Wrapping(i32::from(u8::MAX))),
        DType::Float32 => recolour_in_place(isa, image.values_mut::<f32>(), kernel, kernel.white),
        other => panic!("an image to recolour is uint8 or float32, and not {other}"),
    }
    image
}

fn recolour_in_place<L: Level>(isa: Isa, elements: &mut [L::Stored], kernel: &Recolour, white: L) {
    let (before_contrast, from_contrast) = kernel.split_at_contrast();
    let has_contrast = !from_contrast.is_empty();
    let channels = kernel.channels;
    let first = Pass { channels, white, changes: before_contrast, mean_grey: L::BLACK, sums_greys: has_contrast };
    let sum = run_pass(isa, elements, &first);
    if has_contrast {
        let pixel_count = (elements.len() / channels.count) as u64;
        let mean_grey = L::of_steps(((sum + pixel_count / 2) / pixel_count) as u32, white);
        run_pass(isa, elements, &Pass { changes: from_contrast, mean_grey, sums_greys: false, ..first });
    }
}

/// Returns the sum of the greys, if the pass asks for it. A block is a stretch of the image that holds whole pixels,
/// either interleaved or as one plane for each channel.
fn run_pass<L: Level>(isa: Isa, elements: &mut [L::Stored], pass: &Pass<L>) -> u64 {
    let Groups { count, stride } = pass.channels;
    let is_interleaved = count == 3 && stride == 1;
    let pixels_per_block = if is_interleaved || count == 1 { elements.len() / count } else { stride };
    let blocks = elements.chunks_mut(count * pixels_per_block);
    let mut sum = 0;
    dispatch!(isa.0, _simd => {
        let mut tile = Tile::new(count, pass.white);
        for block in blocks {
            for first_pixel in (0..pixels_per_block).step_by(TILE) {
                let pixel_count = TILE.min(pixels_per_block - first_pixel);
                let position = TilePosition { first_pixel, pixel_count, is_interleaved };
                tile.load(block, position);
                for &change in pass.changes {
                    tile.apply(change, pass.mean_grey);
                }
                if pass.sums_greys {
                    sum += u64::from(tile.sum_of_greys());
                }
                if !pass.changes.is_empty() {
                    tile.store(block, position);
                }
            }
        }
    });
    sum
}
