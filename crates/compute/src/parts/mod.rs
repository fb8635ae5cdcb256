//! Measuring an array that is too large for memory, a part at a time.
//!
//! Everything here counts in integers, so a result depends neither on how the array is divided nor on the order of its
//! parts. These are not kernels of a graph, and always run on the CPU.

mod cells;
mod class_counts;
mod exact_moments;
mod percentile_search;
mod set_counts;

pub use cells::Cells;
pub use class_counts::{CellCount, ClassCells, ClassCoding, ClassCounts, Classifier};
pub use exact_moments::ExactMoments;
pub use percentile_search::PercentileSearch;
pub use set_counts::{SegmentCounts, SetCounts, mark_above, mark_non_zero};

/// A number that sorts as [`f32::total_cmp`] sorts `value`.
#[inline(always)]
fn sort_key(value: f32) -> u32 {
    let bits = value.to_bits();
    bits ^ ((bits.cast_signed() >> 31).cast_unsigned() | 1 << 31)
}

/// The inverse of [`sort_key`].
fn from_sort_key(key: u32) -> f32 {
    f32::from_bits(if key >> 31 == 1 { key ^ 1 << 31 } else { !key })
}
