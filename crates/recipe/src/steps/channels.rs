//! Steps on the channel axis.

use patchlens_compute::{DType, Window};

use super::{Declaration, FIELD, FIELDS, INTO, Parameter};
use crate::argument::MAX_LEN;
use crate::plan::{Lowered, Pass, Planner, Value};
use crate::{Kind, Result, Step};

fn channel_axis(value: &Value) -> Lowered<(usize, usize)> {
    let axis = value.axis('c').ok_or_else(|| format!("has no channels: it is {}", value.describe()))?;
    Ok((axis, value.axes[axis].len))
}

/// Notes that a value's channels are no longer the classes that the layout names.
fn forget_classes(value: &mut Value) {
    value.has_lost_pairs |= !std::mem::take(&mut value.meaning.class_pairs).is_empty();
    value.first_class = 1;
}

pub(super) const RGB: Declaration = Declaration {
    op: "rgb",
    doc: "Gives an image three channels along its last axis, as Pillow's `convert(\"RGB\")` does: grey is repeated, and alpha is dropped.",
    parameters: &[FIELDS, INTO],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |_, value| {
            match value.axis('c').map(|axis| (axis, value.axes[axis].len)) {
                None => {}
                Some((axis, 1 | 2)) => value.select(axis, 0),
                Some((axis, 3 | 4)) => {
                    value.narrow(axis, 0, 3, 1);
                    value.axes[axis..].rotate_left(1);
                    return Ok(());
                }
                Some((_, count)) => {
                    return Err(format!("has {count} channels; choose three with `select_channels`").into());
                }
            }
            value.broadcast('c', 3);
            Ok(())
        })
    },
};

pub(super) const SELECT: Declaration = Declaration {
    op: "select_channels",
    doc: "Keeps some channels, in the order given. To keep one and drop the axis, use `slice`.",
    parameters: &[
        FIELDS,
        Parameter::new(
            "channels",
            Kind::Integers { min: -MAX_LEN, max: MAX_LEN },
            "Counted from 0, or from the end if negative.",
        ),
        INTO,
    ],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |planner, value| {
            let (axis, count) = channel_axis(value)?;
            let index = |&channel: &i64| match (-(count as i64)..count as i64).contains(&channel) {
                true => Ok(channel.rem_euclid(count as i64) as usize),
                false => Err(format!("has no channel {channel}: it has {count}")),
            };
            let channels = step.integers("channels").iter().map(index).collect::<Result<Vec<_>, _>>()?;
            if channels.is_sorted_by(|a, b| a + 1 == *b) {
                value.narrow(axis, channels[0] as i64, channels.len(), 1);
            } else {
                planner.emitter.resample(value, vec![(axis, Pass::pick(channels))]);
            }
            forget_classes(value);
            Ok(())
        })
    },
};

pub(super) const COMBINE: Declaration = Declaration {
    op: "combine_channels",
    doc: "Drops the channel axis, leaving a weighted sum in float32: grey from colour, or an id from its bytes.",
    parameters: &[
        FIELD,
        Parameter::new("weights", Kind::Numbers { min: f64::MIN, max: f64::MAX }, "One for each channel."),
        INTO,
    ],
    one_of: &[],
    lower: |planner, step| {
        let weights = step.numbers("weights");
        planner.change(step, |planner, value| {
            let (axis, count) = channel_axis(value)?;
            if count != weights.len() {
                return Err(format!("has {count} channels, but there are {} weights", weights.len()).into());
            } else if value.is_labels() && weights.iter().any(|weight| weight.fract() != 0.0) {
                return Err("is labels, so the weights must be whole numbers".into());
            }
            planner.emitter.hide_invalid(value)?;
            let bounds = value.dtype().integer_range().map(|range| {
                let terms = weights.iter().map(|weight| range.map(|end| end as f64 * weight));
                terms.fold([0.0; 2], |[low, high], [a, b]| [low + a.min(b), high + a.max(b)]).map(|end| end as i64)
            });
            // A store has the channels first, and the sum is fastest so.
            value.axes[..=axis].rotate_right(1);
            planner
                .emitter
                .window(value, |shape| Window::sum(shape, 0, weights.iter().map(|&weight| weight as f32).collect()))?;
            forget_classes(value);
            value.id_bounds = bounds;
            value.axes.remove(0);
            (value.meaning.packed, value.invalid) = (false, value.invalid.filter(|_| value.is_hidden));
            Ok(())
        })
    },
};

pub(super) const JOIN: Declaration = Declaration {
    op: "join_channels",
    doc: "Puts fields side by side as the channels of one, with the first one's axes. A field without channels is one \
          channel, along a new last axis. Fields of different dtypes become float32.",
    parameters: &[FIELDS, Parameter::new("into", Kind::Name, "The result's name.")],
    one_of: &[],
    lower: join,
};

fn join(planner: &mut Planner, step: &Step) -> Result<()> {
    let mut values = planner.values(step, "fields")?;
    let Some((first_name, first)) = values.first().cloned() else { return Ok(()) };
    let letters = first.letters() + if first.axis('c').is_some() { "" } else { "c" };
    let others = |value: &Value| {
        Vec::from_iter(value.axes.iter().filter(|axis| axis.letter != 'c').map(|axis| (axis.letter, axis.len)))
    };
    let invalid = |value: &Value| value.invalid.map(|invalid| (invalid as f32).to_bits());
    if let Some((name, _)) = values.iter().find(|(_, value)| invalid(value) != invalid(&first)) {
        let cause = format!(
            "`{first_name}` and `{name}` do not have the same invalid value; normalise each and use `replace_nan` before joining them"
        );
        return Err(planner.error(step, "fields", cause));
    }
    let are_alike = values.iter().all(|(_, value)| value.dtype() == first.dtype() && !value.is_hidden);
    let range_dtype =
        first.range_dtype.filter(|_| values.iter().all(|(_, value)| value.range_dtype == first.range_dtype));
    let had_pairs = values.iter().any(|(_, value)| value.has_lost_pairs || !value.meaning.class_pairs.is_empty());
    let role = values
        .iter()
        .map(|(_, value)| value.meaning.role)
        .find(|role| !role.is_interpolated())
        .unwrap_or(first.meaning.role);
    for (name, value) in &mut values {
        let own = value.describe();
        if value.axis('c').is_none() {
            value.broadcast('c', 1);
        }
        value.axes.sort_by_key(|axis| letters.find(axis.letter));
        if others(value) != others(&first) {
            return Err(planner.error(
                step,
                "fields",
                format!("`{first_name}` is {} but `{name}` is {own}, so they cannot be joined", first.describe()),
            ));
        }
        if !are_alike {
            let ready = planner.emitter.hide_invalid(value).and_then(|()| planner.emitter.cast(value, DType::Float32));
            ready.map_err(|fault| planner.blame(step, "fields", name, fault))?;
        }
    }
    let joined =
        planner.emitter.join(values.into_iter().map(|(_, value)| value).collect(), letters.find('c').unwrap_or(0));
    let mut joined = joined.map_err(|fault| planner.blame(step, "into", step.word("into"), fault))?;
    // If one of the channels must not be interpolated, none is.
    (joined.meaning.role, joined.meaning.pair, joined.range_dtype, joined.has_lost_pairs) =
        (role, None, range_dtype, had_pairs);
    forget_classes(&mut joined);
    planner.put(step, step.word("into"), joined);
    Ok(())
}
