//! The Runs tab's table of every training run. A click on a header sorts it, and one on a row puts that run in focus.

use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::RunInfo;
use patchlens_view::counted;
use patchlens_view::names::telling_part;
use patchlens_view::runs::{COLUMNS, path_of, sorted, table_row};

use super::store::RunsStore;
use crate::browser::dom::scroll_to_row;

/// The height of a row of `.ledger` in the style sheet.
const ROW_PIXELS: usize = 23;

/// So many characters fit in the first two columns, in a window of 1280 pixels.
const PATH_CHARS: usize = 26;
const DATASET_CHARS: usize = 14;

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
    let scroller = NodeRef::<Div>::new();
    // The run in focus, which at first is the best, is kept in view. A new order starts at the top.
    Effect::new(move |last_order: Option<String>| {
        let order = order.get();
        let focus = store.focus.get();
        if let Some(scroller) = scroller.get() {
            let indices = sorted(&store.runs.read_untracked(), &order);
            let position = indices.iter().position(|&index| Some(index) == focus).unwrap_or(0);
            let position = if last_order.is_some_and(|last| last != order) { 0 } else { position };
            // The table may not have been laid out yet. Its header covers one row.
            request_animation_frame(move || scroll_to_row(&scroller, position * ROW_PIXELS, 2 * ROW_PIXELS));
        }
        order
    });
    let refresh = move |_| store.app.source.retry();
    view! {
        <section>
            <h2>
                {move || counted(store.runs.read().len(), "run")}
                <button class="plain" title="Look for new runs and snapshots" on:click=refresh>"Refresh"</button>
            </h2>
            <div class="ledger" node_ref=scroller>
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
    let runs = store.runs.get();
    let [path, dataset, figures @ ..] = table_row(&runs[index]).map(|cell| cell.text);
    let short_path = telling_part(&runs, index, path_of, PATH_CHARS);
    let dataset_of = |run: &RunInfo| run.dataset.clone().unwrap_or_else(|| dataset.clone());
    let short_dataset = telling_part(&runs, index, dataset_of, DATASET_CHARS);
    view! {
        <tr class:focus=move || store.focus.get() == Some(index) on:click=move |_| store.focus_on(index, None)>
            <th scope="row">
                <button class="plain clipped" title=path>{store.swatch(index)} {short_path}</button>
            </th>
            <td class="clipped" title=dataset>{short_dataset}</td>
            {figures.map(|text| view! { <td>{text}</td> })}
        </tr>
    }
}
