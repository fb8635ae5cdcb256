//! The Runs tab's chart of one *figure*, which is a metric or a statistic such as FID or a loss, with a curve for each
//! chosen run against kimg (thousands of images trained on) or hours. A click on a curve shows the snapshot there.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;
use leptos::ev::MouseEvent;
use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::request::ReadCurve;
use patchlens_protocol::{Curve, CurvePoint, FID};
use patchlens_view::chart::{Chart, ChartPoint, Scale};
use patchlens_view::runs::nearest_own_frame;
use patchlens_view::short_number;

use super::store::RunsStore;
use crate::browser::dom::{client_pixel, share_across};
use crate::state::answers::{Answered, Attempt};
use crate::state::source::Source;
use crate::ui::widgets::{choice_button, css_percentage, loading_state};
use crate::workers::Lane;

/// The pointer still reads a curve's value this far past the curve's ends, as a fraction of the chart's width.
const REACH: f64 = 0.02;

/// The most runs whose values are listed beside the pointer.
const MAX_READOUT_RUNS: usize = 12;

/// The curves to read.
#[derive(Clone, PartialEq)]
struct CurvesQuestion {
    runs: Vec<ChosenRun>,
    figure: String,
}

#[derive(Clone, PartialEq)]
struct ChosenRun {
    index: usize,
    folder: String,
}

/// A curve, with the index of its run.
struct RunCurve {
    run: usize,
    curve: Curve,
}

/// The point of one run's curve that is nearest to the pointer.
struct Reading {
    run: usize,
    /// In kimg or in hours, as the chart's axis is.
    x: f64,
    mean: f64,
    std: f64,
}

/// What the chart and its controls share.
#[derive(Clone, Copy)]
struct ChartState {
    store: RunsStore,
    /// The name of the metric or statistic that is drawn.
    figure: Memo<String>,
    is_by_hours: Memo<bool>,
    /// The curves that were read last, which may be of an earlier choice.
    curves: Signal<Arc<Vec<RunCurve>>>,
    is_stale: Signal<bool>,
    /// The layout of those curves, with a line for each.
    chart: Memo<Chart>,
}

/// A curve that cannot be read is empty, with the error as its note.
async fn read_curve(source: Source, folder: String, name: String) -> Curve {
    let curve = source.ask(Lane::FILES, ReadCurve { folder, name }).await;
    curve.unwrap_or_else(|message| Curve { notes: vec![message], ..Curve::default() })
}

async fn read_curves(source: Source, question: &CurvesQuestion) -> Vec<RunCurve> {
    let curves = question.runs.iter().map(async |run| RunCurve {
        run: run.index,
        curve: read_curve(source, run.folder.clone(), question.figure.clone()).await,
    });
    join_all(curves).await
}

impl ChartState {
    fn new(store: RunsStore) -> Self {
        let source = store.app.source;
        let figure = Memo::new(move |_| store.view.read().metric.clone().unwrap_or(FID.into()));
        let attempt = Memo::new(move |_| {
            let chosen_run = |index| ChosenRun { index, folder: store.run(index).folder };
            let runs = store.chosen.get().into_iter().map(chosen_run).collect();
            source.attempt(CurvesQuestion { runs, figure: figure.get() })
        });
        let latest = source.answer_to(
            move || Some(attempt.get()),
            async move |attempt: Attempt<CurvesQuestion>| {
                let curves = read_curves(source, &attempt.question).await;
                Answered { question: attempt, answer: Arc::new(curves) }
            },
        );
        let curves = Signal::derive(move || latest.get().map(|latest| latest.answer).unwrap_or_default());
        let is_stale = Signal::derive(move || latest.get().is_none_or(|latest| latest.question != attempt.get()));

        let is_by_hours = Memo::new(move |_| store.view.read().by_time);
        let scale = Memo::new(move |_| {
            let view = store.view.read();
            Scale { is_log: view.is_log, fits_diverged: view.fits_diverged }
        });
        let chart = Memo::new(move |_| {
            let is_by_hours = is_by_hours.get();
            let points_of = |RunCurve { curve, .. }: &RunCurve| {
                let chart_point = |&CurvePoint { kimg, hours, mean, std }| ChartPoint {
                    x: if is_by_hours { hours } else { kimg },
                    mean,
                    std,
                };
                curve.points.iter().map(chart_point).collect()
            };
            Chart::new(&Vec::from_iter(curves.get().iter().map(points_of)), scale.get())
        });
        Self { store, figure, is_by_hours, curves, is_stale, chart }
    }

    /// Each curve's nearest point to `share`, a fraction of the chart's width.
    fn readings_at(self, share: f64) -> Vec<Reading> {
        let mut readings = Vec::new();
        for (line, curve) in self.chart.read().lines.iter().zip(self.curves.get().iter()) {
            if let Some(ChartPoint { x, mean, std }) = line.near(share, REACH) {
                readings.push(Reading { run: curve.run, x, mean, std });
            }
        }
        readings
    }

    /// Shows the snapshot of the point that was clicked at `pixel`, in a chart of `size` pixels.
    fn show_snapshot_at(self, pixel: [f64; 2], size: [f64; 2]) {
        // Stale curves may name their runs by an earlier list.
        if self.is_stale.get() {
            return;
        }
        let Some(clicked) = self.chart.read().point_at(pixel, size) else { return };
        let curves = self.curves.get();
        let RunCurve { run, curve } = &curves[clicked.curve];
        if let Some(kimg) = nearest_own_frame(&self.store.runs.get(), *run, curve.points[clicked.point].kimg) {
            self.store.focus_on(*run, Some(kimg));
        }
    }

    /// Names each run that goes off the chart, with its farthest value.
    fn off_chart_warning(self) -> Option<String> {
        let mut runs = Vec::new();
        for (line, curve) in self.chart.read().lines.iter().zip(self.curves.get().iter()) {
            if let Some(farthest) = line.farthest {
                runs.push(format!("{} reaches {}", self.store.run(curve.run).short_name, short_number(farthest)));
            }
        }
        if runs.is_empty() { None } else { Some(format!("▲ Off the chart: {}", runs.join(", "))) }
    }

    /// What the chart leaves out, and the notes that came with its curves.
    fn remarks(self) -> String {
        let curves = self.curves.get();
        let name_of = |curve: &RunCurve| self.store.run(curve.run).short_name;
        let mut remarks = Vec::new();

        let lacking: Vec<String> = curves.iter().filter(|run| run.curve.points.is_empty()).map(name_of).collect();
        if !lacking.is_empty() {
            remarks.push(format!("no {} in {}", self.figure.get(), lacking.join(", ")));
        }
        let left_out = self.chart.read().left_out;
        if left_out > 0 {
            remarks.push(format!("{left_out} of the values cannot be drawn on this scale"));
        }
        for run in curves.iter() {
            remarks.extend(run.curve.notes.iter().map(|note| format!("{}: {note}", name_of(run))));
        }
        remarks.join("; ")
    }
}

pub(super) fn chart_section(store: RunsStore) -> impl IntoView {
    let state = ChartState::new(store);
    let axis_button = move |is_by_hours: bool, label| {
        let choose = move || store.update_view(|view| view.by_time = is_by_hours);
        choice_button(label, move || state.is_by_hours.get() == is_by_hours, choose)
    };
    let set_log = move |event| store.update_view(|view| view.is_log = Some(event_target_checked(&event)));
    let set_fit = move |event| store.update_view(|view| view.fits_diverged = event_target_checked(&event));
    let remarks = move || state.remarks();
    let warning = move || {
        let text = state.off_chart_warning()?;
        Some(view! { <span class="warning" title=text.clone()>{text.clone()}</span> })
    };
    view! {
        <section class="curves" data-state=move || loading_state(state.is_stale.get())>
            <div class="axes">
                {figure_menu(state)}
                <div class="choices">
                    {axis_button(false, "by kimg")}
                    {axis_button(true, "by hours")}
                </div>
                <label>
                    <input type="checkbox" prop:checked=move || state.chart.read().is_log on:change=set_log />
                    "log scale"
                </label>
                <label hidden=move || !state.chart.read().has_diverged title="Fit the scale to diverged runs too">
                    <input type="checkbox" prop:checked=move || store.view.read().fits_diverged on:change=set_fit />
                    "fit all"
                </label>
                {warning}
                <span class="muted clipped spacer" title=remarks>{remarks}</span>
            </div>
            {plot_area(state)}
        </section>
    }
}

/// The menu of FID and the other figures that can be drawn.
fn figure_menu(ChartState { store, figure, curves, .. }: ChartState) -> impl IntoView {
    let source = store.app.source;
    // The names of the statistics come from one run, so that other runs' statistics are read only when they are drawn.
    let names_in_focus = source.retried_answer_to(
        move || Some(store.focused_run()?.folder),
        async move |folder| read_curve(source, folder, String::new()).await.names,
    );
    let other_names = Memo::new(move |_| {
        let mut names: BTreeSet<String> = curves.get().iter().flat_map(|run| run.curve.names.clone()).collect();
        names.extend(names_in_focus.get().unwrap_or_default());
        names.insert(figure.get());
        names.remove(FID);
        names
    });
    let option = move |name: String| {
        let value = name.clone();
        let label = name.clone();
        view! { <option value=value prop:selected=move || figure.get() == name>{label}</option> }
    };
    let on_change = move |event| {
        let name = event_target_value(&event);
        store.update_view(|view| view.metric = if name == FID { None } else { Some(name) });
    };
    view! {
        <select class="field" aria-label="Figure to draw" on:change=on_change>
            {move || std::iter::once(FID.into()).chain(other_names.get()).map(option).collect_view()}
        </select>
    }
}

fn plot_area(state: ChartState) -> impl IntoView {
    let area = NodeRef::<Div>::new();
    let pointer = RwSignal::new(None::<f64>);
    let share_of = move |event: &MouseEvent| area.get_untracked().map(|area| share_across(&area, event));
    let on_click = move |event: MouseEvent| {
        let Some(bounds) = area.get_untracked().map(|area| area.get_bounding_client_rect()) else { return };
        let [x, y] = client_pixel(&event);
        untrack(|| state.show_snapshot_at([x - bounds.left(), y - bounds.top()], [bounds.width(), bounds.height()]));
    };
    view! {
        <div
            class="plot figure"
            node_ref=area
            role="img"
            aria-label=move || format!("{} of the chosen runs", state.figure.get())
            on:pointermove=move |event| pointer.set(share_of(&event))
            on:pointerleave=move |_| pointer.set(None)
            on:click=on_click
        >
            {move || curves_and_axes(state)}
            {move || Some(readout(state, pointer.get()?))}
        </div>
    }
}

/// The curves, and the labels along both axes. This reads signals.
fn curves_and_axes(state: ChartState) -> impl IntoView {
    let chart = state.chart.get();
    let curves = state.curves.get();
    let y_labels = chart.y_ticks.into_iter().map(|tick| {
        view! { <div class="level" style:bottom=css_percentage(tick.share)><span>{tick.label}</span></div> }
    });
    let x_labels = chart.x_ticks.into_iter().map(|tick| {
        view! { <span class="mark" style:left=css_percentage(tick.share)>{tick.label}</span> }
    });
    let mut exits = Vec::new();
    for (line, curve) in chart.lines.iter().zip(curves.iter()) {
        exits.extend(line.exits.iter().map(|&position| exit_mark(position, state.store.colour(curve.run))));
    }
    let lines = chart.lines.into_iter().zip(curves.iter()).map(|(line, curve)| {
        view! {
            <g style:color=state.store.colour(curve.run)>
                <path class="band" d=line.band />
                <path class="curve" d=line.curve />
                <path class="curve dots" d=line.dots />
            </g>
        }
    });
    view! {
        {y_labels.collect_view()}
        {x_labels.collect_view()}
        <svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">{lines.collect_view()}</svg>
        {exits}
    }
}

/// An arrowhead on the chart's top or bottom edge, which points to where a curve is.
fn exit_mark([across, down]: [f64; 2], colour: String) -> impl IntoView {
    view! {
        <span class="exit" style:left=css_percentage(across) style:top=css_percentage(down) style:color=colour>
            {if down < 0.5 { "▲" } else { "▼" }}
        </span>
    }
}

/// A vertical line at `share`, a fraction of the chart's width, and each curve's value there. This reads signals.
fn readout(state: ChartState, share: f64) -> impl IntoView {
    let store = state.store;
    let unit = if state.is_by_hours.get() { "h" } else { "kimg" };
    let items = state.readings_at(share).into_iter().take(MAX_READOUT_RUNS).map(|Reading { run, x, mean, std }| {
        let spread = if std > 0.0 { Some(format!(" ± {}", short_number(std))) } else { None };
        view! {
            <li>
                <span class="swatch" style:background=store.colour(run)></span>
                {format!("{} at {} {unit}: ", store.run(run).short_name, short_number(x))}
                <b>{short_number(mean)} {spread}</b>
            </li>
        }
    });
    let is_pointer_on_right = share > 0.5;
    view! {
        <div class="rule" style:left=css_percentage(share)></div>
        <ul class="readout" class:left=is_pointer_on_right>{items.collect_view()}</ul>
    }
}
