//! Dropping the axes of length 1 that NIfTI adds to a vector image.
//!
//! NIfTI keeps the components of a voxel along the fifth axis, so ITK writes a volume as `xyztc` with one time point,
//! and a slice with one z too. A layout that gives such a file fewer axes, as `xyzc`, gets the array without the others.

use std::sync::Arc;

use patchlens_formats::{Array, NumericArray, Rows, Transposed};

pub(super) const VECTOR_IMAGE_AXES: &str = "xyztc";

/// Leaves `numbers` as it is, unless it is a vector image that fits one of `wanted_axes` only without some single axes.
pub(super) fn drop_single_axes(numbers: &mut NumericArray, wanted_axes: &[String]) {
    let shape = numbers.array.info().shape.clone();
    let is_vector_image = numbers.axes.as_deref() == Some(VECTOR_IMAGE_AXES) && numbers.levels.is_empty();
    if !is_vector_image || wanted_axes.iter().any(|axes| axes.len() == shape.len()) {
        return;
    }
    let fits = |axes: &&String| {
        let is_kept = |&(letter, &len): &(char, &u64)| axes.contains(letter) || len != 1 || matches!(letter, 'x' | 'y');
        VECTOR_IMAGE_AXES.chars().zip(&shape).filter(is_kept).map(|(letter, _)| letter).eq(axes.chars())
    };
    let Some(axes) = wanted_axes.iter().find(fits) else { return };
    for (axis, letter) in VECTOR_IMAGE_AXES.char_indices().rev() {
        if !axes.contains(letter) {
            numbers.array = without_axis(numbers.array.clone(), axis);
        }
    }
    if let Some((spacing, _)) = &mut numbers.spacing
        && !axes.contains('z')
    {
        spacing.truncate(2);
    }
    numbers.axes = Some(axes.clone());
}

fn without_axis(array: Arc<dyn Array>, axis: usize) -> Arc<dyn Array> {
    let mut order: Vec<usize> = (0..array.info().shape.len()).collect();
    order[..=axis].rotate_right(1);
    Rows::new(Transposed::wrap(array, &order)).row(0)
}
