//! FID or a statistic of the chosen runs, against kimg or time.

use std::collections::BTreeSet;
use std::sync::Arc;

use leptos::ev::MouseEvent;
use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::{Curve, FID, Reply, Request};
use patchlens_view::chart::Chart;
use patchlens_view::short_number;

use super::Board;
use crate::answers::answers;
use crate::workers::{FILES, ask};

/// A curve has a value under the pointer up to this share of the width past its ends.
const REACH: f64 = 0.02;

pub(super) fn chart(board: Board) -> impl IntoView {
    let (app, area, pointer) = (board.app, NodeRef::<Div>::new(), RwSignal::new(None::<f64>));
    let curve = async move |folder: String, name: String| {
        ask!(app.workers(), FILES, Request::Curve(folder, name), (Reply::Curve(curve), _) => curve)
            .unwrap_or_else(|message| Curve { notes: vec![message], ..Curve::default() })
    };
    let figure = Memo::new(move |_| board.view.read().figure.clone().unwrap_or(FID.into()));
    let question = Memo::new(move |_| {
        (
            Vec::from_iter(board.chosen.get().into_iter().map(|number| (number, board.run(number).folder))),
            figure.get(),
            app.retries.get(),
        )
    });
    let answer = answers(
        app.opening,
        move || Some(question.get()),
        async move |question: (Vec<(usize, String)>, String, u32)| {
            let curves = futures::future::join_all(
                question
                    .0
                    .iter()
                    .map(async |(number, folder)| (*number, curve(folder.clone(), question.1.clone()).await)),
            )
            .await;
            (question, Arc::new(curves))
        },
    );
    let curves = move || answer.get().map(|(_, curves)| curves).unwrap_or_default();
    // The names of the statistics come from one run, so that the others' are read only when they are drawn.
    let named = answers(
        app.opening,
        move || Some((board.run(board.focus.get()?).folder, app.retries.get())),
        async move |(folder, _)| curve(folder, String::new()).await.names,
    );
    let names = Memo::new(move |_| {
        BTreeSet::from_iter(
            curves()
                .iter()
                .flat_map(|(_, curve)| curve.names.clone())
                .chain(named.get().unwrap_or_default())
                .chain([figure.get()])
                .filter(|name| name != FID),
        )
    });
    let (by_time, is_log) =
        (Memo::new(move |_| board.view.read().by_time), Memo::new(move |_| board.view.read().is_log));
    let chart = Memo::new(move |_| {
        let points = |(_, curve): &(usize, Curve)| {
            curve.points.iter().map(|point| [point[usize::from(by_time.get())], point[2], point[3]]).collect()
        };
        Chart::new(&Vec::from_iter(curves().iter().map(points)), is_log.get())
    });

    let drawn = move || {
        let (chart, curves) = (chart.get(), curves());
        let line = |(line, (number, _)): (patchlens_view::chart::Line, &(usize, Curve))| {
            view! {
                <g style:color=board.colour(*number)><path class="band" d=line.band /><path class="curve" d=line.curve /><path class="curve dots" d=line.dots /></g>
            }
        };
        view! {
            {chart.levels.into_iter().map(|(text, share)| view! { <div class="level" style:bottom=format!("{}%", 100.0 * share)><span>{text}</span></div> }).collect_view()}
            {chart.marks.into_iter().map(|(text, share)| view! { <span class="mark" style:left=format!("{}%", 100.0 * share)>{text}</span> }).collect_view()}
            <svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">{chart.lines.into_iter().zip(curves.iter()).map(line).collect_view()}</svg>
        }
    };
    let under = move |share: f64| {
        Vec::from_iter(
            chart
                .read()
                .lines
                .iter()
                .zip(curves().iter())
                .filter_map(|(line, (number, _))| Some((*number, line.near(share, REACH)?))),
        )
    };
    let values = move || {
        let share = pointer.get()?;
        let value = |(number, [x, mean, std]): (usize, [f64; 3])| {
            view! {
                <li>
                    <span class="swatch" style:background=board.colour(number)></span>
                    {format!("{} at {} {}: ", board.run(number).nr, short_number(x), if by_time.get() { "h" } else { "kimg" })}
                    <b>{short_number(mean)}{(std > 0.0).then(|| format!(" ± {}", short_number(std)))}</b>
                </li>
            }
        };
        Some(view! {
            <div class="rule" style:left=format!("{}%", 100.0 * share)></div>
            <ul class="readout" class:left={share > 0.5}>{under(share).into_iter().take(12).map(value).collect_view()}</ul>
        })
    };
    let share_of = move |event: &MouseEvent| {
        area.get_untracked()
            .map(|area| area.get_bounding_client_rect())
            .map(|bounds| (f64::from(event.client_x()) - bounds.left()) / bounds.width())
    };
    let on_click = move |event: MouseEvent| {
        let near = untrack(|| share_of(&event).filter(|_| !by_time.get()).map_or_else(Vec::new, under));
        near.iter()
            .max_by_key(|(number, _)| Some(*number) == board.focus.get_untracked())
            .inspect(|(number, [kimg, ..])| board.show(*number, Some(*kimg as u64)));
    };
    let axis = move |(is_time, label): (bool, &'static str)| view! { <button aria-pressed=move || (by_time.get() == is_time).to_string() on:click=move |_| board.change(|view| view.by_time = is_time)>{label}</button> };
    let option = move |name: String| {
        let own = name.clone();
        view! { <option value=name.clone() prop:selected=move || figure.get() == own>{name.clone()}</option> }
    };
    let remarks = move || {
        let lacking = Vec::from_iter(
            curves().iter().filter(|(_, curve)| curve.points.is_empty()).map(|(number, _)| board.run(*number).nr),
        );
        let notes = Vec::from_iter(curves().iter().flat_map(|(number, curve)| {
            Vec::from_iter(curve.notes.iter().map(|note| format!("{}: {note}", board.run(*number).nr)))
        }));
        let left_out = Some(chart.read().left_out)
            .filter(|&count| count > 0)
            .map(|count| format!("{count} of the values cannot be drawn on this scale"));
        Vec::from_iter(
            (!lacking.is_empty())
                .then(|| format!("no {} in {}", figure.get(), lacking.join(", ")))
                .into_iter()
                .chain(left_out)
                .chain(notes),
        )
        .join("; ")
    };
    view! {
        <section class="curves" data-state=move || answer.get().is_none_or(|(asked, _)| asked != question.get()).then_some("loading")>
            <div class="axes">
                <select class="field" aria-label="Figure to draw" on:change=move |event| board.change(|view| view.figure = Some(event_target_value(&event)).filter(|name| name != FID))>
                    {move || std::iter::once(FID.into()).chain(names.get()).map(option).collect_view()}
                </select>
                <div class="choices">{[(false, "by kimg"), (true, "by hours")].map(axis)}</div>
                <label><input type="checkbox" prop:checked=move || chart.read().is_log on:change=move |event| board.change(|view| view.is_log = Some(event_target_checked(&event))) />"log scale"</label>
                <span class="muted clipped spacer" title=remarks>{remarks}</span>
            </div>
            <div class="plot figure" node_ref=area role="img" aria-label=move || format!("{} of the chosen runs", figure.get())
                on:pointermove=move |event| pointer.set(share_of(&event)) on:pointerleave=move |_| pointer.set(None) on:click=on_click>{drawn}{values}</div>
        </section>
    }
}
