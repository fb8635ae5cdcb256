//! Warns of a layer that is slow to browse in place, because of how its file stores it.

use patchlens_display::Layer;
use patchlens_formats::{DiskLayout, shape_text};
use patchlens_hint::{Hint, Message};
use patchlens_view::camera::{AXIS_LETTERS, Plane};
use patchlens_view::size_text;

/// Browsing is slow if a slice reads more than `SLOW_BYTES`, and also more than `SLOW_RATIO` times the bytes that it
/// shows.
const SLOW_BYTES: u64 = 48 << 20;
const SLOW_RATIO: u64 = 16;

/// A pane shows up to this many texels a side, each of this size.
const MAX_SHOWN_SIDE: u64 = 2048;
const TEXEL_BYTES: u64 = 4;

/// A slice that reads too much. The derived ordering compares `read_bytes` first, so the maximum is the slowest slice.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SlowSlice {
    read_bytes: u64,
    normal: usize,
}

/// Says why the layer is slow and what would help, if any plane of it is.
pub(super) fn speed_warning(layer: &Layer) -> Option<Message> {
    let planes = Plane::for_shape(layer.shape());
    let slowest = planes.into_iter().filter_map(|plane| slow_slice(layer, plane)).max()?;
    let storage = storage_text(&layer.field.array().disk_layout());
    let view = if layer.shape().contains(&1) {
        "the whole picture".into()
    } else {
        format!("a slice along {}", AXIS_LETTERS[slowest.normal])
    };
    let size = size_text(slowest.read_bytes);
    Some(Message::from(format!("It is stored {storage}, so {view} reads {size}. A store is quick: ")).hint(Hint::Pack))
}

/// The cost of one slice of a plane, or `None` if it is acceptable. The cost is that of the coarsest stored level,
/// which is all that the first picture needs.
fn slow_slice(layer: &Layer, plane: Plane) -> Option<SlowSlice> {
    let mut stored = layer.tilings.iter().filter(|tiling| tiling.is_stored());
    let tiling = stored.rfind(|tiling| tiling.normal.is_none_or(|normal| normal == plane.normal))?;

    let mut read_bytes = tiling.brick_cost().size_bytes;
    let mut shown_bytes = TEXEL_BYTES;
    for axis in plane.across {
        let bricks = tiling.shape[axis].div_ceil(tiling.brick_shape[axis]);
        read_bytes = read_bytes.saturating_mul(bricks.div_ceil(tiling.bricks_per_grain()[axis]));
        shown_bytes *= tiling.shape[axis].min(MAX_SHOWN_SIDE);
    }
    if read_bytes <= SLOW_BYTES || read_bytes / SLOW_RATIO <= shown_bytes {
        return None;
    }
    Some(SlowSlice { read_bytes: read_bytes.min(layer.field.info().size_bytes()), normal: plane.normal })
}

/// Describes an array's storage layout, to follow the words "It is stored".
pub(crate) fn storage_text(stored: &DiskLayout) -> String {
    if stored.is_chunked { format!("in chunks of {}", shape_text(&stored.grain)) } else { "in one run".into() }
}
