//! The step `tile`, which cuts a field into tiles that together are one example.

use indexmap::IndexSet;
use patchlens_compute::Tensor;
use patchlens_formats::Region;

use super::outside::{Outside, VALUE};
use super::shared_axes::{Lengths, SharedAxes, box_fits, stride};
use crate::declare::{OutsideValue, SPATIAL_FIELDS, declare_step, takes};
use crate::plan::{FieldBox, FieldMap, Planner};
use crate::step::Operation;
use crate::{Result, Step, Tile};

const MAX_TILES: u64 = 1 << 14;

declare_step! {
    /// Cuts overlapping tiles, along a new first axis `n`: the grid, and then the right edge, the bottom edge and the
    /// corner. An edge has tiles if its side is no multiple of the tile, so some may repeat the grid's. A side that is
    /// shorter than a tile is padded at its start.
    #[step(op = "tile", works_on = SPATIAL_FIELDS)]
    struct CutTiles {
        /// The size of a tile.
        shape: Vec<usize> = takes::shape(),
        /// The stride is trunc(shape × (1 − overlap)).
        overlap: f64 = takes::share().or("0"),
        /// Leave out a tile that is there already.
        drop_repeats: bool = takes::flag().or("false"),
        /// An int64 output with each tile's starts and then its ends, in the order x, y, z.
        boxes: String = takes::name().or("\"tile_box\""),
        value: Option<OutsideValue> = VALUE,
    }
}

impl Operation for CutTiles {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MustAgree)? else { return Ok(()) };
        let shape = shared.per_axis(planner, &self.shape)?;
        let Some(mut origins) = tile_origins(&shared.shape, &shape, *self.overlap) else {
            let cause = format!(
                "`{}` would have more than the limit of {MAX_TILES} tiles; use larger ones, \
                 or `sample_patch` with a grid",
                shared.first_field
            );
            return Err(planner.misfit(&self.shape.span, cause));
        };
        if *self.drop_repeats {
            origins = origins.into_iter().collect::<IndexSet<_>>().into_iter().collect();
        }
        let outside = Outside::new(planner, step, *self.value)?;
        let reaches_outside = origins.iter().any(|origin| !box_fits(origin, &shape, &shared.shape));
        let field_map = FieldMap::of(&planner.values_of(step)?[0].value.geometry);

        planner.change(step, |planner, value| {
            if value.geometry.axis('n').is_some() {
                return Err("has an axis n already".into());
            }
            outside.check(value)?;
            let fill = if reaches_outside { Some(outside.fill(planner, value)?) } else { None };
            // Tiles overlap, so the pending work is done once before they are cut.
            planner.emitter.emit(value)?;
            if let Some(fill) = fill {
                planner.emitter.surround(value, fill)?;
            }
            let mut tiles = Vec::new();
            for origin in &origins {
                let mut tile = value.clone();
                shared.narrow(&mut tile, origin, &shape);
                tile.geometry.add_first_axis('n');
                tile.pending.steps.push(step.number);
                tiles.push(tile);
            }
            let geometries: Vec<_> = tiles.iter().map(|tile| tile.geometry.clone()).collect();
            *value = planner.emitter.join(tiles, 0)?;
            value.geometry.place_tiles(&geometries);
            Ok(())
        })?;

        planner.records.tiles = describe_tiles(&shared, field_map, &origins, &shape);
        planner.store_constant(&self.boxes, tile_boxes(&shared, &origins, &shape));
        Ok(())
    }
}

/// The origin of each tile, in their order. It is `None` if there would be too many.
fn tile_origins(field_shape: &[usize], tile_shape: &[usize], overlap: f64) -> Option<Vec<Vec<i64>>> {
    let rank = field_shape.len();
    let mut origins = Vec::new();
    // The tiles come in groups. Each bit of a group's number says that its tiles lie against the end of one axis, and
    // the lowest bit is for the last axis. So group 0 is the regular grid, and the last group is the corner.
    for group in 0..1 << rank {
        let is_at_end = |axis: usize| (group >> (rank - 1 - axis)) & 1 == 1;
        let count_along = |axis: usize| {
            if is_at_end(axis) {
                // One tile lies against the end if the tile's length does not divide the axis, and otherwise none.
                return u64::from(!field_shape[axis].is_multiple_of(tile_shape[axis]));
            }
            match field_shape[axis].checked_sub(tile_shape[axis]) {
                Some(spare) => (spare / stride(tile_shape[axis], overlap)) as u64 + 1,
                None => 0,
            }
        };
        let start_along = |axis: usize, index: u64| {
            if is_at_end(axis) {
                field_shape[axis] as i64 - tile_shape[axis] as i64
            } else {
                index as i64 * stride(tile_shape[axis], overlap) as i64
            }
        };
        let counts: Vec<u64> = (0..rank).map(count_along).collect();
        if counts.iter().copied().fold(1, u64::saturating_mul) > MAX_TILES - origins.len() as u64 {
            return None;
        }
        for index in Region::whole(&counts).indices() {
            origins.push((0..rank).map(|axis| start_along(axis, index[axis])).collect());
        }
    }
    Some(origins)
}

/// The indices of the shared axes in the order x, y, z.
fn xyz_order(shared: &SharedAxes) -> Vec<usize> {
    let mut order: Vec<usize> = (0..shared.rank()).collect();
    order.sort_by_key(|&axis| shared.letters[axis]);
    order
}

/// The output `boxes`, which has a row for each tile.
fn tile_boxes(shared: &SharedAxes, origins: &[Vec<i64>], shape: &[usize]) -> Tensor {
    let xyz = xyz_order(shared);
    let mut boxes = Vec::new();
    for origin in origins {
        boxes.extend(xyz.iter().map(|&axis| origin[axis]));
        boxes.extend(xyz.iter().map(|&axis| origin[axis] + shape[axis] as i64));
    }
    Tensor::from_values(&[origins.len(), 2 * shape.len()], &boxes)
}

/// The tiles as the viewer draws them.
fn describe_tiles(
    shared: &SharedAxes,
    field_map: Option<FieldMap>,
    origins: &[Vec<i64>],
    shape: &[usize],
) -> Vec<Tile> {
    let xyz = xyz_order(shared);
    let mut seen = IndexSet::new();
    let mut tiles = Vec::with_capacity(origins.len());
    for origin in origins {
        let edges_along = |axis: usize| {
            let edges = [origin[axis], origin[axis] + shape[axis] as i64];
            edges.map(|edge| edge as f64 / shared.shape[axis] as f64)
        };
        let [[left, right], [top, bottom]] = match field_map {
            Some(map) => {
                let FieldBox { origin, shape } = map.field_box(origin, shape);
                let edges = |axis: usize| [origin[axis], origin[axis] + shape[axis] as i64];
                [0, 1].map(|axis| edges(axis).map(|edge| edge as f64 / map.field_shape[axis] as f64))
            }
            None => [edges_along(xyz[0]), xyz.get(1).map_or([0.0; 2], |&axis| edges_along(axis))],
        };
        let is_new = seen.insert(origin);
        let is_padded = origin.iter().any(|&start| start < 0);
        tiles.push(Tile { bounds: [left, top, right, bottom], is_repeat: !is_new, is_padded });
    }
    tiles
}
