//! Which view of a stereo pair a field belongs to, in the terms of the page.

use patchlens_dataset::{Schema, stereo};
use patchlens_protocol::PairSide;

/// See [`stereo::pair_side`].
pub(super) fn pair_side(schema: &Schema, name: &str) -> Option<PairSide> {
    Some(match stereo::pair_side(schema, name)? {
        stereo::PairSide::First => PairSide::First,
        stereo::PairSide::Second => PairSide::Second,
    })
}
