//! Which of an image's channels are shown, and the name, colour and window of each.
//!
//! Each of those comes from the user if they have chosen it, else from the image's file, and else from a default. The
//! page and the worker that measures the channels both go by [`ImageChannels::select`].

use std::collections::BTreeMap;

use patchlens_protocol::{COLOUR_CHANNEL, ChannelMode, ChosenChannel, LayerInfo, StatedChannel, Subject};

use crate::array_view::Mode;
use crate::link::View;
use crate::scene::{MAX_SLICE_PANES, Scene, colour_range, widened};

/// The most channels that a composite adds together. The slices' shader has this many textures.
pub const MAX_COMPOSITE_CHANNELS: usize = 8;

/// The colours of channels that have none, which repeat. Magenta comes late, since it also marks NaN.
const DEFAULT_COLOURS: [[u8; 3]; 8] = [
    [255, 0, 0],
    [0, 255, 0],
    [0, 0, 255],
    [255, 255, 0],
    [0, 255, 255],
    [255, 128, 0],
    [255, 0, 255],
    [255, 255, 255],
];

/// How many channels are shown at first, if the file gives them no colours.
const DEFAULT_SHOWN_COUNT: usize = 4;

/// Names one channel of one image.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChannelKey {
    pub image: String,
    pub channel: u64,
}

/// What the user has chosen for one channel.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChannelStyle {
    pub name: Option<String>,
    pub colour: Option<[u8; 3]>,
    pub window: Option<[f64; 2]>,
}

pub type ChannelStyles = BTreeMap<ChannelKey, ChannelStyle>;

/// The channels that an image has.
pub struct ImageChannels<'a> {
    pub count: u64,
    /// Whether they may be red, green and blue.
    pub is_colour: bool,
    pub stated: &'a [StatedChannel],
}

/// The channels that an image shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChannelSelection {
    pub mode: ChannelMode,
    /// The channel that the histogram, the window's controls and the 3-D pane are about. It may be [`COLOUR_CHANNEL`].
    pub current: u64,
    /// The channels that are drawn, in ascending order.
    pub shown: Vec<u64>,
}

/// The most channels that `mode` shows at once.
pub fn max_shown(mode: ChannelMode) -> usize {
    match mode {
        ChannelMode::Single => 1,
        ChannelMode::Composite => MAX_COMPOSITE_CHANNELS,
        ChannelMode::Split => MAX_SLICE_PANES,
    }
}

impl<'a> ImageChannels<'a> {
    pub fn of(layer: &'a LayerInfo) -> Self {
        Self { count: layer.channels, is_colour: layer.is_colour, stated: &layer.stated_channels }
    }

    fn stated(&self, channel: u64) -> Option<&'a StatedChannel> {
        self.stated.get(usize::try_from(channel).ok()?)
    }

    fn has_colours(&self) -> bool {
        self.stated.iter().any(|channel| channel.colour.is_some())
    }

    /// Whether there is any mode but [`ChannelMode::Single`] to choose.
    pub fn has_modes(&self) -> bool {
        self.count > 1 || self.has_colours()
    }

    /// What the image shows if the user has chosen nothing.
    pub fn select_default(&self) -> ChannelSelection {
        self.select(&ChosenChannel::default())
    }

    pub fn select(&self, chosen: &ChosenChannel) -> ChannelSelection {
        let default_mode = if self.has_colours() { ChannelMode::Composite } else { ChannelMode::Single };
        let mode = chosen.mode.filter(|_| self.has_modes()).unwrap_or(default_mode);
        let current = chosen.channel.map(|channel| channel.min(self.count.saturating_sub(1)));
        if mode == ChannelMode::Single {
            let current = current.unwrap_or(if self.is_colour { COLOUR_CHANNEL } else { 0 });
            return ChannelSelection { mode, current, shown: vec![current] };
        }
        let mut shown = chosen.shown.clone().unwrap_or_else(|| self.shown_at_first());
        shown.retain(|&channel| channel < self.count);
        shown.sort_unstable();
        shown.dedup();
        shown.truncate(max_shown(mode));
        ChannelSelection { mode, current: current.or(shown.first().copied()).unwrap_or(0), shown }
    }

    fn shown_at_first(&self) -> Vec<u64> {
        let is_active = |&channel: &u64| self.stated(channel).is_none_or(|stated| !stated.is_hidden);
        let limit = if self.has_colours() { MAX_COMPOSITE_CHANNELS } else { DEFAULT_SHOWN_COUNT };
        let active: Vec<u64> = (0..self.count).filter(is_active).take(limit).collect();
        if active.is_empty() { vec![0] } else { active }
    }
}

impl View {
    /// Whether the view says how to draw one picture, and nothing of several channels or images. Links from before
    /// those could be shown are like this. So that they show the same as ever, a file's windows and colours do not
    /// apply to them, and images that are alike share one window.
    pub fn is_plain(&self) -> bool {
        let has_plain_choice = self.channel.is_some() || self.window.is_some() || self.colour_map.is_some();
        has_plain_choice && self.channel_mode.is_none() && self.compared_plane.is_none()
    }

    /// As [`Self::is_plain`]. An array that was asked for as a heat map, a volume or RGB is plain too.
    pub(crate) fn is_plain_for(&self, subject: &Subject) -> bool {
        let has_plain_mode =
            matches!(subject, Subject::Array { .. }) && self.mode.is_some_and(|mode| mode != Mode::Channels);
        self.is_plain() || (has_plain_mode && self.channel_mode.is_none())
    }

    /// The choices that decide which channels of `subject` are shown.
    pub fn chosen_channel(&self, subject: &Subject) -> ChosenChannel {
        ChosenChannel {
            image: self.image.clone(),
            mode: if self.is_plain_for(subject) { Some(ChannelMode::Single) } else { self.channel_mode },
            channel: self.channel,
            shown: self.shown_channels.clone(),
        }
    }
}

impl Scene {
    pub fn selection(&self, view: &View, layer: usize) -> ChannelSelection {
        let channels = ImageChannels::of(&self.info.layers[layer]);
        if Some(self.leader(layer)) == self.image {
            channels.select(&view.chosen_channel(&self.info.subject))
        } else {
            channels.select_default()
        }
    }

    /// The current channel of `layer`, which may be [`COLOUR_CHANNEL`].
    pub fn channel(&self, view: &View, layer: usize) -> u64 {
        self.selection(view, layer).current
    }

    fn channel_key(&self, layer: usize, channel: u64) -> ChannelKey {
        ChannelKey { image: self.info.layers[layer].name.clone(), channel }
    }

    fn style<'a>(&self, view: &'a View, layer: usize, channel: u64) -> Option<&'a ChannelStyle> {
        view.channel_styles.get(&self.channel_key(layer, channel))
    }

    fn stated(&self, layer: usize, channel: u64) -> Option<&StatedChannel> {
        ImageChannels::of(&self.info.layers[layer]).stated(channel)
    }

    /// The name that the user or the source has given to a channel.
    pub fn given_name(&self, view: &View, layer: usize, channel: u64) -> Option<String> {
        let chosen = self.style(view, layer, channel).and_then(|style| style.name.clone());
        chosen.or_else(|| self.stated(layer, channel)?.name.clone())
    }

    pub fn channel_name(&self, view: &View, layer: usize, channel: u64) -> String {
        self.given_name(view, layer, channel).unwrap_or_else(|| format!("channel {channel}"))
    }

    pub fn channel_colour(&self, view: &View, layer: usize, channel: u64) -> [u8; 3] {
        let chosen = self.style(view, layer, channel).and_then(|style| style.colour);
        let given = chosen.or_else(|| self.stated(layer, channel)?.colour);
        given.unwrap_or(DEFAULT_COLOURS[(channel % DEFAULT_COLOURS.len() as u64) as usize])
    }

    /// Whether `layer` is a measurement of its own, such as an MRI sequence. The views of a stereo pair, depths and
    /// photographs are instead compared in one window.
    pub fn is_modality(&self, layer: usize) -> bool {
        let info = &self.info.layers[layer];
        let channels = ImageChannels::of(info);
        !info.is_labels && !info.is_depth && info.pair_side.is_none() && (!info.is_colour || channels.has_colours())
    }

    /// Whether the sample has other modalities that `layer` must be told from.
    pub fn is_among_modalities(&self, layer: usize) -> bool {
        let is_other_modality = |other: usize| other != layer && self.is_modality(other);
        self.is_modality(layer) && (0..self.info.layers.len()).any(is_other_modality)
    }

    /// The layer whose windows `layer` uses.
    fn window_owner(&self, layer: usize) -> usize {
        if self.is_modality(layer) { layer } else { self.leader(layer) }
    }

    /// The window that the user has chosen for a channel.
    pub fn chosen_window(&self, view: &View, layer: usize, channel: u64) -> Option<[f64; 2]> {
        let own = self.style(view, self.window_owner(layer), channel).and_then(|style| style.window);
        let is_beside_others = self.is_modality(layer) && !view.is_plain_for(&self.info.subject);
        let follows = if is_beside_others { layer } else { self.leader(layer) };
        let takes_view_window = Some(follows) == self.image && self.selection(view, layer).mode == ChannelMode::Single;
        own.or(view.window.filter(|_| takes_view_window))
    }

    /// The values of a channel that get the two ends of its colours.
    pub fn channel_window(&self, view: &View, layer: usize, channel: u64) -> [f64; 2] {
        if let Some(window) = self.chosen_window(view, layer, channel) {
            return widened(window);
        }
        if view.is_plain_for(&self.info.subject) {
            return widened(self.info.layers[self.leader(layer)].window);
        }
        let owner = self.window_owner(layer);
        let info = &self.info.layers[owner];
        let stated = self.stated(owner, channel).and_then(|stated| stated.window);
        widened(stated.or(info.measured_windows.get(&channel).copied()).unwrap_or(info.window))
    }

    /// The window of the current channel of `layer`.
    pub fn window(&self, view: &View, layer: usize) -> [f64; 2] {
        self.channel_window(view, layer, self.channel(view, layer))
    }

    /// A channel's window in the units of its bricks, which hold colours as fractions of [`colour_range`].
    pub fn brick_window(&self, view: &View, layer: usize, channel: u64) -> [f64; 2] {
        let window = self.channel_window(view, layer, channel);
        if channel != COLOUR_CHANNEL {
            return window;
        }
        let [low, high] = colour_range(&self.info.layers[layer]);
        window.map(|end| (end - low) / (high - low))
    }

    /// Whether the chosen image's current window is one of several, or overrides its file's. It is then kept under the
    /// image's name and the channel's number, and otherwise as the view's one window.
    fn has_keyed_window(&self, view: &View, image: usize) -> bool {
        let info = &self.info.layers[image];
        let has_several = info.channels > 1 || self.is_among_modalities(image);
        let has_file_settings =
            self.stated(image, 0).is_some_and(|stated| stated.window.is_some() || stated.colour.is_some());
        self.channel(view, image) != COLOUR_CHANNEL && (has_several || has_file_settings)
    }

    /// Writes down the chosen image's mode, and gives the view's one window to the channel that has it. This comes
    /// before any change of channel, mode or colour map, which would otherwise make the view [plain](View::is_plain).
    pub fn keep_channels(&self, view: &mut View) {
        let Some(image) = self.image.filter(|&image| self.has_keyed_window(view, image)) else { return };
        let ChannelSelection { mode, current, .. } = self.selection(view, image);
        view.channel_mode = Some(mode);
        if let Some(window) = view.window.take() {
            self.restyle(view, current, |style| style.window = style.window.or(Some(window)));
        }
    }

    /// Sets the window of the chosen image's current channel. `None` gives it its first window again.
    pub fn set_window(&self, view: &mut View, window: Option<[f64; 2]>) {
        let Some(image) = self.image.filter(|&image| self.has_keyed_window(view, image)) else {
            view.window = window;
            return;
        };
        if view.window.is_some() {
            self.keep_channels(view);
        }
        let current = self.channel(view, image);
        self.restyle(view, current, |style| style.window = window);
    }

    /// Changes what the user has chosen for a channel of the chosen image.
    pub fn restyle(&self, view: &mut View, channel: u64, change: impl FnOnce(&mut ChannelStyle)) {
        let Some(image) = self.image else { return };
        change(view.channel_styles.entry(self.channel_key(image, channel)).or_default());
        view.channel_styles.retain(|_, style| *style != ChannelStyle::default());
    }

    /// Adds a channel to those that the chosen image shows, or takes it away.
    pub fn toggle_channel(&self, view: &mut View, channel: u64) {
        let Some(image) = self.image else { return };
        let mut shown = self.selection(view, image).shown;
        match shown.binary_search(&channel) {
            Ok(index) => _ = shown.remove(index),
            Err(index) => shown.insert(index, channel),
        }
        self.keep_channels(view);
        view.shown_channels = Some(shown);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::tests::{FLAT, image, scene};

    fn stained() -> LayerInfo {
        let stated = |colour, is_hidden| StatedChannel { name: None, colour, window: Some([5.0, 9.0]), is_hidden };
        let stated_channels = vec![stated(Some([0, 0, 9]), true), stated(None, false), stated(None, false)];
        LayerInfo { channels: 3, stated_channels, ..image("cells", FLAT) }
    }

    #[test]
    fn a_files_settings_apply_unless_the_link_is_plain() {
        for (query, shown, window) in [
            ("", vec![1, 2], [5.0, 9.0]),
            ("channel=2", vec![2], [0.0, 51.0]),
            ("colours=magma", vec![0], [0.0, 51.0]),
            ("window=1,2", vec![0], [1.0, 2.0]),
            ("channels=single&channel=2", vec![2], [5.0, 9.0]),
            ("channels=composite&shown=9,2,0,2&window.cells.0=3,4", vec![0, 2], [3.0, 4.0]),
            ("channels=split&shown=none", vec![], [5.0, 9.0]),
        ] {
            let view = View::from_query(query);
            let scene = scene(vec![stained()], &view);
            assert_eq!((scene.selection(&view, 0).shown, scene.window(&view, 0)), (shown, window), "{query}");
        }
    }

    #[test]
    fn a_window_stays_with_its_channel() {
        let mut view = View::from_query("channel=1&window=1,2");
        let scene = scene(vec![stained()], &view);
        scene.keep_channels(&mut view);
        view.channel = Some(2);
        scene.set_window(&mut view, Some([3.0, 4.0]));
        let view = View::from_query(&view.to_query());
        assert_eq!(
            [0, 1, 2].map(|channel| scene.channel_window(&view, 0, channel)),
            [[5.0, 9.0], [1.0, 2.0], [3.0, 4.0]]
        );
    }

    #[test]
    fn modalities_have_their_own_windows_unless_the_link_is_plain() {
        let layers = || vec![image("t1", FLAT), LayerInfo { window: [7.0, 8.0], ..image("t2", FLAT) }];
        let mut view = View::default();
        let scene = scene(layers(), &view);
        scene.set_window(&mut view, Some([1.0, 2.0]));
        assert_eq!([0, 1].map(|layer| scene.window(&view, layer)), [[1.0, 2.0], [7.0, 8.0]]);
        let plain = View::from_query("window=1,2");
        assert_eq!([0, 1].map(|layer| scene.window(&plain, layer)), [[1.0, 2.0]; 2]);
    }

    #[test]
    fn volumes_and_channels_lie_side_by_side_in_one_plane() {
        let panes = |query: &str, layers| scene(layers, &View::from_query(query)).slice_panes();
        let compared = panes("compare=1", vec![image("t1", [8; 3]), image("small", [4; 3]), image("t2", [8; 3])]);
        assert_eq!(
            Vec::from_iter(compared.iter().map(|pane| (pane.image, pane.plane.normal))),
            [(Some(0), 1), (Some(2), 1)]
        );
        assert_eq!(panes("compare=1", vec![image("alone", [8; 3])]).len(), 3);
        let split = panes("channels=split&shown=0,1,2,5,6", vec![LayerInfo { channels: 9, ..image("scan", [8; 3]) }]);
        assert_eq!(Vec::from_iter(split.iter().filter_map(|pane| pane.channel)), [0, 1, 2, 5]);
    }
}
