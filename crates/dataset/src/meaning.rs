//! What a field's numbers represent: intensities, labels with their classes, depths, or anything else.
//!
//! A layout states this once for all samples, and a store keeps it in its schema.

use indexmap::IndexMap;
use patchlens_formats::PixelValues;
use serde::{Deserialize, Serialize};

use crate::AlignBy;
use crate::labels::{Colour, Inference, LabelEncoding};

/// The kind of data in a field, which decides how it is resampled and drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Intensities in two or three dimensions.
    #[default]
    Image,
    /// Ids, or one channel for each class. Labels are never interpolated.
    Labels,
    /// Distances or disparities. They are never interpolated either, as a blend across an edge lies on no surface.
    Depth,
    /// Any other numbers.
    Array,
}

impl Role {
    /// Every role, with its name in layouts and recipes.
    pub const ALL: [(&str, Self); 4] =
        [("image", Self::Image), ("labels", Self::Labels), ("depth", Self::Depth), ("array", Self::Array)];

    pub fn name(self) -> &'static str {
        Self::ALL.iter().find(|(_, role)| *role == self).map_or("", |(name, _)| name)
    }

    /// Whether a field with this role has axes in space.
    pub fn is_spatial(self) -> bool {
        self != Self::Array
    }

    /// Whether resampling may blend neighbouring values.
    pub fn is_interpolated(self) -> bool {
        matches!(self, Self::Image | Self::Array)
    }
}

/// What a field's values represent. It is the same in every sample.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Meaning {
    pub role: Role,
    /// The name of id 1, or of the first channel, and so on. Id 0 is the background, and an id that no class has
    /// gets an empty name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<String>,
    /// Whether one-hot labels have a channel for the background, before those of the classes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub background: bool,
    /// The ids of left and right classes, which a mirror image swaps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub class_pairs: Vec<[i64; 2]>,
    /// Whether the channels of labels are the bytes of ids, rather than one channel for each class.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub packed: bool,
    /// The value that marks a missing measurement.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "any_float")]
    pub invalid: Option<f64>,
    /// The field that shows the same scene from the other side, as in a stereo pair.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pair: Option<String>,
    /// How labels are encoded. A dataset's schema has `None` while that is left to their values; see
    /// [`Field::encoding`](crate::Field::encoding).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<LabelEncoding>,
    /// Set if the encoding was decided from the values, and not stated by the layout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inferred: Option<Inference>,
    /// The id of each colour of colour-coded labels.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub colours: IndexMap<Colour, i64>,
    /// Named unions of ids, such as a whole tumour and its core.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub regions: IndexMap<String, Vec<i64>>,
    /// What each channel of an image shows, such as `T1`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub channel_names: Vec<String>,
    /// What the field is matched to its sample's first image by.
    #[serde(default, skip_serializing_if = "AlignBy::is_default")]
    pub align: AlignBy,
    /// Whether a model made the field. No recipe takes it by its role, so joining it changes no example.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub predicted: bool,
    /// Whether the field comes from a second source, and not from the layout.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub joined: bool,
}

/// This is as it would be derived, except that an invalid value of NaN equals itself.
impl PartialEq for Meaning {
    fn eq(&self, other: &Self) -> bool {
        let Self {
            role,
            classes,
            background,
            class_pairs,
            packed,
            invalid,
            pair,
            encoding,
            inferred,
            colours,
            regions,
            channel_names,
            align,
            predicted,
            joined,
        } = self;
        let are_both_nan = invalid.is_some_and(f64::is_nan) && other.invalid.is_some_and(f64::is_nan);
        (are_both_nan || *invalid == other.invalid)
            && *role == other.role
            && *classes == other.classes
            && *background == other.background
            && *class_pairs == other.class_pairs
            && *packed == other.packed
            && *pair == other.pair
            && *encoding == other.encoding
            && *inferred == other.inferred
            && *colours == other.colours
            && *regions == other.regions
            && *channel_names == other.channel_names
            && *align == other.align
            && *predicted == other.predicted
            && *joined == other.joined
    }
}

impl Meaning {
    /// Whether the field is data that has `role`, and no prediction.
    pub fn is_data(&self, role: Role) -> bool {
        self.role == role && !self.predicted
    }

    /// Whether the field holds a model's scores: one for each class, or one for the only class.
    pub fn is_probabilities(&self) -> bool {
        self.predicted && self.role == Role::Image
    }

    /// The name of the class that has `id`, if there is one.
    pub fn class_name(&self, id: i64) -> Option<&str> {
        let name = self.classes.get(usize::try_from(id.checked_sub(1)?).ok()?)?;
        if name.is_empty() { None } else { Some(name) }
    }

    /// What to call an id that no class has: its colour in colour-coded labels, and otherwise its number.
    pub(crate) fn unnamed_class(&self, id: i64) -> String {
        let colour = Colour::name_of_unnamed_id(id).filter(|_| self.encoding == Some(LabelEncoding::Colours));
        colour.unwrap_or_else(|| id.to_string())
    }

    /// The id of each class, in ascending order.
    pub fn class_ids(&self) -> impl Iterator<Item = i64> {
        (1..=self.classes.len() as i64).filter(|&id| self.class_name(id).is_some())
    }

    /// How the field decodes an image file. Labels want the ids of a palette, unless their colours have names.
    pub(crate) fn pixel_values(&self) -> PixelValues {
        if self.role == Role::Labels && self.colours.is_empty() { PixelValues::Ids } else { PixelValues::Colours }
    }
}

/// JSON has no NaN or infinity, so they are written as strings, as Zarr writes them.
mod any_float {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::Value;

    pub(super) fn serialize<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
        match value {
            Some(value) if !value.is_finite() => value.to_string().replace("inf", "Infinity").serialize(serializer),
            finite => finite.serialize(serializer),
        }
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
        Ok(match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse().ok(),
            other => other.as_f64(),
        })
    }
}
