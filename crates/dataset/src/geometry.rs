//! How an array lies in space: which of its axes are which, how large a voxel is, and where it lies in the world.

use patchlens_world::{AffineRows, WorldMap};
use serde::{Deserialize, Serialize};

/// Letters for axes that have no special meaning: the alphabet without x, y, z, c (channels) and t (time).
const GENERIC_AXIS_LETTERS: &str = "abdefghijklmnopqrsuvw";

/// How one sample's field lies in space.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    /// A letter for each axis, in the source's order: `x`, `y` and `z` are space, `c` channels and `t` time.
    pub axes: String,
    /// The size of a voxel along each spatial axis, in the order of `axes`, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spacing: Option<Vec<f64>>,
    /// The unit of `spacing`, `origin` and `affine`, as OME-Zarr spells it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Where the first voxel lies along each spatial axis, in the order of `axes`. An `affine` takes precedence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Vec<f64>>,
    /// The map from an index along x, y and z to a patient's right, front and top, if the file has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub affine: Option<AffineRows>,
}

impl Geometry {
    /// Arbitrary letters (`a`, `b`, `d` and so on) for an array whose `rank` axes are neither space, channels nor time.
    /// `None` if there are more axes than such letters.
    pub fn plain_axes(rank: usize) -> Option<String> {
        GENERIC_AXIS_LETTERS.get(..rank).map(str::to_owned)
    }

    /// Whether `letter` names a spatial axis.
    pub fn is_space(letter: char) -> bool {
        matches!(letter, 'x' | 'y' | 'z')
    }

    /// The number of the axis that `letter` names.
    pub fn axis(&self, letter: char) -> Option<usize> {
        self.axes.find(letter)
    }

    /// The numbers of the spatial axes, in the source's order.
    pub fn spatial_axes(&self) -> Vec<usize> {
        self.axes.match_indices(Self::is_space).map(|(axis, _)| axis).collect()
    }

    /// The spacing, extended to one value for every axis. It is 1 for an axis that is not spatial, and for all axes if
    /// the spacing is unknown.
    pub fn scale(&self) -> Vec<f64> {
        self.for_every_axis(self.spacing.as_deref(), 1.0)
    }

    /// The origin, extended with zeros to one value for every axis.
    pub fn translation(&self) -> Vec<f64> {
        self.for_every_axis(self.origin.as_deref(), 0.0)
    }

    /// Extends a list with a value for each spatial axis to one with a value for every axis.
    fn for_every_axis(&self, spatial_values: Option<&[f64]>, default: f64) -> Vec<f64> {
        let mut values = vec![default; self.axes.len()];
        for (axis, &value) in self.spatial_axes().into_iter().zip(spatial_values.unwrap_or_default()) {
            values[axis] = value;
        }
        values
    }

    /// Where the voxels lie: by the affine, or else by the spacing and the origin, or else at their indices.
    pub fn world(&self) -> WorldMap {
        match self.affine {
            Some(rows) => WorldMap::anatomical(rows),
            None if self.spacing.is_none() && self.origin.is_none() => WorldMap::default(),
            None => WorldMap::physical(self.xyz(&self.scale(), 1.0), self.xyz(&self.translation(), 0.0)),
        }
    }

    /// The direction in a patient of each spatial axis, in the order of `axes`, such as `RAS`.
    pub(crate) fn orientation_letters(&self) -> Option<String> {
        let directions = self.world().orientation()?.directions();
        let columns = self.axes.chars().filter_map(|letter| "xyz".find(letter));
        Some(columns.map(|column| directions[column].letter()).collect())
    }

    /// This geometry with the spacing and unit of `other`, whose spatial axes may be in another order. If `other` has
    /// no spacing, or lacks one of this geometry's spatial axes, the result has no spacing at all.
    pub fn with_spacing_of(&self, other: &Self) -> Self {
        let mut spacing = None;
        if other.spacing.is_some() {
            let other_scale = other.scale();
            let spatial_letters = self.axes.chars().filter(|&letter| Self::is_space(letter));
            spacing = spatial_letters.map(|letter| other.axis(letter).map(|axis| other_scale[axis])).collect();
        }
        Self { spacing, unit: other.unit.clone(), ..self.clone() }
    }

    /// These axes in the place of `other`, which has the same spatial axes in any order.
    pub(crate) fn on_grid_of(&self, other: &Self) -> Self {
        let mut origin = None;
        if other.origin.is_some() {
            let translation = other.translation();
            let spatial_letters = self.axes.chars().filter(|&letter| Self::is_space(letter));
            origin = spatial_letters.map(|letter| other.axis(letter).map(|axis| translation[axis])).collect();
        }
        Self { origin, affine: other.affine, ..self.with_spacing_of(other) }
    }

    /// Whether the geometry says where the voxels lie, and not only how large they are.
    pub(crate) fn is_placed(&self) -> bool {
        self.affine.is_some() || self.origin.is_some()
    }

    /// Picks the items for the axes x, y and z from `values`, which has one item for each axis. An axis that the
    /// geometry lacks gets `absent`.
    pub fn xyz<T: Copy>(&self, values: &[T], absent: T) -> [T; 3] {
        ['x', 'y', 'z'].map(|letter| self.axis(letter).map_or(absent, |axis| values[axis]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spacing_follows_the_letters_of_the_axes() {
        let image = Geometry { axes: "zcyx".into(), spacing: Some(vec![5.0, 2.0, 3.0]), ..Geometry::default() };
        assert_eq!(image.scale(), [5.0, 1.0, 2.0, 3.0]);
        let labels = Geometry { axes: "xyz".into(), ..Geometry::default() };
        assert_eq!(labels.with_spacing_of(&image).spacing, Some(vec![3.0, 2.0, 5.0]));
        assert_eq!(image.with_spacing_of(&labels).spacing, None);
    }
}
