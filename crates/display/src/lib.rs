//! A field as pictures: bricks (boxes of voxels) for the viewer's slices, small volumes, thumbnails and feature maps.
//!
//! Nothing here fetches. A [`Layer`] says what must be read as [`ReadRequest`]s, and the caller brings the values back.
//! `pack` uses this crate for a store's thumbnails, so it must not know recipes. Triples are x, y, z.

mod bags;
mod brick;
mod chunk_cache;
mod feature_map;
mod layer;
mod principal_components;
mod raw_array;
mod sampled_statistics;
mod thumbnail;
mod tiling;
mod volume;
mod voxel_values;

pub use bags::{BagFields, bags};
pub use brick::{Brick, DrawnChannels};
pub use chunk_cache::with_chunk_cache;
pub use feature_map::{FeatureMap, PaintedMap};
pub use layer::{Layer, ReadRequest};
pub use principal_components::PrincipalComponents;
pub use raw_array::{Extremes, envelope, likely_axes, raw_field, raw_world, select_window, stretch_over};
pub use sampled_statistics::{SampledStatistics, SamplingReads};
pub use thumbnail::{RgbaPicture, Thumbnail};
pub use tiling::{BrickCost, Tiling};
pub use volume::{VolumeVoxels, volume_voxels};
pub use voxel_values::display_id;
