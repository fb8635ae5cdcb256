//! How labels are encoded, and how their values become ids.
//!
//! A layout may state a field's [`LabelEncoding`]. Otherwise `probe` reads some of the dataset's masks, and `evidence`
//! decides from their values. That is done once for the whole dataset, whichever samples are selected, and only when a
//! mask with several channels is opened. The other masks may contradict the decision, so `conformity` checks whatever
//! is read as ids against it.
//!
//! A [`Field`](crate::Field) always has the source's own values. `id_array` gives views of it with one id for each voxel.

mod colours;
mod conformity;
mod encoding;
mod evidence;
mod grid_ids;
mod id_array;
mod keys;
mod pixels;
mod probe;
mod tally;

pub use colours::Colour;
pub use conformity::{LabelFlaws, ValueRule};
pub use encoding::{Inference, LabelEncoding};
pub use grid_ids::ClassRun;
pub(crate) use keys::parse_encoding;
pub(crate) use probe::{EncodingCache, spread_order, unless_faulty};
pub use tally::LabelTally;
