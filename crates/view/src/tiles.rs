//! Where a recipe's tiles and its patch lie on a picture of a slice, which may have been turned upright.

use patchlens_protocol::{PatchBox, TileBounds};

use crate::camera::Plane;

/// The bounds of a box whose edges along each axis of the volume are `shares_along` it.
fn bounds_in(plane: Plane, shares_along: impl Fn(usize) -> [f64; 2]) -> TileBounds {
    let [[left, right], [top, bottom]] = plane.across.map(|axis| plane.as_shown(axis, shares_along(axis)));
    TileBounds { left, top, right, bottom }
}

/// Where a tile lies in `plane`. `tile` is where it lies while that plane is in the array's order.
pub fn tile_in(plane: Plane, tile: TileBounds) -> TileBounds {
    let [first_axis, _] = Plane::in_array_order(plane.normal).across;
    bounds_in(plane, |axis| if axis == first_axis { [tile.left, tile.right] } else { [tile.top, tile.bottom] })
}

/// Where a patch lies in `plane`, as fractions of the volume that it was cut from.
pub fn patch_in(plane: Plane, patch: PatchBox) -> TileBounds {
    bounds_in(plane, |axis| {
        let start = patch.origin[axis] as f64;
        [start, start + patch.shape[axis] as f64].map(|edge| edge / patch.volume_shape[axis] as f64)
    })
}

#[cfg(test)]
mod tests {
    use patchlens_protocol::Convention;
    use patchlens_world::Orientation;

    use super::*;
    use crate::upright::tests::{StoredScan, assert_near};

    #[test]
    fn tiles_and_patches_lie_where_the_camera_draws_their_voxels() {
        for orientation in Orientation::all() {
            let scan = StoredScan::new(orientation);
            let patch = PatchBox { origin: [1, 2, -1], shape: [3, 4, 5], volume_shape: scan.shape };
            for camera in Convention::ALL.into_iter().flat_map(|convention| scan.cameras(convention)) {
                let whole = camera.bounds_of([0; 3], scan.shape);
                let tile = patch_in(Plane::in_array_order(camera.plane.normal), patch);
                assert_eq!(tile_in(camera.plane, tile), patch_in(camera.plane, patch));

                let TileBounds { left, top, right, bottom } = patch_in(camera.plane, patch);
                let pixel = |side: usize, share: f64| whole[side] + share * (whole[side + 2] - whole[side]);
                let bounds = [pixel(0, left), pixel(1, top), pixel(0, right), pixel(1, bottom)];
                assert_near(bounds, camera.bounds_of(patch.origin, patch.shape));
            }
        }
    }
}
