//! Above an array: the kind of view, which axes it shows, and sliders for the rest.

use leptos::prelude::*;
use patchlens_view::cut::{FIXED, Mode, may_take};

use super::path_of;
use crate::explorer::Shown;
use crate::state::App;
use crate::ui::number_field;

#[component]
pub(crate) fn Toolbar(app: App) -> impl IntoView {
    let shown = app.files.shown;
    // A slider must outlive the changes that it makes.
    let frame = Memo::new(move |_| shown.get().map(|Shown { form, mode, cut }| (form, mode, cut.axes)));
    let modes = move || {
        let (form, chosen, _) = frame.get()?;
        let button = |(mode, _, label): (Mode, _, &'static str)| {
            let choose = move |_| {
                app.view.update(|view| {
                    (view.mode, view.axes) = (Some(mode), None);
                    view.reset_picture();
                });
            };
            view! { <button aria-pressed=(mode == chosen).to_string() on:click=choose>{label}</button> }
        };
        Some(
            view! { <div class="choices">{Mode::ALL.into_iter().filter(|(mode, ..)| mode.fits(&form)).map(button).collect_view()}</div> },
        )
    };
    let axes = move || {
        let (form, mode, axes) = frame.get().filter(|(form, ..)| form.shape.len() > 1)?;
        let chooser = |letter: char| {
            let option = |(axis, &len): (usize, &u64)| {
                may_take(letter, len).then(|| view! { <option value=axis selected=axes.find(letter) == Some(axis)>{format!("axis {axis} ({}{len})", form.axes.get(axis..=axis).map_or(String::new(), |letter| format!("{letter}, ")))}</option> })
            };
            let choose = move |event| {
                let axes = shown
                    .get_untracked()
                    .zip(event_target_value(&event).parse().ok())
                    .map(|(shown, axis)| shown.cut.moved(letter, axis));
                app.view.update(|view| (view.axes, view.mode, view.navigation) = (axes, Some(mode), None));
            };
            let name = match (mode, letter) {
                (Mode::Table, 'y') => "rows".into(),
                (Mode::Table, _) => "columns".into(),
                (_, 'c') => "colour".into(),
                _ => letter.to_string(),
            };
            view! {
                <label>{name.clone()}
                    <select class="field" aria-label=format!("Axis for {name}") on:change=choose>{form.shape.iter().enumerate().map(option).collect_view()}</select>
                </label>
            }
        };
        let sliders =
            axes.chars().zip(&form.shape).enumerate().filter(|(_, (letter, len))| *letter == FIXED && **len > 1);
        let choosers = "xyzc".chars().filter(|&letter| axes.contains(letter)).map(chooser).collect_view();
        Some(
            view! { <div class="axes">{choosers}{sliders.map(|(axis, (_, &len))| slider(app, axis, len)).collect_view()}</div> },
        )
    };
    view! {
        <div class="toolbar">
            <div>
                <h3 class="clipped">{move || app.files.address.get().map(|address| path_of(&address))}</h3>
                {move || app.files.is_loading().then(|| view! { <span class="spinner" data-state="loading"></span> })}
                <span class="spacer"></span>
                {modes}
            </div>
            {axes}
        </div>
    }
}

fn slider(app: App, axis: usize, len: u64) -> impl IntoView {
    let at = move || {
        app.files
            .shown
            .read()
            .as_ref()
            .and_then(|shown| shown.cut.index.get(axis).map(u64::to_string))
            .unwrap_or_default()
    };
    let set = move |at: u64| {
        let Some(mut index) =
            app.files.shown.get_untracked().map(|shown| shown.cut.index).filter(|index| axis < index.len())
        else {
            return;
        };
        index[axis] = at.min(len - 1);
        app.view.update(|view| view.index = index);
    };
    view! {
        <label class="slider">{format!("axis {axis}")}
            <input type="range" aria-label=format!("Index along axis {axis}") min="0" max=len - 1 prop:value=at
                on:input=move |event| event_target_value(&event).parse().into_iter().for_each(set) />
            {number_field("Index", at, set)}
            <span class="figure">{format!("/ {len}")}</span>
        </label>
    }
}
