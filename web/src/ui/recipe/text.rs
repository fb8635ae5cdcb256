//! The recipe as TOML, with the line of a mistake marked.

use leptos::html::Textarea;
use leptos::prelude::*;
use patchlens_protocol::{Mistake, RecipeChoice};

use crate::state::App;
use crate::ui::said;

#[component]
pub(super) fn Text(app: App, mistake: Memo<Option<Mistake>>) -> impl IntoView {
    let (area, lines) = (NodeRef::<Textarea>::new(), RwSignal::new([1; 2]));
    let measure = move |text: &str| {
        lines.set([text.split('\n').count(), text.lines().map(|line| line.chars().count()).max().unwrap_or(0)])
    };
    // What was typed comes back as it is, and setting it again would move the caret.
    Effect::new(move |_| {
        let (area, form) = (area.get()?, app.work.current_form()?);
        measure(&form.text);
        (area.value() != form.text).then(|| area.set_value(&form.text))
    });
    let on_input = move |event| {
        let (text, settings) = (
            event_target_value(&event),
            untrack(|| app.work.form()).map(|form| form.unwritten.clone()).unwrap_or_default(),
        );
        measure(&text);
        app.view.update(|view| {
            (view.recipe, view.pinned) =
                (RecipeChoice { name: view.recipe.name.take(), text: Some(text), settings }, None)
        });
    };
    let message = move || {
        let Mistake { message, line, .. } = mistake.get()?;
        Some(view! { <p class="error" role="alert">{line.map(|line| format!("Line {line}: "))}{said(&message)}</p> })
    };
    view! {
        <div class="toml">
            <div>
                {move || mistake.get().and_then(|mistake| mistake.line).map(|line| view! { <div class="wrong" style=format!("--row: {line}")></div> })}
                <textarea node_ref=area aria-label="The recipe as TOML" spellcheck="false" wrap="off" rows=move || lines.get()[0] + 1 cols=move || lines.get()[1] + 2 on:input=on_input></textarea>
            </div>
        </div>
        {message}
    }
}
