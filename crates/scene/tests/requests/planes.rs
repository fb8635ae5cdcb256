//! A scene's layers, their bricks, the 3D view's volume and the value at a voxel. The files' axes are z, y, x.

use patchlens_protocol::request::{DescribeScene, LoadBricks, LoadVolume, ProbeVoxel};
use patchlens_protocol::{BrickKey, Class, ProbedLayer};

use crate::viewer::{FIRST_SAMPLE, Viewer, floats, lines};

#[test]
fn a_scene_has_the_geometry_and_the_statistics_of_its_files() {
    for viewer in Viewer::of_files_and_store() {
        let scene = viewer.ask(DescribeScene { subject: FIRST_SAMPLE, near: None, channel: None });
        let [image, mask, photo] = &scene.layers[..] else { panic!("{:?}", scene.layers) };
        assert_eq!(image.shape(), [14, 12, 6]);
        assert_eq!(image.spacing, [0.8, 0.8, 2.5]);
        assert_eq!(image.histogram.range, [-1000.0, 994.0]);
        assert_eq!(image.sampled_share, None);
        assert!(mask.classes.contains(&Class { id: 1, name: "liver".into(), share: 316.0 / 1008.0 }));
        assert!(mask.classes.contains(&Class { id: 2, name: "spleen".into(), share: 348.0 / 1008.0 }));
        assert!(photo.is_colour);
        assert_eq!(photo.window, [0.0, 255.0]);
    }
}

#[test]
fn every_brick_of_a_level_holds_its_voxels_along_x_y_z() {
    for viewer in Viewer::of_files_and_store() {
        let level = viewer.ask(DescribeScene { subject: FIRST_SAMPLE, near: None, channel: None }).layers[0].levels[0];
        let [columns, rows, slices] = [0, 1, 2].map(|axis| level.shape[axis].div_ceil(level.brick_shape[axis]));
        let key =
            |n: u64| BrickKey { scene: 0, layer: 0, channel: 0, level: 0, index: unravel(n, [columns, rows, slices]) };
        let keys: Vec<BrickKey> = (0..columns * rows * slices).map(key).collect();
        let bricks = viewer
            .try_ask(LoadBricks { subject: FIRST_SAMPLE, keys: keys.clone(), range: [0.0, 1.0], names_classes: false })
            .unwrap();
        assert_eq!(bricks.reply.errors, vec![None; keys.len()]);

        // Each value is weighted by its place in the volume, counted from 1, so the sum shows any that has moved.
        let mut weighted_sum = 0.0;
        for (key, buffer) in keys.iter().zip(&bricks.buffers) {
            let bounds = level.brick_bounds(key.index);
            for (number, value) in floats(buffer).into_iter().enumerate() {
                let within_brick = unravel(number as u64, bounds.shape);
                let [x, y, z] = [0, 1, 2].map(|axis| bounds.start[axis] + within_brick[axis]);
                weighted_sum += f64::from(value) * ((x * 12 + y) * 6 + z + 1) as f64;
            }
        }
        assert_eq!(weighted_sum, -1_757_190.0);
    }
}

/// The index in `shape` of the element that is `number` in row-major order.
fn unravel(number: u64, shape: [u64; 3]) -> [u64; 3] {
    [number / (shape[1] * shape[2]), number / shape[2] % shape[1], number % shape[2]]
}

/// The first `count` layers of a scene, to be probed.
pub fn first_layers(count: usize) -> Vec<ProbedLayer> {
    (0..count).map(|layer| ProbedLayer { layer, channel: 0, channel_name: None }).collect()
}

#[test]
fn a_probe_gives_exact_values_of_the_layers_that_reach_the_voxel() {
    for viewer in Viewer::of_files_and_store() {
        let values = viewer.ask(ProbeVoxel { subject: FIRST_SAMPLE, voxel: [9, 5, 2], layers: first_layers(3) });
        assert_eq!(lines(&values), ["image: -115", "mask: spleen"]);
    }
}

#[test]
fn a_volume_has_the_image_within_a_range_and_the_label_of_each_voxel() {
    let range = [-215.0, 40.0];
    let request = LoadVolume { subject: FIRST_SAMPLE, image_layer: Some(0), labels_layer: Some(1), channel: 0, range };
    let volume = Viewer::of_files().try_ask(request).unwrap();
    assert_eq!(volume.reply.unwrap().shape, [14, 12, 6]);
    assert_eq!(volume.buffers[0].as_chunks::<2>().0[(9 * 12 + 5) * 6 + 2], [100, 2]);
}
