//! Emitting warps, a deformation and linear resamplings that lie one upon another as a single gather.
//!
//! [`Chain`] finds what can be merged. Only the box of its source that the gather reaches is emitted.

mod chain;
mod postponing;

use std::ops::Range;

use patchlens_compute::{
    Coordinate, Displacement, FRACTION_BITS, Gather, Kernel, Node, Sampling, ValueId, WarpedGather, element_bytes,
};

use self::chain::{Chain, Deformation};
use super::Emitter;
use super::deferred::narrowed;
use super::spatial::{TOO_LONG, check_rank, coordinate_along};
use crate::plan::base_box::{BaseBox, Overhang};
use crate::plan::geometry::{ONE, ValueGeometry};
use crate::plan::linear_map::{LinearMap, fixed_point};
use crate::plan::value::{Base, Value};
use crate::plan::value_error::ValueResult;

impl Value {
    /// Whether the value's geometry is to be emitted by [`Emitter::emit_merged`].
    pub(super) fn needs_merging(&self) -> bool {
        self.has_merged_warp() || (self.resamples_warp() && !self.geometry.has_fractions())
    }
}

impl Emitter<'_> {
    /// Emits a value's geometry together with the resamplings in its base, and makes the result its base.
    pub(super) fn emit_merged(&mut self, value: &mut Value) -> ValueResult<ValueId> {
        let chain = Chain::of(value);
        if !chain.map.is_within_range(&value.shape()) {
            return Err(TOO_LONG.into());
        }
        let mut geometry = chain.map.geometry(&value.geometry, &chain.source.shape());
        check_rank(&geometry)?;
        let shifts = chain.deformation.as_ref().map(|deformation| shifts_in_source(deformation, &chain.map));
        let margins = margins_of(shifts.as_deref().unwrap_or_default(), geometry.origin.len())?;
        let needed = move_into_needed_box(&mut geometry, &margins);

        let mut source = narrowed(&chain.source, &needed);
        let input = self.emit(&mut source)?;
        if let Some(clip) = &chain.clip {
            self.emit_clip_checks(clip.checks.clone(), &[], input, source.geometry.element_count());
        }

        let coordinates: Option<Vec<Coordinate>> =
            margins.iter().enumerate().map(|(axis, &margin)| coordinate_along(&geometry, axis, margin)).collect();
        let sampling = if value.meaning.role.is_interpolated() { Sampling::Linear } else { Sampling::Nearest };
        let mut gather =
            Gather { output_shape: value.shape(), coordinates: coordinates.ok_or(TOO_LONG)?, sampling, fill: [0; 8] };
        let dtype = gather.output_dtype(source.dtype());
        gather.fill = element_bytes(chain.fill.unwrap_or(0.0), dtype);
        if gather.coordinates.iter().filter(|axis| axis.fractional).count() > 3 {
            return Err("would be interpolated along more than three axes".into());
        }
        let displacement = match chain.deformation.as_ref().zip(shifts) {
            Some((deformation, shifts)) => Some(displacement_of(deformation, &shifts, &gather, &value.geometry)?),
            None => None,
        };
        let clip = chain.clip.map(|clip| clip.range);
        let kernel = if clip.is_none() && displacement.is_none() {
            Kernel::Gather(gather)
        } else {
            Kernel::WarpedGather(WarpedGather { gather, clip, displacement })
        };

        let mut node = self.add_node(Node::Apply(kernel, input), chain.steps);
        value.rebase(Base::Node(node), dtype);
        for mut worked in chain.postponed.into_iter().rev() {
            worked.geometry = value.geometry.clone();
            worked.rebase(Base::Node(node), value.base_dtype);
            node = self.emit(&mut worked)?;
            value.rebase(Base::Node(node), worked.base_dtype);
        }
        if value.pending.is_empty() {
            value.pending.steps.clear();
        }
        Ok(node)
    }
}

/// For each axis of the source, how far each node of a deformation's lattice is displaced along it, in fixed point. The
/// list is empty for an axis along which nothing is displaced.
fn shifts_in_source(deformation: &Deformation, map: &LinearMap) -> Vec<Vec<i64>> {
    let lattice = deformation.grid.lattice();
    let unit_steps = &map.steps[map.steps.len() - deformation.grid.axes.len()..];
    let along = |axis: usize| -> Vec<i64> {
        if unit_steps.iter().all(|step| step[axis] == 0.0) {
            return Vec::new();
        }
        let shift =
            |node: &[f64; 3]| node.iter().zip(unit_steps).map(|(voxels, step)| voxels * step[axis]).sum::<f64>();
        lattice.iter().map(|node| fixed_point(shift(node))).collect()
    };
    (0..map.origin.len()).map(along).collect()
}

/// The largest of the `shifts` along each of `rank` axes.
fn margins_of(shifts: &[Vec<i64>], rank: usize) -> Result<Vec<i64>, &'static str> {
    let mut margins = vec![0; rank];
    for (margin, shifts) in margins.iter_mut().zip(shifts) {
        let largest = shifts.iter().map(|shift| shift.unsigned_abs()).max().unwrap_or(0);
        *margin = i32::try_from(largest).map_err(|_| TOO_LONG)?.into();
    }
    Ok(margins)
}

/// Finds the box of its base that a geometry needs if it is displaced by up to `margins`, and makes that box its base.
/// The box has an element even if the geometry lies wholly outside the base.
fn move_into_needed_box(geometry: &mut ValueGeometry, margins: &[i64]) -> Vec<Range<usize>> {
    let BaseBox { mut origin, mut shape } = geometry.base_box(Overhang::Included);
    for (axis, margin) in margins.iter().enumerate() {
        let margin = (margin + ONE - 1) >> FRACTION_BITS;
        let base_len = geometry.base_shape[axis] as i64;
        let start = (origin[axis] - margin).min(base_len - 1).max(0);
        let end = (origin[axis] + shape[axis] as i64 + margin).max(start + 1).min(base_len);
        origin[axis] = start;
        shape[axis] = (end - start) as usize;
    }
    geometry.move_into_box(&origin, &shape, &Vec::from_iter(0..shape.len()));
    origin.iter().zip(shape).map(|(&start, len)| start as usize..start as usize + len).collect()
}

/// A deformation as `gather` takes it, whose output has the axes of `output`.
fn displacement_of(
    deformation: &Deformation,
    shifts: &[Vec<i64>],
    gather: &Gather,
    output: &ValueGeometry,
) -> Result<Displacement, &'static str> {
    let Deformation { grid, lattice_from_output } = deformation;
    let lattice_shape = vec![grid.node_count(); grid.axes.len()];
    if !lattice_from_output.is_within_range(&gather.output_shape) {
        return Err(TOO_LONG);
    }
    let in_lattice = lattice_from_output.geometry(output, &lattice_shape);
    // The lattice of a plane gets a first axis with a single node.
    let single_node = Coordinate { len: 1, fractional: true, origin: 0, steps: vec![0; output.rank()] };
    let mut lattice = [single_node.clone(), single_node.clone(), single_node];
    for (axis, coordinate) in lattice[3 - lattice_shape.len()..].iter_mut().enumerate() {
        // Any margin keeps the coordinate in fixed point.
        *coordinate = coordinate_along(&in_lattice, axis, 1).ok_or(TOO_LONG)?;
    }

    let mut vectors = vec![[0; 3]; lattice_shape.iter().product()];
    let fractional_shifts = shifts.iter().zip(&gather.coordinates).filter(|(_, axis)| axis.fractional);
    for (component, (shifts, _)) in fractional_shifts.enumerate() {
        for (vector, &shift) in vectors.iter_mut().zip(shifts) {
            vector[component] = shift as i32;
        }
    }
    Ok(Displacement { lattice, vectors })
}
