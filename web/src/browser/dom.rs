//! Small operations on elements and events: sizes, scrolling, focus, the pointer and the clipboard.

use leptos::html::Div;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Element, Event, HtmlElement, MouseEvent, PointerEvent, ResizeObserver};

/// Calls `callback` whenever the element's size changes.
pub(crate) fn on_resize(element: &Element, callback: impl Fn() + 'static) {
    let callback = Closure::<dyn Fn()>::new(callback).into_js_value();
    if let Ok(observer) = ResizeObserver::new(callback.unchecked_ref()) {
        observer.observe(element);
    }
}

/// A signal of the width and the height within an element's scroll bars. Both are zero until it is laid out.
pub(crate) fn track_size(element: NodeRef<Div>) -> RwSignal<[f64; 2]> {
    let size = RwSignal::new([0.0; 2]);
    element.on_load(move |element| {
        let measured = element.clone();
        on_resize(&element, move || {
            size.try_set([measured.client_width(), measured.client_height()].map(f64::from));
        });
    });
    size
}

/// Scrolls no further than it must to show a row that starts `top` pixels down and is `height` pixels high.
pub(crate) fn scroll_to_row(scroller: &Element, top: usize, height: usize) {
    let least = (top + height) as i32 - scroller.client_height();
    scroller.set_scroll_top(scroller.scroll_top().max(least).min(top as i32));
}

/// How many pixels down the target of a `scroll` event has been scrolled.
pub(crate) fn scrolled_pixels(event: &Event) -> usize {
    event_target::<Element>(event).scroll_top() as usize
}

pub(crate) fn focus(element: &Element) {
    if let Some(element) = element.dyn_ref::<HtmlElement>() {
        element.focus().ok();
    }
}

/// Focuses an element, unless another element already has the focus.
pub(crate) fn focus_if_free(element: &Element) {
    if document().active_element() == document().body().map(Into::into) {
        focus(element);
    }
}

/// Sends the rest of a drag to the element that was pressed, even where the pointer leaves that element.
pub(crate) fn capture_pointer(event: &PointerEvent) {
    event_target::<Element>(event).set_pointer_capture(event.pointer_id()).ok();
}

/// The pointer's position in the browser's window, in CSS pixels.
pub(crate) fn client_pixel(event: &MouseEvent) -> [f64; 2] {
    [event.client_x(), event.client_y()].map(f64::from)
}

/// How far across an element the pointer is: 0 at its left edge and 1 at its right, and beyond those outside it.
pub(crate) fn share_across(element: &Element, event: &MouseEvent) -> f64 {
    let bounds = element.get_bounding_client_rect();
    (f64::from(event.client_x()) - bounds.left()) / bounds.width()
}

/// Offers text to the clipboard at once, as browsers demand during a click, and resolves to whether it was accepted.
/// A browser may refuse, and a page that comes over plain http from another host has no clipboard. Then the text is
/// shown for the user to copy.
pub(crate) fn copy_to_clipboard(text: String) -> impl Future<Output = bool> {
    let has_clipboard = window().is_secure_context();
    let writing = has_clipboard.then(|| JsFuture::from(window().navigator().clipboard().write_text(&text)));
    async move {
        if let Some(writing) = writing
            && writing.await.is_ok()
        {
            return true;
        }
        window().prompt_with_message_and_default("Copy this:", &text).ok();
        false
    }
}
