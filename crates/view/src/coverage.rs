//! The coverage map, which shows over one slice of a volume how often each part of it lies within a drawn patch.

use patchlens_protocol::DrawSummary;

use crate::camera::Plane;

/// The map has up to this many cells a side.
const MAX_SIDE: u64 = 256;

/// A grid of cells over a slice.
#[derive(Debug, PartialEq)]
pub struct Coverage {
    pub columns: usize,
    /// Row by row as the pane shows them, the fraction of the draws whose patch covers each cell.
    pub shares: Vec<f32>,
}

impl Coverage {
    /// The coverage of the slice at `index` in `plane`, in a volume of `shape`.
    pub fn new(draws: &[DrawSummary], shape: [u64; 3], plane: Plane, index: u64) -> Self {
        let [columns, rows] = plane.across.map(|axis| shape[axis].clamp(1, MAX_SIDE) as usize);

        // Each patch marks only its four corners, and running sums along the rows and down the columns then fill it in.
        let stride = columns + 1;
        let mut corners = vec![0i32; stride * (rows + 1)];
        for patch in draws.iter().filter_map(|draw| draw.patch) {
            let patch = patch.scaled(shape);
            let voxel_edges = |axis: usize| [patch.origin[axis], patch.origin[axis] + patch.shape[axis] as i64];
            let [front, back] = voxel_edges(plane.normal);
            if !(front..back).contains(&(index as i64)) {
                continue;
            }
            let cell_edges = |axis: usize, cell_count: usize| {
                let shares = voxel_edges(axis).map(|edge| (edge as f64 / shape[axis] as f64).clamp(0.0, 1.0));
                plane.as_shown(axis, shares).map(|share| (share * cell_count as f64).round() as usize)
            };
            let [left, right] = cell_edges(plane.across[0], columns);
            let [top, bottom] = cell_edges(plane.across[1], rows);
            corners[top * stride + left] += 1;
            corners[top * stride + right] -= 1;
            corners[bottom * stride + left] -= 1;
            corners[bottom * stride + right] += 1;
        }

        let mut patch_counts = vec![0; columns];
        let mut shares = Vec::new();
        for row in corners.chunks(stride).take(rows) {
            let mut row_sum = 0;
            for (count, corner) in patch_counts.iter_mut().zip(row) {
                row_sum += corner;
                *count += row_sum;
                shares.push(*count as f32 / draws.len().max(1) as f32);
            }
        }
        Self { columns, shares }
    }
}

#[test]
fn a_cell_has_the_share_of_the_patches_that_cover_it() {
    let shape = [4, 2, 2];
    let draw = |x: i64| DrawSummary {
        patch: Some(patchlens_protocol::PatchBox { origin: [x, 0, 0], shape: [2, 1, 1], volume_shape: shape }),
        ..DrawSummary::default()
    };
    let draws = Vec::from_iter((0..20).map(|number| draw(number % 2 - 1)));
    let expected = Coverage { columns: 4, shares: vec![1.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0] };
    assert_eq!(Coverage::new(&draws, shape, Plane::ALL[0], 0), expected);
    assert_eq!(Coverage::new(&draws, shape, Plane::ALL[0], 1).shares, [0.0; 8]);
}

#[test]
fn an_upright_map_is_covered_where_the_pane_has_the_patch() {
    use patchlens_protocol::{Convention, PatchBox};

    for orientation in patchlens_world::Orientation::all() {
        let scan = crate::upright::tests::StoredScan::new(orientation);
        let patch = PatchBox { origin: [1, 2, 3], shape: [2, 3, 1], volume_shape: scan.shape };
        let draws = [DrawSummary { patch: Some(patch), ..DrawSummary::default() }];
        for camera in scan.cameras(Convention::Neurological) {
            let index = patch.origin[camera.plane.normal] as u64;
            let Coverage { columns, shares } = Coverage::new(&draws, scan.shape, camera.plane, index);
            let [image_left, image_top, ..] = camera.bounds_of([0; 3], scan.shape);
            let [left, top, right, bottom] = camera.bounds_of(patch.origin, patch.shape);
            for (cell, share) in shares.into_iter().enumerate() {
                let x = image_left + ((cell % columns) as f64 + 0.5) * camera.pixels_per_voxel[0];
                let y = image_top + ((cell / columns) as f64 + 0.5) * camera.pixels_per_voxel[1];
                assert_eq!(share == 1.0, (left..right).contains(&x) && (top..bottom).contains(&y));
            }
        }
    }
}
