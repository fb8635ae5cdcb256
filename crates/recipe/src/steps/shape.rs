//! Steps that change a field's shape.

use patchlens_compute::{Window, WindowOp};

use super::{Declaration, FIELD, FIELDS, Parameter, per_axis};
use crate::Kind;

pub(super) const SLICE: Declaration = Declaration {
    op: "slice",
    doc: "Keeps one index of an axis, and drops the axis.",
    parameters: &[
        FIELD,
        Parameter::new("axis", Kind::Axis, "If absent, the last spatial axis.").optional(),
        Parameter::new(
            "index",
            Kind::Integer { min: -1_000_000, max: 1_000_000 },
            "If absent, the middle: (length − 1) // 2.",
        )
        .optional(),
    ],
    lower: |planner, step| {
        planner.change(step, |_, value| {
            let axis = match step.argument("axis") {
                Some(axis) => value.named_axis(axis)?,
                None => value.spatial_axes().pop().ok_or("has no spatial axis; name one with `axis`")?,
            };
            let len = value.axes[axis].len as i64;
            let index = step.integer("index").unwrap_or((len - 1) / 2);
            if !(-len..len).contains(&index) {
                return Err(format!("has no index {index} along {}, whose length is {len}", value.axes[axis].letter));
            }
            value.select(axis, index.rem_euclid(len) as usize);
            Ok(())
        })
    },
};

pub(super) const POOL: Declaration = Declaration {
    op: "pool",
    doc: "Shrinks the spatial axes to float32 means or maxima, as PyTorch's pooling does. Give `size` or `to`.",
    parameters: &[
        FIELDS,
        Parameter::new("mode", Kind::Choice(&["mean", "max"]), "Labels take only `max`.").or("\"mean\""),
        Parameter::new("size", Kind::Shape, "The window. What is left over at the end of an axis is dropped.")
            .optional(),
        Parameter::new("stride", Kind::Shape, "The step between windows. If absent, `size`.").optional(),
        Parameter::new("to", Kind::Shape, "The output shape, for adaptive pooling.").optional(),
    ],
    lower: |planner, step| {
        if step.argument("size").is_some() == step.argument("to").is_some() {
            return Err(planner.error(step, "size", "`pool` needs either `size` or `to`"));
        }
        let op = if step.word("mode") == "max" { WindowOp::Max } else { WindowOp::Mean };
        planner.change(step, |planner, value| {
            if value.is_labels() && op == WindowOp::Mean {
                return Err("is labels, whose mean is no label; use mode = \"max\"".into());
            }
            let axes = value.spatial_axes();
            if axes.is_empty() {
                return Err("has no spatial axes to pool".into());
            }
            let argument = |name: &str| step.argument(name).map(|_| per_axis(step, name, axes.len())).transpose();
            let (size, stride, to) = (argument("size")?, argument("stride")?, argument("to")?);
            for (n, &axis) in axes.iter().enumerate() {
                let (len, nth) = (value.axes[axis].len, |values: &Option<Vec<i64>>| {
                    values.as_ref().map(|values| values[n] as usize)
                });
                let spans = match (nth(&size), nth(&to)) {
                    (Some(size), _) if size <= len => {
                        let mut spans = Window::regular_spans(len, size, nth(&stride).unwrap_or(size));
                        spans.retain(|[first, end]| end - first == size);
                        spans
                    }
                    (_, Some(count)) if count <= len => Window::adaptive_spans(len, count),
                    _ => return Err(format!("is only {len} long along {}", value.axes[axis].letter)),
                };
                planner.emitter.window(value, axis, op, spans)?;
            }
            Ok(())
        })
    },
};

pub(super) const CHANNELS_LAST: Declaration = Declaration {
    op: "channels_last",
    doc: "Moves the channel axis to the end, adding one of length 1 where there is none.",
    parameters: &[FIELDS],
    lower: |planner, step| {
        planner.change(step, |_, value| {
            match value.axis('c') {
                Some(axis) => value.axes[axis..].rotate_left(1),
                None => value.broadcast('c', 1),
            }
            Ok(())
        })
    },
};
