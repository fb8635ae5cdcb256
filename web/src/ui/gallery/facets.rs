//! The gallery's facets. A facet shows how the samples are spread over one column's values, as counts for a few values
//! or as a histogram for numbers. Clicking a value, or dragging across a histogram, adds a condition to the filter.

use std::sync::Arc;

use leptos::ev::PointerEvent;
use leptos::prelude::*;
use patchlens_protocol::{FacetCounts, SampleList, ValueCount};
use patchlens_view::brush::histogram_bounds;
use patchlens_view::filter::ValueFacet;
use patchlens_view::{count_text, filter, number_on_axis};

use crate::browser::dom::{capture_pointer, share_across};
use crate::state::App;
use crate::ui::histogram::Bars;
use crate::ui::widgets::number_field;

/// A facet shows this many of its values and half of the next, and scrolls for the rest.
const VISIBLE_VALUES: usize = 7;

/// The height of `.value` in the style sheet.
const VALUE_PIXELS: usize = 24;

/// The indices of a range's two ends.
const LOW: usize = 0;
const HIGH: usize = 1;

/// What identifies a facet's component. The counts are not part of the key, so that a drag or a scroll position
/// survives when they change.
#[derive(Clone, PartialEq, Eq, Hash)]
struct FacetKey {
    column: String,
    is_histogram: bool,
}

/// Replaces the filter with what `edit` makes of it.
pub(super) fn edit_filter(app: App, edit: impl FnOnce(&str) -> String) {
    let edited = edit(&app.view.read_untracked().filter);
    app.set_filter(edited);
}

pub(super) fn facets(app: App, list: Memo<Arc<SampleList>>) -> impl IntoView {
    let keys = move || {
        Vec::from_iter(list.read().facets.iter().map(|facet| FacetKey {
            column: facet.column.clone(),
            is_histogram: matches!(facet.counts, FacetCounts::Bins { .. }),
        }))
    };
    let facet = move |FacetKey { column, is_histogram }| {
        let name = column.clone();
        let counts =
            Memo::new(move |_| Some(list.read().facets.iter().find(|facet| facet.column == name)?.counts.clone()));
        let column = StoredValue::new(column);
        if is_histogram {
            histogram_facet(app, column, counts).into_any()
        } else {
            values_facet(app, column, counts).into_any()
        }
    };
    view! { <For each=keys key=Clone::clone children=facet /> }
}

fn value_facet<'a>(column: &'a str, counts: &[ValueCount]) -> ValueFacet<'a> {
    ValueFacet::new(column, counts.iter().map(|count| &count.value))
}

/// A button for each of a column's values, with the number of samples that have it.
fn values_facet(app: App, column: StoredValue<String>, facet: Memo<Option<FacetCounts>>) -> impl IntoView {
    let counts = Memo::new(move |_| match facet.get() {
        Some(FacetCounts::Values(counts)) => counts,
        _ => Vec::new(),
    });
    let max_count = Memo::new(move |_| counts.read().iter().map(|count| count.samples).max().unwrap_or(0).max(1));
    let filtered_values =
        Memo::new(move |_| value_facet(&column.read_value(), &counts.read()).chosen(&app.view.read().filter));
    let values = move || Vec::from_iter(counts.get().into_iter().map(|count| count.value).enumerate());
    let row = move |(index, value): (usize, String)| {
        let value = StoredValue::new(value);
        let count = move || counts.read().get(index).map_or(0, |count| count.samples);
        let is_in_filter = move || filtered_values.read().contains(&value.read_value());
        let toggle = move |_| {
            let column = column.get_value();
            let facet = value_facet(&column, &counts.read_untracked());
            edit_filter(app, |text| facet.toggled(text, &value.read_value()));
        };
        view! {
            <button
                class="value"
                title=value.get_value()
                aria-pressed=move || is_in_filter().to_string()
                on:click=toggle
            >
                <span class="clipped">{value.get_value()}</span>
                <span class="meter">
                    <span style:width=move || format!("{}%", 100 * count() / max_count.get())></span>
                </span>
                <span class="figure">{move || count_text(count())}</span>
            </button>
        }
    };
    let max_height = format!("{}px", VISIBLE_VALUES * VALUE_PIXELS + VALUE_PIXELS / 2);
    view! {
        <section>
            <h2><span class="clipped">{column.get_value()}</span></h2>
            <div class="values" style:max-height=max_height>
                <For each=values key=Clone::clone children=row />
            </div>
        </section>
    }
}

/// The bounds that the filter puts on a column of numbers.
#[derive(Clone, Copy)]
struct ColumnBounds {
    app: App,
    column: StoredValue<String>,
    /// The values at the two ends of the column's histogram.
    range: Memo<[f64; 2]>,
    /// An end is `None` where the filter leaves it open.
    bounds: Memo<[Option<f64>; 2]>,
}

impl ColumnBounds {
    fn set(self, bounds: [Option<String>; 2]) {
        edit_filter(self.app, |text| filter::with_range(text, &self.column.read_value(), bounds));
    }

    /// The bound at the [`LOW`] or the [`HIGH`] end, or else that end of the histogram.
    fn value_at(self, end: usize) -> f64 {
        self.bounds.get()[end].unwrap_or(self.range.get()[end])
    }

    /// How far across the histogram one end is, in per cent.
    fn per_cent_at(self, end: usize) -> f64 {
        let [low, high] = self.range.get();
        (100.0 * (self.value_at(end) - low) / (high - low)).clamp(0.0, 100.0)
    }

    fn field(self, end: usize, label: &'static str) -> impl IntoView {
        let set_end = move |value: f64| {
            let mut bounds = self.bounds.get_untracked();
            bounds[end] = Some(value);
            self.set(bounds.map(|bound| bound.map(|value| value.to_string())));
        };
        let text = move || match self.bounds.get()[end] {
            Some(bound) => bound.to_string(),
            None => number_on_axis(self.value_at(end), self.range.get()),
        };
        number_field(label, text, set_end)
    }
}

/// A histogram of a column of numbers, with the filter's bounds as a box over it and as fields under it.
fn histogram_facet(app: App, column: StoredValue<String>, facet: Memo<Option<FacetCounts>>) -> impl IntoView {
    let range = Memo::new(move |_| match facet.get() {
        Some(FacetCounts::Bins { range, .. }) => range,
        _ => [0.0, 1.0],
    });
    let counts = move || match facet.get() {
        Some(FacetCounts::Bins { counts, .. }) => counts,
        _ => Vec::new(),
    };
    let bounds = Memo::new(move |_| filter::range(&app.view.read().filter, &column.read_value()));
    let column_bounds = ColumnBounds { app, column, range, bounds };

    let drag_start = StoredValue::new(None::<f64>);
    let share_of = |event: &PointerEvent| share_across(&event_target(event), event);
    let on_press = move |event: PointerEvent| {
        capture_pointer(&event);
        drag_start.set_value(Some(share_of(&event)));
    };
    let on_drag = move |event: PointerEvent| {
        if let Some(start) = drag_start.get_value() {
            column_bounds.set(histogram_bounds(range.get_untracked(), start, share_of(&event)));
        }
    };
    view! {
        <section role="group" aria-label=column.get_value()>
            <h2>
                <span class="clipped">{column.get_value()}</span>
                <span class="figure">"drag"</span>
            </h2>
            <div
                class="windowed"
                on:pointerdown=on_press
                on:pointermove=on_drag
                on:pointerup=on_drag
                on:lostpointercapture=move |_| drag_start.set_value(None)
            >
                {move || view! { <Bars counts=counts() /> }}
                <div
                    class="window"
                    hidden=move || bounds.get() == [None; 2]
                    style:left=move || format!("{}%", column_bounds.per_cent_at(LOW))
                    style:right=move || format!("{}%", 100.0 - column_bounds.per_cent_at(HIGH))
                ></div>
            </div>
            <div class="ends">
                {column_bounds.field(LOW, "Least")}
                {column_bounds.field(HIGH, "Greatest")}
            </div>
        </section>
    }
}
