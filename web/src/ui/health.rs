//! The Health tab.

use std::sync::Arc;

use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::{Catalogue, Evidence, Finding, Share};
use patchlens_view::export::check_command;
use patchlens_view::link::Tab;
use patchlens_view::{count_text, counted, per_cent, size_text};

use super::export::session_of;
use super::samples::Notes;
use super::{Failure, Waiting, said};
use crate::save::download;
use crate::state::App;

/// Of a field with more classes, the commonest and the rarest are listed.
const SHOWN_CLASSES: usize = 24;

#[component]
pub(super) fn Health(app: App, catalogue: Arc<Catalogue>) -> impl IntoView {
    let (checkup, count, command) =
        (app.checkup, catalogue.ids.len(), untrack(|| check_command(&session_of(app, &catalogue))));
    let load = move |event| {
        let Some(file) = event_target::<web_sys::HtmlInputElement>(&event).files().and_then(|files| files.get(0))
        else {
            return;
        };
        spawn_local(async move {
            let text = wasm_bindgen_futures::JsFuture::from(file.text()).await.ok().and_then(|text| text.as_string());
            checkup.judge(Evidence::Saved(file.name(), text.unwrap_or_default()));
        });
    };
    let scan = move |size_bytes: u64| {
        match checkup.scan.get() {
        Some(Ok(done)) => view! {
            <progress max=count value=done aria-label="Scanned"></progress>
            <span class="figure" data-state="loading">{format!("{} of {}", count_text(done), count_text(count))}</span>
            <button class="button" on:click=move |_| checkup.cancel()>"Cancel"</button>
        }.into_any(),
        stopped => view! {
            <button class="button primary" on:click=move |_| checkup.start(count, size_bytes)>{format!("Scan {}, reading about {}", counted(count, "sample"), size_text(size_bytes))}</button>
            {stopped.and_then(Result::err).map(|message| view! { <p class="error" role="alert">{said(&message)}</p> })}
        }.into_any(),
    }
    };
    let report = move || {
        match checkup.health.get() {
        None => view! { <Waiting text="Judging the samples…" /> }.into_any(),
        Some(Err(message)) => view! { <Failure app title="The samples could not be judged" message {..} on:click=move |_| checkup.judge(Evidence::Own) /> }.into_any(),
        Some(Ok(health)) => {
            let (errors, json, scan_bytes) = (health.findings.iter().filter(|finding| finding.is_error).count(), health.json.clone(), health.scan_bytes);
            let verdict = match (&health.basis, health.findings.len()) {
                (None, _) => "These files have not been checked".into(),
                (_, 0) if health.reported.is_some() => "The report has no findings".into(),
(_, 0) => format!("Nothing is wrong in {}", counted(count, "sample")),
                (_, all) => format!("{} and {}", counted(errors, "error"), counted(all - errors, "warning")),
            };
            let hint = format!("A scan reads every value through this browser. To read them where they lie, run `{command}` and load the report here, or put it at the top of the source.");
            view! {
                <h3 id="verdict">{verdict}</h3>
                <p class="muted">{said(health.basis.as_ref().unwrap_or(&hint))}</p>
                {health.reported.filter(|&reported| reported != count).map(|reported| view! {
                    <p class="warning" role="alert">{format!("▲ It is of {}, and this source has {}.", counted(reported, "sample"), count_text(count))}</p>
                })}
                {health.notes.iter().map(|note| view! { <p class="muted">"Note: "{said(note)}</p> }).collect_view()}
                <div class="actions">
                    {move || scan_bytes.map(scan)}
                    <span class="pickers"><label class="button">"Load a report…" <input type="file" accept=".json" on:change=load /></label></span>
                    {health.basis.is_some().then(|| view! { <button class="button" on:click=move |_| drop(download("health.json", [&json]))>"Save the report"</button> })}
                </div>
                <ul class="findings">{health.findings.iter().map(|own| finding(app, own)).collect_view()}</ul>
                <div class="balances">{health.balance.iter().map(|(name, classes)| balance(name, classes)).collect_view()}</div>
            }.into_any()
        }
    }
    };
    view! { <main class="page health">{report}<Notes notes=catalogue.notes.clone() /></main> }
}

fn finding(app: App, finding: &Finding) -> impl IntoView + use<> {
    let filter = StoredValue::new(finding.filter.clone());
    let open = move |tab: Tab, id: Option<String>| {
        app.view.update(|view| {
            (view.tab, view.filter, view.sample, view.pinned, view.batch) = (Some(tab), filter.get_value(), id, None, 0)
        })
    };
    let link = move |id: &String| {
        let own = id.clone();
        view! { <button class="link figure" on:click=move |_| open(Tab::Sample, Some(own.clone()))>{id.clone()}</button> }
    };
    let first = finding.ids.first().cloned();
    view! {
        <li data-filter=finding.filter.clone()>
            <span class=if finding.is_error { "badge error" } else { "badge warning" }>{if finding.is_error { "Error" } else { "Warning" }}</span>
            <div>
                <p>{said(&finding.message)}</p>
                <p class="muted">{said(&finding.example)}</p>
                <div class="links">{finding.ids.iter().map(link).collect_view()}</div>
            </div>
            {first.map(|first| view! { <button class="button" on:click=move |_| open(Tab::Gallery, Some(first.clone()))>"Show in the gallery"</button> })}
        </li>
    }
}

fn balance(name: &str, classes: &[Share]) -> impl IntoView + use<> {
    let (mut shown, most) =
        (Vec::from_iter(classes), classes.iter().map(|class| class.share).fold(f64::MIN_POSITIVE, f64::max));
    if shown.len() > SHOWN_CLASSES {
        shown.sort_by(|a, b| b.share.total_cmp(&a.share));
        shown.drain(SHOWN_CLASSES / 2..classes.len() - SHOWN_CLASSES / 2);
    }
    let row = |class: &Share| {
        view! {
            <li class="value">
                <span class="clipped">{class.name.clone()}</span>
                <span class="meter"><span style:width=format!("{}%", 100.0 * class.share / most)></span></span>
                <span class="figure">{per_cent(class.share)}</span>
                <span class="figure">{format!("in {}", counted(class.samples as usize, "sample"))}</span>
            </li>
        }
    };
    let remark = (shown.len() < classes.len()).then(|| format!("the commonest and rarest of {}", classes.len()));
    view! { <section><h2>{format!("Classes of {name}")}<span class="figure">{remark}</span></h2><ul>{shown.into_iter().map(row).collect_view()}</ul></section> }
}
