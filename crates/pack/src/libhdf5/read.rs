//! Reads any box of a dataset through libhdf5, whatever its type. A virtual dataset is put together from its sources.

use hdf5_metno_sys::h5d::{H5Dfill, H5Dread};
use hdf5_metno_sys::h5s::{H5Sget_select_npoints, H5Sselect_project_intersection};
use patchlens_formats::Region;

use super::dataset::Dataset;
use super::datatype::Datatype;
use super::ffi::{Hdf5Result, Id, h5, h5_open, selection};
use super::values::{Arena, Values};
use super::virtual_mapping::selection_bounds;
use crate::tiling;

/// libhdf5 allocates several kilobytes for each chunk that one call touches, so a large box is read in several calls.
const CHUNKS_PER_CALL: u64 = 1024;

/// The buffer that a read fills, and how libhdf5 is to fill it.
struct ReadTarget<'a> {
    datatype: &'a Datatype,
    memory_type: &'a Id,
    bytes: &'a mut [u8],
    transfer_properties: &'a Id,
}

impl Dataset {
    /// Reads a region, or returns `None` if its variable-length texts and lists take more than `limit_bytes`.
    pub(crate) fn read_within(&self, region: &Region, limit_bytes: usize) -> Hdf5Result<Option<Values>> {
        let mut bytes = patchlens_compute::zeroed(region.len() as usize * self.datatype.size_bytes());
        let mut arena = Arena::new(limit_bytes);
        let read = arena.with_transfer_properties(|transfer_properties| {
            let mut target = ReadTarget {
                datatype: &self.datatype,
                memory_type: &self.memory_type,
                bytes: &mut bytes,
                transfer_properties,
            };
            self.read_region(region, &mut target)
        });
        if arena.has_run_out() {
            return Ok(None);
        }
        read?;
        // SAFETY: libhdf5 has filled the buffer with pointers into the arena, which is still there.
        Ok(Some(unsafe { Values::from_raw(bytes, &self.datatype) }))
    }

    /// Reads a region, with no limit but HDF5's own.
    pub(super) fn read(&self, region: &Region) -> Hdf5Result<Values> {
        self.read_within(region, u32::MAX as usize)?.ok_or_else(|| "an element is past the limit of 4 GiB".into())
    }

    fn read_region(&self, region: &Region, target: &mut ReadTarget) -> Hdf5Result<()> {
        let call_shape = match &self.chunk_shape {
            Some(chunk_shape) => tiling::join_cells(chunk_shape, &self.shape, CHUNKS_PER_CALL),
            None => self.shape.iter().map(|&len| len.max(1)).collect(),
        };
        for part in region.split(&call_shape) {
            let start_in_target = part.offset_in(region).map(|offset| offset as u64).collect();
            let in_dataset = selection(&self.shape, &part)?;
            let in_target = selection(&region.shape, &Region { start: start_in_target, shape: part.shape })?;
            self.read_selection(&in_dataset, &in_target, target, 0)?;
        }
        Ok(())
    }

    /// Copies a selection of the dataset to a selection of the target, whose extent is that of the target's buffer.
    ///
    /// `depth` counts the virtual datasets that lead to this one.
    fn read_selection(&self, in_dataset: &Id, in_target: &Id, target: &mut ReadTarget, depth: usize) -> Hdf5Result<()> {
        if self.is_virtual() {
            return self.read_virtual(in_dataset, in_target, target, depth);
        }
        self.require_filters()?;
        let buffer = target.bytes.as_mut_ptr().cast();
        let transfer = target.transfer_properties;
        h5!(H5Dread(self.object.id.0, target.memory_type.0, in_target.0, in_dataset.0, transfer.0, buffer))?;
        Ok(())
    }

    /// Writes the fill value to the target's selection, and then each source's values over it.
    fn read_virtual(&self, in_dataset: &Id, in_target: &Id, target: &mut ReadTarget, depth: usize) -> Hdf5Result<()> {
        let Some(fill) = self.fill_value()? else {
            return Err("its fill value is text or a list, which patchlens cannot use in a virtual dataset".into());
        };
        if !target.datatype.is_indirect() {
            let buffer = target.bytes.as_mut_ptr().cast();
            h5!(H5Dfill(fill.as_ptr().cast(), self.memory_type.0, buffer, target.memory_type.0, in_target.0))?;
        }
        let wanted = selection_bounds(in_dataset)?;
        for mapping in &self.mappings {
            if mapping.bounds.intersection(&wanted).is_empty() {
                continue;
            }
            let source = self.open_source(mapping, depth)?;
            let mapped = &source.virtual_selection;
            let source_part =
                h5_open!(H5Sselect_project_intersection(mapped.0, source.source_selection.0, in_dataset.0))?;
            if h5!(H5Sget_select_npoints(source_part.0))? > 0 {
                let target_part = h5_open!(H5Sselect_project_intersection(in_dataset.0, in_target.0, mapped.0))?;
                let read = source.dataset.read_selection(&source_part, &target_part, target, depth + 1);
                read.map_err(|cause| mapping.explain(cause, depth))?;
            }
        }
        Ok(())
    }
}
