//! The Health tab: what is wrong with the samples and how their classes are balanced, from a store's statistics, a
//! saved report or a scan in the browser.

use std::sync::Arc;

use leptos::ev::Event;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::{Catalogue, ClassBalance, ClassShare, Currency, Finding, Health, HealthEvidence};
use patchlens_view::export::check_command;
use patchlens_view::link::Tab;
use patchlens_view::{count_text, counted, per_cent, size_text};
use wasm_bindgen_futures::JsFuture;
use web_sys::HtmlInputElement;

use super::export::session_for_commands;
use super::widgets::{Failure, Notes, Waiting, error_alert, rich_text};
use crate::browser::save::download;
use crate::state::App;
use crate::state::health_scan::{HealthScan, ScanProgress};

/// If a field has more classes than this, only the commonest and the rarest are listed.
const MAX_CLASSES: usize = 24;

#[component]
pub(super) fn HealthTab(app: App, catalogue: Arc<Catalogue>) -> impl IntoView {
    let notes = catalogue.notes.clone();
    let command = untrack(|| check_command(&session_for_commands(app, &catalogue)));
    // A report that the user loaded may be what failed, so a click on the notice also goes back to what was shown before.
    let drop_evidence = move |_| app.health.drop_loaded_report();
    let contents = move || match app.health.report.get() {
        None => view! { <Waiting text="Judging the samples…" /> }.into_any(),
        Some(Err(message)) => view! {
            <Failure source=app.source title="The samples could not be judged" message {..} on:click=drop_evidence />
        }
        .into_any(),
        Some(Ok(health)) => report(app, &health, &catalogue, &command).into_any(),
    };
    view! {
        <main class="page health">
            {contents}
            <Notes notes />
        </main>
    }
}

/// `command` is the `patchlens check` that would scan this source.
fn report(app: App, health: &Health, catalogue: &Catalogue, command: &str) -> impl IntoView + use<> {
    let sample_count = catalogue.ids.len();
    let basis = health.basis.clone().unwrap_or_else(|| {
        format!(
            "A scan reads every value through this browser. To read them where they lie, run `{command}` and load the \
             report here, or put it at the top of the source."
        )
    });
    let mismatch = health.samples_in_report.filter(|&reported| reported != sample_count).map(|reported| {
        let text =
            format!("▲ It is of {}, and this source has {}.", counted(reported, "sample"), count_text(sample_count));
        view! { <p class="warning" role="alert">{text}</p> }
    });
    let notes = health.notes.iter().map(|note| view! { <p class="muted">"Note: " {rich_text(note)}</p> });
    let all_findings = with_damage(&health.findings, &catalogue.damage);
    let findings = all_findings.iter().map(|finding| finding_item(app, finding));
    view! {
        <h3 id="verdict">{verdict(health, &all_findings, sample_count)}</h3>
        <p class="muted">{rich_text(&basis)}</p>
        {warnings(health)}
        {mismatch}
        {notes.collect_view()}
        {actions(app.health, health, sample_count)}
        <ul class="findings">{findings.collect_view()}</ul>
        <div class="balances">{health.balance.iter().map(class_balance).collect_view()}</div>
    }
}

/// Why the findings must not be taken as they stand.
pub(super) fn warnings(health: &Health) -> impl IntoView + use<> {
    let warning = |text: &String| view! { <p class="warning" role="alert">{format!("▲ {text}")}</p> };
    health.warnings.iter().map(warning).collect_view()
}

/// A report's findings, after an error for each damaged file that it does not name. Those are known without a scan.
fn with_damage(findings: &[Finding], damage: &[String]) -> Vec<Finding> {
    let unreported = damage.iter().filter(|&damage| findings.iter().all(|finding| finding.example != *damage));
    let error = |damage: &String| Finding {
        filter: String::new(),
        is_error: true,
        message: "a file is damaged, so samples are lost".into(),
        example: damage.clone(),
        ids: Vec::new(),
    };
    unreported.map(error).chain(findings.iter().cloned()).collect()
}

fn verdict(health: &Health, findings: &[Finding], sample_count: usize) -> String {
    if health.basis.is_none() {
        let text = match findings {
            [] => "These files have not been checked",
            _ => "Samples are lost, and the rest have not been checked",
        };
        return text.into();
    }
    let errors = findings.iter().filter(|finding| finding.is_error).count();
    let counts = format!("{} and {}", counted(errors, "error"), counted(findings.len() - errors, "warning"));
    match health.currency {
        Currency::OutOfDate => format!("Out of date: {counts}"),
        _ if !findings.is_empty() => counts,
        _ if health.samples_in_report.is_some() => "The report has no findings".into(),
        Currency::Unknown => "The scan has no findings".into(),
        Currency::Current => format!("Nothing is wrong in {}", counted(sample_count, "sample")),
    }
}

/// The buttons that scan the samples, load a report, save one, and forget a scan or a loaded report.
fn actions(scan: HealthScan, health: &Health, sample_count: usize) -> impl IntoView + use<> {
    let scan_bytes = health.scan_offer.map(|offer| offer.size_bytes);
    let on_pick = move |event: Event| {
        let files = event_target::<HtmlInputElement>(&event).files();
        let Some(file) = files.and_then(|files| files.get(0)) else { return };
        spawn_local(async move {
            let json = JsFuture::from(file.text()).await.ok().and_then(|text| text.as_string()).unwrap_or_default();
            scan.use_evidence(HealthEvidence::SavedReport { name: file.name(), json });
        });
    };
    let save_button = health.basis.is_some().then(|| {
        let json = health.json.clone();
        let save = move |_| drop(download("health.json", [&json]));
        view! { <button class="button" on:click=save>"Save the report"</button> }
    });
    let forget_button = health.is_from_user.then(|| {
        let forget = move |_| scan.forget();
        view! { <button class="button" title="The browser keeps it until then" on:click=forget>"Forget"</button> }
    });
    view! {
        <div class="actions">
            {move || Some(scan_control(scan, sample_count, scan_bytes?))}
            <span class="pickers">
                <label class="button">"Load a report…" <input type="file" accept=".json" on:change=on_pick /></label>
            </span>
            {save_button}
            {forget_button}
        </div>
    }
}

/// The button that starts a scan, or the progress of the one under way. This reads signals.
fn scan_control(scan: HealthScan, sample_count: usize, size_bytes: u64) -> AnyView {
    let error = match scan.progress.get() {
        ScanProgress::Running { samples_done } => return scan_progress(scan, samples_done, sample_count).into_any(),
        ScanProgress::Failed(message) => Some(error_alert(&message)),
        ScanProgress::Idle => None,
    };
    let label = format!("Scan {}, reading about {}", counted(sample_count, "sample"), size_text(size_bytes));
    view! {
        <button class="button primary" on:click=move |_| scan.start()>{label}</button>
        {error}
    }
    .into_any()
}

fn scan_progress(scan: HealthScan, done: usize, total: usize) -> impl IntoView {
    view! {
        <progress max=total value=done aria-label="Scanned"></progress>
        <span class="figure" data-state="loading">{format!("{} of {}", count_text(done), count_text(total))}</span>
        <button class="button" on:click=move |_| scan.stop_scanning()>"Cancel"</button>
    }
}

/// A finding, with links that show its samples in the other tabs.
fn finding_item(app: App, finding: &Finding) -> impl IntoView + use<> {
    let filter = StoredValue::new(finding.filter.clone());
    let show_sample = move |tab: Tab, id: &str| {
        app.view.update(|view| {
            view.tab = Some(tab);
            view.filter = filter.get_value();
            view.sample = Some(id.into());
            view.pinned_origin = None;
            view.batch = 0;
        });
    };
    let links = finding.ids.iter().cloned().map(|id| {
        let label = id.clone();
        view! { <button class="link figure" on:click=move |_| show_sample(Tab::Sample, &id)>{label}</button> }
    });
    let gallery_button = finding.ids.first().cloned().map(|id| {
        view! { <button class="button" on:click=move |_| show_sample(Tab::Gallery, &id)>"Show in the gallery"</button> }
    });
    let badge_class = if finding.is_error { "badge error" } else { "badge warning" };
    let severity = if finding.is_error { "Error" } else { "Warning" };
    view! {
        <li data-filter=finding.filter.clone()>
            <span class=badge_class>{severity}</span>
            <div>
                <p>{rich_text(&finding.message)}</p>
                <p class="muted">{rich_text(&finding.example)}</p>
                <div class="links">{links.collect_view()}</div>
            </div>
            {gallery_button}
        </li>
    }
}

/// A bar for each class of one field or column.
fn class_balance(ClassBalance { name, classes }: &ClassBalance) -> impl IntoView + use<> {
    let mut shown: Vec<&ClassShare> = classes.iter().collect();
    let mut remark = None;
    if classes.len() > MAX_CLASSES {
        shown.sort_by(|a, b| b.share.total_cmp(&a.share));
        shown.drain(MAX_CLASSES / 2..classes.len() - MAX_CLASSES / 2);
        remark = Some(format!("the commonest and rarest of {}", classes.len()));
    }
    let max_share = classes.iter().map(|class| class.share).fold(f64::MIN_POSITIVE, f64::max);
    let row = |class: &ClassShare| {
        let width = format!("{}%", 100.0 * class.share / max_share);
        view! {
            <li class="value">
                <span class="clipped">{class.name.clone()}</span>
                <span class="meter"><span style:width=width></span></span>
                <span class="figure">{per_cent(class.share)}</span>
                <span class="figure">{format!("in {}", counted(class.samples as usize, "sample"))}</span>
            </li>
        }
    };
    view! {
        <section>
            <h2>{format!("Classes of {name}")} <span class="figure">{remark}</span></h2>
            <ul>{shown.into_iter().map(row).collect_view()}</ul>
        </section>
    }
}
