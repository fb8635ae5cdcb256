//! Beside the gallery: the filter, and the counts and histograms that add to it.

use leptos::ev::PointerEvent;
use leptos::prelude::*;
use patchlens_protocol::{Facet, Finding, Listed};
use patchlens_view::export::{IDS_FILE, where_flags};
use patchlens_view::link::Tab;
use patchlens_view::{count_text, filter, short_number};

use super::bars::Bars;
use super::export::save_ids;
use super::samples::filter_box;
use super::{copy_button, number_field, said};
use crate::state::App;

/// A column shows this many of its values, and scrolls for the rest.
const SHOWN_VALUES: usize = 7;

fn refilter(app: App, change: impl FnOnce(&str) -> String) {
    app.view.update(|view| (view.filter, view.batch) = (change(&view.filter), 0));
}

#[component]
pub(super) fn Facets(app: App) -> impl IntoView {
    // The facets stay while a word that is being typed makes no sense yet.
    let listed =
        Memo::new(move |last: Option<&std::sync::Arc<Listed>>| app.listed().or(last.cloned()).unwrap_or_default());
    let (sort, columns) =
        (Memo::new(move |_| app.view.read().sort.clone()), Memo::new(move |_| listed.read().columns.clone()));
    let option = move |name: String| {
        let own = name.clone();
        view! { <option value=name.clone() prop:selected=move || sort.read().trim_start_matches('-') == own>{if name.is_empty() { "id".into() } else { name.clone() }}</option> }
    };
    let resort = move |column: Option<String>, flips: bool| {
        app.view.update(|view| {
            view.sort = format!(
                "{}{}",
                if view.sort.starts_with('-') != flips { "-" } else { "" },
                column.as_deref().unwrap_or(view.sort.trim_start_matches('-'))
            )
        });
    };
    let show = move |(after, label): (bool, &'static str)| {
        view! { <button aria-pressed=move || (app.view.read().after == after).to_string() on:click=move |_| app.view.write().after = after>{label}</button> }
    };
    let facet = move |(column, is_bins): (String, bool)| {
        let own = column.clone();
        let facet = Memo::new(move |_| {
            listed.read().facets.iter().find(|(other, _)| *other == own).map(|(_, facet)| facet.clone())
        });
        if is_bins { histogram(app, column, facet).into_any() } else { values(app, column, facet).into_any() }
    };
    let is_filtered = Memo::new(move |_| !app.view.read().filter.trim().is_empty());
    view! {
        <aside class="browse facets" aria-label="Filter">
            <section>
                <h2>"Filter" <button class="plain" hidden=move || !is_filtered.get() on:click=move |_| refilter(app, |_| String::new())>"Clear"</button></h2>
                {filter_box(app, "Search ids and text".into())}
                <div class="links" hidden=move || !is_filtered.get()>
                    {move || listed.read().is_conditions.then(|| copy_button("link", "Copy as --where", move || where_flags(&filter::words(&app.view.read_untracked().filter))))}
                    <button class="link" on:click=move |_| save_ids(app)>{format!("Save {IDS_FILE}")}</button>
                </div>
                <div class="control">
                    <label for="sort">"Sort by"</label>
                    <select class="field spacer" id="sort" on:change=move |event| resort(Some(event_target_value(&event)), false)>
                        {move || std::iter::once(String::new()).chain(columns.get()).map(option).collect_view()}
                    </select>
                    <button class="plain icon" aria-label="Reverse the order" title="Reverse the order" on:click=move |_| resort(None, true)>{move || if sort.read().starts_with('-') { "↓" } else { "↑" }}</button>
                </div>
                <div class="choices">{[(false, "As stored"), (true, "After the recipe")].map(show)}</div>
            </section>
            {move || app.checkup.known().map(|health| view! {
                <section>
                    <h2>"Health"</h2>
                    {health.findings.iter().map(|own| finding(app, own)).collect_view()}
                    {match health.basis {
                        None => Some(view! { <button class="link" on:click=move |_| app.choose_tab(Tab::Health)>"Scan the files to filter by size, intensity and faults"</button> }.into_any()),
                        _ => health.findings.is_empty().then(|| view! { <p class="muted">{if health.reported.is_some() { "The saved report has no findings." } else { "Nothing is wrong." }}</p> }.into_any()),
                    }}
                </section>
            })}
            <For each=move || Vec::from_iter(listed.read().facets.iter().map(|(column, facet)| (column.clone(), matches!(facet, Facet::Bins(..))))) key=Clone::clone children=facet />
        </aside>
    }
}

fn finding(app: App, finding: &Finding) -> impl IntoView + use<> {
    let (column, key) =
        finding.filter.split_once('=').map(|(column, key)| (column.to_owned(), key.to_owned())).unwrap_or_default();
    let word = StoredValue::new((column, key));
    view! {
        <button class=if finding.is_error { "value error" } else { "value warning" }
            aria-pressed=move || word.with_value(|(column, key)| filter::values(&app.view.read().filter, column).contains(key).to_string())
            on:click=move |_| word.with_value(|(column, key)| refilter(app, |text| filter::toggled(text, column, key)))>
            <span>"▲ "{said(&finding.message)}</span>
        </button>
    }
}

fn values(app: App, column: String, facet: Memo<Option<Facet>>) -> impl IntoView {
    let counts = Memo::new(move |_| if let Some(Facet::Values(values)) = facet.get() { values } else { Vec::new() });
    let (column, most) = (
        StoredValue::new(column),
        Memo::new(move |_| counts.read().iter().map(|(_, count)| *count).max().unwrap_or(0).max(1)),
    );
    let wanted = Memo::new(move |_| filter::values(&app.view.read().filter, &column.read_value()));
    let row = move |(place, value): (usize, String)| {
        let (count, value) = (move || counts.read().get(place).map_or(0, |(_, count)| *count), StoredValue::new(value));
        view! {
            <button class="value" title=value.get_value() aria-pressed=move || wanted.read().contains(&value.read_value()).to_string()
                on:click=move |_| refilter(app, |text| filter::toggled(text, &column.read_value(), &value.read_value()))>
                <span class="clipped">{value.get_value()}</span>
                <span class="meter"><span style:width=move || format!("{}%", 100 * count() / most.get())></span></span>
                <span class="figure">{move || count_text(count())}</span>
            </button>
        }
    };
    view! {
        <section>
            <h2><span class="clipped">{column.get_value()}</span></h2>
            <div class="values" style:max-height=format!("{}px", 24 * SHOWN_VALUES + 12)>
                <For each=move || Vec::from_iter(counts.get().into_iter().map(|(value, _)| value).enumerate()) key=Clone::clone children=row />
            </div>
        </section>
    }
}

fn histogram(app: App, column: String, facet: Memo<Option<Facet>>) -> impl IntoView {
    let bins = move || {
        if let Some(Facet::Bins(range, counts)) = facet.get() { (range, counts) } else { ([0.0, 1.0], Vec::new()) }
    };
    let (column, whole, held) = (StoredValue::new(column), Memo::new(move |_| bins().0), StoredValue::new(None::<f64>));
    let ends = Memo::new(move |_| filter::range(&app.view.read().filter, &column.read_value()));
    let set =
        move |ends: [Option<String>; 2]| refilter(app, |text| filter::with_range(text, &column.read_value(), ends));
    let share_at = |event: &PointerEvent| {
        let bounds = event_target::<web_sys::Element>(event).get_bounding_client_rect();
        (f64::from(event.client_x()) - bounds.left()) / bounds.width()
    };
    let drag = move |event: PointerEvent| {
        let (Some(from), to, [low, high]) = (held.get_value(), share_at(&event), whole.get_untracked()) else { return };
        // Past an edge there is no bound, so that rounding cuts nothing off.
        let decimals = (2.0 - (high - low).log10().floor()).max(0.0) as usize;
        let end =
            |share: f64| (0.01..0.99).contains(&share).then(|| format!("{:.decimals$}", low + share * (high - low)));
        set(if (from - to).abs() < 0.02 { [None, None] } else { [from.min(to), from.max(to)].map(end) });
    };
    let press = move |event: PointerEvent| {
        event_target::<web_sys::Element>(&event).set_pointer_capture(event.pointer_id()).ok();
        held.set_value(Some(share_at(&event)));
    };
    let end = move |side: usize| ends.get()[side].unwrap_or(whole.get()[side]);
    let per_cent =
        move |side: usize| (100.0 * (end(side) - whole.get()[0]) / (whole.get()[1] - whole.get()[0])).clamp(0.0, 100.0);
    let field = move |side: usize| {
        let typed = move |value: f64| {
            set([0, 1].map(|own| {
                if own == side { Some(value) } else { ends.get_untracked()[own] }.map(|end| end.to_string())
            }))
        };
        number_field(["Least", "Greatest"][side], move || short_number(end(side)), typed)
    };
    view! {
        <section role="group" aria-label=column.get_value()>
            <h2><span class="clipped">{column.get_value().replace('.', " ")}</span><span class="figure">"drag"</span></h2>
            <div class="windowed" on:pointerdown=press on:pointermove=drag on:pointerup=drag on:lostpointercapture=move |_| held.set_value(None)>
                {move || view! { <Bars counts=bins().1 /> }}
                <div class="window" hidden=move || ends.get() == [None; 2] style:left=move || format!("{}%", per_cent(0)) style:right=move || format!("{}%", 100.0 - per_cent(1))></div>
            </div>
            <div class="ends">{field(0)}{field(1)}</div>
        </section>
    }
}
