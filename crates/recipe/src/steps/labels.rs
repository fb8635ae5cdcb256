//! Steps on masks.

use patchlens_compute::{DType, Op, as_stored};
use patchlens_formats::Fold;

use super::{Declaration, FIELD, FIELDS, INTO, Parameter};
use crate::Kind;
use crate::argument::{Argument, MAX_EXACT_ID};
use crate::plan::{Guard, Lowered, Planner, Value};

/// The axis of the classes, less the background, if there is one. An axis with a single channel holds ids, and is dropped.
fn class_axis(planner: &mut Planner, value: &mut Value) -> Lowered<Option<usize>> {
    planner.emitter.reveal_invalid(value)?;
    match value.axis('c') {
        Some(axis) if value.axes[axis].len == 1 => value.select(axis, 0),
        Some(_) if value.meaning.packed => {
            return Err("has its ids packed into channels; use `combine_channels` or `slice` first".into());
        }
        _ => value.drop_background(),
    }
    Ok(value.axis('c'))
}

/// Makes sure that labels pass a guard: by what is known of them, as they are read, or else by computing them now.
pub(super) fn check_ids(planner: &mut Planner, value: &mut Value, guard: Guard) -> Lowered<()> {
    let bounds = if value.is_binary { Some([0, 1]) } else { value.id_bounds };
    if bounds.is_some_and(|bounds| bounds.iter().all(|id| guard.ids.contains(id))) {
        return Ok(());
    }
    let node = planner.emitter.compute(value)?;
    match planner.emitter.guard(node, guard) {
        Some(guard) => Ok(guard.check(planner.emitter.evaluate(value)?)?),
        None => Ok(()),
    }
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
            match (step.word("as"), class_axis(planner, value)?) {
                ("any", Some(axis)) => planner.emitter.fold(value, axis, Fold::Any),
                ("any", None) => {
                    planner.emitter.clear_invalid(value)?;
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
          that the invalid one sets none. Labels that have channels keep them, overlaps included.",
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
            let (highest, first) =
                (step.integer("classes").map(|count| count as usize - 1), usize::from(!step.flag("background")));
            match class_axis(planner, value)? {
                Some(axis) if highest.is_some_and(|highest| highest != value.axes[axis].len) => Err(format!(
                    "has channels for {} classes and the background; leave out `classes`",
                    value.axes[axis].len
                )
                .into()),
                Some(axis) => tidy_channels(planner, value, axis, first),
                None => one_hot(planner, value, highest, first),
            }
        })
    },
};

/// Labels that have their channels keep them, as their classes may overlap.
fn tidy_channels(planner: &mut Planner, value: &mut Value, axis: usize, first: usize) -> Lowered<()> {
    value.axes[axis..].rotate_left(1);
    planner.emitter.clear_invalid(value)?;
    planner.emitter.apply_to_all(value, Op::NonZero)?;
    if first == 0 {
        planner.emitter.compute(value)?;
        let (mut background, last) = (value.clone(), value.axes.len() - 1);
        planner.emitter.fold(&mut background, last, Fold::Any)?;
        planner.emitter.apply_to_all(&mut background, Op::Linear { factor: -1.0, offset: 1.0 })?;
        background.broadcast('c', 1);
        *value = planner.emitter.join(vec![background, value.clone()], last)?;
    }
    (value.first_class, value.id_bounds) = (first, Some([0, 1]));
    Ok(())
}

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
    check_ids(planner, value, guard)?;
    let channels = highest + 1 - first;
    value.broadcast('c', channels);
    (value.first_class, value.is_binary) = (first, value.is_binary && first == 1);
    planner.emitter.apply_to_all(value, Op::IsChannel { channels: channels.max(1), first })?;
    value.id_bounds = Some([0, 1]);
    Ok(())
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
            if value.class_axis().is_some() {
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
            follow_classes(value, pairs, step.integer("others"));
            Ok(())
        })
    },
};

/// Carries the classes, and their left and right pairs, through a remap.
fn follow_classes(value: &mut Value, pairs: &[[i64; 2]], other: Option<i64>) {
    let new =
        |id: i64| pairs.binary_search_by_key(&id, |pair| pair[0]).ok().map(|n| pairs[n][1]).or(other).unwrap_or(id);
    let old_pairs = std::mem::take(&mut value.meaning.class_pairs);
    let twin = |id: i64| old_pairs.iter().find(|pair| pair.contains(&id)).map_or(id, |pair| pair[0] + pair[1] - id);
    let named = 0..=if value.is_binary { 1 } else { value.meaning.classes.len() as i64 };
    let mut twins = std::collections::BTreeMap::new();
    for id in named.clone().chain(pairs.iter().map(|pair| pair[0])).chain(old_pairs.as_flattened().iter().copied()) {
        value.has_lost_pairs |= *twins.entry(new(id)).or_insert(new(twin(id))) != new(twin(id));
    }
    value.meaning.class_pairs = twins.into_iter().filter(|(id, twin)| id < twin).map(|(id, twin)| [id, twin]).collect();
    let highest = named.skip(1).map(new).filter(|&id| Some(id as f64) != value.invalid).max().unwrap_or(0);
    (value.meaning.classes, value.is_binary) = ((1..=highest.min(1 << 16)).map(|id| id.to_string()).collect(), false);
}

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
