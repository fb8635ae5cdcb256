//! A field: one of a sample's arrays, opened but not read, together with what it means and how it lies in space.

use std::ops::Range;
use std::sync::Arc;

use patchlens_formats::{
    Array, ArrayInfo, ChannelSettings, ExifOrientation, Fold, NumericArray, Picture, Region, Selection,
};

use crate::{Geometry, LabelEncoding, Meaning};

/// The order of the axes that [`Field::select_xyz`] selects. Any other axis comes after these.
const SELECTED_AXES: &str = "xyzc";

/// A field at one resolution.
#[derive(Clone)]
pub struct Level {
    pub array: Arc<dyn Array>,
    /// How many full-resolution elements one element spans, along each axis.
    pub factors: Vec<f64>,
}

impl Level {
    /// The level at full resolution.
    pub fn full(array: Arc<dyn Array>) -> Self {
        Self { factors: vec![1.0; array.info().shape.len()], array }
    }

    /// A level whose factors are whole numbers, as a store's are.
    pub fn reduced(array: Arc<dyn Array>, factors: &[u64]) -> Self {
        Self { array, factors: factors.iter().map(|&factor| factor as f64).collect() }
    }

    /// An array at full resolution, and then the coarser copies that its file has.
    pub fn pyramid(numbers: &NumericArray) -> Vec<Self> {
        let mut levels = vec![Self::full(numbers.array.clone())];
        for (array, factors) in &numbers.levels {
            levels.push(Self { array: array.clone(), factors: factors.clone() });
        }
        levels
    }
}

/// One array of one sample. Its values are read only when they are asked for.
#[derive(Clone)]
pub struct Field {
    pub meaning: Meaning,
    pub geometry: Geometry,
    /// The resolutions, with the full one first. Every level has the source's axis order.
    pub levels: Vec<Level>,
    /// If the field is an encoded image such as a JPEG, that image. Unless the field was moved onto another
    /// grid, it is also the array of the first level.
    pub picture: Option<Arc<Picture>>,
    /// How the file says that each channel is to be shown. This is empty, or has an entry for every channel.
    pub channel_settings: Vec<ChannelSettings>,
    /// Which of the file's channel settings are ignored, and why.
    pub settings_warning: Option<String>,
}

impl Field {
    /// Fails if the field is an image that is known not to decode.
    pub fn check(&self) -> patchlens_formats::Result<()> {
        match &self.picture {
            Some(picture) => picture.check(),
            None => Ok(()),
        }
    }

    /// The EXIF orientation of the field's image file, if it has one that is not applied. This reads the file's metadata.
    pub fn unapplied_orientation(&self) -> patchlens_formats::Result<ExifOrientation> {
        self.picture.as_ref().map_or(Ok(ExifOrientation::UPRIGHT), |picture| picture.unapplied_orientation())
    }

    /// The value that marks a missing measurement, converted to the field's dtype. `None` if the field has no such
    /// value, or if its integer dtype cannot represent it.
    pub fn invalid(&self) -> Option<f64> {
        let invalid = self.meaning.invalid?;
        let dtype = self.info().dtype;
        let stored = patchlens_compute::as_stored(invalid, dtype);
        if dtype.is_float() || stored == invalid { Some(stored) } else { None }
    }

    /// The array at full resolution.
    pub fn array(&self) -> &dyn Array {
        &*self.levels[0].array
    }

    /// The shape, dtype and chunks at full resolution.
    pub fn info(&self) -> &ArrayInfo {
        self.array().info()
    }

    /// The lengths of the spatial axes, in the source's order.
    pub fn spatial_shape(&self) -> Vec<u64> {
        self.geometry.spatial_axes().iter().map(|&axis| self.info().shape[axis]).collect()
    }

    /// Whether both fields have the same spatial axes with the same lengths, in any order.
    pub fn shares_grid(&self, other: &Self) -> bool {
        ['x', 'y', 'z'].into_iter().all(|letter| self.axis_len(letter) == other.axis_len(letter))
    }

    fn axis_len(&self, letter: char) -> Option<u64> {
        self.geometry.axis(letter).map(|axis| self.info().shape[axis])
    }

    /// The name of the class `id`, or of channel `id - 1` of one-hot labels. An id without a name is written as its
    /// number, or as its colour.
    pub fn class_name(&self, id: i64) -> String {
        let has_background_channel = self.meaning.background && self.is_one_hot();
        if has_background_channel && id == 1 {
            return "background".to_owned();
        }
        if let Some(name) = self.meaning.class_name(id.wrapping_sub(i64::from(has_background_channel))) {
            return name.to_owned();
        }
        self.meaning.unnamed_class(id)
    }

    /// The length of the channel axis, or 1 where there is none.
    pub fn channels(&self) -> u64 {
        self.axis_len('c').unwrap_or(1)
    }

    /// Whether the field is labels with a channel for each class. A single channel holds ids.
    pub fn is_one_hot(&self) -> bool {
        self.encoding() == Some(LabelEncoding::Channels)
    }

    /// The axis of the classes, if the field is one-hot labels.
    pub fn one_hot_axis(&self) -> Option<usize> {
        if self.is_one_hot() { self.geometry.axis('c') } else { None }
    }

    /// Selects the box `xyz`, whose axes are x, y and z, and the range `channels`. Any other axis, such as time, is
    /// held at index 0.
    ///
    /// The axes of the result are x, y, z and then the channels, whatever their order in the source.
    pub fn select_xyz(&self, xyz: &Region, channels: Range<u64>) -> Selection {
        let rank = self.geometry.axes.len();
        let mut region = Region { start: vec![0; rank], shape: vec![1; rank] };
        for (axis, letter) in self.geometry.axes.chars().enumerate() {
            if let Some(spatial) = "xyz".find(letter) {
                region.start[axis] = xyz.start[spatial];
                region.shape[axis] = xyz.shape[spatial];
            } else if letter == 'c' {
                region.start[axis] = channels.start;
                region.shape[axis] = channels.end - channels.start;
            }
        }
        let mut selection = Selection::of(&region);
        selection.order.sort_by_key(|&axis| {
            let letter = char::from(self.geometry.axes.as_bytes()[axis]);
            SELECTED_AXES.find(letter).unwrap_or(SELECTED_AXES.len())
        });
        selection
    }

    /// As [`Self::select_xyz`], with one value for each voxel: an image's `channel`, or the id of the labels.
    ///
    /// One-hot channels are reduced to ids during the read if their dtype and number allow it. Otherwise the channels
    /// remain as the last axis.
    pub fn select_for_display(&self, xyz: &Region, channel: u64) -> Selection {
        let Some(class_axis) = self.one_hot_axis() else {
            let channel = channel.min(self.channels().saturating_sub(1));
            return self.select_xyz(xyz, channel..channel + 1);
        };
        let mut selection = self.select_xyz(xyz, 0..self.channels());
        if Fold::FirstSet.suits(self.info().dtype, self.channels() as usize) {
            selection.order.retain(|&axis| axis != class_axis);
            selection.fold = Some((class_axis, Fold::FirstSet));
        }
        selection
    }
}
