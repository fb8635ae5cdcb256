//! Painting on 2-D canvases, which show thumbnails, feature maps and coverage. Slices are drawn by the GPU instead.

use patchlens_view::pixels::Pixels;
use wasm_bindgen::{Clamped, JsCast, JsValue};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

/// A rectangle of the browser's window, in CSS pixels.
pub(crate) struct ClientRect {
    pub(crate) left: f64,
    pub(crate) top: f64,
    pub(crate) width: f64,
    pub(crate) height: f64,
}

pub(crate) fn context_2d(canvas: &HtmlCanvasElement) -> Result<CanvasRenderingContext2d, JsValue> {
    Ok(canvas.get_context("2d")?.ok_or(JsValue::NULL)?.unchecked_into())
}

/// Resizes the canvas to the size of `pixels` and fills it with them. A picture without pixels leaves the canvas empty.
pub(crate) fn paint(canvas: &HtmlCanvasElement, pixels: &Pixels) -> Result<(), JsValue> {
    canvas.set_width(pixels.width as u32);
    canvas.set_height(pixels.height().ok_or(JsValue::NULL)? as u32);
    let image = ImageData::new_with_u8_clamped_array(Clamped(&pixels.rgba), pixels.width as u32)?;
    context_2d(canvas)?.put_image_data(&image, 0.0, 0.0)
}

/// Where a canvas's picture appears. A thumbnail keeps its proportions in the middle of its element, and any other
/// picture fills its element.
pub(crate) fn picture_rect(canvas: &HtmlCanvasElement) -> ClientRect {
    let element = canvas.get_bounding_client_rect();
    let [width, height] = if canvas.class_name().contains("thumbnail") {
        let size = [canvas.width(), canvas.height()].map(f64::from);
        let scale = (element.width() / size[0]).min(element.height() / size[1]);
        size.map(|side| side * scale)
    } else {
        [element.width(), element.height()]
    };
    ClientRect {
        left: element.left() + (element.width() - width) / 2.0,
        top: element.top() + (element.height() - height) / 2.0,
        width,
        height,
    }
}
