//! A field as pictures: one value for each voxel, ready to be drawn.

mod bare;
mod glance;
mod kept;
mod layer;
mod maps;
mod solid;
mod thumbnail;
mod tiling;

pub use bare::{envelope, likely_axes, select_window};
pub use kept::kept;
pub use layer::{Brick, Layer, Reading, Shade};
pub use maps::{Components, FeatureMap};
use patchlens_compute::{DType, Element, Fresh, Isa, Tensor, Window, WindowOp, convert, window, with_element};
pub use solid::solid;
pub use thumbnail::Thumbnail;
pub use tiling::Tiling;

use patchlens_dataset::{Field, Role};

/// What a read of `Field::select_for_display` gave, as x × y × z of float32 for an image or uint32 for labels.
/// An id keeps its low 32 bits, or becomes 1 if they are all zero.
fn display_values(field: &Field, values: Tensor, shape: [usize; 3]) -> Tensor {
    if field.meaning.role != Role::Labels {
        return values.cast(DType::Float32).reshaped(&shape);
    }
    let voxels: usize = shape.iter().product();
    let values = match values.len().checked_div(voxels) {
        Some(channels @ 2..) if field.meaning.packed => {
            let parts = convert(&values, DType::Uint32, &Fresh);
            let id = |parts: &[u32]| parts.iter().rfold(0u32, |id, &part| id.wrapping_mul(256).wrapping_add(part));
            return Tensor::from_values(&shape, &Vec::from_iter(parts.values::<u32>().chunks(channels).map(id)));
        }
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

/// An id as a byte, which has the same colour.
fn wrapped(id: u32) -> u8 {
    id.checked_sub(1).map_or(0, |id| (id % 255) as u8 + 1)
}

/// The channels of one voxel as text: exact numbers, or the classes that are there.
fn value_text(field: &Field, channels: &Tensor) -> String {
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
