//! The mappings of an HDF5 virtual dataset. Each mapping fills a part of the virtual dataset from a part of some other
//! dataset, its source.

use hdf5_metno_sys::h5d::H5Dget_space;
use hdf5_metno_sys::h5p::*;
use hdf5_metno_sys::h5s::*;
use patchlens_formats::Region;

use super::ffi::{Hdf5Result, Id, MAX_RANK, h5, h5_open, text_from_buffer};
use super::folder::Object;

/// The longest chain of virtual datasets whose sources are virtual too.
const MAX_DEPTH: usize = 8;

/// The bounds of an unlimited selection are taken to end here, so that no arithmetic on them overflows.
const MAX_INDEX: u64 = 1 << 62;

/// A selection of a source dataset that fills a selection of a virtual dataset.
pub(super) struct VirtualMapping {
    /// The source's file, which is `.` for the virtual dataset's own.
    pub(super) file: Vec<u8>,
    /// The source's path within its file.
    pub(super) path: Vec<u8>,
    pub(super) source_selection: Id,
    pub(super) virtual_selection: Id,
    /// The box around `virtual_selection`.
    pub(super) bounds: Region,
}

/// Reads the mappings of a virtual dataset. `depth` counts the virtual datasets that lead to it.
pub(super) fn mappings(
    dataset: &Object,
    properties: &Id,
    shape: &[u64],
    depth: usize,
) -> Hdf5Result<Vec<VirtualMapping>> {
    let mut count = 0;
    h5!(H5Pget_virtual_count(properties.0, &mut count))?;
    if count > 0 && depth >= MAX_DEPTH {
        return Err(format!("virtual datasets lead to one another past the limit of {MAX_DEPTH}"));
    }
    (0..count).map(|index| mapping(dataset, properties, shape, index)).collect()
}

fn mapping(dataset: &Object, properties: &Id, shape: &[u64], index: usize) -> Hdf5Result<VirtualMapping> {
    let virtual_selection = h5_open!(H5Pget_virtual_vspace(properties.0, index))?;
    let space = h5_open!(H5Dget_space(dataset.id.0))?;
    h5!(H5Sextent_copy(virtual_selection.0, space.0))?;
    let read_file = |buffer, size| h5!(H5Pget_virtual_filename(properties.0, index, buffer, size));
    let read_path = |buffer, size| h5!(H5Pget_virtual_dsetname(properties.0, index, buffer, size));
    Ok(VirtualMapping {
        file: literal_name(&text_from_buffer(read_file)?)?,
        path: literal_name(&text_from_buffer(read_path)?)?,
        source_selection: h5_open!(H5Pget_virtual_srcspace(properties.0, index))?,
        bounds: selection_bounds(&virtual_selection)?.intersection(&Region::whole(shape)),
        virtual_selection,
    })
}

/// Unescapes a source's name, in which `%%` is a per cent sign. A pattern, in which `%b` is a number, is an error.
fn literal_name(name: &[u8]) -> Hdf5Result<Vec<u8>> {
    let mut literal = Vec::new();
    let mut bytes = name.iter();
    while let Some(&byte) = bytes.next() {
        if byte == b'%' && bytes.next() != Some(&b'%') {
            let pattern = String::from_utf8_lossy(name);
            return Err(format!(
                "its values are in whatever fits the pattern {pattern}, so a missing one cannot be told"
            ));
        }
        literal.push(byte);
    }
    Ok(literal)
}

/// The smallest box around what is selected in a dataspace.
pub(super) fn selection_bounds(space: &Id) -> Hdf5Result<Region> {
    let rank = h5!(H5Sget_simple_extent_ndims(space.0))? as usize;
    if h5!(H5Sget_select_type(space.0))? == H5S_SEL_NONE {
        return Ok(Region::whole(&vec![0; rank]));
    }
    let mut first = [0; MAX_RANK];
    let mut last = [0; MAX_RANK];
    // Both buffers have room for any rank.
    h5!(H5Sget_select_bounds(space.0, first.as_mut_ptr(), last.as_mut_ptr()))?;
    let shape = (0..rank).map(|axis| (last[axis].min(MAX_INDEX) + 1).saturating_sub(first[axis])).collect();
    Ok(Region { start: first[..rank].to_vec(), shape })
}

/// A selection that has an end along every axis.
pub(super) struct LimitedSelection {
    pub(super) space: Id,
    /// How many indices are selected along the axis that was unlimited, if one was.
    pub(super) unlimited_axis_count: Option<u64>,
}

/// Copies a selection. If it is unlimited along an axis, the copy ends where `shape` does, or after `max_count`
/// indices.
pub(super) fn limit_selection(space: &Id, shape: &[u64], max_count: Option<u64>) -> Hdf5Result<LimitedSelection> {
    let copy = h5_open!(H5Scopy(space.0))?;
    let is_regular =
        h5!(H5Sget_select_type(space.0))? == H5S_SEL_HYPERSLABS && h5!(H5Sis_regular_hyperslab(space.0))? > 0;
    let mut start = [0; MAX_RANK];
    let mut stride = [0; MAX_RANK];
    let mut count = [0; MAX_RANK];
    let mut block = [0; MAX_RANK];
    if is_regular {
        // Each buffer has room for any rank.
        h5!(H5Sget_regular_hyperslab(
            space.0,
            start.as_mut_ptr(),
            stride.as_mut_ptr(),
            count.as_mut_ptr(),
            block.as_mut_ptr()
        ))?;
    }
    let Some(axis) = (0..shape.len()).find(|&axis| count[axis] == H5S_UNLIMITED || block[axis] == H5S_UNLIMITED) else {
        return Ok(LimitedSelection { space: copy, unlimited_axis_count: None });
    };
    match block[axis] {
        1 => {}
        H5S_UNLIMITED => {
            // One endless block is the same as endless blocks of one index each.
            stride[axis] = 1;
            block[axis] = 1;
        }
        _ => return Err("it grows in blocks, which patchlens cannot follow".into()),
    }
    let count_within_shape = shape[axis].saturating_sub(start[axis]).div_ceil(stride[axis].max(1));
    count[axis] = count_within_shape.min(max_count.unwrap_or(u64::MAX));
    h5!(H5Sselect_hyperslab(copy.0, H5S_SELECT_SET, start.as_ptr(), stride.as_ptr(), count.as_ptr(), block.as_ptr()))?;
    Ok(LimitedSelection { space: copy, unlimited_axis_count: Some(count[axis]) })
}
