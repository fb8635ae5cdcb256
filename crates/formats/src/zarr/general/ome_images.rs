//! Finding the images of an OME-Zarr folder: the one at its root, each field of view of a plate or a well, or each
//! series that bioformats2raw wrote. Only metadata is followed, so the folder need not be listable.

use std::collections::HashSet;

use super::hierarchy::Hierarchy;
use super::ome::{self, Multiscale, Well};
use crate::Result;
use crate::member::MemberKind;
use crate::names::member_path;

/// The images that a file's OME-Zarr metadata describes, in its own order.
#[derive(Default)]
pub struct OmeImages {
    pub images: Vec<OmeImage>,
    /// The paths of the wells that a plate lists and does not hold.
    pub absent_wells: Vec<String>,
}

/// A group that holds the levels of one image, and perhaps its labels.
pub struct OmeImage {
    /// The group's path, which is empty for the root.
    pub path: String,
    /// The well that the image is a field of view of, if the file is a plate.
    pub well: Option<Well>,
    /// The image's name within its well, if it is in one.
    pub field: Option<String>,
    /// The id of the plate's acquisition that the image belongs to, if that is stated.
    pub acquisition: Option<String>,
}

impl OmeImage {
    fn outside_wells(path: String) -> Self {
        Self { path, well: None, field: None, acquisition: None }
    }
}

impl OmeImages {
    pub(super) fn find(hierarchy: &Hierarchy) -> Result<Self> {
        let root = hierarchy.node("")?;
        let mut found = Self::default();
        if root.array_metadata.is_some() {
            return Ok(found);
        }
        // bioformats2raw marks a plate as its own too, and the plate then takes precedence.
        if let Some(wells) = ome::wells(&root.attributes) {
            for well in wells {
                found.add_well(hierarchy, well)?;
            }
        } else if Multiscale::of(&root.attributes).is_some() {
            found.images.push(OmeImage::outside_wells(String::new()));
        } else if let Some(fields) = ome::fields_of_view(&root.attributes) {
            found.add_fields(fields, None);
        } else {
            found.images.extend(series_paths(hierarchy)?.into_iter().map(OmeImage::outside_wells));
        }
        let mut paths = HashSet::new();
        found.images.retain(|image| paths.insert(image.path.clone()));
        Ok(found)
    }

    fn add_well(&mut self, hierarchy: &Hierarchy, well: Well) -> Result<()> {
        match ome::fields_of_view(&hierarchy.group_attributes(&well.path)?) {
            Some(fields) => self.add_fields(fields, Some(&well)),
            None => self.absent_wells.push(well.path),
        }
        Ok(())
    }

    fn add_fields(&mut self, fields: Vec<ome::FieldOfView>, well: Option<&Well>) {
        let well_path = well.map_or("", |well| &well.path);
        for ome::FieldOfView { path, acquisition } in fields {
            let image_path = member_path(well_path, &path);
            self.images.push(OmeImage { path: image_path, well: well.cloned(), field: Some(path), acquisition });
        }
    }
}

/// The groups of bioformats2raw's series: those that its group `OME` lists, or else the root's numbered images.
fn series_paths(hierarchy: &Hierarchy) -> Result<Vec<String>> {
    if let Some(listed) = hierarchy.listed_series()? {
        return Ok(listed);
    }
    // Early versions of bioformats2raw leave no mark on the root, so the first series has to show what it is.
    let is_image = |path: &str| Ok(Multiscale::of(&hierarchy.group_attributes(path)?).is_some());
    let mut paths = Vec::new();
    if !is_image("0")? && !ome::is_from_bioformats2raw(&hierarchy.node("")?.attributes) {
        return Ok(paths);
    }
    for member in hierarchy.members("")? {
        let is_numbered = member.name.bytes().all(|byte| byte.is_ascii_digit());
        // A series whose metadata is damaged counts, so that reading it reports the damage.
        let is_series = || match member.kind {
            MemberKind::Group(_) => is_image(&member.name),
            _ => Result::Ok(hierarchy.find(&member.name).is_err()),
        };
        if is_numbered && is_series()? {
            paths.push(member.name);
        }
    }
    Ok(paths)
}
