//! The panel beside the gallery: the filter's box, the sort order, the health report's findings, and a facet (a list of
//! values or a histogram) for each column. Findings and facets work by editing the filter's text, which is all that the
//! view keeps of them.

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::{Currency, Finding, Health, SampleList};
use patchlens_view::export::{IDS_FILE, where_flags};
use patchlens_view::filter;
use patchlens_view::gallery::Sort;
use patchlens_view::link::Tab;

use super::facets::{edit_filter, facets};
use crate::state::App;
use crate::ui::export::save_listed_ids;
use crate::ui::health::warnings;
use crate::ui::widgets::{choice_button, copy_button, filter_box, rich_text};

#[component]
pub(super) fn FilterPanel(app: App) -> impl IntoView {
    // While a half-typed filter is invalid, keep the last valid list and its facets.
    let list = Memo::new(move |last: Option<&Arc<SampleList>>| {
        app.samples.loaded_list().or(last.cloned()).unwrap_or_default()
    });
    let is_unfiltered = Memo::new(move |_| app.view.read().filter.trim().is_empty());
    let clear = move |_| app.set_filter(String::new());
    let conditions = move || where_flags(&filter::words(&app.view.read_untracked().filter));
    let copy_conditions =
        move || list.read().is_all_conditions.then(|| copy_button("link", "Copy as --where", conditions));
    let thumbnails_button = move |is_after: bool, label| {
        choice_button(
            label,
            move || app.view.read().shows_examples == is_after,
            move || app.view.write().shows_examples = is_after,
        )
    };
    view! {
        <aside class="browse facets" aria-label="Filter">
            <section>
                <h2>
                    "Filter"
                    <button class="plain" hidden=move || is_unfiltered.get() on:click=clear>"Clear"</button>
                </h2>
                {filter_box(app, "Search ids and text".into())}
                <div class="links" hidden=move || is_unfiltered.get()>
                    {copy_conditions}
                    <button class="link" on:click=move |_| save_listed_ids(app)>{format!("Save {IDS_FILE}")}</button>
                </div>
                {sort_control(app, list)}
                <div class="choices">
                    {thumbnails_button(false, "As stored")}
                    {thumbnails_button(true, "After the recipe")}
                </div>
            </section>
            {move || app.health.loaded_report().map(|health| health_section(app, &health))}
            {facets(app, list)}
        </aside>
    }
}

/// The menu of columns to sort by, in which the empty name means the id, and a button that reverses the order.
fn sort_control(app: App, list: Memo<Arc<SampleList>>) -> impl IntoView {
    let columns = Memo::new(move |_| list.read().columns.clone());
    let sort = Memo::new(move |_| Sort::read(&app.view.read().sort, &columns.read()));
    // A link may name a column that is not there, such as a measure before any scan.
    let unknown_column = Memo::new(move |_| {
        let column = sort.get().column;
        if column.is_empty() || columns.read().contains(&column) { None } else { Some(column) }
    });
    let option = move |column: String| {
        let value = column.clone();
        let label = if column.is_empty() { "id".into() } else { column.clone() };
        view! { <option value=value prop:selected=move || sort.read().column == column>{label}</option> }
    };
    let options = move || std::iter::once(String::new()).chain(columns.get()).chain(unknown_column.get()).map(option);
    let warning = move || {
        app.samples.loaded_list()?;
        let text = format!("▲ There is no column `{}`, so the order is by id.", unknown_column.get()?);
        Some(view! { <p class="warning">{rich_text(&text)}</p> })
    };
    let set_sort = move |sort: Sort| app.view.write().sort = sort.text();
    let on_change = move |event| set_sort(Sort { column: event_target_value(&event), ..sort.get_untracked() });
    let reverse = move |_| {
        let sort = sort.get_untracked();
        set_sort(Sort { is_descending: !sort.is_descending, ..sort });
    };
    view! {
        <div class="control">
            <label for="sort">"Sort by"</label>
            <select class="field spacer" id="sort" on:change=on_change>{move || options().collect_view()}</select>
            <button class="plain icon" aria-label="Reverse the order" title="Reverse the order" on:click=reverse>
                {move || if sort.read().is_descending { "↓" } else { "↑" }}
            </button>
        </div>
        {warning}
    }
}

fn health_section(app: App, health: &Health) -> impl IntoView + use<> {
    let remark = if health.basis.is_none() {
        let link = view! {
            <button class="link" on:click=move |_| app.choose_tab(Tab::Health)>
                "Scan the files to filter by size, intensity and faults"
            </button>
        };
        Some(link.into_any())
    } else if health.findings.is_empty() {
        let is_saved = health.samples_in_report.is_some();
        let text = match health.currency {
            _ if is_saved => "The saved report has no findings.",
            Currency::Current => "Nothing is wrong.",
            Currency::Unknown | Currency::OutOfDate => "The scan has no findings.",
        };
        Some(view! { <p class="muted">{text}</p> }.into_any())
    } else {
        None
    };
    view! {
        <section>
            <h2>"Health"</h2>
            {warnings(health)}
            {health.findings.iter().map(|finding| finding_toggle(app, finding)).collect_view()}
            {remark}
        </section>
    }
}

/// A button that adds a finding's condition, such as `health=empty`, to the filter or takes it out.
fn finding_toggle(app: App, finding: &Finding) -> impl IntoView + use<> {
    let (column, value) = finding.filter.split_once('=').unwrap_or_default();
    let column = StoredValue::new(column.to_owned());
    let value = StoredValue::new(value.to_owned());
    let is_in_filter =
        move || filter::values(&app.view.read().filter, &column.read_value()).contains(&value.read_value());
    let toggle = move |_| edit_filter(app, |text| filter::toggled(text, &column.read_value(), &value.read_value()));
    let class = if finding.is_error { "value error" } else { "value warning" };
    view! {
        <button class=class aria-pressed=move || is_in_filter().to_string() on:click=toggle>
            <span>"▲ " {rich_text(&finding.message)}</span>
        </button>
    }
}
