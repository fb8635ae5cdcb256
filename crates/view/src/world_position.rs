//! Where a voxel lies in the world, as the status bar says it.

use patchlens_world::{DAffine3, DVec3, WorldKind, WorldMap, unit_factor};

use crate::units::unit_text;

/// Coordinates have this many more decimals than it takes to tell one voxel from the next.
const EXTRA_DECIMALS: f64 = 2.0;
const MAX_DECIMALS: f64 = 12.0;

/// The coordinates of the centre of `voxel`, with their unit. In a patient they are signed distances to the right, the
/// front and the top, as in `R -98.00 A 12.50 S 4.00 mm`. `None` if they would only repeat the indices.
pub fn world_position(world: &WorldMap, unit: Option<&str>, shape: [u64; 3], voxel: [u64; 3]) -> Option<String> {
    if counts_voxels(world, unit) {
        return None;
    }
    let position = world.world_from_voxel.transform_point3(DVec3::from_array(voxel.map(|index| index as f64)));
    let decimals = decimals(world, shape);
    let [x, y, z] = position.to_array().map(|coordinate| rounded_text(coordinate, decimals));
    let unit = unit_text(unit, world.kind);
    Some(if world.kind == WorldKind::Anatomical {
        format!("R {x} A {y} S {z} {unit}")
    } else if is_flat(world, shape) {
        format!("({x}, {y}) {unit}")
    } else {
        format!("({x}, {y}, {z}) {unit}")
    })
}

/// Whether the world's coordinates are only the indices. A format that must have a scale holds ones where that is not
/// known, with no unit or one such as `pixel`.
pub(crate) fn counts_voxels(world: &WorldMap, unit: Option<&str>) -> bool {
    let is_length = unit.is_some_and(|unit| unit_factor(unit, "meter").is_some());
    match world.kind {
        WorldKind::Indices => true,
        WorldKind::Physical => !is_length && world.world_from_voxel == DAffine3::IDENTITY,
        WorldKind::Anatomical => false,
    }
}

/// Whether every voxel lies at a z of zero, as those of a 2-D image do.
fn is_flat(world: &WorldMap, shape: [u64; 3]) -> bool {
    let [.., [along_x, along_y, _, offset]] = world.rows();
    shape[2] == 1 && [along_x, along_y, offset] == [0.0; 3]
}

/// How many decimals suit the finest step between voxels. They do not depend on the voxel, so the text keeps still.
fn decimals(world: &WorldMap, shape: [u64; 3]) -> usize {
    let long_axes = (0..3).filter(|&axis| shape[axis] > 1);
    let steps = long_axes.map(|axis| world.world_from_voxel.matrix3.col(axis).length());
    // A step that is meant to be 1 may be a little under that, because files hold it as float32.
    let finest_step = steps.fold(1.0, f64::min) * (1.0 + 1e-4);
    (EXTRA_DECIMALS - finest_step.log10().floor()).min(MAX_DECIMALS) as usize
}

/// A number with so many decimals, and no minus sign if it rounds to zero.
fn rounded_text(value: f64, decimals: usize) -> String {
    let rounds_to_zero = value.abs() * 10_f64.powi(decimals as i32) <= 0.5;
    format!("{:.decimals$}", if rounds_to_zero { 0.0 } else { value })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHAPE: [u64; 3] = [9, 9, 9];

    #[test]
    fn a_patient_has_signed_coordinates_with_their_letters() {
        let world = WorldMap::anatomical([[0.0, 0.0, -3.0, 8.999], [-1.0, 0.0, 0.0, -20.5], [0.0, 2.0, 0.0, 30.25]]);
        let text = |unit| world_position(&world, unit, SHAPE, [1, 2, 3]).unwrap();
        assert_eq!(text(Some("millimeter")), "R 0.00 A -21.50 S 34.25 mm");
        assert_eq!(text(None), "R 0.00 A -21.50 S 34.25 mm (assumed)");
    }

    #[test]
    fn a_scale_and_a_translation_give_as_many_coordinates_and_decimals_as_they_need() {
        let text = |spacing, origin, shape| {
            world_position(&WorldMap::physical(spacing, origin), Some("micrometer"), shape, [1, 2, 0]).unwrap()
        };
        assert_eq!(text([0.325, 0.325, 2.0], [100.0, -1.0, 7.0], SHAPE), "(100.325, -0.350, 7.000) µm");
        assert_eq!(text([0.004, 0.004, 1.0], [0.0; 3], [9, 9, 1]), "(0.00400, 0.00800) µm");
        assert_eq!(text([8.0, 8.0, 0.01], [0.0, 0.0, 5.0], [9, 9, 1]), "(8.00, 16.00, 5.00) µm");
    }

    #[test]
    fn indices_are_not_repeated_as_a_position() {
        assert_eq!(world_position(&WorldMap::default(), Some("millimeter"), SHAPE, [1, 2, 3]), None);
        assert_eq!(world_position(&WorldMap::physical([1.0; 3], [0.0; 3]), None, SHAPE, [1, 2, 3]), None);
    }
}
