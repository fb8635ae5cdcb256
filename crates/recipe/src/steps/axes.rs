//! Steps that rearrange, add or drop axes.

use patchlens_dataset::Geometry;
use patchlens_formats::shape_text;

use super::{Declaration, FIELDS, INTO, Parameter};
use crate::Kind;
use crate::argument::MAX_LEN;
use crate::plan::Value;

fn move_channels_last(value: &mut Value) {
    match value.axis('c') {
        Some(axis) => value.axes[axis..].rotate_left(1),
        None => value.broadcast('c', 1),
    }
}

pub(super) const CHANNELS_LAST: Declaration = Declaration {
    op: "channels_last",
    doc: "Moves the channel axis to the end, adding one of length 1 where there is none.",
    parameters: &[FIELDS],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |_, value| {
            move_channels_last(value);
            Ok(())
        })
    },
};

pub(super) const CHANNELS_FIRST: Declaration = Declaration {
    op: "channels_first",
    doc: "Moves the channel axis to the start, or to after the axis of tiles, adding one of length 1 where there is none.",
    parameters: &[FIELDS],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |_, value| {
            move_channels_last(value);
            let start = usize::from(value.axes[0].letter == 'n');
            value.axes[start..].rotate_right(1);
            Ok(())
        })
    },
};

pub(super) const TRANSPOSE: Declaration = Declaration {
    op: "transpose",
    doc: "Puts the axes in another order.",
    parameters: &[FIELDS, Parameter::new("order", Kind::Axes, "Every axis, once."), INTO],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |_, value| {
            let order = value.named_axes(step.argument("order").expect("it is required"))?;
            if order.len() != value.axes.len() {
                return Err(format!("is {}, and `order` must name each of those axes", value.describe()).into());
            }
            value.axes = order.iter().map(|&axis| value.axes[axis].clone()).collect();
            Ok(())
        })
    },
};

pub(super) const SLICE: Declaration = Declaration {
    op: "slice",
    doc: "Keeps one index of an axis, and drops the axis.",
    parameters: &[
        FIELDS,
        Parameter::new("axis", Kind::Axis, "If absent, the first field's last spatial axis.").optional(),
        Parameter::new(
            "index",
            Kind::Integer { min: -MAX_LEN, max: MAX_LEN },
            "If absent, the middle: (length − 1) // 2.",
        )
        .optional(),
        INTO,
    ],
    one_of: &[],
    lower: |planner, step| {
        let mut letter = None;
        planner.change(step, |_, value| {
            letter = letter.or_else(|| Some(value.axes[value.spatial_axes().pop()?].letter));
            let axis = match step.argument("axis") {
                Some(axis) => value.named_axes(axis)?[0],
                None => letter
                    .and_then(|letter| value.axis(letter))
                    .ok_or("has no such spatial axis; name one with `axis`")?,
            };
            let len = value.axes[axis].len as i64;
            let index = step.integer("index").unwrap_or((len - 1) / 2);
            if !(-len..len).contains(&index) {
                return Err(
                    format!("has no index {index} along {}, whose length is {len}", value.axes[axis].letter).into()
                );
            }
            value.select(axis, index.rem_euclid(len) as usize);
            Ok(())
        })
    },
};

pub(super) const RESHAPE: Declaration = Declaration {
    op: "reshape",
    doc: "Gives the same elements another shape.",
    parameters: &[
        FIELDS,
        Parameter::new(
            "shape",
            Kind::Integers { min: -1, max: MAX_LEN },
            "0 keeps that axis's length. −1 takes what is left, and several share it equally.",
        ),
        Parameter::new("axes", Kind::Axes, "A letter for each new axis. If absent, none is spatial.").optional(),
        Parameter::new("only_flat", Kind::Bool, "Leave a field that has several axes as it is.").or("false"),
        INTO,
    ],
    one_of: &[],
    lower: |planner, step| {
        let wanted = step.integers("shape");
        let letters = if step.has("axes") {
            step.words("axes").concat()
        } else {
            Geometry::plain_axes(wanted.len()).unwrap_or_default()
        };
        if letters.len() != wanted.len() || letters.chars().any(|letter| letters.matches(letter).count() > 1) {
            return Err(planner.mistake(step, "axes", "`axes` must be a different letter for each length in `shape`"));
        }
        planner.change(step, |planner, value| {
            if step.flag("only_flat") && value.axes.len() > 1 {
                return Ok(());
            }
            planner.emitter.place(value)?;
            let shape = fitted(wanted, &value.shape()).ok_or_else(|| {
                format!("is {}, which cannot become {}", shape_text(&value.shape()), shape_text(wanted))
            })?;
            value.reshape(&letters, &shape);
            Ok(())
        })
    },
};

fn fitted(wanted: &[i64], old: &[usize]) -> Option<Vec<usize>> {
    let known =
        |(axis, &len): (usize, &i64)| if len == 0 { old.get(axis).copied() } else { Some(len.unsigned_abs() as usize) };
    let product = |lens: &[usize]| lens.iter().try_fold(1usize, |product, &len| product.checked_mul(len));
    let (mut shape, total) = (wanted.iter().enumerate().map(known).collect::<Option<Vec<_>>>()?, product(old)?);
    let (free, rest) =
        (wanted.iter().filter(|&&len| len < 0).count(), total.checked_div(product(&shape)?).unwrap_or(0));
    let share = libm::rint(libm::pow(rest as f64, 1.0 / free.max(1) as f64)) as usize;
    shape.iter_mut().zip(wanted).filter(|(_, wanted)| **wanted < 0).for_each(|(len, _)| *len = share);
    (product(&shape)? == total).then_some(shape)
}
