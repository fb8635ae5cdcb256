//! The size of a voxel and the position of the first, as the descriptions of ImageJ and OME give them.
//!
//! The resolution tags alone are never taken for a voxel's size, since in most files they are a printer's DPI.

use patchlens_world::{unit_factor, unit_name};

/// What a description says of one spatial axis.
#[derive(Clone)]
pub(super) struct AxisScale {
    pub(super) size: f64,
    /// The position of the first voxel.
    pub(super) origin: f64,
    /// The unit of both, in any spelling. It is empty if there is none.
    pub(super) unit: String,
}

/// What a description says of x, y and z.
pub(super) type StatedScales = [Option<AxisScale>; 3];

/// How a picture lies in space, along each of its spatial axes in their order.
#[derive(Clone)]
pub(in crate::picture) struct VoxelSize {
    pub(in crate::picture) spacing: Vec<f64>,
    pub(in crate::picture) origin: Vec<f64>,
    /// The unit of both, which is that of x.
    pub(in crate::picture) unit: String,
}

impl VoxelSize {
    /// The voxel size of an array with these `axes`. `None` unless each spatial axis has a size above zero, in a unit
    /// that can be converted to that of x.
    pub(super) fn along(axes: &str, scales: &StatedScales) -> Option<Self> {
        let unit = unit_name(&scales[0].as_ref()?.unit);
        let mut spacing = Vec::new();
        let mut origin = Vec::new();
        for axis in axes.chars().filter_map(|letter| "xyz".find(letter)) {
            let scale = scales[axis].as_ref()?;
            let factor = unit_factor(&scale.unit, &unit)?;
            spacing.push(scale.size * factor);
            origin.push(scale.origin * factor);
        }
        let is_usable = spacing.iter().all(|&size| size.is_normal() && size > 0.0)
            && origin.iter().all(|position| position.is_finite());
        if is_usable { Some(Self { spacing, origin, unit }) } else { None }
    }
}
