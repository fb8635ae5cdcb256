//! Following a value down through its lazy bases, for as long as one gather can do all that they do.

use std::sync::Arc;

use super::postponing::{CornerClip, Postponement};
use crate::plan::control_grid::ControlGrid;
use crate::plan::linear_map::LinearMap;
use crate::plan::value::{Base, DeferredWork, Value};

/// An elastic deformation somewhere in a chain.
pub(super) struct Deformation {
    pub(super) grid: Arc<ControlGrid>,
    pub(super) lattice_from_output: LinearMap,
}

/// A value's geometry as a sampling of another value, its source.
pub(super) struct Chain {
    pub(super) source: Value,
    /// From the value's indices to the source's. With a deformation, there are further steps after those of the value's
    /// axes: one for a displacement by a voxel along each axis of its grid.
    pub(super) map: LinearMap,
    /// What lies outside the source, if the map may reach there.
    pub(super) fill: Option<f64>,
    pub(super) deformation: Option<Deformation>,
    pub(super) clip: Option<CornerClip>,
    /// Values whose pending work is to be done after the gather, from the last to the first.
    pub(super) postponed: Vec<Value>,
    /// The numbers of the steps whose work the gather does.
    pub(super) steps: Vec<usize>,
}

impl Chain {
    pub(super) fn of(value: &Value) -> Self {
        let mut chain = Self {
            source: value.whole_base(),
            map: LinearMap::of(&value.geometry),
            fill: value.geometry.fill,
            deformation: None,
            clip: None,
            postponed: Vec::new(),
            steps: value.pending.steps.clone(),
        };
        while chain.descend() {}
        chain.steps.sort_unstable();
        chain
    }

    /// Goes one base further down, given a source that is a whole base. Returns whether the new source is one too.
    fn descend(&mut self) -> bool {
        // Whether the gather may reach what the new source's geometry leaves out.
        let may_reach_past;
        match self.source.base.clone() {
            Base::Deferred(deferred) => {
                let source = &deferred.sources[0];
                match &deferred.work {
                    // One gather cannot both interpolate and take the nearest element.
                    _ if source.meaning.role.is_interpolated() != self.source.meaning.role.is_interpolated() => {
                        return false;
                    }
                    DeferredWork::Nothing => may_reach_past = false,
                    DeferredWork::Deform(grid) if self.deformation.is_none() && self.has_fill_of(source) => {
                        self.add_deformation(grid, source);
                        self.steps.push(deferred.step);
                        may_reach_past = true;
                    }
                    _ => return false,
                }
                self.source = source.clone();
            }
            Base::Resampled(resampling) => {
                let Some(stretches) = &resampling.stretches else { return false };
                for &stretch in stretches {
                    self.map.stretch(stretch);
                }
                self.steps.push(resampling.step);
                may_reach_past = self.source.resamples_warp();
                self.source = resampling.source.clone();
            }
            Base::Unread(_) | Base::Node(_) => return false,
        }

        // A clip must see the elements as they are at its own step, so nothing under it can be merged.
        if !self.postpone_work() || self.clip.is_some() {
            return false;
        }
        let geometry = &self.source.geometry;
        let leaves_nothing_out =
            geometry.shows_whole_base && !geometry.has_fractions() && !self.source.has_warp_in_base();
        if !(may_reach_past || leaves_nothing_out) || !self.has_fill_of(&self.source) {
            return false;
        }
        self.map = self.map.then(&LinearMap::of(geometry));
        self.fill = self.fill.or(geometry.fill);
        self.source = self.source.whole_base();
        true
    }

    /// Whether one fill can serve both the chain so far and the geometry of `source`.
    fn has_fill_of(&self, source: &Value) -> bool {
        self.fill.zip(source.geometry.fill).is_none_or(|(own, other)| own.to_bits() == other.to_bits())
    }

    fn add_deformation(&mut self, grid: &Arc<ControlGrid>, source: &Value) {
        let rank = source.geometry.rank();
        let mut lattice_from_source =
            LinearMap { origin: vec![0.0; grid.axes.len()], steps: vec![vec![0.0; grid.axes.len()]; rank] };
        for (lattice_axis, &axis) in grid.axes.iter().enumerate() {
            lattice_from_source.steps[axis][lattice_axis] = grid.cells_per_voxel(source.geometry.len_of(axis));
        }
        let lattice_from_output = self.map.then(&lattice_from_source);
        for &axis in &grid.axes {
            self.map.steps.push((0..rank).map(|other| f64::from(other == axis)).collect());
        }
        self.deformation = Some(Deformation { grid: grid.clone(), lattice_from_output });
    }

    /// Takes the source's pending work from it, if that can be done after the gather. Returns whether none is left.
    fn postpone_work(&mut self) -> bool {
        if self.source.pending.is_empty() {
            return true;
        }
        let Some(Postponement { clip, later, fill }) = Postponement::of(&self.source, self.fill) else { return false };
        let mut worked = self.source.clone();
        worked.pending = later;
        self.postponed.push(worked);
        self.source.pending.clear_work();
        self.clip = clip;
        self.fill = fill;
        true
    }
}
