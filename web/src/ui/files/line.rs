//! An array along one axis, as a line. Where a pixel has several values, it spans them all.

use std::sync::Arc;

use leptos::ev::{MouseEvent, PointerEvent};
use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::{Reply, Request};
use patchlens_view::plot::Plot;

use crate::answers::answers;
use crate::explorer::Shown;
use crate::state::App;
use crate::ui::{Failure, number_field};
use crate::workers::{FILES, ask};

/// A longer array shows this many values at a time.
const MAX_LEN: u64 = 1 << 22;

#[component]
pub(super) fn Line(app: App, shown: Shown) -> impl IntoView {
    let (len, area) = (shown.cut.len('x', &shown.form.shape), NodeRef::<Div>::new());
    let (span, pointer, pressed) =
        (RwSignal::new(0..len.min(MAX_LEN)), RwSignal::new(None::<f64>), RwSignal::new(None::<f64>));
    let cut = Memo::new(move |_| {
        Some(app.files.shown.get()?.cut)
            .filter(|now| (&now.address, &now.axes) == (&shown.cut.address, &shown.cut.axes))
    });
    let plot = answers(
        app.opening,
        move || Some((cut.get()?, span.get(), app.retries.get())),
        async move |(cut, span, _)| ask!(app.workers(), FILES, Request::Line { cut, span: span.clone() }, (Reply::Line(points), _) => Arc::new(Plot::new(span, &points))),
    );
    let index_at = move |share: f64| {
        span.with(|span| span.start + ((share * (span.end - span.start) as f64) as u64).min(span.end - span.start - 1))
    };
    let value = answers(
        app.opening,
        move || Some((cut.get()?, index_at(pointer.get()?))),
        async move |(cut, index)| {
            let request = Request::Cells { cut, window: [0..1, index..index + 1] };
            ask!(app.workers(), FILES, request, (Reply::Cells(cells), _) => format!("[{index}] {}", cells.concat()))
                .unwrap_or_default()
        },
    );
    let share_of = move |event: &MouseEvent| {
        area.get_untracked()
            .map(|area| area.get_bounding_client_rect())
            .map(|bounds| ((f64::from(event.client_x()) - bounds.left()) / bounds.width()).clamp(0.0, 1.0))
    };
    let show = move |start: u64, end: u64| {
        let start = start.min(len - 1);
        span.set(start..end.clamp(start + 1, len.min(start + MAX_LEN)));
    };
    let on_press = move |event: PointerEvent| {
        area.get_untracked().map(|area| area.set_pointer_capture(event.pointer_id()));
        pressed.set(share_of(&event));
    };
    let brush = move || {
        pressed.get().zip(pointer.get()).map(|(a, b)| [a.min(b), a.max(b)]).filter(|[from, to]| to - from > 0.005)
    };
    let on_release = move |_| {
        untrack(|| brush().inspect(|&[from, to]| show(index_at(from), index_at(to) + 1)));
        pressed.set(None);
    };
    let drawn = move || {
        let plot = plot.get()?.ok()?;
        let level = |(text, share): &(String, f64)| view! { <div class="level" style:bottom=format!("{}%", 100.0 * share)><span>{text.clone()}</span></div> };
        let mark = |&(index, share): &(u64, f64)| view! { <span class="mark" style:left=format!("{}%", 100.0 * share)>{index}</span> };
        Some(view! {
            {plot.levels.iter().map(level).collect_view()}
            {plot.marks.iter().map(mark).collect_view()}
            <svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
                <path class="gaps" d=plot.gaps.clone() />
                <path class="curve" d=plot.curve.clone() />
            </svg>
        })
    };
    let others = move || Some(plot.get()?.ok()?.non_finite).filter(|&count| count > 0);
    view! {
        <div class="sheet" data-state=move || if plot.read().is_some() { "ready" } else { "loading" }>
            <div class="plot figure" node_ref=area role="img" aria-label="Line plot" title="Drag to zoom. Double-click to see it all."
                on:pointerdown=on_press on:pointerup=on_release on:pointermove=move |event| pointer.set(share_of(&event))
                on:pointerleave=move |_| pointer.set(None) on:dblclick=move |_| show(0, len)>
                {drawn}
                {move || pointer.get().map(|share| view! { <div class="rule" style:left=format!("{}%", 100.0 * share)></div> })}
                {move || brush().map(|[from, to]| view! { <div class="window" style:left=format!("{}%", 100.0 * from) style:right=format!("{}%", 100.0 - 100.0 * to)></div> })}
            </div>
            <div class="axes">
                <label>"From" {number_field("From", move || span.get().start.to_string(), move |start: u64| show(start, Some(span.get_untracked().end).filter(|&end| end > start).unwrap_or(len)))}</label>
                <label>"up to" {number_field("Up to", move || span.get().end.to_string(), move |end: u64| show(span.get_untracked().start.max(end.saturating_sub(MAX_LEN)), end))}</label>
                <span class="figure">{format!("of {len}")}</span>
                {move || others().map(|count| view! { <span class="warning">{format!("▲ {count} NaN or infinite, in magenta")}</span> })}
                <span class="spacer"></span>
                <span id="line-value" class="figure">{move || pointer.get().and(value.get())}</span>
            </div>
        </div>
        {move || plot.get().and_then(Result::err).map(|message| view! { <Failure app title="These values could not be read" message /> })}
    }
}
