//! Carrying what a file's header says of space over to the axes that the layout gives the array.

use patchlens_formats::NumericArray;
use patchlens_world::unit_name;

use super::axes::is_valid_spacing;
use super::given_space::affine_along_xyz;
use crate::Geometry;

/// Gives `geometry`, which so far has only its axes, the spacing, the origin and the affine of `numbers`.
pub(super) fn add_header_space(geometry: &mut Geometry, numbers: &NumericArray) {
    let Some((spacing, unit)) = &numbers.spacing else { return };
    if geometry.spatial_axes().is_empty() {
        geometry.affine = numbers.affine;
        return;
    }
    let Some(sources) = source_axes(geometry, numbers.axes.as_deref(), spacing.len()) else { return };
    let pick = |values: &[f64]| sources.iter().map(|&source| values.get(source).copied()).collect::<Option<Vec<_>>>();
    geometry.spacing = pick(spacing).filter(|spacing| is_valid_spacing(spacing));
    if geometry.spacing.is_none() {
        return;
    }
    if !unit.trim().is_empty() {
        geometry.unit = Some(unit_name(unit));
    }
    geometry.origin = numbers.origin.as_deref().and_then(pick);

    // A file that has an affine has its spatial axes in the order x, y, z.
    let columns: Vec<usize> = sources.iter().copied().chain((0..3).filter(|axis| !sources.contains(axis))).collect();
    let in_own_order =
        numbers.affine.map(|rows| rows.map(|row| [columns[0], columns[1], columns[2], 3].map(|n| row[n])));
    geometry.affine = in_own_order.and_then(|rows| affine_along_xyz(rows, geometry));
}

/// For each spatial axis of `geometry`, which of the file's `count` spatial axes it is.
///
/// A layout may rename those axes, or take one of them for channels or time. `None` if it has more of them.
fn source_axes(geometry: &Geometry, stated_axes: Option<&str>, count: usize) -> Option<Vec<usize>> {
    let own = geometry.spatial_axes();
    if own.len() == count {
        return Some((0..count).collect());
    }
    let stated = Geometry { axes: stated_axes?.to_owned(), ..Geometry::default() }.spatial_axes();
    own.iter().map(|axis| stated.iter().position(|stated| stated == axis)).collect()
}
