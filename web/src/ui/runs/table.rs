//! The Runs tab's table of every training run. A click on a header sorts it, and one on a row puts that run in focus.

use leptos::prelude::*;
use patchlens_view::counted;
use patchlens_view::runs::{COLUMNS, sorted, table_row};

use super::store::RunsStore;

#[derive(Clone, Copy)]
enum SortDirection {
    Ascending,
    Descending,
}

impl SortDirection {
    /// The direction in which `order` sorts `column`, or `None` if it sorts by another column. `order` is a column's
    /// name, prefixed with `-` for descending order.
    fn of(column: &str, order: &str) -> Option<Self> {
        if order == column {
            Some(Self::Ascending)
        } else if order.trim_start_matches('-') == column {
            Some(Self::Descending)
        } else {
            None
        }
    }

    fn aria_value(self) -> &'static str {
        match self {
            Self::Ascending => "ascending",
            Self::Descending => "descending",
        }
    }

    fn arrow(self) -> &'static str {
        match self {
            Self::Ascending => " ↑",
            Self::Descending => " ↓",
        }
    }
}

pub(super) fn run_table(store: RunsStore) -> impl IntoView {
    let order = Memo::new(move |_| {
        let order = store.view.read().order.clone();
        if order.is_empty() { COLUMNS[0].into() } else { order }
    });
    let rows = move || {
        let indices = sorted(&store.runs.read(), &order.read());
        indices.into_iter().map(|index| run_row(store, index)).collect_view()
    };
    let refresh = move |_| store.app.source.retry();
    view! {
        <section>
            <h2>
                {move || counted(store.runs.read().len(), "run")}
                <button class="plain" title="Look for new runs and snapshots" on:click=refresh>"Refresh"</button>
            </h2>
            <div class="ledger">
                <table>
                    <thead>
                        <tr>{COLUMNS.map(|column| column_header(store, order, column))}</tr>
                    </thead>
                    <tbody>{rows}</tbody>
                </table>
            </div>
        </section>
    }
}

fn column_header(store: RunsStore, order: Memo<String>, column: &'static str) -> impl IntoView {
    let direction = move || SortDirection::of(column, &order.read());
    let on_click = move |_| {
        let next_order = if order.get_untracked() == column { format!("-{column}") } else { column.into() };
        store.update_view(|view| view.order = next_order);
    };
    view! {
        <th scope="col" aria-sort=move || direction().map(SortDirection::aria_value)>
            <button class="plain" on:click=on_click>
                {column}
                {move || direction().map(SortDirection::arrow)}
            </button>
        </th>
    }
}

/// One run's name and figures. This reads signals.
fn run_row(store: RunsStore, index: usize) -> impl IntoView {
    let [name, figures @ ..] = table_row(&store.runs.read()[index]).map(|cell| cell.text);
    view! {
        <tr class:focus=move || store.focus.get() == Some(index) on:click=move |_| store.focus_on(index, None)>
            <th scope="row">
                <button class="plain clipped" title=name.clone()>{store.swatch(index)} {name.clone()}</button>
            </th>
            {figures.map(|text| view! { <td>{text}</td> })}
        </tr>
    }
}
