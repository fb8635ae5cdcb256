//! One step in the recipe's form: its controls, and what it made of the selected example. The chosen step also shows
//! its documentation, its less common arguments, and links that move or remove it.

use std::sync::Arc;

use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::{ControlForm, Edit, Mistake, RecipeForm, StepForm};
use patchlens_view::short_number;
use web_sys::HtmlElement;

use super::control::{controls, name_as_label};
use super::outputs::unused_warning;
use crate::browser::dom::{focus, focus_if_free, scroll_to_row};
use crate::state::App;
use crate::state::recipe::RecipeEditor;
use crate::state::strip::Strip;
use crate::ui::widgets::error_alert;

#[component]
pub(super) fn StepCard(
    app: App,
    strip: Strip,
    form: Memo<Arc<RecipeForm>>,
    step: Memo<StepForm>,
    /// What is wrong with the recipe, in this step or elsewhere.
    mistake: Memo<Option<Mistake>>,
) -> impl IntoView {
    let StepForm { number, op, doc, is_rule, .. } = step.get_untracked();
    let is_chosen = Memo::new(move |_| app.view.read().step == Some(number));
    let own_mistake = move || mistake.get().filter(|mistake| mistake.step == Some(number));
    let arguments = Memo::new(move |_| {
        let is_shown = |control: &&ControlForm| !control.is_step_switch && (control.is_always_shown || is_chosen.get());
        Vec::from_iter(step.read().controls.iter().filter(is_shown).cloned())
    });

    let fields = move || fields_caption(&step.read());
    let unused_results = Memo::new(move |_| step.read().unused_results.clone());
    let warnings =
        move || unused_results.get().into_iter().map(|name| unused_warning(app.recipe, form, name)).collect_view();

    let card = NodeRef::<Div>::new();
    Effect::new(move || {
        if let Some(card) = card.get()
            && (is_chosen.get() || own_mistake().is_some())
        {
            request_animation_frame(move || bring_into_view(&card));
        }
    });
    let can_move_to = move |to: usize| {
        // Steps and rules for collating cannot change places.
        form.read().steps.iter().any(|other| other.number == to && other.is_rule == is_rule)
    };
    view! {
        <div
            class="step"
            node_ref=card
            class:off=move || !step.read().runs
            class:chosen=is_chosen
            class:wrong=move || own_mistake().is_some()
            data-op=op
        >
            {header(app, strip, step, is_chosen)}
            <p class="fields muted clipped" title=fields>{fields}</p>
            {move || is_chosen.get().then(|| view! { <p class="muted">{doc.clone()}</p> })}
            {controls(app, arguments, name_as_label)}
            {move || own_mistake().map(|mistake| error_alert(&mistake.message))}
            {warnings}
            {move || is_chosen.get().then(|| edit_links(app.recipe, number, can_move_to))}
        </div>
    }
}

/// What a step works on, and where its result goes.
fn fields_caption(step: &StepForm) -> String {
    if step.result.is_empty() { step.fields.clone() } else { format!("{} → {}", step.fields, step.result) }
}

fn bring_into_view(card: &HtmlElement) {
    if let Ok(Some(button)) = card.query_selector("button") {
        focus_if_free(&button);
    }
    if let Some(list) = card.parent_element() {
        scroll_to_row(&list, card.offset_top() as usize, card.offset_height() as usize);
    }
}

/// The step's title, which chooses it, then its result and the switch that turns it off.
fn header(app: App, strip: Strip, step: Memo<StepForm>, is_chosen: Memo<bool>) -> impl IntoView {
    let StepForm { number, op, is_rule, .. } = step.get_untracked();
    let title = if is_rule { format!("{number} collate: {op}") } else { format!("{number} {op}") };
    let toggle = move |_| {
        let chosen_step = if is_chosen.get_untracked() { None } else { Some(number) };
        app.view.write().step = chosen_step;
    };
    let result = move || {
        let text = measured_statistics(strip, number).or_else(|| result_shape(strip, number))?;
        if step.read().runs { Some(text) } else { None }
    };
    let switch = Memo::new(move |_| {
        Vec::from_iter(step.read().controls.iter().filter(|control| control.is_step_switch).cloned())
    });
    view! {
        <header>
            <h3 class="spacer">
                <button
                    class="plain"
                    aria-expanded=move || is_chosen.get().to_string()
                    title="Click to see what it does."
                    on:click=toggle
                >
                    {title}
                </button>
            </h3>
            <span class="figure clipped" title=result>{result}</span>
            {controls(app, switch, move |_| format!("Run step {number}"))}
        </header>
    }
}

/// The mean and the std that a step measured in the selected example. Either is left out if the step did not measure
/// it.
fn measured_statistics(strip: Strip, step: usize) -> Option<String> {
    let preview = strip.selected_preview()?;
    let measurement = preview.info.measurements.iter().find(|measurement| measurement.step == step)?;
    let mut figures = Vec::new();
    if let Some(moments) = measurement.mean.and_then(|measured| measured.moments(&preview.results.slots)) {
        figures.push(format!("mean {}", short_number(moments.mean)));
    }
    if let Some(moments) = measurement.std.and_then(|measured| measured.moments(&preview.results.slots)) {
        figures.push(format!("std {}", short_number(moments.std())));
    }
    if figures.is_empty() { None } else { Some(figures.join(" · ")) }
}

/// The shape and the dtype of a step's result.
fn result_shape(strip: Strip, step: usize) -> Option<String> {
    Some(strip.outline()?.results.into_iter().find(|result| result.step == step)?.summary)
}

fn edit_links(
    recipe: RecipeEditor,
    step: usize,
    can_move_to: impl Fn(usize) -> bool + Copy + Send + 'static,
) -> impl IntoView {
    let move_link = move |to: usize, label: &'static str| {
        let on_click = move |_| recipe.edit(Edit::Move { step, to });
        view! { <button class="link" disabled=move || !can_move_to(to) on:click=on_click>{label}</button> }
    };
    let remove = move |_| {
        recipe.edit(Edit::Remove { step });
        // This link is about to disappear, so move the focus to a button that remains.
        if let Some(button) = document().get_element_by_id("add-step") {
            focus(&button);
        }
    };
    view! {
        <div class="links">
            {move_link(step - 1, "Move up")}
            {move_link(step + 1, "Move down")}
            <button class="link" on:click=remove>"Remove"</button>
        </div>
    }
}
