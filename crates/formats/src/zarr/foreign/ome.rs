//! OME-Zarr 0.4 and 0.5: an image's levels, axes and labels.

use serde::Deserialize;
use serde_json::{Map, Value};

/// Version 0.5 keeps under `ome` what 0.4 has at the top.
fn member<'a>(attributes: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    attributes.get("ome").and_then(|ome| ome.get(key)).or(attributes.get(key))
}

pub(super) fn label_names(attributes: &Map<String, Value>) -> Vec<String> {
    member(attributes, "labels").and_then(|names| Vec::deserialize(names).ok()).unwrap_or_default()
}

pub(super) struct Multiscale<'a>(&'a Value);

impl<'a> Multiscale<'a> {
    pub(super) fn of(attributes: &'a Map<String, Value>) -> Option<Self> {
        member(attributes, "multiscales")?.get(0).map(Self)
    }

    fn datasets(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.0["datasets"].as_array().into_iter().flatten()
    }

    /// From the group, finest first.
    pub(super) fn paths(&self) -> Vec<&'a str> {
        self.datasets().map_while(|dataset| dataset["path"].as_str()).collect()
    }

    /// The size of a level's voxels along every axis, if it is stated.
    pub(super) fn scale(&self, level: usize, rank: usize) -> Option<Vec<f64>> {
        let own = |owner: &Value| {
            let scale = owner["coordinateTransformations"]
                .as_array()?
                .iter()
                .find_map(|step| Vec::<f64>::deserialize(&step["scale"]).ok());
            scale.filter(|scale| scale.len() == rank && scale.iter().all(|step| step.is_normal() && *step > 0.0))
        };
        let (scale, shared) = (own(self.datasets().nth(level)?)?, own(self.0).unwrap_or(vec![1.0; rank]));
        Some(scale.iter().zip(shared).map(|(own, shared)| own * shared).collect())
    }

    /// A letter for each axis, by its name or else its type.
    pub(super) fn axes(&self) -> Option<String> {
        let axes = self.0["axes"].as_array()?;
        let by_name = letters(axes.iter().map(|axis| axis.as_str().or(axis["name"].as_str()).unwrap_or("")));
        let mut space = ["x", "y", "z"].into_iter();
        let by_type = Vec::from_iter(axes.iter().rev().map(|axis| match axis["type"].as_str() {
            Some("space") => space.next().unwrap_or(""),
            Some("time") => "t",
            _ => "c",
        }));
        by_name.or_else(|| letters(by_type.into_iter().rev()))
    }

    pub(super) fn unit(&self) -> &'a str {
        let axes = self.0["axes"].as_array().into_iter().flatten();
        axes.filter(|axis| axis["type"] == "space").find_map(|axis| axis["unit"].as_str()).unwrap_or("")
    }
}

/// If the names are all different letters for space, channels and time, with an x and a y.
pub(super) fn letters<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let letter = |name: &str| "xyzct".chars().find(|letter| name.eq_ignore_ascii_case(letter.encode_utf8(&mut [0; 4])));
    let letters: String = names.map(letter).collect::<Option<_>>()?;
    let is_sound = letters.chars().all(|letter| letters.matches(letter).count() == 1)
        && letters.contains('x')
        && letters.contains('y');
    is_sound.then_some(letters)
}
