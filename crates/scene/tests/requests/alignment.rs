//! Fields that lie on other grids than their image, in files and in a store that was packed before they were aligned.

use patchlens_protocol::Convention;
use patchlens_protocol::request::{DescribeSample, DescribeScene, DrawSample, OpenCatalogue};

use crate::viewer::{FIRST_SAMPLE, Viewer, lines};

fn viewers() -> [Viewer; 2] {
    ["grids", "grids.zarr"].map(Viewer::of_fixture)
}

#[test]
fn the_notes_say_what_is_moved() {
    for viewer in viewers() {
        let notes = viewer.ask(OpenCatalogue).notes;
        let start = "in a, b, `image` lies on another grid than `reference`, and is resampled linearly";
        assert_eq!(notes.iter().filter(|note| note.starts_with(start)).count(), 1, "{notes:?}");

        let facts = lines(&viewer.ask(DescribeSample { sample: 1 }));
        assert!(facts.contains(&"mask: resampled by nearest neighbour onto the grid of reference".into()), "{facts:?}");
    }
}

#[test]
fn every_layer_has_the_first_images_grid() {
    for viewer in viewers() {
        let scene = viewer.ask(DescribeScene { subject: FIRST_SAMPLE, near: None, channel: None });
        assert_eq!(Vec::from_iter(scene.layers.iter().map(|layer| layer.levels[0].shape)), [[40, 36, 12]; 3]);
    }
}

#[test]
fn a_thumbnail_of_a_mask_that_was_stored_flipped_is_not_used() {
    let [from_files, from_store] = viewers().map(|viewer| {
        let thumbnail = viewer.try_ask(DrawSample { sample: 0, convention: Convention::default() }).unwrap();
        let is_coloured = |pixel: &[u8]| pixel[0] != pixel[1] || pixel[1] != pixel[2];
        Vec::from_iter(thumbnail.buffers[0].chunks(4).map(is_coloured))
    });
    assert!(from_files.contains(&true));
    assert_eq!(from_files, from_store);
}
