//! Small fields and image files, which lie end to end in a ragged list and cost no metadata of their own.

use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_compute::{DType, Tensor};
use patchlens_dataset::statistics::Tally;
use patchlens_dataset::store::format::{Placement, Run, index};
use patchlens_dataset::{Field, Level, Role};
use patchlens_formats::zarr::Codec;
use patchlens_formats::{Array, Encoding, Error as FormatError, InMemory, Picture, Region, read_region};

use crate::Result;
use crate::array::ArrayCopy;
use crate::folder::ZarrFolder;
use crate::sample::{Packed, write_array};

/// A flat image above this size is worth its levels, and any other array its own chunks.
const MAX_IMAGE_BYTES: u64 = 64 << 10;
const MAX_ARRAY_BYTES: u64 = 1 << 20;

/// A read of a few tokens checks and decodes a whole chunk.
const CHUNK_BYTES: u64 = 64 << 10;

/// TIFF is seldom compressed well, and may be a stack or a slide, so it is stored as arrays.
fn kept_file(field: &Field) -> Option<&Picture> {
    field
        .picture
        .as_deref()
        .filter(|picture| picture.header.encoding != Encoding::Tiff || picture.header.problem.is_some())
}

/// The size of the field's run, if it is stored flat.
pub(crate) fn size_bytes(field: &Field) -> Option<u64> {
    let most = match (field.meaning.role, field.geometry.spatial_axes().len()) {
        (Role::Array, _) => Some(MAX_ARRAY_BYTES),
        (_, rank) => (rank < 3).then_some(MAX_IMAGE_BYTES),
    };
    let small = Some(field.info().size_bytes()).filter(|&size| Some(size) <= most);
    kept_file(field).map(|picture| picture.bytes.info().size_bytes()).or(small)
}

/// A flat field that has been read and measured, and has no place yet.
pub(crate) struct Prepared {
    stored: Tensor,
    packed: Packed,
}

pub(crate) fn prepare(field: &Field) -> Result<Prepared> {
    let whole = |array: &dyn Array| read_region(array, &Region::whole(&array.info().shape));
    let mut placement = Placement::new(String::new(), field);
    placement.encoded = kept_file(field).map(|picture| picture.header.clone());
    let stored = whole(kept_file(field).map_or(field.array(), |picture| &*picture.bytes))?;
    let values = match &mut placement.encoded {
        _ if !field.meaning.role.is_spatial() => None,
        None => Some(stored.clone()),
        Some(header) => match field.check().and_then(|()| whole(field.array())) {
            Err(FormatError::Undecodable { cause, .. }) => {
                header.problem = Some(cause);
                None
            }
            values => Some(values?),
        },
    };
    let Some(values) = values else { return Ok(Prepared { stored, packed: Packed::unmeasured(placement) }) };
    let tally = tally(field, &values);
    let decoded = Field { levels: vec![Level::full(Arc::new(InMemory::from(values)))], ..field.clone() };
    Ok(Prepared { stored, packed: Packed::new(placement, &decoded, tally.finish())? })
}

fn tally(field: &Field, values: &Tensor) -> Tally {
    match (field.meaning.role, field.geometry.axis('c').filter(|_| field.is_one_hot())) {
        (Role::Labels, _) if field.meaning.packed => Tally::default(),
        (Role::Labels, None) => Tally::of_labels(values.dtype(), values.bytes(), None),
        (Role::Labels, Some(axis)) => {
            let run_bytes = values.shape()[axis + 1..].iter().product::<usize>() * values.dtype().size_bytes();
            let mut tally = Tally::default();
            for (channel, run) in (0..field.channels()).cycle().zip(values.bytes().chunks(run_bytes.max(1))) {
                tally.merge(Tally::of_labels(values.dtype(), run, Some(channel)));
            }
            tally
        }
        _ => Tally::of_image(values, values.len() as u64, field.invalid()),
    }
}

/// A segment's ragged lists, by their paths: the bytes so far, and where each run ends.
#[derive(Default)]
pub(crate) struct Lists(IndexMap<String, (DType, Vec<u8>, Vec<u64>)>);

impl Lists {
    pub(crate) fn append(&mut self, name: &str, Prepared { stored, mut packed }: Prepared) -> Packed {
        let kind = if packed.placement.encoded.is_some() { "encoded" } else { stored.dtype().name() };
        packed.placement.path = format!("flat/{name}/{kind}");
        let (_, bytes, offsets) =
            self.0.entry(packed.placement.path.clone()).or_insert((stored.dtype(), Vec::new(), vec![0]));
        let start = offsets[offsets.len() - 1];
        packed.placement.run = Some(Run { start, shape: stored.shape().iter().map(|&len| len as u64).collect() });
        bytes.extend(stored.bytes());
        offsets.push(start + stored.len() as u64);
        packed
    }

    pub(crate) fn write(self, folder: &mut ZarrFolder, codec: Option<Codec>) -> Result<()> {
        for (path, (dtype, bytes, offsets)) in self.0 {
            let [data_path, offsets_path] = index::RAGGED.map(|name| format!("{path}/{name}"));
            let (len, chunks) = (bytes.len() / dtype.size_bytes(), (bytes.len() as u64).div_ceil(CHUNK_BYTES).max(1));
            let data = InMemory::from(Tensor::from_bytes(dtype, &[len], &bytes));
            drop(bytes);
            let chunk_shape = vec![(len as u64).div_ceil(chunks).max(1)];
            write_array(folder, &data_path, &ArrayCopy { chunk_shape, ..ArrayCopy::plain(&data, codec) })?;
            let offsets = InMemory::from(Tensor::from_values(&[offsets.len()], &offsets));
            write_array(folder, &offsets_path, &ArrayCopy::plain(&offsets, codec))?;
        }
        Ok(())
    }
}
