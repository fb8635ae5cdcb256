//! Handles a flat pane's pointer events. [`patchlens_view::pointer`] works out what they mean, and this applies that to
//! the view.

use leptos::ev::{MouseEvent, PointerEvent, WheelEvent};
use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::PatchBox;
use patchlens_view::camera::Camera;
use patchlens_view::link::View;
use patchlens_view::pointer::{Drag, Press, Scroll, SliceStepper, can_grab};

use crate::browser::dom::client_pixel;
use crate::state::App;
use crate::state::viewport::{Hover, Viewport};

/// The left button of a mouse, or a touch.
const MAIN_BUTTON: i16 = 0;

/// One pane's event handlers, and what they remember between events.
#[derive(Clone, Copy)]
pub(super) struct PanePointer {
    view: RwSignal<View>,
    viewport: Viewport,
    pane_number: usize,
    element: NodeRef<Div>,
    camera: Memo<Option<Camera>>,
    patch: Memo<Option<PatchBox>>,
    press: StoredValue<Option<Press>>,
    stepper: StoredValue<SliceStepper>,
    /// Whether a drag from where the pointer is would move the patch.
    pub(super) is_over_patch: RwSignal<bool>,
}

impl PanePointer {
    pub(super) fn new(
        app: App,
        pane_number: usize,
        element: NodeRef<Div>,
        camera: Memo<Option<Camera>>,
        patch: Memo<Option<PatchBox>>,
    ) -> Self {
        Self {
            view: app.view,
            viewport: app.viewport,
            pane_number,
            element,
            camera,
            patch,
            press: StoredValue::new(None),
            stepper: StoredValue::default(),
            is_over_patch: RwSignal::new(false),
        }
    }

    pub(super) fn on_press(self, event: &PointerEvent) {
        let Some(camera) = self.camera.get_untracked() else { return };
        let Some(element) = self.element.get_untracked() else { return };
        let pixel = self.pixel_of(event);
        element.set_pointer_capture(event.pointer_id()).ok();
        // Shift, or another button, pans even from inside the patch's box.
        let may_move_patch = event.button() == MAIN_BUTTON && !event.shift_key();
        let patch = if may_move_patch { self.patch_under(&camera, pixel) } else { None };
        self.press.set_value(Some(Press::new(camera, pixel, patch)));
    }

    pub(super) fn on_move(self, event: &PointerEvent) {
        let Some(camera) = self.camera.get_untracked() else { return };
        let pixel = self.pixel_of(event);
        self.viewport.active_pane.set(self.pane_number);
        self.viewport.hover.set(Some(Hover { plane: camera.plane, pane_size: camera.pane, pixel }));
        let Some(mut press) = self.press.get_value() else {
            return self.is_over_patch.set(self.patch_under(&camera, pixel).is_some());
        };
        match press.move_to(pixel) {
            Some(Drag::MovePatch { origin }) => self.view.write().pinned_origin = Some(origin),
            Some(Drag::Pan { centre }) => self.viewport.navigate(|navigation| navigation.centre = centre),
            None => {}
        }
        self.press.set_value(Some(press));
    }

    /// A click moves the crosshair.
    pub(super) fn on_release(self) {
        if let Some(voxel) = self.press.get_value().and_then(|press| press.clicked_voxel()) {
            self.viewport.navigate(|navigation| navigation.cursor = voxel);
        }
    }

    pub(super) fn end_press(self) {
        self.press.set_value(None);
    }

    /// The wheel steps through the slices. It zooms with Ctrl or Command, and on a flat image.
    pub(super) fn on_wheel(self, event: &WheelEvent) {
        event.prevent_default();
        let Some(camera) = self.camera.get_untracked() else { return };
        let scroll = if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL {
            Scroll::from_pixels(event.delta_y())
        } else {
            Scroll::from_notches(event.delta_y())
        };
        let is_flat = camera.shape[camera.plane.normal] == 1;
        if event.ctrl_key() || event.meta_key() || is_flat {
            let point = camera.point_from_pixel(self.pixel_of(event));
            self.viewport.navigate(|navigation| navigation.zoom_about(point, scroll.zoom_factor()));
        } else {
            let slices = self.stepper.write_value().slices(scroll);
            self.viewport.navigate(|navigation| navigation.step(camera.plane, slices));
        }
    }

    /// The pointer's position, in CSS pixels from the pane's corner.
    fn pixel_of(self, event: &MouseEvent) -> [f64; 2] {
        let [x, y] = client_pixel(event);
        let Some(element) = self.element.get_untracked() else { return [x, y] };
        let bounds = element.get_bounding_client_rect();
        [x - bounds.left(), y - bounds.top()]
    }

    fn patch_under(self, camera: &Camera, pixel: [f64; 2]) -> Option<PatchBox> {
        self.patch.get_untracked().filter(|patch| can_grab(patch, camera, pixel))
    }
}
