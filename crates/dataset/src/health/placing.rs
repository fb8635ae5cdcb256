//! What the health checks know of where one field of one sample lies in the world.

use patchlens_formats::shape_text;
use serde::{Deserialize, Serialize};

use crate::{Dataset, Fit, Geometry, Result};

/// A spacing contradicts an affine if a voxel's side differs by more than this fraction between them.
const MAX_SPACING_ERROR: f64 = 0.01;

/// A field's own grid, before it is aligned or converted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Placing {
    pub(super) fit: Fit,
    /// The lengths of the spatial axes.
    pub(super) shape: Vec<u64>,
    /// The direction of each spatial axis, if there is an affine.
    pub(super) orientation: Option<String>,
    pub(super) spacing: Option<Vec<f64>>,
    pub(super) unit: Option<String>,
    /// The size of a voxel by the affine, if that contradicts the spacing.
    pub(super) spacing_of_affine: Option<Vec<f64>>,
}

impl Placing {
    pub(crate) fn of_field(dataset: &dyn Dataset, sample: usize, name: &str) -> Result<Option<Box<Self>>> {
        let Some(own) = dataset.own_field(sample, name)?.filter(|own| own.meaning.role.is_spatial()) else {
            return Ok(None);
        };
        let mut placing = Self::unless_unknown(&own.geometry, &own.info().shape, dataset.alignment(sample, name)?.fit);
        // Where a layout's spacing has replaced the header's, the dataset has settled the contradiction.
        if let Some(placing) = placing.as_mut().filter(|placing| placing.spacing_of_affine.is_some())
            && let Some(aligned) = dataset.field(sample, name)?
            && contradicting_spacing(&aligned.geometry, &aligned.spatial_shape()).is_none()
        {
            placing.spacing_of_affine = None;
        }
        Ok(placing)
    }

    /// `None` if the geometry says nothing of the world, and nothing is to be said of the fit.
    pub(crate) fn unless_unknown(geometry: &Geometry, shape: &[u64], fit: Fit) -> Option<Box<Self>> {
        let says_nothing = geometry.spacing.is_none() && !geometry.is_placed();
        if says_nothing && matches!(fit, Fit::Reference | Fit::SameGrid | Fit::OwnGrid) {
            return None;
        }
        let shape: Vec<u64> = geometry.spatial_axes().iter().map(|&axis| shape[axis]).collect();
        Some(Box::new(Self {
            fit,
            orientation: geometry.orientation_letters(),
            spacing: geometry.spacing.clone(),
            unit: geometry.unit.clone(),
            spacing_of_affine: contradicting_spacing(geometry, &shape),
            shape,
        }))
    }

    /// Such as `64×64×20 LPS with the spacing 1×1×2.5 millimeter`.
    pub(super) fn describe(&self) -> String {
        let mut text = shape_text(&self.shape);
        if let Some(orientation) = &self.orientation {
            text += &format!(" {orientation}");
        }
        if self.spacing.is_some() {
            text += &format!(" with the spacing {}", self.spacing_text());
        }
        text
    }

    pub(super) fn spacing_text(&self) -> String {
        let sizes = shape_text(self.spacing.as_deref().unwrap_or_default());
        self.unit.as_ref().map_or(sizes.clone(), |unit| format!("{sizes} {unit}"))
    }
}

/// The lengths of the affine's steps, to four digits, if one contradicts the spacing. An axis of one voxel has no say.
fn contradicting_spacing(geometry: &Geometry, spatial_shape: &[u64]) -> Option<Vec<f64>> {
    let spacing = geometry.spacing.as_ref().filter(|_| geometry.affine.is_some())?;
    let steps = geometry.world().world_from_voxel.matrix3;
    let columns = geometry.axes.chars().filter_map(|letter| "xyz".find(letter));
    let sizes: Vec<f64> = columns.map(|column| steps.col(column).length()).collect();
    let contradicts =
        |((size, stated), &len): ((&f64, &f64), &u64)| len > 1 && (size / stated - 1.0).abs() > MAX_SPACING_ERROR;
    let rounded = |size: &f64| format!("{size:.3e}").parse().unwrap_or(*size);
    sizes.iter().zip(spacing).zip(spatial_shape).any(contradicts).then(|| sizes.iter().map(rounded).collect())
}
