//! Applying what a layout and the sample's first image say of space to a field that has so far only what its file's
//! header says.
//!
//! A sample's files describe one world. So where the layout corrects that of the first image, the other fields move
//! with it, and a mask that its file places on the image stays there.

use patchlens_world::{DAffine3, DVec3, WorldKind, WorldMap};

use super::dataset::Files;
use super::field_array::LocatedArray;
use crate::align::carried_to_sform;
use crate::labels::unless_faulty;
use crate::layout::{factor_between, set_world};
use crate::{Dataset, Field, Geometry, Result, Role};

/// Two maps whose numbers differ by no more than this share of a voxel differ only by rounding.
const SAME_MAP_TOLERANCE: f64 = 1e-4;

/// A sample's first image, and the geometry that the layout has replaced.
struct CorrectedImage {
    field: Field,
    in_header: Geometry,
}

impl Files {
    /// Puts `opened`, the layout's field with this number, in its first image's world if it follows that one's qform.
    pub(super) fn follow_qform_of_image(&self, sample: usize, field: usize, opened: &mut Field) -> Result<()> {
        let may_follow = opened.geometry.affine.is_some() && opened.meaning.role.is_spatial();
        let Some(image) = self.first_image().filter(|&image| may_follow && image != field) else { return Ok(()) };
        let Some((name, rule)) = self.layout.fields.get_index(image) else { return Ok(()) };
        // Nearly every field has its image's affine, and then the image's header is not read again.
        let Some(Some(cached)) = unless_faulty(self.own_field(sample, name))? else { return Ok(()) };
        if cached.geometry.affine == opened.geometry.affine {
            return Ok(());
        }
        let Some(located) = self.located_array(sample, image)? else { return Ok(()) };
        if let Some((sform, qform)) = located.array.whole().and_then(|numbers| numbers.affine.zip(numbers.qform)) {
            let image = self.field_from(&located, &self.list.samples[sample], rule)?;
            if let Some(geometry) = carried_to_sform(opened, &image, sform, qform) {
                opened.geometry = geometry;
            }
        }
        Ok(())
    }

    /// The number of the layout's first image among its fields.
    fn first_image(&self) -> Option<usize> {
        self.layout.fields.values().position(|rule| rule.meaning.role == Role::Image)
    }

    /// Completes the geometry of `opened`, which is the layout's field with this number, and was made from `located`.
    pub(super) fn apply_layout_space(
        &self,
        sample: usize,
        field: usize,
        located: &LocatedArray,
        opened: &mut Field,
    ) -> Result<()> {
        let rule = &self.layout.fields[field];
        if let Some(image) = self.corrected_image(sample, field, opened)? {
            let own_world = opened.geometry.world();
            let has_no_world = own_world.kind == WorldKind::Indices;
            if image.field.shares_grid(opened) && (has_no_world || are_alike(own_world, image.in_header.world())) {
                opened.geometry = opened.geometry.on_grid_of(&image.field.geometry);
                // Labels and depths on the image's grid have its spacing, whatever the layout gives them.
                if rule.meaning.role != Role::Image && !rule.space.places_field() {
                    return Ok(());
                }
            } else {
                image.move_along(&mut opened.geometry);
            }
        }
        let location = &located.relative_location;
        Ok(rule.space.apply(&located.space, &mut opened.geometry, &self.layout.document, location)?)
    }

    /// The sample's first image, if the layout may change how `opened` lies on it.
    fn corrected_image(&self, sample: usize, field: usize, opened: &Field) -> Result<Option<CorrectedImage>> {
        let rules = &self.layout.fields;
        let Some(image) = self.first_image() else { return Ok(None) };
        let has_world = opened.geometry.world().kind != WorldKind::Indices;
        let is_overridden = rules[image].space.overrides_header() || rules[field].space.overrides_header();
        let is_affected = rules[image].space.places_field() || (has_world && is_overridden);
        if image == field || !opened.meaning.role.is_spatial() || !is_affected {
            return Ok(None);
        }
        let Some(located) = self.located_array(sample, image)? else { return Ok(None) };
        let mut field = self.field_from(&located, &self.list.samples[sample], &rules[image])?;
        let in_header = field.geometry.clone();
        self.apply_layout_space(sample, image, &located, &mut field)?;
        Ok(Some(CorrectedImage { field, in_header }))
    }
}

impl CorrectedImage {
    /// Changes `geometry` as the layout has changed the image's, if their files describe the same world.
    fn move_along(&self, geometry: &mut Geometry) {
        let own = geometry.world();
        let before = self.in_header.world();
        let after = self.field.geometry.world();
        // Many programs write the identity when they know no better, so it says nothing of the image's world.
        let is_placeholder =
            own.world_from_voxel == DAffine3::IDENTITY && before.world_from_voxel != DAffine3::IDENTITY;
        if own.kind != before.kind || own.kind == WorldKind::Indices || is_placeholder || before == after {
            return;
        }
        let to_unit_of_image = factor_between(geometry.unit.as_deref(), self.in_header.unit.as_deref());
        let own_in_that_unit = DAffine3::from_scale(DVec3::splat(to_unit_of_image)) * own.world_from_voxel;
        let world_from_voxel = after.world_from_voxel * before.world_from_voxel.inverse() * own_in_that_unit;
        set_world(geometry, WorldMap { world_from_voxel, kind: after.kind });
        geometry.unit.clone_from(&self.field.geometry.unit);
    }
}

fn are_alike(a: WorldMap, b: WorldMap) -> bool {
    let tolerance = SAME_MAP_TOLERANCE * a.world_from_voxel.matrix3.x_axis.length();
    a.kind == b.kind && a.world_from_voxel.abs_diff_eq(b.world_from_voxel, tolerance)
}
