//! Encoding an array in memory as a file that other tools read: NIfTI, PNG or OME-Zarr.

mod nifti;
mod png;
mod zarr;

pub use nifti::nifti;
use patchlens_compute::Tensor;
use patchlens_world::WorldMap;
pub use zarr::{ZarrFile, zarr};

pub use self::png::png;

/// An array with its place in the world.
pub struct Raster<'a> {
    /// Its axes are channels, z, y and x.
    pub values: &'a Tensor,
    /// Whether it has the axis z. Without it, that axis has length 1.
    pub is_volume: bool,
    pub world: WorldMap,
    /// The unit of `world` as OME-Zarr spells it, if that is known.
    pub unit: Option<&'a str>,
}

impl Raster<'_> {
    fn channels(&self) -> usize {
        self.values.shape()[0]
    }

    /// The lengths along x, y and z.
    fn lens(&self) -> [usize; 3] {
        [3, 2, 1].map(|axis| self.values.shape()[axis])
    }
}
