//! The header and the status bar.

use leptos::prelude::*;
use patchlens_protocol::{Reply, Request, SourceInfo, Subject};
use patchlens_view::link::Tab;
use patchlens_view::{count_text, counted};

use super::copy_button;
use super::export::Export;
use super::keys::SHORTCUTS;
use super::status::Status;
use crate::answers::answers;
use crate::opening::Chooser;
use crate::state::App;
use crate::strip::Strip;
use crate::workers::{FILES, SAMPLES, ask};

#[component]
pub(super) fn Header(app: App, strip: Strip, status: Status) -> impl IntoView {
    let dataset = move || {
        let SourceInfo { name, has_runs } = app.source.get()?.ok()??;
        let name = app
            .view
            .read_untracked()
            .within
            .as_ref()
            .map_or(name.clone(), |key| format!("{name}/{}", key.trim_end_matches('/')));
        document().set_title(&format!("{name} · patchlens"));
        let count = move || {
            app.opened()
                .filter(|_| app.tab.get() != Some(Tab::Runs))
                .map(|catalogue| format!(" · {}", counted(catalogue.ids.len(), "sample")))
        };
        let tab = |(tab, _, label): (Tab, _, &'static str)| {
            view! { <button class="tab" role="tab" hidden=tab == Tab::Runs && !has_runs aria-selected=move || (app.tab.get() == Some(tab)).to_string() on:click=move |_| app.choose_tab(tab)>{label}</button> }
        };
        Some(
            view! { <span class="muted clipped">{name}{count}</span><div class="tabs" role="tablist" aria-label="Views">{Tab::ALL.map(tab)}</div> },
        )
    };
    let link = move || {
        app.write_link();
        location().href().unwrap_or_default()
    };
    view! {
        <header>
            <h1>"patchlens"</h1>
            {dataset}
            <span class="spacer"></span>
            <div class="actions" hidden=move || app.tab.read().is_none()>
                <button class="button" on:click=move |_| app.chooser.set(Chooser::Open(None))>"Open…"</button>
                {move || match app.link_problem.get() {
                    Some(problem) => view! { <span class="error" role="alert">{problem}</span> }.into_any(),
                    None => copy_button("button", "Copy link", link).into_any(),
                }}
                <Export app strip status />
            </div>
            <button class="button" id="help-button" popovertarget="help" aria-label="Mouse and keys">"?"</button>
            <div class="popover help" id="help" popover="auto">
                <h2>"Mouse and keys"</h2>
                <dl>{SHORTCUTS.map(|(input, effect)| view! { <dt>{input}</dt><dd>{effect}</dd> })}</dl>
            </div>
        </header>
    }
}

#[component]
pub(super) fn StatusBar(app: App, strip: Strip, status: Status) -> impl IntoView {
    let place = move || {
        let scene = app.scene.get()?;
        let hovered = app
            .hovered
            .get()
            .and_then(|(plane, size, pixel)| app.camera(plane, size, scene.spacing).voxel_from_pixel(pixel));
        Some((scene.info.subject.clone(), hovered.unwrap_or_else(|| app.navigation().cursor)))
    };
    // The position is shown with its values, never ahead of them.
    let probe = answers(
        app.opening,
        move || place().filter(|_| status.has_picture.get()),
        async move |(subject, voxel)| {
            let lane = if let Subject::Sample { .. } = subject { SAMPLES } else { FILES };
            (voxel, ask!(app.workers(), lane, Request::Probe { subject, voxel }, (Reply::Probe(values), _) => values))
        },
    );
    let values = move || {
        let ([x, y, z], values) = probe.get()?;
        let is_flat = app.scene.read().as_ref()?.shape[2] == 1;
        let values = values.map(|values| {
            values
                .into_iter()
                .map(|(name, value)| view! { <span data-field=name.clone()>{name.clone()}" "<b>{value}</b></span> })
                .collect_view()
        });
        Some(
            view! { <span id="position">{if is_flat { format!("x {x} y {y}") } else { format!("x {x} y {y} z {z}") }}</span>{values.ok()} },
        )
    };
    let tier = move || {
        let time = strip
            .selected()
            .map_or(String::new(), |(_, computed)| format!(" · recipe {:.0} ms", computed.milliseconds));
        status.tier.get().map(|tier| format!("{tier}{time}"))
    };
    view! {
        <footer>
            {values}
            {move || app.listed().filter(|_| app.tab.get() == Some(Tab::Gallery)).map(|listed| format!("{} shown", count_text(listed.samples.len())))}
            <span class="spacer"></span>
            <span id="tier">{tier}</span>
            <span>{move || status.tier.get().map(|_| format!("cache {} MB", status.cache_megabytes.get()))}</span>
        </footer>
    }
}
