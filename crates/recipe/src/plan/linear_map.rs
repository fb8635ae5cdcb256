//! Maps of indices in real numbers, which can be composed without rounding until a kernel needs them in fixed point.

use super::geometry::{ONE, ValueGeometry};
use super::merging::Stretch;

/// An affine map from the indices along some axes to positions in an array.
#[derive(Clone)]
pub(super) struct LinearMap {
    /// Where index zero lies.
    pub(super) origin: Vec<f64>,
    /// For each axis, how far one step along it moves along each axis of the array.
    pub(super) steps: Vec<Vec<f64>>,
}

impl LinearMap {
    /// The map from a geometry's indices to its base.
    pub(super) fn of(geometry: &ValueGeometry) -> Self {
        let real = |fixed: &[i64]| -> Vec<f64> { fixed.iter().map(|&number| number as f64 / ONE as f64).collect() };
        Self { origin: real(&geometry.origin), steps: geometry.axes.iter().map(|axis| real(&axis.direction)).collect() }
    }

    /// The map that leads through this one and then through `inner`, whose indices are this one's positions.
    pub(super) fn then(&self, inner: &Self) -> Self {
        let origin = inner.moved(&self.origin).into_iter().zip(&inner.origin).map(|(moved, start)| start + moved);
        Self { origin: origin.collect(), steps: self.steps.iter().map(|step| inner.moved(step)).collect() }
    }

    /// How far a position moves when the indices change by `change`.
    fn moved(&self, change: &[f64]) -> Vec<f64> {
        let along = |axis: usize| change.iter().zip(&self.steps).map(|(count, step)| count * step[axis]).sum::<f64>();
        (0..self.origin.len()).map(along).collect()
    }

    /// Leads the map on from a resampled array to the array that it was resampled from.
    pub(super) fn stretch(&mut self, Stretch { axis, start, scale }: Stretch) {
        self.origin[axis] = start + self.origin[axis] * scale;
        for step in &mut self.steps {
            step[axis] *= scale;
        }
    }

    /// A geometry with the axes of `like`, which has this map to a base of `base_shape`.
    pub(super) fn geometry(&self, like: &ValueGeometry, base_shape: &[usize]) -> ValueGeometry {
        let mut geometry = like.clone();
        geometry.base_shape = base_shape.iter().map(|&len| len as u64).collect();
        geometry.origin = self.origin.iter().copied().map(fixed_point).collect();
        for (axis, step) in geometry.axes.iter_mut().zip(&self.steps) {
            axis.direction = step.iter().copied().map(fixed_point).collect();
        }
        geometry
    }

    /// Whether every position of an array of `shape` can be held in fixed point with room to spare.
    pub(super) fn is_within_range(&self, shape: &[usize]) -> bool {
        /// This is far more than any kernel takes, and far less than overflows the planner's 64 bits.
        const MAX_POSITION: f64 = 1e12;
        let reach =
            |axis: usize| self.steps.iter().zip(shape).map(|(step, &len)| step[axis].abs() * len as f64).sum::<f64>();
        self.origin.iter().enumerate().all(|(axis, start)| start.abs() + reach(axis) <= MAX_POSITION)
    }
}

/// The nearest number in fixed point.
pub(super) fn fixed_point(number: f64) -> i64 {
    libm::rint(number * ONE as f64) as i64
}
