//! Recognising a field that was placed by its image's qform.
//!
//! A NIfTI header has two affines. They differ if the scan was registered, or was taken with a tilted gantry. nibabel
//! and patchlens then read the sform, but ITK may read the qform, and so writes that into a mask that is drawn on the
//! scan. Compared with the sform, the mask would seem to lie beside what it marks.

use patchlens_world::{AffineRows, DAffine3, DVec3, WorldKind, WorldMap};

use super::alignment::Fit;
use super::relation::{Origins, relate};
use crate::layout::{factor_between, set_world};
use crate::{Field, Geometry};

/// The geometry of `field` in the world of its image's sform, if its voxels fit the image's better by the qform.
pub(crate) fn carried_to_sform(field: &Field, image: &Field, sform: AffineRows, qform: AffineRows) -> Option<Geometry> {
    let matrix_of = |rows| WorldMap::anatomical(rows).world_from_voxel;
    let to_unit_of_image = factor_between(field.geometry.unit.as_deref(), image.geometry.unit.as_deref());
    let own = DAffine3::from_scale(DVec3::splat(to_unit_of_image)) * matrix_of(field.geometry.affine?);
    let world_from_voxel = matrix_of(sform) * matrix_of(qform).inverse() * own;
    let mut carried = field.clone();
    set_world(&mut carried.geometry, WorldMap { world_from_voxel, kind: WorldKind::Anatomical });
    carried.geometry.unit.clone_from(&image.geometry.unit);

    let fit_of = |field: &Field| relate(field, image, Origins::MustBeStated).fit;
    match (fit_of(field), fit_of(&carried)) {
        (Fit::SameGrid, _) | (Fit::Rearranged, Fit::Rearranged) => None,
        (_, Fit::SameGrid) => Some(field.geometry.on_grid_of(&image.geometry)),
        (_, Fit::Rearranged) => Some(carried.geometry),
        _ => None,
    }
}
