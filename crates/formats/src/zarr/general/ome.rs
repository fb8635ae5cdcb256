//! The attributes with which OME-Zarr 0.1 to 0.5 describe an image (its levels of resolution, its axes and its labels),
//! a plate and its wells, and the series that bioformats2raw writes.

use patchlens_world::unit_factor;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::channel_settings::{ChannelSettings, without_placeholders};

/// The letters of patchlens' axes: three for space, and one each for channels and time.
const AXIS_LETTERS: &str = "xyzct";

/// Before version 0.3, every image has these axes, and does not say so.
const AXES_OF_EARLY_VERSIONS: &str = "tczyx";

/// The member of an image's group that holds its labels.
pub(super) const LABELS_GROUP: &str = "labels";

/// One of OME's attributes. Version 0.5 keeps under `ome` what earlier versions have at the top.
fn ome_attribute<'a>(attributes: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    attributes.get("ome").and_then(|ome| ome.get(key)).or(attributes.get(key))
}

/// A path in metadata, without the `./` and the slashes that some writers put at its ends. It is `None` unless it leads
/// to something within the group that states it.
fn inner_path(value: &Value) -> Option<&str> {
    let path = value.as_str()?.trim_start_matches("./").trim_matches('/');
    if path.split('/').any(|part| matches!(part, "" | "." | "..")) { None } else { Some(path) }
}

fn inner_paths(list: &Value) -> Option<Vec<String>> {
    Some(list.as_array()?.iter().filter_map(inner_path).map(str::to_owned).collect())
}

/// The paths of the label images that a `labels` group lists.
pub(super) fn label_names(attributes: &Map<String, Value>) -> Vec<String> {
    ome_attribute(attributes, "labels").and_then(inner_paths).unwrap_or_default()
}

/// Whether a group says which label images it has, even if it has none.
pub(super) fn lists_labels(attributes: &Map<String, Value>) -> bool {
    ome_attribute(attributes, "labels").is_some_and(Value::is_array)
}

/// The paths from the root of the images that bioformats2raw's group `OME` lists, if it has that list.
pub(super) fn series(attributes: &Map<String, Value>) -> Option<Vec<String>> {
    inner_paths(ome_attribute(attributes, "series")?)
}

pub(super) fn is_from_bioformats2raw(attributes: &Map<String, Value>) -> bool {
    ome_attribute(attributes, "bioformats2raw.layout").is_some()
}

/// What an image's `omero` attribute says of its channels.
pub(super) fn channel_settings(attributes: &Map<String, Value>) -> Vec<ChannelSettings> {
    match ome_attribute(attributes, "omero").map(|omero| &omero["channels"]) {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::Array(channels)) => without_placeholders(channels.iter().map(settings_of_channel).collect()),
        Some(_) => vec![settings_of_malformed_entry()],
    }
}

fn settings_of_malformed_entry() -> ChannelSettings {
    ChannelSettings { unusable: vec!["omero"], ..ChannelSettings::default() }
}

fn settings_of_channel(channel: &Value) -> ChannelSettings {
    if !channel.is_object() {
        return settings_of_malformed_entry();
    }
    let name = channel["label"].as_str().map(str::to_owned);
    let colour = channel["color"].as_str().and_then(hexadecimal_colour);
    let window = window_ends(&channel["window"]);
    let is_active = channel["active"].as_bool();
    let mut unusable = Vec::new();
    for (key, is_read) in [
        ("label", name.is_some()),
        ("color", colour.is_some()),
        ("window", window.is_some()),
        ("active", is_active.is_some()),
    ] {
        if !is_read && !channel[key].is_null() {
            unusable.push(key);
        }
    }
    ChannelSettings { name, colour, window, hidden: is_active == Some(false), unusable }
}

fn hexadecimal_colour(text: &str) -> Option<[u8; 3]> {
    let digits = text.trim_start_matches('#');
    let [_, red, green, blue] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
    if digits.len() == 6 { Some([red, green, blue]) } else { None }
}

fn window_ends(window: &Value) -> Option<[f64; 2]> {
    let start = window["start"].as_f64()?;
    let end = window["end"].as_f64()?;
    if start < end { Some([start, end]) } else { None }
}

/// A well of a plate.
#[derive(Clone)]
pub struct Well {
    /// The path of the well's group from the plate's, such as `B/3`.
    pub path: String,
    pub row: String,
    pub column: String,
}

/// The wells of a plate, or `None` if the group is no plate.
pub(super) fn wells(attributes: &Map<String, Value>) -> Option<Vec<Well>> {
    let plate = ome_attribute(attributes, "plate")?;
    let name_at = |list: &str, index: &Value| plate[list].get(usize::try_from(index.as_u64()?).ok()?)?["name"].as_str();
    let mut wells = Vec::new();
    for well in plate["wells"].as_array()? {
        let Some(path) = inner_path(&well["path"]) else { continue };
        // The path is the row's name and the column's. Before version 0.4 a well has no indices, and nothing else says
        // where it is.
        let (row, column) = path.split_once('/').unwrap_or_default();
        wells.push(Well {
            path: path.into(),
            row: name_at("rows", &well["rowIndex"]).unwrap_or(row).into(),
            column: name_at("columns", &well["columnIndex"]).unwrap_or(column).into(),
        });
    }
    Some(wells)
}

/// One of the images of a well.
pub(super) struct FieldOfView {
    /// The path of the image's group from the well's.
    pub(super) path: String,
    pub(super) acquisition: Option<String>,
}

/// The images of a well, or `None` if the group is no well.
pub(super) fn fields_of_view(attributes: &Map<String, Value>) -> Option<Vec<FieldOfView>> {
    let field_of = |image: &Value| {
        let acquisition = image["acquisition"].as_i64().map(|id| id.to_string());
        Some(FieldOfView { path: inner_path(&image["path"])?.into(), acquisition })
    };
    Some(ome_attribute(attributes, "well")?["images"].as_array()?.iter().filter_map(field_of).collect())
}

/// The paths, from a group, of all that its attributes say may lie within it.
pub(super) fn named_paths(attributes: &Map<String, Value>) -> Vec<String> {
    let mut paths = label_names(attributes);
    if let Some(image) = Multiscale::of(attributes) {
        paths.extend(image.level_paths().into_iter().map(str::to_owned));
        paths.push(LABELS_GROUP.into());
    }
    paths.extend(wells(attributes).into_iter().flatten().map(|well| well.path));
    paths.extend(fields_of_view(attributes).into_iter().flatten().map(|field| field.path));
    paths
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
        self.levels().map_while(|level| inner_path(&level["path"])).collect()
    }

    pub(super) fn finest_level_path(&self) -> Option<&'a str> {
        inner_path(&self.levels().next()?["path"])
    }

    /// Whether the image is of the versions that asked for chunks in nested folders before Zarr had a way to say so.
    pub(super) fn implies_nested_chunks(&self) -> bool {
        matches!(self.json["version"].as_str(), Some("0.2" | "0.3"))
    }

    /// The size of a level's voxels along each of its `rank` axes, if that is stated. It is the level's own scale,
    /// times any scale that applies to the whole image.
    pub(super) fn scale(&self, level: usize, rank: usize) -> Option<Vec<f64>> {
        let of_level = stated_scale(self.levels().nth(level)?, rank)?;
        let of_image = stated_scale(self.json, rank).unwrap_or(vec![1.0; rank]);
        Some(of_level.iter().zip(of_image).map(|(of_level, of_image)| of_level * of_image).collect())
    }

    /// Where a level's first voxel lies along each of its `rank` axes: the origin, after the level's transformations and
    /// then the whole image's.
    pub(super) fn translation(&self, level: usize, rank: usize) -> Vec<f64> {
        let owners = self.levels().nth(level).into_iter().chain([self.json]);
        let mut position = vec![0.0; rank];
        for step in owners.filter_map(|owner| owner["coordinateTransformations"].as_array()).flatten() {
            let numbers = |key: &str| Vec::<f64>::deserialize(&step[key]).ok().filter(|list| list.len() == rank);
            for (coordinate, scale) in position.iter_mut().zip(numbers("scale").unwrap_or_default()) {
                *coordinate *= scale;
            }
            for (coordinate, shift) in position.iter_mut().zip(numbers("translation").unwrap_or_default()) {
                *coordinate += shift;
            }
        }
        position
    }

    /// Those of `lengths` that belong to spatial axes, in [`Self::unit`]. There is a length for each letter of `axes`,
    /// in that axis's own unit. `None` if one cannot be converted.
    pub(super) fn spatial_lengths(&self, lengths: &[f64], axes: &str) -> Option<Vec<f64>> {
        let mut converted = Vec::new();
        for (axis, (letter, length)) in axes.chars().zip(lengths).enumerate() {
            if "xyz".contains(letter) {
                let stated = &self.json["axes"][axis];
                let unit = stated["unit"].as_str().filter(|unit| stated["type"] == "space" && !unit.is_empty());
                converted.push(length * unit.map_or(Some(1.0), |unit| unit_factor(unit, self.unit()))?);
            }
        }
        if converted.iter().all(|length| length.is_finite()) { Some(converted) } else { None }
    }

    /// A letter for each axis, from the axes' names or else from their types.
    pub(super) fn axes(&self) -> Option<String> {
        let Some(axes) = self.json["axes"].as_array() else {
            let is_early = matches!(self.json["version"].as_str(), Some("0.1" | "0.2"));
            return if is_early { Some(AXES_OF_EARLY_VERSIONS.into()) } else { None };
        };
        let names = axes.iter().map(|axis| axis.as_str().or(axis["name"].as_str()).unwrap_or(""));
        axis_letters(names).or_else(|| axis_letters(names_from_types(axes).into_iter()))
    }

    /// The unit of the first spatial axis that has one, or an empty string.
    pub(super) fn unit(&self) -> &'a str {
        let axes = self.json["axes"].as_array().into_iter().flatten();
        axes.filter(|axis| axis["type"] == "space")
            .filter_map(|axis| axis["unit"].as_str())
            .find(|unit| !unit.is_empty())
            .unwrap_or("")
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
