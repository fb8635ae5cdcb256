//! The header and the status bar.

use std::time::Duration;

use leptos::prelude::*;
use patchlens_view::link::Tab;
use patchlens_view::protocol::{Reply, Request, Subject};

use super::canvas::Status;
use super::keys::SHORTCUTS;
use crate::answers::answers;
use crate::opening::Chooser;
use crate::state::App;
use crate::strip::Strip;
use crate::workers::{FILES, SAMPLES, ask};

#[component]
pub(super) fn Header(app: App) -> impl IntoView {
    let dataset = move || {
        let name = app.source.get()?.ok()??;
        document().set_title(&format!("{name} · patchlens"));
        let count = move || {
            app.opened().map(|catalogue| {
                format!(" · {} sample{}", catalogue.ids.len(), if catalogue.ids.len() == 1 { "" } else { "s" })
            })
        };
        let tab = |(tab, _, label): (Tab, _, &'static str)| {
            view! { <button class="tab" role="tab" aria-selected=move || (app.tab.get() == Some(tab)).to_string() on:click=move |_| app.choose_tab(tab)>{label}</button> }
        };
        Some(view! { <span class="muted clipped">{name}{count}</span>{Tab::ALL.map(tab)} })
    };
    let copied = RwSignal::new(false);
    let copy_link = move |_| {
        app.write_link();
        let link = location().href().unwrap_or_default();
        // Plain http on another host has no clipboard.
        if window().is_secure_context() {
            drop(window().navigator().clipboard().write_text(&link));
            copied.set(true);
            set_timeout(move || copied.set(false), Duration::from_millis(1500));
        } else {
            window().prompt_with_message_and_default("Copy this link:", &link).ok();
        }
    };
    view! {
        <header>
            <h1>"patchlens"</h1>
            {dataset}
            <span class="spacer"></span>
            <button class="button" hidden=move || app.tab.read().is_none() on:click=move |_| app.chooser.set(Chooser::Open(None))>"Open…"</button>
            <button class="button" hidden=move || app.tab.read().is_none() on:click=copy_link>{move || if copied.get() { "Copied" } else { "Copy link" }}</button>
            <button class="button" id="help-button" popovertarget="help" aria-label="Mouse and keys">"?"</button>
            <div class="help" id="help" popover="auto">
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
        let hovered = app.hovered.get().and_then(|(plane, pixel)| {
            scene.camera(&app.view.read(), plane, status.pane_sizes[plane.normal].get()).voxel_from_pixel(pixel)
        });
        Some((scene.info.subject.clone(), hovered.unwrap_or_else(|| scene.navigation(&app.view.read()).cursor)))
    };
    // The position is shown with its values, never ahead of them.
    let probe = answers(
        app.opening,
        move || status.has_picture.get().and_then(|_| place()),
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
            <span class="spacer"></span>
            <span id="tier">{tier}</span>
            <span>{move || status.tier.get().map(|_| format!("cache {} MB", status.cache_megabytes.get()))}</span>
        </footer>
    }
}
