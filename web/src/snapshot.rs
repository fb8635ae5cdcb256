//! The pictures on the screen as one PNG file.

use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{DomRect, Element, HtmlCanvasElement};

use crate::thumbnails::context;

/// The stage's canvas can be read only in the task that drew it.
pub(crate) fn save(name: String) -> Result<(), JsValue> {
    let main = document().query_selector("main:not([hidden])")?.ok_or(JsValue::NULL)?;
    let (whole, ratio) = (main.get_bounding_client_rect(), window().device_pixel_ratio());
    let canvas: HtmlCanvasElement = document().create_element("canvas")?.unchecked_into();
    canvas.set_width((whole.width() * ratio) as u32);
    canvas.set_height((whole.height() * ratio) as u32);
    let context = context(&canvas)?;
    context.fill_rect(0.0, 0.0, canvas.width().into(), canvas.height().into());
    context.set_transform(ratio, 0.0, 0.0, ratio, -whole.left() * ratio, -whole.top() * ratio)?;
    context.set_image_smoothing_enabled(false);
    context.set_stroke_style_str("#58a6ff");

    let parts = main.query_selector_all("canvas, rect")?;
    for part in (0..parts.length()).filter_map(|number| parts.get(number)?.dyn_into::<Element>().ok()) {
        let (own, frame) = (
            part.get_bounding_client_rect(),
            part.closest(".pane, main")?.unwrap_or(main.clone()).get_bounding_client_rect(),
        );
        context.save();
        context.begin_path();
        context.rect(frame.left(), frame.top(), frame.width(), frame.height());
        context.clip();
        match part.dyn_ref::<HtmlCanvasElement>().map(|picture| (picture, placed(picture, &own))) {
            Some((picture, [left, top, width, height])) if width > 0.0 => {
                context.draw_image_with_html_canvas_element_and_dw_and_dh(picture, left, top, width, height)?
            }
            Some(_) => {}
            None => context.stroke_rect(own.left(), own.top(), own.width(), own.height()),
        }
        context.restore();
    }
    canvas
        .to_blob(Closure::once_into_js(move |blob: JsValue| drop(crate::save::download(&name, [blob]))).unchecked_ref())
}

/// A thumbnail keeps its proportions within its box.
pub(crate) fn placed(picture: &HtmlCanvasElement, own: &DomRect) -> [f64; 4] {
    let size = [picture.width(), picture.height()].map(f64::from);
    let scale = (own.width() / size[0]).min(own.height() / size[1]);
    let [width, height] = if picture.class_name().contains("thumbnail") {
        size.map(|side| side * scale)
    } else {
        [own.width(), own.height()]
    };
    [own.left() + (own.width() - width) / 2.0, own.top() + (own.height() - height) / 2.0, width, height]
}
