//! Says which of the chosen sample's images and labels are missing from the panes, because they cannot be opened.

use leptos::prelude::*;
use patchlens_protocol::request::FindUnreadableFields;

use crate::state::App;
use crate::state::answers::Answered;
use crate::ui::widgets::rich_text;
use crate::workers::Lane;

#[component]
pub(super) fn UnreadableFields(app: App) -> impl IntoView {
    let source = app.source;
    let latest = source.retried_answer_to(
        move || app.samples.chosen.get(),
        async move |sample| {
            // After an outage the panes have an error of their own.
            let messages = source.ask(Lane::SAMPLES, FindUnreadableFields { sample }).await.unwrap_or_default();
            Answered { question: sample, answer: messages }
        },
    );
    let warning = |message: &String| view! { <p class="warning" role="alert">"▲ " {rich_text(message)}</p> };
    move || {
        let latest = latest.get().filter(|latest| Some(latest.question) == app.samples.chosen.get())?;
        Some(latest.answer.iter().map(warning).collect_view())
    }
}
