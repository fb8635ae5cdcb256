//! Cutting a field into tiles, all of which are one example.

use indexmap::IndexSet;
use patchlens_compute::Tensor;
use patchlens_formats::Region;

use super::grid::{Grid, stride};
use super::{Declaration, Parameter, SPATIAL_FIELDS};
use crate::plan::Planner;
use crate::{Kind, Result, Step, Tile};

const MAX_TILES: u64 = 1 << 14;

pub(super) const TILE: Declaration = Declaration {
    op: "tile",
    doc: "Cuts overlapping tiles, along a new first axis `n`: the grid, and then the right edge, the bottom edge and the \
          corner. An edge has tiles if its side is no multiple of the tile, so some may repeat the grid's. A side that is \
          shorter than a tile is padded at its start.",
    parameters: &[
        SPATIAL_FIELDS,
        Parameter::new("shape", Kind::Shape, "The size of a tile."),
        Parameter::new("overlap", Kind::SHARE, "The stride is trunc(shape × (1 − overlap)).").or("0"),
        Parameter::new("drop_repeats", Kind::Bool, "Leave out a tile that is there already.").or("false"),
        Parameter::new(
            "boxes",
            Kind::Name,
            "An int64 output with each tile's starts and then its ends, in the order x, y, z.",
        )
        .or("\"tile_box\""),
    ],
    one_of: &[],
    lower: tile,
};

fn tile(planner: &mut Planner, step: &Step) -> Result<()> {
    let Some(grid) = Grid::of(planner, step)? else { return Ok(()) };
    let shape = grid.lengths(planner, step, "shape")?;
    let Some(mut origins) = origins(&grid.lens, &shape, step.number("overlap").unwrap_or(0.0)) else {
        let cause = format!(
            "`{}` would have more than the limit of {MAX_TILES} tiles; use larger ones, or `sample_patch` with a grid",
            grid.name
        );
        return Err(planner.error(step, "shape", cause));
    };
    if step.flag("drop_repeats") {
        origins = origins.into_iter().collect::<IndexSet<_>>().into_iter().collect();
    }
    planner.change(step, |planner, value| {
        if value.axis('n').is_some() {
            return Err("has an axis n already".into());
        }
        planner.emitter.compute(value)?;
        let mut tiles = Vec::new();
        for origin in &origins {
            let mut tile = value.clone();
            grid.cut(planner, &mut tile, origin, &shape, value.blank())?;
            tile.broadcast('n', 1);
            tile.axes.rotate_right(1);
            tile.steps.push(step.number);
            tiles.push(tile);
        }
        *value = planner.emitter.join(tiles, 0)?;
        Ok(())
    })?;

    let mut xyz: Vec<usize> = (0..shape.len()).collect();
    xyz.sort_by_key(|&axis| grid.letters[axis]);
    let ends = |origin: &Vec<i64>| {
        [0, 1].map(|end| xyz.iter().map(|&axis| origin[axis] + end * shape[axis] as i64).collect::<Vec<_>>()).concat()
    };
    let mut seen = IndexSet::new();
    let describe = |origin: &Vec<i64>| Tile {
        bounds: [0, 1, 2, 3].map(|edge| {
            xyz.get(edge % 2)
                .map_or(0.0, |&axis| (origin[axis] + (edge / 2 * shape[axis]) as i64) as f64 / grid.lens[axis] as f64)
        }),
        is_repeat: !seen.insert(origin.clone()),
        is_padded: origin.iter().any(|&start| start < 0),
    };
    planner.tiles = origins.iter().map(describe).collect();
    let boxes: Vec<i64> = origins.iter().flat_map(ends).collect();
    planner.give(step.word("boxes"), Tensor::from_values(&[origins.len(), 2 * shape.len()], &boxes));
    Ok(())
}

/// `None` if there would be too many.
fn origins(lens: &[usize], shape: &[usize], overlap: f64) -> Option<Vec<Vec<i64>>> {
    let (rank, mut origins) = (lens.len(), Vec::new());
    // Each bit says that the tiles lie against the end of an axis. The lowest is the last axis's.
    for edges in 0..1 << rank {
        let is_edge = |axis: usize| edges >> (rank - 1 - axis) & 1 == 1;
        let count = |axis: usize| match lens[axis].checked_sub(shape[axis]) {
            _ if is_edge(axis) => u64::from(!lens[axis].is_multiple_of(shape[axis])),
            spare => spare.map_or(0, |spare| (spare / stride(shape[axis], overlap)) as u64 + 1),
        };
        let counts: Vec<u64> = (0..rank).map(count).collect();
        if counts.iter().fold(1u64, |product, &count| product.saturating_mul(count)) > MAX_TILES - origins.len() as u64
        {
            return None;
        }
        let start = |axis: usize, index: u64| match is_edge(axis) {
            true => lens[axis] as i64 - shape[axis] as i64,
            false => index as i64 * stride(shape[axis], overlap) as i64,
        };
        origins.extend(
            Region::whole(&counts).indices().map(|index| (0..rank).map(|axis| start(axis, index[axis])).collect()),
        );
    }
    Some(origins)
}
