//! The attributes with which OME-Zarr 0.4 and 0.5 describe an image: its levels of resolution, its axes and its labels.

use serde::Deserialize;
use serde_json::{Map, Value};

/// The letters of patchlens' axes: three for space, and one each for channels and time.
const AXIS_LETTERS: &str = "xyzct";

/// One of OME's attributes. Version 0.5 keeps under `ome` what version 0.4 has at the top.
fn ome_attribute<'a>(attributes: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    attributes.get("ome").and_then(|ome| ome.get(key)).or(attributes.get(key))
}

/// The names of the label images that a `labels` group lists.
pub(super) fn label_names(attributes: &Map<String, Value>) -> Vec<String> {
    ome_attribute(attributes, "labels").and_then(|names| Vec::deserialize(names).ok()).unwrap_or_default()
}

/// The description of an image that is stored at several levels of resolution, each an array.
pub(super) struct Multiscale<'a> {
    json: &'a Value,
}

impl<'a> Multiscale<'a> {
    /// The first image that a group's attributes describe, if there is any.
    pub(super) fn of(attributes: &'a Map<String, Value>) -> Option<Self> {
        Some(Self { json: ome_attribute(attributes, "multiscales")?.get(0)? })
    }

    fn levels(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.json["datasets"].as_array().into_iter().flatten()
    }

    /// The path of each level's array from the group, the finest first.
    pub(super) fn level_paths(&self) -> Vec<&'a str> {
        self.levels().map_while(|level| level["path"].as_str()).collect()
    }

    /// The size of a level's voxels along each of its `rank` axes, if that is stated. It is the level's own scale,
    /// times any scale that applies to the whole image.
    pub(super) fn scale(&self, level: usize, rank: usize) -> Option<Vec<f64>> {
        let of_level = stated_scale(self.levels().nth(level)?, rank)?;
        let of_image = stated_scale(self.json, rank).unwrap_or(vec![1.0; rank]);
        Some(of_level.iter().zip(of_image).map(|(of_level, of_image)| of_level * of_image).collect())
    }

    /// A letter for each axis, from the axes' names or else from their types.
    pub(super) fn axes(&self) -> Option<String> {
        let axes = self.json["axes"].as_array()?;
        let names = axes.iter().map(|axis| axis.as_str().or(axis["name"].as_str()).unwrap_or(""));
        axis_letters(names).or_else(|| axis_letters(names_from_types(axes).into_iter()))
    }

    /// The unit of the first spatial axis that has one, or an empty string.
    pub(super) fn unit(&self) -> &'a str {
        let axes = self.json["axes"].as_array().into_iter().flatten();
        axes.filter(|axis| axis["type"] == "space").find_map(|axis| axis["unit"].as_str()).unwrap_or("")
    }
}

/// The first scale among the transformations of a level or an image, if it is positive along each of `rank` axes.
fn stated_scale(owner: &Value, rank: usize) -> Option<Vec<f64>> {
    let transformations = owner["coordinateTransformations"].as_array()?;
    let scale = transformations.iter().find_map(|step| Vec::<f64>::deserialize(&step["scale"]).ok())?;
    let is_usable = scale.len() == rank && scale.iter().all(|step| step.is_normal() && *step > 0.0);
    if is_usable { Some(scale) } else { None }
}

/// Names axes by their types alone. The spatial ones are x, y and z, counting from the last.
fn names_from_types(axes: &[Value]) -> Vec<&'static str> {
    let mut spatial_names = ["x", "y", "z"].into_iter();
    let mut names = Vec::new();
    for axis in axes.iter().rev() {
        names.push(match axis["type"].as_str() {
            Some("space") => spatial_names.next().unwrap_or(""),
            Some("time") => "t",
            _ => "c",
        });
    }
    names.reverse();
    names
}

/// The axes' names as one string, such as `czyx`, if the names are distinct letters of [`AXIS_LETTERS`] and include
/// both x and y.
pub(super) fn axis_letters<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut letters = String::new();
    for name in names {
        let letter = name.parse::<char>().ok()?.to_ascii_lowercase();
        if !AXIS_LETTERS.contains(letter) || letters.contains(letter) {
            return None;
        }
        letters.push(letter);
    }
    if letters.contains('x') && letters.contains('y') { Some(letters) } else { None }
}

/// Keeps the entries of `scale` that belong to the spatial axes, in their original order. `scale` has one entry for
/// each letter of `axes`.
pub(super) fn spatial_steps(scale: &[f64], axes: &str) -> Vec<f64> {
    axes.chars().zip(scale).filter(|(letter, _)| "xyz".contains(*letter)).map(|(_, step)| *step).collect()
}
