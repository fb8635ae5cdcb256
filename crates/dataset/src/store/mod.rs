//! Reading a store, which is the Zarr folder that `pack` writes. `docs/format.md` specifies it.
//!
//! A store has a root that describes it, and segments that each hold some samples' arrays with an index of their ids,
//! columns and statistics. [`Store`] reads the whole as a dataset, and [`OpenSegment`] reads one segment.

mod dataset;
mod exif;
mod flat_lists;
pub mod format;
mod labels;
mod left_out;
mod root;
mod segment;
mod segment_facts;
mod segment_fields;
mod segment_index;
mod stored_geometry;
mod texts;

pub use dataset::Store;
pub use root::{is_tree, read_description, with_checksum};
pub use segment::{OpenSegment, SegmentNode};
