//! The tree and its search. Only the lines in view exist.

use std::sync::Arc;

use leptos::ev::KeyboardEvent;
use leptos::html::Div;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::{Node, Reply, Request};
use patchlens_view::tree::{Entry, Line, Tree};

use super::path_of;
use crate::answers::answers;
use crate::state::App;
use crate::workers::{FILES, SAMPLES, ask};

/// As `.node` has it.
const LINE_PIXELS: usize = 24;
const LINES_AT_ONCE: usize = 96;

#[component]
pub(crate) fn TreePanel(app: App) -> impl IntoView {
    let (tree, text, scroller, first) =
        (RwSignal::new(Tree::default()), RwSignal::new(String::new()), NodeRef::<Div>::new(), RwSignal::new(0));
    let is_searching = Memo::new(move |_| !text.read().trim().is_empty());
    // A search may take seconds, so it leaves the other worker free to open what it finds.
    let found = answers(
        app.opening,
        move || is_searching.get().then(|| text.get()),
        async move |text: String| {
            (
                text.clone(),
                ask!(app.workers(), SAMPLES, Request::Search(text), (Reply::Search(nodes, is_whole), _) => (Arc::<[Node]>::from(nodes), is_whole)),
            )
        },
    );
    let lines = Memo::new(move |_| match found.get().filter(|_| is_searching.get()) {
        None => tree.read().lines(),
        Some((_, Err(message))) => vec![Line { depth: 0, entry: Entry::Failed(message) }],
        Some((_, Ok((nodes, _)))) => {
            (0..nodes.len()).map(|number| Line { depth: 0, entry: Entry::Node(nodes.clone(), number, false) }).collect()
        }
    });
    Effect::new(move |_| app.files.address.get().map(|address| tree.write().reveal(&address)));
    Effect::watch(move || app.retries.track(), move |(), _, _| tree.write().retry(), false);
    Effect::new(move || {
        for line in lines.read().iter() {
            if let Entry::Loading(address) = line.entry.clone()
                && tree.write_untracked().begin(&address)
            {
                spawn_local(async move {
                    let nodes = ask!(app.workers(), FILES, Request::Children(address.clone()), (Reply::Children(nodes), _) => nodes);
                    tree.try_update(|tree| tree.finish(address, nodes));
                });
            }
        }
    });
    let place = Memo::new(move |_| {
        let address = app.files.address.get()?;
        lines.read().iter().position(|line| line.node().is_some_and(|node| node.address == address))
    });
    Effect::new(move |_| {
        let (scroller, top) = (scroller.get()?, (place.get()? * LINE_PIXELS) as i32);
        scroller
            .set_scroll_top(scroller.scroll_top().max(top + LINE_PIXELS as i32 - scroller.client_height()).min(top));
        Some(())
    });
    let on_key = move |event: KeyboardEvent| {
        let (lines, place) = (lines.get_untracked(), place.get_untracked());
        let (before, after) = lines.split_at(place.unwrap_or(0));
        let next = match event.key().as_str() {
            "ArrowUp" => before.iter().rev().find_map(Line::node),
            "ArrowDown" => after.iter().skip(usize::from(place.is_some())).find_map(Line::node),
            key @ ("ArrowLeft" | "ArrowRight") => {
                app.files.address.get_untracked().inspect(|address| tree.write().fold(address, key == "ArrowRight"));
                None
            }
            _ => return,
        };
        next.inspect(|node| app.view.update(|view| view.choose_file(node.address.clone())));
        event.prevent_default();
        event.stop_propagation();
    };
    let remark = move || match found.get() {
        _ if !is_searching.get() => None,
        Some((asked, Ok((nodes, is_whole)))) if asked == text.get() => match (nodes.len(), is_whole) {
            (0, true) => Some("Nothing matches."),
            (_, false) => Some("The search stopped early, so there may be more."),
            _ => None,
        },
        _ => Some("Searching…"),
    };
    let visible = move || {
        let lines = lines.read();
        let shown = lines.iter().cloned().enumerate().skip(first.get()).take(LINES_AT_ONCE);
        shown.map(|(place, own)| line(app, tree, place, own, is_searching.get())).collect_view()
    };
    view! {
        <aside class="browse" aria-label="Files">
            <section class="samples tree">
                <h2>"Files"</h2>
                <input class="field" type="search" aria-label="Search the files" placeholder="Search names" bind:value=text />
                {move || remark().map(|remark| view! { <p class="muted">{remark}</p> })}
                <div class="rows" role="tree" tabindex="0" node_ref=scroller on:keydown=on_key
                    on:scroll=move |event| first.set(event_target::<web_sys::Element>(&event).scroll_top() as usize / LINE_PIXELS)>
                    <div style:height=move || format!("{}px", lines.read().len() * LINE_PIXELS)>{visible}</div>
                </div>
            </section>
        </aside>
    }
}

fn line(app: App, tree: RwSignal<Tree>, place: usize, Line { depth, entry }: Line, shows_path: bool) -> AnyView {
    let style = format!("top: {}px; padding-left: {}px", place * LINE_PIXELS, 2 + 14 * depth);
    let (node, is_unfolded) = match entry {
        Entry::Loading(_) => return view! { <div class="node" style=style data-state="loading"><span class="spinner"></span></div> }.into_any(),
        Entry::Failed(message) => return view! { <div class="node" style=style title=message.clone()><span class="error clipped">{message.clone()}</span></div> }.into_any(),
        Entry::Node(nodes, number, is_unfolded) => (nodes[number].clone(), is_unfolded),
    };
    let (address, holds_nodes) = (StoredValue::new(node.address.clone()), node.kind.holds_nodes());
    let is_chosen =
        move || address.try_get_value().is_some_and(|address| app.files.address.read().as_ref() == Some(&address));
    let is_overlay =
        move || address.try_get_value().is_some_and(|address| app.view.read().overlay.as_ref() == Some(&address));
    let choose = move |_| {
        let (address, was_chosen) = (address.get_value(), untrack(is_chosen));
        if !was_chosen {
            app.view.update(|view| view.choose_file(address.clone()));
        }
        if holds_nodes {
            tree.write().fold(&address, !(is_unfolded && was_chosen));
        }
    };
    let toggle = move |event: leptos::ev::MouseEvent| {
        event.stop_propagation();
        tree.write().fold(&address.get_value(), !is_unfolded);
    };
    let lay_over = move |event: leptos::ev::MouseEvent| {
        event.stop_propagation();
        let overlay = (!untrack(is_overlay)).then(|| address.get_value());
        app.view.update(|view| view.overlay = overlay);
    };
    let may_be_labels = node.may_be_labels;
    let can_overlay = move || {
        may_be_labels && !is_chosen() && app.files.shown.read().as_ref().is_some_and(|shown| shown.mode.is_picture())
    };
    let (path, label) = (path_of(&node.address), format!("Lay {} over the image as labels", node.name));
    view! {
        <div class="node" style=style role="treeitem" title=path.clone() data-kind=format!("{:?}", node.kind).to_lowercase()
            aria-expanded=holds_nodes.then(|| is_unfolded.to_string()) aria-selected=move || is_chosen().to_string() on:click=choose>
            <span class="twist" aria-hidden="true" on:click=toggle>{(holds_nodes && !shows_path).then_some(if is_unfolded { "▾" } else { "▸" })}</span>
            <span class="name clipped">{if shows_path { path.clone() } else { node.name }}</span>
            <span class="figure">{node.summary}</span>
            {move || can_overlay().then(|| view! {
                <button class="plain lay" title=label.clone() aria-label=label.clone() aria-pressed=move || is_overlay().to_string() on:click=lay_over>"◩"</button>
            })}
        </div>
    }
    .into_any()
}
