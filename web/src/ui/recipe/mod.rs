//! The recipe panel, on the right of the tabs that show what a recipe makes. It has the recipe as a form or as TOML,
//! and around that what the tab can tell of the results.

mod control;
mod outputs;
mod results;
mod step_card;
mod step_menu;
mod steps;
mod text;

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::{Catalogue, Mistake};
use patchlens_view::link::Tab;
use results::{ChosenSample, OutputValues, SamplerSummary};
use steps::Steps;
use text::TomlEditor;

use super::sample::Columns;
use crate::state::App;
use crate::state::recipe::{HistoryStep, RecipeEditor};
use crate::state::sampler::Sampler;
use crate::state::strip::Strip;

#[component]
pub(super) fn RecipePanel(app: App, strip: Strip, sampler: Sampler, catalogue: Arc<Catalogue>) -> impl IntoView {
    let is_toml = Memo::new(move |_| app.view.read().as_text);
    let mistake = Memo::new(move |_| shown_mistake(app, strip));
    let toolbar = toolbar(app, &catalogue, is_toml);
    let file_warning = catalogue.session.recipe_error.as_ref().map(|error| {
        let text = format!("▲ {error}. In its place, this is the file's text from when the viewer started.");
        view! { <p class="warning" role="alert">{text}</p> }
    });
    let editor = move || {
        if is_toml.get() {
            view! { <TomlEditor app mistake /> }.into_any()
        } else {
            view! { <Steps app strip mistake catalogue=catalogue.clone() /> }.into_any()
        }
    };
    let is_in = move |tab: Tab| app.tab.get() == Some(tab);
    view! {
        <aside class="recipe" aria-label="Recipe">
            {move || is_in(Tab::Gallery).then(|| view! { <ChosenSample app strip /> })}
            <section class="editor">
                {toolbar}
                {file_warning}
                {editor}
            </section>
            {move || is_in(Tab::Sample).then(|| view! { <OutputValues strip /> })}
            {move || (!is_in(Tab::Batch)).then(|| view! { <SamplerSummary app sampler /> })}
            {move || is_in(Tab::Gallery).then(|| view! { <Columns app /> })}
        </aside>
    }
}

/// What is wrong with the recipe itself, or else why it does not fit the chosen sample. This reads signals.
pub(super) fn shown_mistake(app: App, strip: Strip) -> Option<Mistake> {
    app.recipe.latest_form()?.mistake.clone().or_else(|| strip.planned.get()?.err())
}

fn toolbar(app: App, catalogue: &Catalogue, is_toml: Memo<bool>) -> impl IntoView + use<> {
    let App { view, recipe, .. } = app;
    let unedited = move || recipe.unedited(view.read().recipe.name.clone());
    let is_unedited = move || view.read().recipe == unedited();
    let reset = move |_| recipe.replace(untrack(unedited), None);
    let toggle_toml = move |_| view.update(|view| view.as_text = !view.as_text);
    view! {
        <h2>
            {recipe_menu(recipe, catalogue)}
            <span class="spacer"></span>
            {history_button(recipe, HistoryStep::Undo, "Undo", "↶")}
            {history_button(recipe, HistoryStep::Redo, "Redo", "↷")}
            <button class="plain" disabled=is_unedited on:click=reset>"Reset"</button>
            <button class="plain" aria-pressed=move || is_toml.get().to_string() on:click=toggle_toml>"TOML"</button>
        </h2>
    }
}

/// The menu of recipes to start from: the source's own, whose value is empty, and then the built-in ones.
fn recipe_menu(recipe: RecipeEditor, catalogue: &Catalogue) -> impl IntoView + use<> {
    let option = |value: String, name: String| {
        let file_name = name.rsplit(['/', '\\']).next().unwrap_or("").to_owned();
        let is_selected = move || recipe.latest_form().is_some_and(|form| form.name == name);
        view! { <option value=value prop:selected=is_selected>{file_name}</option> }
    };
    let mut options = Vec::new();
    if let Some(own) = &catalogue.session.recipe
        && !catalogue.recipes.contains(&own.name)
    {
        options.push(option(String::new(), own.name.clone()));
    }
    for name in &catalogue.recipes {
        options.push(option(name.clone(), name.clone()));
    }
    let on_change = move |event| {
        let value = event_target_value(&event);
        let built_in = if value.is_empty() { None } else { Some(value) };
        recipe.replace(untrack(|| recipe.unedited(built_in)), None);
    };
    // Without an option for no recipe, the menu would show its first until the recipe is known.
    let is_unknown = move || recipe.latest_form().is_none_or(|form| form.name.is_empty());
    view! {
        <select class="plain clipped" aria-label="Recipe to start from" on:change=on_change>
            <option hidden disabled value="?" prop:selected=is_unknown></option>
            {options}
        </select>
    }
}

fn history_button(recipe: RecipeEditor, step: HistoryStep, label: &'static str, icon: &'static str) -> impl IntoView {
    view! {
        <button
            class="plain icon"
            aria-label=label
            title=label
            disabled=move || !recipe.can_step_history(step)
            on:click=move |_| recipe.step_history(step)
        >
            {icon}
        </button>
    }
}
