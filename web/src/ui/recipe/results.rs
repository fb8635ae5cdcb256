//! The sections of the recipe panel that show results: where the recipe cuts the chosen sample, the values that come
//! out of it, and what the sampler's many draws have in common.

use leptos::prelude::*;
use patchlens_compute::Histogram;
use patchlens_protocol::{OutputSummary, ScanSlice, TileBounds};
use patchlens_view::camera::Plane;
use patchlens_view::counted;
use patchlens_view::link::Tab;
use patchlens_view::remarks::{Remark, Scope, remarks};
use patchlens_view::tiles::{patch_in, tile_in};

use crate::state::App;
use crate::state::sampler::Sampler;
use crate::state::strip::Strip;
use crate::state::thumbnails::ThumbnailKey;
use crate::ui::histogram::LabelledHistogram;
use crate::ui::thumbnail::{Thumbnail, ThumbnailState};
use crate::ui::widgets::{choice_button, rich_text};

/// No more tiles than this are drawn.
const MAX_TILES: usize = 1024;

/// The gallery's chosen sample, with the tiles or the patch that the recipe cuts from it.
#[component]
pub(super) fn ChosenSample(app: App, strip: Strip) -> impl IntoView {
    let thumbnail = ThumbnailState::default();
    let convention = Memo::new(move |_| app.view.read().convention);
    let key = Signal::derive(move || {
        let sample = app.samples.chosen.get()?;
        Some(ThumbnailKey::Sample { source_number: app.source.number.get(), sample, convention: convention.get() })
    });
    let boxes = move || {
        let outline = strip.outline()?;
        let image = thumbnail.result()?.ok()?;
        let height = image.pixels.height()? as f64;
        let width = image.pixels.width as f64;
        let rectangle = |TileBounds { left, top, right, bottom }| {
            view! {
                <rect
                    class="tile"
                    x=left * width
                    y=top * height
                    width=(right - left) * width
                    height=(bottom - top) * height
                />
            }
        };
        let plane = match image.upright {
            Some(ScanSlice { normal, orientation }) => Plane::of_scan(normal, orientation, convention.get()),
            None => Plane::ALL[0],
        };
        // A tile's bounds are known only along x and y.
        let tile_count = if plane.normal == Plane::ALL[0].normal { MAX_TILES } else { 0 };
        let tiles = outline.tiles.into_iter().take(tile_count).map(|tile| tile_in(plane, tile));
        let boxes = tiles.chain(outline.patch.map(|patch| patch_in(plane, patch)));
        Some(view! {
            <svg viewBox=format!("0 0 {width} {height}") aria-hidden="true">{boxes.map(rectangle).collect_view()}</svg>
        })
    };
    view! {
        <section>
            <h2>
                <span class="clipped id">{move || app.samples.chosen_id()}</span>
                <button class="plain" on:click=move |_| app.choose_tab(Tab::Sample)>"Open"</button>
            </h2>
            <div class="glimpse">
                <Thumbnail app key lane=1 state=thumbnail />
                {boxes}
            </div>
        </section>
    }
}

/// What [`OutputValues`] shows.
#[derive(Clone, PartialEq)]
struct ExampleOutputs {
    histogram: Histogram,
    outputs: Vec<OutputSummary>,
}

/// A histogram of the selected example's values, and the list of its outputs.
#[component]
pub(super) fn OutputValues(strip: Strip) -> impl IntoView {
    // The memo keeps the section from being built again at every change of the view.
    let example = Memo::new(move |_| {
        let preview = strip.selected_preview()?;
        let histogram = preview.results.histogram.clone();
        Some(ExampleOutputs { histogram, outputs: preview.info.outline.outputs.clone() })
    });
    let item = |OutputSummary { name, summary }| {
        view! {
            <li>
                <span class="clipped">{name}</span>
                <span class="figure">{summary}</span>
            </li>
        }
    };
    move || {
        let ExampleOutputs { histogram, outputs } = example.get()?;
        Some(view! {
            <section>
                <h2 title="Of evenly spaced values of the selected picture's array">"Output values"</h2>
                <div id="output-range"><LabelledHistogram histogram /></div>
                <details class="notes">
                    <summary>{counted(outputs.len(), "output")}</summary>
                    <ul class="outputs">{outputs.into_iter().map(item).collect_view()}</ul>
                </details>
            </section>
        })
    }
}

fn remark_item(Remark { text, figure, is_warning }: Remark) -> impl IntoView {
    view! {
        <li class:warning=is_warning>
            <span>{is_warning.then_some("▲ ")} {text}</span>
            <span class="figure">{figure}</span>
        </li>
    }
}

/// What the sampler's draws have in common, and the sampler's controls.
#[component]
pub(super) fn SamplerSummary(app: App, sampler: Sampler) -> impl IntoView {
    let remarks = Memo::new(move |_| remarks(&sampler.draws.read(), sampler.scope()));
    let shows_patches = move || sampler.has_patch.get() && app.tab.get() == Some(Tab::Sample);
    let is_running = move || sampler.is_running();
    let finished_draws = move || if is_running() { None } else { Some(sampler.draws.read().len()) };
    let failure = move || {
        let failures = sampler.failures.get();
        let message = failures.values().next()?;
        let lead = match sampler.scope() {
            Scope::OneSample => "▲ A draw failed: ".into(),
            Scope::AllSamples(_) => {
                format!("▲ Left out {} in which a draw failed. ", counted(failures.len(), "sample"))
            }
        };
        Some(view! { <p class="warning">{lead} {rich_text(message)}</p> })
    };
    let scope_button = move |uses_all: bool, label| {
        let scope = sampler.uses_all_samples;
        choice_button(label, move || scope.get() == uses_all, move || scope.set(uses_all))
    };
    view! {
        <section class="insight" hidden=move || remarks.read().is_empty() && !shows_patches() data-draws=finished_draws>
            <h2>
                {move || format!("Sampler · {}", counted(sampler.draws.read().len(), "draw"))}
                <button
                    class="plain"
                    hidden=move || !shows_patches()
                    aria-pressed=move || app.view.read().coverage.to_string()
                    on:click=move |_| app.view.update(|view| view.coverage = !view.coverage)
                >
                    "Show coverage"
                </button>
            </h2>
            <ul class="outputs">{move || remarks.get().into_iter().map(remark_item).collect_view()}</ul>
            {failure}
            <div class="control">
                <div class="choices" hidden=move || !shows_patches()>
                    {scope_button(false, "This sample")}
                    {scope_button(true, "All")}
                </div>
                <button
                    class="link"
                    hidden=move || !sampler.has_more()
                    disabled=is_running
                    on:click=move |_| sampler.draw_more()
                >
                    {move || if is_running() { "Drawing…" } else { "Draw more" }}
                </button>
            </div>
        </section>
    }
}
