//! Deciding whether the facts that a store holds of a field are also those of a value.

use patchlens_compute::{Moments, Op};
use patchlens_dataset::Field;
use patchlens_dataset::facts::{StoredFacts, counted_axes, counted_channels, occupied_range};

use super::labelled_voxel::{CountedAxis, CountedLabels};
use crate::plan::emit::spatial::is_identity;
use crate::plan::geometry::{Axis, ONE};
use crate::plan::value::{Base, UnreadField, Value};

/// The stored moments of a [subject](super::subject::Subject), for each index along `group_axis` or else for all.
pub(super) fn moments(value: &Value, group_axis: Option<usize>) -> Option<Vec<Moments>> {
    let Base::Unread(UnreadField { field, fold: None, .. }) = &value.base else { return None };
    let facts = StoredFacts::of(field)?;
    if !is_identity(&value.geometry) || !only_hides_invalid(value, field) {
        return None;
    }
    let Some(axis) = group_axis else { return Some(vec![facts.moments?]) };
    let is_channels = value.geometry.axes[axis].base_axis() == field.geometry.axis('c');
    (is_channels && !facts.channel_moments.is_empty()).then(|| facts.channel_moments.clone())
}

/// Whether all that is pending on a value is to turn the field's invalid elements, if it has any, into NaN.
fn only_hides_invalid(value: &Value, field: &Field) -> bool {
    let ops = value.pending.ops.as_deref().unwrap_or_default();
    let has_expected_ops = match (field.invalid(), ops) {
        (None, []) => true,
        (Some(marker), [Op::Remap { pairs, nan, other: None }]) if nan.is_nan() => match pairs[..] {
            [] => marker.is_nan(),
            [[from, to]] => from == marker as f32 && to.is_nan(),
            _ => false,
        },
        _ => false,
    };
    has_expected_ops && value.pending.cast.is_none() && value.invalid.are_nan == field.invalid().is_some()
}

/// The stored counts of labels whose background has been dropped. They hold if the labels are the field's own, in any
/// orientation, and any crop or padding has left all of them in.
pub(super) fn label_counts(labels: &Value) -> patchlens_formats::Result<Option<CountedLabels>> {
    let Base::Unread(unread) = &labels.base else { return Ok(None) };
    let Some(facts) = StoredFacts::of(&unread.field) else { return Ok(None) };
    if !has_labels_of_field(labels, &unread.field) || !has_counted_channels(labels, unread) {
        return Ok(None);
    }
    let Some(axes) = axes_in_counts(labels, &unread.field) else { return Ok(None) };
    let Some(counts) = facts.label_counts()? else { return Ok(None) };
    let has_every_label = axes.iter().all(|axis| {
        let Some(occupied) = occupied_range(&counts.planes[axis.walk.axis]) else { return true };
        let len = labels.geometry.len_of(axis.in_value) as i64;
        [occupied.start, occupied.end - 1].iter().all(|&end| (0..len).contains(&axis.index_in_value(end as u64)))
    });
    Ok(has_every_label.then_some(CountedLabels { counts, axes }))
}

/// Whether an element of the value has a label exactly if the field's element has one.
fn has_labels_of_field(labels: &Value, field: &Field) -> bool {
    let is_marker = |number: f64| field.invalid().is_some_and(|marker| marker.to_bits() == number.to_bits());
    let keeps_marker = labels.invalid.marker.map_or(field.invalid().is_none(), is_marker) && !labels.invalid.are_nan;
    let keeps_zeros = labels.pending.ops.iter().flatten().all(|op| *op == Op::NonZero && field.invalid().is_none());
    let has_empty_fill = labels.geometry.fill.is_none_or(|fill| fill == 0.0 || is_marker(fill));
    keeps_marker && keeps_zeros && has_empty_fill && labels.pending.cast.is_none()
}

/// Whether the value has just those of the field's channels that the store has counted.
fn has_counted_channels(labels: &Value, unread: &UnreadField) -> bool {
    let geometry = &labels.geometry;
    let channels = counted_channels(&unread.field);
    let field_axis = unread.field.geometry.axis('c');
    if let Some((folded_axis, _)) = unread.fold {
        return Some(folded_axis) == field_axis && channels.start == 0 && geometry.axis('c').is_none();
    }
    let Some(field_axis) = field_axis else { return geometry.axis('c').is_none_or(|axis| geometry.len_of(axis) == 1) };
    let has_all = match geometry.axis('c').map(|axis| &geometry.axes[axis]) {
        Some(axis) => axis.base_axis() == Some(field_axis) && axis.len as u64 == channels.end - channels.start,
        None => channels.end - channels.start == 1,
    };
    has_all && geometry.origin[field_axis] == channels.start as i64 * ONE
}

/// How the value's axes, apart from its channels, run along the counted axes. It is `None` unless each follows one.
fn axes_in_counts(labels: &Value, field: &Field) -> Option<Vec<CountedAxis>> {
    let geometry = &labels.geometry;
    let counted = counted_axes(field);
    let mut axes = Vec::new();
    for (in_value, axis) in geometry.axes.iter().enumerate().filter(|(_, axis)| axis.letter != 'c') {
        let followed = counted.iter().position(|&base_axis| follows(axis, base_axis));
        let Some(in_counts) = followed else {
            if axis.len == 1 {
                continue;
            }
            return None;
        };
        let base_axis = counted[in_counts];
        axes.push(CountedAxis::new(
            in_value,
            in_counts,
            axis.direction[base_axis] < 0,
            geometry.origin[base_axis] / ONE,
        ));
    }
    let is_followed_once = |in_counts: usize| axes.iter().filter(|axis| axis.walk.axis == in_counts).count() == 1;
    let starts_on_a_voxel = |(base_axis, &origin): (usize, &i64)| {
        let may_be_moved = counted.contains(&base_axis) || Some(base_axis) == field.geometry.axis('c');
        origin % ONE == 0 && (may_be_moved || origin == 0)
    };
    let fits = (0..counted.len()).all(is_followed_once) && geometry.origin.iter().enumerate().all(starts_on_a_voxel);
    fits.then_some(axes)
}

/// Whether an axis moves along `base_axis` alone, by one element a step in either direction.
fn follows(axis: &Axis, base_axis: usize) -> bool {
    let expected = |other: usize| if other == base_axis { ONE } else { 0 };
    axis.direction.iter().enumerate().all(|(other, step)| step.abs() == expected(other))
}
