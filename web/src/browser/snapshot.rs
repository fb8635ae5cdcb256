//! "The view as PNG": copies every canvas in the middle of the page, and the marks over them, into one file.
//!
//! The marks are SVG rectangles, and elements of the class `mark-text` or `mark-fill`, such as letters and scale bars.

use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{CanvasRenderingContext2d, Element, HtmlCanvasElement};

use super::canvas::{ClientRect, context_2d, picture_rect};
use super::save::download;

/// The colour of patch boxes and tiles.
const BOX_COLOUR: &str = "#58a6ff";

/// The shadow that keeps text readable over a bright picture is this wide.
const TEXT_SHADOW_PIXELS: f64 = 3.0;

/// Downloads the picture as `name`. Call this right after a frame is drawn, because the GPU's canvas can be read only
/// in the task that drew it.
pub(crate) fn save(name: String) -> Result<(), JsValue> {
    let main = document().query_selector("main:not([hidden])")?.ok_or(JsValue::NULL)?;
    let bounds = main.get_bounding_client_rect();
    let ratio = window().device_pixel_ratio();

    let canvas: HtmlCanvasElement = document().create_element("canvas")?.unchecked_into();
    canvas.set_width((bounds.width() * ratio) as u32);
    canvas.set_height((bounds.height() * ratio) as u32);
    let context = context_2d(&canvas)?;
    context.fill_rect(0.0, 0.0, canvas.width().into(), canvas.height().into());
    // From here on, coordinates are those of the browser's window.
    context.set_transform(ratio, 0.0, 0.0, ratio, -bounds.left() * ratio, -bounds.top() * ratio)?;
    context.set_image_smoothing_enabled(false);
    context.set_stroke_style_str(BOX_COLOUR);

    let parts = main.query_selector_all("canvas, rect, .mark-text, .mark-fill")?;
    for part in (0..parts.length()).filter_map(|index| parts.get(index)?.dyn_into::<Element>().ok()) {
        let container = part.closest(".pane, main")?.unwrap_or(main.clone());
        draw_part(&context, &part, &container)?;
    }
    let on_encoded = Closure::once_into_js(move |blob: JsValue| drop(download(&name, [blob])));
    canvas.to_blob(on_encoded.unchecked_ref())
}

/// Copies a canvas or a mark, as far as it lies within `container`.
fn draw_part(context: &CanvasRenderingContext2d, part: &Element, container: &Element) -> Result<(), JsValue> {
    let clip = container.get_bounding_client_rect();
    context.save();
    context.begin_path();
    context.rect(clip.left(), clip.top(), clip.width(), clip.height());
    context.clip();
    if let Some(picture) = part.dyn_ref::<HtmlCanvasElement>() {
        let ClientRect { left, top, width, height } = picture_rect(picture);
        if width > 0.0 {
            context.draw_image_with_html_canvas_element_and_dw_and_dh(picture, left, top, width, height)?;
        }
    } else if part.tag_name() == "rect" {
        let bounds = part.get_bounding_client_rect();
        context.stroke_rect(bounds.left(), bounds.top(), bounds.width(), bounds.height());
    } else {
        draw_styled_mark(context, part)?;
    }
    context.restore();
    Ok(())
}

/// Copies an element's background, and if it is a `mark-text` also its text, which lies in its middle.
fn draw_styled_mark(context: &CanvasRenderingContext2d, mark: &Element) -> Result<(), JsValue> {
    let bounds = mark.get_bounding_client_rect();
    if bounds.width() == 0.0 {
        return Ok(());
    }
    let style = window().get_computed_style(mark)?.ok_or(JsValue::NULL)?;
    let property = |name: &str| style.get_property_value(name).unwrap_or_default();
    context.set_fill_style_str(&property("background-color"));
    context.fill_rect(bounds.left(), bounds.top(), bounds.width(), bounds.height());
    if !mark.matches(".mark-text")? {
        return Ok(());
    }

    context.set_font(&["font-weight", "font-size", "font-family"].map(property).join(" "));
    context.set_fill_style_str(&property("color"));
    context.set_text_align("center");
    context.set_text_baseline("middle");
    context.set_shadow_color("black");
    context.set_shadow_blur(TEXT_SHADOW_PIXELS);
    let text = mark.text_content().unwrap_or_default();
    context.fill_text(&text, bounds.left().midpoint(bounds.right()), bounds.top().midpoint(bounds.bottom()))
}
