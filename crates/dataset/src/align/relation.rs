//! Deciding from their geometry how a field fits its sample's first image.
//!
//! A header is not always true. Many programs save a mask with the identity, or with only a spacing, and its voxels
//! then belong to the image's by index. So a field is moved only if its place in the world is credible.

use patchlens_world::{DAffine3, DVec3};

use super::alignment::{AlignBy, Fit};
use super::grid::Grid;
use crate::layout::factor_between;
use crate::{Field, Geometry, Role};

/// Two boxes overlap if at least this share of either lies within the other.
const MIN_OVERLAP: f64 = 0.05;

/// If one of two fields of one shape has no origin, it is believed only if they overlap by more than this share.
const CREDIBLE_OVERLAP: f64 = 0.5;

/// The factor between metres, millimetres and micrometres.
const UNIT_STEP: f64 = 1000.0;

/// Voxels whose sizes are further apart than this factor are in different units, whatever the headers say.
const MAX_SIZE_RATIO: f64 = 200.0;

/// Two voxels have one size if their sides differ by no more than this fraction.
const MAX_SIZE_ERROR: f64 = 0.01;

/// Whether the files of a sample share a world even if they state no origin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origins {
    /// They do, as an OME-Zarr image and its labels do.
    Implied,
    /// They do not: a spacing alone says nothing of where a field lies.
    MustBeStated,
}

/// How a field fits an image.
#[derive(Clone, Copy)]
pub(super) struct Relation {
    pub(super) fit: Fit,
    /// If the field is to be moved, the map from the image's indices to its own.
    pub(super) own_from_image: Option<DAffine3>,
}

impl From<Fit> for Relation {
    fn from(fit: Fit) -> Self {
        Self { fit, own_from_image: None }
    }
}

/// Compares a field with an image. Both are on their own grids and in their own units.
pub(super) fn relate(field: &Field, image: &Field, origins: Origins) -> Relation {
    let has_same_shape = field.shares_grid(image);
    let unrelated = Relation::from(if has_same_shape { Fit::SameGrid } else { Fit::OwnGrid });
    let own = &field.geometry;
    let reference = &image.geometry;
    let has_same_axes = "xyz".chars().all(|letter| own.axis(letter).is_some() == reference.axis(letter).is_some());
    // The two views of a stereo pair are seen from different places on purpose.
    let is_never_moved = field.meaning.align == AlignBy::Index || field.meaning.pair.is_some();
    if is_never_moved || !has_same_axes || (has_same_shape && own.world() == reference.world()) {
        return unrelated;
    }
    let is_anatomical = own.affine.is_some() || reference.affine.is_some();
    if !is_anatomical && !share_physical_world(own, reference, has_same_shape, origins) {
        return unrelated;
    }
    if has_same_shape && is_transposed_by_layout(own, reference) {
        return unrelated;
    }
    let grids = Grid::of(field).zip(Grid::of(image)).filter(|_| own.affine.is_some() == reference.affine.is_some());
    let Some((own_grid, image_grid)) = grids else {
        return if has_same_shape { Fit::WithoutAffine.into() } else { unrelated };
    };
    let pair = GridPair {
        field,
        own: own_grid.scaled(factor_between(own.unit.as_deref(), reference.unit.as_deref())),
        image: image_grid,
        own_is_identity: own_grid.is_identity(),
        is_anatomical,
    };
    // The labels of a slide may really be hundreds of times as coarse as it.
    let pair = if has_same_shape || is_anatomical { pair.in_likeliest_unit() } else { pair };
    if has_same_shape { pair.with_same_shape() } else { pair.with_other_shape() }
}

/// Whether the two have their axes in different orders, although their affines say that their arrays run alike. The
/// layout has then named the axes of a field that was transposed and saved with its image's header.
fn is_transposed_by_layout(own: &Geometry, image: &Geometry) -> bool {
    let has_same_order = own.axes.matches(Geometry::is_space).eq(image.axes.matches(Geometry::is_space));
    !has_same_order && own.orientation_letters().is_some_and(|letters| Some(letters) == image.orientation_letters())
}

/// Whether two fields without an affine say enough to be placed against each other.
fn share_physical_world(own: &Geometry, image: &Geometry, has_same_shape: bool, origins: Origins) -> bool {
    let is_implied = origins == Origins::Implied;
    let is_placed = if has_same_shape {
        own.origin.is_some() && (image.origin.is_some() || is_implied)
    } else {
        own.origin.is_some() || is_implied
    };
    is_placed && own.spacing.is_some() && image.spacing.is_some()
}

/// The grids of a field and of its image, in the image's unit.
struct GridPair<'a> {
    field: &'a Field,
    own: Grid,
    image: Grid,
    /// Whether the field's map was the identity in its own unit.
    own_is_identity: bool,
    /// Whether the world is a patient's, and not only a spacing and an origin.
    is_anatomical: bool,
}

impl GridPair<'_> {
    /// Corrects a unit that is plainly wrong. A header may have any, and older stores gave a mask its image's.
    fn in_likeliest_unit(mut self) -> Self {
        let ratio = |own: &Grid| own.voxel_size().min_element() / self.image.voxel_size().min_element();
        for _ in 0..2 {
            if ratio(&self.own) > MAX_SIZE_RATIO {
                self.own = self.own.scaled(1.0 / UNIT_STEP);
            } else if ratio(&self.own) < 1.0 / MAX_SIZE_RATIO {
                self.own = self.own.scaled(UNIT_STEP);
            }
        }
        self
    }

    fn with_same_shape(&self) -> Relation {
        let Self { own, image, .. } = self;
        if image.differs_by_rounding(own.indices_from(image), DAffine3::IDENTITY) {
            return Fit::SameGrid.into();
        }
        // Two affines do not describe the very same box by accident, so even the identity is then believed.
        if self.is_rearrangement() && own.has_box_of(image) {
            return self.moved();
        }
        if self.own_is_identity || image.is_identity() {
            return Fit::WithoutAffine.into();
        }
        let overlap = self.overlap();
        if overlap < MIN_OVERLAP {
            return Fit::WithoutOverlap.into();
        }
        let has_lost_origin =
            self.is_anatomical && overlap <= CREDIBLE_OVERLAP && (own.lacks_origin() || image.lacks_origin());
        let has_made_up_spacing =
            self.field.meaning.role != Role::Image && own.has_only_spacing() && !self.has_same_voxel_size();
        if has_lost_origin || has_made_up_spacing { Fit::WithoutAffine.into() } else { self.moved() }
    }

    fn with_other_shape(mut self) -> Relation {
        if !self.is_anatomical {
            if let Some(stretched) = self.stretched_over_image() {
                self.own = stretched;
                return self.moved();
            }
            if self.field.geometry.origin.is_none() {
                return Fit::OwnGrid.into();
            }
        }
        let Self { own, image, .. } = &self;
        if self.own_is_identity {
            let image_is_crop = !image.has_only_spacing() && self.is_rearrangement() && image.share_within(own) == 1.0;
            let has_same_box = !image.is_identity() && own.has_box_of(image);
            if !image_is_crop && !has_same_box {
                return Fit::OwnGrid.into();
            }
        }
        if self.overlap() < MIN_OVERLAP { Fit::Elsewhere.into() } else { self.moved() }
    }

    /// The field's grid with its corner at the image's, if it has the image's extent and no origin of its own.
    ///
    /// Most writers of OME-Zarr give coarser labels only a scale, and mean that they cover the image.
    fn stretched_over_image(&self) -> Option<Grid> {
        let image_origin = self.image.world_from_voxel.translation;
        let own_origin = self.own.world_from_voxel.translation;
        let mut stretched = self.own;
        stretched.world_from_voxel.translation = image_origin + (self.own.voxel_size() - self.image.voxel_size()) / 2.0;
        let has_no_own_origin = own_origin == DVec3::ZERO || own_origin == image_origin;
        (has_no_own_origin && stretched.has_box_of(&self.image)).then_some(stretched)
    }

    fn overlap(&self) -> f64 {
        self.own.share_within(&self.image).max(self.image.share_within(&self.own))
    }

    fn has_same_voxel_size(&self) -> bool {
        let steps = self.own.indices_from(&self.image).matrix3;
        (0..3).all(|axis| (steps.col(axis).length() - 1.0).abs() <= MAX_SIZE_ERROR)
    }

    fn is_rearrangement(&self) -> bool {
        self.image.rearrangement(self.own.indices_from(&self.image)).is_some()
    }

    fn moved(&self) -> Relation {
        let own_from_image = self.own.indices_from(&self.image);
        if !own_from_image.is_finite() {
            return Fit::OwnGrid.into();
        }
        match self.image.rearrangement(own_from_image) {
            Some(exact) => Relation { fit: Fit::Rearranged, own_from_image: Some(exact) },
            None => Relation { fit: resampling_of(self.field), own_from_image: Some(own_from_image) },
        }
    }
}

/// Only intensities are blended, and not if that would blend a value that marks a missing one.
fn resampling_of(field: &Field) -> Fit {
    let is_blended = field.meaning.role == Role::Image && field.invalid().is_none() && field.info().dtype.kind() != 'b';
    if is_blended { Fit::Linear } else { Fit::Nearest }
}
