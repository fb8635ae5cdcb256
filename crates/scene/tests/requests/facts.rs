//! A recipe that needs a fact of a large volume, whose bytes a worker must await block by block.

use std::sync::Arc;

use patchlens_compute::Tensor;
use patchlens_formats::{Memory, npy};
use patchlens_protocol::PatchJob;
use patchlens_protocol::request::{DescribeScene, PreviewPatch};
use patchlens_protocol::session::TomlFile;

use crate::viewer::{FIRST_SAMPLE, Network, Viewer, first_example, floats};

const SHAPE: [usize; 3] = [200, 160, 160];

const RECIPE: &str = r#"
    outputs = ["image"]
    step = [{ op = "normalise", field = "image" }, { op = "sample_patch", shape = 8, position = "uniform" }]
"#;

/// A volume whose first half is 10 and whose second half is 30.
fn viewer() -> Viewer {
    let half_len = SHAPE.iter().product::<usize>() / 2;
    let mut image = Vec::new();
    npy::write(&mut image, &Tensor::from_values(&SHAPE, &[vec![10u8; half_len], vec![30; half_len]].concat())).unwrap();
    let layout = "[fields.image]\nfiles = \"{id}.npy\"\naxes = \"xyz\"";
    let files = Memory::from_iter([("a.npy".to_owned(), image), ("dataset.toml".to_owned(), layout.into())]);
    Viewer::new("volume", Arc::new(files), Some(TomlFile { name: "recipe.toml".into(), text: RECIPE.into() }))
}

fn preview(origin: [i64; 3]) -> PreviewPatch {
    let job = PatchJob { pinned_origin: Some(origin), ..first_example() };
    PreviewPatch { job, known_results: Vec::new(), inputs_on_gpu: None }
}

#[test]
fn a_volume_is_awaited_once_for_its_mean_which_the_page_is_told() {
    let viewer = viewer();
    viewer.ask(DescribeScene { subject: FIRST_SAMPLE, near: None, channel: None });
    *viewer.network.lock().unwrap() = Network::default();
    let first = viewer.try_ask(preview([0; 3])).unwrap();
    assert_eq!(floats(&first.buffers[0])[0], -1.0);
    let moments = first.reply.info.measurements[0].mean.unwrap().moments(&[]).unwrap();
    assert_eq!([moments.mean, moments.std()], [20.0, 10.0]);
    assert_eq!(viewer.network.lock().unwrap().unplanned_bytes, 0);

    *viewer.network.lock().unwrap() = Network::default();
    assert_eq!(floats(&viewer.try_ask(preview([150, 0, 0])).unwrap().buffers[0])[0], 1.0);
    assert!(viewer.network.lock().unwrap().fetched.len() <= 8);
}
