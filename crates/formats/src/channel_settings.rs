//! How a microscope's file says that its channels are to be shown. None of this changes a value.

use serde::{Deserialize, Serialize};

/// What a file says of one channel. A store keeps this as JSON, so no key may be renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChannelSettings {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Red, green and blue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub colour: Option<[u8; 3]>,
    /// The values that are drawn as black and as the full colour.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<[f64; 2]>,
    /// Whether a composite leaves the channel out at first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    /// The file's own words for the settings that it has but that cannot be used, such as `color`.
    #[serde(skip)]
    pub unusable: Vec<&'static str>,
}

/// A warning names this many unusable settings, and counts the rest.
const MAX_NAMED_SETTINGS: usize = 4;

/// Says what is ignored of the settings that a file lists for an image with `channel_count` channels.
pub(crate) fn warning_of_ignored(listed: &[ChannelSettings], channel_count: u64) -> Option<String> {
    if !listed.is_empty() && listed.len() as u64 != channel_count {
        let len = listed.len();
        return Some(format!(
            "The file's channel settings are ignored: their number is {len}, and that of the channels is {channel_count}."
        ));
    }
    let mut names = Vec::new();
    for (channel, settings) in listed.iter().enumerate() {
        names.extend(settings.unusable.iter().map(|key| format!("`{key}` of channel {channel}")));
    }
    if names.len() > MAX_NAMED_SETTINGS {
        let rest = names.split_off(MAX_NAMED_SETTINGS);
        names.push(format!("and {} more", rest.len()));
    }
    (!names.is_empty()).then(|| format!("Malformed in the file, and so ignored: {}.", names.join(", ")))
}

/// A file's list of channels without what writers fill in when they know nothing: blank names, and greys for all the
/// colours. The list is empty if nothing else is stated.
pub(crate) fn without_placeholders(mut channels: Vec<ChannelSettings>) -> Vec<ChannelSettings> {
    let is_grey = |[red, green, blue]: [u8; 3]| red == green && green == blue;
    let are_all_grey = channels.iter().all(|channel| channel.colour.is_none_or(is_grey));
    for channel in &mut channels {
        channel.name = channel.name.take().filter(|name| !name.trim().is_empty());
        if are_all_grey {
            channel.colour = None;
        }
    }
    if channels.iter().all(|channel| *channel == ChannelSettings::default()) { Vec::new() } else { channels }
}
