//! Steps on masks.

use patchlens_compute::{DType, Op, as_stored};
use patchlens_formats::Fold;

use super::{Declaration, FIELD, FIELDS, INTO, Parameter};
use crate::Kind;
use crate::argument::{Argument, MAX_EXACT_ID};
use crate::plan::{Guard, Lowered, Planner, Value};

/// The axis of the classes, if there is one. An axis with a single channel holds ids, and is dropped.
fn class_axis(value: &mut Value) -> Lowered<Option<usize>> {
    match value.axis('c') {
        Some(axis) if value.axes[axis].len == 1 => value.select(axis, 0),
        Some(_) if value.meaning.packed => {
            return Err("has its ids packed into channels; use `combine_channels` or `slice` first".into());
        }
        Some(axis) if value.first_class == 0 => {
            value.narrow(axis, 1, value.axes[axis].len - 1, 1);
            value.first_class = 1;
        }
        _ => {}
    }
    Ok(value.axis('c'))
}

pub(super) const ENCODE_LABELS: Declaration = Declaration {
    op: "encode_labels",
    doc: "Gives labels one encoding, whether they are stored as ids or with a channel for each class.",
    parameters: &[
        FIELD,
        Parameter::new(
            "as",
            Kind::Choice(&["any", "labels", "channels"]),
            "`any` is 1 where a channel is set or the id is not 0. `labels` is the id, or the number from 1 of the first \
             channel that is set. `channels` has one for each class, without the background; for ids the layout must list \
             the `classes`.",
        ),
        INTO,
    ],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |planner, value| {
            value.is_binary |= step.word("as") == "any";
            match (step.word("as"), class_axis(value)?) {
                ("any", Some(axis)) => planner.emitter.fold(value, axis, Fold::Any),
                ("any", None) => {
                    if let Some(invalid) = value.invalid.take() {
                        let pairs = Vec::from_iter((!invalid.is_nan()).then_some([invalid as f32, 0.0]));
                        planner.emitter.apply_to_all(value, Op::Remap { pairs, nan: 0.0, other: None })?;
                    }
                    planner.emitter.apply_to_all(value, Op::NonZero)
                }
                ("labels", Some(axis)) => planner.emitter.fold(value, axis, Fold::FirstSet),
                ("channels", None) => one_hot(planner, value, None, 1),
                _ => Ok(()),
            }
        })
    },
};

pub(super) const ONE_HOT: Declaration = Declaration {
    op: "one_hot",
    doc: "Gives labels a float32 channel for each id, along a new last axis. An id with no channel is an error, except \
          that the invalid one sets none.",
    parameters: &[
        FIELD,
        Parameter::new(
            "classes",
            Kind::Integer { min: 1, max: 1 << 16 },
            "The number of ids, counting 0. If absent, one more than the layout names.",
        )
        .optional(),
        Parameter::new("background", Kind::Bool, "Whether id 0 has a channel.").or("true"),
        INTO,
    ],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |planner, value| {
            let mut highest = step.integer("classes").map(|count| count as usize - 1);
            if let Some(axis) = class_axis(value)? {
                highest = highest.or(Some(value.axes[axis].len));
                planner.emitter.fold(value, axis, Fold::FirstSet)?;
            }
            one_hot(planner, value, highest, usize::from(!step.flag("background")))
        })
    },
};

fn one_hot(planner: &mut Planner, value: &mut Value, highest: Option<usize>, first: usize) -> Lowered<()> {
    let named = Some(if value.is_binary { 1 } else { value.meaning.classes.len() }).filter(|&count| count > 0);
    let (highest, cure) = match (highest, named) {
        (Some(highest), _) => (highest, format!("the highest is {highest}; raise `classes`")),
        (None, Some(named)) => (named, format!("the layout names {named} classes; list them all in a dataset.toml")),
        (None, None) => {
            return Err(
                "holds ids, and the number of classes is unknown; list them as `classes` in a dataset.toml".into()
            );
        }
    };
    let guard = Guard {
        ids: 0..=highest as i64,
        also: value.invalid.take().map(|id| id as i64),
        otherwise: format!("has no channel: {cure}"),
    };
    // Ids that a step has changed can only be checked by computing them.
    let node = if value.is_binary { None } else { Some(planner.emitter.compute(value)?) };
    if let Some(guard) = node.and_then(|node| planner.emitter.guard(node, guard)) {
        guard.check(planner.emitter.evaluate(value)?)?;
    }
    let channels = highest + 1 - first;
    value.broadcast('c', channels);
    (value.first_class, value.is_binary) = (first, value.is_binary && first == 1);
    planner.emitter.apply_to_all(value, Op::IsChannel { channels: channels.max(1), first })
}

pub(super) const REMAP: Declaration = Declaration {
    op: "remap",
    doc: "Changes ids, all at once. The dtype stays, unless it cannot hold a new id, when it becomes int64.",
    parameters: &[
        FIELDS,
        Parameter::new("map", Kind::Mapping, "What each id becomes."),
        Parameter::new(
            "others",
            Kind::Integer { min: -MAX_EXACT_ID, max: MAX_EXACT_ID },
            "What any other becomes. If absent, they stay.",
        )
        .optional(),
        INTO,
    ],
    one_of: &[],
    lower: |planner, step| {
        let Some(Argument::Pairs(pairs)) = step.argument("map") else { unreachable!("it is required") };
        planner.change(step, |planner, value| {
            if value.is_labels()
                && !value.meaning.packed
                && value.axis('c').is_some_and(|axis| value.axes[axis].len > 1)
            {
                return Err("has a channel for each class; use `encode_labels` with as = \"labels\" first".into());
            }
            planner.emitter.reveal_invalid(value)?;
            remap(planner, value, pairs, step.integer("others"))?;
            let new_id =
                |id: f64| pairs.iter().find(|pair| pair[0] as f64 == id).map(|pair| pair[1]).or(step.integer("others"));
            // An invalid id that joins the background or another class is no longer apart from it.
            let is_apart = |new: i64| {
                new != 0
                    && pairs.iter().filter(|pair| pair[1] == new).count()
                        + usize::from(step.integer("others") == Some(new))
                        == 1
            };
            value.invalid =
                value.invalid.and_then(|id| new_id(id).map_or(Some(id), |new| is_apart(new).then_some(new as f64)));
            (value.meaning.classes, value.meaning.class_pairs, value.is_binary) = (Vec::new(), Vec::new(), false);
            Ok(())
        })
    },
};

/// `pairs` are sorted.
pub(super) fn remap(planner: &mut Planner, value: &mut Value, pairs: &[[i64; 2]], other: Option<i64>) -> Lowered<()> {
    let (dtype, new_ids) = (value.dtype(), pairs.iter().map(|pair| pair[1]).chain(other));
    let fits = new_ids.map(|id| id as f64).all(|id| as_stored(id, dtype) == id);
    let (pairs, other) = (pairs.iter().map(|pair| pair.map(|id| id as f32)).collect(), other.map(|id| id as f32));
    planner.emitter.apply_to_all(value, Op::Remap { pairs, nan: other.unwrap_or(f32::NAN), other })?;
    planner.emitter.cast(value, if fits { dtype } else { DType::Int64 })
}

pub(super) const ANY: Declaration = Declaration {
    op: "any",
    doc: "Drops an axis, leaving float32 1 where any value along it is not zero, and 0 elsewhere.",
    parameters: &[FIELD, Parameter::new("axis", Kind::Axis, "The axis to drop.").or("-1"), INTO],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |planner, value| {
            let axis = value.named_axes(step.argument("axis").expect("it has a default"))?[0];
            value.is_binary = true;
            planner.emitter.fold(value, axis, Fold::Any)
        })
    },
};
