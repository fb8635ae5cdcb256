//! The controls for an image's channels: whether one is shown or several, which they are, and the name and the colour
//! of each.

use std::collections::BTreeSet;

use leptos::prelude::*;
use patchlens_protocol::{ChannelMode, LayerInfo};
use patchlens_view::channels::{ChannelSelection, ImageChannels, max_shown};
use patchlens_view::colours::{from_hexadecimal, hexadecimal};
use patchlens_view::link::View;
use patchlens_view::number_on_axis;
use patchlens_view::scene::Scene;

use crate::state::App;
use crate::ui::widgets::{choice_button, number_field};

/// The list has a row for this many channels, and for any later one that is shown or current.
const MAX_LISTED_CHANNELS: u64 = 64;

/// The chosen image, and the channels of it that are on show.
#[derive(Clone, Copy)]
struct Channels {
    app: App,
    scene: StoredValue<Scene>,
    image: usize,
    count: u64,
    selection: Memo<ChannelSelection>,
}

pub(super) fn channel_controls(app: App, scene: &Scene, layer: &LayerInfo) -> Option<impl IntoView + use<>> {
    let image = scene.image.filter(|_| ImageChannels::of(layer).has_modes())?;
    let scene = StoredValue::new(scene.clone());
    let selection = Memo::new(move |_| scene.read_value().selection(&app.view.read(), image));
    let channels = Channels { app, scene, image, count: layer.channels, selection };
    let mode = Memo::new(move |_| selection.read().mode);
    let button = move |label, choice: ChannelMode| {
        choice_button(label, move || mode.get() == choice, move || channels.set_mode(choice))
    };
    let is_colour = layer.is_colour;
    let controls = move || match mode.get() {
        ChannelMode::Single if channels.count == 1 => ().into_any(),
        ChannelMode::Single if is_colour => channels.colour_menu().into_any(),
        ChannelMode::Single => channels.number_control().into_any(),
        ChannelMode::Composite | ChannelMode::Split => channels.list().into_any(),
    };
    Some(view! {
        <div class="choices">
            {button("Single", ChannelMode::Single)}
            {button("Composite", ChannelMode::Composite)}
            {button("Split", ChannelMode::Split)}
        </div>
        {controls}
    })
}

impl Channels {
    /// Something about the chosen image, which follows the view.
    fn read<T>(self, get: impl FnOnce(&Scene, &View, usize) -> T) -> T {
        get(&self.scene.read_value(), &self.app.view.read(), self.image)
    }

    fn set_mode(self, mode: ChannelMode) {
        self.app.viewport.change(|scene, view| {
            scene.keep_channels(view);
            // What is left of the window is that of red, green and blue together.
            view.window = None;
            view.channel_mode = Some(mode);
            view.only_pane = None;
        });
    }

    /// `None` is red, green and blue.
    fn set_current(self, channel: Option<u64>) {
        self.app.viewport.change(|scene, view| {
            scene.keep_channels(view);
            view.channel = channel.map(|channel| channel.min(self.count - 1));
        });
    }

    /// A menu of "RGB", and after it each channel by itself.
    fn colour_menu(self) -> impl IntoView {
        let chosen = move || self.app.view.read().channel.map(|channel| channel.min(self.count - 1));
        let option = move |channel: u64| {
            let name = move || self.read(|scene, view, image| scene.given_name(view, image, channel));
            let label = move || name().unwrap_or_else(|| channel.to_string());
            view! { <option value=channel prop:selected=move || chosen() == Some(channel)>{label}</option> }
        };
        let on_change = move |event| self.set_current(event_target_value(&event).parse().ok());
        view! {
            <label class="control">
                "channel"
                <select class="field" aria-label="Channel" on:change=on_change>
                    <option prop:selected=move || chosen().is_none()>"RGB"</option>
                    {(0..self.count).map(option).collect_view()}
                </select>
            </label>
        }
    }

    fn number_control(self) -> impl IntoView {
        let current = move || self.selection.read().current.to_string();
        view! {
            <label class="control">
                {format!("channel, of {}", self.count)}
                {number_field("Channel", current, move |channel: u64| self.set_current(Some(channel)))}
            </label>
        }
    }

    fn is_full(self) -> bool {
        let selection = self.selection.read();
        selection.shown.len() >= max_shown(selection.mode)
    }

    fn list(self) -> impl IntoView {
        let listed = move || {
            let ChannelSelection { current, shown, .. } = self.selection.get();
            let all = (0..self.count.min(MAX_LISTED_CHANNELS)).chain(shown).chain([current]);
            BTreeSet::from_iter(all.filter(|&channel| channel < self.count))
        };
        let limit = move || {
            let limit = max_shown(self.selection.read().mode);
            let text = format!("{limit} of {} can be shown at once.", self.count);
            (self.is_full() && self.count > limit as u64).then(|| view! { <p class="muted">{text}</p> })
        };
        view! {
            <ul class="channels">
                <For each=listed key=|channel| *channel children=move |channel| self.row(channel) />
            </ul>
            {limit}
            {(self.count > MAX_LISTED_CHANNELS).then(|| self.number_control())}
            {self.name_field()}
        }
    }

    /// Whether a channel is shown, its colour, and its name, on which a click makes it the current one.
    fn row(self, channel: u64) -> impl IntoView {
        let viewport = self.app.viewport;
        let name = Memo::new(move |_| self.read(|scene, view, image| scene.channel_name(view, image, channel)));
        let colour = move || {
            format!("#{}", hexadecimal(self.read(|scene, view, image| scene.channel_colour(view, image, channel))))
        };
        let is_shown = move || self.selection.read().shown.contains(&channel);
        let is_current = move || self.selection.read().current == channel;
        let window = move || {
            let ends = self.read(|scene, view, image| scene.channel_window(view, image, channel));
            is_shown().then(|| ends.map(|end| number_on_axis(end, ends)).join("…"))
        };
        let set_colour = move |event| {
            let colour = from_hexadecimal(&event_target_value(&event));
            viewport.change(|scene, view| scene.restyle(view, channel, |style| style.colour = colour));
        };
        view! {
            <li>
                <input
                    type="checkbox"
                    aria-label=move || format!("Show {}", name.get())
                    prop:checked=is_shown
                    disabled=move || !is_shown() && self.is_full()
                    on:change=move |_| viewport.change(|scene, view| scene.toggle_channel(view, channel))
                />
                <input type="color" aria-label=move || format!("Colour of {}", name.get()) prop:value=colour on:input=set_colour />
                <button
                    title="Show its histogram and window"
                    aria-pressed=move || is_current().to_string()
                    on:click=move |_| self.set_current(Some(channel))
                >
                    <span class="clipped">{name}</span>
                    <span class="figure">{window}</span>
                </button>
            </li>
        }
    }

    /// The current channel's name. Emptied, it has the source's name again.
    fn name_field(self) -> impl IntoView {
        let name = move || {
            let current = self.selection.read().current;
            self.read(|scene, view, image| scene.given_name(view, image, current)).unwrap_or_default()
        };
        let on_change = move |event| {
            let typed = Some(event_target_value(&event).trim().to_owned()).filter(|name| !name.is_empty());
            self.app.viewport.change(|scene, view| {
                let current = scene.channel(view, self.image);
                scene.restyle(view, current, |style| style.name = typed);
            });
        };
        view! {
            <label class="control">
                "name"
                <input class="field name" aria-label="Name of the channel" prop:value=name on:change=on_change />
            </label>
        }
    }
}
