//! Around the steps: the chosen sample, what comes out of it, and what many draws have in common.

use leptos::prelude::*;
use patchlens_view::counted;
use patchlens_view::insight::{Remark, remarks};
use patchlens_view::link::Tab;

use crate::sampler::Sampler;
use crate::state::App;
use crate::strip::Strip;
use crate::thumbnails::{Made, Motif};
use crate::ui::bars::Spread;
use crate::ui::{Thumbnail, said};

/// Labels with more ids than this are instances, each of which is rare.
const MAX_CLASSES: usize = 40;

/// The gallery's chosen sample, with the boxes that the recipe cuts from it.
#[component]
pub(super) fn Chosen(app: App, strip: Strip) -> impl IntoView {
    let (made, id) = (RwSignal::new(None::<Made>), move || app.opened()?.ids.get(app.sample_number.get()?).cloned());
    let motif = Signal::derive(move || Some(Motif::Sample(app.opening.get(), app.sample_number.get()?)));
    let boxes = move || {
        let (outline, made) = (strip.outline()?, made.get()?.ok().filter(|made| made.1.width > 0)?);
        let (width, height) = (made.1.width as f64, (made.1.bytes.len() / 4 / made.1.width) as f64);
        let patch = outline.patch.map(|patch| {
            [0, 1, 2, 3].map(|edge| {
                (patch.origin[edge % 2] as f64 + (edge / 2) as f64 * patch.shape[edge % 2] as f64)
                    / patch.within[edge % 2] as f64
            })
        });
        let one = |[left, top, right, bottom]: [f64; 4]| view! { <rect class="tile" x=left * width y=top * height width=(right - left) * width height=(bottom - top) * height /> };
        Some(
            view! { <svg viewBox=format!("0 0 {width} {height}") aria-hidden="true">{outline.tiles.into_iter().take(1024).chain(patch).map(one).collect_view()}</svg> },
        )
    };
    view! {
        <section>
            <h2><span class="clipped id">{id}</span><button class="plain" on:click=move |_| app.choose_tab(Tab::Sample)>"Open"</button></h2>
            <div class="glimpse"><Thumbnail app motif lane=1 made />{boxes}</div>
        </section>
    }
}

#[component]
pub(super) fn Outputs(strip: Strip) -> impl IntoView {
    // Each result is built once, not at every change of the view.
    let result = Memo::new(move |_| {
        strip.selected().map(|(info, computed)| (computed.histogram.clone(), info.outline.outputs.clone()))
    });
    move || {
        let (histogram, outputs) = result.get()?;
        Some(view! {
            <section>
                <h2 title="Of evenly spaced values of the selected picture's array">"Output values"</h2>
                <div id="output-range"><Spread histogram /></div>
                <details class="notes">
                    <summary>{counted(outputs.len(), "output")}</summary>
                    <ul class="outputs">{outputs.into_iter().map(|(name, form)| view! { <li><span class="clipped">{name}</span><span class="figure">{form}</span></li> }).collect_view()}</ul>
                </details>
            </section>
        })
    }
}

#[component]
pub(super) fn Insight(app: App, sampler: Sampler) -> impl IntoView {
    let classes = move || {
        let scene = app.scene.get()?;
        let (labels, everywhere) =
            (scene.layer(scene.labels).filter(|labels| labels.classes.len() <= MAX_CLASSES)?, sampler.everywhere.get());
        let present = labels.classes.iter().filter(|class| {
            class.name != "background" && (class.share > 0.0 || everywhere || labels.sampled.is_some())
        });
        Some(Vec::from_iter(present.map(|class| class.name.clone())))
    };
    let said_of_draws = Memo::new(move |_| remarks(&sampler.draws.read(), &classes().unwrap_or_default()));
    let remark = |Remark { text, figure, is_warning }| view! { <li class:warning=is_warning><span>{is_warning.then_some("▲ ")}{text}</span><span class="figure">{figure}</span></li> };
    let (is_running, in_sample) = (
        move || sampler.running.read().is_some(),
        move || sampler.has_patch.get() && app.tab.get() == Some(Tab::Sample),
    );
    let scope = move |(everywhere, label): (bool, &'static str)| {
        view! { <button aria-pressed=move || (sampler.everywhere.get() == everywhere).to_string() on:click=move |_| sampler.everywhere.set(everywhere)>{label}</button> }
    };
    view! {
        <section class="insight" hidden=move || said_of_draws.read().is_empty() && !in_sample() data-draws=move || (!is_running()).then(|| sampler.draws.read().len())>
            <h2>
                {move || format!("Sampler · {}", counted(sampler.draws.read().len(), "draw"))}
                <button class="plain" hidden=move || !in_sample() aria-pressed=move || app.view.read().coverage.to_string() on:click=move |_| app.view.write().coverage ^= true>"Show coverage"</button>
            </h2>
            <ul class="outputs">{move || said_of_draws.get().into_iter().map(remark).collect_view()}</ul>
            {move || sampler.failure.get().map(|message| view! { <p class="warning">"▲ A draw failed: "{said(&message)}</p> })}
            <div class="control">
                <div class="choices" hidden=move || !in_sample()>{[(false, "This sample"), (true, "All")].map(scope)}</div>
                <button class="link" hidden=move || !sampler.has_more() disabled=is_running on:click=move |_| sampler.draw_more()>{move || if is_running() { "Drawing…" } else { "Draw more" }}</button>
            </div>
        </section>
    }
}
