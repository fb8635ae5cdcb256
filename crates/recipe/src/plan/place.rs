//! Turning a value's pending geometry into the smallest read, the least resampling and one gather.

use std::sync::Arc;

use patchlens_compute::{
    Coordinate, DType, FRACTION_BITS, Gather, Kernel, Node, Sampling, Take, Taps, ValueId, Window, element_bytes,
};
use patchlens_formats::Selection;

use super::emit::Emitter;
use super::value::{Base, ONE, Value, check_size, unit_direction};
use super::{FieldRead, Input, Lowered};

/// The GPU's kernels have room for this many axes.
const MAX_RANK: usize = 8;

/// In a [`Pass::Pick`], this stands for the fill.
pub(crate) const NOWHERE: u32 = u32::MAX;

/// How each index along one axis is made from the indices that were there.
#[derive(Clone)]
pub(crate) enum Pass {
    Pick { indices: Vec<u32>, fill: f64 },
    Blend { taps: Vec<Taps>, keeps_bytes: bool },
}

/// A value after some passes. They wait, so that a later crop spares them work and reaches the read.
pub(super) struct Resampling {
    source: Value,
    passes: Vec<(usize, Pass)>,
    step: usize,
}

impl Pass {
    pub(crate) fn pick(indices: impl IntoIterator<Item = usize>) -> Self {
        Self::Pick { indices: indices.into_iter().map(|index| index as u32).collect(), fill: 0.0 }
    }

    /// The pass for `len` outputs from `first`, and the inputs that it needs. It counts them from their start.
    fn part(&self, first: usize, len: usize) -> (Self, std::ops::Range<usize>) {
        let span = |spans: &mut dyn Iterator<Item = (usize, usize)>| {
            spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).map_or(0..0, |(start, end)| start..end)
        };
        match self {
            Self::Pick { indices, fill } => {
                let indices = indices[first..][..len].iter().copied();
                let needed = span(
                    &mut indices
                        .clone()
                        .filter(|&index| index != NOWHERE)
                        .map(|index| (index as usize, index as usize + 1)),
                );
                let moved = indices.map(|index| if index == NOWHERE { index } else { index - needed.start as u32 });
                (Self::Pick { indices: moved.collect(), fill: *fill }, needed)
            }
            Self::Blend { taps, keeps_bytes } => {
                let taps = &taps[first..][..len];
                let needed = span(&mut taps.iter().map(|taps| (taps.first, taps.first + taps.weights.len())));
                let moved = taps.iter().map(|taps| Taps { first: taps.first - needed.start, ..taps.clone() });
                (Self::Blend { taps: moved.collect(), keeps_bytes: *keeps_bytes }, needed)
            }
        }
    }
}

impl Emitter<'_> {
    /// Makes `passes`, in their order, pending on a value. They name each axis once at most.
    pub(crate) fn resample(&mut self, value: &mut Value, passes: Vec<(usize, Pass)>) {
        if passes.is_empty() {
            return;
        }
        let (source, mut dtype) = (value.clone(), value.dtype());
        for (axis, pass) in &passes {
            match pass {
                Pass::Pick { indices, .. } => value.axes[*axis].len = indices.len(),
                Pass::Blend { taps, keeps_bytes } => {
                    (value.axes[*axis].len, dtype) =
                        (taps.len(), if *keeps_bytes { DType::Uint8 } else { DType::Float32 });
                }
            }
        }
        value.settle(Base::Resampled(Arc::new(Resampling { source, passes, step: self.step })), dtype);
    }

    /// Emits the pending geometry, so that the base has the value's own shape. Arithmetic stays pending.
    pub(crate) fn place(&mut self, value: &mut Value) -> Lowered<ValueId> {
        value.check_size()?;
        let mut node = match value.base.clone() {
            Base::Node(node) => node,
            Base::Field { .. } => self.read(value)?,
            Base::Resampled(resampling) => self.run_passes(value, &resampling)?,
        };
        let mut dtype = value.base_dtype;
        if !is_plain(value) {
            let gather = gather(value)?;
            dtype = gather.output_dtype(dtype);
            node = self.push(Node::Apply(Kernel::Gather(gather), node), value.steps.clone());
        }
        if value.ops.is_none() && value.cast.is_none() {
            value.steps.clear();
        }
        value.rebase(Base::Node(node), dtype);
        Ok(node)
    }

    fn run_passes(&mut self, value: &mut Value, resampling: &Resampling) -> Lowered<ValueId> {
        let ((origin, shape), mut source) = (bounds(value, true), resampling.source.clone());
        let mut spans: Vec<_> =
            origin.iter().zip(&shape).map(|(&first, len)| first as usize..first as usize + len).collect();
        let mut passes = Vec::new();
        for (axis, pass) in &resampling.passes {
            let part;
            (part, spans[*axis]) = pass.part(origin[*axis] as usize, shape[*axis]);
            passes.push((*axis, part));
        }
        spans.iter().enumerate().for_each(|(axis, span)| source.narrow(axis, span.start as i64, span.len(), 1));
        let (mut node, mut input_shape) = (self.compute(&mut source)?, source.shape());
        for (axis, pass) in passes {
            let kernel = match pass {
                Pass::Pick { indices, fill } => Kernel::Take(Take {
                    input_shape: input_shape.clone(),
                    axis,
                    indices,
                    fill: element_bytes(fill, source.dtype()),
                }),
                Pass::Blend { taps, keeps_bytes } => {
                    Kernel::Window(Window::blend(&input_shape, axis, &taps, keeps_bytes))
                }
            };
            input_shape[axis] = shape[axis];
            check_size(&input_shape)?;
            node = self.push(Node::Apply(kernel, node), vec![resampling.step]);
        }
        move_into(value, &origin, &shape, &Vec::from_iter(0..shape.len()));
        Ok(node)
    }

    /// Reads the smallest box of the field that the value looks at, with its axes in the value's order. If an earlier
    /// read holds that box, it serves.
    fn read(&mut self, value: &mut Value) -> Lowered<ValueId> {
        let Base::Field { name, field, fold } = value.base.clone() else { unreachable!("only a field is read") };
        // A read pads with zeros. Any other fill is left to the gather.
        let (mut origin, mut shape) = bounds(value, !value.has_zero_fill());
        let is_folded = |base_axis: &usize| fold.is_some_and(|(folded, _)| folded == *base_axis);
        let mut order: Vec<usize> = (0..shape.len()).filter(|axis| !is_folded(axis)).collect();
        order.sort_by_key(|&base_axis| {
            value.axes.iter().position(|axis| unit_direction(&axis.direction) == Some(base_axis)).unwrap_or(base_axis)
        });
        if let Some((folded, _)) = fold {
            (origin[folded], shape[folded]) = (0, value.base_shape[folded] as usize);
        }
        let selection = Selection { origin, shape, order, fold };
        check_size(&selection.output_shape())?;

        let holds = |outer: &Selection, axis: usize| {
            let end = |selection: &Selection| selection.origin[axis] + selection.shape[axis] as i64;
            outer.origin[axis] <= selection.origin[axis] && end(&selection) <= end(outer)
        };
        let earlier = self.graph.nodes.iter().enumerate().find_map(|(node, kind)| match kind {
            Node::Input(input) if let Input::Read(read) = &self.inputs[*input] => {
                let is_alike = read.name == name && read.selection.fold == fold && value.has_zero_fill();
                (is_alike && (0..selection.shape.len()).all(|axis| holds(&read.selection, axis)))
                    .then(|| (node, read.selection.clone()))
            }
            _ => None,
        });
        let (node, selection) = earlier.unwrap_or_else(|| {
            let read = FieldRead { name, field, selection: selection.clone(), guards: Vec::new() };
            (self.input(Input::Read(read), Vec::new()), selection)
        });
        move_into(value, &selection.origin, &selection.shape, &selection.order);
        Ok(node)
    }
}

/// The box of its base that a value looks at, less what lies outside the base if it `is_clamped`.
fn bounds(value: &Value, is_clamped: bool) -> (Vec<i64>, Vec<usize>) {
    let span = |base_axis: usize| {
        let reaches = value.axes.iter().map(|axis| axis.direction[base_axis] * (axis.len as i64 - 1).max(0));
        let low = value.origin[base_axis] + reaches.clone().filter(|reach| *reach < 0).sum::<i64>();
        let high = value.origin[base_axis] + reaches.filter(|reach| *reach > 0).sum::<i64>();
        let (mut ends, len) =
            ([low >> FRACTION_BITS, ((high + ONE - 1) >> FRACTION_BITS) + 1], value.base_shape[base_axis]);
        if is_clamped || len == 0 {
            ends = ends.map(|end| end.clamp(0, len as i64));
        }
        (ends[0], (ends[1] - ends[0]) as usize)
    };
    (0..value.origin.len()).map(span).unzip()
}

/// Makes a value look at a box of its base, whose axes are those in `order`.
fn move_into(value: &mut Value, origin: &[i64], shape: &[usize], order: &[usize]) {
    value.base_shape = order.iter().map(|&axis| shape[axis] as u64).collect();
    value.origin = order.iter().map(|&axis| value.origin[axis] - origin[axis] * ONE).collect();
    for axis in &mut value.axes {
        axis.direction = order.iter().map(|&base_axis| axis.direction[base_axis]).collect();
    }
}

/// Whether the value's elements are the base's, in the same order.
fn is_plain(value: &Value) -> bool {
    let own =
        value.axes.iter().filter(|axis| axis.len != 1).map(|axis| (unit_direction(&axis.direction), axis.len as u64));
    let base = value.base_shape.iter().enumerate().filter(|(_, len)| **len != 1).map(|(axis, &len)| (Some(axis), len));
    value.origin.iter().all(|&origin| origin == 0) && own.eq(base)
}

fn gather(value: &Value) -> Result<Gather, String> {
    if value.axes.len().max(value.origin.len()) > MAX_RANK {
        return Err(format!("has more than {MAX_RANK} axes"));
    }
    let coordinate = |base_axis: usize| {
        let fractional = value.is_fractional(base_axis);
        let shift = if fractional { 0 } else { FRACTION_BITS };
        let steps = value.axes.iter().map(|axis| if axis.len > 1 { axis.direction[base_axis] >> shift } else { 0 });
        let origin = value.origin[base_axis] >> shift;
        // No coordinate along the way may overflow the 32 bits that a GPU has.
        let reach = steps.clone().zip(&value.axes).map(|(step, axis)| step.abs() * axis.len as i64).sum::<i64>();
        i32::try_from(origin.abs() + reach + ONE).ok()?;
        let (len, steps) = (value.base_shape[base_axis] as usize, steps.map(|step| step as i32).collect());
        Some(Coordinate { len, fractional, origin: origin as i32, steps })
    };
    let coordinates = (0..value.origin.len()).map(coordinate).collect::<Option<_>>();
    let (sampling, dtype) =
        if value.blends() { (Sampling::Linear, DType::Float32) } else { (Sampling::Nearest, value.base_dtype) };
    Ok(Gather {
        output_shape: value.shape(),
        coordinates: coordinates.ok_or("is too long to resample; crop it to 10,000 along each axis first")?,
        sampling,
        fill: element_bytes(value.fill.unwrap_or(0.0), dtype),
    })
}
