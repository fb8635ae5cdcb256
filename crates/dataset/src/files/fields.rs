//! Opening a sample's fields.

use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_formats::{Array, Encoding, InMemory, Picture};

use super::Files;
use super::discover::Group;
use super::locate::Stored;
use super::samples::Sample;
use crate::{Dataset, Error, Field, Geometry, Level, Result, Role, abridged};

/// A field's array in one group's file.
pub(super) struct Located {
    stored: Stored,
    /// What messages call it: in full, and from the top of the source.
    places: [String; 2],
    spacing: Option<(Vec<f64>, String)>,
    is_whole_file: bool,
}

impl Files {
    fn locate(&self, sample: &Sample, field: usize) -> Result<Option<Arc<Located>>> {
        let (name, rule) = self.layout.field(field);
        let Some(file) = &self.samples.groups[sample.group].files[field] else { return Ok(None) };
        let within = self.opener.open(file, &self.layout)?;
        let path = if self.layout.is_nested {
            self.samples.nested[sample.row as usize][field].clone()
        } else {
            within.find(field)?
        };
        let Some(path) = path else {
            return if rule.optional { Ok(None) } else { Err(within.lacks(name, rule)) };
        };
        let stored = within.stored(&path)?;
        let own = if let Stored::One(numbers) = &stored { numbers.spacing.clone() } else { None };
        let spacing = within.spacing(&path, rule)?.or(own);
        let short = if path.is_empty() { file.key.clone() } else { format!("{}: /{path}", file.key) };
        Ok(Some(Arc::new(Located {
            stored,
            places: [within.container.place(&path), short],
            spacing,
            is_whole_file: path.is_empty(),
        })))
    }

    pub(super) fn open_field(&self, number: usize, field: usize) -> Result<Option<Arc<Field>>> {
        let (sample, (_, rule)) = (&self.samples.list[number], self.layout.field(field));
        if self.samples.groups[sample.group].files[field].is_none() && !rule.optional {
            return Err(self.lacks_file(number, field, ""));
        }
        if let Some(cause) = self.samples.groups[sample.group].fault.clone() {
            return Err(Error::Sample { id: sample.id.clone(), cause });
        }
        let locate = || self.locate(sample, field);
        let located = if self.layout.rows { self.whole.get_or_open((sample.group, field), locate) } else { locate() };
        let Some(located) = located? else { return Ok(None) };
        let Located { stored, places: [place, short], spacing, is_whole_file } = &*located;

        let (mut array, role) = (stored.array(if self.layout.rows { sample.row } else { 0 })?, rule.meaning.role);
        let (axes, affine) =
            if let Stored::One(numbers) = stored { (numbers.axes.as_deref(), numbers.affine) } else { (None, None) };
        let is_bytes = array.info().dtype == DType::Uint8 && array.info().shape.len() == 1;
        let mut picture = None;
        if is_bytes && (role.is_spatial() || *is_whole_file && Encoding::of_array(&*array)?.is_some()) {
            let place = if self.layout.rows { format!("{place}[{}]", sample.row) } else { place.clone() };
            let opened = Arc::new(Picture::open(place, array, role == Role::Labels)?);
            (array, picture) = (opened.clone(), Some(opened));
        }
        let axes = picture.as_ref().map(|picture| picture.axes.as_str()).or(axes);
        let spacing = spacing.as_ref().map(|(spacing, unit)| (spacing.clone(), unit.as_str()));
        let geometry = Geometry { affine, ..rule.geometry(&self.layout, short, &array.info().shape, axes, spacing)? };
        let levels = if let (Stored::One(numbers), None) = (stored, &picture) {
            Level::all(numbers)
        } else {
            vec![Level::full(array)]
        };
        let mut opened = Field { meaning: rule.meaning.clone(), geometry, levels, picture };

        // Labels lie where their image does, so that levels, rotations and other viewers keep the two together.
        let images = self.schema.fields.iter().filter(|(_, meaning)| meaning.role == Role::Image);
        for (image, _) in images.filter(|_| matches!(role, Role::Labels | Role::Depth)) {
            if let Some(image) = self.field(number, image)?.filter(|image| image.shares_grid(&opened)) {
                opened.geometry = opened.geometry.spaced_as(&image.geometry);
                break;
            }
        }
        Ok(Some(Arc::new(opened)))
    }

    /// A field that is a list of numbers in a table.
    pub(super) fn list_field(&self, sample: usize, name: &str) -> Option<Arc<Field>> {
        let list = self.samples.list_at(sample, *self.places.lists.get(name)?)?;
        let geometry = Geometry { axes: Geometry::plain_axes(list.shape().len())?, ..Geometry::default() };
        let array: Arc<dyn Array> = Arc::new(InMemory::from(list.clone()));
        Some(Arc::new(Field {
            meaning: self.schema.fields[name].clone(),
            geometry,
            levels: vec![Level::full(array)],
            picture: None,
        }))
    }

    /// Whether the file says what the axes of a field are, so that they are no guess.
    pub(super) fn states_axes(&self, field: usize) -> bool {
        let located = self.samples.list.first().and_then(|sample| self.locate(sample, field).ok()?);
        located.is_some_and(|located| matches!(&located.stored, Stored::One(numbers) if numbers.axes.is_some()))
    }

    /// Fails, naming them, if any of `samples` lacks the file of a wanted field that is not optional. It opens nothing.
    pub fn require_files(&self, samples: &[usize], is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        for (field, _) in
            self.layout.fields.iter().enumerate().filter(|(_, (name, rule))| !rule.optional && is_wanted(name))
        {
            let lacks = |sample: &usize| self.samples.groups[self.samples.list[*sample].group].files[field].is_none();
            let mut lacking = samples.iter().copied().filter(lacks);
            if let Some(first) = lacking.next() {
                return Err(self.lacks_file(
                    first,
                    field,
                    &abridged(lacking.map(|sample| &self.samples.list[sample].id)),
                ));
            }
        }
        Ok(())
    }

    fn lacks_file(&self, sample: usize, field: usize, others: &str) -> Error {
        let (sample, (name, rule)) = (&self.samples.list[sample], self.layout.field(field));
        let (group, id) = (&self.samples.groups[sample.group], sample.id.clone());
        // A sample that differs only in its id shows best what the file would be called.
        let is_alike = |other: &&Group| {
            other.captures.iter().all(|(name, value)| name == "id" || group.captures.get(name) == Some(value))
        };
        let like_another =
            self.samples.groups.iter().take_while(|_| group.absence.is_none()).filter(is_alike).find_map(|other| {
                let (before, after) = other.files[field].as_ref()?.path.rsplit_once(other.captures.get("id")?)?;
                Some(format!("{before}{}{after}", group.captures.get("id")?))
            });
        let expected = like_another.or_else(|| rule.files.iter().find_map(|files| files.fill(&group.captures)));
        let expected = expected.unwrap_or_else(|| rule.files[0].text().to_owned());
        let what = group.absence.clone().unwrap_or_else(|| format!("the `{name}` file {expected}"));
        let others = if others.is_empty() { String::new() } else { format!(" (the same goes for {others})") };
        let cause = format!("{what} is missing from {}{others}; add it, or leave the sample out with ", self.name());
        let cause = patchlens_hint::Message::from(cause).hint(patchlens_hint::Hint::WithoutSample { id: id.clone() });
        Error::Lacking { id, cause }
    }
}
