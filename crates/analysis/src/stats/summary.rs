//! Turns a field's tally into the figures that are shown. These types are also the JSON of `patchlens stats`.

use patchlens_dataset::{Meaning, Result, abridged};
use serde::Serialize;

use super::moments::Moments;
use super::tally::{Channel, FieldTally, Grid};
use crate::percentile::percentile_of;
use crate::{background_doubt, refusal};

/// A figure for each channel. It is `None` for a channel without a valid value.
pub type ByChannel = Vec<Option<f64>>;

#[derive(Serialize)]
pub struct FieldStats {
    /// How many samples have the field.
    pub samples: usize,
    #[serde(flatten)]
    pub values: Option<Values>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub foreground: Option<Foreground>,
    pub shapes: ByAxis,
    pub spacings: Option<ByAxis>,
    /// The unit of the spacings.
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classes: Option<Vec<Class>>,
}

#[derive(Serialize)]
pub struct Values {
    pub mean: ByChannel,
    pub std: ByChannel,
    pub min: ByChannel,
    pub max: ByChannel,
}

/// The values of the voxels that the true labels give a class.
#[derive(Serialize)]
pub struct Foreground {
    #[serde(flatten)]
    pub values: Values,
    #[serde(rename = "p0.5")]
    pub low_percentile: ByChannel,
    pub median: ByChannel,
    #[serde(rename = "p99.5")]
    pub high_percentile: ByChannel,
}

/// How a length varies among the samples, along each of `axes`.
#[derive(Default, Serialize)]
pub struct ByAxis {
    pub axes: String,
    pub min: Vec<f64>,
    pub median: Vec<f64>,
    pub max: Vec<f64>,
}

#[derive(Serialize)]
pub struct Class {
    pub id: i64,
    pub name: Option<String>,
    pub voxels: u64,
    /// Its share of all the voxels, background included.
    pub share: f64,
    /// How many samples have some of it.
    pub samples: u64,
}

impl FieldStats {
    pub(super) fn of(name: &str, meaning: &Meaning, tally: &FieldTally, notes: &mut Vec<String>) -> Result<Self> {
        if tally.left_out > 0 {
            notes.push(format!("left out the invalid, NaN and infinite values of `{name}`, {} in all", tally.left_out));
        }
        if tally.dtypes.len() > 1 {
            notes.push(format!("`{name}` mixes {}, whose values are taken as they are", abridged(&tally.dtypes)));
        }
        if let Some(cause) = &tally.uncounted {
            notes.push(format!("some classes are not counted, as `{name}` {cause}"));
        }
        let class_voxels: u64 = tally.classes.values().map(|count| count.voxels).sum();
        if tally.has_class_channels && meaning.classes.is_empty() && class_voxels == tally.labelled_voxels {
            notes.push(background_doubt(name));
        }
        let channels = united_channels(name, tally, notes)?;
        let has_foreground = channels.iter().any(|channel| channel.foreground.count > 0);
        Ok(Self {
            samples: tally.grids.len(),
            values: (!channels.is_empty()).then(|| Values::of(&channels, |channel| channel.all)),
            foreground: has_foreground.then(|| Foreground::of(&channels)),
            shapes: ByAxis::of(&tally.grids, |grid| Some(grid.shape.map(|len| len as f64))).unwrap_or_default(),
            spacings: ByAxis::of(&tally.grids, |grid| grid.spacing),
            unit: tally.grids.iter().find_map(|grid| grid.unit.clone()),
            classes: (tally.labelled_voxels > 0).then(|| classes(meaning, tally)),
        })
    }
}

/// The channels of all the samples together. Pictures that differ in theirs are taken as RGB, as Pillow converts them.
fn united_channels(name: &str, tally: &FieldTally, notes: &mut Vec<String>) -> Result<Vec<Channel>> {
    const RGB_CHANNELS: usize = 3;
    let groups = &tally.by_channel_count;
    if groups.len() <= 1 {
        return Ok(groups.values().next().cloned().unwrap_or_default());
    }
    let counts = abridged(groups.keys());
    if tally.has_arrays {
        return Err(refusal(
            name,
            format!("the samples differ in their number of channels ({counts}); select one kind"),
        ));
    }
    notes.push(format!("the pictures of `{name}` differ in their number of channels ({counts}), so all count as RGB"));
    let mut united = vec![Channel::default(); RGB_CHANNELS];
    for channels in groups.values() {
        let is_grey = channels.len() < RGB_CHANNELS;
        for (number, channel) in united.iter_mut().enumerate() {
            channel.merge(&channels[if is_grey { 0 } else { number }]);
        }
    }
    Ok(united)
}

fn classes(meaning: &Meaning, tally: &FieldTally) -> Vec<Class> {
    let mut ids = Vec::from_iter(meaning.class_ids().chain(tally.classes.keys().copied()));
    ids.sort_unstable();
    ids.dedup();
    let class = |id: i64| {
        let count = tally.classes.get(&id);
        let voxels = count.map_or(0, |count| count.voxels);
        Class {
            id,
            name: meaning.class_name(id).map(String::from),
            voxels,
            share: voxels as f64 / tally.labelled_voxels as f64,
            samples: count.map_or(0, |count| count.samples),
        }
    };
    ids.into_iter().map(class).collect()
}

impl Values {
    fn of(channels: &[Channel], moments_of: fn(&Channel) -> Moments) -> Self {
        let by_channel = |figure: fn(&Moments) -> f64| {
            channels.iter().map(moments_of).map(|moments| (moments.count > 0).then(|| figure(&moments))).collect()
        };
        Self {
            mean: by_channel(|moments| moments.mean),
            std: by_channel(Moments::std),
            min: by_channel(|moments| moments.min),
            max: by_channel(|moments| moments.max),
        }
    }
}

impl Foreground {
    fn of(channels: &[Channel]) -> Self {
        // The histogram rounds towards zero, which must not take a percentile out of the range of the values.
        let of_channel = |Channel { foreground, foreground_histogram, .. }: &Channel, percent| {
            Some(foreground_histogram.percentile(percent)?.clamp(foreground.min, foreground.max))
        };
        let percentiles = |percent| channels.iter().map(|channel| of_channel(channel, percent)).collect();
        Self {
            values: Values::of(channels, |channel| channel.foreground),
            low_percentile: percentiles(0.5),
            median: percentiles(50.0),
            high_percentile: percentiles(99.5),
        }
    }
}

impl ByAxis {
    /// `None` if no sample has such lengths.
    fn of(grids: &[Grid], lengths_of: fn(&Grid) -> Option<[f64; 3]>) -> Option<Self> {
        let mut summary = Self::default();
        for (axis, letter) in "xyz".chars().enumerate() {
            let with_axis = grids.iter().filter(|grid| grid.has_axis[axis]);
            let mut lengths: Vec<f64> = with_axis.filter_map(lengths_of).map(|lengths| lengths[axis]).collect();
            if !lengths.is_empty() {
                summary.axes.push(letter);
                summary.min.push(percentile_of(&mut lengths, 0.0));
                summary.median.push(percentile_of(&mut lengths, 50.0));
                summary.max.push(percentile_of(&mut lengths, 100.0));
            }
        }
        (!summary.axes.is_empty()).then_some(summary)
    }
}
