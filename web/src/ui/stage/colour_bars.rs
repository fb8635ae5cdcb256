//! The bars in a pane's corner that say which values its colours stand for.

use leptos::prelude::*;
use patchlens_protocol::{COLOUR_CHANNEL, ChannelMode};
use patchlens_view::colours::{gradient, shades_of};
use patchlens_view::pixels::{HEAT_COLOUR_MAP, HeatMap};
use patchlens_view::scene::SlicePane;
use patchlens_view::{number_on_axis, per_cent};

use crate::state::App;
use crate::state::feature_maps::FeatureMap;

/// The colours of the three principal components.
const PRIMARIES: [[u8; 3]; 3] = [[255, 0, 0], [0, 255, 0], [0, 0, 255]];

pub(super) struct ColourBar {
    /// The texts at its low and its high end.
    ends: [String; 2],
    /// A CSS gradient.
    colours: String,
}

impl ColourBar {
    fn new(range: [f64; 2], colours: String) -> Self {
        Self { ends: range.map(|end| number_on_axis(end, range)), colours }
    }

    pub(super) fn of_heat_map(heat_map: &HeatMap) -> Self {
        let peak = format!("{} of draws", per_cent(heat_map.peak.into()));
        Self { ends: ["0".into(), peak], colours: gradient(HEAT_COLOUR_MAP) }
    }

    /// One bar for single values, or one for each principal component.
    pub(super) fn of_feature_map(map: &FeatureMap) -> Vec<Self> {
        match map.info.ranges[..] {
            [range] => vec![Self::new(range, gradient(map.colour_map))],
            ref ranges => {
                ranges.iter().zip(PRIMARIES).map(|(&range, colour)| Self::new(range, shades_of(colour))).collect()
            }
        }
    }

    /// The bar of a depth image, or of an image or a channel that lies beside others with other windows.
    pub(super) fn of_slice(app: App, pane: SlicePane) -> Option<Self> {
        let scene = app.viewport.scene.get()?;
        let image = pane.image?;
        let layer = scene.info.layers.get(image)?;
        let view = app.view.read();
        if let Some(channel) = pane.channel {
            let colours = shades_of(scene.channel_colour(&view, image, channel));
            return Some(Self::new(scene.channel_window(&view, image, channel), colours));
        }
        let selection = scene.selection(&view, image);
        let uses_colour_map = selection.mode == ChannelMode::Single && selection.current != COLOUR_CHANNEL;
        let is_compared = scene.is_among_modalities(image) && !scene.has_three_planes();
        if !uses_colour_map || !(layer.is_depth || is_compared) {
            return None;
        }
        Some(Self::new(scene.window(&view, image), gradient(app.viewport.colour_map())))
    }
}

pub(super) fn colour_bars(bars: Vec<ColourBar>) -> Option<impl IntoView> {
    if bars.is_empty() {
        return None;
    }
    let rows = bars.into_iter().map(|ColourBar { ends: [low, high], colours }| {
        view! {
            <span>{low}</span>
            <span class="colours" style:background=colours></span>
            <span>{high}</span>
        }
    });
    Some(view! { <div class="colour-bar figure">{rows.collect_view()}</div> })
}
