//! Small parts that many of the tabs have: notices, messages, fields and buttons.

use std::str::FromStr;
use std::time::Duration;

use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_view::counted;
use web_sys::HtmlInputElement;

use crate::browser::dom::copy_to_clipboard;
use crate::state::App;
use crate::state::source::Source;

/// How long a button says "Copied".
const COPIED_DURATION: Duration = Duration::from_millis(1500);

/// A message from a library, in which whatever stands between backticks is shown as code.
pub(super) fn rich_text(message: &str) -> impl IntoView + use<> {
    let parts = message.split('`').enumerate().map(|(index, text)| {
        let text = text.to_owned();
        let is_code = index % 2 == 1;
        if is_code { view! { <code>{text}</code> }.into_any() } else { text.into_any() }
    });
    view! { <span class="said">{parts.collect_view()}</span> }
}

/// An error that a screen reader announces.
pub(super) fn error_alert(message: &str) -> impl IntoView + use<> {
    view! { <p class="error" role="alert">{rich_text(message)}</p> }
}

/// The value of `data-state` for an element that has one only while it is loading. Styles and tests look for it.
pub(super) fn loading_state(is_loading: bool) -> Option<&'static str> {
    if is_loading { Some("loading") } else { None }
}

/// The value of `data-state` for an element that always has one.
pub(super) fn ready_state(is_ready: bool) -> &'static str {
    if is_ready { "ready" } else { "loading" }
}

/// A fraction from 0 to 1 as a CSS percentage.
pub(super) fn css_percentage(share: f64) -> String {
    format!("{}%", 100.0 * share)
}

/// A message in place of a part of the page.
#[component]
pub(super) fn Notice(title: &'static str, children: Children) -> impl IntoView {
    view! {
        <div class="notice" role="alert">
            <h3>{title}</h3>
            {children()}
        </div>
    }
}

/// A notice of an error, with a button that reruns whatever has failed.
#[component]
pub(super) fn Failure(source: Source, title: &'static str, message: String) -> impl IntoView {
    view! {
        <Notice title>
            <p class="error">{rich_text(&message)}</p>
            <button class="button" on:click=move |_| source.retry()>"Try again"</button>
        </Notice>
    }
}

/// A notice with a spinner.
#[component]
pub(super) fn Waiting(text: &'static str) -> impl IntoView {
    view! {
        <div class="notice" role="status">
            <span class="spinner"></span>
            <p>{text}</p>
        </div>
    }
}

/// A folded list of what was assumed about the source's files, and of what is missing from them.
#[component]
pub(super) fn Notes(notes: Vec<String>) -> impl IntoView {
    if notes.is_empty() {
        return None;
    }
    let title = format!("{} on these files", counted(notes.len(), "note"));
    let items = notes.iter().map(|note| view! { <li>{rich_text(note)}</li> });
    Some(view! {
        <details class="notes">
            <summary>{title}</summary>
            <ul>{items.collect_view()}</ul>
        </details>
    })
}

/// A number that the user may type over. If the text does not parse, the field reverts to the current value.
pub(super) fn number_field<T: FromStr>(
    label: &'static str,
    text: impl Fn() -> String + Send + Sync + 'static,
    set: impl Fn(T) + 'static,
) -> impl IntoView {
    let parse_and_set = move |typed: &str| {
        if let Ok(value) = typed.trim().parse() {
            set(value);
        }
    };
    number_input(label, Signal::derive(text), Box::new(parse_and_set))
}

/// The part of [`number_field`] that is not generic, and so is compiled only once.
fn number_input(label: &'static str, text: Signal<String>, on_typed: Box<dyn Fn(&str)>) -> impl IntoView {
    let on_change = move |event| {
        let input: HtmlInputElement = event_target(&event);
        on_typed(&input.value());
        input.set_value(&text.get_untracked());
    };
    view! { <input class="field" inputmode="decimal" aria-label=label prop:value=text on:change=on_change /> }
}

/// One of a row of buttons, of which the chosen one looks pressed.
pub(super) fn choice_button(
    label: &'static str,
    is_chosen: impl Fn() -> bool + Send + 'static,
    choose: impl Fn() + 'static,
) -> impl IntoView {
    view! { <button aria-pressed=move || is_chosen().to_string() on:click=move |_| choose()>{label}</button> }
}

/// A button that copies `text`, and then says for a moment that it has.
pub(super) fn copy_button<F: Fn() -> String + 'static>(
    class: &'static str,
    label: &'static str,
    text: F,
) -> impl IntoView + use<F> {
    let has_copied = RwSignal::new(false);
    let on_click = move |_| {
        has_copied.set(false);
        let copying = copy_to_clipboard(text());
        spawn_local(async move {
            has_copied.try_set(copying.await);
            set_timeout(move || _ = has_copied.try_set(false), COPIED_DURATION);
        });
    };
    let label = move || if has_copied.get() { "Copied" } else { label };
    view! { <button class=class on:click=on_click>{label}</button> }
}

/// The fields for the seed and the epoch, which every random draw depends on.
pub(super) fn seed_and_epoch_fields(app: App) -> impl IntoView {
    let seed = move || app.view.read().seed.to_string();
    let set_seed = move |seed: u64| {
        app.view.update(|view| {
            view.seed = seed;
            view.pinned_origin = None;
        });
    };
    let epoch = move || app.view.read().epoch.to_string();
    let set_epoch = move |epoch: u64| {
        app.view.update(|view| {
            view.epoch = epoch;
            view.pinned_origin = None;
        });
    };
    view! {
        <label class="control">"seed" {number_field("Seed", seed, set_seed)}</label>
        <label class="control">"epoch" {number_field("Epoch", epoch, set_epoch)}</label>
    }
}

/// The box for the samples' filter, and under it what is wrong with the filter.
pub(super) fn filter_box(app: App, placeholder: String) -> impl IntoView {
    let filter = Memo::new(move |_| app.view.read().filter.clone());
    let remark = move || match app.samples.list.get()? {
        Err(message) => Some(view! { <p class="error">{rich_text(&message)}</p> }.into_any()),
        Ok(list) if list.samples.is_empty() => Some(view! { <p class="muted">"No sample matches."</p> }.into_any()),
        Ok(_) => None,
    };
    view! {
        <input
            class="field search"
            type="search"
            aria-label="Filter the samples"
            placeholder=placeholder
            prop:value=filter
            on:input=move |event| app.set_filter(event_target_value(&event))
        />
        {remark}
    }
}

/// A notice that shows while no sample passes the filter.
pub(super) fn empty_filter_notice(app: App) -> impl IntoView {
    move || {
        if !app.samples.none_pass() {
            return None;
        }
        Some(view! {
            <Notice title="No sample passes the filter">
                <button class="button" on:click=move |_| app.set_filter(String::new())>"Clear it"</button>
            </Notice>
        })
    }
}
