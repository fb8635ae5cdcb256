//! What the stage shows of the Files tab's chosen node, unless that is a picture for the panes: a table, a line plot, a
//! text or a notice.

use leptos::prelude::*;
use patchlens_protocol::NodeContent;
use patchlens_view::array_view::Mode;

use super::line::LinePlot;
use super::table::Table;
use crate::state::App;
use crate::ui::widgets::{Failure, Notice, Waiting};

/// A table or a plot is rebuilt only when this key changes. The key omits the indices of the fixed axes, so that
/// changing one keeps the scroll position or the zoom.
#[derive(Clone, PartialEq)]
struct ArrayViewKey {
    mode: Mode,
    address: String,
    axes: String,
}

#[component]
pub(crate) fn NodeView(app: App) -> impl IntoView {
    let key = Memo::new(move |_| {
        let array = app.files.array.get()?;
        Some(ArrayViewKey { mode: array.mode, address: array.slice.address, axes: array.slice.axes })
    });
    move || {
        let Some(key) = key.get() else { return (move || other_node(app)).into_any() };
        match app.files.array.get_untracked() {
            Some(array) if key.mode == Mode::Table => view! { <Table app array /> }.into_any(),
            Some(array) if key.mode == Mode::Line => view! { <LinePlot app array /> }.into_any(),
            _ => ().into_any(),
        }
    }
}

/// The view of a node that is not an array. This reads signals.
fn other_node(app: App) -> AnyView {
    let Some(node) = app.files.node.get() else { return view! { <Waiting text="Opening…" /> }.into_any() };
    match node.details.as_ref().and_then(|details| details.content.as_ref()) {
        Err(message) => {
            view! { <Failure source=app.source title="This could not be opened" message=message.clone() /> }.into_any()
        }
        Ok(NodeContent::Text(text)) if text.is_empty() => {
            view! { <Notice title="It is empty"><p>"It holds no values."</p></Notice> }.into_any()
        }
        Ok(NodeContent::Text(text)) => view! { <pre class="text" tabindex="0">{text.clone()}</pre> }.into_any(),
        Ok(_) => view! { <Notice title="Choose an array"><p>"Unfold the tree, or search it."</p></Notice> }.into_any(),
    }
}
