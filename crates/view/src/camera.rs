//! The cameras of the three planes: which part of a volume each pane shows, and how its pixels map to voxels.
//!
//! A *point* is a position in the volume, in which voxel `n` spans the coordinates from `n` to `n + 1`. An *axis* is
//! the volume's x, y or z, and a *side* is 0 for a pane's width or 1 for its height.

use crate::upright::Compass;

const MIN_ZOOM: f64 = 0.25;
const MAX_ZOOM: f64 = 4096.0;

/// The fraction of a pane that the volume fills at a zoom of 1.
const FITTED_SHARE: f64 = 0.94;

pub const AXIS_LETTERS: [char; 3] = ['x', 'y', 'z'];

/// One of the three ways to slice a volume along its axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Plane {
    /// The axis that the slices are stacked along.
    pub normal: usize,
    /// The two axes that lie in the plane: first the one along the pane's width, then the one along its height.
    pub across: [usize; 2],
    /// For each axis, whether its indices fall to the right, downwards, or forward through the slices.
    pub is_reversed: [bool; 3],
    /// Where the pane's edges lead, if the volume is a patient's scan.
    pub compass: Option<Compass>,
}

impl Plane {
    /// The three planes in the array's order, in the order of their panes.
    pub const ALL: [Self; 3] = [Self::in_array_order(2), Self::in_array_order(1), Self::in_array_order(0)];

    /// The plane across `normal`, which as right and down is x-y, x-z or z-y. The x-z pane has the same horizontal axis
    /// as the x-y pane, and the z-y pane has the same vertical axis.
    pub const fn in_array_order(normal: usize) -> Self {
        Self { normal, across: [[2, 1], [0, 2], [0, 1]][normal], is_reversed: [false; 3], compass: None }
    }

    /// 1 if indices along `axis` grow to the right, downwards or forward, and otherwise -1.
    fn sign(self, axis: usize) -> i8 {
        if self.is_reversed[axis] { -1 } else { 1 }
    }

    /// Takes a range of fractions of the volume along `axis` to fractions of its picture, from the left or the top.
    pub fn as_shown(self, axis: usize, [start, end]: [f64; 2]) -> [f64; 2] {
        if self.is_reversed[axis] { [1.0 - end, 1.0 - start] } else { [start, end] }
    }

    /// The planes worth showing: a flat image has one.
    pub fn for_shape(shape: [u64; 3]) -> Vec<Self> {
        match Self::ALL.into_iter().find(|plane| shape[plane.normal] == 1) {
            Some(flat) => vec![flat],
            None => Self::ALL.into(),
        }
    }
}

/// The position and the zoom. All the planes share them, so that they move together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Navigation {
    /// The voxel where the planes cross.
    pub cursor: [u64; 3],
    /// The point at the middle of every pane.
    pub centre: [f64; 3],
    pub zoom: f64,
}

impl Navigation {
    /// The navigation that shows the whole of a volume, with the cursor in its middle.
    pub fn fitted(shape: [u64; 3]) -> Self {
        Self { cursor: shape.map(|len| len / 2), centre: shape.map(|len| len as f64 / 2.0), zoom: 1.0 }
    }

    /// The nearest navigation that stays inside a volume, and within the limits of the zoom.
    #[must_use]
    pub fn within(self, shape: [u64; 3]) -> Self {
        Self {
            cursor: [0, 1, 2].map(|axis| self.cursor[axis].min(shape[axis].saturating_sub(1))),
            centre: [0, 1, 2].map(|axis| self.centre[axis].clamp(0.0, shape[axis] as f64)),
            zoom: self.zoom.clamp(MIN_ZOOM, MAX_ZOOM),
        }
    }

    /// Moves the cursor forward or back through the slices of `plane`.
    pub fn step(&mut self, plane: Plane, slices: i64) {
        let axis = plane.normal;
        self.cursor[axis] = self.cursor[axis].saturating_add_signed(slices * i64::from(plane.sign(axis)));
    }

    /// Zooms so that `point` stays where it is in every pane.
    pub fn zoom_about(&mut self, point: [f64; 3], factor: f64) {
        let zoom = (self.zoom * factor).clamp(MIN_ZOOM, MAX_ZOOM);
        self.centre = [0, 1, 2].map(|axis| point[axis] + (self.centre[axis] - point[axis]) * self.zoom / zoom);
        self.zoom = zoom;
    }
}

/// One plane of a volume as one pane shows it. Pixels are CSS pixels, from the pane's top left corner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    pub plane: Plane,
    pub navigation: Navigation,
    /// The volume's shape.
    pub shape: [u64; 3],
    /// The pane's width and height.
    pub pane: [f64; 2],
    pub pixels_per_voxel: [f64; 2],
}

impl Camera {
    pub fn new(plane: Plane, navigation: Navigation, shape: [u64; 3], spacing: [f64; 3], pane: [f64; 2]) -> Self {
        let [width, height] = plane.across.map(|axis| shape[axis].max(1) as f64 * spacing[axis]);
        let filling_scale = (pane[0] / width).min(pane[1] / height);
        let pixels_per_unit = FITTED_SHARE * filling_scale * navigation.zoom;
        Self {
            plane,
            navigation,
            shape,
            pane,
            pixels_per_voxel: plane.across.map(|axis| pixels_per_unit * spacing[axis]),
        }
    }

    /// How far to the right, or down, the next voxel along a `side` is. It is negative along a reversed axis.
    fn pixels_per_index(&self, side: usize) -> f64 {
        self.pixels_per_voxel[side] * f64::from(self.plane.sign(self.plane.across[side]))
    }

    pub fn pixel_from_point(&self, point: [f64; 3]) -> [f64; 2] {
        [0, 1].map(|side| {
            let axis = self.plane.across[side];
            self.pane[side] / 2.0 + (point[axis] - self.navigation.centre[axis]) * self.pixels_per_index(side)
        })
    }

    /// The point under a pixel, in the middle of the present slice.
    pub fn point_from_pixel(&self, pixel: [f64; 2]) -> [f64; 3] {
        let mut point = self.navigation.cursor.map(|index| index as f64 + 0.5);
        for (side, axis) in self.plane.across.into_iter().enumerate() {
            point[axis] =
                self.navigation.centre[axis] + (pixel[side] - self.pane[side] / 2.0) / self.pixels_per_index(side);
        }
        point
    }

    /// The voxel under a pixel, unless the pixel is outside the volume.
    pub fn voxel_from_pixel(&self, pixel: [f64; 2]) -> Option<[u64; 3]> {
        let point = self.point_from_pixel(pixel);
        let is_inside = (0..3).all(|axis| (0.0..self.shape[axis] as f64).contains(&point[axis]));
        if is_inside { Some(point.map(|coordinate| coordinate as u64)) } else { None }
    }

    /// The left, top, right and bottom of a box of voxels, in pixels.
    pub fn bounds_of(&self, origin: [i64; 3], shape: [u64; 3]) -> [f64; 4] {
        let start = origin.map(|index| index as f64);
        self.bounds_between(start, [0, 1, 2].map(|axis| start[axis] + shape[axis] as f64))
    }

    /// The left, top, right and bottom of the box that has two points as opposite corners, in pixels.
    pub fn bounds_between(&self, start: [f64; 3], end: [f64; 3]) -> [f64; 4] {
        let [start_x, start_y] = self.pixel_from_point(start);
        let [end_x, end_y] = self.pixel_from_point(end);
        [start_x.min(end_x), start_y.min(end_y), start_x.max(end_x), start_y.max(end_y)]
    }

    /// How far a drag of so many pixels reaches, in voxels.
    pub fn voxels_from_drag(&self, pixels: [f64; 2]) -> [f64; 3] {
        let mut voxels = [0.0; 3];
        for (side, axis) in self.plane.across.into_iter().enumerate() {
            voxels[axis] = pixels[side] / self.pixels_per_index(side);
        }
        voxels
    }

    /// The new origin of the box at `origin` with `shape`, after a drag of `pixels`. The box stays inside the volume.
    /// Along an axis where the box is larger than the volume, it keeps covering the volume instead.
    pub fn dragged_origin(&self, origin: [i64; 3], shape: [u64; 3], pixels: [f64; 2]) -> [i64; 3] {
        let voxels = self.voxels_from_drag(pixels);
        [0, 1, 2].map(|axis| {
            let last_origin = self.shape[axis] as i64 - shape[axis] as i64;
            (origin[axis] + voxels[axis].round() as i64).clamp(last_origin.min(0), last_origin.max(0))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHAPE: [u64; 3] = [100, 80, 20];

    fn camera(plane: usize, navigation: Navigation) -> Camera {
        Camera::new(Plane::ALL[plane], navigation, SHAPE, [0.5, 0.5, 2.0], [400.0, 300.0])
    }

    #[test]
    fn a_volume_is_drawn_with_its_true_proportions() {
        let [left, top, right, bottom] = camera(1, Navigation::fitted(SHAPE)).bounds_of([0; 3], SHAPE);
        assert!(((right - left) / (bottom - top) - 50.0 / 40.0).abs() < 1e-9);
        assert!(left >= 0.0 && top >= 0.0 && right <= 400.0 && bottom <= 300.0);
    }

    #[test]
    fn zooming_keeps_the_point_under_the_pointer() {
        let mut navigation = Navigation::fitted(SHAPE);
        let before = camera(2, navigation).point_from_pixel([250.0, 90.0]);
        navigation.zoom_about(before, 3.0);
        let after = camera(2, navigation).point_from_pixel([250.0, 90.0]);
        assert!((0..3).all(|axis| (before[axis] - after[axis]).abs() < 1e-9));
    }

    #[test]
    fn a_dragged_box_stays_inside() {
        let camera = camera(0, Navigation::fitted(SHAPE));
        assert_eq!(camera.dragged_origin([10, 10, 3], [32, 32, 8], [9000.0, -9000.0]), [68, 0, 3]);
        assert_eq!(camera.dragged_origin([-5, 0, 0], [110, 8, 8], [9000.0, 0.0]), [0, 0, 0]);
    }
}
