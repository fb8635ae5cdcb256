//! Steps on masks.

use patchlens_compute::Op;
use patchlens_formats::Fold;

use super::{Declaration, FIELD, Parameter};
use crate::Kind;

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
    ],
    lower: |planner, step| {
        planner.change(step, |planner, value| {
            if let Some(axis) = value.axis('c').filter(|&axis| value.axes[axis].len == 1) {
                value.select(axis, 0);
            }
            value.is_binary |= step.word("as") == "any";
            match (step.word("as"), value.axis('c')) {
                ("any", Some(axis)) => planner.emitter.fold(value, axis, Fold::Any)?,
                ("any", None) => value.apply(Op::NonZero),
                ("labels", Some(axis)) => planner.emitter.fold(value, axis, Fold::FirstSet)?,
                ("channels", None) => {
                    let classes = if value.is_binary { 1 } else { value.meaning.classes.len() };
                    if classes == 0 {
                        return Err(
                            "holds ids, and the number of classes is unknown; list them as `classes` in a dataset.toml"
                                .into(),
                        );
                    }
                    planner.emitter.one_hot(value, classes)?;
                }
                _ => {}
            }
            Ok(())
        })
    },
};

pub(super) const ANY: Declaration = Declaration {
    op: "any",
    doc: "Drops an axis, leaving float32 1 where any value along it is not zero, and 0 elsewhere.",
    parameters: &[FIELD, Parameter::new("axis", Kind::Axis, "The axis to drop.").or("-1")],
    lower: |planner, step| {
        planner.change(step, |planner, value| {
            let axis = value.named_axis(step.argument("axis").expect("it has a default"))?;
            value.is_binary = true;
            planner.emitter.fold(value, axis, Fold::Any)
        })
    },
};
