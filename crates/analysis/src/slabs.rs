//! Cuts a field into boxes that are small enough to read at once.

use patchlens_dataset::Field;
use patchlens_formats::Region;

/// The most values in a slab, over all its channels, unless one row has more.
const MAX_SLAB_VALUES: u64 = 1 << 24;

/// The field's lengths along x, y and z. An axis that it lacks has the length 1.
pub(crate) fn shape_xyz(field: &Field) -> [u64; 3] {
    field.geometry.xyz(&field.info().shape, 1)
}

pub(crate) fn time_points(field: &Field) -> u64 {
    field.geometry.axis('t').map_or(1, |axis| field.info().shape[axis])
}

/// Boxes of whole rows that cover a grid with this many `channels`. Their rows come in order, with z changing slowest.
pub(crate) fn slabs([width, height, depth]: [u64; 3], channels: u64) -> Vec<Region> {
    if width == 0 || height == 0 {
        return Vec::new();
    }
    // Chunks are mostly a power of two long, so few are then decoded twice.
    let power_of_two_within = |count: u64| 1 << count.max(1).ilog2();
    let max_rows = MAX_SLAB_VALUES / width.saturating_mul(channels.max(1));
    let rows = if max_rows >= height { height } else { power_of_two_within(max_rows) };
    let planes = power_of_two_within(max_rows / height);
    let mut slabs = Vec::new();
    for z in (0..depth).step_by(planes as usize) {
        for y in (0..height).step_by(rows as usize) {
            slabs
                .push(Region { start: vec![0, y, z], shape: vec![width, rows.min(height - y), planes.min(depth - z)] });
        }
    }
    slabs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slabs_cover_the_rows_in_order() {
        for shape in [[512, 512, 300], [50_000, 700, 2], [3, 2, 1], [1 << 25, 3, 1]] {
            let mut next_row = 0;
            for slab in slabs(shape, 3) {
                assert_eq!(slab.start[2] * shape[1] + slab.start[1], next_row);
                assert!(3 * slab.len() <= MAX_SLAB_VALUES.max(3 * shape[0]));
                next_row += slab.shape[1] * slab.shape[2];
            }
            assert_eq!(next_row, shape[1] * shape[2]);
        }
    }
}
