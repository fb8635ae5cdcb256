//! The recipe's steps as a form, with what each made of the selected patch.

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_view::protocol::{ControlForm, Reply, Request, StepForm, Widget};
use patchlens_view::short_number;

use super::bars::Bars;
use crate::answers::answers;
use crate::state::App;
use crate::strip::Strip;
use crate::workers::{SAMPLES, ask};

#[component]
pub(super) fn RecipePanel(app: App, strip: Strip, name: String) -> impl IntoView {
    let unedited = answers(
        app.opening,
        move || app.fitted.get(),
        async move |settings| ask!(app.workers(), SAMPLES, Request::Form(settings), (Reply::Form(steps), _) => Arc::new(steps)),
    );
    // The last form that was valid stays while a wrong value is being mended.
    let steps = Memo::new(move |last: Option<&Arc<Vec<StepForm>>>| {
        app.form
            .get()
            .and_then(Result::ok)
            .or(last.filter(|last| !last.is_empty()).cloned())
            .or_else(|| unedited.get()?.ok())
            .unwrap_or_default()
    });
    let is_edited = Memo::new(move |_| !app.view.read().settings.is_empty());
    let reset = move |_| app.view.update(|view| (view.settings, view.pinned) = (Vec::new(), None));
    view! {
        <aside class="recipe" aria-label="Recipe">
            <section>
                <h2>
                    <span class="clipped">{format!("Recipe · {name}")}</span>
                    {move || is_edited.get().then(|| view! { <button class="plain" on:click=reset>"Reset"</button> })}
                </h2>
                {move || app.form.get().and_then(Result::err).map(|message| view! { <p class="error" role="alert">{message}</p> })}
                <For each=move || 0..steps.read().len() key=|index| *index let(index)>
                    <Step app strip step=Memo::new(move |_| steps.read()[index].clone()) />
                </For>
            </section>
            <Outputs strip />
        </aside>
    }
}

#[component]
fn Step(app: App, strip: Strip, step: Memo<StepForm>) -> impl IntoView {
    let StepForm { number, op, doc, fields, controls, .. } = step.get_untracked();
    let result = move || {
        let (info, computed) = strip.selected().filter(|_| step.read().runs)?;
        let slots = info.measurements.iter().find(|(owner, _)| *owner == number).map_or([None; 2], |(_, slots)| *slots);
        let [mean, std] = slots.map(|slot| Some(computed.slots[slot?]).filter(|moments| moments.count > 0));
        let figures = [mean.map(|moments| ("mean", moments.mean)), std.map(|moments| ("std", moments.std()))];
        let figures: Vec<String> =
            figures.iter().flatten().map(|(name, value)| format!("{name} {}", short_number(*value))).collect();
        let shape = info.results.iter().find(|(owner, _)| *owner == number).map(|(_, result)| result.clone());
        if figures.is_empty() { shape } else { Some(figures.join(" · ")) }
    };
    let control = |(index, form): (usize, ControlForm)| {
        control(app, form, Memo::new(move |_| step.read().controls[index].value.clone()))
    };
    let (switch, controls): (Vec<_>, Vec<_>) =
        controls.into_iter().enumerate().partition(|(_, form)| form.label == "when");
    let switch = switch.into_iter().map(|(index, form)| control((index, ControlForm { label: String::new(), ..form })));
    view! {
        <div class="step" class:off=move || !step.read().runs data-op=op.clone()>
            <header title=format!("On {fields}. {doc}")>
                <h3 class="spacer">{format!("{number} {op}")}</h3>
                <span class="figure clipped">{result}</span>
                {switch.collect_view()}
            </header>
            {controls.into_iter().map(control).collect_view()}
        </div>
    }
}

fn control(app: App, form: ControlForm, value: Memo<String>) -> impl IntoView {
    let (name, key) = (form.key.clone(), StoredValue::new(form.key));
    // A patch that was moved by hand may not fit where it is once its size changes.
    let unpins = ["shape", "pad"].contains(&form.label.as_str());
    let set = move |text: String| {
        app.view.update(|view| {
            view.set(&key.read_value(), text);
            view.pinned = view.pinned.filter(|_| !unpins);
        });
    };
    // What the user typed stays as it was typed, even if it is wrong.
    let typed = Memo::new(move |_| {
        app.view.read().settings.iter().find(|(other, _)| *other == *key.read_value()).map(|(_, text)| text.clone())
    });
    let widget = match form.widget {
        Widget::Switch => view! {
            <input type="checkbox" aria-label=name.clone() name=name prop:checked=move || value.get() == "true" on:change=move |event| set(event_target_checked(&event).to_string()) />
        }.into_any(),
        Widget::Choice(choices) => view! {
            <select class="field" name=name on:change=move |event| set(event_target_value(&event))>
                {choices.into_iter().map(|choice| {
                    let text = choice.clone();
                    view! { <option prop:selected=move || value.get() == choice>{text}</option> }
                }).collect_view()}
            </select>
        }.into_any(),
        Widget::Text => view! {
            <input class="field" name=name spellcheck="false" autocomplete="off" prop:value=move || typed.get().unwrap_or_else(|| value.get())
                on:change=move |event| set(event_target_value(&event)) />
        }.into_any(),
    };
    view! { <label class="control" title=form.doc>{form.label}{widget}</label> }
}

#[component]
fn Outputs(strip: Strip) -> impl IntoView {
    // Each result is built once, not at every change of the view.
    let fingerprint = Memo::new(move |_| strip.selected().map(|(info, _)| (info.fingerprint, info.outputs.clone())));
    move || {
        let (_, outputs) = fingerprint.get()?;
        let (_, computed) = untrack(|| strip.selected())?;
        let has_numbers = computed.histogram.counts.iter().any(|&count| count > 0);
        let [low, high] = computed.histogram.range.map(|end| short_number(if has_numbers { end } else { f64::NAN }));
        Some(view! {
            <section>
                <h2 title="Of evenly spaced voxels of the selected patch">"Output values"</h2>
                <Bars counts=computed.histogram.counts.clone() />
                <div class="ends figure" id="output-range"><span>{low}</span><span>{high}</span></div>
                <ul class="outputs">
                    {outputs.into_iter().map(|(name, form)| view! { <li>{name}<span class="figure">{form}</span></li> }).collect_view()}
                </ul>
            </section>
        })
    }
}
