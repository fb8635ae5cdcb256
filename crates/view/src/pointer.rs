//! What clicks, drags and the wheel mean in the panes. The page passes on positions in CSS pixels, and applies the
//! results to its view.

use patchlens_protocol::PatchBox;

use crate::camera::Camera;

/// A press that moves fewer pixels than this is a click.
const CLICK_PIXELS: f64 = 3.0;

/// A mouse wheel's notch is at least this far, and is one slice. A touchpad's small moves add up to it.
const NOTCH_PIXELS: f64 = 40.0;

/// Scrolling this far zooms by a factor of e.
const ZOOM_PIXELS: f64 = 160.0;

/// How far the 3-D pane turns for a pixel of a drag, and for a press of an arrow key.
const DEGREES_PER_PIXEL: f64 = 0.5;
const DEGREES_PER_KEY: f64 = 15.0;

/// Whether a drag that starts at `pixel` can move `patch`. The patch must have been cut from the image as it is shown,
/// and have room to move in this plane.
pub fn can_grab(patch: &PatchBox, camera: &Camera, pixel: [f64; 2]) -> bool {
    let has_room = camera.plane.across.iter().any(|&axis| patch.shape[axis] != camera.shape[axis]);
    let [left, top, right, bottom] = camera.bounds_of(patch.origin, patch.shape);
    let is_inside = (left..right).contains(&pixel[0]) && (top..bottom).contains(&pixel[1]);
    patch.volume_shape == camera.shape && has_room && is_inside
}

/// A button that is held down in a pane, which may end as a click or become a drag.
#[derive(Clone)]
pub struct Press {
    /// The camera as it was at the press. A drag is measured against it, although panning changes the pane's camera.
    camera: Camera,
    start: [f64; 2],
    /// The patch that a drag moves. Without one, a drag pans.
    patch: Option<PatchBox>,
    is_drag: bool,
}

/// What a drag asks for, in voxels.
#[derive(Debug, PartialEq)]
pub enum Drag {
    MovePatch { origin: [i64; 3] },
    Pan { centre: [f64; 3] },
}

impl Press {
    pub fn new(camera: Camera, start: [f64; 2], patch: Option<PatchBox>) -> Self {
        Self { camera, start, patch, is_drag: false }
    }

    /// Follows the pointer to `pixel`. Returns `None` for as long as the press may still be a click.
    pub fn move_to(&mut self, pixel: [f64; 2]) -> Option<Drag> {
        let moved = [pixel[0] - self.start[0], pixel[1] - self.start[1]];
        if !self.is_drag && moved[0].hypot(moved[1]) < CLICK_PIXELS {
            return None;
        }
        self.is_drag = true;
        if let Some(patch) = &self.patch {
            return Some(Drag::MovePatch { origin: self.camera.dragged_origin(patch.origin, patch.shape, moved) });
        }
        let centre = self.camera.navigation.centre;
        let voxels = self.camera.voxels_from_drag(moved);
        Some(Drag::Pan { centre: [0, 1, 2].map(|axis| centre[axis] - voxels[axis]) })
    }

    /// The voxel that was pressed, unless the press became a drag or missed the image.
    pub fn clicked_voxel(&self) -> Option<[u64; 3]> {
        if self.is_drag { None } else { self.camera.voxel_from_pixel(self.start) }
    }
}

/// How far one wheel event scrolls down. No event counts for more than one notch.
#[derive(Clone, Copy)]
pub struct Scroll {
    pixels: f64,
}

impl Scroll {
    pub fn from_pixels(pixels: f64) -> Self {
        Self { pixels: pixels.clamp(-NOTCH_PIXELS, NOTCH_PIXELS) }
    }

    /// For a browser that reports lines or pages, each of which is taken as a notch.
    pub fn from_notches(notches: f64) -> Self {
        Self::from_pixels(notches * NOTCH_PIXELS)
    }

    /// Scrolling up zooms in.
    pub fn zoom_factor(self) -> f64 {
        (-self.pixels / ZOOM_PIXELS).exp()
    }
}

/// Turns scrolling into whole slices, and carries what is left over to the next event.
#[derive(Clone, Copy, Default)]
pub struct SliceStepper {
    leftover_pixels: f64,
}

impl SliceStepper {
    /// How many slices to step by. Scrolling up steps forward.
    pub fn slices(&mut self, scroll: Scroll) -> i64 {
        let total = self.leftover_pixels - scroll.pixels;
        self.leftover_pixels = total % NOTCH_PIXELS;
        (total / NOTCH_PIXELS) as i64
    }
}

/// A change in how the 3-D pane is turned, in degrees.
#[derive(Clone, Copy)]
pub struct Rotation {
    yaw: f64,
    pitch: f64,
}

impl Rotation {
    pub fn from_drag(from: [f64; 2], to: [f64; 2]) -> Self {
        Self { yaw: DEGREES_PER_PIXEL * (from[0] - to[0]), pitch: DEGREES_PER_PIXEL * (to[1] - from[1]) }
    }

    /// Returns `None` unless `key`, as a keyboard event names it, is an arrow.
    pub fn from_key(key: &str) -> Option<Self> {
        match key {
            "ArrowLeft" => Some(Self { yaw: DEGREES_PER_KEY, pitch: 0.0 }),
            "ArrowRight" => Some(Self { yaw: -DEGREES_PER_KEY, pitch: 0.0 }),
            "ArrowUp" => Some(Self { yaw: 0.0, pitch: -DEGREES_PER_KEY }),
            "ArrowDown" => Some(Self { yaw: 0.0, pitch: DEGREES_PER_KEY }),
            _ => None,
        }
    }

    /// The yaw and the pitch after this change. The yaw wraps round, and the pitch stops at the poles.
    pub fn applied_to(self, [yaw, pitch]: [f64; 2]) -> [f64; 2] {
        [(yaw + self.yaw) % 360.0, (pitch + self.pitch).clamp(-90.0, 90.0)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::camera::{Navigation, Plane};

    const SHAPE: [u64; 3] = [100, 100, 10];
    const PATCH: PatchBox = PatchBox { origin: [10, 10, 0], shape: [20, 20, 10], volume_shape: SHAPE };

    /// Shows each voxel as two pixels, with the image's corner in the pane's.
    fn camera() -> Camera {
        let camera = Camera::new(Plane::ALL[0], Navigation::fitted(SHAPE), SHAPE, [1.0; 3], [200.0; 2]);
        Camera { pixels_per_voxel: [2.0; 2], ..camera }
    }

    #[test]
    fn a_press_is_a_click_until_it_has_moved_away() {
        let mut press = Press::new(camera(), [41.0, 61.0], None);
        assert_eq!(press.move_to([42.0, 62.0]), None);
        assert_eq!(press.clicked_voxel(), Some([20, 30, 5]));
        assert_eq!(press.move_to([51.0, 61.0]), Some(Drag::Pan { centre: [45.0, 50.0, 5.0] }));
        assert_eq!(press.move_to([41.0, 61.0]), Some(Drag::Pan { centre: [50.0, 50.0, 5.0] }));
        assert_eq!(press.clicked_voxel(), None);
    }

    #[test]
    fn a_patch_is_dragged_from_inside_its_box() {
        assert!(can_grab(&PATCH, &camera(), [30.0, 30.0]));
        assert!(!can_grab(&PATCH, &camera(), [70.0, 30.0]));
        assert!(!can_grab(&PatchBox { volume_shape: [50, 50, 10], ..PATCH }, &camera(), [30.0, 30.0]));
        assert!(!can_grab(&PatchBox { shape: [100, 100, 2], ..PATCH }, &camera(), [30.0, 30.0]));
        let mut press = Press::new(camera(), [30.0, 30.0], Some(PATCH));
        assert_eq!(press.move_to([40.0, 26.0]), Some(Drag::MovePatch { origin: [15, 8, 0] }));
    }

    #[test]
    fn small_scrolls_add_up_and_a_large_one_is_one_slice() {
        let mut stepper = SliceStepper::default();
        assert_eq!(
            [-25.0, -25.0, -30.0, 500.0].map(|pixels| stepper.slices(Scroll::from_pixels(pixels))),
            [0, 1, 1, -1]
        );
        assert_eq!(stepper.slices(Scroll::from_notches(-3.0)), 1);
        assert!(Scroll::from_pixels(-10.0).zoom_factor() > 1.0);
    }

    #[test]
    fn the_yaw_wraps_and_the_pitch_stops() {
        assert_eq!(Rotation::from_drag([40.0, 0.0], [0.0, 40.0]).applied_to([350.0, 80.0]), [10.0, 90.0]);
        assert_eq!(Rotation::from_key("ArrowUp").unwrap().applied_to([0.0; 2]), [0.0, -15.0]);
    }
}
