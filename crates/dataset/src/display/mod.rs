//! A field as pictures: one value for each voxel, ready to be drawn.

mod bare;
mod glance;
mod kept;
mod layer;
mod tiling;

pub use bare::{envelope, likely_axes, select_window};
pub use kept::kept;
pub use layer::{Brick, Layer, Reading, Shade};
use patchlens_compute::{DType, Element, Fresh, Isa, Tensor, Window, WindowOp, window, with_element};
use patchlens_formats::{Read, Region};
pub use tiling::Tiling;

use crate::{Field, Result, Role};

/// What a read of [`Field::select_for_display`] gave, as x × y × z of float32 for an image or uint32 for labels.
/// An id keeps its low 32 bits, or becomes 1 if they are all zero.
fn display_values(field: &Field, values: Tensor, shape: [usize; 3]) -> Tensor {
    if field.meaning.role != Role::Labels {
        return values.cast(DType::Float32).reshaped(&shape);
    }
    let voxels: usize = shape.iter().product();
    let values = match values.len().checked_div(voxels) {
        Some(channels @ 2..) => {
            let kernel = Window::new(WindowOp::FirstSet, &[voxels, channels], 1, vec![[0, channels]]);
            window(Isa::best(), &values, &kernel, &Fresh)
        }
        _ => values,
    };
    let mut ids = Tensor::zeros(DType::Uint32, &shape);
    with_element!(values.dtype(), T => {
        for (out, value) in ids.values_mut::<u32>().iter_mut().zip(values.values::<T>()) {
            *out = display_id(value.to_id());
        }
    });
    ids
}

/// The steps of each part of a colour. It is a multiple of 255, so that uint8 stays exact.
const COLOUR_STEPS: f32 = 1020.0;

/// Ten bits each of red, green and blue, from the lowest, as shares of `range`. The next bit marks NaN or infinity.
fn packed_colours(values: Tensor, [low, high]: [f64; 2], shape: [usize; 3]) -> Tensor {
    let (values, mut colours) = (values.cast(DType::Float32), Tensor::zeros(DType::Uint32, &shape));
    let (low, scale) = (low as f32, COLOUR_STEPS / (high - low) as f32);
    let part =
        |value: f32| ((value - low) * scale + 0.5).min(COLOUR_STEPS) as u32 | u32::from(!value.is_finite()) << 30;
    for (colour, parts) in colours.values_mut::<u32>().iter_mut().zip(values.values::<f32>().as_chunks::<3>().0) {
        let [red, green, blue] = parts.map(part);
        *colour = red | (green & 0x3ff) << 10 | (blue & 0x3ff) << 20 | (green | blue) & 1 << 30;
    }
    colours
}

/// The number by which a brick knows a label id.
pub fn display_id(id: i64) -> u32 {
    (id as u32).max(u32::from(id != 0))
}

/// The middle z slice in a square of `side` pixels, with its true proportions. An image is grey from the low to
/// the high end of `window`. Labels are 0 for background, and otherwise their id wrapped into 1 to 255.
pub fn thumbnail(field: &Field, window: [f64; 2], side: usize) -> Result<Vec<u8>> {
    if field.info().shape.contains(&0) {
        return Ok(vec![0; side * side]);
    }
    let xyz_of = |level: &crate::Level| field.geometry.xyz(&level.array.info().shape, 1);
    let is_sharp = |level: &&crate::Level| xyz_of(level)[..2].iter().any(|&len| len >= side as u64);
    let level = field.levels.iter().rfind(is_sharp).unwrap_or(&field.levels[0]);
    let [width, height, depth] = xyz_of(level);
    let selection =
        field.select_for_display(&Region { start: vec![0, 0, depth / 2], shape: vec![width, height, 1] }, 0);
    let (width, height) = (width as usize, height as usize);
    let values = display_values(field, Read::plan(&*level.array, &selection)?.load(&Fresh)?, [width, height, 1]);

    let (full, scale) = (xyz_of(&field.levels[0]), field.geometry.xyz(&field.geometry.scale(), 1.0));
    Ok(squared(&values, [width, height], [0, 1].map(|axis| full[axis] as f64 * scale[axis]), window, side))
}

/// `values` are columns of a slice whose true size is `extent`.
fn squared(values: &Tensor, [width, height]: [usize; 2], extent: [f64; 2], window: [f64; 2], side: usize) -> Vec<u8> {
    let mut pixels = vec![0; side * side];
    let voxel = |pixel: usize, axis: usize, len: usize| {
        let share = ((pixel as f64 + 0.5) / side as f64 - 0.5) * extent[0].max(extent[1]) / extent[axis] + 0.5;
        (0.0..1.0).contains(&share).then_some((share * len as f64) as usize)
    };
    let grey = |value: f32| (255.0 * (f64::from(value) - window[0]) / (window[1] - window[0])) as u8;
    let columns = Vec::from_iter((0..side).map(|pixel| voxel(pixel, 0, width)));
    for (number, row) in pixels.chunks_mut(side).enumerate() {
        let Some(y) = voxel(number, 1, height) else { continue };
        let places = row.iter_mut().zip(&columns).filter_map(|(pixel, x)| Some((pixel, (*x)? * height + y)));
        if values.dtype() == DType::Uint32 {
            let ids = values.values::<u32>();
            places.for_each(|(pixel, place)| *pixel = ids[place].checked_sub(1).map_or(0, |id| (id % 255) as u8 + 1));
        } else {
            let values = values.values::<f32>();
            places.for_each(|(pixel, place)| *pixel = grey(values[place]));
        }
    }
    pixels
}

/// The channels of one voxel as text: exact numbers, or the classes that are there.
pub fn value_text(field: &Field, channels: &Tensor) -> String {
    let ids: Vec<i64> =
        with_element!(channels.dtype(), T => channels.values::<T>().iter().map(|value| value.to_id()).collect());
    let parts: Vec<String> = match (field.meaning.role, ids.as_slice()) {
        (Role::Labels, _) if field.is_one_hot() => {
            let set = (0..ids.len()).filter(|&channel| !matches!(channels.format(channel).as_str(), "0" | "-0"));
            set.map(|channel| field.class_name(channel as i64 + 1)).collect()
        }
        (Role::Labels, &[id])
            if (1..=field.meaning.classes.len() as i64).contains(&id) && channels.format(0) == id.to_string() =>
        {
            vec![field.class_name(id)]
        }
        _ => (0..channels.len()).map(|channel| channels.format(channel)).collect(),
    };
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}
