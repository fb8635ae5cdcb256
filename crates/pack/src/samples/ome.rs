//! Makes the OME-Zarr 0.5 metadata of images and labels, by which other viewers can open a store's arrays.

use patchlens_dataset::Geometry;
use patchlens_formats::ChannelSettings;
use serde_json::{Value, json};

use super::levels::Reduction;

const VERSION: &str = "0.5";

/// An axis that leans by less than this for each step along it is straight but for rounding.
const MAX_SHEAR: f64 = 1e-6;

/// The source's axes in the order that OME-Zarr requires: time, channel, and then space.
pub(super) fn stored_axis_order(geometry: &Geometry) -> Vec<usize> {
    geometry.axis('t').into_iter().chain(geometry.axis('c')).chain(geometry.spatial_axes()).collect()
}

/// The attributes of the group that holds a field's levels. `level_factors` has each level's factors.
pub(super) fn image_attributes(
    name: &str,
    geometry: &Geometry,
    reduction: Reduction,
    level_factors: &[Vec<u64>],
) -> Value {
    let order = stored_axis_order(geometry);
    let axes: Vec<Value> = order.iter().map(|&axis| axis_metadata(geometry, axis)).collect();
    let datasets: Vec<Value> = level_factors
        .iter()
        .enumerate()
        .map(|(number, factors)| level_metadata(number, factors, geometry, &order))
        .collect();
    let multiscale = json!({"name": name, "axes": axes, "datasets": datasets, "type": reduction.name()});
    json!({"ome": {"version": VERSION, "multiscales": [multiscale]}})
}

/// Adds the channels' names, colours and windows, if there are any, to attributes from [`image_attributes`].
pub(super) fn add_channel_settings(attributes: &mut Value, channels: &[ChannelSettings]) {
    if !channels.is_empty() {
        attributes["ome"]["omero"] = json!({"channels": Vec::from_iter(channels.iter().map(channel_metadata))});
    }
}

fn channel_metadata(channel: &ChannelSettings) -> Value {
    let mut metadata = json!({"active": !channel.hidden});
    if let Some(name) = &channel.name {
        metadata["label"] = json!(name);
    }
    if let Some([red, green, blue]) = channel.colour {
        metadata["color"] = json!(format!("{red:02X}{green:02X}{blue:02X}"));
    }
    if let Some([start, end]) = channel.window {
        // OME also requires the limits of the window's slider.
        metadata["window"] = json!({"start": start, "end": end, "min": start, "max": end});
    }
    metadata
}

/// Marks attributes from [`image_attributes`] as those of a label image, whose group lies in its image's `labels`
/// group.
pub(super) fn mark_as_label_image(attributes: &mut Value) {
    attributes["ome"]["image-label"] = json!({"source": {"image": "../../"}});
}

/// The attributes of an image's `labels` group, which holds the label images with these names.
pub(super) fn labels_attributes(names: &[&str]) -> Value {
    json!({"ome": {"version": VERSION, "labels": names}})
}

fn axis_metadata(geometry: &Geometry, axis: usize) -> Value {
    match (&geometry.axes[axis..=axis], &geometry.unit) {
        ("t", _) => json!({"name": "t", "type": "time"}),
        ("c", _) => json!({"name": "c", "type": "channel"}),
        (name, Some(unit)) => json!({"name": name, "type": "space", "unit": unit}),
        (name, None) => json!({"name": name, "type": "space"}),
    }
}

fn level_metadata(number: usize, factors: &[u64], geometry: &Geometry, order: &[usize]) -> Value {
    let voxel_size = geometry.scale();
    let origin = origin(geometry);
    let mut scale = Vec::new();
    let mut translation = Vec::new();
    for &axis in order {
        let factor = factors[axis] as f64;
        scale.push(voxel_size[axis] * factor);
        // A coarse voxel's centre is the centre of the fine voxels that it covers.
        translation.push(origin[axis] + voxel_size[axis] * ((factor - 1.0) / 2.0));
    }
    json!({"path": number.to_string(), "coordinateTransformations": [
        {"type": "scale", "scale": scale},
        {"type": "translation", "translation": translation},
    ]})
}

/// Where the first voxel lies along each axis. OME-Zarr cannot turn or flip an image, so an affine that does gives zeros.
pub(super) fn origin(geometry: &Geometry) -> Vec<f64> {
    let Some(rows) = geometry.affine else { return geometry.translation() };
    let along = |letter: char| "xyz".find(letter).filter(|_| only_scales_and_shifts(&rows));
    geometry.axes.chars().map(|letter| along(letter).map_or(0.0, |row| rows[row][3])).collect()
}

/// Whether an affine leaves each axis running the way that it did.
pub(super) fn only_scales_and_shifts(rows: &[[f64; 4]; 3]) -> bool {
    let is_kept = |row: usize, column: usize| {
        if row == column { rows[row][row] > 0.0 } else { rows[row][column].abs() <= MAX_SHEAR * rows[column][column] }
    };
    (0..3).all(|row| (0..3).all(|column| is_kept(row, column)))
}
