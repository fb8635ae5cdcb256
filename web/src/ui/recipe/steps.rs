//! The recipe as a form: its parameters, a card for each step, the menu that adds a step, and its outputs.

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::{Catalogue, Mistake, StepForm};

use super::control::{controls, name_as_label};
use super::outputs::outputs_field;
use super::step_card::StepCard;
use super::step_menu::StepMenu;
use crate::state::App;
use crate::state::strip::Strip;
use crate::ui::widgets::rich_text;

#[component]
pub(super) fn Steps(
    app: App,
    strip: Strip,
    mistake: Memo<Option<Mistake>>,
    catalogue: Arc<Catalogue>,
) -> impl IntoView {
    let form = Memo::new(move |_| app.recipe.latest_form().unwrap_or_default());
    let is_unreadable = Memo::new(move |_| form.read().outputs.is_none() && form.read().mistake.is_some());
    let parameters = Memo::new(move |_| form.read().params.clone());

    // A card is reused while the step with its number has the same op, and follows the changes to that step.
    let identity = |step: &StepForm| (step.number, step.op.clone(), step.is_rule);
    let card = move |first: StepForm| {
        let step = Memo::new(move |_| {
            let form = form.read();
            let latest = form.steps.iter().find(|step| step.number == first.number && step.op == first.op);
            latest.unwrap_or(&first).clone()
        });
        view! { <StepCard app strip form step mistake /> }
    };

    // A mistake in a step is shown on that step's card, and any other above them all.
    let general_mistake = move || {
        let Mistake { message, line, step } = mistake.get()?;
        if form.read().steps.iter().any(|card| Some(card.number) == step) {
            return None;
        }
        let location = line.map(|line| format!("Line {line} of the TOML: "));
        Some(view! { <p class="error" role="alert">{location} {rich_text(&message)}</p> })
    };
    let menu_and_outputs = move || {
        if is_unreadable.get() {
            view! { <p class="muted">"The form comes back once this is mended under TOML."</p> }.into_any()
        } else {
            view! { <StepMenu app catalogue=catalogue.clone() /> {outputs_field(app.recipe, form)} }.into_any()
        }
    };
    view! {
        {general_mistake}
        <div class="steps">
            <div class="step" hidden=move || parameters.read().is_empty()>
                <header><h3>"Parameters"</h3></header>
                {controls(app, parameters, name_as_label)}
            </div>
            <For each=move || form.read().steps.clone() key=identity children=card />
        </div>
        {menu_and_outputs}
    }
}
