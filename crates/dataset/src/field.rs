//! One of a sample's lazy arrays, with what it means and how it lies in space.

use std::sync::Arc;

use patchlens_formats::{Array, ArrayInfo, Fold, Numbers, Picture, Region, Selection};
use serde::{Deserialize, Serialize};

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
    pub const ALL: [(&str, Self); 4] =
        [("image", Self::Image), ("labels", Self::Labels), ("depth", Self::Depth), ("array", Self::Array)];

    pub fn name(self) -> &'static str {
        Self::ALL.iter().find(|(_, role)| *role == self).map_or("", |(name, _)| name)
    }

    pub fn is_spatial(self) -> bool {
        self != Self::Array
    }

    pub fn is_interpolated(self) -> bool {
        matches!(self, Self::Image | Self::Array)
    }
}

/// What a field stands for, in every sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Meaning {
    pub role: Role,
    /// The name of id 1, or of the first channel, and so on. Id 0 is the background.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<String>,
    /// Whether one-hot labels have a channel for the background, before those of the classes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub background: bool,
    /// The ids of left and right classes, which a mirror image swaps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub class_pairs: Vec<[i64; 2]>,
    /// Whether the channels of labels are parts of ids, rather than one for each class.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub packed: bool,
    /// The value that stands for no measurement.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "any_float")]
    pub invalid: Option<f64>,
    /// The field that is this one's view from the other side.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pair: Option<String>,
}

/// JSON has no NaN or infinity, so they are written as Zarr writes them.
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
        let value = Value::deserialize(deserializer)?;
        Ok(value.as_f64().or_else(|| value.as_str()?.parse().ok()))
    }
}

/// How one sample's field lies in space.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    /// A letter for each axis, in the source's order: `x`, `y` and `z` are space, `c` channels and `t` time.
    pub axes: String,
    /// The size of a voxel along each spatial axis, in the order of `axes`, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spacing: Option<Vec<f64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// From an index along x, y and z to a place in the world, if the file gives that. It is kept, and not applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub affine: Option<[[f64; 4]; 3]>,
}

impl Geometry {
    /// Letters for an array whose axes are neither space, channels nor time.
    pub fn plain_axes(rank: usize) -> Option<String> {
        "abdefghijklmnopqrsuvw".get(..rank).map(str::to_owned)
    }

    pub fn is_space(letter: char) -> bool {
        matches!(letter, 'x' | 'y' | 'z')
    }

    pub fn axis(&self, letter: char) -> Option<usize> {
        self.axes.find(letter)
    }

    pub fn spatial_axes(&self) -> Vec<usize> {
        self.axes.match_indices(Self::is_space).map(|(axis, _)| axis).collect()
    }

    /// The distance between neighbours along each axis: 1 where it is unknown or the axis is not space.
    pub fn scale(&self) -> Vec<f64> {
        let mut spacing = self.spacing.iter().flatten();
        self.axes
            .chars()
            .map(|letter| if Self::is_space(letter) { *spacing.next().unwrap_or(&1.0) } else { 1.0 })
            .collect()
    }

    /// These axes with the voxel size of `other`, which has the same spatial axes.
    pub fn spaced_as(&self, other: &Self) -> Self {
        let (steps, letters) = (other.scale(), self.axes.chars().filter(|&letter| Self::is_space(letter)));
        let spacing =
            other.spacing.as_ref().and_then(|_| letters.map(|letter| Some(steps[other.axis(letter)?])).collect());
        Self { spacing, unit: other.unit.clone(), ..self.clone() }
    }

    /// A value for each axis, rearranged as x, y and z.
    pub fn xyz<T: Copy>(&self, values: &[T], absent: T) -> [T; 3] {
        ['x', 'y', 'z'].map(|letter| self.axis(letter).map_or(absent, |axis| values[axis]))
    }
}

/// A field at one resolution.
#[derive(Clone)]
pub struct Level {
    pub array: Arc<dyn Array>,
    /// How many full-resolution elements one element spans, along each axis.
    pub factors: Vec<f64>,
}

impl Level {
    pub fn full(array: Arc<dyn Array>) -> Self {
        Self { factors: vec![1.0; array.info().shape.len()], array }
    }

    /// With whole factors, as a store has them.
    pub fn reduced(array: Arc<dyn Array>, factors: &[u64]) -> Self {
        Self { array, factors: factors.iter().map(|&factor| factor as f64).collect() }
    }

    /// An array, and the coarser copies that its file has.
    pub fn all(numbers: &Numbers) -> Vec<Self> {
        let coarser =
            numbers.levels.iter().map(|(array, factors)| Self { array: array.clone(), factors: factors.clone() });
        std::iter::once(Self::full(numbers.array.clone())).chain(coarser).collect()
    }
}

#[derive(Clone)]
pub struct Field {
    pub meaning: Meaning,
    pub geometry: Geometry,
    /// Full resolution first. Every level has the source's axis order.
    pub levels: Vec<Level>,
    /// The only level again, if it is an encoded image.
    pub picture: Option<Arc<Picture>>,
}

impl Field {
    /// Fails if the field is an image that is known not to decode.
    pub fn check(&self) -> patchlens_formats::Result<()> {
        self.picture.as_ref().map_or(Ok(()), |picture| picture.check())
    }

    /// The invalid value as the field's dtype holds it.
    pub fn invalid(&self) -> Option<f64> {
        let (invalid, dtype) = (self.meaning.invalid?, self.info().dtype);
        Some(patchlens_compute::as_stored(invalid, dtype)).filter(|stored| dtype.is_float() || *stored == invalid)
    }

    pub fn array(&self) -> &dyn Array {
        &*self.levels[0].array
    }

    pub fn info(&self) -> &ArrayInfo {
        self.array().info()
    }

    pub fn spatial_shape(&self) -> Vec<u64> {
        self.geometry.spatial_axes().iter().map(|&axis| self.info().shape[axis]).collect()
    }

    /// Whether both have the same spatial axes with the same lengths, in any order.
    pub fn shares_grid(&self, other: &Self) -> bool {
        let grid =
            |field: &Self| field.geometry.xyz(&field.info().shape.iter().copied().map(Some).collect::<Vec<_>>(), None);
        grid(self) == grid(other)
    }

    /// The name of an id, or of channel `id - 1` of one-hot labels.
    pub fn class_name(&self, id: i64) -> String {
        let background = (self.meaning.background && self.is_one_hot()).then_some("background");
        let mut names = background.into_iter().chain(self.meaning.classes.iter().map(String::as_str));
        usize::try_from(id.wrapping_sub(1))
            .ok()
            .and_then(|index| names.nth(index))
            .map_or_else(|| id.to_string(), str::to_owned)
    }

    /// The length of the channel axis, or 1 where there is none.
    pub fn channels(&self) -> u64 {
        self.geometry.axis('c').map_or(1, |axis| self.info().shape[axis])
    }

    /// Whether labels have a channel for each class. A single channel holds ids.
    pub fn is_one_hot(&self) -> bool {
        self.meaning.role == Role::Labels && !self.meaning.packed && self.channels() > 1
    }

    /// A box given along x, y and z, at the start of any other axis. The result's axes are x, y, z and then `channels`.
    pub fn select_xyz(&self, xyz: &Region, channels: std::ops::Range<u64>) -> Selection {
        let span = |letter: char| match "xyz".find(letter) {
            Some(axis) => (xyz.start[axis], xyz.shape[axis]),
            None if letter == 'c' => (channels.start, channels.end - channels.start),
            None => (0, 1),
        };
        let (start, shape) = self.geometry.axes.chars().map(span).unzip();
        let mut selection = Selection::of(&Region { start, shape });
        selection.order.sort_by_key(|&axis| "xyzc".find(char::from(self.geometry.axes.as_bytes()[axis])).unwrap_or(4));
        selection
    }

    /// As [`Self::select_xyz`] with one value a voxel: an image's `channel`, or the id of the labels. Classes of
    /// one-hot labels that a read cannot fold are left as the last axis.
    pub fn select_for_display(&self, xyz: &Region, channel: u64) -> Selection {
        let Some(axis) = self.geometry.axis('c').filter(|_| self.is_one_hot()) else {
            let channel = channel.min(self.channels().saturating_sub(1));
            return self.select_xyz(xyz, channel..channel + 1);
        };
        let mut selection = self.select_xyz(xyz, 0..self.channels());
        if Fold::FirstSet.suits(self.info().dtype, self.channels() as usize) {
            selection.order.retain(|&other| other != axis);
            selection.fold = Some((axis, Fold::FirstSet));
        }
        selection
    }
}
