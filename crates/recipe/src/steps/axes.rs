//! Steps that rearrange, add or drop axes.

use patchlens_dataset::Geometry;
use patchlens_formats::shape_text;

use crate::declare::{AxisName, FIELDS, INTO, MAX_LEN, declare_step, takes};
use crate::plan::{Planner, Value};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// Moves the channel axis to the start, or to after the axis of tiles, adding one of length 1 where there is none.
    #[step(op = "channels_first", works_on = FIELDS)]
    struct ChannelsFirst {}
}

impl Operation for ChannelsFirst {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        planner.change(step, |_, value| {
            move_channels_last(value);
            let axes = &mut value.geometry.axes;
            let position = if axes[0].letter == 'n' { 1 } else { 0 };
            axes[position..].rotate_right(1);
            Ok(())
        })
    }
}

declare_step! {
    /// Moves the channel axis to the end, adding one of length 1 where there is none.
    #[step(op = "channels_last", works_on = FIELDS)]
    struct ChannelsLast {}
}

impl Operation for ChannelsLast {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        planner.change(step, |_, value| {
            move_channels_last(value);
            Ok(())
        })
    }
}

fn move_channels_last(value: &mut Value) {
    match value.geometry.axis('c') {
        Some(axis) => value.geometry.move_axis_last(axis),
        None => value.geometry.broadcast('c', 1),
    }
}

declare_step! {
    /// Puts the axes in another order.
    #[step(op = "transpose", works_on = FIELDS, result = INTO)]
    struct Transpose {
        /// Every axis, once.
        order: Vec<AxisName> = takes::axes(),
    }
}

impl Operation for Transpose {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        planner.change(step, |_, value| {
            let geometry = &mut value.geometry;
            let order = geometry.named_axes(&self.order)?;
            if order.len() != geometry.rank() {
                return Err(format!("is {}, and `order` must name each of those axes", geometry.describe()).into());
            }
            geometry.axes = order.iter().map(|&axis| geometry.axes[axis].clone()).collect();
            Ok(())
        })
    }
}

declare_step! {
    /// Keeps one index of an axis, and drops the axis.
    #[step(op = "slice", works_on = FIELDS, result = INTO)]
    struct Slice {
        /// If absent, the first field's last spatial axis.
        axis: Option<AxisName> = takes::axis().optional(),
        /// If absent, the middle: (length − 1) // 2.
        index: Option<i64> = takes::integer(-MAX_LEN, MAX_LEN).optional(),
    }
}

impl Operation for Slice {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        // The first field chooses the default axis for all, as the others may have their axes in another order.
        let mut default_letter = None;
        planner.change(step, |_, value| {
            let geometry = &mut value.geometry;
            if default_letter.is_none() {
                default_letter = geometry.spatial_axes().last().map(|&axis| geometry.axes[axis].letter);
            }
            let axis = match *self.axis {
                Some(name) => geometry.named_axis(name)?,
                None => default_letter
                    .and_then(|letter| geometry.axis(letter))
                    .ok_or("has no such spatial axis; name one with `axis`")?,
            };
            let len = geometry.len_of(axis) as i64;
            let index = self.index.unwrap_or((len - 1) / 2);
            if !(-len..len).contains(&index) {
                let letter = geometry.axes[axis].letter;
                return Err(format!("has no index {index} along {letter}, whose length is {len}").into());
            }
            geometry.select(axis, index.rem_euclid(len) as usize);
            Ok(())
        })
    }

    fn cuts(&self) -> bool {
        *self.axis != Some(AxisName::Letter('c'))
    }
}

declare_step! {
    /// Gives the same elements another shape.
    #[step(op = "reshape", works_on = FIELDS, result = INTO)]
    struct Reshape {
        /// 0 keeps that axis's length. −1 takes what is left, and several share it equally.
        shape: Vec<i64> = takes::integers(-1, MAX_LEN),
        /// A letter for each new axis. If absent, none is spatial.
        axes: Option<Vec<AxisName>> = takes::axes().optional(),
        /// Leave a field that has several axes as it is.
        only_flat: bool = takes::flag().or("false"),
    }
}

impl Operation for Reshape {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(letters) = self.letters() else {
            return Err(
                planner.mistake(&self.axes.span, "`axes` must be a different letter for each length in `shape`")
            );
        };
        planner.change(step, |planner, value| {
            if *self.only_flat && value.geometry.rank() > 1 {
                return Ok(());
            }
            planner.emitter.emit_geometry(value)?;
            let old_shape = value.shape();
            let Some(shape) = resolve_shape(&self.shape, &old_shape) else {
                let wanted = shape_text(self.shape.as_slice());
                return Err(format!("is {}, which cannot become {wanted}", shape_text(&old_shape)).into());
            };
            value.reshape(&letters, &shape);
            Ok(())
        })
    }
}

impl Reshape {
    /// The letters of the new axes, if there is a different one for each length.
    fn letters(&self) -> Option<String> {
        let letters: String = match self.axes.as_ref() {
            Some(names) => names.iter().map(|name| name.letter()).collect::<Option<_>>()?,
            None => Geometry::plain_axes(self.shape.len())?,
        };
        let are_distinct = letters.chars().all(|letter| letters.matches(letter).count() == 1);
        if are_distinct && letters.len() == self.shape.len() { Some(letters) } else { None }
    }
}

/// Resolves the placeholders in `wanted`. A 0 keeps the old length of that axis. Every −1 gets the same length, such
/// that the element count is unchanged. Returns `None` if there is no such shape.
fn resolve_shape(wanted: &[i64], old_shape: &[usize]) -> Option<Vec<usize>> {
    let product = |shape: &[usize]| shape.iter().try_fold(1usize, |product, &len| product.checked_mul(len));
    let mut shape = Vec::with_capacity(wanted.len());
    for (axis, &len) in wanted.iter().enumerate() {
        shape.push(match len {
            0 => *old_shape.get(axis)?,
            -1 => 1,
            len => len as usize,
        });
    }
    let element_count = product(old_shape)?;
    let left_over = element_count.checked_div(product(&shape)?).unwrap_or(0);
    let free_axes = (0..wanted.len()).filter(|&axis| wanted[axis] == -1);
    // With n free axes, each gets the nth root of the remaining element count.
    let root = 1.0 / free_axes.clone().count().max(1) as f64;
    for axis in free_axes {
        shape[axis] = libm::rint(libm::pow(left_over as f64, root)) as usize;
    }
    if product(&shape)? == element_count { Some(shape) } else { None }
}
