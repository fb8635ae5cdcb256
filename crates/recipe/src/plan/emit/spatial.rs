//! Emitting a value's geometry, which is the map from its indices to those of the array underneath it, its base. The
//! needed box of the base is fetched, and one gather kernel rearranges it.

use patchlens_compute::{Coordinate, DType, FRACTION_BITS, Gather, Kernel, Node, Sampling, ValueId, element_bytes};

use super::Emitter;
use crate::plan::geometry::{ONE, ValueGeometry};
use crate::plan::value::{Base, Value};
use crate::plan::value_error::ValueResult;

/// The GPU's kernels have room for this many axes.
const MAX_RANK: usize = 8;

/// What is wrong with a value whose coordinates do not fit a kernel.
pub(super) const TOO_LONG: &str = "is too long to resample; crop it to 10,000 along each axis first";

impl Emitter<'_> {
    /// Emits a value's geometry, so that its base is a node with the value's own shape. Ops and casts stay pending.
    pub(crate) fn emit_geometry(&mut self, value: &mut Value) -> ValueResult<ValueId> {
        value.geometry.check_size()?;
        if value.needs_merging() {
            return self.emit_merged(value);
        }
        let mut node = match value.base.clone() {
            Base::Node(node) => node,
            Base::Unread(field) => self.emit_read(&mut value.geometry, field)?,
            Base::Resampled(resampling) => self.emit_resampling(&mut value.geometry, &resampling)?,
            Base::Deferred(deferred) => self.emit_deferred(&mut value.geometry, &deferred)?,
        };
        let mut dtype = value.base_dtype;
        if !is_identity(&value.geometry) {
            let gather = gather_for(value)?;
            dtype = gather.output_dtype(dtype);
            node = self.add_node(Node::Apply(Kernel::Gather(gather), node), value.pending.steps.clone());
        }
        if value.pending.is_empty() {
            value.pending.steps.clear();
        }
        value.rebase(Base::Node(node), dtype);
        Ok(node)
    }

    /// Prepares a value for a crop or a warp that reaches outside it, so that the elements outside will be `fill`.
    pub(crate) fn surround(&mut self, value: &mut Value, fill: f64) -> ValueResult<()> {
        // What an earlier crop cut off must not come back, and pending work must not change the fill.
        let has_other_fill = value.geometry.fill.is_some_and(|old| old.to_bits() != fill.to_bits());
        if !value.geometry.shows_whole_base || !value.pending.is_empty() || has_other_fill {
            self.settle(value)?;
        }
        value.geometry.fill = Some(fill);
        if fill != 0.0 {
            value.labels.id_bounds = None;
        }
        Ok(())
    }
}

/// Whether a value's elements are those of its base, in the same order. Axes of length 1 make no difference.
pub(super) fn is_identity(geometry: &ValueGeometry) -> bool {
    let long_axes = geometry.axes.iter().filter(|axis| axis.len != 1);
    let long_base_axes = geometry.base_shape.iter().enumerate().filter(|(_, len)| **len != 1);
    let shown = long_axes.map(|axis| (axis.base_axis(), axis.len as u64));
    let stored = long_base_axes.map(|(base_axis, &len)| (Some(base_axis), len));
    geometry.origin.iter().all(|&origin| origin == 0) && shown.eq(stored)
}

/// The kernel that applies a value's map of indices to its base.
fn gather_for(value: &Value) -> Result<Gather, String> {
    let geometry = &value.geometry;
    check_rank(geometry)?;
    let base_rank = geometry.origin.len();
    let coordinates: Option<Vec<Coordinate>> = (0..base_rank).map(|axis| coordinate_along(geometry, axis, 0)).collect();
    let coordinates = coordinates.ok_or(TOO_LONG)?;
    let blends = value.blends();
    let fill_dtype = if blends { DType::Float32 } else { value.base_dtype };
    Ok(Gather {
        output_shape: geometry.shape(),
        coordinates,
        sampling: if blends { Sampling::Linear } else { Sampling::Nearest },
        fill: element_bytes(geometry.fill.unwrap_or(0.0), fill_dtype),
    })
}

/// Checks that a gather has room for the axes of a geometry and of its base.
pub(super) fn check_rank(geometry: &ValueGeometry) -> Result<(), String> {
    if geometry.rank().max(geometry.origin.len()) > MAX_RANK {
        return Err(format!("has more than {MAX_RANK} axes"));
    }
    Ok(())
}

/// How a gather finds its position along one axis of the base, before it is displaced by up to the fixed-point `margin`.
/// It is `None` if that could overflow a GPU's 32 bits.
pub(super) fn coordinate_along(geometry: &ValueGeometry, base_axis: usize, margin: i64) -> Option<Coordinate> {
    let fractional = margin > 0 || geometry.is_fractional(base_axis);
    // The geometry is in fixed point. A coordinate that never falls between elements is turned into plain integers.
    let shift = if fractional { 0 } else { FRACTION_BITS };
    let origin = geometry.origin[base_axis] >> shift;
    let mut steps = Vec::with_capacity(geometry.rank());
    let mut furthest = origin.abs() + 2 * margin + ONE;
    for axis in &geometry.axes {
        let step = if axis.len > 1 { axis.direction[base_axis] >> shift } else { 0 };
        furthest += step.abs() * axis.len as i64;
        steps.push(step as i32);
    }
    // This bounds every position, so the casts to `i32` lose nothing if it fits.
    i32::try_from(furthest).ok()?;
    Some(Coordinate { len: geometry.base_shape[base_axis] as usize, fractional, origin: origin as i32, steps })
}
