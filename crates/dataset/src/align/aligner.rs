//! Aligning a field of either kind of dataset, once for as long as the dataset keeps it open.

use std::sync::{Arc, OnceLock};

use patchlens_formats::watching_for_outages;
use patchlens_world::{AffineRows, DAffine3, WorldKind, WorldMap};

use super::alignment::{AlignBy, Alignment, Fit};
use super::moved_field::moved_field;
use super::relation::{Origins, Relation, relate};
use super::units::unit_of_first_sample;
use crate::labels::unless_faulty;
use crate::layout::{FieldRule, set_spacing};
use crate::{Dataset, Field, Geometry, Layout, Result, Role};

/// A field in a dataset's cache.
pub(crate) struct OpenedField {
    /// The field on its own grid.
    pub(crate) own: Arc<Field>,
    aligned: OnceLock<AlignedField>,
}

impl OpenedField {
    pub(crate) fn new(own: Arc<Field>) -> Arc<Self> {
        Arc::new(Self { own, aligned: OnceLock::new() })
    }

    /// The aligned field, which `align` makes the first time. No lock is held while that runs.
    pub(crate) fn aligned(&self, align: impl FnOnce(&Arc<Field>) -> Result<AlignedField>) -> Result<&AlignedField> {
        if let Some(aligned) = self.aligned.get() {
            return Ok(aligned);
        }
        let aligned = watching_for_outages(|| align(&self.own))?;
        Ok(self.aligned.get_or_init(|| aligned))
    }
}

/// A field on its image's grid and in the dataset's unit.
pub(crate) struct AlignedField {
    pub(crate) field: Arc<Field>,
    pub(crate) alignment: Alignment,
}

/// One of a sample's images, on its own grid.
struct NamedImage<'a> {
    name: &'a str,
    field: Arc<Field>,
}

/// What aligning needs to know of a whole dataset.
pub(crate) struct Aligner {
    origins: Origins,
    /// Whether the layout gives the first image's spacing, in place of its header.
    has_given_spacing: bool,
    /// The dataset's unit, once it is known.
    unit: OnceLock<Option<String>>,
}

impl Aligner {
    /// `recorded_unit` is the unit that a store's source had. The layout's takes precedence.
    pub(crate) fn new(layout: Option<&Layout>, recorded_unit: Option<&str>) -> Self {
        let is_ome = layout.is_some_and(|layout| layout.is_ome);
        let origins = if is_ome { Origins::Implied } else { Origins::MustBeStated };
        let first_rule = layout.and_then(first_spatial_rule);
        let has_given_spacing = first_rule.is_some_and(|rule| rule.space.has_spacing());
        let stated_unit = first_rule.and_then(|rule| rule.space.unit()).or(recorded_unit);
        let unit = stated_unit.map_or_else(OnceLock::new, |unit| OnceLock::from(Some(unit.to_owned())));
        Self { origins, has_given_spacing, unit }
    }

    /// The unit in which the dataset gives every geometry that has one.
    pub(crate) fn unit(&self, dataset: &dyn Dataset) -> Result<Option<&str>> {
        if let Some(unit) = self.unit.get() {
            return Ok(unit.as_deref());
        }
        let unit = watching_for_outages(|| unit_of_first_sample(dataset))?;
        Ok(self.unit.get_or_init(|| unit).as_deref())
    }

    /// Aligns `own`, which is the field `name` of `sample`.
    pub(crate) fn align(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        name: &str,
        own: &Arc<Field>,
    ) -> Result<AlignedField> {
        let mut aligned = AlignedField { field: own.clone(), alignment: Alignment::default() };
        if own.meaning.role.is_spatial() {
            if let Some(image) = first_image_besides(dataset, sample, name)? {
                aligned = self.onto_grid(dataset, sample, name, own, &image)?;
            }
            if self.has_given_spacing {
                fit_affine_to_spacing(&mut aligned.field);
            }
            self.convert_unit(dataset, &mut aligned)?;
        }
        Ok(aligned)
    }

    fn onto_grid(
        &self,
        dataset: &dyn Dataset,
        sample: usize,
        name: &str,
        own: &Arc<Field>,
        image: &NamedImage,
    ) -> Result<AlignedField> {
        let mut field = own.clone();
        let mut relation = relate(own, &image.field, self.origins);
        // A mask that says nothing of its place, and has the shape of a later image, goes wherever that image goes.
        if matches!(relation.fit, Fit::OwnGrid | Fit::Elsewhere)
            && own.meaning.role != Role::Image
            && let Some(drawn_on) = image_with_shape_of(dataset, sample, name, own)?
        {
            Arc::make_mut(&mut field).geometry = own.geometry.on_grid_of(&drawn_on.geometry);
            if drawn_on.meaning.align == AlignBy::World && drawn_on.meaning.pair.is_none() {
                relation = relate(&field, &image.field, self.origins);
            }
        }

        let Relation { fit, own_from_image } = relation;
        if let Some(own_from_image) = own_from_image {
            field = Arc::new(moved_field(&field, &image.field, own_from_image, fit));
        } else if fit.is_by_index() && !keeps_own_spacing(own, &image.field) {
            let geometry = own.geometry.on_grid_of(&image.field.geometry);
            if geometry != own.geometry {
                Arc::make_mut(&mut field).geometry = geometry;
            }
        }
        let own_from_image = own_from_image.map(rows_of);
        let alignment = Alignment { fit, image: image.name.to_owned(), own_from_image, converted_to: None };
        Ok(AlignedField { field, alignment })
    }

    fn convert_unit(&self, dataset: &dyn Dataset, aligned: &mut AlignedField) -> Result<()> {
        if aligned.field.geometry.unit.is_some()
            && let Some(unit) = self.unit(dataset)?
            && let Some(geometry) = aligned.field.geometry.converted_to(unit)
        {
            Arc::make_mut(&mut aligned.field).geometry = geometry;
            if aligned.alignment.fit == Fit::Reference {
                aligned.alignment.converted_to = Some(unit.to_owned());
            }
        }
        Ok(())
    }
}

impl Field {
    /// The map from the indices of `image` to this field's, if their origins call for moving it onto that image's grid.
    pub fn indices_from(&self, image: &Self) -> Option<AffineRows> {
        relate(self, image, Origins::MustBeStated).own_from_image.map(rows_of)
    }
}

fn rows_of(map: DAffine3) -> AffineRows {
    WorldMap { world_from_voxel: map, kind: WorldKind::Indices }.rows()
}

/// The rule of the layout's first image, or else of its first spatial field.
fn first_spatial_rule(layout: &Layout) -> Option<&FieldRule> {
    let spatial_rules = layout.fields.values().filter(|rule| rule.meaning.role.is_spatial());
    spatial_rules.min_by_key(|rule| rule.meaning.role != Role::Image)
}

/// Gives a field's affine steps of the size of its spacing. Earlier stores have a header's affine beside a layout's
/// spacing.
fn fit_affine_to_spacing(field: &mut Arc<Field>) {
    let Geometry { spacing: Some(spacing), affine: Some(_), unit, .. } = &field.geometry else { return };
    let mut fitted = field.geometry.clone();
    set_spacing(&mut fitted, spacing, unit.as_deref());
    if fitted != field.geometry {
        Arc::make_mut(field).geometry = fitted;
    }
}

/// Whether a second image has a spacing of its own, and neither it nor the first says more of where it lies. The two
/// then need not be views of one thing.
fn keeps_own_spacing(own: &Field, image: &Field) -> bool {
    let is_either_placed = own.geometry.is_placed() || image.geometry.is_placed();
    own.meaning.role == Role::Image && own.geometry.spacing.is_some() && !is_either_placed
}

fn image_names(dataset: &dyn Dataset) -> impl Iterator<Item = &str> {
    let fields = dataset.schema().fields.iter();
    fields.filter(|(_, meaning)| meaning.is_data(Role::Image)).map(|(name, _)| name.as_str())
}

/// The first image that a sample has. `None` if that is the field `name`, or if it cannot be read.
fn first_image_besides<'a>(dataset: &'a dyn Dataset, sample: usize, name: &str) -> Result<Option<NamedImage<'a>>> {
    for image_name in image_names(dataset).take_while(|image_name| *image_name != name) {
        match unless_faulty(dataset.own_field(sample, image_name))? {
            Some(Some(field)) => return Ok(Some(NamedImage { name: image_name, field })),
            Some(None) => {}
            None => break,
        }
    }
    Ok(None)
}

/// The first of a sample's images that has the shape of `own`, which is its field `name`.
fn image_with_shape_of(dataset: &dyn Dataset, sample: usize, name: &str, own: &Field) -> Result<Option<Arc<Field>>> {
    for image_name in image_names(dataset).filter(|image_name| *image_name != name) {
        if let Some(Some(image)) = unless_faulty(dataset.own_field(sample, image_name))?
            && image.shares_grid(own)
        {
            return Ok(Some(image));
        }
    }
    Ok(None)
}
