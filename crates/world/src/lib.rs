//! Where voxels lie in the world.
//!
//! A [`WorldMap`] takes the indices of an array along x, y and z to world coordinates. If that world is a patient's, the
//! array also has an [`Orientation`], such as RAS, which names the [`Direction`] in which each of its axes runs.
//!
//! This crate knows nothing of files or arrays, so that the readers, the planner and the page can all use it.

mod complete;
mod direction;
mod map;
mod orientation;
mod unit;

pub use complete::completed_affine;
pub use direction::Direction;
pub use glam::{DAffine3, DMat3, DQuat, DVec3};
pub use map::{AffineRows, WorldKind, WorldMap};
pub use orientation::Orientation;
pub use unit::{unit_factor, unit_name};
