//! Labels of each encoding as the viewer draws them. `make_labels_1.py` made the store, whose index is out of date.

use patchlens_protocol::request::{DescribeScene, LoadBricks, ProbeVoxel};
use patchlens_protocol::{BrickKey, Subject};

use crate::planes::first_layers;
use crate::viewer::{FIRST_SAMPLE, Viewer, lines};

const LAYERS: usize = 4;
const FRAMES_LAYER: usize = 2;

/// The ids of a layer, column by column.
fn drawn_ids(viewer: &Viewer, layer: usize, time: u64) -> Vec<u32> {
    let keys = vec![BrickKey { scene: 0, layer, channel: 0, level: 0, index: [0; 3] }];
    let request =
        LoadBricks { subject: Subject::Sample { number: 0, time }, keys, range: [0.0, 1.0], names_classes: false };
    viewer.try_ask(request).unwrap().buffers[0].as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes)).collect()
}

/// The ids that the generator wrote, with its rows in the order that `row_of` gives.
fn written_ids(row_of: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..48).map(|index| (row_of(index % 6) * 8 + index / 6) / 12).collect()
}

#[test]
fn repeated_and_scaled_ids_and_frames_are_drawn_as_their_ids() {
    let viewer = Viewer::of_fixture("labels-1.zarr");
    for layer in 0..=FRAMES_LAYER {
        assert_eq!(drawn_ids(&viewer, layer, 0), written_ids(|row| row));
    }
    assert_eq!(drawn_ids(&viewer, FRAMES_LAYER, 1), written_ids(|row| 5 - row));
}

#[test]
fn the_legend_and_the_probe_name_ids_and_colours() {
    let viewer = Viewer::of_fixture("labels-1.zarr");
    let scene = viewer.ask(DescribeScene { subject: FIRST_SAMPLE, near: None, channel: None });
    let legend = |layer: usize| Vec::from_iter(scene.layers[layer].classes.iter().map(|class| class.name.as_str()));
    let ids = ["1", "2", "3"];
    assert_eq!(Vec::from_iter((0..LAYERS).map(legend)), [ids, ids, ids, ["#008000", "#800000", "#808000"]]);

    let values = viewer.ask(ProbeVoxel { subject: FIRST_SAMPLE, voxel: [7, 5, 0], layers: first_layers(LAYERS) });
    assert_eq!(lines(&values), ["repeated: 3", "scaled: 3.0119998", "frames: 3", "painted: #808000"]);
}
