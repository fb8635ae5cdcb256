//! The controls of the recipe's form. Each edits one argument of a step, or one parameter, by adding a setting to the
//! view's recipe as `--set` would.

use leptos::prelude::*;
use patchlens_protocol::{ControlForm, Edit, Widget};
use patchlens_view::link::View;
use patchlens_view::slider::{self, SliderRange};
use web_sys::HtmlInputElement;

use crate::state::App;
use crate::state::recipe::RecipeEditor;

/// The argument that switches a step on and off. Its control is in the step's header, with no visible label.
const WHEN: &str = "when";

/// The arguments that change a patch's size. A patch that was moved by hand may then no longer fit where it is.
const RESIZING_ARGUMENTS: [&str; 2] = ["shape", "pad"];

/// The setting that one control edits.
#[derive(Clone, Copy)]
struct Setting {
    view: RwSignal<View>,
    recipe: RecipeEditor,
    /// A parameter's name, or a step's number and an argument's name, such as `3.shape`.
    key: StoredValue<String>,
    resizes_patch: bool,
    when_emptied: StoredValue<Option<Edit>>,
    /// The text that the control shows.
    text: Memo<String>,
}

impl Setting {
    /// `recipe_value` is the value that the recipe's form gives the control.
    fn new(app: App, form: &ControlForm, recipe_value: Memo<String>) -> Self {
        let App { view, recipe, .. } = app;
        let key = StoredValue::new(form.key.clone());
        // What the user typed stays as it was typed, even if it is wrong.
        let typed = Memo::new(move |_| {
            let view = view.read();
            let (_, text) = view.recipe.settings.iter().find(|(other, _)| *other == *key.read_value())?;
            Some(text.clone())
        });
        let text = Memo::new(move |_| typed.get().unwrap_or_else(|| recipe_value.get()));
        let resizes_patch = RESIZING_ARGUMENTS.contains(&form.name.as_str());
        Self { view, recipe, key, resizes_patch, when_emptied: StoredValue::new(form.when_emptied.clone()), text }
    }

    /// Sets the value. Emptying an argument gives it its default again, and if it needs a value, the one in the text.
    fn set(self, text: String) {
        let key = self.key.get_value();
        let is_emptied = text.trim().is_empty();
        if is_emptied && let Some(edit) = self.when_emptied.get_value() {
            return self.recipe.edit(edit);
        }
        self.view.update(|view| {
            if is_emptied {
                view.recipe.settings.retain(|(other, _)| *other != key);
            } else {
                view.set(&key, text);
            }
            if self.resizes_patch {
                view.pinned_origin = None;
            }
        });
    }
}

/// The usual label of a control.
pub(super) fn name_as_label(form: &ControlForm) -> String {
    form.name.replace('_', " ")
}

/// A control for each of `forms`. A control keeps its element, and so its focus, while only its value changes.
pub(super) fn controls(
    app: App,
    forms: Memo<Vec<ControlForm>>,
    label_of: impl Fn(&ControlForm) -> String + Clone + Send + 'static,
) -> impl IntoView {
    let identity = |form: &ControlForm| (form.name.clone(), form.key.clone(), format!("{:?}", form.widget));
    let child = move |form: ControlForm| {
        let label = label_of(&form);
        control(app, forms, form, label)
    };
    view! { <For each=move || forms.get() key=identity children=child /> }
}

/// The control for `form`, whose value follows the entry of the same name in `forms`.
fn control(app: App, forms: Memo<Vec<ControlForm>>, form: ControlForm, label: String) -> impl IntoView {
    let name = form.name.clone();
    let value = Memo::new(move |_| match forms.read().iter().find(|other| other.name == name) {
        Some(latest) => latest.value.clone(),
        None => String::new(),
    });
    let setting = Setting::new(app, &form, value);
    let slider = match form.widget {
        Widget::Number { limits, is_whole } => {
            Some(number_slider(setting, &label, move |text| slider::range(limits, is_whole, text)))
        }
        _ => None,
    };
    let input = match form.widget {
        Widget::Switch => checkbox(setting, label.clone()).into_any(),
        Widget::Choice(choices) => menu(setting, label.clone(), choices).into_any(),
        Widget::Text | Widget::Number { .. } => {
            text_field(form.key.clone(), label.clone(), "", setting.text, move |text| setting.set(text)).into_any()
        }
    };
    let visible_label = if form.name == WHEN { None } else { Some(label) };
    view! {
        <div class="control" title=form.doc>
            <span>{visible_label}</span>
            {slider}
            {input}
        </div>
    }
}

/// A slider beside a number's field. `range_for` gives the two ends and the step that suit a value.
fn number_slider<F>(setting: Setting, label: &str, range_for: F) -> impl IntoView + use<F>
where
    F: Fn(&str) -> Option<SliderRange> + Send + Sync + 'static,
{
    // The slider keeps its ends for as long as the value lies between them, as it does during a drag.
    let range = Memo::new(move |last: Option<&Option<SliderRange>>| {
        let text = setting.text.read();
        match last {
            Some(&Some(range)) if text.parse().is_ok_and(|value| (range.min..=range.max).contains(&value)) => {
                Some(range)
            }
            _ => range_for(&text),
        }
    });
    let label = format!("Slider for {label}");
    move || {
        let SliderRange { min, max, step } = range.get()?;
        Some(view! {
            <input
                type="range"
                aria-label=label.clone()
                min=min
                max=max
                step=step
                prop:value=setting.text
                on:input=move |event| setting.set(event_target_value(&event))
            />
        })
    }
}

fn checkbox(setting: Setting, label: String) -> impl IntoView {
    view! {
        <input
            type="checkbox"
            aria-label=label
            name=setting.key.get_value()
            prop:checked=move || setting.text.get() == "true"
            on:change=move |event| setting.set(event_target_checked(&event).to_string())
        />
    }
}

fn menu(setting: Setting, label: String, choices: Vec<String>) -> impl IntoView {
    // A value that is absent or wrong needs an option too, or the menu would show its first choice.
    let listed = choices.clone();
    let unlisted_option = move || {
        let text = setting.text.get();
        if listed.contains(&text) { None } else { Some(view! { <option selected>{text}</option> }) }
    };
    let options = choices.into_iter().map(|choice| {
        let text = choice.clone();
        view! { <option prop:selected=move || setting.text.get() == choice>{text}</option> }
    });
    view! {
        <select
            class="field"
            aria-label=label
            name=setting.key.get_value()
            on:change=move |event| setting.set(event_target_value(&event))
        >
            {unlisted_option}
            {options.collect_view()}
        </select>
    }
}

/// A field that shows `text`, the value in use, whenever the user is not typing. The keyboard's Undo looks for
/// `data-in-use`.
pub(super) fn text_field(
    name: String,
    label: String,
    placeholder: &'static str,
    text: Memo<String>,
    set: impl Fn(String) + 'static,
) -> impl IntoView {
    let on_change = move |event| {
        let input: HtmlInputElement = event_target(&event);
        set(input.value());
        input.set_value(&text.get_untracked());
    };
    view! {
        <input
            class="field"
            aria-label=label
            name=name
            placeholder=placeholder
            spellcheck="false"
            autocomplete="off"
            data-in-use=move || text.get()
            prop:value=text
            on:change=on_change
        />
    }
}
