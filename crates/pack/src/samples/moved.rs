//! A field of the source both as it is stored and as it is read.
//!
//! A store keeps every field on its own grid, so that nothing is lost, and its reader moves the field onto its image's.
//! The index has to show the field as it will be read.

use std::sync::Arc;

use patchlens_dataset::statistics::Statistics;
use patchlens_dataset::store::format::Placement;
use patchlens_dataset::{Dataset, Field, Geometry, Opened};
use patchlens_formats::ExifOrientation;

use super::flat::FlatField;
use super::ome;
use super::packed_field::PackedField;
use crate::error::Result;

/// One field of a sample of the source.
pub(super) struct NamedField<'a> {
    pub(super) name: &'a str,
    /// The field on its own grid.
    pub(super) own: Arc<Field>,
    /// The field on its image's grid, and in the dataset's unit.
    pub(super) aligned: Arc<Field>,
    /// If the field is moved, the map from the image's indices along x, y and z to its own.
    pub(super) own_from_image: Option<[[f64; 4]; 3]>,
}

impl<'a> NamedField<'a> {
    /// `None` if the sample lacks the field.
    pub(super) fn open(dataset: &Opened, sample: usize, name: &'a str) -> Result<Option<Self>> {
        let Some((own, aligned)) = dataset.own_field(sample, name)?.zip(dataset.field(sample, name)?) else {
            return Ok(None);
        };
        Ok(Some(Self { name, own, aligned, own_from_image: dataset.alignment(sample, name)?.own_from_image }))
    }

    pub(super) fn is_moved(&self) -> bool {
        self.own_from_image.is_some()
    }

    /// Reads a field that is stored in a ragged list, and makes its record.
    pub(super) fn read_flat(&self) -> Result<FlatField> {
        let mut flat = FlatField::from_source(&self.own)?;
        let is_undecodable = flat.packed.placement.encoded.as_ref().is_some_and(|header| header.problem.is_some());
        if self.is_moved() && !is_undecodable {
            flat.packed = self.index_as_moved(flat.packed.placement.clone(), &flat.packed.statistics)?;
        }
        self.record_exif(&mut flat.packed.placement)?;
        Ok(flat)
    }

    /// Notes the EXIF orientation that was not applied, so that a health check need not read the image for it.
    pub(super) fn record_exif(&self, placement: &mut Placement) -> Result<()> {
        let orientation = self.own.unapplied_orientation()?;
        if placement.encoded.is_some() || orientation != ExifOrientation::UPRIGHT {
            placement.exif = Some(orientation);
        }
        Ok(())
    }

    /// The record of a moved field, which takes a read of all its values. The digest stays that of what is stored.
    pub(super) fn index_as_moved(&self, placement: Placement, as_stored: &Statistics) -> Result<PackedField> {
        let statistics = Statistics { digest: as_stored.digest, ..Statistics::scan(&self.aligned)? };
        let placement = Placement { moved: self.own_from_image, ..placement };
        PackedField::new(placement, &self.aligned, statistics, self.aligned.info().size_bytes())
    }

    /// The spacing and origin by which other viewers lay a moved field's own grid over its image. If it would have to
    /// be flipped or turned, which OME-Zarr cannot say, this is its own geometry.
    pub(super) fn geometry_beside_image(&self) -> Geometry {
        let Some(rows) = self.own_from_image.filter(ome::only_scales_and_shifts) else {
            return self.own.geometry.clone();
        };
        let image = &self.aligned.geometry;
        let image_scale = image.scale();
        let image_origin = ome::origin(image);
        let mut spacing = Vec::new();
        let mut origin = Vec::new();
        for (axis, letter) in image.axes.chars().enumerate() {
            let Some(row) = "xyz".find(letter) else { continue };
            let size = image_scale[axis] / rows[row][row];
            spacing.push(size);
            origin.push(image_origin[axis] - size * rows[row][3]);
        }
        Geometry { spacing: Some(spacing), origin: Some(origin), affine: None, ..image.clone() }
    }
}
