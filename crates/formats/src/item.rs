//! The result of opening one path within a file: numbers, strings, or elements that can only be shown as text.

use std::sync::Arc;

use patchlens_world::AffineRows;

use crate::channel_settings::warning_of_ignored;
use crate::{Array, ChannelSettings, DiskLayout, Result};

/// What lies at one path of a file.
#[allow(clippy::large_enum_variant, reason = "nearly every item is numbers")]
pub enum Item {
    /// An array of numbers. An image file is the array of its encoded bytes, just as an image within HDF5 is.
    Numbers(NumericArray),
    Strings(StringArray),
    /// Something else, with a short description of what it holds.
    Other(String),
}

impl From<Arc<dyn Array>> for Item {
    fn from(array: Arc<dyn Array>) -> Self {
        Self::Numbers(NumericArray::without_geometry(array))
    }
}

/// An array of numbers, and what its file says of how it lies in space.
#[derive(Clone)]
pub struct NumericArray {
    pub array: Arc<dyn Array>,
    /// A letter for each axis, such as `zyx`.
    pub axes: Option<String>,
    /// The size of a voxel along each spatial axis, and its unit, which may be empty.
    pub spacing: Option<(Vec<f64>, String)>,
    /// Where the first voxel lies along each spatial axis, in the unit of the spacing.
    pub origin: Option<Vec<f64>>,
    /// The matrix from an index along x, y and z to a position in a patient, in the unit of the spacing.
    pub affine: Option<AffineRows>,
    /// A NIfTI file's second affine, if it has two that differ. Some programs read this one instead.
    pub qform: Option<AffineRows>,
    /// Lower-resolution copies of the array, each with its downsampling factor along each axis.
    pub levels: Vec<(Arc<dyn Array>, Vec<f64>)>,
    /// What the file says of each channel. See [`Self::settings_along`].
    pub channel_settings: Vec<ChannelSettings>,
}

impl NumericArray {
    /// An array whose file says nothing of space.
    pub fn without_geometry(array: Arc<dyn Array>) -> Self {
        Self {
            array,
            axes: None,
            spacing: None,
            origin: None,
            affine: None,
            qform: None,
            levels: Vec::new(),
            channel_settings: Vec::new(),
        }
    }

    /// The settings of each channel, for a caller that gives the array these `axes`. There are none if that makes
    /// another axis the channels than the file does, or if the file describes another number of them.
    pub fn settings_along(&self, axes: &str) -> &[ChannelSettings] {
        let fits = self.channel_count_along(axes) == Some(self.channel_settings.len() as u64);
        if fits { &self.channel_settings } else { &[] }
    }

    /// What is wrong with the file's settings, if [`Self::settings_along`] lacks any of them for that reason.
    pub fn settings_warning(&self, axes: &str) -> Option<String> {
        warning_of_ignored(&self.channel_settings, self.channel_count_along(axes)?)
    }

    /// The number of channels, unless `axes` makes another axis the channels than the file does.
    fn channel_count_along(&self, axes: &str) -> Option<u64> {
        let shape = &self.array.info().shape;
        let channel_axis = |axes: &str| axes.find('c').filter(|&axis| shape.get(axis).is_some_and(|&len| len > 1));
        let own_axis = self.axes.as_deref().and_then(channel_axis);
        let count = own_axis.map_or(1, |axis| shape[axis]);
        (own_axis == channel_axis(axes)).then_some(count)
    }
}

/// An array of byte strings, each a text or an encoded image.
pub struct StringArray {
    pub shape: Vec<u64>,
    /// Reads one string by its number in row-major order. The string may be padded with zeros.
    pub get: Box<dyn Fn(u64) -> Result<Vec<u8>> + Send + Sync>,
}

/// An array of any type, whose elements are given as text for the cells of a table.
pub struct TextCells {
    /// If the elements are records, the last axis runs over their `fields`.
    pub shape: Vec<u64>,
    pub fields: Vec<String>,
    pub type_name: String,
    pub disk_layout: Option<DiskLayout>,
    pub get: ReadCell,
}

/// Reads the text of the element at an index.
type ReadCell = Box<dyn Fn(&[u64]) -> Result<String> + Send + Sync>;
