//! The right-hand panel of the Runs tab: the dataset that the run in focus trained on, and the training options in
//! which the chosen runs differ.

use leptos::prelude::*;
use patchlens_protocol::request::FindTrainingSet;
use patchlens_protocol::{RunInfo, TrainingSet};
use patchlens_view::link::{Tab, View};
use patchlens_view::runs::{OptionRow, differences};

use super::store::RunsStore;
use crate::state::App;
use crate::ui::widgets::copy_button;
use crate::workers::Lane;

pub(super) fn training_set(store: RunsStore) -> impl IntoView {
    let app = store.app;
    let source = app.source;
    let training_set = source.retried_answer_to(
        move || Some(store.focused_run()?.folder),
        async move |folder| source.ask(Lane::FILES, FindTrainingSet { folder }).await.unwrap_or(TrainingSet::Unknown),
    );
    let title = move || Some(format!("Training set of {}", store.focused_run()?.short_name));
    let contents = move || {
        Some(match training_set.get()? {
            TrainingSet::InSource { key } => gallery_link(app, key).into_any(),
            TrainingSet::OutsideSource { command } => opening_command(command).into_any(),
            TrainingSet::Unknown => view! { <p class="muted">"Its options name none."</p> }.into_any(),
        })
    };
    view! {
        <section id="training-set">
            <h2><span class="clipped">{title}</span></h2>
            {contents}
        </section>
    }
}

/// Opens the samples at the path `key` within this source in a fresh view, which keeps only what the Runs tab has
/// chosen.
fn gallery_link(app: App, key: String) -> impl IntoView {
    let label = format!("Open {} in the gallery", key.trim_end_matches('/'));
    let open = move |_| {
        app.view.update(|view| {
            *view = View {
                source: view.source.take(),
                tier: view.tier,
                runs: view.runs.clone(),
                samples_key: Some(key.clone()),
                tab: Some(Tab::Gallery),
                ..View::default()
            };
        });
    };
    view! { <button class="link" on:click=open>{label}</button> }
}

fn opening_command(command: String) -> impl IntoView {
    view! {
        <p class="muted">
            "It is not within this source. This opens it: "
            <span class="said"><code>{command.clone()}</code></span>
        </p>
        {copy_button("link", "Copy the command", move || command.clone())}
    }
}

/// The options that differ among the chosen runs, or all the options of a single one.
pub(super) fn training_options(store: RunsStore) -> impl IntoView {
    move || {
        let runs = store.runs.get();
        let chosen = store.chosen.get();
        let chosen_runs: Vec<&RunInfo> = chosen.iter().filter_map(|&index| runs.get(index)).collect();
        let options = differences(&chosen_runs);
        let none_note = options.is_empty().then(|| view! { <p class="muted">"None."</p> });
        let entries = options.into_iter().map(|OptionRow { name, values }| {
            let values =
                chosen.iter().zip(values).map(|(&index, value)| option_value(store, index, &runs[index], value));
            view! {
                <div>
                    <dt>{name}</dt>
                    {values.collect_view()}
                </div>
            }
        });
        let title = if chosen.len() == 1 { "Options" } else { "Options that differ" };
        view! {
            <section>
                <h2>{title}</h2>
                <dl class="options">{entries.collect_view()}</dl>
                {none_note}
            </section>
        }
    }
}

fn option_value(store: RunsStore, index: usize, run: &RunInfo, value: Option<String>) -> impl IntoView + use<> {
    view! {
        <dd>
            {store.swatch(index)}
            <span class="muted">{run.short_name.clone()}</span>
            <span>{value.unwrap_or("not set".into())}</span>
        </dd>
    }
}
