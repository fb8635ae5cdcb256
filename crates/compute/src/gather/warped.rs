//! The description of a warped gather, which is a [`Gather`] that may also displace its coordinates by a smooth field,
//! and clip the elements that it blends.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::kernel::{Coordinate, Gather};

/// A gather with more to it than coordinates that are linear in the index.
///
/// At most three of the gather's coordinates may be fractional. Every coordinate, displaced or not, and the number of
/// the input's elements must fit an `i32`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WarpedGather {
    pub gather: Gather,
    /// The least and the greatest number, to which each element is clipped before it is blended. The fill is not
    /// clipped, and a gather of the nearest elements ignores this.
    pub clip: Option<[f32; 2]>,
    pub displacement: Option<Displacement>,
}

/// A vector for each node of a lattice. Those around an output element are interpolated linearly, in integers, and the
/// result is added to the element's coordinates. Beyond the lattice, its outermost vectors hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Displacement {
    /// Where an output element lies along each axis of the lattice. These are fractional, and their lengths count nodes.
    pub lattice: [Coordinate; 3],
    /// For each node in row-major order, a fixed-point number for each of the gather's fractional coordinates in turn.
    /// The difference between two nodes must fit an `i32`.
    pub vectors: Vec<[i32; 3]>,
}
