//! One argument of a step, or one parameter.

use leptos::prelude::*;
use patchlens_protocol::{ControlForm, Edit, Widget};
use patchlens_view::slider;

use crate::state::App;

/// `value` follows the recipe.
pub(super) fn control(app: App, form: ControlForm, label: String, value: Memo<String>) -> impl IntoView {
    let (name, key) = (form.key.clone(), StoredValue::new(form.key));
    // A patch that was moved by hand may not fit where it is once its size changes.
    let unpins = ["shape", "pad"].contains(&form.name.as_str());
    let set = move |text: String| {
        let argument = key
            .with_value(|key| key.split_once('.').and_then(|(step, name)| Some((step.parse().ok()?, name.to_owned()))));
        match argument.filter(|_| text.trim().is_empty()) {
            Some((step, name)) => app.edit(Edit::Unset(step, name)),
            None => app.view.update(|view| {
                view.set(&key.read_value(), text);
                view.pinned = view.pinned.filter(|_| !unpins);
            }),
        }
    };
    // What the user typed stays as it was typed, even if it is wrong.
    let typed = Memo::new(move |_| {
        app.view
            .read()
            .recipe
            .settings
            .iter()
            .find(|(other, _)| *other == *key.read_value())
            .map(|(_, text)| text.clone())
    });
    let shown = Memo::new(move |_| typed.get().unwrap_or_else(|| value.get()));
    let slider = if let Widget::Number { limits, is_whole } = form.widget {
        // It keeps its ends while it is dragged between them.
        let range = Memo::new(move |last: Option<&Option<[f64; 3]>>| {
            let holds =
                |[low, high, _]: &[f64; 3]| shown.read().parse().is_ok_and(|value| (*low..=*high).contains(&value));
            last.copied().flatten().filter(holds).or_else(|| slider::range(limits, is_whole, &shown.read()))
        });
        let label = format!("Slider for {label}");
        Some(move || {
            range.get().map(|[low, high, step]| view! {
            <input type="range" aria-label=label.clone() min=low max=high step=step prop:value=shown on:input=move |event| set(event_target_value(&event)) />
        })
        })
    } else {
        None
    };
    let widget = match form.widget {
        Widget::Switch => view! {
            <input type="checkbox" aria-label=label.clone() name=name prop:checked=move || shown.get() == "true" on:change=move |event| set(event_target_checked(&event).to_string()) />
        }.into_any(),
        Widget::Choice(choices) => view! {
            <select class="field" aria-label=label.clone() name=name on:change=move |event| set(event_target_value(&event))>
                {move || shown.read().is_empty().then(|| view! { <option selected></option> })}
                {choices.into_iter().map(|choice| {
                    let text = choice.clone();
                    view! { <option prop:selected=move || shown.get() == choice>{text}</option> }
                }).collect_view()}
            </select>
        }.into_any(),
        Widget::Text | Widget::Number { .. } => view! {
            <input class="field" aria-label=label.clone() name=name spellcheck="false" autocomplete="off" prop:value=shown on:change=move |event| set(event_target_value(&event)) />
        }.into_any(),
    };
    view! { <div class="control" title=form.doc><span>{(form.name != "when").then_some(label)}</span>{slider}{widget}</div> }
}
