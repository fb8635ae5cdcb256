//! Layouts with `ome = true`, in which a sample is an image that a file's OME-Zarr metadata describes. A plate has one
//! for each field of view, and bioformats2raw's output one for each series.

use std::collections::HashSet;

use patchlens_formats::Container;
use patchlens_formats::table::Cell;
use patchlens_formats::zarr::{OmeImage, OmeImages};

use super::open_file::{OpenFile, Opener};
use super::sample_list::{Sample, SampleList};
use crate::{LAYOUT_FILE, Layout, Result, abridged};

/// How many of a file's images are asked which labels they have. On a server, each takes a request.
const MAX_IMAGES_SURVEYED: usize = 256;

impl SampleList {
    /// Replaces each group's sample with one for each image of its first field's file.
    pub(super) fn split_ome_images(&mut self, layout: &Layout, opener: &Opener) -> Result<()> {
        let has_template = layout.fields.values().any(|rule| rule.template.is_some());
        for whole in std::mem::take(&mut self.samples) {
            let Some(files) = self.groups[whole.group].first_field() else {
                self.samples.push(whole);
                continue;
            };
            let key = files.main.key.clone();
            let found = match opener.open(files, layout).and_then(|file| Ok(file.container.ome_images()?)) {
                Ok(found) => found,
                Err(error) if error.is_outage() => return Err(error),
                // The file stays one sample, which reports the damage when it is read.
                Err(_) => OmeImages::default(),
            };
            if !found.absent_wells.is_empty() {
                self.note(format!("{key} lists wells that it does not hold: {}", abridged(&found.absent_wells)));
            }
            if whole.group == 0 && found.images.len() > MAX_IMAGES_SURVEYED && has_template {
                self.note(format!(
                    "looked for labels in {MAX_IMAGES_SURVEYED} of the {} images of {key}; name any others in a \
                     {LAYOUT_FILE}",
                    found.images.len()
                ));
            }
            self.add_ome_samples(whole, found.images);
        }
        Ok(())
    }

    fn add_ome_samples(&mut self, whole: Sample, images: Vec<OmeImage>) {
        self.ome_image_paths.insert(whole.group, images.iter().map(|image| image.path.clone()).collect());
        // A file that is one image, and no plate, keeps the file's id.
        if matches!(&images[..], [] | [OmeImage { well: None, .. }]) {
            self.samples.push(whole);
            return;
        }
        for (row, image) in (0..).zip(images) {
            let mut sample = Sample { id: format!("{}/{}", whole.id, image.path), row, ..whole.clone() };
            let mut set = |column: &str, text: String| sample.set(self.columns.add(column), Cell::Text(text));
            if let Some(well) = image.well {
                set("plate", whole.id.clone());
                set("well", well.path);
                set("row", well.row);
                set("column", well.column);
            }
            match image.field {
                Some(field) => set("field", field),
                None => set("series", image.path),
            }
            if let Some(acquisition) = image.acquisition {
                set("acquisition", acquisition);
            }
            self.samples.push(sample);
        }
    }

    /// The arrays of a file of series that lie in none of them. They are reported once, with the file's first sample. A
    /// plate is too large to search.
    pub(super) fn arrays_beside_ome_images(&self, sample: &Sample, file: &OpenFile) -> Vec<String> {
        let is_in_root = |image: &String| !image.is_empty() && !image.contains('/');
        let images = match self.ome_image_paths.get(&sample.group) {
            Some(images) if sample.row == 0 && images.first().is_some_and(is_in_root) => images,
            _ => return Vec::new(),
        };
        let images: HashSet<&str> = images.iter().map(String::as_str).collect();
        let is_beside = |path: &String| !path.split_once('/').is_some_and(|(top, _)| images.contains(top));
        let paths = file.leaf_paths().unwrap_or_default();
        paths.into_iter().filter(is_beside).map(|path| format!("/{path}")).collect()
    }

    /// Narrows one of a sample's files to the sample's image, if it is an OME image.
    pub(super) fn narrow_to_ome_image<'a>(&self, sample: &Sample, mut file: OpenFile<'a>) -> OpenFile<'a> {
        if let Some(path) = self.ome_image_paths.get(&sample.group).and_then(|paths| paths.get(sample.row as usize)) {
            file.container = file.container.into_ome_image(path, &[]);
        }
        file
    }
}

/// A file as its first OME image, with the labels of others that are spread evenly over it. It shows which fields the
/// file's samples have. A file without such images is returned as it is.
pub(super) fn typical_ome_image(container: Container) -> Result<Container> {
    let images = container.ome_images()?.images;
    let Some(first) = images.first() else { return Ok(container) };
    let count = images.len().min(MAX_IMAGES_SURVEYED);
    let others: Vec<String> = (1..count).map(|number| images[number * images.len() / count].path.clone()).collect();
    Ok(container.into_ome_image(&first.path, &others))
}

impl OpenFile<'_> {
    /// Whether it takes the file's OME metadata to tell its samples and fields.
    ///
    /// It does not for one image without labels whose array is the only one, or is called `image` or `raw`. The layout
    /// `array-samples` reads such a file, and its ids must not change.
    pub(super) fn needs_ome_metadata(&self) -> bool {
        let Ok(found) = self.container.ome_images() else { return false };
        match &found.images[..] {
            [] => false,
            [OmeImage { well: None, .. }] => self.leaf_paths().is_ok_and(|paths| !is_plain_array_sample(&paths)),
            _ => true,
        }
    }
}

fn is_plain_array_sample(paths: &[String]) -> bool {
    let has_labels = paths.iter().any(|path| path.split('/').any(|part| part == "labels"));
    let has_array_called = |name: &str| paths.iter().any(|path| path.rsplit('/').next() == Some(name));
    // An only array that is called `images` would be taken for rows.
    let is_lone_array = paths.len() == 1 && !has_array_called("images");
    !has_labels && (is_lone_array || has_array_called("image") || has_array_called("raw"))
}
