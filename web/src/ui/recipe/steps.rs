//! The recipe's steps as a form, with what each made of the selected example.

use std::sync::Arc;

use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::{Catalogue, ControlForm, Edit, Mistake, RecipeForm, StepForm};
use patchlens_view::short_number;

use super::control::control;
use crate::state::App;
use crate::strip::Strip;
use crate::ui::{focus, refocus, reveal, said};

/// Each of some forms, which may come and go.
fn controls(
    app: App,
    forms: Memo<Vec<ControlForm>>,
    label: impl Fn(&ControlForm) -> String + Clone + Send + 'static,
) -> impl IntoView {
    let one = move |form: ControlForm| {
        let name = form.name.clone();
        let value = Memo::new(move |_| {
            forms.read().iter().find(|other| other.name == name).map(|other| other.value.clone()).unwrap_or_default()
        });
        control(app, form.clone(), label(&form), value)
    };
    view! { <For each=move || forms.get() key=|form| (form.name.clone(), form.key.clone(), format!("{:?}", form.widget)) children=one /> }
}

fn spaced(form: &ControlForm) -> String {
    form.name.replace('_', " ")
}

#[component]
pub(super) fn Steps(
    app: App,
    strip: Strip,
    mistake: Memo<Option<Mistake>>,
    catalogue: Arc<Catalogue>,
) -> impl IntoView {
    // The last form that had steps stays while the text is wrong.
    let form = Memo::new(move |last: Option<&Arc<RecipeForm>>| {
        app.work
            .form()
            .filter(|form| form.mistake.is_none() || !form.steps.is_empty())
            .or(last.cloned())
            .unwrap_or_default()
    });
    let params = Memo::new(move |_| form.read().params.clone());
    let card = move |first: StepForm| {
        let own = first.clone();
        let step = Memo::new(move |_| {
            form.read()
                .steps
                .iter()
                .find(|step| (step.number, &step.op) == (own.number, &own.op))
                .unwrap_or(&own)
                .clone()
        });
        view! { <Step app strip form step mistake /> }
    };
    let loose =
        move || mistake.get().filter(|mistake| form.read().steps.iter().all(|step| Some(step.number) != mistake.step));
    view! {
        {move || loose().map(|mistake| view! { <p class="error" role="alert">{mistake.line.map(|line| format!("Line {line} of the TOML: "))}{said(&mistake.message)}</p> })}
        <div class="steps">
            <div class="step" hidden=move || params.read().is_empty()><header><h3>"Parameters"</h3></header>{controls(app, params, spaced)}</div>
            <For each=move || form.read().steps.clone() key=|step| (step.number, step.op.clone()) children=card />
        </div>
        <super::adder::Adder app catalogue />
    }
}

#[component]
fn Step(
    app: App,
    strip: Strip,
    form: Memo<Arc<RecipeForm>>,
    step: Memo<StepForm>,
    mistake: Memo<Option<Mistake>>,
) -> impl IntoView {
    let StepForm { number, op, doc, is_rule, .. } = step.get_untracked();
    let is_chosen = Memo::new(move |_| app.view.read().step == Some(number));
    let measured = move || {
        let (info, computed) = strip.selected()?;
        let (_, slots) = info.measurements.iter().find(|(owner, _)| *owner == number)?;
        let [mean, std] = slots.map(|slot| computed.slots.get(slot?).copied().filter(|moments| moments.count > 0));
        let figures = [mean.map(|moments| ("mean", moments.mean)), std.map(|moments| ("std", moments.std()))];
        Some(
            Vec::from_iter(figures.iter().flatten().map(|(name, value)| format!("{name} {}", short_number(*value))))
                .join(" · "),
        )
        .filter(|text| !text.is_empty())
    };
    let result = move || {
        measured()
            .or_else(|| Some(strip.outline()?.results.into_iter().find(|(owner, _)| *owner == number)?.1))
            .filter(|_| step.read().runs)
    };
    let some = move |keeps: fn(&ControlForm, bool) -> bool| {
        Memo::new(move |_| {
            Vec::from_iter(step.read().controls.iter().filter(|form| keeps(form, is_chosen.get())).cloned())
        })
    };
    let (switch, others) = (
        some(|form, _| form.name == "when"),
        some(|form, is_chosen| form.name != "when" && (form.is_plain || is_chosen)),
    );
    let own_mistake = move || mistake.get().filter(|mistake| mistake.step == Some(number));
    let mover = move |(to, label): (usize, &'static str)| {
        let can_move = move || form.read().steps.iter().any(|other| other.number == to && other.is_rule == is_rule);
        view! { <button class="link" disabled=move || !can_move() on:click=move |_| app.edit(Edit::Move { step: number, to })>{label}</button> }
    };
    let card = NodeRef::<Div>::new();
    Effect::new(move |_| {
        let card = card.get().filter(|_| is_chosen.get() || own_mistake().is_some())?;
        request_animation_frame(move || {
            refocus(card.query_selector("button").ok().flatten());
            card.parent_element()
                .iter()
                .for_each(|list| reveal(list, card.offset_top() as usize, card.offset_height() as usize))
        });
        Some(())
    });
    let title = format!("{number} {}{op}", if is_rule { "collate: " } else { "" });
    view! {
        <div class="step" node_ref=card class:off=move || !step.read().runs class:chosen=is_chosen class:wrong=move || own_mistake().is_some() data-op=op.clone()>
            <header>
                <h3 class="spacer">
                    <button class="plain" aria-expanded=move || is_chosen.get().to_string() title=move || format!("On {}. Click to see what it does.", step.read().fields)
                        on:click=move |_| { let step = (!is_chosen.get_untracked()).then_some(number); app.view.write().step = step }>{title}</button>
                </h3>
                <span class="figure clipped" title=result>{result}</span>
                {controls(app, switch, move |_| format!("Run step {number}"))}
            </header>
            {move || is_chosen.get().then(|| view! { <p class="muted">{doc.clone()}</p> })}
            {controls(app, others, spaced)}
            {move || own_mistake().map(|mistake| view! { <p class="error" role="alert">{said(&mistake.message)}</p> })}
            {move || is_chosen.get().then(|| view! {
                <div class="links">
                    {[(number - 1, "Move up"), (number + 1, "Move down")].map(mover)}
                    <button class="link" on:click=move |_| { app.edit(Edit::Remove(number)); focus(document().get_element_by_id("add-step")) }>"Remove"</button>
                </div>
            })}
        </div>
    }
}
