//! Steps that choose, combine or join channels, which lie along the axis `c`.

use std::ops::RangeInclusive;

use patchlens_compute::{DType, Window};
use patchlens_dataset::LabelEncoding;

use crate::declare::{FIELD, FIELDS, INTO, MAX_LEN, declare_step, takes};
use crate::plan::{AxisPass, NamedValue, Planner, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

/// The position of a value's channel axis, which it must have.
fn channel_axis(value: &Value) -> ValueResult<usize> {
    value.geometry.axis('c').ok_or_else(|| format!("has no channels: it is {}", value.describe()).into())
}

/// Records that a value's channels no longer correspond to the classes that the dataset declares.
fn forget_classes(value: &mut Value) {
    if !value.meaning.class_pairs.is_empty() {
        value.meaning.class_pairs.clear();
        value.labels.has_lost_pairs = true;
    }
    value.labels.first_class = 1;
    value.labels.has_alpha = false;
}

declare_step! {
    /// Gives an image three channels along its last axis, as Pillow's `convert("RGB")` does: grey is repeated, and
    /// alpha is dropped.
    #[step(op = "rgb", works_on = FIELDS, result = INTO)]
    struct Rgb {}
}

impl Operation for Rgb {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        planner.change(step, |_, value| {
            value.labels.has_alpha = false;
            if value.geometry.axis('c').is_none_or(|axis| value.geometry.len_of(axis) < 3) {
                value.labels.encoding = LabelEncoding::Ids;
            }
            let geometry = &mut value.geometry;
            let Some(axis) = geometry.axis('c') else {
                geometry.broadcast('c', 3);
                return Ok(());
            };
            match geometry.len_of(axis) {
                // The image is grey, with or without alpha.
                1 | 2 => {
                    geometry.select(axis, 0);
                    geometry.broadcast('c', 3);
                }
                // The image is in colour, with or without alpha.
                3 | 4 => {
                    geometry.narrow(axis, 0, 3);
                    geometry.move_axis_last(axis);
                }
                count => return Err(format!("has {count} channels; choose three with `select_channels`").into()),
            }
            Ok(())
        })
    }
}

declare_step! {
    /// Keeps some channels, in the order given. To keep one and drop the axis, use `slice`.
    #[step(op = "select_channels", works_on = FIELDS, result = INTO)]
    struct SelectChannels {
        /// Counted from 0, or from the end if negative.
        channels: Vec<i64> = takes::integers(-MAX_LEN, MAX_LEN),
    }
}

impl Operation for SelectChannels {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        planner.change(step, |planner, value| {
            let axis = channel_axis(value)?;
            let count = value.geometry.len_of(axis) as i64;
            let mut indices = Vec::with_capacity(self.channels.len());
            for channel in self.channels.iter() {
                if !(-count..count).contains(channel) {
                    return Err(format!("has no channel {channel}: it has {count}").into());
                }
                indices.push(channel.rem_euclid(count) as usize);
            }
            if value.labels.encoding == LabelEncoding::Colours && indices.len() < 3 {
                value.labels.encoding = LabelEncoding::Channels;
            }
            let are_consecutive = indices.is_sorted_by(|a, b| a + 1 == *b);
            if are_consecutive {
                value.geometry.narrow(axis, indices[0] as i64, indices.len());
            } else {
                planner.emitter.resample(value, vec![AxisPass::pick(axis, indices)]);
            }
            forget_classes(value);
            Ok(())
        })
    }
}

declare_step! {
    /// Drops the channel axis, leaving a weighted sum in float32: grey from colour, or an id from its bytes.
    #[step(op = "combine_channels", works_on = FIELD, result = INTO)]
    struct CombineChannels {
        /// One for each channel.
        weights: Vec<f64> = takes::numbers(f64::MIN, f64::MAX),
    }
}

impl Operation for CombineChannels {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let weights = self.weights.as_slice();
        planner.change(step, |planner, value| {
            let axis = channel_axis(value)?;
            let count = value.geometry.len_of(axis);
            if count != weights.len() {
                return Err(format!("has {count} channels, but there are {} weights", weights.len()).into());
            }
            if value.is_labels() && weights.iter().any(|weight| weight.fract() != 0.0) {
                return Err("is labels, so the weights must be whole numbers".into());
            }
            planner.emitter.invalid_to_nan(value)?;
            let id_bounds = bounds_of_sum(value.dtype(), weights);

            // The channels go first, because that is how a packed store lays them out, and it makes the sum fastest.
            value.geometry.axes[..=axis].rotate_right(1);
            let weights = weights.iter().map(|&weight| weight as f32).collect();
            planner.emitter.window(value, |shape| Window::sum(shape, 0, weights))?;
            value.geometry.axes.remove(0);

            forget_classes(value);
            value.labels.id_bounds = id_bounds;
            value.meaning.packed = false;
            Ok(())
        })
    }
}

/// The range of a weighted sum of elements of `dtype`, if that is a dtype of integers.
fn bounds_of_sum(dtype: DType, weights: &[f64]) -> Option<RangeInclusive<i64>> {
    let ends = dtype.integer_range()?;
    let mut lowest = 0.0;
    let mut highest = 0.0;
    for weight in weights {
        let [one, other] = ends.map(|end| end as f64 * weight);
        lowest += one.min(other);
        highest += one.max(other);
    }
    Some(lowest as i64..=highest as i64)
}

declare_step! {
    /// Puts fields side by side as the channels of one, with the first one's axes. A field without channels is one
    /// channel, along a new last axis. Fields of different dtypes become float32.
    #[step(op = "join_channels", works_on = FIELDS)]
    struct JoinChannels {
        into: String = takes::result_name(),
    }
}

impl Operation for JoinChannels {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let fields = planner.values_of(step)?;
        let Some(first) = fields.first().cloned() else { return Ok(()) };
        check_same_invalid_marker(planner, step, &first, &fields)?;

        let values = || fields.iter().map(|field| &field.value);
        let have_same_dtype = values().all(|value| value.dtype() == first.value.dtype() && !value.invalid.are_nan);
        let have_same_range = values().all(|value| value.range_dtype == first.value.range_dtype);
        let had_pairs = values().any(|value| value.labels.has_lost_pairs || !value.meaning.class_pairs.is_empty());
        // If one of the channels must not be interpolated, none is.
        let uninterpolated_role = values().map(|value| value.meaning.role).find(|role| !role.is_interpolated());

        let source_fields: Vec<String> = values().flat_map(|value| value.labels.source_fields.clone()).collect();

        let mut letters = first.value.geometry.letters();
        let axis = first.value.geometry.axis('c').unwrap_or(letters.len());
        if axis == letters.len() {
            letters.push('c');
        }
        let mut parts = Vec::with_capacity(fields.len());
        for NamedValue { name, mut value } in fields {
            let described = value.describe();
            arrange_axes(&mut value, &letters);
            if !have_same_axes_but_channels(&value, &first.value) {
                let cause = format!(
                    "`{}` is {} but `{name}` is {described}, so they cannot be joined",
                    first.name,
                    first.value.describe()
                );
                return Err(planner.misfit(step.fields_span(), cause));
            }
            if !have_same_dtype {
                to_common_dtype(planner, &mut value)
                    .map_err(|error| planner.blame(step.fields_span(), &name, error))?;
            }
            parts.push(value);
        }

        let share_a_place = parts[1..].iter().all(|part| part.geometry.lies_on(&parts[0].geometry));
        // A name for all the images often stands for just one, whose pending work can then still share later kernels.
        let is_only_image = parts.len() == 1 && planner.recipe.takes_all_images(&self.into);
        let joined = if is_only_image { Ok(parts.remove(0)) } else { planner.emitter.join(parts, axis) };
        let mut joined = joined.map_err(|error| planner.blame(&self.into.span, &self.into, error))?;
        joined.meaning.role = uninterpolated_role.unwrap_or(first.value.meaning.role);
        joined.meaning.pair = None;
        if !share_a_place {
            joined.geometry.placement.lose("is joined from fields that do not line up");
        }
        joined.range_dtype = if have_same_range { first.value.range_dtype } else { None };
        joined.labels.has_lost_pairs = had_pairs;
        joined.labels.source_fields = source_fields;
        if first.value.channel_encoding() != Some(LabelEncoding::Frames) {
            joined.labels.encoding = LabelEncoding::Channels;
        }
        forget_classes(&mut joined);
        planner.store(step, &self.into, joined);
        Ok(())
    }
}

/// Checks that fields mark their invalid elements alike, as the joined field can have only one marker.
fn check_same_invalid_marker(planner: &Planner, step: &Step, first: &NamedValue, fields: &[NamedValue]) -> Result<()> {
    let marker_bits = |field: &NamedValue| field.value.invalid.marker.map(|marker| (marker as f32).to_bits());
    let Some(other) = fields.iter().find(|other| marker_bits(other) != marker_bits(first)) else { return Ok(()) };
    let cause = format!(
        "`{}` and `{}` do not have the same invalid value; normalise each and use `replace_nan` before joining them",
        first.name, other.name
    );
    Err(planner.misfit(step.fields_span(), cause))
}

/// Gives a value a channel axis if it has none, and puts its axes in the order of `letters`.
fn arrange_axes(value: &mut Value, letters: &str) {
    if value.geometry.axis('c').is_none() {
        value.geometry.broadcast('c', 1);
    }
    value.geometry.axes.sort_by_key(|axis| letters.find(axis.letter));
}

/// Whether two values have the same letters and lengths in the same order, leaving their channels aside.
fn have_same_axes_but_channels(one: &Value, other: &Value) -> bool {
    let [one, other] = [one, other].map(|value| {
        let axes = value.geometry.axes.iter().filter(|axis| axis.letter != 'c');
        axes.map(|axis| (axis.letter, axis.len))
    });
    one.eq(other)
}

/// Makes a value float32 with its invalid elements as NaN, which is the form in which any fields can be joined.
fn to_common_dtype(planner: &mut Planner, value: &mut Value) -> ValueResult<()> {
    planner.emitter.invalid_to_nan(value)?;
    planner.emitter.make_float(value)
}
