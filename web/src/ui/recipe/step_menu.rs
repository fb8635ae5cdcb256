//! "Add step", under the recipe's form: a menu of every kind of step, with a search box.

use std::sync::Arc;

use leptos::ev::{KeyboardEvent, SubmitEvent};
use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::{Catalogue, Edit, Op};

use crate::state::App;

/// The indices of the ops that match a search. Ops whose name starts with the search text come first, then those whose
/// name contains it, and then those that match only in their description.
fn matching_ops(ops: &[Op], search: &str) -> Vec<usize> {
    let search = search.trim().to_lowercase();
    let is_match = |op: &Op| op.name.contains(&search) || op.doc.to_lowercase().contains(&search);
    let mut matches: Vec<usize> = (0..ops.len()).filter(|&index| is_match(&ops[index])).collect();
    matches.sort_by_key(|&index| {
        let name = &ops[index].name;
        (!name.starts_with(&search), !name.contains(&search))
    });
    matches
}

/// The new step goes after the chosen one, if there is one.
#[component]
pub(super) fn StepMenu(app: App, catalogue: Arc<Catalogue>) -> impl IntoView {
    let menu = NodeRef::<Div>::new();
    let search = RwSignal::new(String::new());
    let searched = catalogue.clone();
    let matches = Memo::new(move |_| matching_ops(&searched.ops, &search.read()));

    let add = move |op: usize| {
        app.recipe.edit(Edit::Add { op, after: app.view.read_untracked().step });
        if let Some(menu) = menu.get_untracked() {
            menu.hide_popover().ok();
        }
        search.set(String::new());
    };
    let add_best_match = move |event: SubmitEvent| {
        event.prevent_default();
        if let Some(&op) = matches.get_untracked().first() {
            add(op);
        }
    };
    let entry = move |index: usize| {
        let Op { name, doc, is_rule } = catalogue.ops[index].clone();
        view! {
            <button on:click=move |_| add(index)>
                <b>{is_rule.then_some("collate: ")} {name}</b>
                <span class="muted">{doc}</span>
            </button>
        }
    };
    let label = move || match app.view.read().step {
        Some(step) => format!("+ Add step after {step}"),
        None => "+ Add step".into(),
    };
    let keep_from_shortcuts = |event: KeyboardEvent| event.stop_propagation();
    view! {
        <button class="button add" id="add-step" popovertarget="ops">{label}</button>
        <div class="popover ops" id="ops" popover="auto" node_ref=menu on:keydown=keep_from_shortcuts>
            <form on:submit=add_best_match>
                <input
                    class="field search"
                    aria-label="Search the steps"
                    placeholder="Search, and press Enter"
                    autofocus
                    bind:value=search
                />
            </form>
            <div>{move || matches.get().into_iter().map(&entry).collect_view()}</div>
        </div>
    }
}
