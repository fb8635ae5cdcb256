//! What the page needs to know of an image's channels: what the source says of them, and a window for each on show.

use std::collections::BTreeMap;

use patchlens_dataset::Field;
use patchlens_display::Layer;
use patchlens_protocol::{ChannelMode, StatedChannel};
use patchlens_view::channels::ChannelSelection;

use super::statistics::statistics_without_sky;
use crate::failure::Result;
use crate::fetcher::Fetcher;

/// The file's settings for each channel. A name that the dataset declares wins over the file's own.
pub(super) fn stated_channels(field: &Field) -> Vec<StatedChannel> {
    let names = &field.meaning.channel_names;
    let count = names.len().max(field.channel_settings.len());
    let stated = |channel: usize| {
        let settings = field.channel_settings.get(channel).cloned().unwrap_or_default();
        StatedChannel {
            name: names.get(channel).cloned().or(settings.name),
            colour: settings.colour,
            window: settings.window,
            is_hidden: settings.hidden,
        }
    };
    (0..count).map(stated).collect()
}

/// A window for each channel that is shown among several and has none in its file.
pub(super) async fn measured_windows(
    fetcher: &dyn Fetcher,
    layer: &Layer,
    selection: &ChannelSelection,
    near: Option<[u64; 3]>,
) -> Result<BTreeMap<u64, [f64; 2]>> {
    let mut windows = BTreeMap::new();
    if selection.mode == ChannelMode::Single {
        return Ok(windows);
    }
    for &channel in &selection.shown {
        let settings = layer.field.channel_settings.get(channel as usize);
        if settings.is_none_or(|settings| settings.window.is_none()) {
            let measured = statistics_without_sky(fetcher, &layer.narrowed_to(channel), None, near).await?;
            windows.insert(channel, measured.statistics.window);
        }
    }
    Ok(windows)
}
