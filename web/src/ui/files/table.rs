//! An array's exact values. Only the cells in view are read.

use std::sync::Arc;

use leptos::ev::WheelEvent;
use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::{Reply, Request};

use crate::answers::answers;
use crate::explorer::Shown;
use crate::state::App;
use crate::ui::{Failure, number_field, size_of};
use crate::workers::{FILES, ask};

/// As `.table` has them: a row's height, a column's width, and the size of the headers.
const CELL_PIXELS: [f64; 2] = [24.0, 176.0];
const HEADER_PIXELS: [f64; 2] = [24.0, 104.0];

/// Browsers limit an element's size, so past this a scroll bar's pixel is more than a pixel of the table.
const MAX_PIXELS: f64 = 4e6;

/// Rows and columns are read in pages of this many.
const PAGE: [u64; 2] = [64, 8];

#[component]
pub(super) fn Table(app: App, shown: Shown) -> impl IntoView {
    let (lens, scroller) = (['y', 'x'].map(|letter| shown.cut.len(letter, &shown.form.shape)), NodeRef::<Div>::new());
    let (first, size, placed) = (RwSignal::new([0u64; 2]), size_of(scroller), StoredValue::new([0; 2]));
    // The rows and the columns that fit whole.
    let counts = Memo::new(move |_| {
        [0, 1].map(|side| {
            (((size.get()[1 - side] - HEADER_PIXELS[side]) / CELL_PIXELS[side]) as u64).clamp(1, lens[side])
        })
    });
    let last = move || [0, 1].map(|side| lens[side] - counts.get()[side]);
    let travel = move || [0, 1].map(|side| (last()[side] as f64 * CELL_PIXELS[side]).min(MAX_PIXELS));
    let visible = move || {
        [0, 1]
            .map(|side| first.get()[side].min(last()[side])..lens[side].min(first.get()[side] + counts.get()[side] + 1))
    };

    let question = move || {
        let cut = app
            .files
            .shown
            .get()
            .filter(|now| (&now.cut.address, &now.cut.axes) == (&shown.cut.address, &shown.cut.axes))?
            .cut;
        let window = [0, 1].map(|side| {
            visible()[side].start / PAGE[side] * PAGE[side]
                ..lens[side].min(visible()[side].end.next_multiple_of(PAGE[side]))
        });
        Some((cut, window, app.retries.get()))
    };
    let page = answers(app.opening, question, async move |(cut, window, _)| {
        let request = Request::Cells { cut, window: window.clone() };
        ask!(app.workers(), FILES, request, (Reply::Cells(cells), _) => Arc::new((window, cells)))
    });

    let go_to = move |wanted: [u64; 2]| {
        let (Some(scroller), last, travel) = (scroller.get_untracked(), untrack(last), untrack(travel)) else { return };
        let wanted = [0, 1].map(|side| wanted[side].min(last[side]));
        let [top, left] = [0, 1].map(|side| (wanted[side] as f64 / last[side].max(1) as f64 * travel[side]).round());
        scroller.scroll_to_with_x_and_y(left, top);
        placed.set_value([scroller.scroll_top(), scroller.scroll_left()]);
        first.set(wanted);
    };
    let on_scroll = move |_| {
        let Some(now) = scroller.get_untracked().map(|scroller| [scroller.scroll_top(), scroller.scroll_left()]) else {
            return;
        };
        let (last, travel, before) = (untrack(last), untrack(travel), placed.get_value());
        let moved = |side: usize| (f64::from(now[side]) / travel[side].max(1.0) * last[side] as f64).round() as u64;
        first.update(|first| {
            (0..2).filter(|&side| now[side] != before[side]).for_each(|side| first[side] = moved(side))
        });
        placed.set_value(now);
    };
    let on_wheel = move |event: WheelEvent| {
        if untrack(travel)[0] == MAX_PIXELS && event.delta_y() != 0.0 && !event.shift_key() {
            event.prevent_default();
            let ([row, column], rows) =
                (first.get_untracked(), (event.delta_y().abs() / CELL_PIXELS[0]).ceil().copysign(event.delta_y()));
            go_to([row.saturating_add_signed(rows as i64), column]);
        }
    };

    let has_fields = !shown.form.fields.is_empty();
    let names = StoredValue::new((
        shown.form.fields,
        app.files.shown.read_untracked().as_ref().and_then(|shown| shown.cut.axes.chars().last()),
    ));
    let header = move |letter: char, index: u64| {
        names.with_value(|(fields, last)| {
            if has_fields && *last == Some(letter) { fields[index as usize].clone() } else { index.to_string() }
        })
    };
    let grid = move || {
        let ([rows, columns], page) = (visible(), page.get().and_then(Result::ok));
        let cell = |row: u64, column: u64| {
            let text = page.as_ref().and_then(|page| {
                let ([rows, columns], cells) = &**page;
                let place = (rows.contains(&row) && columns.contains(&column))
                    .then(|| (row - rows.start) * (columns.end - columns.start) + column - columns.start);
                cells.get(place? as usize).cloned()
            });
            let is_odd = text.as_deref().is_some_and(|text| ["NaN", "inf", "-inf"].contains(&text));
            view! { <td class:non-finite=is_odd data-state=text.is_none().then_some("loading") title=text.clone()>{text.clone()}</td> }
        };
        let row = |row: u64| view! { <tr><th scope="row">{header('y', row)}</th>{columns.clone().map(|column| cell(row, column)).collect_view()}</tr> };
        view! {
            <table class:single={lens[1] == 1} class:words=!shown.form.is_numbers>
                <thead><tr><th></th>{columns.clone().map(|column| view! { <th scope="col">{header('x', column)}</th> }).collect_view()}</tr></thead>
                <tbody>{rows.map(row).collect_view()}</tbody>
            </table>
        }
    };
    let jump = move |side: usize, label: &'static str| {
        let set = move |index: u64| {
            go_to([0, 1].map(|other| if other == side { index } else { first.get_untracked()[other] }))
        };
        (lens[side] > 1)
            .then(|| view! { <label>{label}{number_field(label, move || first.get()[side].to_string(), set)}</label> })
    };
    view! {
        <div class="sheet">
            <div class="table" tabindex="0" node_ref=scroller on:scroll=on_scroll on:wheel=on_wheel>
                <div style:height=move || format!("calc(100% + {}px)", travel()[0]) style:width=move || format!("calc(100% + {}px)", travel()[1])>
                    <div class="held" style:width=move || format!("{}px", size.get()[0]) style:height=move || format!("{}px", size.get()[1])>{grid}</div>
                </div>
            </div>
            <div class="axes">{jump(0, "Go to row")}{jump(1, "Go to column")}</div>
        </div>
        {move || page.get().and_then(Result::err).map(|message| view! { <Failure app title="These values could not be read" message /> })}
    }
}
