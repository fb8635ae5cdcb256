//! The recipe as TOML in a text area, with the line of a mistake marked.

use leptos::html::Textarea;
use leptos::prelude::*;
use patchlens_protocol::Mistake;

use crate::state::App;
use crate::ui::widgets::rich_text;

/// How much room a text takes, in characters. The text area is made that large, and its container scrolls, so that the
/// mark on a wrong line scrolls with the text.
#[derive(Clone, Copy)]
struct TextSize {
    rows: usize,
    columns: usize,
}

impl TextSize {
    fn of(text: &str) -> Self {
        let columns = text.lines().map(|line| line.chars().count()).max().unwrap_or(0);
        Self { rows: text.split('\n').count(), columns }
    }
}

#[component]
pub(super) fn TomlEditor(app: App, mistake: Memo<Option<Mistake>>) -> impl IntoView {
    let area = NodeRef::<Textarea>::new();
    let size = RwSignal::new(TextSize { rows: 1, columns: 1 });
    Effect::new(move || {
        let Some(area) = area.get() else { return };
        let Some(form) = app.recipe.current_form() else { return };
        size.set(TextSize::of(&form.text));
        // The worker echoes typed text unchanged, and setting the same text again would move the caret.
        if area.value() != form.text {
            area.set_value(&form.text);
        }
    });
    let on_input = move |event| {
        let text = event_target_value(&event);
        size.set(TextSize::of(&text));
        // The text has the settings written into it, except for these.
        let unwritten = untrack(|| app.recipe.latest_form()).map(|form| form.unwritten.clone()).unwrap_or_default();
        app.view.update(|view| {
            view.recipe.text = Some(text);
            view.recipe.settings = unwritten;
            view.pinned_origin = None;
        });
    };
    let wrong_line_mark = move || {
        let line = mistake.get()?.line?;
        Some(view! { <div class="wrong" style=format!("--row: {line}")></div> })
    };
    let message = move || {
        let Mistake { message, line, .. } = mistake.get()?;
        let location = line.map(|line| format!("Line {line}: "));
        Some(view! { <p class="error" role="alert">{location} {rich_text(&message)}</p> })
    };
    view! {
        <div class="toml">
            <div>
                {wrong_line_mark}
                <textarea
                    node_ref=area
                    aria-label="The recipe as TOML"
                    spellcheck="false"
                    wrap="off"
                    rows=move || size.get().rows + 1
                    cols=move || size.get().columns + 2
                    on:input=on_input
                ></textarea>
            </div>
        </div>
        {message}
    }
}
