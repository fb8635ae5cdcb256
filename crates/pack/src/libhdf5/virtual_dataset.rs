//! Opens and verifies the sources of an HDF5 virtual dataset, whose values lie in other datasets.
//!
//! libhdf5 silently returns zeros for a source that is missing, too short, or beyond its limit of open files. So the
//! sources are opened here, one at a time, and libhdf5 never reads a virtual dataset itself.

use std::path::Path;

use hdf5_metno_sys::h5d::H5Dget_space;
use hdf5_metno_sys::h5s::*;

use super::dataset::Dataset;
use super::ffi::{Hdf5Result, Id, h5, h5_open};
use super::folder::ObjectClass;
use super::virtual_mapping::{VirtualMapping, limit_selection, selection_bounds};

/// The source of one mapping, with the mapping's two selections fitted to the datasets as they are now.
pub(super) struct VirtualSource {
    pub(super) dataset: Dataset,
    pub(super) source_selection: Id,
    pub(super) virtual_selection: Id,
}

impl Dataset {
    /// Fails unless every source, and every source of those, opens and still fits its mapping.
    ///
    /// Here and below, `depth` counts the virtual datasets that lead to this one.
    pub(super) fn verify_sources(&self, depth: usize) -> Hdf5Result<()> {
        for mapping in &self.mappings {
            let source = self.open_source(mapping, depth)?.dataset;
            source.verify_sources(depth + 1).map_err(|cause| mapping.explain(cause, depth))?;
        }
        Ok(())
    }

    /// Opens the source of one of this dataset's mappings.
    pub(super) fn open_source(&self, mapping: &VirtualMapping, depth: usize) -> Hdf5Result<VirtualSource> {
        let own_file = &self.object.location.file;
        let file = if mapping.file == b"." {
            own_file.to_path_buf()
        } else {
            let found = self.object.folder.find_linked_file(own_file, &mapping.file);
            found.map_err(|what| format!("some of its values are in {what}"))?
        };
        self.open_source_in(&file, mapping, depth).map_err(|cause| mapping.explain(cause, depth))
    }

    fn open_source_in(&self, file: &Path, mapping: &VirtualMapping, depth: usize) -> Hdf5Result<VirtualSource> {
        let object = self.object.folder.root(file)?.at(&mapping.path)?;
        if object.class != ObjectClass::Dataset {
            return Err("that is no dataset".into());
        }
        let source = Self::from_object(object, depth + 1)?;
        source.require_filters()?;

        let source_space = h5_open!(H5Dget_space(source.object.id.0))?;
        let selects_all = h5!(H5Sget_select_type(mapping.source_selection.0))? == H5S_SEL_ALL;
        if !selects_all && selection_bounds(&mapping.source_selection)?.shape.len() != source.shape.len() {
            return Err("that has other axes than it had".into());
        }
        let in_source = limit_selection(&mapping.source_selection, &source.shape, None)?;
        h5!(H5Sextent_copy(in_source.space.0, source_space.0))?;
        let in_virtual = limit_selection(&mapping.virtual_selection, &self.shape, in_source.unlimited_axis_count)?;
        let fits = h5!(H5Sselect_valid(in_source.space.0))? > 0
            && h5!(H5Sget_select_npoints(in_source.space.0))? == h5!(H5Sget_select_npoints(in_virtual.space.0))?;
        if !fits {
            return Err("that has another shape than it had".into());
        }
        Ok(VirtualSource { dataset: source, source_selection: in_source.space, virtual_selection: in_virtual.space })
    }
}

impl VirtualMapping {
    /// Prefixes an error from this mapping's source with the source's name. In a chain of virtual datasets, only the
    /// outermost source is named.
    pub(super) fn explain(&self, cause: String, depth: usize) -> String {
        if depth > 0 {
            return cause;
        }
        let file = String::from_utf8_lossy(&self.file);
        let file = if file == "." { "this file" } else { &file };
        format!("some of its values are in {} of {file}, but {cause}", String::from_utf8_lossy(&self.path))
    }
}
