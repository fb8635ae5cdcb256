//! The menu of every step, to add one.

use std::sync::Arc;

use leptos::ev::{KeyboardEvent, SubmitEvent};
use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::{Catalogue, Edit, Op};

use crate::state::App;

#[component]
pub(super) fn Adder(app: App, catalogue: Arc<Catalogue>) -> impl IntoView {
    let (menu, text) = (NodeRef::<Div>::new(), RwSignal::new(String::new()));
    // Names that fit come before descriptions that do.
    let found = Memo::new(move |_| {
        let text = text.read().trim().to_lowercase();
        let mut ops = Vec::from_iter(
            catalogue
                .ops
                .iter()
                .cloned()
                .enumerate()
                .filter(|(_, op)| op.name.contains(&text) || op.doc.to_lowercase().contains(&text)),
        );
        ops.sort_by_key(|(_, op)| (!op.name.starts_with(&text), !op.name.contains(&text)));
        ops
    });
    let add = move |op: usize| {
        app.edit(Edit::Add { op, after: app.view.read_untracked().step });
        menu.get_untracked().map(|menu| menu.hide_popover());
        text.set(String::new());
    };
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        found.get_untracked().first().inspect(|(op, _)| add(*op));
    };
    let entry = move |(number, Op { name, doc, is_rule }): (usize, Op)| {
        view! {
            <button on:click=move |_| add(number)><b>{is_rule.then_some("collate: ")}{name}</b><span class="muted">{doc}</span></button>
        }
    };
    view! {
        <button class="button add" id="add-step" popovertarget="ops">{move || app.view.read().step.map_or("+ Add step".into(), |step| format!("+ Add step after {step}"))}</button>
        <div class="popover ops" id="ops" popover="auto" node_ref=menu on:keydown=|event: KeyboardEvent| event.stop_propagation()>
            <form on:submit=submit><input class="field search" aria-label="Search the steps" placeholder="Search, and press Enter" autofocus bind:value=text /></form>
            <div>{move || found.get().into_iter().map(entry).collect_view()}</div>
        </div>
    }
}
