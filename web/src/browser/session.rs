//! Text that a page leaves for the next one in the same tab, in the browser's session storage.

use leptos::prelude::window;
use wasm_bindgen::JsCast;
use web_sys::{NavigationType, PerformanceNavigationTiming, Storage};

/// There is none if the user has forbidden sites to keep data.
fn storage() -> Option<Storage> {
    window().session_storage().ok()?
}

/// Keeps `text` under `key`, if the browser will.
pub(crate) fn put(key: &str, text: &str) {
    if let Some(storage) = storage() {
        storage.set_item(key, text).ok();
    }
}

/// Removes the text under `key`, and returns it.
pub(crate) fn take(key: &str) -> Option<String> {
    let storage = storage()?;
    let text = storage.get_item(key).ok()?;
    storage.remove_item(key).ok()?;
    text
}

/// Whether this page was reached by a reload, and not by a link or by Back or Forward.
pub(crate) fn is_reload() -> bool {
    let Some(performance) = window().performance() else { return false };
    let entry = performance.get_entries_by_type("navigation").get(0);
    entry.dyn_ref::<PerformanceNavigationTiming>().is_some_and(|timing| timing.type_() == NavigationType::Reload)
}
