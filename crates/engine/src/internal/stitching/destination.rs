//! The file that one sample's stitched ids go to.

use std::io;
use std::path::{Component, Path, PathBuf};

use patchlens_compute::Tensor;
use patchlens_dataset::Geometry;
use patchlens_formats::write::{self, Raster, ZarrFile};
use patchlens_world::WorldKind;

use crate::{Error, Result};

pub(super) struct Destination {
    path: PathBuf,
    format: Format,
    /// That of the field whose grid the ids lie on.
    geometry: Geometry,
}

#[derive(Clone, Copy)]
enum Format {
    Nifti,
    Png,
    Zarr,
}

impl Destination {
    /// Chooses the format, and refuses a file that is there already unless it may be replaced.
    pub(super) fn new(folder: &Path, id: &str, geometry: &Geometry, overwrites: bool) -> Result<Self> {
        if !Path::new(id).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::other(format!("{id}: this id cannot name a file within {}", folder.display())));
        }
        let format = match geometry.world().kind {
            WorldKind::Anatomical => Format::Nifti,
            _ if geometry.axis('z').is_none() => Format::Png,
            _ => Format::Zarr,
        };
        let extension = match format {
            Format::Nifti => "nii.gz",
            Format::Png => "png",
            Format::Zarr => "zarr",
        };
        let path = folder.join(format!("{id}.{extension}"));
        if path.exists() && !overwrites {
            let advice = "choose another folder, or allow `overwrite`";
            return Err(Error::request(format!("{} is there already; {advice}", path.display())));
        }
        Ok(Self { path, format, geometry: geometry.clone() })
    }

    /// Writes ids with the axes c, z, y and x. The file appears whole or not at all.
    pub(super) fn write(&self, ids: &Tensor) -> Result<()> {
        let failure = |cause: String| Error::other(format!("{}: cannot write: {cause}", self.path.display()));
        let geometry = &self.geometry;
        let raster = Raster {
            values: ids,
            is_volume: geometry.axis('z').is_some(),
            world: geometry.world(),
            unit: geometry.unit.as_deref(),
        };
        let written = match self.format {
            Format::Nifti => self.publish_file(&write::nifti(&raster).map_err(failure)?),
            Format::Png => self.publish_file(&write::png(&raster).map_err(failure)?),
            Format::Zarr => self.publish_zarr(&write::zarr(&raster).map_err(failure)?),
        };
        written.map_err(|cause| failure(cause.to_string()))
    }

    fn publish_file(&self, bytes: &[u8]) -> io::Result<()> {
        let work = self.work_folder()?;
        let file = work.path().join("new");
        std::fs::write(&file, bytes)?;
        std::fs::rename(file, &self.path)
    }

    fn publish_zarr(&self, files: &[ZarrFile]) -> io::Result<()> {
        let work = self.work_folder()?;
        let image = work.path().join("new");
        for ZarrFile { key, bytes } in files {
            let file = image.join(key);
            std::fs::create_dir_all(file.parent().unwrap_or(&image))?;
            std::fs::write(file, bytes)?;
        }
        if self.path.exists() {
            // What is replaced is deleted along with the work folder.
            std::fs::rename(&self.path, work.path().join("old"))?;
        }
        std::fs::rename(image, &self.path)
    }

    /// A hidden folder beside the file, which is deleted when it is dropped.
    fn work_folder(&self) -> io::Result<tempfile::TempDir> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        tempfile::tempdir_in(folder)
    }
}
