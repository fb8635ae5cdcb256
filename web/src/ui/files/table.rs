//! An array's exact values as a table, in the Files tab. Only the cells in view are read, and have DOM elements.
//!
//! The table itself stays put. An empty element around it gives the scroll bars their length, and their positions
//! choose which cells the table has.

use std::ops::Range;
use std::sync::Arc;

use leptos::ev::WheelEvent;
use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::ArraySlice;
use patchlens_protocol::request::ReadCells;
use patchlens_view::array_view::axis_len;
use patchlens_view::table::{TableAxis, TablePage};

use crate::browser::dom::track_size;
use crate::state::App;
use crate::state::explorer::ShownArray;
use crate::ui::widgets::{Failure, loading_state, number_field};
use crate::workers::Lane;

/// The letters of the slice's axes that are the table's rows and its columns.
const ROW_AXIS: char = 'y';
const COLUMN_AXIS: char = 'x';

/// The cells to read.
#[derive(Clone, PartialEq)]
struct PageQuestion {
    slice: ArraySlice,
    rows: Range<u64>,
    columns: Range<u64>,
}

/// How far the table is scrolled along its rows, or along its columns.
#[derive(Clone, Copy)]
struct AxisScroll {
    axis: Memo<TableAxis>,
    /// The first cell in view.
    first: RwSignal<u64>,
    /// Where the scroll bar was last seen. A pixel of it may be many cells, so `first` follows it only when it moves.
    bar_pixels: StoredValue<i32>,
}

impl AxisScroll {
    fn new(axis: Memo<TableAxis>) -> Self {
        Self { axis, first: RwSignal::new(0), bar_pixels: StoredValue::new(0) }
    }

    fn visible(self) -> Range<u64> {
        self.axis.get().visible(self.first.get())
    }

    fn pages(self) -> Range<u64> {
        self.axis.get().pages(self.first.get())
    }

    /// The CSS length that gives the scroll bar its travel.
    fn css_extent(self) -> String {
        format!("calc(100% + {}px)", self.axis.get().travel_pixels())
    }

    /// Scrolls so that `cell` is the first in view, or as near as the end of the table allows, and returns where the
    /// scroll bar should then be.
    fn go_to(self, cell: u64) -> f64 {
        let axis = self.axis.get_untracked();
        let first = cell.min(axis.max_first());
        self.first.set(first);
        axis.scroll_of(first)
    }

    fn follow_bar(self, bar_pixels: i32) {
        let axis = self.axis.get_untracked();
        self.first.update(|first| {
            if bar_pixels != self.bar_pixels.get_value() {
                *first = axis.first_at(bar_pixels);
            }
        });
        self.bar_pixels.set_value(bar_pixels);
    }
}

/// The element that has the scroll bars.
#[derive(Clone, Copy)]
struct Scroller {
    element: NodeRef<Div>,
    rows: AxisScroll,
    columns: AxisScroll,
}

impl Scroller {
    fn go_to(self, row: u64, column: u64) {
        let Some(element) = self.element.get_untracked() else { return };
        element.scroll_to_with_x_and_y(self.columns.go_to(column), self.rows.go_to(row));
        self.rows.bar_pixels.set_value(element.scroll_top());
        self.columns.bar_pixels.set_value(element.scroll_left());
    }

    fn go_to_row(self, row: u64) {
        self.go_to(row, self.columns.first.get_untracked());
    }

    fn go_to_column(self, column: u64) {
        self.go_to(self.rows.first.get_untracked(), column);
    }

    fn on_scroll(self) {
        if let Some(element) = self.element.get_untracked() {
            self.rows.follow_bar(element.scroll_top());
            self.columns.follow_bar(element.scroll_left());
        }
    }

    /// Where the browser's own scrolling would skip rows, the wheel moves by rows instead.
    fn on_wheel(self, event: &WheelEvent) {
        let rows = self.rows.axis.get_untracked();
        if rows.is_compressed() && event.delta_y() != 0.0 && !event.shift_key() {
            event.prevent_default();
            self.go_to_row(self.rows.first.get_untracked().saturating_add_signed(rows.cells_in(event.delta_y())));
        }
    }
}

#[component]
pub(super) fn Table(app: App, array: ShownArray) -> impl IntoView {
    let source = app.source;
    let row_count = axis_len(&array.slice.axes, ROW_AXIS, &array.description.shape);
    let column_count = axis_len(&array.slice.axes, COLUMN_AXIS, &array.description.shape);
    let element = NodeRef::<Div>::new();
    let size = track_size(element);
    let rows = AxisScroll::new(Memo::new(move |_| TableAxis::rows(row_count, size.get()[1])));
    let columns = AxisScroll::new(Memo::new(move |_| TableAxis::columns(column_count, size.get()[0])));
    let scroller = Scroller { element, rows, columns };

    let slice = array.slice.clone();
    let page = source.retried_answer_to(
        move || {
            Some(PageQuestion { slice: app.files.slice_like(&slice)?, rows: rows.pages(), columns: columns.pages() })
        },
        async move |PageQuestion { slice, rows, columns }| {
            let request = ReadCells { slice, rows: rows.clone(), columns: columns.clone() };
            source.ask(Lane::FILES, request).await.map(|cells| Arc::new(TablePage { rows, columns, cells }))
        },
    );
    let cells =
        move || visible_cells(&array, rows.visible(), columns.visible(), page.get().and_then(Result::ok).as_deref());
    let failure = move || {
        let message = page.get()?.err()?;
        Some(view! { <Failure source title="These values could not be read" message /> })
    };
    let row_field = (row_count > 1).then(|| jump_field("Go to row", rows, move |row| scroller.go_to_row(row)));
    let column_field =
        (column_count > 1).then(|| jump_field("Go to column", columns, move |column| scroller.go_to_column(column)));
    view! {
        <div class="sheet">
            <div
                class="table"
                tabindex="0"
                node_ref=element
                on:scroll=move |_| scroller.on_scroll()
                on:wheel=move |event| scroller.on_wheel(&event)
            >
                <div style:height=move || rows.css_extent() style:width=move || columns.css_extent()>
                    <div
                        class="held"
                        style:width=move || format!("{}px", size.get()[0])
                        style:height=move || format!("{}px", size.get()[1])
                    >
                        {cells}
                    </div>
                </div>
            </div>
            <div class="axes">{row_field} {column_field}</div>
        </div>
        {failure}
    }
}

fn jump_field(label: &'static str, scroll: AxisScroll, go_to: impl Fn(u64) + 'static) -> impl IntoView {
    view! { <label>{label} {number_field(label, move || scroll.first.get().to_string(), go_to)}</label> }
}

/// The header of a row or a column: its index, or its name along the last axis of an array of records.
fn header_text(array: &ShownArray, axis: char, index: u64) -> String {
    let fields = &array.description.fields;
    let is_named = !fields.is_empty() && array.slice.axes.ends_with(axis);
    if is_named { fields[index as usize].clone() } else { index.to_string() }
}

/// The cells in view. Those that `page` lacks are still loading.
fn visible_cells(
    array: &ShownArray,
    rows: Range<u64>,
    columns: Range<u64>,
    page: Option<&TablePage>,
) -> impl IntoView + use<> {
    let column_header = |column: u64| view! { <th scope="col">{header_text(array, COLUMN_AXIS, column)}</th> };
    let table_row = |row: u64| {
        let cells = columns.clone().map(|column| cell(page.and_then(|page| page.get(row, column)).cloned()));
        view! {
            <tr>
                <th scope="row">{header_text(array, ROW_AXIS, row)}</th>
                {cells.collect_view()}
            </tr>
        }
    };
    let has_one_column = axis_len(&array.slice.axes, COLUMN_AXIS, &array.description.shape) == 1;
    view! {
        <table class:single=has_one_column class:words=!array.description.is_numeric>
            <thead>
                <tr>
                    <th></th>
                    {columns.clone().map(column_header).collect_view()}
                </tr>
            </thead>
            <tbody>{rows.map(table_row).collect_view()}</tbody>
        </table>
    }
}

fn cell(text: Option<String>) -> impl IntoView {
    let is_non_finite = matches!(text.as_deref(), Some("NaN" | "inf" | "-inf"));
    let state = loading_state(text.is_none());
    view! { <td class:non-finite=is_non_finite data-state=state title=text.clone()>{text.clone()}</td> }
}
