//! What a layout gives of a field's place in the world, and how that replaces what the field's file says.

use std::array::from_fn;

use patchlens_world::{AffineRows, DVec3, Direction, WorldKind, WorldMap, completed_affine, unit_factor};
use serde::{Deserialize, Serialize};

use super::axes::is_valid_spacing;
use crate::Geometry;

/// A size that is this close to the length of an affine's step differs from it only by rounding.
const SAME_SIZE_TOLERANCE: f64 = 1e-6;

/// Values from a layout, or from the attributes or the JSON file that it names. Lists, and the columns of the affine,
/// are in the order of the field's spatial axes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GivenSpace {
    pub(crate) spacing: Option<Vec<f64>>,
    pub(super) unit: Option<String>,
    /// The position of the first voxel: in a patient as R, A and S, and otherwise along each spatial axis.
    pub(super) origin: Option<Vec<f64>>,
    pub(super) directions: Option<Vec<Direction>>,
    pub(super) affine: Option<AffineRows>,
}

impl GivenSpace {
    /// Whether there is a spacing that suits a field with `rank` spatial axes.
    fn has_spacing_for(&self, rank: usize) -> bool {
        self.spacing.as_ref().is_some_and(|spacing| spacing.len() == rank && is_valid_spacing(spacing))
    }

    /// These values, and those of `found` that they lack. An affine stands for the three other values of its own source.
    pub(super) fn or_else(&self, found: &Self, rank: usize) -> Self {
        let mut given = self.clone();
        if self.affine.is_some() {
            return given;
        }
        if found.affine.is_some() {
            return Self { affine: found.affine, ..given };
        }
        if self.spacing.is_none() && found.has_spacing_for(rank) {
            given.spacing.clone_from(&found.spacing);
            given.unit = found.unit.clone().or(given.unit);
        }
        given.origin = given.origin.or_else(|| found.origin.clone());
        given.directions = given.directions.or_else(|| found.directions.clone());
        given
    }

    /// Replaces the parts of `geometry` that are given, and keeps its spacing and its affine in agreement. The lists
    /// must have the right lengths. Returns false if the affine is singular.
    pub(super) fn apply_to(&self, geometry: &mut Geometry) -> bool {
        if let Some(rows) = self.affine {
            let Some(rows) = affine_along_xyz(rows, geometry) else { return false };
            set_world(geometry, WorldMap::anatomical(rows));
            geometry.unit.clone_from(&self.unit);
        }
        if let Some(spacing) = &self.spacing {
            set_spacing(geometry, spacing, self.unit.as_deref());
        }
        if let Some(directions) = &self.directions {
            set_directions(geometry, directions);
        }
        if let Some(origin) = &self.origin {
            set_origin(geometry, origin, self.unit.as_deref());
        }
        true
    }
}

/// The letters of an orientation, of which a field with two spatial axes has two.
pub(super) fn parse_directions(text: &str) -> Result<Vec<Direction>, String> {
    let directions: Vec<Direction> = text.trim().chars().map_while(Direction::from_letter).collect();
    let is_repeated = |axis| directions.iter().filter(|direction| direction.world_axis() == axis).count() > 1;
    if directions.len() < 2 || directions.len() != text.trim().len() || (0..3).any(is_repeated) {
        return Err(format!(
            "`{text}` is no orientation, which has for each spatial axis one of R or L, A or P, and S or I, such as RAS"
        ));
    }
    Ok(directions)
}

/// The affine whose rows follow one another in `numbers`, with or without the last.
pub(super) fn affine_of_numbers(numbers: &[f64]) -> Result<AffineRows, String> {
    match numbers.as_chunks() {
        (&[x, y, z] | &[x, y, z, [0.0, 0.0, 0.0, 1.0]], []) if numbers.iter().all(|number| number.is_finite()) => {
            Ok([x, y, z])
        }
        _ => Err("an affine has three rows of four finite numbers, and may end with the row [0, 0, 0, 1]".into()),
    }
}

/// For each spatial axis in the field's order, its number among x, y and z.
fn xyz_numbers(geometry: &Geometry) -> Vec<usize> {
    geometry.axes.chars().filter_map(|letter| "xyz".find(letter)).collect()
}

/// Reorders the columns of `rows` from the field's spatial axes to x, y and z. In a field with two such axes, the third
/// column goes to the one that it lacks. `None` if the affine is singular.
pub(super) fn affine_along_xyz(rows: AffineRows, geometry: &Geometry) -> Option<AffineRows> {
    let numbers = xyz_numbers(geometry);
    let column_of = |number| numbers.iter().position(|&own| own == number);
    let columns = [0, 1, 2].map(|number| column_of(number).unwrap_or(2));
    let reordered = rows.map(|row| [row[columns[0]], row[columns[1]], row[columns[2]], row[3]]);
    completed_affine(reordered, from_fn(|number| column_of(number).is_none()))
}

/// Makes `world` the map of `geometry`. Unless the world is a patient's, the map's axes must be those of the world.
pub(crate) fn set_world(geometry: &mut Geometry, world: WorldMap) {
    let numbers = xyz_numbers(geometry);
    let map = world.world_from_voxel;
    geometry.spacing = Some(numbers.iter().map(|&number| map.matrix3.col(number).length()).collect());
    geometry.affine = None;
    geometry.origin = None;
    if world.kind == WorldKind::Anatomical {
        geometry.affine = Some(world.rows());
    } else if map.translation != DVec3::ZERO {
        geometry.origin = Some(numbers.iter().map(|&number| map.translation[number]).collect());
    }
}

/// The first voxel stays where it is, and the axes keep their directions.
pub(crate) fn set_spacing(geometry: &mut Geometry, spacing: &[f64], unit: Option<&str>) {
    let to_new_unit = factor_between(geometry.unit.as_deref(), unit);
    if let Some(rows) = geometry.affine {
        let mut world = WorldMap::anatomical(rows);
        for (number, size) in xyz_numbers(geometry).into_iter().zip(spacing) {
            let step = world.world_from_voxel.matrix3.col_mut(number);
            let length = step.length();
            if (length / size - 1.0).abs() > SAME_SIZE_TOLERANCE {
                *step = *step / length * *size;
            }
        }
        world.world_from_voxel.translation *= to_new_unit;
        geometry.affine = Some(world.rows());
    }
    for position in geometry.origin.iter_mut().flatten() {
        *position *= to_new_unit;
    }
    geometry.spacing = Some(spacing.to_vec());
    geometry.unit = unit.map(str::to_owned);
}

/// An origin that was given along the axes turns with them. One that was given in a patient stays.
fn set_directions(geometry: &mut Geometry, directions: &[Direction]) {
    let mut map = geometry.world().world_from_voxel;
    let mut rows = [[0.0; 4]; 3];
    let old_position = map.translation;
    if geometry.affine.is_none() {
        map.translation = DVec3::ZERO;
    }
    for (column, (number, direction)) in xyz_numbers(geometry).into_iter().zip(directions).enumerate() {
        let sign = if direction.is_positive() { 1.0 } else { -1.0 };
        rows[direction.world_axis()][column] = sign * map.matrix3.col(number).length();
        if geometry.affine.is_none() {
            map.translation[direction.world_axis()] += sign * old_position[number];
        }
    }
    for (row, position) in rows.iter_mut().zip(map.translation.to_array()) {
        row[3] = position;
    }
    geometry.affine = affine_along_xyz(rows, geometry);
    geometry.origin = None;
}

fn set_origin(geometry: &mut Geometry, origin: &[f64], unit: Option<&str>) {
    let to_own_unit = factor_between(unit, geometry.unit.as_deref());
    let positions = origin.iter().map(|position| position * to_own_unit);
    match &mut geometry.affine {
        Some(rows) => {
            for (row, position) in rows.iter_mut().zip(positions) {
                row[3] = position;
            }
        }
        None => geometry.origin = Some(positions.collect()),
    }
}

/// The factor from one unit to another. A length without a known unit is taken to be in the other.
pub(crate) fn factor_between(from: Option<&str>, to: Option<&str>) -> f64 {
    from.zip(to).and_then(|(from, to)| unit_factor(from, to)).unwrap_or(1.0)
}
