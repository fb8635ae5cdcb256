//! An array along one axis as a line plot, in the Files tab. Where several values fall on one pixel, the line spans
//! them all. Dragging across the plot zooms in.

use std::sync::Arc;

use leptos::ev::{MouseEvent, PointerEvent};
use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::ArraySlice;
use patchlens_protocol::request::{ReadCells, ReadLine};
use patchlens_view::array_view::axis_len;
use patchlens_view::brush::{PlotSpan, plot_selection};
use patchlens_view::plot::Plot;

use crate::browser::dom::share_across;
use crate::state::App;
use crate::state::answers::Loaded;
use crate::state::explorer::ShownArray;
use crate::state::source::Source;
use crate::ui::widgets::{Failure, css_percentage, number_field, ready_state};
use crate::workers::Lane;

/// What the plot and the controls under it share.
#[derive(Clone, Copy)]
struct LineState {
    array_len: u64,
    span: RwSignal<PlotSpan>,
    plot: Signal<Loaded<Arc<Plot>>>,
    /// How far across the plot the pointer is, as a fraction of its width.
    pointer: RwSignal<Option<f64>>,
    /// The index and the exact value that were last under the pointer.
    pointed_value: Signal<Option<String>>,
}

#[component]
pub(super) fn LinePlot(app: App, array: ShownArray) -> impl IntoView {
    let source = app.source;
    let array_len = axis_len(&array.slice.axes, 'x', &array.description.shape);
    let slice = Memo::new(move |_| app.files.slice_like(&array.slice));
    let span = RwSignal::new(PlotSpan::new(array_len));
    let pointer = RwSignal::new(None);
    let plot = source.retried_answer_to(
        move || Some((slice.get()?, span.get())),
        async move |(slice, span)| read_plot(source, slice, span).await,
    );
    let pointed_value = source.answer_to(
        move || Some((slice.get()?, span.get().index_at(pointer.get()?))),
        async move |(slice, index)| read_value(source, slice, index).await,
    );
    let line = LineState { array_len, span, plot, pointer, pointed_value };
    let failure = move || {
        let message = plot.get()?.err()?;
        Some(view! { <Failure source title="These values could not be read" message /> })
    };
    view! {
        <div class="sheet" data-state=move || ready_state(plot.read().is_some())>
            {plot_area(line)}
            {span_controls(line)}
        </div>
        {failure}
    }
}

async fn read_plot(source: Source, slice: ArraySlice, span: PlotSpan) -> Result<Arc<Plot>, String> {
    let points = source.ask(Lane::FILES, ReadLine { slice, span: span.range() }).await?;
    Ok(Arc::new(Plot::new(span.range(), &points)))
}

/// An index and its exact value, or no text if that cannot be read.
async fn read_value(source: Source, slice: ArraySlice, index: u64) -> String {
    match source.ask(Lane::FILES, ReadCells { slice, rows: 0..1, columns: index..index + 1 }).await {
        Ok(cells) => format!("[{index}] {}", cells.concat()),
        Err(_) => String::new(),
    }
}

fn plot_area(LineState { array_len, span, plot, pointer, .. }: LineState) -> impl IntoView {
    let area = NodeRef::<Div>::new();
    let share_of =
        move |event: &MouseEvent| area.get_untracked().map(|area| share_across(&area, event).clamp(0.0, 1.0));
    let drag_start = RwSignal::new(None::<f64>);
    let selection = move || {
        let start = drag_start.get();
        let end = pointer.get();
        plot_selection(start?, end?)
    };
    let on_press = move |event: PointerEvent| {
        if let Some(area) = area.get_untracked() {
            area.set_pointer_capture(event.pointer_id()).ok();
        }
        drag_start.set(share_of(&event));
    };
    let on_release = move |_| {
        if let Some(selection) = untrack(selection) {
            span.update(|span| *span = span.zoomed_to(selection));
        }
        drag_start.set(None);
    };
    let pointer_rule = move || Some(view! { <div class="rule" style:left=css_percentage(pointer.get()?)></div> });
    let selection_box = move || {
        let [left, right] = selection()?;
        let right_margin = format!("{}%", 100.0 - 100.0 * right);
        Some(view! { <div class="window" style:left=css_percentage(left) style:right=right_margin></div> })
    };
    view! {
        <div
            class="plot figure"
            node_ref=area
            role="img"
            aria-label="Line plot"
            title="Drag to zoom. Double-click to see it all."
            on:pointerdown=on_press
            on:pointerup=on_release
            on:pointermove=move |event| pointer.set(share_of(&event))
            on:pointerleave=move |_| pointer.set(None)
            on:dblclick=move |_| span.set(PlotSpan::new(array_len))
        >
            {move || plot.get()?.ok().map(|plot| curve_and_axes(&plot))}
            {pointer_rule}
            {selection_box}
        </div>
    }
}

fn curve_and_axes(plot: &Plot) -> impl IntoView + use<> {
    let value_labels = plot.y_ticks.iter().map(|tick| {
        view! { <div class="level" style:bottom=css_percentage(tick.share)><span>{tick.label.clone()}</span></div> }
    });
    let index_labels = plot.x_ticks.iter().map(|tick| {
        view! { <span class="mark" style:left=css_percentage(tick.share)>{tick.label.clone()}</span> }
    });
    view! {
        {value_labels.collect_view()}
        {index_labels.collect_view()}
        <svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
            <path class="gaps" d=plot.gaps.clone() />
            <path class="curve" d=plot.curve.clone() />
        </svg>
    }
}

/// The fields for the span's two ends, and the value under the pointer.
fn span_controls(LineState { array_len, span, plot, pointer, pointed_value }: LineState) -> impl IntoView {
    let start = move || span.get().start.to_string();
    let end = move || span.get().end.to_string();
    let set_start = move |start: u64| span.update(|span| *span = span.with_start(start));
    let set_end = move |end: u64| span.update(|span| *span = span.with_end(end));
    let non_finite_warning = move || {
        let count = plot.get()?.ok()?.non_finite;
        (count > 0).then(|| view! { <span class="warning">{format!("▲ {count} NaN or infinite, in magenta")}</span> })
    };
    let missing_note = move || {
        let count = plot.get()?.ok()?.missing;
        (count > 0).then(|| view! { <span class="muted">{format!("{count} marked as missing, in magenta")}</span> })
    };
    view! {
        <div class="axes">
            <label>"From" {number_field("From", start, set_start)}</label>
            <label>"up to" {number_field("Up to", end, set_end)}</label>
            <span class="figure">{format!("of {array_len}")}</span>
            {non_finite_warning}
            {missing_note}
            <span class="spacer"></span>
            <span id="line-value" class="figure">{move || pointer.get().and(pointed_value.get())}</span>
        </div>
    }
}
