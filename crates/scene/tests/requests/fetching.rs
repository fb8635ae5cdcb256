//! Requests whose bytes are not there yet.

use patchlens_protocol::request::{OutlineExample, PreviewPatch, ProbeVoxel};

use crate::planes::first_layers;
use crate::viewer::{FIRST_SAMPLE, Network, NetworkState, Viewer, first_example};

/// A viewer that has read the first sample's metadata, which cannot be planned, and none of its voxels.
fn with_metadata_only(state: NetworkState) -> Viewer {
    let viewer = Viewer::of_files();
    viewer.ask(OutlineExample { job: first_example() }).unwrap();
    *viewer.network.lock().unwrap() = Network { state, ..Network::default() };
    viewer
}

fn preview() -> PreviewPatch {
    PreviewPatch { job: first_example(), known_results: Vec::new(), inputs_on_gpu: None }
}

fn probe() -> ProbeVoxel {
    ProbeVoxel { subject: FIRST_SAMPLE, voxel: [9, 5, 2], layers: first_layers(3) }
}

#[test]
fn voxels_are_awaited_and_never_read_while_blocking() {
    let viewer = with_metadata_only(NetworkState::Working);
    viewer.ask(preview());
    viewer.ask(probe());
    let network = viewer.network.lock().unwrap();
    assert!(!network.fetched.is_empty());
    assert_eq!(network.unplanned_bytes, 0);
}

#[test]
fn a_second_preview_of_the_same_patch_needs_no_fetch() {
    let viewer = with_metadata_only(NetworkState::Working);
    let first = viewer.try_ask(preview()).unwrap();
    *viewer.network.lock().unwrap() = Network { state: NetworkState::Down, ..Network::default() };
    assert_eq!(viewer.try_ask(preview()).unwrap().buffers, first.buffers);
}

#[test]
fn a_failed_fetch_names_its_file() {
    let viewer = with_metadata_only(NetworkState::Down);
    assert_eq!(viewer.error_of(preview()), "train/007.h5: the server is down");
    assert_eq!(viewer.error_of(probe()), "train/007.h5: the server is down");
}

#[test]
fn bytes_that_never_come_end_the_request() {
    let message = with_metadata_only(NetworkState::LosingBytes).error_of(preview());
    assert!(message.starts_with("train/007.h5: the file is truncated"), "{message}");
}
