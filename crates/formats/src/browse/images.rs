//! Noticing that an array within a file holds encoded images, such as JPEG bytes in an HDF5 dataset, so that the
//! browser can show pictures instead of numbers.

use patchlens_compute::DType;

use crate::member::ArraySummary;
use crate::{Container, Encoding, Item, NumericArray, Region, Rows, StringArray, read_region};

/// Fewer bytes than this are never treated as an encoded image.
const MIN_IMAGE_BYTES: u64 = 64;

/// A longer row of an array is never treated as an encoded image.
const MAX_ROW_BYTES: u64 = 256 << 20;

/// The images of the array at `path`, if each index of its first axis is an encoded image. Only the first image is
/// checked, and an array that cannot be read counts as no list.
pub(super) fn image_list(container: &Container, path: &str) -> Option<StringArray> {
    let array = container.describe(path).ok()?;
    let could_be_images = match array.dtype {
        Ok(dtype) => dtype == DType::Uint8 && matches!(array.shape[..], [(1..), MIN_IMAGE_BYTES..=MAX_ROW_BYTES]),
        Err(_) => matches!(array.shape[..], [(1..)]),
    };
    if !could_be_images {
        return None;
    }
    let list = match container.item(path).ok()? {
        Item::Strings(strings) => strings,
        Item::Numbers(numbers) => rows_as_images(numbers, &array.shape)?,
        Item::Other(_) => return None,
    };
    let first_image = (list.get)(0).ok()?;
    if Encoding::of(&first_image).is_some() { Some(list) } else { None }
}

/// Treats each row of a byte matrix of `shape` as an encoded image, if the first row starts with an image's signature.
fn rows_as_images(matrix: NumericArray, shape: &[u64]) -> Option<StringArray> {
    let rows = Rows::new(matrix.array);
    let start = read_region(&*rows.row(0), &Region::whole(&[Encoding::MAGIC_BYTES as u64])).ok()?;
    Encoding::of(start.bytes())?;
    let whole_row = Region::whole(&shape[1..]);
    let get = move |row| Ok(read_region(&*rows.row(row), &whole_row)?.bytes().to_vec());
    Some(StringArray { shape: shape[..1].into(), get: Box::new(get) })
}

/// The encoding of the `array` at `path`, if all of it is one encoded image.
pub(super) fn single_image_encoding(container: &Container, path: &str, array: &ArraySummary) -> Option<Encoding> {
    if array.dtype != Ok(DType::Uint8) || !matches!(array.shape[..], [(MIN_IMAGE_BYTES..)]) {
        return None;
    }
    let Ok(Item::Numbers(numbers)) = container.item(path) else { return None };
    Encoding::of_array(&*numbers.array).ok()?
}
