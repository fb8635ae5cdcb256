//! Opening one field of a sample from the source's own files: finding its array, and working out its geometry.

use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_formats::{Array, Encoding, InMemory, Picture};

use super::dataset::{Files, RowArrayKey};
use super::field_array::{FieldArray, LocatedArray};
use super::file::FieldFiles;
use super::open_file::OpenFile;
use super::sample_list::Sample;
use super::single_axes::drop_single_axes;
use crate::layout::{ArrayMetadata, FieldRule, GivenSpace};
use crate::{Dataset, Error, Field, Geometry, Level, Result, Role};

impl Files {
    /// Opens the layout's field with this number. `None` if it is optional and the sample lacks it.
    pub(super) fn open_field(&self, sample_number: usize, field: usize) -> Result<Option<Arc<Field>>> {
        let sample = &self.list.samples[sample_number];
        let group = &self.list.groups[sample.group];
        let rule = &self.layout.fields[field];
        if group.fields[field].is_none() && !rule.optional {
            return Err(self.missing_file_error(sample_number, field, &[]));
        }
        if let Some(cause) = &group.sidecar_error {
            return Err(Error::Sample { id: sample.id.clone(), cause: cause.clone() });
        }
        let Some(located) = self.located_array(sample_number, field)? else { return Ok(None) };

        let mut opened = self.field_from(&located, sample, rule)?;
        self.follow_qform_of_image(sample_number, field, &mut opened)?;
        self.apply_layout_space(sample_number, field, &located, &mut opened)?;
        if matches!(rule.meaning.role, Role::Labels | Role::Depth) {
            self.adopt_spacing_of_image(sample_number, &mut opened)?;
        }
        Ok(Some(Arc::new(opened)))
    }

    /// As [`Self::locate_array`]. An array of rows is found once for all its samples.
    pub(super) fn located_array(&self, sample: usize, field: usize) -> Result<Option<Arc<LocatedArray>>> {
        let sample = &self.list.samples[sample];
        if !self.layout.has_rows {
            return self.locate_array(sample, field);
        }
        let key = RowArrayKey { group: sample.group, field };
        self.caches.row_arrays.get_or_open(key, || self.locate_array(sample, field))
    }

    /// Opens the field's files and finds its array in them. `None` if it has no files, or is optional and not in them.
    fn locate_array(&self, sample: &Sample, field: usize) -> Result<Option<Arc<LocatedArray>>> {
        let rule = &self.layout.fields[field];
        let Some(files) = &self.list.groups[sample.group].fields[field] else { return Ok(None) };
        let file = self.list.narrow_to_ome_image(sample, self.opener.open(files, &self.layout)?);
        let path = if self.layout.is_nested {
            self.list.nested_paths[sample.row as usize][field].clone()
        } else {
            file.find_field(field)?
        };
        let Some(path) = path else {
            return if rule.optional { Ok(None) } else { Err(file.missing_field(field)) };
        };

        let mut array = file.field_array(&path)?;
        if let FieldArray::Whole(numbers) = &mut array {
            drop_single_axes(numbers, &rule.axes);
        }
        let is_whole_file = path.is_empty();
        let key = &files.main.key;
        let stored_path = file.container.stored_path(&path);
        Ok(Some(Arc::new(LocatedArray {
            array,
            location: file.container.display_path(&path),
            relative_location: if is_whole_file { key.clone() } else { format!("{key}: /{stored_path}") },
            space: self.space_named_by(rule, files, &file, &path)?,
            is_whole_file,
        })))
    }

    /// What the JSON file and the attributes that `rule` names say of the array at `path`.
    pub(super) fn space_named_by(
        &self,
        rule: &FieldRule,
        files: &FieldFiles,
        file: &OpenFile,
        path: &str,
    ) -> Result<GivenSpace> {
        let mut space = file.space_in_attributes(path, rule)?;
        if space.spacing.is_none() {
            space.spacing = files.read_spacing_file(&*self.opener.source)?;
        }
        Ok(space)
    }

    /// Makes a field of the sample's part of an array, which is decoded if it is the bytes of an image file. Of space,
    /// it has only what the file's header says.
    pub(super) fn field_from(&self, located: &LocatedArray, sample: &Sample, rule: &FieldRule) -> Result<Field> {
        let row = if self.layout.has_rows { sample.row } else { 0 };
        let array = located.array.of_sample(row)?;
        let whole = located.array.whole();
        let role = rule.meaning.role;

        let mut picture = None;
        if is_picture(&*array, located, role)? {
            let location = &located.location;
            let location = if self.layout.has_rows { format!("{location}[{row}]") } else { location.clone() };
            let series = self.list.series_of(sample);
            let stored = Picture::open_series(location, array.clone(), rule.meaning.pixel_values(), series)?;
            picture = Some(Arc::new(if rule.applies_exif { stored.with_exif_applied()? } else { stored }));
        }
        match &picture {
            Some(picture) if picture.header.problem.is_some() => {}
            Some(picture) => self.list.check_series_count(sample, &located.location, picture.series_count)?,
            None if role.is_spatial() => self.list.check_series_count(sample, &located.location, 1)?,
            None => {}
        }
        let pixels = picture.as_ref().map(Picture::as_numbers);
        let numbers = pixels.as_ref().or(whole);
        let levels = numbers.map_or_else(|| vec![Level::full(array)], Level::pyramid);
        let stated_axes = match &picture {
            Some(picture) => Some(picture.axes.as_str()),
            None => whole.and_then(|numbers| numbers.axes.as_deref()),
        };

        let metadata = ArrayMetadata {
            location: &located.relative_location,
            shape: &levels[0].array.info().shape,
            axes: stated_axes,
            numbers,
        };
        let geometry = rule.geometry(&self.layout.document, &metadata)?;
        let image = numbers.filter(|_| role == Role::Image);
        let channel_settings = image.map(|image| image.settings_along(&geometry.axes).to_vec()).unwrap_or_default();
        let settings_warning = image.and_then(|image| image.settings_warning(&geometry.axes));
        Ok(Field { meaning: rule.meaning.clone(), geometry, levels, picture, channel_settings, settings_warning })
    }

    /// Gives labels or depths the voxel size of the sample's first image that has their shape, unless they say where
    /// they lie themselves. A store then has that size for them too.
    fn adopt_spacing_of_image(&self, sample: usize, field: &mut Field) -> Result<()> {
        for (name, meaning) in &self.schema().fields {
            if meaning.role == Role::Image
                && let Some(image) = self.own_field(sample, name)?
                && image.shares_grid(field)
            {
                if !field.geometry.is_placed() {
                    field.geometry = field.geometry.with_spacing_of(&image.geometry);
                }
                break;
            }
        }
        Ok(())
    }

    /// The field `name`, if it is a list of numbers in the sample's row of a table.
    pub(super) fn list_field(&self, sample: usize, name: &str) -> Option<Arc<Field>> {
        let column = *self.cells.list_fields.get(name)?;
        let list = self.list.samples[sample].list(column)?;
        Some(Arc::new(Field {
            meaning: self.schema().fields[name].clone(),
            geometry: Geometry { axes: Geometry::plain_axes(list.shape().len())?, ..Geometry::default() },
            levels: vec![Level::full(Arc::new(InMemory::from(list.clone())))],
            picture: None,
            channel_settings: Vec::new(),
            settings_warning: None,
        }))
    }

    /// Whether the first sample's file says what the axes of a field are, so that they are no guess.
    pub(super) fn first_file_states_axes(&self, field: usize) -> bool {
        let Some(sample) = self.list.samples.first() else { return false };
        let Ok(Some(located)) = self.locate_array(sample, field) else { return false };
        located.array.whole().is_some_and(|numbers| numbers.axes.is_some())
    }
}

/// Whether `array` is to be decoded as an image file.
///
/// Only a one-dimensional array of uint8 can be. In a spatial field it always is, as it has too few axes to be anything
/// else. In other fields it must also be an entire file, and start with an image format's signature.
fn is_picture(array: &dyn Array, located: &LocatedArray, role: Role) -> Result<bool> {
    let is_row_of_bytes = array.info().dtype == DType::Uint8 && array.info().shape.len() == 1;
    if !is_row_of_bytes {
        return Ok(false);
    }
    Ok(role.is_spatial() || (located.is_whole_file && Encoding::of_array(array)?.is_some()))
}
