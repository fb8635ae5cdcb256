//! The right-hand panel: the recipe as a form or as text, and what it makes.

mod adder;
mod control;
mod findings;
mod steps;
mod text;

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::Catalogue;
use patchlens_view::link::Tab;

use crate::sampler::Sampler;
use crate::state::App;
use crate::strip::Strip;

#[component]
pub(super) fn RecipePanel(app: App, strip: Strip, sampler: Sampler, catalogue: Arc<Catalogue>) -> impl IntoView {
    let (work, as_text) = (app.work, Memo::new(move |_| app.view.read().as_text));
    let mistake = Memo::new(move |_| work.form()?.mistake.clone().or_else(|| strip.fit.get()?.err()));
    let own = catalogue
        .session
        .recipe
        .as_ref()
        .map(|recipe| recipe.name.clone())
        .filter(|name| !catalogue.recipes.contains(name));
    let option = |value: String, name: String| {
        let label = name.rsplit(['/', '\\']).next().unwrap_or("").to_owned();
        view! { <option value=value prop:selected=move || work.form().is_some_and(|form| form.name == name)>{label}</option> }
    };
    let options = own
        .map(|name| option(String::new(), name))
        .into_iter()
        .chain(catalogue.recipes.iter().map(|name| option(name.clone(), name.clone())))
        .collect_view();
    let choose = move |event| {
        app.use_recipe(
            untrack(|| work.unedited(Some(event_target_value(&event)).filter(|name| !name.is_empty()))),
            None,
        )
    };
    let unedited = move || work.unedited(app.view.read().recipe.name.clone());
    let history = move |(by, label, sign): (isize, &'static str, &'static str)| {
        view! { <button class="plain icon" aria-label=label title=label disabled=move || !work.undo.read().can_step(by) on:click=move |_| app.step_undo(by)>{sign}</button> }
    };
    let (is_in, ops) = (move |tab: Tab| app.tab.get() == Some(tab), catalogue.clone());
    view! {
        <aside class="recipe" aria-label="Recipe">
            {move || is_in(Tab::Gallery).then(|| view! { <findings::Chosen app strip /> })}
            <section class="editor">
                <h2>
                    <select class="plain clipped" aria-label="Recipe to start from" on:change=choose>{options}</select>
                    <span class="spacer"></span>
                    {[(-1, "Undo", "↶"), (1, "Redo", "↷")].map(history)}
                    <button class="plain" disabled=move || app.view.read().recipe == unedited() on:click=move |_| app.use_recipe(untrack(unedited), None)>"Reset"</button>
                    <button class="plain" aria-pressed=move || as_text.get().to_string() on:click=move |_| app.view.write().as_text ^= true>"TOML"</button>
                </h2>
                {move || match as_text.get() {
                    true => view! { <text::Text app mistake /> }.into_any(),
                    false => view! { <steps::Steps app strip mistake catalogue=ops.clone() /> }.into_any(),
                }}
            </section>
            {move || is_in(Tab::Sample).then(|| view! { <findings::Outputs strip /> })}
            {move || (!is_in(Tab::Batch)).then(|| view! { <findings::Insight app sampler /> })}
            {move || is_in(Tab::Gallery).then(|| view! { <super::samples::Columns app /> })}
        </aside>
    }
}
