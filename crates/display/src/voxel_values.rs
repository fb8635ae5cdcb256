//! Turns the values that a field stores into the one value for each voxel that is drawn, or into text.
//!
//! The channels of *packed labels* are the bytes of an id. A *packed colour* is red, green and blue in one uint32.

use patchlens_compute::{
    DType, Element, Fresh, Isa, Tensor, Window, WindowOp, convert, nearest_id, snap_to_ids, window, with_element,
};
use patchlens_dataset::{Field, Role};

/// The value of a colour's component at full brightness. It is a multiple of 255, so that uint8 stays exact.
const COLOUR_STEPS: f32 = 1020.0;

/// A packed colour has ten bits each of red, green and blue, from the lowest. The next bit marks NaN or infinity.
const COMPONENT_BITS: u32 = 10;
const COMPONENT_MASK: u32 = (1 << COMPONENT_BITS) - 1;
const NON_FINITE_BIT: u32 = 3 * COMPONENT_BITS;

/// Converts the values that were read for `Field::select_for_display` to x × y × z: float32 for an image, and uint32
/// for labels.
pub(crate) fn display_values(field: &Field, mut values: Tensor, shape: [usize; 3]) -> Tensor {
    if field.meaning.role != Role::Labels {
        return values.cast(DType::Float32).reshaped(&shape);
    }
    let voxels: usize = shape.iter().product();
    let channels = values.len().checked_div(voxels).unwrap_or(0);
    if channels < 2 {
        return display_ids(&values, shape);
    }
    if field.meaning.packed {
        return ids_from_bytes(&values, channels, shape);
    }
    snap_to_ids(&mut values, None);
    let first_set_channel = Window::new(WindowOp::FirstSet, &[voxels, channels], 1, vec![[0, channels]]);
    display_ids(&window(Isa::best(), &values, &first_set_channel, &Fresh), shape)
}

fn display_ids(values: &Tensor, shape: [usize; 3]) -> Tensor {
    let mut ids = Tensor::zeros(DType::Uint32, &shape);
    with_element!(values.dtype(), T => {
        for (out, value) in ids.values_mut::<u32>().iter_mut().zip(values.values::<T>()) {
            *out = display_id(value.to_id());
        }
    });
    ids
}

/// The ids of packed labels, whose channels are the bytes of an id with the lowest first.
fn ids_from_bytes(values: &Tensor, channels: usize, shape: [usize; 3]) -> Tensor {
    let bytes = convert(values, DType::Uint32, &Fresh);
    let id = |bytes: &[u32]| bytes.iter().rfold(0u32, |id, &byte| id.wrapping_mul(256).wrapping_add(byte));
    let ids: Vec<u32> = bytes.values::<u32>().chunks(channels).map(id).collect();
    Tensor::from_values(&shape, &ids)
}

/// Packs each voxel's three channels into one uint32, with `range` mapped to 0 to `COLOUR_STEPS`.
pub(crate) fn packed_colours(values: Tensor, range: [f64; 2], shape: [usize; 3]) -> Tensor {
    let [low, high] = range;
    let scale = COLOUR_STEPS / (high - low) as f32;
    let low = low as f32;
    let component = |value: f32| {
        let steps = ((value - low) * scale + 0.5).min(COLOUR_STEPS) as u32;
        steps | u32::from(!value.is_finite()) << NON_FINITE_BIT
    };

    let values = values.cast(DType::Float32);
    let mut colours = Tensor::zeros(DType::Uint32, &shape);
    for (colour, channels) in colours.values_mut::<u32>().iter_mut().zip(values.values::<f32>().as_chunks::<3>().0) {
        let [red, green, blue] = channels.map(component);
        // Red is not masked or shifted, so its non-finite bit is already in place.
        let non_finite = (green | blue) & 1 << NON_FINITE_BIT;
        let green = (green & COMPONENT_MASK) << COMPONENT_BITS;
        let blue = (blue & COMPONENT_MASK) << (2 * COMPONENT_BITS);
        *colour = red | green | blue | non_finite;
    }
    colours
}

/// A label id as a brick stores it: its low 32 bits. If those are all zero and the id is not, it becomes 1, so that it
/// is not taken for the background.
pub fn display_id(id: i64) -> u32 {
    (id as u32).max(u32::from(id != 0))
}

/// An id wrapped into 1 to 255, where it has the same colour. The background stays 0.
pub(crate) fn id_as_byte(id: u32) -> u8 {
    if id == 0 { 0 } else { ((id - 1) % 255) as u8 + 1 }
}

/// The channels of one voxel as text: exact numbers, or the names of the classes that are there.
pub(crate) fn value_text(field: &Field, channels: &Tensor) -> String {
    let parts: Vec<String> = if field.is_one_hot() {
        let is_set =
            |&channel: &usize| with_element!(channels.dtype(), T => channels.values::<T>()[channel].to_id() != 0);
        (0..channels.len()).filter(is_set).map(|channel| field.class_name(channel as i64 + 1)).collect()
    } else if let Some(id) = named_id(field, channels) {
        vec![field.class_name(id)]
    } else {
        (0..channels.len()).map(|channel| channels.format(channel)).collect()
    };
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}

/// The id at a voxel of labels, if its one value stands for an id that has a name or is a colour.
fn named_id(field: &Field, channels: &Tensor) -> Option<i64> {
    if field.meaning.role != Role::Labels || channels.len() != 1 {
        return None;
    }
    let id = with_element!(channels.dtype(), T => channels.values::<T>()[0].to_id());
    let has_name = field.class_name(id) != id.to_string();
    let value = with_element!(channels.dtype(), T => Element::to_f32(channels.values::<T>()[0]));
    (has_name && nearest_id(value.into()).is_some()).then_some(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_label_becomes_background() {
        assert_eq!([0, 7, 1 << 32, -1].map(display_id), [0, 7, 1, u32::MAX]);
        assert_eq!([0, 1, 255, 256].map(id_as_byte), [0, 1, 255, 1]);
    }

    #[test]
    fn a_colour_has_ten_bits_for_each_component_and_a_mark_for_nan() {
        let values = Tensor::from_values(&[2, 3], &[255.0f32, 0.0, 1.0, 0.0, f32::NAN, 0.0]);
        let colours = packed_colours(values, [0.0, 255.0], [2, 1, 1]);
        assert_eq!(colours.values::<u32>(), [1020 | 4 << 20, 1020 << 10 | 1 << 30]);
    }
}
