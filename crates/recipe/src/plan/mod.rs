//! The planner, which lowers the steps of one example to reads and a graph of kernels.
//!
//! Steps compute nothing themselves. To lower a step is to record its effect on the planner's values. Each field is a
//! [`Value`] that gathers pending geometry and arithmetic, and nothing is emitted until something needs the numbers.
//! That is how crops reach the reads, and how steps come to share kernels.
//!
//! A [`Planner`] holds the values and runs each step's `lower` on them. Its [`Emitter`](emit::Emitter) builds the
//! graph. [`Planner::finish`] emits the outputs and gives a [`Plan`], which any device can evaluate.

mod absent_labels;
mod added_outputs;
mod all_images;
mod base_box;
mod control_grid;
mod emit;
mod field_map;
mod finish;
mod fixed_moves;
mod flattening;
mod generated;
mod geometry;
mod guard;
mod inputs;
mod inspect;
mod linear_map;
mod merging;
mod mixed_outputs;
mod names;
mod observe;
mod patch_classes;
mod placement;
mod planned;
mod planner;
mod preview;
mod resampling;
mod scale;
mod value;
mod value_error;

pub(crate) use all_images::images_in_use;
pub(crate) use control_grid::ControlGrid;
pub(crate) use emit::Zeros;
pub use field_map::{FieldBox, FieldMap};
pub use finish::Purpose;
pub(crate) use flattening::{Bound, ImageClip};
pub use generated::GeneratedArray;
pub(crate) use generated::SmoothField;
pub(crate) use geometry::{Warp, check_size};
pub(crate) use guard::IdGuard;
pub(crate) use inputs::ReadContext;
pub use inputs::{FieldRead, Input, Reader};
pub use inspect::InspectionPoint;
pub(crate) use merging::{Reach, Stretch};
pub use observe::{ClippedShare, Observation};
pub use placement::{KeptBox, Provenance};
pub use planned::{Measurement, Output, Patch, Plan, ResultType, Tile};
pub(crate) use planner::{Planner, Sample};
pub use preview::Preview;
pub(crate) use resampling::{AxisPass, FILL_INDEX, Resampler};
pub(crate) use scale::ValueScale;
pub(crate) use value::{NamedValue, Value};
pub(crate) use value_error::{ValueError, ValueResult};
