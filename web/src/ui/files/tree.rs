//! The left-hand panel of the Files tab: the source's tree, or the results of a search of it. A folder is listed when
//! it is first unfolded, and only the rows near the scroll position have DOM elements.

use std::sync::Arc;

use leptos::ev::KeyboardEvent;
use leptos::html::Div;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::Node;
use patchlens_protocol::request::{ListChildren, SearchNodes};
use patchlens_view::tree::{Entry, Tree, TreeRow};

use super::tree_row::{ROW_PIXELS, RowStyle, tree_row};
use crate::browser::dom::{scroll_to_row, scrolled_pixels};
use crate::state::App;
use crate::state::answers::Answered;
use crate::state::source::Source;
use crate::workers::Lane;

const ROWS_AT_ONCE: usize = 96;

/// The nodes that a search found.
#[derive(Clone)]
struct Matches {
    nodes: Arc<[Node]>,
    /// Whether the whole source was searched.
    is_complete: bool,
}

/// The search box's text, and what it has found.
#[derive(Clone, Copy)]
struct Search {
    text: RwSignal<String>,
    is_active: Memo<bool>,
    latest: Signal<Option<Answered<String, Result<Matches, String>>>>,
}

impl Search {
    fn new(source: Source) -> Self {
        let text = RwSignal::new(String::new());
        let is_active = Memo::new(move |_| !text.read().trim().is_empty());
        let question = move || if is_active.get() { Some(text.get()) } else { None };
        let latest = source.answer_to(question, async move |text: String| {
            // A search may take seconds, so it leaves the tab's own worker free to open what is found.
            let results = source.ask(Lane::SAMPLES, SearchNodes { text: text.clone() }).await;
            let matches =
                results.map(|results| Matches { nodes: results.nodes.into(), is_complete: results.is_complete });
            Answered { question: text, answer: matches }
        });
        Self { text, is_active, latest }
    }

    /// The rows to show in place of the tree's, once a search has an answer.
    fn rows(self) -> Option<Vec<TreeRow>> {
        let matches = self.latest.get()?.answer;
        if !self.is_active.get() {
            return None;
        }
        let entries = match matches {
            Ok(Matches { nodes, .. }) => (0..nodes.len())
                .map(|index| Entry::Node { siblings: nodes.clone(), index, is_unfolded: false })
                .collect(),
            Err(message) => vec![Entry::Failed(message)],
        };
        Some(entries.into_iter().map(|entry| TreeRow { depth: 0, entry }).collect())
    }

    fn remark(self) -> Option<&'static str> {
        let latest = self.latest.get();
        if !self.is_active.get() {
            return None;
        }
        let matches = match latest {
            // A failure has a row of its own.
            Some(Answered { question, answer }) if question == self.text.get() => answer.ok()?,
            _ => return Some("Searching…"),
        };
        if !matches.is_complete {
            Some("The search stopped early, so there may be more.")
        } else if matches.nodes.is_empty() {
            Some("Nothing matches.")
        } else {
            None
        }
    }
}

#[component]
pub(crate) fn TreePanel(app: App) -> impl IntoView {
    let tree = RwSignal::new(Tree::default());
    let search = Search::new(app.source);
    let rows = Memo::new(move |_| search.rows().unwrap_or_else(|| tree.read().rows()));
    keep_tree_loaded(app, tree, rows);

    let chosen_position = Memo::new(move |_| {
        let address = app.files.address.get()?;
        rows.read().iter().position(|row| row.node().is_some_and(|node| node.address == address))
    });
    let scroller = NodeRef::<Div>::new();
    Effect::new(move || {
        if let Some(scroller) = scroller.get()
            && let Some(position) = chosen_position.get()
        {
            scroll_to_row(&scroller, position * ROW_PIXELS, ROW_PIXELS);
        }
    });

    let first_row = RwSignal::new(0);
    let visible_rows = move || {
        let style = if search.is_active.get() { RowStyle::SearchResult } else { RowStyle::InTree };
        let rows = rows.read();
        let visible = rows.iter().cloned().enumerate().skip(first_row.get()).take(ROWS_AT_ONCE);
        visible.map(|(position, row)| tree_row(app, tree, position, row, style)).collect_view()
    };
    let on_keydown = move |event| on_key(app, tree, &rows.get_untracked(), chosen_position.get_untracked(), &event);
    let search_text = search.text;
    view! {
        <aside class="browse" aria-label="Files">
            <section class="samples tree">
                <h2>"Files"</h2>
                <input
                    class="field"
                    type="search"
                    aria-label="Search the files"
                    placeholder="Search names"
                    bind:value=search_text
                />
                {move || search.remark().map(|remark| view! { <p class="muted">{remark}</p> })}
                <div
                    class="rows"
                    role="tree"
                    tabindex="0"
                    node_ref=scroller
                    on:keydown=on_keydown
                    on:scroll=move |event| first_row.set(scrolled_pixels(&event) / ROW_PIXELS)
                >
                    <div style:height=move || format!("{}px", rows.read().len() * ROW_PIXELS)>{visible_rows}</div>
                </div>
            </section>
        </aside>
    }
}

/// Unfolds the tree down to the chosen node, and asks for the children that its `rows` are waiting for.
fn keep_tree_loaded(app: App, tree: RwSignal<Tree>, rows: Memo<Vec<TreeRow>>) {
    let source = app.source;
    Effect::new(move || {
        if let Some(address) = app.files.address.get() {
            tree.write().reveal(&address);
        }
    });
    source.on_retry(move || tree.write().retry());
    Effect::new(move || {
        for row in rows.read().iter() {
            let Entry::Loading(address) = &row.entry else { continue };
            let is_new = tree.write_untracked().begin_listing(address);
            if is_new {
                let address = address.clone();
                spawn_local(async move {
                    let children = source.ask(Lane::FILES, ListChildren { address: address.clone() }).await;
                    tree.try_update(|tree| tree.finish_listing(address, children));
                });
            }
        }
    });
}

/// The up and down arrows choose the next node, and the left and right arrows fold and unfold the chosen one.
fn on_key(app: App, tree: RwSignal<Tree>, rows: &[TreeRow], chosen_position: Option<usize>, event: &KeyboardEvent) {
    let choose = |node: Option<&Node>| {
        if let Some(node) = node {
            app.view.write().choose_file(node.address.clone());
        }
    };
    let rows_above = &rows[..chosen_position.unwrap_or(0)];
    let rows_below = &rows[chosen_position.map_or(0, |position| position + 1)..];
    match event.key().as_str() {
        "ArrowUp" => choose(rows_above.iter().rev().find_map(TreeRow::node)),
        "ArrowDown" => choose(rows_below.iter().find_map(TreeRow::node)),
        key @ ("ArrowLeft" | "ArrowRight") => {
            if let Some(address) = app.files.address.get_untracked() {
                tree.write().set_unfolded(&address, key == "ArrowRight");
            }
        }
        _ => return,
    }
    event.prevent_default();
    event.stop_propagation();
}
