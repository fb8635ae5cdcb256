//! Values that lie in other files: virtual datasets, and raw external storage.
//!
//! libhdf5 gives zeros, and says nothing, for a source that is missing, short, or one more than it can hold open.
//! So raw files are measured first, and a virtual dataset's sources are opened and read here, one at a time.

use hdf5_metno_sys::h5d::{H5D_VIRTUAL, H5Dfill, H5Dget_space, H5Dget_type};
use hdf5_metno_sys::h5p::*;
use hdf5_metno_sys::h5s::*;
use hdf5_metno_sys::h5t::H5Tget_size;
use patchlens_formats::Region;

use super::dataset::Target;
use super::ffi::{Id, MAX_RANK, Outcome, h5, opened, text_from};
use super::{Class, Dataset};

/// The virtual datasets that may lead to one another.
const MAX_DEPTH: usize = 8;

/// A selection of a source that fills a selection of a virtual dataset.
pub(super) struct Mapping {
    file: Vec<u8>,
    path: Vec<u8>,
    from: Id,
    to: Id,
    /// Around `to`.
    pub(super) bounds: Region,
}

pub(super) fn verify_raw_files(dataset: &Dataset) -> Outcome<()> {
    let (properties, object) = (dataset.properties.0, &dataset.object);
    let stored = opened!(H5Dget_type(object.id.0))?;
    let mut left_bytes =
        dataset.shape.iter().fold(h5!(H5Tget_size(stored.0))? as u64, |size, &len| size.saturating_mul(len));
    for number in 0..h5!(H5Pget_external_count(properties))? {
        let (mut name, mut offset, mut size_bytes) = (vec![0u8; 4096], 0, 0);
        // The buffer goes with its size.
        h5!(H5Pget_external(
            properties,
            number as u32,
            name.len(),
            name.as_mut_ptr().cast(),
            &mut offset,
            &mut size_bytes
        ))?;
        name.truncate(name.iter().position(|&byte| byte == 0).unwrap_or(name.len()));
        let path =
            object.library.find(&object.location.file, &name).map_err(|what| format!("its values are in {what}"))?;
        let (name, used_bytes) = (String::from_utf8_lossy(&name), size_bytes.min(left_bytes));
        let named = object.location.file.with_file_name("").join(&*name);
        if !named.exists() || path.metadata().map_or(0, |file| file.len()) < used_bytes.saturating_add(offset as u64) {
            return Err(format!("its values are in {name}, which is missing or truncated"));
        }
        left_bytes -= used_bytes;
    }
    Ok(())
}

pub(super) fn mappings(dataset: &Dataset, depth: usize) -> Outcome<Vec<Mapping>> {
    let (properties, mut count) = (dataset.properties.0, 0);
    if dataset.layout == H5D_VIRTUAL {
        h5!(H5Pget_virtual_count(properties, &mut count))?;
    }
    if count > 0 && depth >= MAX_DEPTH {
        return Err(format!("virtual datasets lead to one another past the limit of {MAX_DEPTH}"));
    }
    let mapping = |number: usize| {
        let (to, space) =
            (opened!(H5Pget_virtual_vspace(properties, number))?, opened!(H5Dget_space(dataset.object.id.0))?);
        h5!(H5Sextent_copy(to.0, space.0))?;
        Ok(Mapping {
            file: literal(text_from(|name, size| h5!(H5Pget_virtual_filename(properties, number, name, size)))?)?,
            path: literal(text_from(|name, size| h5!(H5Pget_virtual_dsetname(properties, number, name, size)))?)?,
            from: opened!(H5Pget_virtual_srcspace(properties, number))?,
            bounds: bounds(&to)?.intersection(&Region::whole(&dataset.shape)),
            to,
        })
    };
    (0..count).map(mapping).collect()
}

/// In a source's name, `%%` is a per cent sign and `%b` is a number.
fn literal(name: Vec<u8>) -> Outcome<Vec<u8>> {
    let (mut bytes, mut literal) = (name.iter(), Vec::new());
    while let Some(&byte) = bytes.next() {
        if byte == b'%' && bytes.next() != Some(&b'%') {
            let pattern = String::from_utf8_lossy(&name);
            return Err(format!(
                "its values are in whatever fits the pattern {pattern}, so a missing one cannot be told"
            ));
        }
        literal.push(byte);
    }
    Ok(literal)
}

fn bounds(space: &Id) -> Outcome<Region> {
    let (rank, mut first, mut last) =
        (h5!(H5Sget_simple_extent_ndims(space.0))? as usize, [0; MAX_RANK], [0; MAX_RANK]);
    if h5!(H5Sget_select_type(space.0))? == H5S_SEL_NONE {
        return Ok(Region::whole(&vec![0; rank]));
    }
    // Both have room for any rank.
    h5!(H5Sget_select_bounds(space.0, first.as_mut_ptr(), last.as_mut_ptr()))?;
    let shape = (0..rank).map(|axis| (last[axis].min(1 << 62) + 1).saturating_sub(first[axis])).collect();
    Ok(Region { start: first[..rank].to_vec(), shape })
}

/// A copy of a selection. One that goes on for ever ends after `most` indices, or where `shape` does, and their count is given.
fn ended(space: &Id, shape: &[u64], most: Option<u64>) -> Outcome<(Id, Option<u64>)> {
    let copy = opened!(H5Scopy(space.0))?;
    let is_regular =
        h5!(H5Sget_select_type(space.0))? == H5S_SEL_HYPERSLABS && h5!(H5Sis_regular_hyperslab(space.0))? > 0;
    let [mut start, mut stride, mut count, mut block] = [[0; MAX_RANK]; 4];
    if is_regular {
        // Each has room for any rank.
        h5!(H5Sget_regular_hyperslab(
            space.0,
            start.as_mut_ptr(),
            stride.as_mut_ptr(),
            count.as_mut_ptr(),
            block.as_mut_ptr()
        ))?;
    }
    let Some(axis) = (0..shape.len()).find(|&axis| count[axis] == H5S_UNLIMITED || block[axis] == H5S_UNLIMITED) else {
        return Ok((copy, None));
    };
    match block[axis] {
        1 => {}
        H5S_UNLIMITED => (stride[axis], block[axis]) = (1, 1),
        _ => return Err("it grows in blocks, which patchlens cannot follow".into()),
    }
    count[axis] = shape[axis].saturating_sub(start[axis]).div_ceil(stride[axis].max(1)).min(most.unwrap_or(u64::MAX));
    h5!(H5Sselect_hyperslab(copy.0, H5S_SELECT_SET, start.as_ptr(), stride.as_ptr(), count.as_ptr(), block.as_ptr()))?;
    Ok((copy, Some(count[axis])))
}

impl Mapping {
    /// The source, its selection, and the virtual dataset's.
    fn open(&self, whole: &Dataset, depth: usize) -> Outcome<(Dataset, Id, Id)> {
        let (own, library) = (&whole.object.location.file, &whole.object.library);
        let file = match &self.file[..] {
            b"." => own.to_path_buf(),
            name => library.find(own, name).map_err(|what| format!("some of its values are in {what}"))?,
        };
        let open = || {
            let object = Some(library.root(&file)?.at(&self.path)?).filter(|object| object.class == Class::Dataset);
            let source = Dataset::within(object.ok_or("that is no dataset")?, depth + 1)?;
            source.require_filters()?;
            let space = opened!(H5Dget_space(source.object.id.0))?;
            let is_all = h5!(H5Sget_select_type(self.from.0))? == H5S_SEL_ALL;
            if !is_all && bounds(&self.from)?.shape.len() != source.shape.len() {
                return Err("that has other axes than it had".into());
            }
            let (from, count) = ended(&self.from, &source.shape, None)?;
            h5!(H5Sextent_copy(from.0, space.0))?;
            let (to, _) = ended(&self.to, &whole.shape, count)?;
            match h5!(H5Sselect_valid(from.0))? > 0
                && h5!(H5Sget_select_npoints(from.0))? == h5!(H5Sget_select_npoints(to.0))?
            {
                true => Ok((source, from, to)),
                false => Err("that has another shape than it had".to_owned()),
            }
        };
        open().map_err(|cause| self.blamed(cause, depth))
    }

    fn blamed(&self, cause: String, depth: usize) -> String {
        let [file, path] = [&self.file, &self.path].map(|name| String::from_utf8_lossy(name));
        let file = if file == "." { "this file" } else { &file };
        if depth > 0 { cause } else { format!("some of its values are in {path} of {file}, but {cause}") }
    }

    pub(super) fn verify(&self, whole: &Dataset, depth: usize) -> Outcome<()> {
        let (source, ..) = self.open(whole, depth)?;
        source
            .mappings
            .iter()
            .try_for_each(|inner| inner.verify(&source, depth + 1))
            .map_err(|cause| self.blamed(cause, depth))
    }
}

pub(super) fn read_virtual(whole: &Dataset, from: &Id, to: &Id, target: &mut Target, depth: usize) -> Outcome<()> {
    let fill =
        whole.fill()?.ok_or("its fill value is text or a list, which patchlens cannot use in a virtual dataset")?;
    if !target.kind.is_indirect() {
        let (fill, buffer) = (fill.as_ptr().cast(), target.bytes.as_mut_ptr().cast());
        h5!(H5Dfill(fill, whole.read_as.0, buffer, target.read_as.0, to.0))?;
    }
    let wanted = bounds(from)?;
    for mapping in whole.mappings.iter().filter(|mapping| !mapping.bounds.intersection(&wanted).is_empty()) {
        let (source, in_source, in_whole) = mapping.open(whole, depth)?;
        let source_part = opened!(H5Sselect_project_intersection(in_whole.0, in_source.0, from.0))?;
        if h5!(H5Sget_select_npoints(source_part.0))? > 0 {
            let target_part = opened!(H5Sselect_project_intersection(from.0, to.0, in_whole.0))?;
            source
                .read_selection(&source_part, &target_part, target, depth + 1)
                .map_err(|cause| mapping.blamed(cause, depth))?;
        }
    }
    Ok(())
}
