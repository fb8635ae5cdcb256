//! Handles the requests of the slice panes and the 3D view. They ask which images and label maps (*layers*) there are
//! to show, for boxes of their voxels (*bricks*), and for the exact values at one voxel.
//!
//! The Files tab also uses [`storage_text`], the speed warning's description of how an array is stored.

mod channels;
mod describe;
mod layers;
mod pairs;
mod speed_warning;
mod statistics;
mod voxels;

pub(crate) use describe::describe_scene;
pub(crate) use layers::unreadable_fields;
pub(crate) use speed_warning::storage_text;
pub(crate) use statistics::{PackedSample, layer_statistics};
pub(crate) use voxels::{load_bricks, load_volume, probe_voxel};
