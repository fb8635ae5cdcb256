//! The inspector, between the panes and the strip: the input and the output of the recipe's chosen step for the
//! selected example, and how long the step takes.

use leptos::prelude::*;
use patchlens_protocol::request::TimeStep;
use patchlens_protocol::{OutputSummary, PatchJob};

use crate::gpu::patches::Preview;
use crate::state::App;
use crate::state::draw_status::DrawStatus;
use crate::state::strip::{AFTER_STEP_CELL, BEFORE_STEP_CELL, Strip};
use crate::ui::example_letters::example_letters;
use crate::ui::histogram::LabelledHistogram;
use crate::ui::widgets::rich_text;
use crate::workers::Lane;

/// Inspects the step with this `number`.
#[component]
pub(super) fn Inspector(app: App, strip: Strip, status: DrawStatus, number: usize) -> impl IntoView {
    let step = Memo::new(move |_| app.recipe.latest_form()?.steps.iter().find(|step| step.number == number).cloned());
    let title = move || step.get().map(|step| format!("Step {number} · {}", step.op));

    // The step is timed once the strip is done, by the worker that has this example's inputs.
    let job_to_time = move || {
        let job = strip.job(AFTER_STEP_CELL)?;
        if strip.is_ready() { Some(job) } else { None }
    };
    let source = app.source;
    let time = source.answer_to(job_to_time, async move |job: PatchJob| {
        source.ask(Lane::Fixed(job.draw_number as usize), TimeStep { job }).await.ok()
    });

    Effect::new(move || status.layout_changed.notify());
    view! {
        <section class="inspector" aria-label="The chosen step">
            <h2>
                <span>{title}</span>
                <span class="figure clipped spacer" id="step-time">{move || time.get().flatten()}</span>
                <button class="plain" on:click=move |_| app.view.write().step = None>"Close (Esc)"</button>
            </h2>
            <div class="sides">
                {side(strip, BEFORE_STEP_CELL, "Takes")}
                {side(strip, AFTER_STEP_CELL, "Leaves")}
            </div>
        </section>
    }
}

/// One side of the step: a box for its picture, and a description.
fn side(strip: Strip, cell: usize, title: &'static str) -> impl IntoView {
    let description = move || {
        Some(match strip.finished(cell)?.outcome {
            Ok(preview) => describe(&preview).into_any(),
            Err(message) => view! { <p class="error">{rich_text(&message)}</p> }.into_any(),
        })
    };
    view! {
        <div class="side">
            <span class="picture" data-place=cell>
                {move || example_letters(strip.preview(cell)?.info.picture_orientation)}
            </span>
            <div>
                <h3>{title}</h3>
                {description}
            </div>
        </div>
    }
}

fn describe(preview: &Preview) -> impl IntoView + use<> {
    let no_array = || OutputSummary { name: "no array".into(), summary: String::new() };
    let OutputSummary { name, summary } = preview.info.outline.outputs.first().cloned().unwrap_or_else(no_array);
    view! {
        <p class="clipped">{name} " " <span class="figure form">{summary}</span></p>
        <LabelledHistogram histogram=preview.results.histogram.clone() />
    }
}
