//! OME-Zarr 0.5 metadata.

use patchlens_dataset::{Geometry, Meaning};
use serde_json::{Value, json};

const VERSION: &str = "0.5";

/// The source's axes in the order that OME-Zarr requires: time, channel, and then space.
pub(crate) fn stored_order(geometry: &Geometry) -> Vec<usize> {
    geometry.axis('t').into_iter().chain(geometry.axis('c')).chain(geometry.spatial_axes()).collect()
}

/// The attributes of a group of levels. `is_label_image` says that it lies under an image's `labels`.
pub(crate) fn multiscales(
    name: &str,
    geometry: &Geometry,
    meaning: &Meaning,
    levels: &[Vec<u64>],
    is_label_image: bool,
) -> Value {
    let (order, scale) = (stored_order(geometry), geometry.scale());
    let axis = |&axis: &usize| match (&geometry.axes[axis..=axis], &geometry.unit) {
        ("t", _) => json!({"name": "t", "type": "time"}),
        ("c", _) => json!({"name": "c", "type": "channel"}),
        (name, Some(unit)) => json!({"name": name, "type": "space", "unit": unit}),
        (name, None) => json!({"name": name, "type": "space"}),
    };
    let dataset = |(number, factors): (usize, &Vec<u64>)| {
        let along =
            |f: fn(f64) -> f64| order.iter().map(|&axis| scale[axis] * f(factors[axis] as f64)).collect::<Vec<_>>();
        // A coarse voxel's centre is the centre of the fine voxels that it stands for.
        json!({"path": number.to_string(), "coordinateTransformations": [
            {"type": "scale", "scale": along(|factor| factor)},
            {"type": "translation", "translation": along(|factor| (factor - 1.0) / 2.0)},
        ]})
    };
    let mut ome = json!({"version": VERSION, "multiscales": [{
        "name": name,
        "axes": order.iter().map(axis).collect::<Vec<_>>(),
        "datasets": levels.iter().enumerate().map(dataset).collect::<Vec<_>>(),
        "type": if super::levels::takes_mean(meaning) { "mean" } else { "mode" },
    }]});
    if is_label_image {
        ome["image-label"] = json!({"source": {"image": "../../"}});
    }
    json!({"ome": ome})
}

/// The attributes of an image's `labels` group.
pub(crate) fn labels(names: &[&str]) -> Value {
    json!({"ome": {"version": VERSION, "labels": names}})
}
