//! The "Features" section of the Sample tab, which chooses how the vectors of a feature map become colours.

use leptos::prelude::*;
use patchlens_view::link::View;

use crate::state::App;
use crate::state::feature_maps::FeatureMaps;
use crate::ui::widgets::{choice_button, number_field};

const COMPONENTS_HINT: &str = "Red, green and blue are the first three principal components.";
const SIMILARITY_HINT: &str = "Click a cell. The brighter another is, the greater the cosine between them.";

/// The section's three choices.
#[derive(Clone, Copy, PartialEq)]
enum ColourBy {
    Components,
    Channel,
    Similarity,
}

impl ColourBy {
    fn of(view: &View) -> Self {
        if view.shows_similarity {
            Self::Similarity
        } else if view.feature.is_some() {
            Self::Channel
        } else {
            Self::Components
        }
    }

    fn apply(self, view: &mut View) {
        view.shows_similarity = self == Self::Similarity;
        view.feature = if self == Self::Channel { Some(0) } else { None };
    }
}

/// Shows nothing unless the sample has a map with more than one channel.
#[component]
pub(super) fn FeatureColours(app: App, maps: FeatureMaps) -> impl IntoView {
    let channel_count =
        Memo::new(move |_| maps.list().iter().map(|map| map.info.vector_len).max().filter(|&count| count > 1));
    let colour_by = Memo::new(move |_| app.view.with(ColourBy::of));
    let button = move |choice: ColourBy, label| {
        choice_button(label, move || colour_by.get() == choice, move || app.view.update(|view| choice.apply(view)))
    };
    move || {
        let channel_count = channel_count.get()?;
        let detail = move || match colour_by.get() {
            ColourBy::Components => view! { <p class="muted">{COMPONENTS_HINT}</p> }.into_any(),
            ColourBy::Channel => channel_slider(app, channel_count - 1).into_any(),
            ColourBy::Similarity => view! { <p class="muted">{SIMILARITY_HINT}</p> }.into_any(),
        };
        Some(view! {
            <section>
                <h2>"Features" <span class="figure">{format!("{channel_count} channels")}</span></h2>
                <div class="choices">
                    {button(ColourBy::Components, "PCA")}
                    {button(ColourBy::Channel, "Channel")}
                    {button(ColourBy::Similarity, "Similarity")}
                </div>
                {detail}
            </section>
        })
    }
}

fn channel_slider(app: App, last_channel: usize) -> impl IntoView {
    let channel = move || app.view.read().feature.unwrap_or(0).to_string();
    let set_channel = move |channel: usize| app.view.write().feature = Some(channel.min(last_channel));
    let on_input = move |event| {
        if let Ok(channel) = event_target_value(&event).parse() {
            set_channel(channel);
        }
    };
    view! {
        <div class="control">
            <input
                type="range"
                aria-label="Feature channel"
                min="0"
                max=last_channel
                prop:value=channel
                on:input=on_input
            />
            {number_field("Number of the feature channel", channel, set_channel)}
        </div>
    }
}
