//! One row of the Files tab's tree: a node, or a placeholder for children that are loading or could not be listed.

use leptos::ev::MouseEvent;
use leptos::prelude::*;
use patchlens_protocol::Node;
use patchlens_view::names::telling_part;
use patchlens_view::tree::{Entry, Tree, TreeRow};

use super::address::display_path;
use crate::state::App;

/// The height of `.node` in the style sheet.
pub(super) const ROW_PIXELS: usize = 24;

/// The space before a row at the top of the tree, and how much more each level has.
const MARGIN_PIXELS: usize = 2;
const INDENT_PIXELS: usize = 14;

/// About so many characters fit in a row at the top of the tree, with two fewer for each level, but never under the
/// minimum.
const NAME_CHARS: usize = 23;
const MIN_NAME_CHARS: usize = 14;

/// How a node's row is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RowStyle {
    /// The row has the node's name, and an arrow if it can be unfolded.
    InTree,
    /// The row has the node's path.
    SearchResult,
}

/// The row at `position`, counted from the top of the list.
pub(super) fn tree_row(app: App, tree: RwSignal<Tree>, position: usize, row: TreeRow, style: RowStyle) -> AnyView {
    let css =
        format!("top: {}px; padding-left: {}px", position * ROW_PIXELS, MARGIN_PIXELS + INDENT_PIXELS * row.depth);
    match row.entry {
        Entry::Loading(_) => view! {
            <div class="node" style=css data-state="loading">
                <span class="spinner"></span>
            </div>
        }
        .into_any(),
        Entry::Failed(message) => view! {
            <div class="node" style=css title=message.clone()>
                <span class="error clipped">{message.clone()}</span>
            </div>
        }
        .into_any(),
        Entry::Node { siblings, index, is_unfolded } => {
            let node = siblings[index].clone();
            let state = NodeRow { app, tree, address: StoredValue::new(node.address.clone()), is_unfolded };
            let name_of = |node: &Node| match style {
                RowStyle::InTree => node.name.clone(),
                RowStyle::SearchResult => display_path(&node.address),
            };
            let max_chars = NAME_CHARS.saturating_sub(2 * row.depth).max(MIN_NAME_CHARS);
            state.view(node, telling_part(&siblings, index, name_of, max_chars), css, style).into_any()
        }
    }
}

/// What the handlers of a node's row need.
#[derive(Clone, Copy)]
struct NodeRow {
    app: App,
    tree: RwSignal<Tree>,
    /// Rows are replaced as the list scrolls, so a closure that runs late may find this disposed.
    address: StoredValue<String>,
    is_unfolded: bool,
}

impl NodeRow {
    fn is_chosen(self) -> bool {
        self.address.try_get_value().is_some_and(|address| self.app.files.address.read().as_ref() == Some(&address))
    }

    fn is_overlay(self) -> bool {
        self.address.try_get_value().is_some_and(|address| self.app.view.read().overlay.as_ref() == Some(&address))
    }

    fn view(self, node: Node, name: String, css: String, style: RowStyle) -> impl IntoView {
        let can_unfold = node.kind.holds_nodes();
        // A click chooses and unfolds a node. Only a second click folds it.
        let on_click = move |_| {
            let address = self.address.get_value();
            let was_chosen = untrack(|| self.is_chosen());
            if !was_chosen {
                self.app.view.write().choose_file(address.clone());
            }
            if can_unfold {
                self.tree.write().set_unfolded(&address, !(self.is_unfolded && was_chosen));
            }
        };
        let on_arrow = move |event: MouseEvent| {
            event.stop_propagation();
            self.tree.write().set_unfolded(&self.address.get_value(), !self.is_unfolded);
        };
        let arrow = match style {
            RowStyle::InTree if can_unfold => Some(if self.is_unfolded { "▾" } else { "▸" }),
            _ => None,
        };
        let overlay_button = self.overlay_button(&node);
        let path = display_path(&node.address);
        view! {
            <div
                class="node"
                style=css
                role="treeitem"
                title=path
                data-kind=format!("{:?}", node.kind).to_lowercase()
                aria-expanded=can_unfold.then(|| self.is_unfolded.to_string())
                aria-selected=move || self.is_chosen().to_string()
                on:click=on_click
            >
                <span class="twist" aria-hidden="true" on:click=on_arrow>{arrow}</span>
                <span class="name clipped">{name}</span>
                <span class="figure">{node.summary}</span>
                {overlay_button}
            </div>
        }
    }

    /// The button that lays this array over the chosen picture as labels, where that is possible.
    fn overlay_button(self, node: &Node) -> impl IntoView + use<> {
        let may_be_labels = node.may_be_labels;
        let label = format!("Lay {} over the image as labels", node.name);
        let toggle = move |event: MouseEvent| {
            event.stop_propagation();
            let overlay = if untrack(|| self.is_overlay()) { None } else { Some(self.address.get_value()) };
            self.app.view.write().overlay = overlay;
        };
        move || {
            if !may_be_labels || self.is_chosen() || !self.app.files.shows_picture() {
                return None;
            }
            Some(view! {
                <button
                    class="plain lay"
                    title=label.clone()
                    aria-label=label.clone()
                    aria-pressed=move || self.is_overlay().to_string()
                    on:click=toggle
                >
                    "◩"
                </button>
            })
        }
    }
}
