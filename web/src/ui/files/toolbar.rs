//! The toolbar above the Files tab's chosen node: its path and, for an array, the kind of view, which axes that shows,
//! and a slider for each of the other axes.

use leptos::prelude::*;
use patchlens_protocol::ArrayDescription;
use patchlens_view::array_view::{FIXED, Mode, with_letter_moved};
use patchlens_view::given_spacing::GivenSpacing;

use super::address::display_path;
use crate::state::App;
use crate::ui::widgets::number_field;

/// The letters that a shown axis may have, in the order of their menus.
const SHOWN_LETTERS: [char; 4] = ['x', 'y', 'z', 'c'];

/// What the toolbar's controls are made from. It leaves out the slice's indices, so that dragging a slider does not
/// rebuild that slider.
#[derive(Clone, PartialEq)]
struct ArrayLayout {
    description: ArrayDescription,
    mode: Mode,
    /// A letter for each of the array's axes.
    axes: String,
}

#[component]
pub(crate) fn Toolbar(app: App) -> impl IntoView {
    let layout = Memo::new(move |_| {
        let array = app.files.array.get()?;
        Some(ArrayLayout { description: array.description, mode: array.mode, axes: array.slice.axes })
    });
    let path = move || app.files.address.get().map(|address| display_path(&address));
    let spinner = move || app.files.is_loading().then(|| view! { <span class="spinner" data-state="loading"></span> });
    view! {
        <div class="toolbar">
            <div>
                <h3 class="clipped">{path}</h3>
                {spinner}
                <span class="spacer"></span>
                {move || Some(mode_buttons(app, &layout.get()?))}
            </div>
            {move || axis_controls(app, &layout.get()?)}
        </div>
    }
}

/// A button for each kind of view that suits the array.
fn mode_buttons(app: App, layout: &ArrayLayout) -> impl IntoView + use<> {
    let fitting = Mode::ALL.into_iter().filter(|mode| mode.fits(&layout.description));
    let buttons = fitting.map(|mode| {
        let choose = move |_| {
            app.view.update(|view| {
                view.mode = Some(mode);
                view.axes = None;
                view.array_spacing = GivenSpacing::default();
                view.reset_picture();
            });
        };
        view! { <button aria-pressed=(mode == layout.mode).to_string() on:click=choose>{mode.label()}</button> }
    });
    view! { <div class="choices">{buttons.collect_view()}</div> }
}

/// A menu for each shown axis and a slider for each fixed one, unless the array has only one axis.
fn axis_controls(app: App, layout: &ArrayLayout) -> Option<impl IntoView + use<>> {
    let shape = &layout.description.shape;
    if shape.len() <= 1 {
        return None;
    }
    let shown_letters = SHOWN_LETTERS.into_iter().filter(|&letter| layout.axes.contains(letter));
    let menus = shown_letters.map(|letter| axis_menu(app, layout, letter)).collect_view();
    let mut sliders = Vec::new();
    for (axis, (letter, &len)) in layout.axes.chars().zip(shape).enumerate() {
        if letter == FIXED && len > 1 {
            sliders.push(index_slider(app, axis, len));
        }
    }
    Some(view! { <div class="axes">{menus} {sliders}</div> })
}

/// The menu that chooses which of the array's axes has `letter`.
fn axis_menu(app: App, layout: &ArrayLayout, letter: char) -> impl IntoView + use<> {
    let mode = layout.mode;
    let name = match letter {
        'y' if mode == Mode::Table => "rows".into(),
        _ if mode == Mode::Table => "columns".into(),
        'c' if mode == Mode::Channels => "channels".into(),
        'c' => "colour".into(),
        _ => letter.to_string(),
    };
    let options = layout.description.shape.iter().enumerate().map(|(axis, &len)| {
        if !mode.may_take(letter, len) {
            return None;
        }
        let label = match layout.description.axes.get(axis..=axis) {
            Some(stated_letter) => format!("axis {axis} ({stated_letter}, {len})"),
            None => format!("axis {axis} ({len})"),
        };
        let is_selected = layout.axes.find(letter) == Some(axis);
        Some(view! { <option value=axis prop:selected=is_selected>{label}</option> })
    });
    let on_change = move |event| {
        let Ok(axis) = event_target_value(&event).parse() else { return };
        let Some(array) = app.files.array.get_untracked() else { return };
        let axes = with_letter_moved(&array.slice.axes, letter, axis);
        app.view.update(|view| {
            view.array_spacing = view.array_spacing.with_axes_changed(&array.slice.axes, &axes);
            view.axes = Some(axes);
            view.mode = Some(mode);
            view.navigation = None;
        });
    };
    let label = format!("Axis for {name}");
    view! {
        <label>
            {name}
            <select class="field" aria-label=label on:change=on_change>{options.collect_view()}</select>
        </label>
    }
}

/// The slider that chooses the index along a fixed axis of length `len`.
fn index_slider(app: App, axis: usize, len: u64) -> impl IntoView {
    let index = move || {
        let array = app.files.array.read();
        array.as_ref().and_then(|array| array.slice.index.get(axis)).map(u64::to_string).unwrap_or_default()
    };
    let set_index = move |index: u64| {
        let Some(array) = app.files.array.get_untracked() else { return };
        let mut indices = array.slice.index;
        if axis < indices.len() {
            indices[axis] = index.min(len - 1);
            app.view.update(|view| {
                view.index = indices;
                // A view with an index does not open as channels by itself.
                if array.mode == Mode::Channels {
                    view.mode = Some(array.mode);
                }
            });
        }
    };
    let on_input = move |event| {
        if let Ok(index) = event_target_value(&event).parse() {
            set_index(index);
        }
    };
    view! {
        <label class="slider">
            {format!("axis {axis}")}
            <input
                type="range"
                aria-label=format!("Index along axis {axis}")
                min="0"
                max=len - 1
                prop:value=index
                on:input=on_input
            />
            {number_field("Index", index, set_index)}
            <span class="figure">{format!("/ {len}")}</span>
        </label>
    }
}
