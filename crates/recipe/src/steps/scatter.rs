//! The step `scatter`, which lays out a list of feature vectors, such as those of a slide's patches, by their
//! coordinates.

use patchlens_compute::{DType, Fresh, convert};

use crate::declare::{FIELD, INTO, declare_step, takes};
use crate::plan::{AxisPass, FILL_INDEX, Planner, Resampler, Value, ValueResult, check_size};
use crate::step::Operation;
use crate::{Result, Step};

/// The most cells in a grid, since an index is kept for each.
const MAX_CELLS: f64 = (1 << 26) as f64;

declare_step! {
    /// Lays N × D features out as a float32 grid of D × W × H, with the axes `cxy`. Row n goes to the cell
    /// (coords[n] − their least) // cell, and the last row for a cell wins.
    #[step(op = "scatter", works_on = FIELD, result = INTO)]
    struct Scatter {
        /// N × 2 coordinates, or N × 3 for the axes `cxyz`.
        coords: String = takes::field(),
        /// The side of a cell.
        cell: f64 = takes::number(0.0, f64::MAX),
        /// What an empty cell holds.
        value: f64 = takes::fill().or("0"),
    }
}

impl Operation for Scatter {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let coords_name = self.coords.as_str();
        let Some(mut coords) = planner.require(coords_name, &self.coords.span)?.cloned() else { return Ok(()) };
        let grid = CellGrid::of_coords(planner, &mut coords, *self.cell)
            .map_err(|error| planner.blame(&self.coords.span, coords_name, error))?;
        let point_count = coords.geometry.len_of(0);

        planner.change(step, |planner, value| {
            let [rows, channels] = value.shape()[..] else {
                return Err(format!("is {}, and must have a row for each of `{coords_name}`", value.describe()).into());
            };
            if rows != point_count {
                return Err(format!("has {rows} rows, but `{coords_name}` has {point_count}").into());
            }
            let shape = [&[channels], &grid.shape[..]].concat();
            check_size(&shape)?;

            // With the channels first, each cell picks its row along the second axis.
            value.geometry.axes.swap(0, 1);
            planner.emitter.make_float(value)?;
            let resampler = Resampler::Pick { indices: grid.rows.clone(), fill: *self.value };
            planner.emitter.resample(value, vec![AxisPass { axis: 1, resampler }]);
            planner.emitter.emit_geometry(value)?;
            value.reshape(&"cxyz"[..shape.len()], &shape);
            Ok(())
        })
    }
}

/// The smallest grid of square cells that holds some points.
struct CellGrid {
    shape: Vec<usize>,
    /// For each cell in row-major order, the row of the last point in it, or [`FILL_INDEX`] if it is empty.
    rows: Vec<u32>,
}

impl CellGrid {
    /// Reads the coordinates, since the grid's shape depends on them.
    fn of_coords(planner: &mut Planner, coords: &mut Value, cell_side: f64) -> ValueResult<Self> {
        let [_, rank @ (2 | 3)] = coords.shape()[..] else {
            return Err(format!("is {}, and must be N×2 or N×3", coords.describe()).into());
        };
        let coordinates = convert(planner.emitter.evaluate(coords)?, DType::Float64, &Fresh);
        Self::new(coordinates.values(), rank, cell_side)
            .ok_or_else(|| format!("must be finite, and span {MAX_CELLS} cells at most; use a larger `cell`").into())
    }

    /// The grid for points of `rank` coordinates each. It is `None` if it would be too large, or has no finite size.
    fn new(coordinates: &[f64], rank: usize, cell_side: f64) -> Option<Self> {
        if cell_side == 0.0 || !coordinates.iter().all(|coordinate| coordinate.is_finite()) {
            return None;
        }
        let along = |axis: usize| coordinates.iter().copied().skip(axis).step_by(rank);
        let least: Vec<f64> = (0..rank).map(|axis| along(axis).fold(f64::INFINITY, f64::min)).collect();
        let cell_along = |axis: usize, coordinate: f64| libm::floor((coordinate - least[axis]) / cell_side);
        let len_along =
            |axis: usize| along(axis).map(|coordinate| cell_along(axis, coordinate) + 1.0).fold(0.0, f64::max);
        let shape: Vec<f64> = (0..rank).map(len_along).collect();
        let cell_count: f64 = shape.iter().product();
        if cell_count > MAX_CELLS {
            return None;
        }
        let mut rows = vec![FILL_INDEX; cell_count as usize];
        for (row, point) in coordinates.chunks(rank).enumerate() {
            let cell = (0..rank).fold(0.0, |cell, axis| cell * shape[axis] + cell_along(axis, point[axis]));
            rows[cell as usize] = row as u32;
        }
        Some(Self { shape: shape.iter().map(|&len| len as usize).collect(), rows })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_count_from_the_least_coordinates_and_the_last_point_in_a_cell_wins() {
        let grid = CellGrid::new(&[100.0, -5.0, 110.0, 5.0, 109.0, 4.0], 2, 10.0).unwrap();
        assert_eq!(grid.shape, [2, 2]);
        assert_eq!(grid.rows, [2, FILL_INDEX, FILL_INDEX, 1]);
        assert!(CellGrid::new(&[0.0, 0.0, 1e6, 1e6], 2, 1.0).is_none());
    }
}
