//! Answers the planes and the 3D view: which layers a scene has, their bricks, and the exact values at a voxel.

mod describe;
mod layers;
mod speed_warning;
mod statistics;
mod voxels;

pub(crate) use describe::describe_scene;
pub(crate) use speed_warning::storage_text;
pub(crate) use statistics::{PackedSample, layer_statistics};
pub(crate) use voxels::{load_bricks, load_volume, probe_voxel};
