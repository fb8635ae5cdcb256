//! Telling a colour photograph from a mask by its pixels. Names cannot: `mask/` may be a class of faces, and `gt/` may
//! hold the clean images of a denoising set.

use std::collections::HashSet;

use patchlens_compute::DType;
use patchlens_formats::{Array, Encoding, Picture, PixelValues, Region, extension, read_region};

use crate::files::file::ListedFile;
use crate::files::open_file::Opener;
use crate::{Layout, Result};

const PICTURE_EXTENSIONS: [&str; 6] = ["jpg", "jpeg", "png", "webp", "tif", "tiff"];

/// A larger image than this is not decoded just to choose a layout.
const MAX_DECODED_BYTES: u64 = 128 << 20;

/// A photograph has more colours than this, not counting greys.
const MAX_MASK_COLOURS: usize = 256;

/// Whether `file` is clearly a colour photograph. A file that cannot be read is not, and is reported when it is used.
pub(super) fn is_photograph(file: &ListedFile, layout: &Layout, opener: &Opener) -> bool {
    PICTURE_EXTENSIONS.contains(&extension(&file.key).as_str())
        && holds_photograph(file, layout, opener).unwrap_or(false)
}

fn holds_photograph(file: &ListedFile, layout: &Layout, opener: &Opener) -> Result<bool> {
    let bytes = opener.open_alone(file, layout)?.field_array("")?.of_sample(0)?;
    if Encoding::of_array(&*bytes)?.is_none() {
        return Ok(false);
    }
    let picture = Picture::open(file.key.clone(), bytes, PixelValues::Ids)?;
    let info = picture.info();
    let &[_, _, channels @ (3 | 4)] = info.shape.as_slice() else { return Ok(false) };
    if picture.axes != "yxc" || info.dtype != DType::Uint8 || info.size_bytes() > MAX_DECODED_BYTES {
        return Ok(false);
    }
    let pixels = read_region(&picture, &Region::whole(&info.shape))?;
    Ok(looks_like_photograph(pixels.bytes(), channels as usize))
}

/// Whether there are many colours, and most pixels differ from the one before. A mask of instances may have many
/// colours too, and so may one that was saved as JPEG, but those are flat away from their edges.
fn looks_like_photograph(values: &[u8], channels: usize) -> bool {
    let mut colours = HashSet::new();
    let mut change_count = 0;
    let mut previous = None;
    for pixel in values.chunks_exact(channels) {
        let colour = [pixel[0], pixel[1], pixel[2]];
        if previous == Some(colour) {
            continue;
        }
        previous = Some(colour);
        change_count += 1;
        let is_grey = colour == [colour[0]; 3];
        if !is_grey && colours.len() <= MAX_MASK_COLOURS {
            colours.insert(colour);
        }
    }
    colours.len() > MAX_MASK_COLOURS && 2 * change_count > values.len() / channels
}
