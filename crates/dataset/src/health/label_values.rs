//! The health checks for labels whose values are no ids: fractions, intensities, colours without a class, and channels
//! that do not fit the field's encoding.

use std::collections::BTreeSet;

use super::checker::{Checker, Flagged, MeasuredArray, MeasuredField};
use crate::labels::Colour;
use crate::statistics::Statistics;
use crate::{LAYOUT_FILE, LabelEncoding, Meaning, abridged};

/// A dataset may mark one or two things with negative ids. More of them are intensities, such as those of CT.
const MAX_NEGATIVE_IDS: usize = 8;

/// Checks the values of a field of labels. Returns the field with only those arrays whose ids mean something.
pub(super) fn check<'a>(checker: &mut Checker, field: &MeasuredField<'a>) -> MeasuredField<'a> {
    let name = field.name;
    let mut fractional = Vec::new();
    let mut misfits = Vec::new();
    let mut intensities = Vec::new();
    let mut sound = Vec::new();
    for array in &field.arrays {
        let statistics = &array.measurements.statistics;
        let flagged = |detail: String| Flagged::with_detail(array.sample, detail);
        if statistics.flaws.fractional > 0 {
            fractional.push(flagged(format!("{} such values", statistics.flaws.fractional)));
        } else if statistics.flaws.misfits > 0 {
            let expected = statistics.encoding.unwrap_or(LabelEncoding::Ids).description();
            misfits.push(flagged(format!("it should have {expected}")));
        } else if looks_like_intensities(statistics, field.meaning) {
            intensities.push(flagged(format!("{} different values", statistics.classes.len())));
        } else {
            sound.push(*array);
        }
    }
    let problem =
        format!("`{name}` has values that are no whole numbers, as probabilities or a smoothly resized mask do");
    checker.warning("fractional", &problem, fractional);
    let problem = format!("the channels of `{name}` do not fit its encoding; state `encoding` in a {LAYOUT_FILE}");
    checker.error("encoding", &problem, misfits);
    let problem = format!("`{name}` looks like an image or a smoothly resized mask, and not like ids");
    checker.warning("intensities", &problem, intensities);

    if field.meaning.classes.is_empty() && !sound.is_empty() && sound.iter().all(has_one_channel_set_everywhere) {
        checker.report.notes.push(format!(
            "every voxel of `{name}` has a channel set, and the first channel counts as class 1, so nothing is \
             background; name the channels in a {LAYOUT_FILE}, as in classes = [\"background\", \"liver\"]"
        ));
    }

    check_colours(checker, field);
    if !field.meaning.colours.is_empty() {
        sound.retain(|array| unnamed_colours(array).next().is_none());
    }
    MeasuredField { arrays: sound, ..*field }
}

/// Whether labels with a channel for each class mark as many voxels as they have, as those of `np.eye(n)[ids]` do.
fn has_one_channel_set_everywhere(array: &MeasuredArray) -> bool {
    let measurements = array.measurements;
    let marked: u64 = measurements.statistics.classes.iter().map(|&(_, voxels)| voxels).sum();
    let channels = measurements.axis_len('c').unwrap_or(1);
    measurements.statistics.encoding == Some(LabelEncoding::Channels)
        && marked * channels == measurements.shape.iter().product::<u64>()
}

fn looks_like_intensities(statistics: &Statistics, meaning: &Meaning) -> bool {
    let ids = || statistics.classes.iter().map(|&(id, _)| id);
    let are_all_declared = ids().all(|id| meaning.class_name(id).is_some() || Some(id as f64) == meaning.invalid);
    !are_all_declared && (statistics.flaws.is_rough || ids().filter(|&id| id < 0).count() > MAX_NEGATIVE_IDS)
}

/// The ids of those colours of an array that no class has.
fn unnamed_colours<'a>(array: &MeasuredArray<'a>) -> impl Iterator<Item = i64> + use<'a> {
    let statistics = &array.measurements.statistics;
    let holds_colours = statistics.encoding == Some(LabelEncoding::Colours);
    statistics.classes.iter().map(|&(id, _)| id).filter(move |&id| holds_colours && Colour::is_unnamed_id(id))
}

fn check_colours(checker: &mut Checker, field: &MeasuredField) {
    let name = field.name;
    let ids: BTreeSet<i64> = field.arrays.iter().flat_map(unnamed_colours).collect();
    let colours = abridged(ids.into_iter().filter_map(Colour::name_of_unnamed_id));
    let arrays = field.arrays.iter().filter(|array| unnamed_colours(array).next().is_some());
    let flagged = arrays.map(|array| Flagged::new(array.sample));
    if field.meaning.colours.is_empty() {
        let problem = format!("`{name}` has colours, which need names as `colours` in a {LAYOUT_FILE}: {colours}");
        checker.warning("colour", &problem, flagged);
    } else {
        checker.error("colour", &format!("`{name}` has colours that the layout's `colours` lack: {colours}"), flagged);
    }
}
