//! The control for which way up a patient's scan is shown, and a line on how the scan is stored.

use leptos::prelude::*;
use patchlens_protocol::Convention;
use patchlens_view::scene::Scene;
use patchlens_view::upright::obliquity_text;

use crate::state::App;

const EXPLANATION: &str = "Radiological has the patient's left on your right, and neurological on your left";

fn label(convention: Convention) -> &'static str {
    match convention {
        Convention::Radiological => "radiological",
        Convention::Neurological => "neurological",
        Convention::ArrayOrder => "array order",
    }
}

/// Returns `None` unless the scene lies in a patient.
pub(super) fn orientation_section(app: App, scene: &Scene) -> Option<impl IntoView + use<>> {
    let stored = scene.world.orientation()?;
    let remark = match obliquity_text(&scene.world) {
        Some(obliquity) => format!("Stored as {stored}, {obliquity}. It is shown on its nearest axes."),
        None => format!("Stored as {stored}."),
    };
    let options = Convention::ALL.map(|convention| {
        let is_chosen = move || app.view.read().convention == convention;
        view! { <option prop:selected=is_chosen>{label(convention)}</option> }
    });
    let on_change = move |event| {
        let chosen = event_target_value(&event);
        if let Some(convention) = Convention::ALL.into_iter().find(|&convention| label(convention) == chosen) {
            app.view.write().convention = convention;
        }
    };
    Some(view! {
        <section id="orientation">
            <h2>
                "Orientation"
                <select class="plain figure" aria-label="Orientation" title=EXPLANATION on:change=on_change>
                    {options}
                </select>
            </h2>
            <p class="muted">{remark}</p>
        </section>
    })
}
