//! The Files tab: a tree, a view of the chosen node, and what is known of it.

mod details;
mod line;
mod table;
mod toolbar;
mod tree;

pub(super) use details::DetailsPanel;
use leptos::prelude::*;
use patchlens_protocol::Content;
use patchlens_view::cut::Mode;
pub(super) use toolbar::Toolbar;
pub(super) use tree::TreePanel;

use super::{Failure, Notice, Waiting};
use crate::state::App;

/// The chosen node, unless it is a picture, which the planes show.
#[component]
pub(super) fn NodeView(app: App) -> impl IntoView {
    let mode = Memo::new(move |_| app.files.shown.get().map(|shown| (shown.mode, shown.cut.address, shown.cut.axes)));
    let other = move || {
        let Some((_, details)) = app.files.details.get() else {
            return view! { <Waiting text="Opening…" /> }.into_any();
        };
        match details.as_ref().and_then(|details| details.content.as_ref()) {
            Err(message) => {
                view! { <Failure app title="This could not be opened" message=message.clone() /> }.into_any()
            }
            Ok(Content::Text(text)) if text.is_empty() => {
                view! { <Notice title="It is empty"><p>"It holds no values."</p></Notice> }.into_any()
            }
            Ok(Content::Text(text)) => view! { <pre class="text" tabindex="0">{text.clone()}</pre> }.into_any(),
            Ok(_) => {
                view! { <Notice title="Choose an array"><p>"Unfold the tree, or search it."</p></Notice> }.into_any()
            }
        }
    };
    move || match (mode.get(), app.files.shown.get_untracked()) {
        (Some((Mode::Table, ..)), Some(shown)) => view! { <table::Table app shown /> }.into_any(),
        (Some((Mode::Line, ..)), Some(shown)) => view! { <line::Line app shown /> }.into_any(),
        (Some(_), _) => ().into_any(),
        (None, _) => other.into_any(),
    }
}

/// An address as people write paths.
fn path_of(address: &str) -> String {
    let parts = address.split('/').filter(|part| !["", "zarr.json", ".zgroup", ".zarray"].contains(part));
    Vec::from_iter(parts).join("/")
}
